//! Convolutive mixing: an unmixing matrix for each frequency, a Wiener filter, and projection
//! back to a microphone.

mod bands;
mod bleed;
mod dry;
mod filter;
pub mod postfilter;
mod powers;

use serde::{Deserialize, Serialize};

pub use bands::{Bands, Grid};
pub use bleed::Bleed;
pub use dry::{Dry, convolve};
pub use powers::{Smoothing, predict};

use super::Separation;
use crate::dsp::stft::{Spectra, Stft};
use crate::numeric::lanes::{LANES, Phasors, Reals};
use crate::recording::{Operator, Stream};
use bleed::Wanted;
use filter::{Blend, Filter};

/// The longest window that a model may have: over 2.7 s at 96 kHz.
pub const LONGEST_WINDOW: usize = 1 << 18;

/// The parameters of a room model.
///
/// Unmixing gives as many outputs as there are independent microphones. The first of them hold a
/// source each, and the rest hold echoes and noise. Frequencies above the last band are dropped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Room {
    pub mean: Vec<f64>,
    /// The length of a frame in samples. Frames are a quarter of that apart, and a stream's output
    /// lags its input by less than one.
    pub window: usize,
    /// The channel whose view of the sources is given, from 0.
    pub reference: usize,
    /// That channel for each source, unless it is `reference` for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<usize>,
    /// A gain for each source.
    pub gains: Vec<f32>,
    /// A row an output, a column a channel.
    #[serde(with = "bands")]
    pub unmixing: Bands<Phasors>,
    /// How each output (a row) sounds in each channel (a column).
    #[serde(with = "bands")]
    pub mixing: Bands<Phasors>,
    /// What gives the sources instead, if their echoes are to be taken off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dry: Option<Dry>,
    /// The power of each source (a row) in each output (a column), then a row for the noise.
    #[serde(with = "bands")]
    pub leakage: Bands<Reals>,
    /// Where each source has a close microphone, what stands in for the Wiener filter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bleed: Option<Bleed>,
}

impl Room {
    /// How far from its own sample an output depends on the input.
    pub fn reach(&self) -> usize {
        let lags = |dry: &Dry| dry.filters[0].columns() / self.mean.len();
        (self.dry.as_ref()).map_or(self.window, |dry| dry.window + lags(dry) * dry.window / 4)
    }

    /// The channel whose view of `source` is given.
    pub fn reference_of(&self, source: usize) -> usize {
        *self.references.get(source).unwrap_or(&self.reference)
    }

    /// The stream that gives the bleed in each channel, if the microphones are close ones. It is
    /// zero in those that have no source, and in those that are `spared`.
    pub fn bleed_but(&self, spared: &[usize]) -> Option<Box<dyn Stream>> {
        let source = |channel: usize| {
            let source = self.references.iter().position(|&own| own == channel);
            source.filter(|_| !spared.contains(&channel))
        };
        let wanted = Wanted::Bleed((0..self.mean.len()).map(source).collect());
        Some(self.without_bleed(self.bleed.as_ref()?, wanted))
    }

    /// The work that gives, for each channel, the sum of `sources` (from 0) as it heard them.
    pub fn images(&self, sources: &[usize]) -> Operator {
        let chosen = (0..self.gains.len()).map(|source| f32::from(sources.contains(&source)));
        let blend = |channel| Blend {
            channel,
            gains: chosen.clone().collect(),
        };
        Operator::Stream(self.stream((0..self.mean.len()).map(blend).collect()))
    }

    /// The stream that turns channels into sources.
    pub fn sources(&self) -> Box<dyn Stream> {
        if let Some(dry) = &self.dry {
            return dry.stream(self.mean.len(), self.gains.clone());
        }
        if let Some(bleed) = &self.bleed {
            return self.without_bleed(bleed, Wanted::Sources(self.gains.clone()));
        }
        let alone = |source: usize| {
            let mut gains = vec![0.0; self.gains.len()];
            gains[source] = self.gains[source];
            Blend {
                channel: self.reference_of(source),
                gains,
            }
        };
        self.stream((0..self.gains.len()).map(alone).collect())
    }

