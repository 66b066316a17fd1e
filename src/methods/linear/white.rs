//! Whitened data, as every linear algorithm sees it.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::engine::sums::{Moments, Samples, centre};
use crate::engine::whitening::principal_axes;
use crate::preprocess::Screened;
use crate::recording::sampling::passages;

use crate::recording::tiles::{TILE, Threaded};
use crate::recording::{Block, Instant, Projection, ReadError, Signals, Silent, Stored};

/// A direction that the subset hardly shows is not stretched further than this variance allows.
const LEAST_SUBSET_VARIANCE: f64 = 0.01;

/// The Newton decrement at which to leave the subset: its own sampling error.
const SUBSET_TOLERANCE: f64 = 1.0;
/// The runs that make a usual excerpt.
const EXCERPT_RUNS: usize = 24;

/// Frames, and the map `whitening · (x − mean)` that gives them unit covariance.
#[derive(Clone)]
pub struct View<'a> {
    pub signals: &'a dyn Signals,
    pub whitening: DMatrix<f64>,
    pub mean: DVector<f64>,
    /// Whether the frames are white as they are, with zeros after them in each block.
    pub is_white: bool,
}

impl<'a> View<'a> {
    /// Frames that are white as they are.
    pub fn of(white: &'a Stored) -> Self {
        let size = white.origin.len();
        Self {
            signals: white,
            whitening: DMatrix::identity(size, size),
            mean: DVector::zeros(size),
            is_white: false,
        }
    }

    /// The map from frames to the outputs of `unmixing`, which acts on white data.
    pub fn outputs(&self, unmixing: &DMatrix<f64>) -> Projection {
        Projection::centred(&(unmixing * &self.whitening), &self.mean)
    }

    pub fn frames(&self) -> usize {
        self.signals.frames()
    }

    /// About `frames` white frames, in passages of `length` from all over. No block spans two.
    pub fn passages(&self, frames: usize, length: usize) -> Result<Stored, ReadError> {
        let (size, spans) = (
            self.whitening.nrows(),
            passages(self.frames(), frames, length),
        );
        let white = Projection::centred(&self.whitening, &self.mean);
        let whole = white.of(&self.signals.take(&spans)?);
        let length = if spans.iter().len() > 1 {
            length
        } else {
            Block::usual_frames(size).max(length)
        };
        Ok(Stored::split_every(&whole, length))
    }
}

/// A whitened recording, and a subset of it in memory on which early iterations cost little.
pub struct White<'a> {
    pub all: View<'a>,
    subset: Stored,
    /// White runs of consecutive frames from all parts of the recording, or all of a short one.
    pub excerpt: Stored,
    /// A column for each channel: one standard deviation of its rounding error, whitened.
    pub rounding: DMatrix<f64>,
}

impl<'a> White<'a> {
    /// The strongest `size` principal components of `signals`, the fitted frames of `screened`.
    pub fn new(
        screened: &Screened,
        signals: &'a dyn Signals,
        size: usize,
    ) -> Result<Self, ReadError> {
        let (axes, mean) = (&screened.axes, screened.moments.mean.clone());
        let whitening = axes.whitening.rows(0, size).into_owned();
        let rounding = whitening.map_with_location(|_, c, weight| weight * axes.rounding[c].sqrt());
        let mut subset = screened.subset()?;
        replace(&mut subset, &Projection::centred(&whitening, &mean));
        subset.origin = vec![0.0; size];
        if subset.frames() < signals.frames() {
            let mut moments = vec![0.0; size * (size + 1)];
            let identity = Projection::new(&DMatrix::identity(size, size));
            Threaded::new(&subset, &Silent).average(&Moments(identity.affine()), &mut moments)?;
            centre(&mut moments, size);
            // This whitens the subset exactly while turning it least.
            let mean = DVector::from_column_slice(&moments[size * size..]);
            let correction = inverse_root(&mut moments[..size * size], size);
            replace(&mut subset, &Projection::centred(&correction, &mean));
        }
        let all = View {
            signals,
            whitening,
            mean,
            is_white: false,
        };
        Ok(Self {
            excerpt: all.passages(EXCERPT_RUNS * TILE, TILE)?,
            all,
            subset,
            rounding,
        })
    }

    /// The number of white dimensions.
    pub fn size(&self) -> usize {
        self.all.whitening.nrows()
    }

    /// The subset, which is the whole recording if that is short.
    pub fn subset(&self) -> View<'_> {
        View {
            is_white: true,
            ..View::of(&self.subset)
        }
    }

    /// Whether there are frames beyond the subset.
    pub fn has_more(&self) -> bool {
        self.subset.frames() < self.all.frames()
    }

    /// The views for a descent to work through, each with the Newton decrement at which to leave it.
    pub fn stages(&self, tolerance: f64) -> Vec<(View<'_>, f64)> {
        if self.has_more() {
            vec![
                (self.subset(), tolerance.max(SUBSET_TOLERANCE)),
                (self.all.clone(), tolerance),
            ]
        } else {
            vec![(self.subset(), tolerance)]
        }
    }

    /// The outputs of `unmixing` at up to `frames` frames, spread evenly.
    pub fn sample(&self, unmixing: &DMatrix<f64>, frames: usize) -> Block {
        Projection::new(unmixing).of(&self.subset.spread(frames))
    }
}

/// Replaces each block of `subset` by its projection, padded with zeros.
fn replace(subset: &mut Stored, projection: &Projection) {
    let replace = |spare: &mut Block, block: &mut Block| {
        projection.apply(block, spare);
        spare.zero_padding();
        std::mem::swap(block, spare);
    };
    if subset.frames() * subset.origin.len() > 1 << 18 {
        let blocks = subset.blocks.par_iter_mut().with_min_len(4);
        blocks.for_each_init(Block::default, replace);
    } else {
        let (blocks, mut spare) = (subset.blocks.iter_mut(), Block::default());
        blocks.for_each(|block| replace(&mut spare, block));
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
