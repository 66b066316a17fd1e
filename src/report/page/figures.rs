//! The small figures that describe a signal.

use super::digest::{Outline, Plan, Row};
use crate::dsp::welch::welch;
use crate::entropy::stated::Mixture;
use crate::report::entropy::visible;
use crate::report::plot::{Axis, Colour, Figure, Point, Scale, Style};

/// A spectrum is averaged into at most this many bands.
const BANDS: f64 = 160.0;
/// A spectrum shows no more than this below its peak, in decibels.
const DEPTH: f64 = 80.0;
/// A density is drawn through at most about this many points, and this many deviations out.
const POINTS: usize = 130;
const DEVIATIONS: f64 = 5.0;

/// A signal, with its entry in a legend and its colour.
pub type Named<'a, T> = (&'a str, Colour, T);

pub fn trace<'a>(plan: &Plan, outlines: impl IntoIterator<Item = Named<'a, Outline>>) -> Figure {
    let unit = if plan.sample_rate.is_some() {
        "seconds"
    } else {
        "samples"
    };
    let mut figure = Figure::new("", Axis::new(unit), Axis::new(""));
    for (name, colour, outline) in outlines {
        figure.add(name, Style::Thin, colour, outline.points(plan));
    }
    figure
}

/// Power spectral densities, by Welch's method.
pub fn spectrum<'a>(plan: &Plan, rows: impl IntoIterator<Item = Named<'a, &'a Row>>) -> Figure {
    let (rate, bins) = (plan.sample_rate.unwrap_or(1.0), plan.stft.bins());
    let unit = if plan.sample_rate.is_some() {
        "Hz"
    } else {
        "cycles a sample"
    };
    let mut figure = Figure::new("", Axis::new(unit).scaled(Scale::Log), Axis::new("dB"));
    let numbers: Vec<usize> = (1..bins - 1).collect();
    let band = |bin: &usize| ((*bin as f64).ln() / (bins as f64).ln() * BANDS) as usize;
    for (name, colour, row) in rows {
        let powers = welch(&plan.stft, &row.segments, plan.stft.length());
        let point = |band: &[usize]| {
            let power = powers[band[0]..][..band.len()].iter().sum::<f64>() / band.len() as f64;
            let centre = band[0] as f64 + 0.5 * (band.len() - 1) as f64;
            (
                centre * rate / plan.stft.length() as f64,
                10.0 * (2.0 * power / rate).log10(),
            )
        };
        let points: Vec<Point> = numbers
            .chunk_by(|a, b| band(a) == band(b))
            .map(point)
            .collect();
        let floor = points
            .iter()
            .map(|point| point.1)
            .fold(f64::NEG_INFINITY, f64::max)
            - DEPTH;
        figure.add(
            name,
            Style::Line,
            colour,
            points.iter().map(|&(x, y)| (x, y.max(floor))),
        );
    }
    figure
}

/// The density of a standardised signal over that of a Gaussian.
pub fn density(curve: &[Point]) -> Figure {
    let mut figure = Figure::new("", Axis::new("standard deviations"), Axis::new(""));
    let gaussian = Mixture::standard().curve();
    for (style, colour, curve) in [
        (Style::Thin, Colour::Grey, &gaussian[..]),
        (Style::Line, Colour::Blue, curve),
    ] {
        let shown: Vec<Point> = visible(curve)
            .iter()
            .copied()
            .filter(|point| point.0.abs() <= DEVIATIONS)
            .collect();
        // The highest of each few points, so that a narrow peak survives.
        let highest = |few: &[Point]| few.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1));
        figure.add(
            "",
            style,
            colour,
            shown
                .chunks(shown.len().div_ceil(POINTS).max(1))
                .filter_map(highest),
        );
    }
    figure
}

/// What a model does to a sensor's readings, over the line of doing nothing.
pub fn sensor_curve(points: &[Point]) -> Figure {
    let mut figure = Figure::new("", Axis::new("reading"), Axis::new("undistorted"));
    let ends = [points.first(), points.last()].into_iter().flatten();
    figure.add("", Style::Thin, Colour::Grey, ends.map(|&(x, _)| (x, x)));
    figure.add("", Style::Line, Colour::Blue, points.iter().copied());
    figure
}
