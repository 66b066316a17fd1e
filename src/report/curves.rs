//! The distortion that a model has learned.

use super::plot::{Axis, Colour, Figure, Point, Style};
use crate::model::Model;

/// Each sensor's reading against the mixture behind it, if the model has curves. Both are over
/// that sensor's largest reading, so that sensors in any units share the axes.
pub fn curves(model: &Model) -> Option<Figure> {
    let curves = model.kind.separation().curves();
    let (x, y) = (
        Axis::new("undistorted"),
        Axis::new("reading, over its peak"),
    );
    let mut figure = Figure::new("The sensors' responses", x, y);
    figure.add(
        "linear",
        Style::Thin,
        Colour::Grey,
        [(-1.0, -1.0), (1.0, 1.0)],
    );
    for (index, (channel, points)) in curves.iter().enumerate() {
        let peak = points
            .iter()
            .fold(0.0, |peak, point| point.0.abs().max(peak));
        let response = |&(reading, value): &Point| (value / peak, reading / peak);
        figure.add(
            &model.channels[*channel],
            Style::Line,
            Colour::nth(index),
            points.iter().map(response),
        );
    }
    (!curves.is_empty()).then_some(figure)
}
