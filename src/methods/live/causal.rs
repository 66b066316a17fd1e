//! A filter with little lag that imitates a separation with much.
//!
//! A room's unmixing needs a window of half a second. But it is nearly causal, so in each bin of a
//! short window its outputs are regressed on the channels' present and earlier frames.

use fearless_simd::dispatch;
use itertools::Itertools;
use nalgebra::DMatrix;
use num_complex::Complex64;

use crate::dsp::stft::{Complex32, Spectra};
use crate::model::room::{Bands, Grid};
use crate::numeric::cpu;
use crate::numeric::lanes::{Complex, LANES, Phasors};

/// How many frames back each tap is.
const TAPS: [usize; 6] = [0, 2, 4, 6, 8, 10];
pub const REACH: usize = TAPS[TAPS.len() - 1];
/// The share of a bin's power that is added to each input's, to keep the weights small.
const LOADING: f64 = 1e-5;

/// For each band, a row an output and a column for each channel at each tap.
pub struct Filter(Bands<Phasors>);

impl Filter {
    /// Sets the lowest bins of `outputs`. `past` gives a channel's bins so many frames back.
    pub fn apply<'a>(
        &self,
        past: impl Fn(usize, usize) -> &'a [Complex32],
        outputs: &mut [Vec<Complex32>],
    ) {
        let channels = self.0[0].columns() / TAPS.len();
        let inputs = TAPS.iter().cartesian_product(0..channels);
        let inputs = inputs
            .map(|(&back, channel)| past(back, channel))
            .collect_vec();
        dispatch!(cpu::level(), simd => for (row, output) in outputs.iter_mut().enumerate() {
            for (index, band) in self.0.iter().enumerate() {
                let mut sum = Complex::splat(simd, 0.0);
                for (weight, input) in band[row].iter().zip(&inputs) {
                    sum = Complex::read(simd, &input[index * LANES..]).mul_add(weight.load(simd), sum);
                }
                sum.write(&mut output[index * LANES..]);
            }
        });
    }
}

/// The normal equations of the regression: for each bin, the products of the inputs and then of the
/// outputs (a column each) with the inputs.
pub struct Regression {
    products: Vec<DMatrix<Complex64>>,
}

impl Regression {
    pub fn new(bins: usize, channels: usize, outputs: usize) -> Self {
        let inputs = TAPS.len() * channels;
        Self {
            products: vec![DMatrix::zeros(inputs, inputs + outputs); bins],
        }
    }

    /// Lets what is known fade to a share `kept`, and adds the `frames` of `channels` and of
    /// `sources`, which go to the outputs `places`.
    pub fn add(
        &mut self,
        kept: f64,
        [channels, sources]: [&Spectra; 2],
        places: &[usize],
        frames: std::ops::Range<usize>,
    ) {
        let (count, mut cells) = (
            channels.channels(),
            [Grid::<Phasors>::default(), Grid::default()],
        );
        let inputs = TAPS.len() * count;
        let (first, end) = (frames.start.max(REACH), frames.end);
        for (band, products) in self.products.chunks_mut(LANES).enumerate() {
            products
                .iter_mut()
                .for_each(|bin| *bin *= Complex64::from(kept));
            for (cells, spectra) in cells.iter_mut().zip([channels, sources]) {
                cells.reshape(spectra.channels(), spectra.frames());
                dispatch!(cpu::level(), simd => cells.gather(simd, spectra, band, 0, Phasors::store));
            }
            let input = |index: usize| {
                let back = TAPS[index / count];
                &cells[0][index % count][first - back..end - back]
            };
            let outputs = places.iter().enumerate();
            let outputs =
                outputs.map(|(source, place)| (inputs + place, &cells[1][source][first..end]));
            for (column, series) in (0..inputs)
                .map(|index| (index, input(index)))
                .chain(outputs)
            {
                // Only the lower triangle of the inputs' products is used.
                for row in if column < inputs { column } else { 0 }..inputs {
                    let sums = correlate(series, input(row));
                    for (lane, bin) in products.iter_mut().enumerate() {
                        let sum = sums.lane(lane);
                        bin[(row, column)] += Complex64::new(sum.re.into(), sum.im.into());
                    }
                }
            }
        }
    }

    pub fn solve(&self) -> Filter {
        let (inputs, columns) = self.products[0].shape();
        let band = |products: &[DMatrix<Complex64>]| {
            let mut weights = Grid::filled(columns - inputs, inputs, Phasors::default());
            for (lane, bin) in products.iter().enumerate() {
                let mut own = bin.columns(0, inputs).into_owned();
                let load = LOADING * own.trace().re / inputs as f64 + f64::MIN_POSITIVE;
                (0..inputs)
                    .for_each(|index| own[(index, index)] = (own[(index, index)].re + load).into());
                let Some(root) = own.cholesky() else { continue };
                // Column by column, as the grid is row by row.
                let solved = root.solve(&bin.columns(inputs, columns - inputs));
                for (weight, value) in weights.values.iter_mut().zip(&solved) {
                    let value = Complex32::new(value.re as f32, value.im as f32);
                    weight.set_lane(
                        lane,
                        if value.is_finite() {
                            value
                        } else {
                            Complex32::ZERO
                        },
                    );
                }
            }
            weights
        };
        Filter(self.products.chunks(LANES).map(band).collect())
    }
}

/// The sum of `a · conj(b)`.
fn correlate(a: &[Phasors], b: &[Phasors]) -> Phasors {
    let mut total = Phasors::default();
    dispatch!(cpu::level(), simd => {
        let mut sum = Complex::splat(simd, 0.0);
        for (a, b) in a.iter().zip(b) {
            sum = a.load(simd).mul_add(b.load(simd).conj(), sum);
        }
        total.store(sum);
    });
    total
}
