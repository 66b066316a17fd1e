//! The post-filter for close microphones. In each cell of time and frequency it:
//!
//! 1. cancels what has lately followed the estimate of the bleed, as a head moves;
//! 2. gives back the share of that estimate that is the talker's own voice, or that is more than
//!    the microphone heard, as a pre-echo is;
//! 3. turns down the bleed that is left, but never to less than the room tone.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use rayon::prelude::*;

use super::bleed::{Bleed, Wanted};
use super::{Bands, Grid, Smoothing};
use crate::dsp::stft::{Complex32, Edit, Spectra, Stft};
use crate::numeric::cpu;
use crate::numeric::lanes::{Complex, LANES, Phasors, Reals};
use crate::recording::Block;

/// The share of an echo's power that is lost in a frame: 60 dB in 1.4 s, slower than most rooms.
const ECHO_DECAY: f32 = 0.15;
/// The weight of the newest frame in the running regression, which so spans 0.2 s.
const FORGETTING: f32 = 0.08;
/// The regression's prior, in cells where the estimate is as loud as the talker.
const RIDGE: f32 = 0.3;
/// The least share of the bleed's power that is taken to be left, in weighting that regression.
const UNCANCELLED: f32 = 0.01;
/// How many times its predicted power is subtracted for the bleed that is left. Five covers 99%
/// of an exponential distribution.
const OVERSUBTRACTION: f32 = 5.0;
/// How much more power than the microphone heard its bleed may have, by interference.
const HEADROOM: f32 = 8.0;

/// The bins that a constant reaches through the window.
const OFFSET_BINS: usize = 2;

/// One band of a run of frames. Grids have a column a frame, and a row a source in each part.
#[derive(Clone, Default)]
struct Cells {
    /// The microphones, and the estimates of their bleed.
    spectra: Grid<Phasors>,
    /// The powers of the unmixed sources, of the estimates and of the microphones, smoothed.
    smoothed: Grid<Reals>,
    /// The sources' powers and their echoes, from which [`Bleed`] predicts.
    causes: Grid<Reals>,
    /// Each echo, and the three sums of each regression, as the next run finds them.
    echoes: Vec<Reals>,
    sums: Vec<Reals>,
    /// The predicted power of the bleed that is left, and the share of the estimate to give back.
    left: Grid<Reals>,
    returned: Grid<Reals>,
    cleaned: Grid<Phasors>,
}

/// The causes in each band of `signals`, which are each microphone and then each estimate of
/// bleed, and the powers of the unmixed sources, of the estimates and of the microphones. Both
/// are for every other frame of `stft`.
pub fn analyse(stft: &Stft, signals: &Block, scales: &[f32]) -> [Bands<Reals>; 2] {
    const TILE: usize = 32;
    let (count, tiles) = (stft.bins() / LANES, stft.frames(signals.frames()) / TILE);
    let (mut cells, mut powers) = (vec![Cells::default(); count], vec![Grid::default(); count]);
    let empty =
        |parts: usize| Grid::filled(parts * scales.len(), tiles * TILE / 2, Reals::default());
    let [mut all_causes, mut all_powers] = [2, 3].map(|parts| vec![empty(parts); count]);
    let (rows, mut spectra) = (Vec::from_iter(signals.rows()), Spectra::default());
    spectra.reshape(rows.len(), TILE, stft.bins());
    for first in (0..tiles * TILE).step_by(TILE) {
        stft.analyse_rows(&rows, stft.start(first), &mut spectra);
        (&mut cells, &mut powers)
            .into_par_iter()
            .enumerate()
            .for_each(|(index, (cells, powers))| {
                dispatch!(cpu::level(), simd => cells.load(simd, &spectra, index, scales, powers));
            });
        let all = (&mut cells, &mut all_causes, &mut all_powers).into_par_iter();
        all.enumerate()
            .for_each(|(index, (cells, all_causes, all_powers))| {
                dispatch!(cpu::level(), simd => cells.find_causes(simd, &powers, index, TILE));
                for (to, from) in [(all_causes, &cells.causes), (all_powers, &powers[index])] {
                    for row in 0..from.rows() {
                        let pairs = to[row][first / 2..]
                            .iter_mut()
                            .zip(from[row].iter().step_by(2));
                        pairs.for_each(|(to, from)| *to = *from);
                    }
                }
            });
    }
    [all_causes, all_powers]
}

