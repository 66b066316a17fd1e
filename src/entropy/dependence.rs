//! The mutual information of pairs of signals, from joint counts of their octiles.

use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::numeric::Generator;
use crate::recording::Block;

const BINS: usize = 8;
/// The degrees of freedom of the table.
const FREEDOM: f64 = ((BINS - 1) * (BINS - 1)) as f64;
/// Values from which a signal's octiles are found.
const QUANTILE_FRAMES: usize = 256;
/// Where a source is silent or constant, the faintest crosstalk would decide its octile. Dither of
/// this size masks crosstalk that is 30 dB down.
const DITHER: f32 = 0.15;

/// Signals of unit variance, reduced to the octile of each sample.
pub struct Octiles {
    codes: Vec<Vec<u8>>,
    /// `n log n` for every count that a cell can have.
    terms: Vec<f32>,
}

/// Two outputs, and how dependent they are.
pub struct Pair {
    pub outputs: [usize; 2],
    /// Standard deviations above what independent samples would show.
    pub significance: f64,
}

impl Octiles {
    pub fn new(signals: &Block) -> Self {
        let mut noise = Generator::seed_from_u64(0);
        let dither: Vec<f32> = (0..signals.frames() + signals.channels())
            .map(|_| noise.random_range(-DITHER..DITHER))
            .collect();
        let code = |(shift, row): (usize, &[f32])| {
            let row: Vec<f32> = row
                .iter()
                .zip(&dither[shift..])
                .map(|(y, noise)| y + noise)
                .collect();
            let mut sorted: Vec<f32> = row
                .iter()
                .step_by((row.len() / QUANTILE_FRAMES) | 1)
                .copied()
                .collect();
            sorted.sort_unstable_by(f32::total_cmp);
            let edges: [f32; BINS - 1] =
                std::array::from_fn(|n| sorted[(n + 1) * sorted.len() / BINS]);
            row.iter()
                .map(|y| edges.iter().map(|edge| u32::from(y > edge)).sum::<u32>() as u8)
                .collect()
        };
        let term = |count: usize| count as f32 * (count.max(1) as f32).ln();
        // Larger counts are rare enough to work out.
        Self {
            codes: signals.rows().enumerate().map(code).collect(),
            terms: (0..512).map(term).collect(),
        }
    }

    pub fn frames(&self) -> usize {
        self.codes[0].len()
    }

    /// The mutual information in nats of two signals, the second `lag` frames later, less what
    /// independent samples would show.
    pub fn information(&self, [first, second]: [usize; 2], lag: usize) -> f64 {
        // Two tables, so that a run of equal samples does not wait on one counter.
        let mut tables = [[0u32; BINS * BINS]; 2];
        let (a, b) = (&self.codes[first], &self.codes[second]);
        let (wrapped, later) = b.split_at(lag % b.len());
        for (a, b) in [(&a[..later.len()], later), (&a[later.len()..], wrapped)] {
            for (a, b) in a.chunks(256).zip(b.chunks(256)) {
                let mut cells = [0u8; 256];
                cells
                    .iter_mut()
                    .zip(a.iter().zip(b))
                    .for_each(|(cell, (a, b))| *cell = a * BINS as u8 + b);
                let (twos, odd) = cells[..a.len()].as_chunks::<2>();
                for &[even, odd] in twos {
                    tables[0][usize::from(even) % (BINS * BINS)] += 1;
                    tables[1][usize::from(odd) % (BINS * BINS)] += 1;
                }
                odd.iter()
                    .for_each(|&cell| tables[0][usize::from(cell)] += 1);
            }
        }
        let term = |count: u32| match self.terms.get(count as usize) {
            Some(&term) => f64::from(term),
            None => f64::from(count) * f64::from(count).ln(),
        };
        let (mut rows, mut columns, mut joint) = ([0; BINS], [0; BINS], 0.0);
        for cell in 0..BINS * BINS {
            let count = tables[0][cell] + tables[1][cell];
            rows[cell / BINS] += count;
            columns[cell % BINS] += count;
            joint += term(count);
        }
        let margins: f64 = rows.into_iter().chain(columns).map(term).sum();
        (joint - margins + term(a.len() as u32) - 0.5 * FREEDOM) / a.len() as f64
    }

    /// The standard deviation of [`Self::information`] for independent samples.
    pub fn chance(&self) -> f64 {
        (0.5 * FREEDOM).sqrt() / self.frames() as f64
    }

    /// Every pair, the most dependent first.
    pub fn ranked_pairs(&self) -> Vec<Pair> {
        let size = self.codes.len();
        let all = Vec::from_iter((0..size).array_combinations());
        let pair = |&outputs: &[usize; 2]| Pair {
            outputs,
            significance: self.information(outputs, 0) / self.chance(),
        };
        let mut pairs: Vec<Pair> = if size < 16 {
            all.iter().map(pair).collect()
        } else {
            all.par_iter().map(pair).collect()
        };
        pairs.sort_by(|a, b| b.significance.total_cmp(&a.significance));
        pairs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_shares_three_bits_and_an_independent_signal_none() {
        let mut rng = Generator::seed_from_u64(1);
        let [a, b]: [Vec<f32>; 2] =
            [(); 2].map(|()| (0..20_001).map(|_| 1000.0 * rng.random::<f32>()).collect());
        let octiles = Octiles::new(&Block::from_rows(&[&a, &b, &a]));
        assert!((octiles.information([0, 2], 0) - 8f64.ln()).abs() < 0.03);
        assert!(octiles.information([0, 1], 0).abs() < 3.0 * octiles.chance());
        assert!(octiles.information([0, 2], 1).abs() < 3.0 * octiles.chance());
        assert_eq!(octiles.ranked_pairs()[0].outputs, [0, 2]);
    }
}
