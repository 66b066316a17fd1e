//! The engine's FastICA, on threads: first on the subset, then on every frame.

use nalgebra::DMatrix;

use super::Solution;
use super::white::{View, White};
use crate::engine::Settings;
use crate::engine::fastica::{FastIca, Whitening};
use crate::recording::tiles::Threaded;
use crate::recording::{Progress, Projection, ReadError};

/// The subset's own sampling error is larger than this, so settling further on it is wasted.
const SUBSET_TOLERANCE: f32 = 2e-3;

/// Which frames to finish on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Subset,
    All,
}

pub fn fit(
    white: &White,
    settings: &Settings,
    extent: Extent,
    progress: &dyn Progress,
) -> Result<Solution, ReadError> {
    let (sources, channels) = white.all.whitening.shape();
    let mut buffer = vec![0.0; FastIca::<f64>::buffer_len(channels, sources)];
    let mut means = vec![0.0; FastIca::<f64>::means_len(sources)];
    let mut fit = FastIca::new(channels, sources, settings.seed, &mut buffer, &mut means);
    let mut run = |view: &View, settings: &Settings| {
        let matrix = Projection::new(&view.whitening);
        let mean: Vec<f32> = view.mean.iter().map(|&mean| mean as f32).collect();
        let whitening = Whitening {
            matrix: matrix.affine().matrix,
            origin: &[],
            mean: &mean,
        };
        fit.run(
            &mut Threaded::new(view.signals, progress),
            whitening,
            settings,
        )
    };
    let converged = if extent == Extent::All && white.has_more() {
        let early = Settings {
            tolerance: settings.tolerance.max(SUBSET_TOLERANCE),
            max_iterations: settings.max_iterations / 2,
            ..*settings
        };
        run(&white.subset(), &early)?;
        run(&white.all, settings)?
    } else {
        run(&white.subset(), settings)?
    };
    Ok(Solution {
        unmixing: DMatrix::from_row_slice(sources, sources, fit.rotation).cast(),
        iterations: fit.iterations,
        settled: fit
            .changes
            .iter()
            .map(|&change| converged || change < settings.tolerance)
            .collect(),
    })
}