/// Turns each microphone and its estimate of bleed into what is wanted.
pub(super) struct Postfilter {
    bleed: Bleed,
    wanted: Wanted,
    bands: Vec<Cells>,
    /// What one pass leaves for the next to smooth over frequency, and what that one leaves.
    passed: [Bands<Reals>; 2],
}

impl Postfilter {
    pub fn new(bleed: Bleed, wanted: Wanted) -> Self {
        let count = bleed.left.len();
        Self {
            bands: vec![Cells::default(); count],
            passed: [(); 2].map(|()| vec![Grid::default(); count]),
            bleed,
            wanted,
        }
    }

    /// Runs `work` on each band, with what the last pass left in all bands.
    fn pass(
        &mut self,
        work: impl Fn(&Bleed, usize, &mut Cells, &Bands<Reals>, &mut Grid<Reals>) + Sync,
    ) {
        self.passed.reverse();
        let ([before, after], bleed) = (&mut self.passed, &self.bleed);
        let share = self.bands.len() / rayon::current_num_threads();
        let all = (&mut self.bands, after).into_par_iter().enumerate();
        all.with_min_len(share)
            .for_each(|(index, (cells, after))| work(bleed, index, cells, before, after));
    }
}

impl Edit for Postfilter {
    /// Powers are smoothed over three frames, and so are their ratios.
    fn reach(&self) -> usize {
        2
    }

    fn edit(&mut self, input: &Spectra, output: &mut Spectra) {
        let frames = output.frames();
        self.pass(|bleed, index, cells, _, powers| {
            dispatch!(cpu::level(), simd => cells.load(simd, input, index, &bleed.scales, powers));
        });
        self.pass(|bleed, index, cells, powers, products| {
            dispatch!(cpu::level(), simd => {
                cells.find_causes(simd, powers, index, frames);
                cells.predict(simd, &bleed.left[index], &bleed.taken[index], products);
            });
        });
        self.pass(|_, index, cells, products, powers| {
            dispatch!(cpu::level(), simd => cells.track(simd, products, index, frames, powers));
        });
        self.pass(|_, index, cells, powers, ratios| {
            dispatch!(cpu::level(), simd => cells.compare(simd, powers, index, ratios));
        });
        self.pass(|bleed, index, cells, ratios, spare| {
            dispatch!(cpu::level(), simd => cells.suppress(simd, ratios, index, &bleed.left[index], spare));
        });

        dispatch!(cpu::level(), simd => for (index, spectrum) in output.all_mut().enumerate() {
            let (row, frame) = (index / frames, index % frames + self.reach());
            let (source, gain, heard) = match &self.wanted {
                Wanted::Sources(gains) => (Some(row), gains[row], 0.0),
                Wanted::Bleed(sources) => (sources[row], -1.0, 1.0),
            };
            let Some(source) = source else {
                spectrum.fill(Complex32::ZERO);
                continue;
            };
            let [gain, heard] = [gain, heard].map(|x| f32x16::splat(simd, x / self.bleed.scales[source]));
            spectrum[self.bands.len() * LANES] = Complex32::ZERO;
            for (bins, band) in spectrum.chunks_mut(LANES).zip(&self.bands) {
                let heard = band.spectra[source][frame].load(simd).scale(heard);
                band.cleaned[source][frame].load(simd).scale_add(gain, heard).write(bins);
            }
            // An offset is no bleed, and digital silence must stay silent.
            let kept = if let Wanted::Sources(gains) = &self.wanted { gains[row] } else { 0.0 };
            for (bin, heard) in spectrum[..OFFSET_BINS].iter_mut().zip(input.spectrum(source, frame)) {
                *bin = heard * kept;
            }
        });
    }
}

impl Cells {
    fn shape(&self) -> (usize, usize) {
        (self.spectra.rows() / 2, self.spectra.columns())
    }

