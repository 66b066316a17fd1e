//! Figures in Braille characters, which have two by four dots each.

use textplots::{Chart, Plot, Shape};

use super::axis::Axis;
use super::{Colour, Figure, Point, Style};

const ROWS: usize = 18;
/// textplots draws no narrower chart.
const LEAST_COLUMNS: usize = 17;
/// The Braille character with no dots, and the bits of its left column.
const BLANK: u32 = 0x2800;
const LEFT_DOTS: u32 = 0x47;

fn symbol(style: Style) -> char {
    match style {
        Style::Line => '─',
        Style::Thin => '┄',
        Style::Discs => '●',
        Style::Crosses => '×',
    }
}

/// The character, of `count` with `dots` each, that is at `fraction` of the way along them.
fn cell(fraction: f64, count: usize, dots: usize) -> usize {
    (fraction * (count * dots - 1) as f64).round() as usize / dots
}

impl Figure {
    /// The plotting area, row by row. textplots has neither markers nor dotted lines, so each run
    /// is drawn alone, restyled, and laid over the others.
    fn cells(&self, x: &Axis, y: &Axis, columns: usize) -> Vec<Option<(char, Colour)>> {
        let mut cells = vec![None; ROWS * columns];
        let (width, height) = (2 * columns as u32 - 1, 4 * ROWS as u32 - 1);
        let dots = |shown: char| u32::from(shown).saturating_sub(BLANK);
        let place = |point: &Point| (x.fraction(point.0) as f32, y.fraction(point.1) as f32);
        for series in &self.series {
            for run in series.runs() {
                // Repeating the first point makes a line of a run of one.
                let points: Vec<_> = run[..1].iter().chain(run).map(place).collect();
                let shape = if series.has_markers() {
                    Shape::Points(&points)
                } else {
                    Shape::Lines(&points)
                };
                let mut chart = Chart::new_with_y_range(width, height, 0.0, 1.0, 0.0, 1.0);
                let chart = chart.lineplot(&shape);
                chart.figures();
                for (cell, drawn) in cells
                    .iter_mut()
                    .zip(chart.frame().replace('\n', "").chars())
                {
                    let new = dots(drawn)
                        & if series.style == Style::Thin {
                            LEFT_DOTS
                        } else {
                            !0
                        };
                    if new != 0 {
                        let old = cell.map_or(0, |(shown, _)| dots(shown));
                        let marker = series.has_markers().then(|| symbol(series.style));
                        let shown = marker.or(char::from_u32(BLANK | old | new));
                        *cell = shown.map(|shown| (shown, series.colour));
                    }
                }
            }
        }
        cells
    }

    /// The figure as lines of about `width` characters.
    pub fn terminal(&self, width: usize, coloured: bool) -> String {
        let (x, y) = self.axes(width / 12 + 1, ROWS / 3);
        let indent = y.label_length();
        let columns = width.saturating_sub(indent + 3).max(LEAST_COLUMNS);
        let paint = |(shown, Colour(_, code)): (char, Colour)| match coloured {
            true => format!("\x1b[{code}m{shown}\x1b[0m"),
            false => shown.to_string(),
        };

        let mut lines = vec![self.title.clone(), self.y_label.clone()];
        for (row, cells) in self.cells(&x, &y, columns).chunks(columns).enumerate() {
            let on_row = |tick: &&(f64, String)| cell(1.0 - y.fraction(tick.0), ROWS, 4) == row;
            let tick = y.ticks.iter().find(on_row);
            let (label, edge) = tick.map_or(("", '│'), |tick| (&tick.1, '┤'));
            let cells = String::from_iter(cells.iter().map(|cell| cell.map_or(" ".into(), paint)));
            lines.push(format!("{label:>indent$} {edge}{cells}"));
        }

        let (mut rule, mut labels) = (vec!['─'; columns], String::new());
        for (value, label) in &x.ticks {
            let column = cell(x.fraction(*value), columns, 2);
            rule[column] = '┬';
            let length = label.chars().count();
            let end = (indent + 3 + column + length / 2).min(indent + 3 + columns);
            let room = end.saturating_sub(labels.chars().count());
            if room > length {
                labels += &format!("{label:>room$}");
            }
        }
        lines.push(format!("{:indent$} └{}", "", String::from_iter(rule)));
        lines.push(labels);
        lines.push(format!("{:indent$}  {:^columns$}", "", self.x_label));
        let entries = self.legend().map(|series| {
            let key = paint((symbol(series.style), series.colour));
            format!("{key} {}", series.name)
        });
        lines.push(entries.collect::<Vec<_>>().join("  "));
        lines
            .iter()
            .map(|line| line.trim_end().to_owned() + "\n")
            .collect()
    }
}
