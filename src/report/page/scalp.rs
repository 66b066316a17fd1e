//! Scalp maps, for channels that are named after positions of the 10-20 and 10-10 systems.
//!
//! Positions come from the systems' definition on a sphere. The equator passes through nasion and
//! inion, and 10% of an arc is 18°. A row runs along the circle from its midline position to the
//! ring 10% above the equator, in four equal steps.

use std::f64::consts::{FRAC_PI_2, PI};

use nalgebra::{DMatrix, DVector, Vector2};

/// A position seen from above with the nose up: the vertex is 0, and the equator has radius 1.
pub type Spot = Vector2<f64>;

const TENTH: f64 = PI / 10.0;
/// Each row's letters, how many tenths it is in front of the vertex, and its numbers.
const ROWS: [(&str, i32, std::ops::RangeInclusive<u32>); 14] = [
    ("N", 5, 0..=2),
    ("FP", 4, 0..=2),
    ("AF", 3, 0..=10),
    ("F", 2, 0..=10),
    ("FC", 1, 0..=6),
    ("FT", 1, 7..=10),
    ("C", 0, 0..=6),
    ("T", 0, 7..=10),
    ("CP", -1, 0..=6),
    ("TP", -1, 7..=10),
    ("P", -2, 0..=10),
    ("PO", -3, 0..=10),
    ("O", -4, 0..=2),
    ("I", -5, 0..=2),
];
const OLD_NAMES: [(&str, &str); 4] = [("T3", "T7"), ("T4", "T8"), ("T5", "P7"), ("T6", "P8")];
/// Words that can stand beside a position: the kind of signal, its reference and its unit.
const BESIDE: [&str; 14] = [
    "EEG", "RAW", "REF", "LE", "AR", "AV", "AVG", "CAR", "A1", "A2", "M1", "M2", "UV", "V",
];

/// Fewer electrodes make no map.
const FEWEST: usize = 4;
const PIXELS: usize = 200;
/// Bands of colour on each side of zero.
const BANDS: usize = 8;

