//! Figures of entropies and densities.

use std::f64::consts::PI;

use super::plot::{Axis, Colour, Figure, Point, Scale, Style};
use crate::entropy::landscape::{Kind, Landscape};
use crate::entropy::stated::Bounds;

fn entropy_axis(unit: &str) -> Axis {
    Axis::new(format!("entropy ({unit})"))
}

/// Entropy against θ, with whatever else the scan holds, and its minima marked.
pub fn landscape(scan: &Landscape, title: &str, unit: &str) -> Figure {
    let x = Axis::new("θ (radians)").scaled(Scale::HalfTurn);
    let mut figure = Figure::new(title, x, entropy_axis(unit));
    let curves = [
        (
            "upper bound",
            Style::Thin,
            Colour::Orange,
            scan.upper.as_ref(),
        ),
        (
            "lower bound",
            Style::Thin,
            Colour::Grey,
            scan.lower.as_ref(),
        ),
        (
            "FastICA's contrast",
            Style::Line,
            Colour::Purple,
            scan.contrast.as_ref(),
        ),
        ("entropy", Style::Line, Colour::Blue, Some(&scan.entropy)),
    ];
    // Near coincident modes the lower bound plunges, and would squeeze the rest out of sight.
    let (low, high) = scan
        .entropy
        .iter()
        .fold((f64::MAX, f64::MIN), |(low, high), &h| {
            (low.min(h), high.max(h))
        });
    let floor = low - 0.4 * (high - low);
    for (name, style, colour, values) in curves {
        // One mode is its own bounds.
        let repeats = |values: &Vec<f64>| style == Style::Thin && *values == scan.entropy;
        if let Some(values) = values.filter(|values| !repeats(values)) {
            let points = scan.theta.iter().copied().zip(values.iter().copied());
            let points: Vec<Point> = points.chain([(PI, values[0])]).collect();
            figure.add(
                name,
                style,
                colour,
                if style == Style::Thin {
                    above(&points, floor)
                } else {
                    points
                },
            );
        }
    }
    let minima = scan.minima.iter().map(|m| (m.kind, (m.theta, m.entropy)));
    mark(&mut figure, "minimum", minima);
    figure
}

/// The parts of a line that are not below `floor`.
fn above(line: &[Point], floor: f64) -> Vec<Point> {
    let mut kept = Vec::new();
    for (from, &to) in line[..1].iter().chain(line).zip(line) {
        if (from.1 < floor) != (to.1 < floor) {
            kept.push((
                from.0 + (to.0 - from.0) * (floor - from.1) / (to.1 - from.1),
                floor,
            ));
        }
        kept.push(if to.1 < floor { (to.0, f64::NAN) } else { to });
    }
    kept
}

/// The entropies of directions, which are in ascending order.
pub fn directions(ranked: &[(Kind, f64)], unit: &str) -> Figure {
    let x = Axis::new("rank")
        .scaled(Scale::Log)
        .between(0.9, 1.1 * ranked.len() as f64);
    let mut figure = Figure::new("Directions in which modes coincide", x, entropy_axis(unit));
    let points = ranked
        .iter()
        .zip(1..)
        .map(|(&(kind, entropy), rank)| (kind, (f64::from(rank), entropy)));
    mark(&mut figure, "direction", points);
    figure
}

fn mark(figure: &mut Figure, noun: &str, points: impl Iterator<Item = (Kind, Point)> + Clone) {
    for (kind, style, colour) in [
        (Kind::Mixing, Style::Crosses, Colour::Red),
        (Kind::NonMixing, Style::Discs, Colour::Green),
    ] {
        let of_kind = points
            .clone()
            .filter(|point| point.0 == kind)
            .map(|point| point.1);
        figure.add(format!("{} {noun}", kind.name()), style, colour, of_kind);
    }
}

/// An entropy and its bounds against the width of the modes.
pub fn sweep(rows: &[(f64, Bounds)], unit: &str) -> Figure {
    let x = Axis::new("σ, the width of each mode").scaled(Scale::Log);
    let mut figure = Figure::new("Entropy and its bounds", x, entropy_axis(unit));
    let mut add = |name, style, colour, value: fn(&Bounds) -> f64| {
        let points = rows.iter().map(|(sigma, bounds)| (*sigma, value(bounds)));
        figure.add(name, style, colour, points);
    };
    add("upper bound", Style::Thin, Colour::Orange, |b| b.upper);
    add("lower bound", Style::Thin, Colour::Grey, |b| b.lower);
    add("Bayes upper", Style::Thin, Colour::Red, |b| b.bayes_upper);
    add("Bayes lower", Style::Thin, Colour::Green, |b| b.bayes_lower);
    add("entropy", Style::Line, Colour::Blue, |b| b.entropy);
    figure
}

/// Named densities over one axis.
pub fn densities(
    title: &str,
    x: &str,
    curves: impl IntoIterator<Item = (String, Vec<Point>)>,
) -> Figure {
    let mut figure = Figure::new(title, Axis::new(x), Axis::new("density"));
    for (index, (name, points)) in curves.into_iter().enumerate() {
        figure.add(
            name,
            Style::Line,
            Colour::nth(index),
            visible(&points).iter().copied(),
        );
    }
    figure
}

/// A density without the tails that a plot would show as zero.
pub fn visible(curve: &[Point]) -> &[Point] {
    let peak = curve.iter().map(|point| point.1).fold(0.0, f64::max);
    let shows = |point: &Point| point.1 >= 5e-4 * peak;
    let first = curve.iter().position(shows).unwrap_or(0);
    let last = curve.iter().rposition(shows).unwrap_or(0);
    &curve[first.saturating_sub(1)..curve.len().min(last + 2)]
}
