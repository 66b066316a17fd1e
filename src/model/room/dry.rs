//! Sources without their echoes: at each frequency, a filter over the latest frames of every channel.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Bands, Grid, LONGEST_WINDOW, bands};
use crate::dsp::stft::{Complex32, Spectra, Stft};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Phasors};
use crate::recording::Stream;

/// A convolutional beamformer for each source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dry {
    /// The length of a frame in samples. Frames are a quarter of that apart.
    pub window: usize,
    /// A row a source. The columns are the channels now, then the channels a frame ago, and so on.
    #[serde(with = "bands")]
    pub filters: Bands<Phasors>,
}

impl Dry {
    pub(super) fn suits(&self, channels: usize, sources: usize) -> bool {
        (2 * LANES * self.filters.len()..=LONGEST_WINDOW).contains(&self.window)
            && self.window.is_multiple_of(4)
            && self.filters[0].rows() == sources
            && self.filters[0].columns().is_multiple_of(channels)
    }

    /// The stream that turns `channels` channels into the sources, each times its gain.
    pub(super) fn stream(&self, channels: usize, gains: Vec<f32>) -> Box<dyn Stream> {
        let (filters, sources) = (self.filters.clone(), gains.len());
        let past = filters[0].columns() / channels - 1;
        let silence = Grid::filled(channels, past, Phasors::default());
        let mut bands = vec![[silence, Grid::default(), Grid::default()]; filters.len()];
        let edit = move |input: &Spectra, output: &mut Spectra| {
            let frames = input.frames();
            let all = (&mut bands, &filters).into_par_iter().enumerate();
            all.for_each(|(index, ([earlier, heard, dry], filters))| {
                heard.reshape(channels, past + frames);
                dry.reshape(sources, frames);
                dispatch!(cpu::level(), simd => {
                    heard.gather(simd, input, index, past, Phasors::store);
                    for channel in 0..channels {
                        heard[channel][..past].copy_from_slice(&earlier[channel]);
                        earlier[channel].copy_from_slice(&heard[channel][frames..]);
                    }
                    for source in 0..sources {
                        convolve(simd, &filters[source], heard, &mut dry[source]);
                    }
                });
            });
            dispatch!(cpu::level(), simd => for (index, spectrum) in output.all_mut().enumerate() {
                let (source, frame) = (index / frames, index % frames);
                let gain = SimdBase::splat(simd, gains[source]);
                spectrum[bands.len() * LANES..].fill(Complex32::ZERO);
                for (bins, [.., dry]) in spectrum.chunks_mut(LANES).zip(&bands) {
                    dry[source][frame].load(simd).scale(gain).write(bins);
                }
            });
        };
        Stft::new(self.window).stream(channels, sources, edit)
    }
}

/// Fills `output` with what `filter` makes of the last frames of `heard`, which has a row a channel.
#[inline(always)]
pub fn convolve<S: Simd>(
    simd: S,
    filter: &[Phasors],
    heard: &Grid<Phasors>,
    output: &mut [Phasors],
) {
    /// The frames that stay in the nearest cache while every weight passes over them.
    const RUN: usize = 32;
    let (channels, past) = (heard.rows(), heard.columns() - output.len());
    output.fill(Phasors::default());
    for (run, sums) in output.chunks_mut(RUN).enumerate() {
        for (lag, weights) in filter.chunks(channels).enumerate() {
            for (channel, weight) in weights.iter().enumerate() {
                let weight = weight.load(simd);
                for (sum, x) in sums
                    .iter_mut()
                    .zip(&heard[channel][past + run * RUN - lag..])
                {
                    sum.store(x.load(simd).mul_add(weight, sum.load(simd)));
                }
            }
        }
    }
}
