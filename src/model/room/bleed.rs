//! Close microphones: each keeps its own talker, and loses the others' bleed.
//!
//! The unmixing matrices estimate the bleed at their long window. Heads move, so some of it stays,
//! and a long filter smears its errors over time. A post-filter at a short window mends both.

use fearless_simd::dispatch;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::filter::multiply;
use super::postfilter::Postfilter;
use super::{Bands, Grid, LONGEST_WINDOW, Room, bands};
use crate::dsp::stft::{Complex32, Spectra, Stft};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Phasors, Reals};
use crate::recording::{Beside, Stream};

/// The parameters of the post-filter.
///
/// Both matrices predict a power for each source (a column) from these causes (rows): each
/// source's power, each one's decaying echo, and a constant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bleed {
    /// The length of its frames in samples.
    pub window: usize,
    /// What brings each source's microphone to a power near 1.
    pub scales: Vec<f32>,
    /// The bleed that the matrices leave. The constant is the room tone.
    #[serde(with = "bands")]
    pub left: Bands<Reals>,
    /// What the matrices take, of which a little is the talker's own voice.
    #[serde(with = "bands")]
    pub taken: Bands<Reals>,
}

impl Bleed {
    /// Whether the parameters can be applied to so many `sources`.
    pub(super) fn suits(&self, sources: usize) -> bool {
        let is_sound = |bands: &Bands<Reals>| {
            let mut weights = bands.iter().flat_map(|band| &band.values).flat_map(|w| w.0);
            2 * LANES * bands.len() == self.window
                && [bands[0].rows(), bands[0].columns()] == [2 * sources + 1, sources]
                && weights.all(|weight| weight >= 0.0)
        };
        let is_scale = |scale: &f32| scale.is_normal() && *scale > 0.0;
        self.window <= LONGEST_WINDOW
            && self.scales.len() == sources
            && self.scales.iter().all(is_scale)
            && is_sound(&self.left)
            && is_sound(&self.taken)
    }
}

/// What a stream gives.
#[derive(Clone)]
pub(super) enum Wanted {
    /// Each source, times its gain.
    Sources(Vec<f32>),
    /// For each channel, the bleed of this source's microphone, or else zeros.
    Bleed(Vec<Option<usize>>),
}

impl Room {
    /// The stream that gives the microphone of each source, and then the bleed in each as the
    /// matrices alone estimate it.
    pub fn microphones_and_bleed(&self) -> Box<dyn Stream> {
        let owned = Vec::from_iter((0..self.gains.len()).map(|source| self.reference_of(source)));
        let cancelling = |(unmixing, mixing): (&Grid<Phasors>, &Grid<Phasors>)| {
            Grid::from_fn(owned.len(), self.mean.len(), |source, channel| {
                let (back, weight) = (&mixing[source][owned[source]], &unmixing[source][channel]);
                let heard = f32::from(channel == owned[source]);
                Phasors::from_fn(|lane| heard - back.lane(lane) * weight.lane(lane))
            })
        };
        let matrices = Vec::from_iter(self.unmixing.iter().zip(&self.mixing).map(cancelling));
        let mut bands = vec![<[Grid<Phasors>; 2]>::default(); matrices.len()];
        let edit = move |input: &Spectra, output: &mut Spectra| {
            let all = (&mut bands, &matrices).into_par_iter().enumerate();
            all.with_min_len(64)
                .for_each(|(index, ([channels, bleed], matrix))| {
                    channels.reshape(input.channels(), input.frames());
                    dispatch!(cpu::level(), simd => {
                        channels.gather(simd, input, index, 0, Phasors::store);
                        multiply(simd, matrix, channels, bleed);
                    });
                });
            dispatch!(cpu::level(), simd => for (index, spectrum) in output.all_mut().enumerate() {
                spectrum[bands.len() * LANES..].fill(Complex32::ZERO);
                for (bins, [_, bleed]) in spectrum.chunks_mut(LANES).zip(&bands) {
                    bleed.values[index].load(simd).write(bins);
                }
            });
        };
        let bleed = Stft::new(self.window).stream(self.mean.len(), owned.len(), edit);
        Box::new(Beside::new(owned, bleed))
    }

    pub(super) fn without_bleed(&self, bleed: &Bleed, wanted: Wanted) -> Box<dyn Stream> {
        let outputs = match &wanted {
            Wanted::Sources(gains) => gains.len(),
            Wanted::Bleed(sources) => sources.len(),
        };
        let filter = Postfilter::new(bleed.clone(), wanted);
        let second = Stft::new(bleed.window).stream(2 * self.gains.len(), outputs, filter);
        self.microphones_and_bleed().then(second)
    }
}
