//! Maps of sources over the head, by thin-plate spline between the sensors.

use itertools::Itertools;
use nalgebra::DMatrix;
use serde::Serialize;

use super::packed::{Bytes, pack};
use crate::recording::electrodes::{Position, from_above};
use crate::recording::{Channel, ChannelType};

/// Fewer places make no map.
const FEWEST: usize = 4;
/// A map is a square grid of this many points a side, which the page smooths.
const GRID: usize = 36;
/// Planar gradiometers nearer than this are a pair at one place.
const SAME_PLACE: f64 = 0.02;

/// The sensors of one type, seen from above, and each source's map on them.
#[derive(Serialize)]
pub struct Montage {
    kind: ChannelType,
    /// The radius that the maps cover. That of the head's equator is 1.
    reach: f64,
    places: Vec<[f32; 2]>,
    /// Rows from the front, from -1 to 1 at the sensors.
    maps: Vec<Bytes>,
}

/// The channels at a place, as indices.
type Site = (Vec<usize>, Position);

/// A montage for each type of sensor that covers a head, with a map of the `field` that each of
/// `sources` has at each of `channels`.
pub fn montages(
    channels: &[&Channel],
    sources: usize,
    field: impl Fn(usize, usize) -> f64,
) -> Vec<Montage> {
    let montage = |kind| {
        let sites = sites(channels, kind)?;
        let reach = sites.iter().map(|site| site.1.norm()).fold(1.0, f64::max);
        // The two gradients at a place have no common sign, so they are shown by their length.
        let value = |source, site: &[usize]| match kind {
            ChannelType::Grad => (site.iter().map(|&n| field(source, n))).fold(0.0, f64::hypot),
            _ => field(source, site[0]),
        };
        let maps = interpolate(&sites, reach, sources, value)?;
        let map = |n| pack(maps.column(n).iter().map(|&value| value as f32));
        Some(Montage {
            kind,
            reach,
            places: sites.iter().map(|site| site.1.cast().into()).collect(),
            maps: (0..sources).map(map).collect(),
        })
    };
    let kinds = [ChannelType::Eeg, ChannelType::Mag, ChannelType::Grad];
    kinds.into_iter().filter_map(montage).collect()
}

/// There are none unless the sensors are in more than one row, and outnumber the channels of no
/// known type: columns named `c1` to `c4` are not a head.
fn sites(channels: &[&Channel], kind: ChannelType) -> Option<Vec<Site>> {
    let mut sites: Vec<Site> = Vec::new();
    for index in channels.iter().positions(|channel| channel.kind() == kind) {
        let Some(at) = channels[index].position().map(from_above) else {
            continue;
        };
        let is_pair =
            |site: &&mut Site| kind == ChannelType::Grad && (site.1 - at).norm() < SAME_PLACE;
        match sites.iter_mut().find(is_pair) {
            Some(site) => site.0.push(index),
            None => sites.push((vec![index], at)),
        }
    }
    let (back, front) = sites.iter().map(|site| site.1.y).minmax().into_option()?;
    let unknown = channels
        .iter()
        .filter(|channel| channel.kind() == ChannelType::Misc);
    (sites.len() >= FEWEST.max(unknown.count()) && front - back >= 0.4).then_some(sites)
}

/// A column for each source: its `value` at each point of the grid, over its greatest at a site.
fn interpolate(
    sites: &[Site],
    reach: f64,
    sources: usize,
    value: impl Fn(usize, &[usize]) -> f64,
) -> Option<DMatrix<f64>> {
    let terms = sites.len() + 3;
    let basis = |at: Position, term: usize| match sites.get(term) {
        Some((_, site)) => {
            let square = (at - site).norm_squared();
            square * square.max(f64::MIN_POSITIVE).ln()
        }
        None => [1.0, at.x, at.y][term - sites.len()],
    };
    // A little smoothing lets two channels share a place.
    let system = DMatrix::from_fn(terms, terms, |i, j| match sites.get(i.min(j)) {
        Some(&(_, at)) => basis(at, i.max(j)) + 1e-3 * f64::from(i == j),
        None => -1e-3 * f64::from(i == j),
    });

    let mut values = DMatrix::from_fn(terms, sources, |n, source| {
        sites.get(n).map_or(0.0, |site| value(source, &site.0))
    });
    for mut column in values.column_iter_mut() {
        column /= column.amax().max(f64::MIN_POSITIVE);
    }
    let coordinate = |n: usize| reach * (2.0 * n as f64 / (GRID - 1) as f64 - 1.0);
    let point = |n: usize| Position::new(coordinate(n % GRID), -coordinate(n / GRID));
    let grid = DMatrix::from_fn(GRID * GRID, terms, |n, term| basis(point(n), term));
    Some(grid * system.lu().solve(&values)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::Role;

    fn sites_of(names: &str) -> Option<Vec<Site>> {
        let channel = |name: &str| Channel {
            name: name.into(),
            role: Role::Signal,
            unit: None,
            sample_rate: None,
            sensor: Default::default(),
        };
        let channels = names.split(' ').map(channel).collect_vec();
        sites(&channels.iter().collect_vec(), ChannelType::Eeg)
    }

    #[test]
    fn the_map_of_a_head_is_highest_at_the_electrode_with_the_weight() {
        assert!(sites_of("c1 c2 c3 c4").is_none());
        let sites = sites_of("Fpz Cz Oz T7 T8 C3 C4 F3 P3").unwrap();
        let map = interpolate(&sites, 1.0, 1, |_, site| f64::from(site[0] == 5)).unwrap();
        let peak = map.column(0).imax();
        assert!((peak % GRID).abs_diff(GRID * 3 / 10) < 2 && (peak / GRID).abs_diff(GRID / 2) < 2);
    }
}
