//! Whitened data, as every linear algorithm sees it.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::engine::kernels::project;
use crate::engine::rows::Tile;
use crate::engine::sums::{Moments, Samples, centre};
use crate::engine::whitening::principal_axes;
use crate::numeric::cpu;
use crate::recording::tiles::{TILE, Threaded};
use crate::recording::{Block, Instant, Projection, ReadError, Scratch, Signals, Silent, Stored};

/// A direction that the subset hardly shows is not stretched further than this variance allows.
const LEAST_SUBSET_VARIANCE: f64 = 0.01;

/// The Newton decrement at which to leave the subset: its own sampling error.
const SUBSET_TOLERANCE: f64 = 1.0;
/// The runs that make a usual excerpt.
pub const EXCERPT_RUNS: usize = 24;

/// Frames, and the map `whitening · (x − mean)` that gives them unit covariance.
#[derive(Clone)]
pub struct View<'a> {
    pub signals: &'a dyn Signals,
    pub whitening: DMatrix<f64>,
    pub mean: DVector<f64>,
    /// Whether the frames are white as they are, with zeros after them in each block.
    pub is_white: bool,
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
    /// A column for each channel: one standard deviation of its rounding error, whitened.
    pub rounding: DMatrix<f64>,
}

impl<'a> White<'a> {
    pub fn new(
        signals: &'a dyn Signals,
        whitening: DMatrix<f64>,
        mean: DVector<f64>,
        mut subset: Stored,
        rounding: DMatrix<f64>,
    ) -> Result<Self, ReadError> {
        let size = whitening.nrows();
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
        Ok(Self {
            all: View {
                signals,
                whitening,
                mean,
                is_white: false,
            },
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
            signals: &self.subset,
            whitening: DMatrix::identity(self.size(), self.size()),
            mean: DVector::zeros(self.size()),
            is_white: true,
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

    /// The outputs of `unmixing` over `count` tiles of consecutive frames from all parts of the
    /// recording, end to end. A short recording is taken whole.
    pub fn excerpt(&self, unmixing: &DMatrix<f64>, count: usize) -> Result<Block, ReadError> {
        let (signals, projection) = (self.all.signals, self.all.outputs(unmixing));
        if signals.frames() <= count * TILE {
            return Ok(projection.of(&signals.joined()?));
        }
        let mut excerpt = Block::zeros(unmixing.nrows(), count * TILE);
        let (mut scratch, mut filled, stride) = (Scratch::default(), 0, excerpt.stride());
        let places: Vec<usize> = (0..count)
            .map(|run| run * signals.blocks() / count)
            .collect();
        for runs in places.chunk_by(|a, b| a == b) {
            let block = signals.read(runs[0], &mut scratch)?;
            let spacing = (block.frames() / runs.len()).max(TILE);
            for start in (0..block.frames()).step_by(spacing).take(runs.len()) {
                let run = block.as_rows().tile(start, TILE);
                let mut to = Tile {
                    values: &mut excerpt.samples_mut()[filled..],
                    stride,
                };
                project(cpu::level(), &projection.affine(), run, &mut to);
                filled += run.frames;
            }
        }
        excerpt.truncate(filled);
        Ok(excerpt)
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

/// `work` for each of `count` outputs, on threads if there are enough to pay for waking them.
pub fn each<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    if count < 12 {
        (0..count).map(work).collect()
    } else {
        (0..count).into_par_iter().map(work).collect()
    }
}
