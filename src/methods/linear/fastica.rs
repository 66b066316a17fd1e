//! The engine's FastICA, on threads: first on the subset, then on every frame.

use nalgebra::DMatrix;

use super::Solution;
use super::identifiability::Outputs;
use super::white::{View, White};
use crate::engine::Settings;
use crate::engine::fastica::{FastIca, Whitening};
use crate::recording::tiles::Threaded;
use crate::recording::{Progress, Projection, ReadError, Silent};

/// The default for `1 − cos` of a step, for each source that a row can turn towards.
pub const TOLERANCE_A_SOURCE: f64 = 5e-7;
/// The subset's own sampling error is larger than this, so settling further on it is wasted.
const ROUGH_TOLERANCE: f32 = 2e-3;
/// Iterations after which a start for another method is as good as it will get.
const ROUGH_ITERATIONS: usize = 40;
/// No step is trusted to leave less than this share of the error.
const BEST_CONTRACTION: f32 = 0.05;
/// Iterations between tests of whether only Gaussian outputs are still moving.
const PATIENCE: usize = 50;

/// A start for another method, from the subset alone.
pub fn rough(
    white: &White,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Solution, ReadError> {
    let settings = loosened(settings);
    with_engine(white, settings.seed, |fit| {
        run(fit, &white.subset(), &settings, ROUGH_ITERATIONS, progress)
    })
}

pub fn fit(
    white: &White,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Solution, ReadError> {
    with_engine(white, settings.seed, |fit| {
        let (mut view, mut settings) = (white.subset(), *settings);
        if white.has_more() {
            let early = loosened(&settings);
            if run(fit, &view, &early, 2 * PATIENCE, progress)?
                .moving()
                .is_empty()
            {
                // The subset shows by what ratio ρ the steps shrink. On all frames, what is left
                // after a step is then ρ / (1 − ρ) of it, which often saves a pass to confirm it.
                let before = fit.last_change.max(f32::MIN_POSITIVE);
                run(fit, &view, &settings, 1, &Silent)?;
                let ratio = (fit.last_change / before)
                    .sqrt()
                    .clamp(BEST_CONTRACTION, 1.0);
                settings.tolerance *= ((1.0 - ratio) / ratio).max(1.0).powi(2);
            }
            view = white.all.clone();
        }
        loop {
            let solution = run(fit, &view, &settings, PATIENCE, progress)?;
            let moving = solution.moving();
            if moving.is_empty() || fit.iterations == settings.max_iterations {
                return Ok(solution);
            }
            // Gaussian directions never settle, so they are not waited for.
            let gaussian = Outputs::new(white, &solution.unmixing).gaussian()?;
            if gaussian.len() > 1 && moving.iter().all(|output| gaussian.contains(output)) {
                return Ok(solution);
            }
        }
    })
}

/// Leaves at least half of the iterations for what follows.
fn loosened(settings: &Settings) -> Settings {
    Settings {
        tolerance: ROUGH_TOLERANCE,
        max_iterations: settings.max_iterations / 2,
        ..*settings
    }
}

fn with_engine<T>(white: &White, seed: u64, work: impl FnOnce(&mut FastIca<f64>) -> T) -> T {
    let (sources, channels) = white.all.whitening.shape();
    let mut buffer = vec![0.0; FastIca::<f64>::buffer_len(channels, sources)];
    let mut means = vec![0.0; FastIca::<f64>::means_len(sources)];
    work(&mut FastIca::new(
        channels,
        sources,
        seed,
        &mut buffer,
        &mut means,
    ))
}

/// Takes at most `steps` more iterations.
fn run(
    fit: &mut FastIca<f64>,
    view: &View,
    settings: &Settings,
    steps: usize,
    progress: &dyn Progress,
) -> Result<Solution, ReadError> {
    let matrix = Projection::new(&view.whitening);
    let mean: Vec<f32> = view.mean.iter().map(|&mean| mean as f32).collect();
    let whitening = Whitening {
        matrix: matrix.affine().matrix,
        origin: &[],
        mean: &mean,
    };
    let settings = Settings {
        max_iterations: settings.max_iterations.min(fit.iterations + steps),
        ..*settings
    };
    let mut samples = Threaded::new(view.signals, progress);
    let converged = fit.run(&mut samples, whitening, &settings)?;
    let size = fit.changes.len();
    Ok(Solution {
        unmixing: DMatrix::from_row_slice(size, size, fit.rotation).cast(),
        iterations: fit.iterations,
        settled: fit
            .changes
            .iter()
            .map(|&change| converged || change < settings.tolerance)
            .collect(),
    })
}
