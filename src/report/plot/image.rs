//! Figures as SVG and PNG.

use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Colour, Figure, Point, Series, Style};
use crate::report::text::printable;

/// plotters works in whole units, so a pixel is this many of them. That smooths curves.
const FINE: u32 = 4;
/// A PNG has this many pixels for each nominal one, to be sharp on dense screens.
const PNG_DENSITY: u32 = 2;

const FONT: &str = "sans-serif";
/// The height of a line of text, in pixels.
const TEXT: f64 = 15.0;
const INK: RGBColor = RGBColor(0x33, 0x3b, 0x47);
const GRID: RGBColor = RGBColor(0xe6, 0xe9, 0xee);

impl Colour {
    fn rgb(self) -> RGBColor {
        match self {
            Self::Blue => RGBColor(0x00, 0x67, 0xb1),
            Self::Orange => RGBColor(0xe6, 0x9f, 0x00),
            Self::Green => RGBColor(0x00, 0x9e, 0x73),
            Self::Red => RGBColor(0xd5, 0x4a, 0x00),
            Self::Purple => RGBColor(0xc0, 0x64, 0x9a),
            Self::Sky => RGBColor(0x56, 0xb4, 0xe9),
            Self::Grey => RGBColor(0x9a, 0xa3, 0xaf),
        }
    }
}

impl Figure {
    /// An `<svg>` element of this many pixels.
    pub fn svg(&self, width: u32, height: u32) -> String {
        let (mut svg, fine) = (String::new(), (width * FINE, height * FINE));
        Sheet(SVGBackend::with_string(&mut svg, fine).into_drawing_area()).draw(self);
        let size = |(width, height)| format!(r#"<svg width="{width}" height="{height}""#);
        let shown = size((width, height)) + r#" stroke-linejoin="round""#;
        svg.replacen(&size(fine), &shown, 1)
    }

    /// A PNG file for showing at this many pixels.
    pub fn png(&self, width: u32, height: u32) -> Vec<u8> {
        let fine = (width * FINE, height * FINE);
        let mut drawn = vec![0; (3 * fine.0 * fine.1) as usize];
        Sheet(BitMapBackend::with_buffer(&mut drawn, fine).into_drawing_area()).draw(self);

        let (width, height, block) = (
            width * PNG_DENSITY,
            height * PNG_DENSITY,
            FINE / PNG_DENSITY,
        );
        let mean = |(y, x, colour): (u32, u32, u32)| {
            let at = |n| 3 * ((y * block + n / block) * fine.0 + x * block + n % block) + colour;
            let sum: u32 = (0..block * block)
                .map(|n| u32::from(drawn[at(n) as usize]))
                .sum();
            (sum / (block * block)) as u8
        };
        let pixels: Vec<u8> = itertools::iproduct!(0..height, 0..width, 0..3)
            .map(mean)
            .collect();
        png(width, None, &pixels)
    }
}

/// A PNG file of rows of RGB `pixels`, or of indices into the RGB colours of a `palette`.
pub fn png(width: u32, palette: Option<Vec<u8>>, pixels: &[u8]) -> Vec<u8> {
    let kind = if palette.is_some() {
        png::ColorType::Indexed
    } else {
        png::ColorType::Rgb
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(
        &mut file,
        width,
        (pixels.len() / kind.samples()) as u32 / width,
    );
    encoder.set_color(kind);
    if let Some(palette) = palette {
        encoder.set_palette(palette);
    }
    let written = encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(pixels));
    written.expect("the pixels fill the image, and memory takes any write");
    file
}

/// Something to draw on, in pixels from its top left.
struct Sheet<B: DrawingBackend>(DrawingArea<B, Shift>);

const IN_MEMORY: &str = "drawing in memory, with the built-in font, cannot fail";

fn fine((x, y): Point) -> (i32, i32) {
    let fine = |pixels: f64| (pixels * f64::from(FINE)).round() as i32;
    (fine(x), fine(y))
}

fn font(scale: f64) -> FontDesc<'static> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        let added =
            plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
        assert!(added.is_ok(), "the built-in font is valid");
    });
    (FONT, scale * TEXT * f64::from(FINE)).into_font()
}

fn text_width(text: &str) -> f64 {
    let (width, _) = font(1.0)
        .box_size(&printable(text, false))
        .expect(IN_MEMORY);
    f64::from(width) / f64::from(FINE)
}