/// Where the electrode of a channel is. A bipolar lead such as `Fp1-F7` has no one place.
fn position(channel: &str) -> Option<Spot> {
    let channel = channel.to_ascii_uppercase();
    let words = channel.split(|c: char| !c.is_ascii_alphanumeric());
    let mut words = words.filter(|word| !word.is_empty() && !BESIDE.contains(word));
    let (Some(name), None) = (words.next(), words.next()) else {
        return None;
    };
    let name = OLD_NAMES
        .iter()
        .find(|pair| pair.0 == name)
        .map_or(name, |pair| pair.1);
    let (letters, number) = match name.strip_suffix('Z') {
        Some(letters) => (letters, 0),
        None => {
            let (letters, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
            (letters, digits.parse().ok().filter(|&number| number > 0)?)
        }
    };
    let &(_, row, _) = ROWS
        .iter()
        .find(|row| row.0 == letters && row.2.contains(&number))?;
    let spot = on_the_right(row, number.div_ceil(2));
    Some(if number % 2 == 1 {
        Spot::new(-spot.x, spot.y)
    } else {
        spot
    })
}

/// The position `steps` to the right of the midline in `row`.
fn on_the_right(row: i32, steps: u32) -> Spot {
    let flat = |polar: f64, from_nose: f64| {
        Spot::new(from_nose.sin(), from_nose.cos()) * (polar / FRAC_PI_2)
    };
    let (forward, ring) = (f64::from(row) * TENTH, 4.0 * TENTH);
    let end = FRAC_PI_2 - forward;
    if row.abs() >= 4 {
        return flat(forward, f64::from(steps) * TENTH * f64::from(row.signum()));
    }
    if steps == 5 {
        return flat(FRAC_PI_2, end);
    }
    // In the plane of the midline, as (forward, up): the row's middle, and the way to its ends.
    let middle = Vector2::new(forward.sin(), forward.cos());
    let sag = Vector2::new(ring.sin() * end.cos(), ring.cos()) - middle;
    let half_chord = ring.sin() * end.sin();
    let arc = 2.0 * (sag.norm() / half_chord).atan();
    let (radius, turn) = (half_chord / arc.sin(), arc * f64::from(steps) / 4.0);
    let point = middle + sag.normalize() * radius * (1.0 - turn.cos());
    flat(
        point.y.min(1.0).acos(),
        (radius * turn.sin()).atan2(point.x),
    )
}

/// The electrodes of a recording, and a thin-plate spline through them.
pub struct Scalp {
    /// Each channel that has a position, as an index, with that position.
    pub electrodes: Vec<(usize, Spot)>,
    /// From the values at the electrodes to those at the pixels.
    spline: DMatrix<f64>,
}

impl Scalp {
    /// There is none unless most of `channels` are positions, in more than one row: columns named
    /// `c1` to `c4` are not a head.
    pub fn of(channels: &[String]) -> Option<Self> {
        let placed = channels
            .iter()
            .enumerate()
            .filter_map(|(n, name)| Some((n, position(name)?)));
        let electrodes: Vec<(usize, Spot)> = placed.collect();
        let count = electrodes.len();
        let forward = || electrodes.iter().map(|(_, spot)| spot.y);
        let depth = forward().fold(-1.0, f64::max) - forward().fold(1.0, f64::min);
        if count < FEWEST || 2 * count < channels.len() || depth < 0.4 {
            return None;
        }
        let basis = |at: Spot, n: usize| match electrodes.get(n) {
            Some((_, spot)) => {
                let square = (at - spot).norm_squared();
                square * square.max(f64::MIN_POSITIVE).ln()
            }
            None => [1.0, at.x, at.y][n - count],
        };
        // A little smoothing lets two channels share a place.
        let system = DMatrix::from_fn(count + 3, count + 3, |i, j| {
            match electrodes.get(i.min(j)) {
                Some(&(_, spot)) => basis(spot, i.max(j)) + 1e-3 * f64::from(i == j),
                None => -1e-3 * f64::from(i == j),
            }
        });
        let coordinate = |pixel: usize| (2 * pixel + 1) as f64 / PIXELS as f64 - 1.0;
        let pixel = |n: usize| Spot::new(coordinate(n % PIXELS), -coordinate(n / PIXELS));
        let at_pixels =
            DMatrix::from_fn(PIXELS * PIXELS, count + 3, |n, term| basis(pixel(n), term));
        let spline = at_pixels * system.try_inverse()?.columns(0, count);
        Some(Self { electrodes, spline })
    }

    /// A PNG of the square around the equator: red where `value` of a channel is positive, blue
    /// where it is negative.
    pub fn map(&self, value: impl Fn(usize) -> f64) -> Vec<u8> {
        let values = DVector::from_iterator(
            self.electrodes.len(),
            self.electrodes.iter().map(|e| value(e.0)),
        );
        let field = &self.spline * (&values / values.amax().max(f64::MIN_POSITIVE));
        let band = |value: &f64| ((value.clamp(-1.0, 1.0) + 1.0) * BANDS as f64).round() as u8;
        let colour = |band: usize| {
            let value = band as f64 / BANDS as f64 - 1.0;
            let stops = if value < 0.0 {
                [
                    [247.0, 247.0, 247.0],
                    [120.0, 180.0, 215.0],
                    [25.0, 90.0, 160.0],
                ]
            } else {
                [
                    [247.0, 247.0, 247.0],
                    [240.0, 150.0, 115.0],
                    [170.0, 25.0, 40.0],
                ]
            };
            let (stop, along) = if value.abs() < 0.5 {
                (0, 2.0 * value.abs())
            } else {
                (1, 2.0 * value.abs() - 1.0)
            };
            [0, 1, 2]
                .map(|c| (stops[stop][c] + along * (stops[stop + 1][c] - stops[stop][c])) as u8)
        };
        let palette = (0..=2 * BANDS).flat_map(colour).collect();
        crate::report::plot::png(
            PIXELS as u32,
            Some(palette),
            &field.iter().map(band).collect::<Vec<u8>>(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Degrees to the right of the nose, and from the vertex as a share of Fpz's distance.
    fn polar(name: &str) -> (f64, f64) {
        let spot = position(name).unwrap();
        (spot.x.atan2(spot.y).to_degrees(), spot.norm() / 0.8)
    }

    #[test]
    fn positions_are_those_of_the_usual_spherical_montage() {
        for (name, angle, radius) in [
            ("Fpz", 0.0, 1.0),
            ("Fp1", -18.0, 1.0),
            ("O2", 162.0, 1.0),
            ("F3", -40.0, 0.67),
            ("C4", 90.0, 0.5),
            ("CP1", -135.0, 0.35),
            ("P8", 126.0, 1.0),
            ("TP9", -108.0, 1.25),
        ] {
            let found = polar(name);
            assert!(
                (found.0 - angle).abs() < 2.5 && (found.1 - radius).abs() < 0.025,
                "{name} {found:?}"
            );
        }
        assert!(position("Cz").unwrap().norm() < 1e-9 && position("Oz").unwrap().y < -0.79);
    }

    #[test]
    fn names_are_read_through_padding_and_references() {
        for name in [
            "Fp1.",
            "EEG Fp1-REF",
            "fp1",
            "EEG FP1-A2",
            "RAW_Fp1",
            "Fp1 (µV)",
        ] {
            assert_eq!(position(name), position("Fp1"), "{name}");
        }
        assert_eq!(position("T5"), position("P7"));
        for name in ["Fp1-F7", "EOG1", "C17", "F0", "", "Z"] {
            assert_eq!(position(name), None, "{name}");
        }
        assert!(Scalp::of(&["c1", "c2", "c3", "c4"].map(String::from)).is_none());
    }

    #[test]
    fn the_map_is_highest_at_the_electrode_with_the_weight() {
        let names = ["Fpz", "Cz", "Oz", "T7", "T8", "C3", "C4", "F3", "P3"].map(String::from);
        let peak = Scalp::of(&names).unwrap().spline.column(5).imax();
        let (column, row) = (peak % PIXELS, peak / PIXELS);
        assert!(column.abs_diff(PIXELS * 3 / 10) < 8 && row.abs_diff(PIXELS / 2) < 8);
    }
}
