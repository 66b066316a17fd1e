//! Figures in Braille characters, which have two by four dots each.

use super::{Colour, Figure, Point, Style};
use crate::report::text::printable;

const ROWS: usize = 18;
const BLANK: u32 = 0x2800;
/// The bit of each dot in a Braille character, by row and column.
const DOTS: [[u32; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

struct Canvas {
    columns: usize,
    cells: Vec<Option<(char, Colour)>>,
}

impl Canvas {
    /// The dot, counted from the top left, at shares of the way along the axes.
    fn dot(&self, (x, y): Point) -> Point {
        (
            x * (2 * self.columns - 1) as f64,
            (1.0 - y) * (4 * ROWS - 1) as f64,
        )
    }

    /// Adds a dot, or a `marker` in place of the dots around it.
    fn set(&mut self, (x, y): Point, colour: Colour, marker: Option<char>) {
        let (x, y) = (x.round() as usize, y.round() as usize);
        let cell = &mut self.cells[y / 4 * self.columns + x / 2];
        let before = cell
            .map(|(shown, _)| u32::from(shown))
            .filter(|code| code & !0xff == BLANK);
        let dots = char::from_u32(before.unwrap_or(BLANK) | DOTS[y % 4][x % 2]);
        *cell = marker.or(dots).map(|shown| (shown, colour));
    }

    fn line(&mut self, from: Point, to: Point, colour: Colour, dotted: bool) {
        let steps = (to.0 - from.0)
            .abs()
            .max((to.1 - from.1).abs())
            .ceil()
            .max(1.0);
        for step in 0..=steps as usize {
            let share = step as f64 / steps;
            let (x, y) = (
                from.0 + share * (to.0 - from.0),
                from.1 + share * (to.1 - from.1),
            );
            if !dotted || (x.round() as usize).is_multiple_of(2) {
                self.set((x, y), colour, None);
            }
        }
    }
}

fn symbol(style: Style) -> char {
    match style {
        Style::Line => '─',
        Style::Thin => '┄',
        Style::Discs => '●',
        Style::Crosses => '×',
    }
}

fn paint(shown: char, colour: Colour, coloured: bool) -> String {
    let code = match colour {
        Colour::Blue => 34,
        Colour::Orange => 33,
        Colour::Green => 32,
        Colour::Red => 31,
        Colour::Purple => 35,
        Colour::Sky => 36,
        Colour::Grey => 90,
    };
    if coloured {
        format!("\x1b[{code}m{shown}\x1b[0m")
    } else {
        shown.to_string()
    }
}

impl Figure {
    /// The figure as lines of about `width` characters.
    pub fn terminal(&self, width: usize, coloured: bool) -> String {
        let (x, y) = self.rulers(width / 12, ROWS / 3);
        let indent = y.label_length();
        let columns = width.saturating_sub(indent + 3).max(16);
        let mut canvas = Canvas {
            columns,
            cells: vec![None; ROWS * columns],
        };
        for series in &self.series {
            for run in series.runs(&x, &y) {
                let dots: Vec<Point> = run.into_iter().map(|point| canvas.dot(point)).collect();
                for (&from, &to) in dots[..1].iter().chain(&dots).zip(&dots) {
                    match series.style {
                        Style::Discs | Style::Crosses => {
                            canvas.set(to, series.colour, Some(symbol(series.style)))
                        }
                        style => canvas.line(from, to, series.colour, style == Style::Thin),
                    }
                }
            }
        }

        let mut lines = vec![
            printable(&self.title, false),
            printable(&self.y.label, false),
        ];
        for (row, cells) in canvas.cells.chunks(columns).enumerate() {
            let on_row =
                |tick: &&(f64, String)| canvas.dot((0.0, tick.0)).1.round() as usize / 4 == row;
            let (label, edge) = y
                .ticks
                .iter()
                .find(on_row)
                .map_or(("", '│'), |tick| (&tick.1, '┤'));
            let cell = |cell: &Option<_>| {
                cell.map_or(" ".into(), |(shown, colour)| paint(shown, colour, coloured))
            };
            lines.push(format!(
                "{label:>indent$} {edge}{}",
                String::from_iter(cells.iter().map(cell))
            ));
        }

        let (mut rule, mut labels) = (vec!['─'; columns], String::new());
        for (share, label) in &x.ticks {
            let column = canvas.dot((*share, 0.0)).0.round() as usize / 2;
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
        lines.push(format!(
            "{:indent$}  {:^columns$}",
            "",
            printable(&self.x.label, false)
        ));
        let entries = self.legend().map(|series| {
            let key = paint(symbol(series.style), series.colour, coloured);
            format!("{key} {}", printable(&series.name, false))
        });
        lines.push(entries.collect::<Vec<_>>().join("  "));
        lines
            .iter()
            .map(|line| line.trim_end().to_owned() + "\n")
            .collect()
    }
}