    /// A source as the matrices leave it, and their estimate of its bleed.
    #[inline(always)]
    fn parts<S: Simd>(&self, simd: S, cell: usize) -> (Complex<S>, Complex<S>) {
        let bleed = self.spectra.values[self.spectra.values.len() / 2 + cell].load(simd);
        (self.spectra.values[cell].load(simd) - bleed, bleed)
    }

    #[inline(always)]
    fn load<S: Simd>(
        &mut self,
        simd: S,
        input: &Spectra,
        band: usize,
        scales: &[f32],
        powers: &mut Grid<Reals>,
    ) {
        let (sources, frames) = (scales.len(), input.frames());
        self.spectra.reshape(2 * sources, frames);
        self.spectra.gather(simd, input, band, 0, Phasors::store);
        for (row, &scale) in self
            .spectra
            .values
            .chunks_mut(frames)
            .zip(scales.iter().cycle())
        {
            for cell in row {
                cell.store(cell.load(simd).scale(f32x16::splat(simd, scale)));
            }
        }
        powers.reshape(3 * sources, frames);
        let part = sources * frames;
        for cell in 0..part {
            let (source, bleed) = self.parts(simd, cell);
            powers.values[cell].store(source.power());
            powers.values[part + cell].store(bleed.power());
            powers.values[2 * part + cell].store(self.spectra.values[cell].load(simd).power());
        }
    }

    /// A source's power counts by the share of its microphone's that unmixing kept. Without that,
    /// a talker's own leak into a silent neighbour would pass for a cause of bleed.
    #[inline(always)]
    fn find_causes<S: Simd>(
        &mut self,
        simd: S,
        powers: &Bands<Reals>,
        band: usize,
        advance: usize,
    ) {
        let (sources, frames) = self.shape();
        Smoothing::Two.apply(simd, powers, band, 3 * sources, &mut self.smoothed);
        self.causes.reshape(2 * sources, frames);
        self.echoes.resize(sources, Reals::default());
        for source in 0..sources {
            let mut echo = self.echoes[source].load(simd);
            for frame in 0..frames {
                let heard = self.smoothed[2 * sources + source][frame].load(simd);
                let kept = self.smoothed[source][frame].load(simd).min(heard);
                let power = kept * (kept / heard);
                echo = (power - echo).mul_add(ECHO_DECAY, echo);
                self.causes[source][frame].store(power);
                self.causes[sources + source][frame].store(echo);
            }
            self.echoes[source] = self.causes[sources + source][advance - 1];
        }
    }

    /// Fills `left` and `returned`, and the weighted `products` of each source and its estimate.
    #[inline(always)]
    fn predict<S: Simd>(
        &mut self,
        simd: S,
        left: &Grid<Reals>,
        taken: &Grid<Reals>,
        products: &mut Grid<Reals>,
    ) {
        let (sources, frames) = self.shape();
        let part = sources * frames;
        self.left.reshape(sources, frames);
        self.returned.reshape(sources, frames);
        products.reshape(3 * sources, frames);
        for source in 0..sources {
            self.left[source].fill(Reals::default());
            self.returned[source].fill(taken[2 * sources][source]);
            for cause in 0..2 * sources {
                let weights = [
                    left[cause][source].load(simd),
                    taken[cause][source].load(simd),
                ];
                let sums = self.left[source].iter_mut().zip(&mut self.returned[source]);
                for ((left, taken), power) in sums.zip(&self.causes[cause]) {
                    left.store(power.load(simd).mul_add(weights[0], left.load(simd)));
                    taken.store(power.load(simd).mul_add(weights[1], taken.load(simd)));
                }
            }
            let [now, later] = [
                taken[source][source].load(simd),
                taken[sources + source][source].load(simd),
            ];
            for cell in source * frames..(source + 1) * frames {
                let estimate = self.smoothed.values[part + cell].load(simd);
                let own = now * self.causes.values[cell].load(simd)
                    + later * self.causes.values[part + cell].load(simd);
                let own = own / self.returned.values[cell].load(simd).max(estimate * 0.5);
                let unheard =
                    1.0 - self.smoothed.values[2 * part + cell].load(simd) * HEADROOM / estimate;
                self.returned.values[cell].store(own.max(unheard));

                let weight =
                    1.0 / estimate.mul_add(UNCANCELLED, self.smoothed.values[cell].load(simd));
                let (unmixed, bleed) = self.parts(simd, cell);
                let cross = (unmixed * bleed.conj()).scale(weight);
                products.values[cell].store(cross.re);
                products.values[part + cell].store(cross.im);
                products.values[2 * part + cell].store(bleed.power() * weight);
            }
        }
    }