    fn stream(&self, blends: Vec<Blend>) -> Box<dyn Stream> {
        let outputs = blends.len();
        let mut filter = Filter::new(self.clone(), blends);
        Stft::new(self.window).stream(
            self.mean.len(),
            outputs,
            move |input: &Spectra, output: &mut Spectra| filter.apply(input, output),
        )
    }
}

impl Separation for Room {
    fn origin(&self) -> &[f64] {
        &self.mean
    }

    fn operator(&self) -> Operator {
        Operator::Stream(self.sources())
    }

    fn amplify(&mut self, gains: &[f64]) {
        for (own, &gain) in self.gains.iter_mut().zip(gains) {
            *own *= gain as f32;
        }
    }

    fn depends_on_rate(&self) -> bool {
        true
    }

    fn check(&self, channels: usize, sources: usize) -> Result<(), String> {
        fn shape<T: Copy + Default>(bands: &Bands<T>) -> [usize; 3] {
            [bands.len(), bands[0].rows(), bands[0].columns()]
        }
        let [bands, outputs, _] = shape(&self.unmixing);
        let windows = 2 * LANES * bands..=LONGEST_WINDOW;
        let mut leaks = self
            .leakage
            .iter()
            .flat_map(|band| &band.values)
            .flat_map(|leak| leak.0);
        let fields = [
            ("mean", self.mean.len() == channels),
            (
                "window",
                windows.contains(&self.window) && self.window.is_multiple_of(4),
            ),
            ("reference", self.reference < channels),
            (
                "references",
                (self.references.len() == sources
                    || self.references.is_empty() && self.bleed.is_none())
                    && self.references.iter().all(|&channel| channel < channels),
            ),
            ("bleed", self.bleed.iter().all(|bleed| bleed.suits(sources))),
            (
                "gains",
                self.gains.len() == sources && self.gains.iter().all(|gain| gain.is_finite()),
            ),
            (
                "unmixing",
                shape(&self.unmixing)[2] == channels && (sources..=channels).contains(&outputs),
            ),
            (
                "dry",
                self.dry.iter().all(|dry| dry.suits(channels, sources)),
            ),
            ("mixing", shape(&self.mixing) == [bands, outputs, channels]),
            (
                "leakage",
                shape(&self.leakage) == [bands, sources + 1, outputs]
                    && leaks.all(|leak| leak > 0.0),
            ),
        ];
        match fields.iter().find(|(_, valid)| !valid) {
            Some((name, _)) => Err(format!(
                "`{name}` does not suit a room model of {channels} channels and {sources} sources"
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::Block;

    #[test]
    fn the_image_of_a_source_is_what_each_channel_heard_of_it() {
        let real = |matrix: [[f32; 2]; 2]| {
            let cell = |row: usize, column: usize| Phasors::splat(matrix[row][column], 0.0);
            vec![Grid::from_fn(2, 2, cell); 2]
        };
        let leak =
            |source: usize, output: usize| Reals::splat(if source == output { 1.0 } else { 1e-12 });
        let room = Room {
            mean: vec![0.0; 2],
            window: 64,
            reference: 0,
            references: Vec::new(),
            bleed: None,
            gains: vec![3.0; 2],
            dry: None,
            unmixing: real([[1.0, -0.5], [0.0, 1.0]]),
            mixing: real([[1.0, 0.0], [0.5, 1.0]]),
            leakage: vec![Grid::from_fn(3, 2, leak); 2],
        };
        let tone = |step: f32| (0..1000).map(move |t| (step * t as f32).sin());
        let first: Vec<f32> = tone(0.3).zip(tone(1.1)).map(|(a, b)| a + 0.5 * b).collect();
        let Operator::Stream(mut stream) = room.images(&[1]) else {
            panic!("a room has memory");
        };
        let mut images = Block::default();
        stream.push(
            &Block::from_rows(&[first, tone(1.1).collect()]),
            &mut images,
        );
        for (t, source) in tone(1.1).enumerate().take(900).skip(100) {
            assert!((images.row(0)[t] - 0.5 * source).abs() < 1e-3);
            assert!((images.row(1)[t] - source).abs() < 1e-3);
        }
    }
}
