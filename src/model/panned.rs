//! More sounds than channels, each at its own place in the mix, parted in the short-time spectrum.
//!
//! In each cell of the spectrum the sources are taken as Gaussian. Their powers are fitted to the
//! covariance of the channels around that cell, and give its Wiener filter (the local Gaussian
//! model of Vincent, Arberet and Gribonval, 2009). Unlike a mask, that can part three sources
//! that sound in one cell of a stereo mix.

use fearless_simd::dispatch;
use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Curve, Matrix, Separation, check_count};
use crate::dsp::stft::{Complex32, Edit, Spectra, Stft};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Lanes, dot, invert};
use crate::recording::{Block, Operator, Stream};

/// The weights of the frames, and of the bins, around a cell.
const TAPER: [f64; 3] = [0.5, 1.0, 0.5];
/// Frames on each side of a cell that its covariance takes in.
pub const REACH: usize = TAPER.len() / 2;
/// The share of a cell's power that is put down to noise, which keeps its covariance invertible.
const NOISE_SHARE: f64 = 1e-5;
/// Updates of each cell's powers.
const ROUNDS: usize = 8;
const LONGEST_WINDOW: usize = 1 << 20;

/// The parameters of curve(x − `mean`) = `mixing` · sources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Panned {
    pub mean: Vec<f64>,
    /// A row a channel.
    pub mixing: Matrix,
    /// The length of a frame of the short-time spectrum, in samples.
    pub window: usize,
    /// What undoes each channel's distortion, where that was learned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub curves: Vec<Curve>,
}

impl Separation for Panned {
    fn origin(&self) -> &[f64] {
        &self.mean
    }

    fn operator(&self) -> Operator {
        let (channels, mut directions) = self.mixing.rows_in_use();
        let mut gains = Vec::new();
        for mut column in directions.column_iter_mut() {
            gains.push(column.normalize_mut().recip());
        }
        let (inputs, outputs) = self.mixing.shape();
        let filter = Wiener {
            channels,
            directions,
            gains,
        };
        Operator::Stream(Box::new(Compensated {
            curves: self.curves.clone(),
            block: Block::default(),
            stream: Stft::new(self.window).stream(inputs, outputs, filter),
        }))
    }

    fn amplify(&mut self, gains: &[f64]) {
        for (source, &gain) in gains.iter().enumerate() {
            self.mixing.column_mut(source).unscale_mut(gain);
        }
    }

    fn check(&self, channels: usize, sources: usize) -> Result<(), String> {
        check_count("mean", &self.mean, channels)?;
        if !self.curves.is_empty() {
            check_count("curves", &self.curves, channels)?;
        }
        if !(16..=LONGEST_WINDOW).contains(&self.window) || !self.window.is_multiple_of(4) {
            return Err(format!(
                "`window` must be a multiple of 4 from 16 to {LONGEST_WINDOW}"
            ));
        }
        self.mixing.check_mixing(channels, sources)
    }

    fn curves(&self) -> Vec<(usize, Vec<(f64, f64)>)> {
        Curve::drawn(&self.curves)
    }
}

/// A stream whose input first passes through curves, if there are any.
struct Compensated {
    curves: Vec<Curve>,
    block: Block,
    stream: Box<dyn Stream>,
}

impl Stream for Compensated {
    fn push(&mut self, input: &Block, output: &mut Block) {
        self.block.clone_from(input);
        Curve::apply(&self.curves, &mut self.block);
        self.stream.push(&self.block, output);
    }

    fn finish(&mut self, output: &mut Block) {
        self.stream.finish(output);
    }
}

/// The real part of the covariance of `channels` around each cell of `frame`: a row of bins for
/// each entry of the matrix, padded to whole lanes.
#[inline(always)]
pub fn local_covariances(spectra: &Spectra, channels: &[usize], frame: usize) -> Vec<Vec<f64>> {
    let (size, padded) = (channels.len(), spectra.bins().next_multiple_of(LANES));
    let mut entries = vec![Vec::new(); size * size];
    for (row, &first) in channels.iter().enumerate() {
        for (column, &second) in channels[..=row].iter().enumerate() {
            let mut over_time = vec![0.0; padded + 2 * REACH];
            for (frame, weight) in (frame - REACH..).zip(TAPER) {
                let pairs =
                    (spectra.spectrum(first, frame).iter()).zip(spectra.spectrum(second, frame));
                for (sum, (a, b)) in over_time[REACH..].iter_mut().zip(pairs) {
                    let product =
                        f64::from(a.re) * f64::from(b.re) + f64::from(a.im) * f64::from(b.im);
                    *sum += weight * product;
                }
            }
            let mut around = vec![0.0; padded];
            for (shift, weight) in TAPER.into_iter().enumerate() {
                for (sum, value) in around.iter_mut().zip(&over_time[shift..]) {
                    *sum += weight * value;
                }
            }
            entries[column * size + row] = around.clone();
            entries[row * size + column] = around;
        }
    }
    entries
}

