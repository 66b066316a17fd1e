//! Applying a room model to short-time spectra: unmixing, then a Wiener filter.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::{Bands, Grid, Room, Smoothing, predict};
use crate::dsp::stft::{Complex32, Spectra};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Phasors, Reals};

/// Narrow enough to follow the harmonics of a voice.
const SMOOTHING: Smoothing = Smoothing::Four;

/// How much more power a blend may have than its channel has in that bin and, on average, its band.
const HEADROOM: f32 = 3.0;

/// One output: a blend of the sources as one channel hears them.
pub struct Blend {
    pub channel: usize,
    /// A gain for each source.
    pub gains: Vec<f32>,
}

/// Turns the channels' spectra into those of some blends.
pub struct Filter {
    room: Room,
    blends: Vec<Blend>,
    bands: Vec<Band>,
    /// The powers of the outputs that hold sources.
    powers: Bands<Reals>,
}

/// One band of a run of frames, at each stage. Each has a column a frame.
#[derive(Clone, Default)]
struct Band {
    channels: Grid<Phasors>,
    outputs: Grid<Phasors>,
    blends: Grid<Phasors>,
}

impl Filter {
    pub fn new(room: Room, blends: Vec<Blend>) -> Self {
        Self {
            bands: vec![Band::default(); room.unmixing.len()],
            powers: vec![Grid::default(); room.unmixing.len()],
            room,
            blends,
        }
    }

    pub fn apply(&mut self, input: &Spectra, output: &mut Spectra) {
        let Self {
            room,
            blends,
            bands,
            powers,
        } = self;
        let (sources, frames) = (room.gains.len(), input.frames());
        // One job a thread keeps each band in the same core's cache from pass to pass.
        let share = bands.len() / rayon::current_num_threads();
        let all = (&mut *bands, &mut *powers).into_par_iter().enumerate();
        all.with_min_len(share).for_each(|(index, (band, powers))| {
            powers.reshape(sources, frames);
            dispatch!(cpu::level(), simd => {
                band.channels.reshape(input.channels(), frames);
                band.channels.gather(simd, input, index, 0, Phasors::store);
                band.unmix(simd, &room.unmixing[index], powers);
            });
        });

        let all = bands.par_iter_mut().enumerate().with_min_len(share);
        all.for_each_init(<[Grid<Reals>; 2]>::default, |[smoothed, precisions], (index, band)| {
            band.blends.reshape(blends.len(), frames);
            dispatch!(cpu::level(), simd => {
                SMOOTHING.apply(simd, powers, index, sources, smoothed);
                predict(simd, &room.leakage[index], smoothed, precisions);
                band.blend(simd, blends, &room.leakage[index], &room.mixing[index], smoothed, precisions);
                band.limit(simd, blends);
            });
        });

        dispatch!(cpu::level(), simd => for (index, spectrum) in output.all_mut().enumerate() {
            let (blend, frame) = (index / frames, index % frames);
            spectrum[bands.len() * LANES..].fill(Complex32::ZERO);
            for (bins, band) in spectrum.chunks_mut(LANES).zip(&*bands) {
                band.blends[blend][frame].load(simd).write(bins);
            }
        });
    }
}

/// Fills `outputs` with `matrix` times `channels`, which have a column a frame.
#[inline(always)]
pub fn multiply<S: Simd>(
    simd: S,
    matrix: &Grid<Phasors>,
    channels: &Grid<Phasors>,
    outputs: &mut Grid<Phasors>,
) {
    outputs.reshape(matrix.rows(), channels.columns());
    outputs.values.fill(Phasors::default());
    for output in 0..matrix.rows() {
        for (channel, weight) in matrix[output].iter().enumerate() {
            let weight = weight.load(simd);
            for (sum, x) in outputs[output].iter_mut().zip(&channels[channel]) {
                sum.store(x.load(simd).mul_add(weight, sum.load(simd)));
            }
        }
    }
}

impl Band {
    /// Multiplies the channels by the band's matrix, and fills `powers` from the first outputs.
    #[inline(always)]
    fn unmix<S: Simd>(&mut self, simd: S, unmixing: &Grid<Phasors>, powers: &mut Grid<Reals>) {
        multiply(simd, unmixing, &self.channels, &mut self.outputs);
        for (power, y) in powers.values.iter_mut().zip(&self.outputs.values) {
            power.store(y.load(simd).power());
        }
    }

    /// The Wiener filter and projection back: takes from each output the share that a blend's
    /// sources have in its variance, times the mixing matrix's entry for the blend's channel.
    #[inline(always)]
    fn blend<S: Simd>(
        &mut self,
        simd: S,
        blends: &[Blend],
        leakage: &Grid<Reals>,
        mixing: &Grid<Phasors>,
        powers: &Grid<Reals>,
        precisions: &Grid<Reals>,
    ) {
        self.blends.values.fill(Phasors::default());
        for (row, blend) in blends.iter().enumerate() {
            for (source, &gain) in blend
                .gains
                .iter()
                .enumerate()
                .filter(|(_, gain)| **gain != 0.0)
            {
                for (output, leak) in leakage[source].iter().enumerate() {
                    let back = mixing[output][blend.channel]
                        .load(simd)
                        .scale(leak.load(simd) * gain);
                    let cells = self.blends[row].iter_mut().zip(&self.outputs[output]);
                    for ((sum, y), (power, precision)) in
                        cells.zip(powers[source].iter().zip(&precisions[output]))
                    {
                        let part = y.load(simd).scale(power.load(simd) * precision.load(simd));
                        sum.store(part.mul_add(back, sum.load(simd)));
                    }
                }
            }
        }
    }

    /// Keeps each blend from being much louder than the channel that it is part of.
    ///
    /// Close microphones need large gains that cancel for sound from the sources. They do not
    /// cancel for a cut or a knock on one microphone, which would come out as a thump.
    #[inline(always)]
    fn limit<S: Simd>(&mut self, simd: S, blends: &[Blend]) {
        for (row, blend) in blends.iter().enumerate() {
            let gain = blend
                .gains
                .iter()
                .fold(0.0, |most, gain| gain.abs().max(most));
            for (sum, x) in self.blends[row]
                .iter_mut()
                .zip(&self.channels[blend.channel])
            {
                let (blended, heard) = (sum.load(simd), x.load(simd).power());
                let allowed =
                    (heard + heard.reduce_sum() / LANES as f32) * (HEADROOM * gain * gain);
                let excess = allowed / (blended.power() + f32::MIN_POSITIVE);
                sum.store(blended.scale(excess.min(1.0).sqrt()));
            }
        }
    }
}
