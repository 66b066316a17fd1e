//! Figures of entropies and densities.

use std::f64::consts::PI;

use super::plot::{BLUE, Figure, GREEN, GREY, ORANGE, PALETTE, PURPLE, Point, RED, Scale, Style};
use crate::entropy::landscape::{Kind, Landscape};
use crate::entropy::stated::Bounds;
use crate::numeric::quantile::range;

/// Entropy against θ, with whatever else the scan holds, and its minima marked.
pub fn landscape(scan: &Landscape, title: &str, unit: &str) -> Figure {
    let y = format!("entropy ({unit})");
    let mut figure = Figure::new(title, "θ (radians)", Scale::HalfTurn, &y);
    let line = |values: &[f64]| -> Vec<Point> {
        let points = scan.theta.iter().copied().zip(values.iter().copied());
        points.chain([(PI, values[0])]).collect()
    };
    // Near coincident modes the lower bound plunges, and would squeeze the rest out of sight.
    let (low, high) = range(&scan.entropy);
    for (name, colour, bound) in [
        ("upper bound", ORANGE, &scan.upper),
        ("lower bound", GREY, &scan.lower),
    ] {
        // The bounds of a single mode equal its entropy.
        if let Some(bound) = bound.as_ref().filter(|&bound| *bound != scan.entropy) {
            let shown = above(&line(bound), low - 0.4 * (high - low));
            figure.add(name, Style::Thin, colour, shown);
        }
    }
    if let Some(contrast) = &scan.contrast {
        figure.add("FastICA's contrast", Style::Line, PURPLE, line(contrast));
    }
    figure.add("entropy", Style::Line, BLUE, line(&scan.entropy));
    let minima = scan.minima.iter().map(|m| (m.kind, (m.theta, m.entropy)));
    mark(&mut figure, "minimum", minima);
    figure
}

/// The parts of a line that are not below `floor`.
fn above(line: &[Point], floor: f64) -> Vec<Point> {
    let mut kept = Vec::new();
    for (from, &to) in line[..1].iter().chain(line).zip(line) {
        if (from.1 < floor) != (to.1 < floor) {
            let fraction = (floor - from.1) / (to.1 - from.1);
            kept.push((from.0 + fraction * (to.0 - from.0), floor));
        }
        kept.push(if to.1 < floor { (to.0, f64::NAN) } else { to });
    }
    kept
}

/// The entropies of directions, which are in ascending order.
pub fn directions(ranked: &[(Kind, f64)], unit: &str) -> Figure {
    let title = "Directions in which modes coincide";
    let mut figure = Figure::new(title, "rank", Scale::Log, &format!("entropy ({unit})"));
    let points = ranked
        .iter()
        .zip(1..)
        .map(|(&(kind, entropy), rank)| (kind, (f64::from(rank), entropy)));
    mark(&mut figure, "direction", points);
    figure
}

fn mark(figure: &mut Figure, noun: &str, points: impl Iterator<Item = (Kind, Point)> + Clone) {
    for (kind, style, colour) in [
        (Kind::Mixing, Style::Crosses, RED),
        (Kind::NonMixing, Style::Discs, GREEN),
    ] {
        let of_kind = points.clone().filter(|p| p.0 == kind).map(|p| p.1);
        figure.add(&format!("{} {noun}", kind.name()), style, colour, of_kind);
    }
}

/// An entropy and its bounds against the width of the modes.
pub fn sweep(rows: &[(f64, Bounds)], unit: &str) -> Figure {
    let (x, y) = ("σ, the width of each mode", format!("entropy ({unit})"));
    let mut figure = Figure::new("Entropy and its bounds", x, Scale::Log, &y);
    let mut add = |name, style, colour, value: fn(&Bounds) -> f64| {
        let points = rows.iter().map(|(sigma, bounds)| (*sigma, value(bounds)));
        figure.add(name, style, colour, points);
    };
    add("upper bound", Style::Thin, ORANGE, |b| b.upper);
    add("lower bound", Style::Thin, GREY, |b| b.lower);
    add("Bayes upper", Style::Thin, RED, |b| b.bayes_upper);
    add("Bayes lower", Style::Thin, GREEN, |b| b.bayes_lower);
    add("entropy", Style::Line, BLUE, |b| b.entropy);
    figure
}

/// Named densities over one axis.
pub fn densities(
    title: &str,
    x: &str,
    curves: impl IntoIterator<Item = (String, Vec<Point>)>,
) -> Figure {
    let mut figure = Figure::new(title, x, Scale::Linear, "density");
    for ((name, points), &colour) in curves.into_iter().zip(PALETTE.iter().cycle()) {
        figure.add(&name, Style::Line, colour, visible(&points).to_vec());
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