struct Wiener {
    channels: Vec<usize>,
    /// The mixing matrix, with columns of unit length.
    directions: DMatrix<f64>,
    gains: Vec<f64>,
}

impl Edit for Wiener {
    fn reach(&self) -> usize {
        REACH
    }

    fn edit(&mut self, input: &Spectra, output: &mut Spectra) {
        let frames = output.frames();
        let mut by_frame: Vec<Vec<&mut [Complex32]>> = (0..frames).map(|_| Vec::new()).collect();
        for (index, spectrum) in output.all_mut().enumerate() {
            by_frame[index % frames].push(spectrum);
        }
        by_frame
            .par_iter_mut()
            .enumerate()
            .for_each(|(frame, sources)| {
                dispatch!(cpu::level(), _simd => self.filter(input, frame + REACH, sources));
            });
    }
}

impl Wiener {
    #[inline(always)]
    fn filter(&self, input: &Spectra, frame: usize, sources: &mut [&mut [Complex32]]) {
        let size = self.channels.len();
        let covariances = local_covariances(input, &self.channels, frame);
        let mut cells = Cells {
            observed: vec![Lanes::ZERO; size * size],
            precision: vec![Lanes::ZERO; size * size],
            powers: vec![Lanes::ZERO; sources.len()],
            filters: vec![Lanes::ZERO; sources.len() * size],
        };
        let (mut real, mut imaginary) = (vec![Lanes::ZERO; size], vec![Lanes::ZERO; size]);
        for first in (0..input.bins()).step_by(LANES) {
            for (lanes, entry) in cells.observed.iter_mut().zip(&covariances) {
                lanes.0.copy_from_slice(&entry[first..first + LANES]);
            }
            cells.fit(&self.directions);
            for (row, &channel) in self.channels.iter().enumerate() {
                let values = &input.spectrum(channel, frame)[first..];
                real[row] = Lanes::gather(values.iter().map(|x| x.re.into()));
                imaginary[row] = Lanes::gather(values.iter().map(|x| x.im.into()));
            }
            for (source, filter) in cells.filters.chunks(size).enumerate() {
                let gain = cells.powers[source] * self.gains[source];
                let (re, im) = (dot(filter, &real) * gain, dot(filter, &imaginary) * gain);
                for (lane, value) in sources[source][first..].iter_mut().take(LANES).enumerate() {
                    *value = Complex32::new(re.0[lane] as f32, im.0[lane] as f32);
                }
            }
        }
    }
}

/// The local model of some neighbouring cells: C = noise + Σ vₖ aₖ aₖᵀ.
struct Cells {
    /// The covariance R that C is fitted to.
    observed: Vec<Lanes>,
    /// C⁻¹.
    precision: Vec<Lanes>,
    /// Each vₖ.
    powers: Vec<Lanes>,
    /// Each C⁻¹ aₖ.
    filters: Vec<Lanes>,
}

impl Cells {
    /// Raises the likelihood by multiplying each vₖ by aₖᵀC⁻¹RC⁻¹aₖ / aₖᵀC⁻¹aₖ.
    #[inline(always)]
    fn fit(&mut self, directions: &DMatrix<f64>) {
        let size = directions.nrows();
        let mut total = Lanes::splat(1e-100);
        for &power in self.observed.iter().step_by(size + 1) {
            total += power;
        }
        let share = Lanes::ONE / total;
        for entry in &mut self.observed {
            *entry = *entry * share;
        }
        self.powers.fill(Lanes::ONE);
        self.update_filters(directions);
        for _ in 0..ROUNDS {
            for (source, filter) in self.filters.chunks(size).enumerate() {
                let mut seen = Lanes::ZERO;
                for (row, &weight) in self.observed.chunks(size).zip(filter) {
                    seen += dot(row, filter) * weight;
                }
                let expected = dot(filter, directions.column(source).as_slice());
                self.powers[source] = self.powers[source] * seen / expected;
            }
            self.update_filters(directions);
        }
    }

    #[inline(always)]
    fn update_filters(&mut self, directions: &DMatrix<f64>) {
        let size = directions.nrows();
        let columns = directions.as_slice().chunks(size);
        for row in 0..size {
            for other in 0..=row {
                let mut entry = Lanes::splat(if other == row { NOISE_SHARE } else { 0.0 });
                for (column, &power) in columns.clone().zip(&self.powers) {
                    entry += power * (column[row] * column[other]);
                }
                self.precision[row * size + other] = entry;
                self.precision[other * size + row] = entry;
            }
        }
        invert(&mut self.precision, size);
        for (filter, column) in self.filters.chunks_mut(size).zip(columns) {
            for (weight, row) in filter.iter_mut().zip(self.precision.chunks(size)) {
                *weight = dot(row, column);
            }
        }
    }
}
