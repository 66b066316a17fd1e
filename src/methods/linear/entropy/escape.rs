//! Leaving spurious minima. Multimodal sources give the entropy local minima at which outputs are
//! still mixed (Vrins, Pham and Verleysen, 2007), and no descent leaves one. A scan of each
//! suspect pair over all angles does.

use std::collections::HashSet;
use std::f32::consts::FRAC_PI_2;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::densities::least_blurs;
use crate::entropy::dependence::Octiles;
use crate::entropy::grid::Grid;
use crate::entropy::parzen::Density;
use crate::entropy::spacing;
use crate::methods::linear::relative::normalise;
use crate::methods::linear::white::White;

const SCAN_FRAMES: usize = 2048;
/// Angles tried over a quarter turn.
const ANGLES: usize = 24;
/// The gain in nats, at [`SCAN_FRAMES`], that is more than the estimate's noise.
const CLEAR_GAIN: f64 = 0.02;
/// Pairs are scanned if their dependence is this many standard deviations above chance.
const SUSPECT: f64 = 2.5;
const MAX_ROUNDS: usize = 60;

/// Turns pairs of outputs for as long as that clearly lowers their entropy, and reports whether
/// it turned any.
pub fn escape(white: &White, unmixing: &mut DMatrix<f64>) -> bool {
    let size = unmixing.nrows();
    let mut settled = HashSet::new();
    let mut moved = false;
    // Real recordings have many pairs that are dependent at any angle, so the search ends after
    // this many scans in a row have found nothing.
    let patience = size.max(10);
    let mut fruitless = 0;
    let mut suspects = Vec::new();
    let mut sample = None;
    for _ in 0..MAX_ROUNDS {
        let outputs = sample.get_or_insert_with(|| {
            let outputs = white.sample(unmixing, SCAN_FRAMES);
            suspects = Octiles::new(&outputs).ranked_pairs();
            suspects.retain(|pair| size == 2 || pair.significance > SUSPECT);
            outputs
        });
        let mut busy = vec![false; size];
        let free = suspects.iter().map(|pair| pair.outputs).filter(|&[i, j]| {
            let free = !busy[i] && !busy[j] && !settled.contains(&[i, j]);
            (busy[i], busy[j]) = (busy[i] | free, busy[j] | free);
            free
        });
        let pairs: Vec<[usize; 2]> = free.collect();
        if pairs.is_empty() || fruitless >= patience {
            break;
        }
        let blurs = least_blurs(white, unmixing);
        let scan = |&[i, j]: &[usize; 2]| {
            best_turn(outputs.row(i), outputs.row(j), blurs[i].max(blurs[j]))
        };
        let turns: Vec<_> = match pairs.len() {
            1 => pairs.iter().map(scan).collect(),
            _ => pairs.par_iter().map(scan).collect(),
        };
        for ([i, j], turn) in pairs.into_iter().zip(turns) {
            fruitless += 1;
            if let Some(angle) = turn {
                let (sin, cos) = f64::from(angle).sin_cos();
                let (first, second) = (unmixing.row(i).into_owned(), unmixing.row(j).into_owned());
                unmixing.set_row(i, &(cos * &first + sin * &second));
                unmixing.set_row(j, &(cos * second - sin * first));
                settled.retain(|pair: &[usize; 2]| !pair.contains(&i) && !pair.contains(&j));
                (moved, fruitless, sample) = (true, 0, None);
            }
            settled.insert([i, j]);
        }
        normalise(unmixing);
    }
    moved
}

/// The angle that gives two outputs the least entropy, if that is clearly less than they have.
fn best_turn(first: &[f32], second: &[f32], blur: f64) -> Option<f32> {
    let turned = |angle: f32| {
        let (sin, cos) = angle.sin_cos();
        [(cos, sin), (-sin, cos)].map(|(a, b)| {
            first
                .iter()
                .zip(second)
                .map(|(p, q)| a * p + b * q)
                .collect::<Vec<_>>()
        })
    };
    let entropy = |angle: f32| {
        (
            turned(angle).iter().map(|y| spacing::entropy(y)).sum(),
            angle,
        )
    };
    let lower = |a: (f64, f32), b: (f64, f32)| if b.0 < a.0 { b } else { a };
    let step = FRAC_PI_2 / ANGLES as f32;
    let present = entropy(0.0);
    let mut best = (1..ANGLES)
        .map(|n| entropy(n as f32 * step))
        .fold(present, lower);
    if best.1 == 0.0 {
        return None;
    }
    // The dips of narrow modes are narrower than the grid.
    for share in [0.5, 0.25] {
        best = [-share, share]
            .map(|by| entropy(best.1 + by * step))
            .into_iter()
            .fold(best, lower);
    }
    let clear = CLEAR_GAIN * (SCAN_FRAMES as f64 / first.len() as f64).sqrt();
    // Near a Gaussian, spacings are noisier than a kernel estimate, which therefore has a veto.
    let smooth = |angle: f32| {
        turned(angle)
            .map(|y| kernel_entropy(y, blur))
            .iter()
            .sum::<f64>()
    };
    (best.0 < present.0 - clear && smooth(best.1) < smooth(0.0) - 0.75 * clear).then_some(best.1)
}

/// The kernel is no narrower than `blur`.
fn kernel_entropy(values: Vec<f32>, blur: f64) -> f64 {
    let grid = Grid::warped_at_least(&mut values.clone(), 0.0, 4.0 * blur as f32);
    let shares = grid.bin(&values);
    Density::new(
        &grid,
        &shares,
        shares.bandwidth(0.5).max(grid.cells_in(blur)),
    )
    .entropy()
}
