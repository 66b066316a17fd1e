//! Scalp maps of sources, by thin-plate spline between the electrodes.

use nalgebra::DMatrix;
use plotters::style::RGBColor;
use plotters::style::colors::colormaps::{ColorMap, DerivedColorMap};

use crate::recording::electrodes::{Position, from_above};
use crate::recording::{Channel, ChannelType};
use crate::report::plot::png;

/// Fewer electrodes make no map.
const FEWEST: usize = 4;
const PIXELS: usize = 200;
/// Bands of colour on each side of zero, and the colours that they pass through.
const BANDS: u8 = 8;
const BLUE_TO_RED: [RGBColor; 5] = [
    RGBColor(25, 90, 160),
    RGBColor(120, 180, 215),
    RGBColor(247, 247, 247),
    RGBColor(240, 150, 115),
    RGBColor(170, 25, 40),
];

/// Each channel that has a position, as an index, with that position.
pub struct Montage(pub Vec<(usize, Position)>);

impl Montage {
    /// There is none unless most of `channels` are positions, in more than one row: columns named
    /// `c1` to `c4` are not a head.
    pub fn of(channels: &[Channel]) -> Option<Self> {
        let eeg = (0..channels.len()).filter(|&n| channels[n].kind() == ChannelType::Eeg);
        let placed = eeg.filter_map(|n| Some((n, from_above(channels[n].direction()?))));
        let electrodes = Vec::from_iter(placed);
        let forward = || electrodes.iter().map(|(_, at)| at.y);
        let depth = forward().fold(-1.0, f64::max) - forward().fold(1.0, f64::min);
        let enough = electrodes.len() >= FEWEST.max(channels.len().div_ceil(2));
        (enough && depth >= 0.4).then_some(Self(electrodes))
    }

    /// A PNG of the square around the equator for each of `sources`: red where its `potential` at
    /// a channel is positive, blue where it is negative.
    pub fn maps(&self, sources: usize, potential: impl Fn(usize, usize) -> f64) -> Vec<Vec<u8>> {
        let band = |value: f64| ((value.clamp(-1.0, 1.0) + 1.0) * f64::from(BANDS)).round() as u8;
        let colours = DerivedColorMap::new(&BLUE_TO_RED);
        let palette =
            (0..=2 * BANDS).map(|band| colours.get_color(f32::from(band) / f32::from(2 * BANDS)));
        let palette = Vec::from_iter(palette.flat_map(|colour| [colour.0, colour.1, colour.2]));
        let fields = self.interpolate(sources, potential, band);
        let image = |bands: &Vec<u8>| png(PIXELS as u32, Some(palette.clone()), bands);
        fields.iter().flatten().map(image).collect()
    }

    /// For each source, `shade` of its potential at each pixel, over its greatest at an electrode.
    fn interpolate<T: Clone>(
        &self,
        sources: usize,
        potential: impl Fn(usize, usize) -> f64,
        shade: impl Fn(f64) -> T,
    ) -> Option<Vec<Vec<T>>> {
        let (electrodes, terms) = (&self.0, self.0.len() + 3);
        let basis = |at: Position, term: usize| match electrodes.get(term) {
            Some((_, electrode)) => {
                let square = (at - electrode).norm_squared();
                square * square.max(f64::MIN_POSITIVE).ln()
            }
            None => [1.0, at.x, at.y][term - electrodes.len()],
        };
        // A little smoothing lets two channels share a place.
        let system = DMatrix::from_fn(terms, terms, |i, j| match electrodes.get(i.min(j)) {
            Some(&(_, at)) => basis(at, i.max(j)) + 1e-3 * f64::from(i == j),
            None => -1e-3 * f64::from(i == j),
        });
        let mut values = DMatrix::from_fn(terms, sources, |n, source| {
            electrodes.get(n).map_or(0.0, |e| potential(source, e.0))
        });
        for mut column in values.column_iter_mut() {
            column /= column.amax().max(f64::MIN_POSITIVE);
        }
        let coefficients = system.lu().solve(&values)?;

        // A row at a time: the basis at all pixels would take 20 MB for 64 electrodes.
        let coordinate = |pixel: usize| (2 * pixel + 1) as f64 / PIXELS as f64 - 1.0;
        let mut fields = vec![Vec::new(); sources];
        for y in (0..PIXELS).rev().map(coordinate) {
            let at_pixel = |x, term| basis(Position::new(coordinate(x), y), term);
            let rows = DMatrix::from_fn(PIXELS, terms, at_pixel) * &coefficients;
            for (field, row) in fields.iter_mut().zip(rows.column_iter()) {
                field.extend(row.iter().copied().map(&shade));
            }
        }
        Some(fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_map_of_a_head_is_highest_at_the_electrode_with_the_weight() {
        let named = |name: &str| Channel {
            name: name.into(),
            role: crate::recording::Role::Signal,
            unit: None,
            sample_rate: None,
            sensor: Default::default(),
        };
        assert!(Montage::of(&["c1", "c2", "c3", "c4"].map(named)).is_none());
        let names = ["Fpz", "Cz", "Oz", "T7", "T8", "C3", "C4", "F3", "P3"].map(named);
        let montage = Montage::of(&names).unwrap();
        let fields = montage.interpolate(1, |_, channel| f64::from(channel == 5), |x| x);
        let peak = nalgebra::DVector::from(fields.unwrap().remove(0)).imax();
        let (column, row) = (peak % PIXELS, peak / PIXELS);
        assert!(column.abs_diff(PIXELS * 3 / 10) < 8 && row.abs_diff(PIXELS / 2) < 8);
    }
}
