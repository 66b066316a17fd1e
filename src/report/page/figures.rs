//! The small figures that describe a signal, as SVG elements.

use super::digest::{Plan, Row};
use crate::dsp::welch::welch;
use crate::entropy::stated::Mixture;
use crate::report::entropy::visible;
use crate::report::plot::{BLUE, Colour, Figure, GREY, Point, Scale, Style};

/// The sizes of figures, in pixels.
const WIDE: (u32, u32) = (470, 130);
const SMALL: (u32, u32) = (290, 190);

/// A spectrum is averaged into at most this many bands.
const BANDS: f64 = 160.0;
/// A spectrum shows no more than this below its peak, in decibels.
const DEPTH: f64 = 80.0;
/// A density is drawn through at most about this many points, and this many deviations out.
const POINTS: usize = 130;
const DEVIATIONS: f64 = 5.0;

/// All of `rows`, and a close-up if that shows more, each with its caption.
pub fn traces(plan: &Plan, rows: &[(Colour, &Row)]) -> Vec<(&'static str, String)> {
    let trace = |size, points: &dyn Fn(&Row) -> Vec<Point>| {
        let unit = plan.sample_rate.map_or("samples", |_| "seconds");
        let mut figure = Figure::new("", unit, Scale::Linear, "");
        for &(colour, row) in rows {
            figure.add("", Style::Thin, colour, points(row));
        }
        figure.svg(size)
    };
    let whole = |size| ("Trace", trace(size, &|row| row.envelope.points(plan)));
    if plan.has_close_up() {
        let close_up = trace(WIDE, &|row| row.close_up(plan).points(plan));
        vec![whole(WIDE), ("Close-up", close_up)]
    } else {
        vec![whole((2 * WIDE.0, WIDE.1))]
    }
}

/// Power spectral densities.
pub fn spectrum(plan: &Plan, rows: &[(Colour, &Row)]) -> String {
    let (rate, stft) = (plan.sample_rate.unwrap_or(1.0), &plan.stft);
    let unit = plan.sample_rate.map_or("cycles a sample", |_| "Hz");
    let mut figure = Figure::new("", unit, Scale::Log, "dB");
    let bins: Vec<usize> = (1..stft.bins() - 1).collect();
    let band = |bin: &usize| ((*bin as f64).ln() / (stft.bins() as f64).ln() * BANDS) as usize;
    for &(colour, row) in rows {
        let powers = welch(stft, &row.segments, stft.length());
        let point = |band: &[usize]| {
            let power = powers[band[0]..][..band.len()].iter().sum::<f64>() / band.len() as f64;
            let centre = band[0] as f64 + 0.5 * (band.len() - 1) as f64;
            let hertz = centre * rate / stft.length() as f64;
            (hertz, 10.0 * (2.0 * power / rate).log10())
        };
        let points = Vec::from_iter(bins.chunk_by(|a, b| band(a) == band(b)).map(point));
        let peak = points.iter().map(|p| p.1).fold(f64::NEG_INFINITY, f64::max);
        let shown = points.iter().map(|&(x, y)| (x, y.max(peak - DEPTH)));
        figure.add("", Style::Line, colour, shown);
    }
    figure.svg(SMALL)
}

/// The density of a standardised signal over that of a Gaussian.
pub fn density(curve: &[Point]) -> String {
    let thinned = |curve: &[Point]| -> Vec<Point> {
        let mut shown = visible(curve).to_vec();
        shown.retain(|point| point.0.abs() <= DEVIATIONS);
        // The highest of each few points, so that a narrow peak survives.
        let highest = |few: &[Point]| few.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1));
        let few = shown.len().div_ceil(POINTS).max(1);
        shown.chunks(few).filter_map(highest).collect()
    };
    let mut figure = Figure::new("", "standard deviations", Scale::Linear, "");
    figure.add("", Style::Thin, GREY, thinned(&Mixture::standard().curve()));
    figure.add("", Style::Line, BLUE, thinned(curve));
    figure.svg(SMALL)
}

/// What a model does to a sensor's readings, over the identity.
pub fn sensor_curve(points: &[Point]) -> String {
    let mut figure = Figure::new("", "reading", Scale::Linear, "undistorted");
    let ends = [points.first(), points.last()].into_iter().flatten();
    figure.add("", Style::Thin, GREY, ends.map(|&(x, _)| (x, x)));
    figure.add("", Style::Line, BLUE, points.to_vec());
    figure.svg(SMALL)
}