impl<B: DrawingBackend> Sheet<B> {
    fn draw(self, figure: &Figure) {
        let (width, height) = self.0.dim_in_pixel();
        let (width, height) = (f64::from(width / FINE), f64::from(height / FINE));
        let (x, y) = figure.rulers((width / 60.0) as usize, (height / 45.0) as usize + 1);
        let line_if = |text: &str| if text.is_empty() { 0.0 } else { 1.3 * TEXT };
        self.0.fill(&WHITE).expect(IN_MEMORY);

        // Room for five digits keeps the axes of stacked figures in line.
        let left = line_if(&figure.y.label) + 0.5 * TEXT * y.label_length().max(5) as f64 + 8.0;
        let (right, bottom) = (width - TEXT, height - 1.4 * TEXT - line_if(&figure.x.label));
        self.text(&figure.title, (left, TEXT), font(1.2), HPos::Left);
        let top = self.legend(figure, (left, 1.4 * line_if(&figure.title)), right) + 0.5 * TEXT;
        let place = |(x, y): Point| (left + x * (right - left), bottom - y * (bottom - top));

        for (share, label) in &x.ticks {
            self.line(&[place((*share, 0.0)), place((*share, 1.0))], GRID, 1.0);
            self.text(
                label,
                (place((*share, 0.0)).0, bottom + 0.8 * TEXT),
                font(0.9),
                HPos::Center,
            );
        }
        for (share, label) in &y.ticks {
            self.line(&[place((0.0, *share)), place((1.0, *share))], GRID, 1.0);
            self.text(
                label,
                (left - 5.0, place((0.0, *share)).1),
                font(0.9),
                HPos::Right,
            );
        }
        self.line(
            &[(left, top), (left, bottom), (right, bottom)],
            Colour::Grey.rgb(),
            1.0,
        );
        let middle = place((0.5, 0.5));
        self.text(
            &figure.x.label,
            (middle.0, height - 0.8 * TEXT),
            font(1.0),
            HPos::Center,
        );
        let upright = font(1.0).transform(FontTransform::Rotate270);
        self.text(
            &figure.y.label,
            (0.7 * TEXT, middle.1),
            upright,
            HPos::Center,
        );

        for series in &figure.series {
            for run in series.runs(&x, &y) {
                self.mark(series, &run.into_iter().map(place).collect::<Vec<_>>());
            }
        }
        self.0.present().expect(IN_MEMORY);
    }

    /// Lays the legend out in rows from `corner`, and returns where it ends.
    fn legend(&self, figure: &Figure, corner: Point, right: f64) -> f64 {
        const KEY: f64 = 16.0;
        let (mut x, mut bottom) = (f64::INFINITY, corner.1);
        for series in figure.legend() {
            let width = KEY + 5.0 + text_width(&series.name);
            if x + width > right {
                (x, bottom) = (corner.0, bottom + 1.2 * TEXT);
            }
            let y = bottom - 0.5 * TEXT;
            let key = match series.style {
                Style::Line | Style::Thin => vec![(x, y), (x + KEY, y)],
                Style::Discs | Style::Crosses => vec![(x + 0.5 * KEY, y)],
            };
            self.mark(series, &key);
            self.text(&series.name, (x + KEY + 5.0, y), font(0.95), HPos::Left);
            x += width + TEXT;
        }
        bottom
    }

    fn mark(&self, series: &Series, points: &[Point]) {
        const MARKER: f64 = 4.5;
        let colour = series.colour.rgb();
        match series.style {
            Style::Line => self.line(points, colour, 1.75),
            Style::Thin => self.line(points, colour, 1.0),
            Style::Discs => {
                for &centre in points {
                    let disc = Circle::new(fine(centre), fine((MARKER, 0.0)).0, colour.filled());
                    self.0.draw(&disc).expect(IN_MEMORY);
                }
            }
            Style::Crosses => {
                for (&(x, y), rise) in itertools::iproduct!(points, [-MARKER, MARKER]) {
                    self.line(
                        &[(x - MARKER, y - rise), (x + MARKER, y + rise)],
                        colour,
                        2.0,
                    );
                }
            }
        }
    }

    fn line(&self, points: &[Point], colour: RGBColor, width: f64) {
        let mut path: Vec<_> = points.iter().copied().map(fine).collect();
        path.dedup();
        let stroke = colour.stroke_width(fine((width, 0.0)).0 as u32);
        self.0
            .draw(&PathElement::new(path, stroke))
            .expect(IN_MEMORY);
    }

    fn text(&self, text: &str, at: Point, font: FontDesc, side: HPos) {
        if !text.is_empty() {
            let style = font.color(&INK).pos(Pos::new(side, VPos::Center));
            self.0
                .draw_text(&printable(text, false), &style, fine(at))
                .expect(IN_MEMORY);
        }
    }
}
