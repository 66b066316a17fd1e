//! One description of a figure, drawn on a terminal, as SVG or as PNG.

mod axis;
mod image;
mod terminal;

pub use axis::Scale;

use super::text::printable;
use axis::Axis;

/// A point in the units of the axes. One that is not finite breaks a line.
pub type Point = (f64, f64);

/// A colour in an image, and the ANSI code of its like on a terminal.
#[derive(Clone, Copy)]
pub struct Colour([u8; 3], u8);

/// After Okabe and Ito's palette, which stays distinct under the common colour blindnesses.
pub const PALETTE: [Colour; 7] = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY];
pub const BLUE: Colour = Colour([0x00, 0x67, 0xb1], 34);
pub const ORANGE: Colour = Colour([0xe6, 0x9f, 0x00], 33);
pub const GREEN: Colour = Colour([0x00, 0x9e, 0x73], 32);
pub const RED: Colour = Colour([0xd5, 0x4a, 0x00], 31);
pub const PURPLE: Colour = Colour([0xc0, 0x64, 0x9a], 35);
pub const SKY: Colour = Colour([0x56, 0xb4, 0xe9], 36);
pub const GREY: Colour = Colour([0x9a, 0xa3, 0xaf], 90);

/// How the points of a series are shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Line,
    /// A thinner line, for bounds, references and dense traces.
    Thin,
    Discs,
    Crosses,
}

struct Series {
    /// Its entry in the legend. An empty name has none.
    name: String,
    style: Style,
    colour: Colour,
    points: Vec<Point>,
}

/// Series over two axes. Later series are drawn over earlier ones.
pub struct Figure {
    title: String,
    x_label: String,
    x_scale: Scale,
    y_label: String,
    series: Vec<Series>,
}

impl Figure {
    pub fn new(title: &str, x_label: &str, x_scale: Scale, y_label: &str) -> Self {
        Self {
            title: printable(title, false),
            x_label: printable(x_label, false),
            x_scale,
            y_label: printable(y_label, false),
            series: Vec::new(),
        }
    }

    /// Adds a series, unless it has no points.
    pub fn add(
        &mut self,
        name: &str,
        style: Style,
        colour: Colour,
        points: impl IntoIterator<Item = Point>,
    ) {
        let (name, points) = (printable(name, false), Vec::from_iter(points));
        if !points.is_empty() {
            self.series.push(Series {
                name,
                style,
                colour,
                points,
            });
        }
    }

    /// The axes, fitted to the points and given about so many ticks.
    fn axes(&self, x_ticks: usize, y_ticks: usize) -> (Axis, Axis) {
        /// Room around the points, as a share of their range. A line runs from side to side.
        const MARGIN: f64 = 0.05;
        let sides = MARGIN * f64::from(self.series.iter().all(Series::has_markers));
        let points = || self.series.iter().flat_map(|series| &series.points);
        (
            Axis::new(self.x_scale, points().map(|p| p.0), sides, x_ticks),
            Axis::new(Scale::Linear, points().map(|p| p.1), MARGIN, y_ticks),
        )
    }

    fn legend(&self) -> impl Iterator<Item = &Series> {
        self.series.iter().filter(|series| !series.name.is_empty())
    }
}

impl Series {
    fn has_markers(&self) -> bool {
        matches!(self.style, Style::Discs | Style::Crosses)
    }

    /// The unbroken runs of points.
    fn runs(&self) -> impl Iterator<Item = &[Point]> {
        let runs = self.points.split(|p| !(p.0.is_finite() && p.1.is_finite()));
        runs.filter(|run| !run.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figure(name: &str, points: &[Point]) -> Figure {
        let mut figure = Figure::new(name, name, Scale::Linear, name);
        figure.add(name, Style::Line, BLUE, points.iter().copied());
        figure
    }

    #[test]
    fn names_stay_text() {
        let figure = figure("<b>&\x1b[2J", &[(0.0, 0.0), (1.0, 1.0)]);
        let svg = figure.svg((400, 300));
        assert!(svg.contains("&lt;b&gt;&amp;") && !svg.contains("<b>") && !svg.contains('\x1b'));
        assert!(!figure.terminal(80, false).contains('\x1b'));
    }

    #[test]
    fn a_rising_line_runs_from_the_bottom_left_to_the_top_right() {
        let text = figure("", &[(0.0, 0.0), (1.0, 1.0)]).terminal(60, false);
        let is_dot = |c: char| ('\u{2801}'..='\u{28ff}').contains(&c);
        let starts: Vec<usize> = text
            .lines()
            .filter_map(|line| line.chars().position(is_dot))
            .collect();
        assert!(
            starts.len() > 10 && starts.is_sorted_by(|a, b| a >= b) && starts[0] > 50,
            "{text}"
        );
    }

    #[test]
    fn flat_missing_and_extreme_points_are_drawn_without_nonsense() {
        let cases: [&[Point]; 4] = [
            &[],
            &[(1.0, 5.0)],
            &[(0.0, f64::NAN), (1.0, 1e300), (2.0, -1e300)],
            &[(0.0, 1.0), (1e-200, 1.0 + 1e-15)],
        ];
        for points in cases {
            let figure = figure("y", points);
            let text = figure.svg((300, 200)) + &figure.terminal(20, true);
            assert!(!text.contains("NaN") && !text.contains("inf"), "{text}");
            assert!(figure.png((90, 60)).starts_with(b"\x89PNG"));
        }
    }
}