    /// Fills `cleaned` and its `powers` by a running regression of each source on its estimate.
    #[inline(always)]
    fn track<S: Simd>(
        &mut self,
        simd: S,
        products: &Bands<Reals>,
        band: usize,
        advance: usize,
        powers: &mut Grid<Reals>,
    ) {
        let (sources, frames) = self.shape();
        Smoothing::Four.apply(simd, products, band, 3 * sources, &mut self.smoothed);
        self.sums.resize(3 * sources, Reals::default());
        for (row, kept) in self.smoothed.values.chunks_mut(frames).zip(&mut self.sums) {
            let mut sum = kept.load(simd);
            for product in &mut *row {
                sum = (product.load(simd) - sum).mul_add(FORGETTING, sum);
                product.store(sum);
            }
            *kept = row[advance - 1];
        }
        self.cleaned.reshape(sources, frames);
        powers.reshape(sources, frames);
        let part = sources * frames;
        for cell in 0..part {
            let (re, im) = (
                self.smoothed.values[cell].load(simd),
                self.smoothed.values[part + cell].load(simd),
            );
            let returned = self.returned.values[cell].load(simd);
            let scale =
                (returned - 1.0) / (self.smoothed.values[2 * part + cell].load(simd) + RIDGE);
            let mut factor = Complex { re, im }.scale(scale);
            factor.re += returned;
            let (unmixed, bleed) = self.parts(simd, cell);
            let cleaned = bleed.mul_add(factor, unmixed);
            self.cleaned.values[cell].store(cleaned);
            powers.values[cell].store(cleaned.power());
        }
    }

    /// The `ratios` of the bleed that is left to the sources' `powers`, in all but the end frames.
    #[inline(always)]
    fn compare<S: Simd>(
        &mut self,
        simd: S,
        powers: &Bands<Reals>,
        band: usize,
        ratios: &mut Grid<Reals>,
    ) {
        let (sources, frames) = self.shape();
        Smoothing::Two.apply(simd, powers, band, sources, &mut self.smoothed);
        ratios.reshape(sources, frames);
        for source in 0..sources {
            for (frame, cell) in (1..frames - 1).zip(&mut ratios[source][1..]) {
                let ratio = around(simd, &self.left[source], frame)
                    / around(simd, &self.smoothed[source], frame);
                // One cell that is far quieter than predicted must not silence its neighbours.
                cell.store(ratio.min(1.0));
            }
        }
    }

    /// Spectral subtraction, down to the room tone, which is the last row of `left`.
    #[inline(always)]
    fn suppress<S: Simd>(
        &mut self,
        simd: S,
        ratios: &Bands<Reals>,
        band: usize,
        left: &Grid<Reals>,
        smoothed: &mut Grid<Reals>,
    ) {
        let (sources, frames) = self.shape();
        Smoothing::Two.apply(simd, ratios, band, sources, smoothed);
        for source in 0..sources {
            let tone = left[2 * sources][source].load(simd);
            for frame in 2..frames - 2 {
                let power = around(simd, &self.smoothed[source], frame);
                let floor = (tone / power).min(1.0).sqrt();
                let gain =
                    (1.0 - around(simd, &smoothed[source], frame) * OVERSUBTRACTION).max(floor);
                let cell = &mut self.cleaned[source][frame];
                cell.store(cell.load(simd).scale(gain));
            }
        }
    }
}

/// A triangular mean over a frame and its neighbours.
#[inline(always)]
fn around<S: Simd>(simd: S, row: &[Reals], frame: usize) -> f32x16<S> {
    (row[frame - 1].load(simd) + row[frame + 1].load(simd))
        .mul_add(0.25, row[frame].load(simd) * 0.5)
}
