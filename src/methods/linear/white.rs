//! Whitened data, as every linear algorithm sees it.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::engine::sums::{Moments, Samples, centre};
use crate::engine::whitening::principal_axes;
use crate::recording::tiles::Threaded;
use crate::recording::{Block, Instant, Projection, ReadError, Signals, Silent, Stored};

/// A direction that the subset hardly shows is not stretched further than this variance allows.
const LEAST_SUBSET_VARIANCE: f64 = 0.01;

/// Frames, and the map `whitening · (x − mean)` that gives them unit covariance.
pub struct View<'a> {
    pub signals: &'a dyn Signals,
    pub whitening: DMatrix<f64>,
    pub mean: DVector<f64>,
}

impl View<'_> {
    /// The map from frames to the outputs of `unmixing`, which acts on white data.
    pub fn outputs(&self, unmixing: &DMatrix<f64>) -> Projection {
        Projection::centred(&(unmixing * &self.whitening), &self.mean)
    }

    pub fn frames(&self) -> usize {
        self.signals.frames()
    }
}

/// A whitened recording, and a subset of it in memory on which early iterations cost little.
pub struct White<'a> {
    pub all: View<'a>,
    subset: Stored,
    /// What whitens the subset exactly while turning it least.
    correction: DMatrix<f64>,
    subset_mean: DVector<f64>,
}

impl<'a> White<'a> {
    pub fn new(
        signals: &'a dyn Signals,
        whitening: DMatrix<f64>,
        mean: DVector<f64>,
        mut subset: Stored,
    ) -> Result<Self, ReadError> {
        let size = whitening.nrows();
        let projection = Projection::centred(&whitening, &mean);
        let whiten = |spare: &mut Block, block: &mut Block| {
            projection.apply(block, spare);
            std::mem::swap(block, spare);
        };
        if subset.frames() * size > 1 << 18 {
            subset
                .blocks
                .par_iter_mut()
                .with_min_len(4)
                .for_each_init(Block::default, whiten);
        } else {
            let mut spare = Block::default();
            subset
                .blocks
                .iter_mut()
                .for_each(|block| whiten(&mut spare, block));
        }
        subset.origin = vec![0.0; size];

        let (mut correction, mut subset_mean) =
            (DMatrix::identity(size, size), DVector::zeros(size));
        if subset.frames() < signals.frames() {
            let mut moments = vec![0.0; size * (size + 1)];
            let identity = Projection::new(&correction);
            Threaded::new(&subset, &Silent).average(&Moments(identity.affine()), &mut moments)?;
            centre(&mut moments, size);
            subset_mean.copy_from_slice(&moments[size * size..]);
            correction = inverse_root(&mut moments[..size * size], size);
        }
        Ok(Self {
            all: View {
                signals,
                whitening,
                mean,
            },
            subset,
            correction,
            subset_mean,
        })
    }

    /// The number of white dimensions.
    pub fn size(&self) -> usize {
        self.all.whitening.nrows()
    }

    /// The subset, which is the whole recording if that is short.
    pub fn subset(&self) -> View<'_> {
        View {
            signals: &self.subset,
            whitening: self.correction.clone(),
            mean: self.subset_mean.clone(),
        }
    }

    /// Whether there are frames beyond the subset.
    pub fn has_more(&self) -> bool {
        self.subset.frames() < self.all.frames()
    }
}

/// `C^(-1/2)`.
fn inverse_root(covariance: &mut [f64], size: usize) -> DMatrix<f64> {
    let (mut variances, mut axes) = (vec![0.0; size], vec![0.0; size * size]);
    principal_axes(
        covariance,
        LEAST_SUBSET_VARIANCE,
        &mut variances,
        &mut axes,
        &mut vec![0.0; size],
    );
    let axes = DMatrix::from_row_slice(size, size, &axes);
    let lengths: Vec<f64> = axes.row_iter().map(|axis| axis.norm()).collect();
    axes.map_with_location(|row, _, value| value / lengths[row])
        .transpose()
        * axes
}
