//! The distortion that a model has learned.

use super::plot::{Figure, GREY, PALETTE, Point, Scale, Style};
use crate::model::Model;

/// Each sensor's reading against the mixture behind it, if the model has curves. Both are over
/// that sensor's largest reading, so that sensors in any units share the axes.
pub fn curves(model: &Model) -> Option<Figure> {
    let curves = model.kind.separation().curves();
    let (x, y) = ("undistorted", "reading, over its peak");
    let mut figure = Figure::new("The sensors' responses", x, Scale::Linear, y);
    figure.add("linear", Style::Thin, GREY, [(-1.0, -1.0), (1.0, 1.0)]);
    for ((channel, points), &colour) in curves.iter().zip(PALETTE.iter().cycle()) {
        let peak = points.iter().map(|point| point.0.abs()).fold(0.0, f64::max);
        let response = |&(reading, value): &Point| (value / peak, reading / peak);
        let name = &model.channels[*channel];
        figure.add(name, Style::Line, colour, points.iter().map(response));
    }
    (!curves.is_empty()).then_some(figure)
}
