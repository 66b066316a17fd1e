//! One description of a figure, drawn on a terminal, as SVG or as PNG.

mod axis;
mod image;
mod terminal;

pub use axis::{Axis, Scale};
pub use image::png;

use axis::Ruler;

/// A point in the units of the axes. One that is not finite breaks a line.
pub type Point = (f64, f64);

/// What a series is drawn with. The colours stay apart under the common colour blindnesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    Blue,
    Orange,
    Green,
    Red,
    Purple,
    Sky,
    Grey,
}

impl Colour {
    /// The colour of the series at `index` among equals.
    pub fn nth(index: usize) -> Self {
        use Colour::{Blue, Green, Grey, Orange, Purple, Red, Sky};
        let all = [Blue, Orange, Green, Red, Purple, Sky, Grey];
        all[index % all.len()]
    }
}

/// How the points of a series are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Line,
    /// A thinner line, for bounds, references and dense traces.
    Thin,
    Discs,
    Crosses,
}

/// Points that belong together.
#[derive(Clone, Debug)]
pub struct Series {
    /// Its entry in the legend. An empty name has none.
    pub name: String,
    pub style: Style,
    pub colour: Colour,
    pub points: Vec<Point>,
}

/// Series over two axes. Later series are drawn over earlier ones.
#[derive(Clone, Debug)]
pub struct Figure {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

impl Figure {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self {
            title: title.into(),
            x,
            y,
            series: Vec::new(),
        }
    }

    /// Adds a series, unless it has no points.
    pub fn add(
        &mut self,
        name: impl Into<String>,
        style: Style,
        colour: Colour,
        points: impl IntoIterator<Item = Point>,
    ) {
        let (name, points) = (name.into(), Vec::from_iter(points));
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
    fn rulers(&self, x_ticks: usize, y_ticks: usize) -> (Ruler, Ruler) {
        /// Room above and below the points, as a share of their range.
        const MARGIN: f64 = 0.05;
        let points = || self.series.iter().flat_map(|series| &series.points);
        (
            self.x.ruler(points().map(|point| point.0), 0.0, x_ticks),
            self.y.ruler(points().map(|point| point.1), MARGIN, y_ticks),
        )
    }

    fn legend(&self) -> impl Iterator<Item = &Series> {
        self.series.iter().filter(|series| !series.name.is_empty())
    }
}

impl Series {
    /// The unbroken runs of points, as shares of the way along each axis.
    fn runs(&self, x: &Ruler, y: &Ruler) -> Vec<Vec<Point>> {
        let runs = self
            .points
            .split(|point| !(point.0.is_finite() && point.1.is_finite()));
        let place = |run: &[Point]| run.iter().map(|p| (x.share(p.0), y.share(p.1))).collect();
        runs.filter(|run| !run.is_empty()).map(place).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figure(name: &str, points: &[Point]) -> Figure {
        let mut figure = Figure::new(name, Axis::new(name), Axis::new(name));
        figure.add(name, Style::Line, Colour::Blue, points.iter().copied());
        figure
    }

    #[test]
    fn names_stay_text() {
        let figure = figure("<b>&\x1b[2J", &[(0.0, 0.0), (1.0, 1.0)]);
        let svg = figure.svg(400, 300);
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
            let text = figure.svg(300, 200) + &figure.terminal(20, true);
            assert!(!text.contains("NaN") && !text.contains("inf"), "{text}");
            assert!(figure.png(90, 60).starts_with(b"\x89PNG"));
        }
    }
}
