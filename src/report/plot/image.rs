//! Figures as SVG and PNG.

use std::sync::Once;

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::{Colour, Figure, GREY, Series, Style};

/// plotters works in whole units, so a pixel is this many of them. That smooths curves.
const FINE: u32 = 4;
/// A PNG has a pixel for each square of this many units, to be sharp on dense screens.
const BLOCK: u32 = 2;

const FONT: &str = "sans-serif";
/// The height of a line of text, and the width of a key in the legend.
const TEXT: u32 = 15 * FINE;
const KEY: u32 = 16 * FINE;
const INK: RGBColor = RGBColor(0x33, 0x3b, 0x47);
const GRID: RGBColor = RGBColor(0xe6, 0xe9, 0xee);

const IN_MEMORY: &str = "drawing in memory, with the built-in font, cannot fail";

impl Figure {
    /// An `<svg>` element of this many pixels.
    pub fn svg(&self, (width, height): (u32, u32)) -> String {
        let (mut svg, fine) = (String::new(), (width * FINE, height * FINE));
        let area = SVGBackend::with_string(&mut svg, fine).into_drawing_area();
        self.draw(area).expect(IN_MEMORY);
        let size = |(width, height)| format!(r#"<svg width="{width}" height="{height}""#);
        let shown = size((width, height)) + r#" stroke-linejoin="round""#;
        // plotters spells this default out on every element, and a report has thousands.
        svg.replacen(&size(fine), &shown, 1)
            .replace(r#" opacity="1""#, "")
    }

    /// A PNG file for showing at this many pixels.
    pub fn png(&self, (width, height): (u32, u32)) -> Vec<u8> {
        let (width, height) = (width * FINE, height * FINE);
        let mut drawn = vec![0; (3 * width * height) as usize];
        let area = BitMapBackend::with_buffer(&mut drawn, (width, height)).into_drawing_area();
        self.draw(area).expect(IN_MEMORY);

        let mean = |(y, x, colour): (u32, u32, u32)| {
            let at = |n| 3 * ((y * BLOCK + n / BLOCK) * width + x * BLOCK + n % BLOCK) + colour;
            let block = (0..BLOCK * BLOCK).map(|n| u32::from(drawn[at(n) as usize]));
            (block.sum::<u32>() / (BLOCK * BLOCK)) as u8
        };
        let pixels = itertools::iproduct!(0..height / BLOCK, 0..width / BLOCK, 0..3);
        png(width / BLOCK, &pixels.map(mean).collect_vec())
    }

    fn draw<B: DrawingBackend>(&self, root: DrawingArea<B, Shift>) -> DrawResult<(), B> {
        root.fill(&WHITE)?;
        let mut area = root.margin(TEXT / 2, TEXT / 8, TEXT / 8, 0);
        if !self.title.is_empty() {
            area = area.titled(&self.title, font(1.2))?;
        }
        let area = self.draw_legend(area)?;

        let (width, height) = area.dim_in_pixel();
        let (x, y) = self.axes(
            (width / (4 * TEXT)) as usize + 1,
            (height / (3 * TEXT)) as usize + 2,
        );
        let line_for = |text: &str| u32::from(!text.is_empty()) * TEXT * 6 / 5;
        // Room for five digits keeps the axes of stacked figures in line.
        let digits = y.label_length().max(5) as u32;
        let mut chart = ChartBuilder::on(&area)
            .margin_right(TEXT)
            .x_label_area_size(line_for(&self.x_label) + TEXT * 5 / 4)
            .y_label_area_size(line_for(&self.y_label) + (digits + 1) * TEXT / 2)
            .build_cartesian_2d(x.clone(), y.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .x_labels(x.ticks.len())
            .y_labels(y.ticks.len())
            .x_label_formatter(&|&value| x.label(value))
            .y_label_formatter(&|&value| y.label(value))
            .x_desc(&self.x_label)
            .y_desc(&self.y_label)
            .label_style(font(0.9))
            .axis_desc_style(font(1.0))
            .bold_line_style(GRID.stroke_width(FINE))
            .axis_style(rgb(GREY).stroke_width(FINE))
            .set_all_tick_mark_size(3 * FINE)
            .draw()?;
        for series in &self.series {
            let most = if series.has_markers() { 1 } else { usize::MAX };
            let pieces = series.runs().flat_map(|run| run.chunks(most));
            chart.draw_series(pieces.map(|points| element(series, points)))?;
        }
        root.present()
    }

    /// Draws the legend in columns at the right of `area`, and returns the rest.
    fn draw_legend<B: DrawingBackend>(
        &self,
        mut area: DrawingArea<B, Shift>,
    ) -> DrawResult<DrawingArea<B, Shift>, B> {
        let (whole, height) = area.dim_in_pixel();
        let entries = self.legend().collect_vec();
        for column in entries
            .chunks((height / (TEXT * 5 / 4)).max(1) as usize)
            .rev()
        {
            let mut sizes = column
                .iter()
                .map(|series| area.estimate_text_size(&series.name, &font(0.95)));
            let widest = sizes.fold_ok(0, |widest, size| size.0.max(widest))?;
            let rest = area.dim_in_pixel().0.saturating_sub(widest + KEY + TEXT);
            let legend;
            (area, legend) = area.split_horizontally(rest.max(whole / 3));
            // plotters puts a legend inside its chart, where it would hide curves.
            let mut chart = ChartBuilder::on(&legend).build_cartesian_2d(0..1, 0..1)?;
            for &series in column {
                let half = KEY as i32 / 2;
                let key =
                    move |(x, y)| element(series, &[(x, y), (x + half, y), (x + 2 * half, y)]);
                let entry = chart.draw_series(None::<Pixel<(i32, i32)>>)?;
                entry.label(&series.name).legend(key);
            }
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::UpperLeft)
                .legend_area_size(KEY + TEXT / 3)
                .label_font(font(0.95))
                .draw()?;
        }
        Ok(area)
    }
}

fn rgb(Colour([red, green, blue], _): Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

/// A line through `points`, or a marker at the middle one.
fn element<B: DrawingBackend, C: Copy + PartialEq + 'static>(
    series: &Series,
    points: &[C],
) -> DynElement<'static, B, C> {
    const MARKER: u32 = 9 * FINE / 2;
    let (colour, path) = (
        rgb(series.colour),
        points.iter().copied().dedup().collect_vec(),
    );
    match series.style {
        Style::Line => PathElement::new(path, colour.stroke_width(7 * FINE / 4)).into_dyn(),
        Style::Thin => PathElement::new(path, colour.stroke_width(FINE)).into_dyn(),
        Style::Discs => Circle::new(points[points.len() / 2], MARKER, colour.filled()).into_dyn(),
        Style::Crosses => Cross::new(
            points[points.len() / 2],
            MARKER,
            colour.stroke_width(2 * FINE),
        )
        .into_dyn(),
    }
}

fn font(scale: f64) -> TextStyle<'static> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        let added =
            plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
        assert!(added.is_ok(), "the built-in font is valid");
    });
    (FONT, scale * f64::from(TEXT)).into_font().color(&INK)
}

/// A PNG file of rows of RGB `pixels`.
fn png(width: u32, pixels: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, pixels.len() as u32 / (3 * width));
    encoder.set_color(png::ColorType::Rgb);
    let written = encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(pixels));
    written.expect("the pixels fill the image, and memory takes any write");
    file
}
