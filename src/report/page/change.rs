//! How much a cleaning changed each channel, band by band.

use itertools::Itertools;
use serde::Serialize;

use super::passes::Course;
use super::trace::Grain;
use crate::model::Change;

/// Bands of two octaves each, down from the highest frequency. The lowest takes the rest.
const BANDS: i32 = 5;

#[derive(Serialize)]
pub struct Changes {
    /// The name of each band, if it has one, and the frequency at which it starts.
    bands: Vec<(&'static str, f64)>,
    /// For each channel and band, the RMS of what it lost, as a share of what it had.
    channels: Vec<Option<Vec<f64>>>,
}

impl Changes {
    /// The figures that the cleaning of EEG gave, for the channels of these `names`.
    pub fn recorded(changes: &[Change], names: &[String]) -> Self {
        let of = |name: &String| changes.iter().find(|change| change.channel == *name);
        Self {
            bands: Change::BANDS.into(),
            channels: names
                .iter()
                .map(|name| Some(of(name)?.bands.into()))
                .collect(),
        }
    }

    /// From the spectra of `channels`, which are sampled at `rate`.
    pub fn measured(channels: &[Course], grain: &Grain, rate: f64) -> Self {
        let frequencies = grain.frequencies();
        let edges = (1..BANDS).rev().map(|band| rate / 2.0 / 4f64.powi(band));
        let edges = edges.filter(|&edge| edge > frequencies[0]);
        let starts = [0.0].into_iter().chain(edges).collect_vec();
        let points = starts
            .iter()
            .map(|&start| frequencies.partition_point(|&hertz| hertz < start));
        let points = points.chain([frequencies.len()]).collect_vec();
        let shares = |channel: &Course| {
            let share = |band: &[usize]| {
                let power = |layer: usize| {
                    channel.trace.layers[layer].powers[band[0]..band[1]]
                        .iter()
                        .sum::<f64>()
                };
                (power(2) / power(0).max(f64::MIN_POSITIVE)).sqrt()
            };
            Some(points.windows(2).map(share).collect())
        };
        Self {
            bands: starts.iter().map(|&start| ("", start)).collect(),
            channels: channels.iter().map(shares).collect(),
        }
    }
}
