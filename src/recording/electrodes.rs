//! The electrode positions of the 10-20 and 10-10 systems, from the names of channels.
//!
//! Positions come from the systems' definition on a sphere. The equator passes through nasion and
//! inion, and 10% of an arc is 18°. A row runs along the circle from its midline position to the
//! ring 10% above the equator, in four equal steps.

use std::f64::consts::{FRAC_PI_2, PI};

use nalgebra::{Vector2, Vector3};

/// A position seen from above with the nose up: the vertex is 0, and the equator has radius 1.
pub type Position = Vector2<f64>;

/// Of a usual head, in metres.
pub const HEAD_RADIUS: f64 = 0.095;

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
const BESIDE: [&str; 20] = [
    "EEG",
    "RAW",
    "REF",
    "LE",
    "AR",
    "AV",
    "AVG",
    "CAR",
    "A1",
    "A2",
    "M1",
    "M2",
    "V",
    "MV",
    "UV",
    "NV",
    "VOLT",
    "VOLTS",
    "MICROVOLT",
    "MICROVOLTS",
];

/// Where the electrode of a channel is on the unit sphere: x to the right, y to the front, z up.
pub fn standard(channel: &str) -> Option<Vector3<f64>> {
    position(channel).map(on_sphere)
}

/// The point of the unit sphere that is seen from above `at`.
pub fn on_sphere(at: Position) -> Vector3<f64> {
    let polar = at.norm() * FRAC_PI_2;
    let outward = at.try_normalize(0.0).unwrap_or_default() * polar.sin();
    outward.push(polar.cos())
}

/// Where a `point` in any direction from the middle of the head is seen from above.
pub fn from_above(point: Vector3<f64>) -> Position {
    let polar = point.xy().norm().atan2(point.z);
    point.xy().try_normalize(0.0).unwrap_or_default() * (polar / FRAC_PI_2)
}

/// A point on EEGLAB's axes, which have x to the front and y to the left, on ours.
pub fn from_nose_first(point: Vector3<f64>) -> Vector3<f64> {
    Vector3::new(-point.y, point.x, point.z)
}

/// Brings `points` on a head to metres. Files seldom state their unit, but heads differ little.
pub fn to_metres(mut points: Vec<&mut Vector3<f64>>) {
    points.sort_by(|a, b| a.norm().total_cmp(&b.norm()));
    let median = points.get(points.len() / 2).map_or(1.0, |at| at.norm());
    let unit = 10f64.powf((HEAD_RADIUS / median).log10().round());
    points.into_iter().for_each(|point| *point *= unit);
}

/// The one electrode that a channel is named after, in capitals: `T7` for `EEG T3-REF`.
pub fn named_by(channel: &str) -> Option<String> {
    let channel = channel.to_ascii_uppercase();
    let words = channel.split(|c: char| !c.is_ascii_alphanumeric());
    let mut words = words.filter(|word| !word.is_empty() && !BESIDE.contains(word));
    let (Some(name), None) = (words.next(), words.next()) else {
        return None;
    };
    let old = OLD_NAMES.iter().find(|pair| pair.0 == name);
    Some(old.map_or(name, |pair| pair.1).to_owned())
}

/// Where the electrode of a channel is. A bipolar lead such as `Fp1-F7` has no one place.
pub fn position(channel: &str) -> Option<Position> {
    let name = named_by(channel)?;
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
    let at = on_the_right(row, number.div_ceil(2));
    Some(if number % 2 == 1 {
        Position::new(-at.x, at.y)
    } else {
        at
    })
}

/// The position `steps` to the right of the midline in `row`.
fn on_the_right(row: i32, steps: u32) -> Position {
    let flat = |polar: f64, from_nose: f64| {
        Position::new(from_nose.sin(), from_nose.cos()) * (polar / FRAC_PI_2)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Degrees to the right of the nose, and from the vertex as a share of Fpz's distance.
    fn polar(name: &str) -> (f64, f64) {
        let at = position(name).unwrap();
        (at.x.atan2(at.y).to_degrees(), at.norm() / 0.8)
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
            "Fp1 [mV]",
        ] {
            assert_eq!(position(name), position("Fp1"), "{name}");
        }
        assert_eq!(position("T5"), position("P7"));
        for name in ["Fp1-F7", "EOG1", "C17", "F0", "", "Z"] {
            assert_eq!(position(name), None, "{name}");
        }
    }
}
