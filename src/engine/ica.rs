//! Centring, whitening and FastICA on borrowed samples, in a borrowed workspace.

use core::convert::Infallible;
use core::fmt;

use fearless_simd::{Level, dispatch};

use super::fastica::{FastIca, Settings, Whitening};
use super::kernels::{Affine, MAX_LANES, multiply, project};
use super::real::{dot, scale};
use super::rows::{Rows, Tile, carve};
use super::sums::{Moments, Samples, Sum, centre};
use super::whitening::principal_axes;

/// Frames in a tile. Two rows of them for each source are the larger part of the workspace.
const TILE: usize = 2 * MAX_LANES;
/// `f32` products resolve variances down to this share of a standardised channel's. A second
/// round of whitening, on the outputs of the first, resolves this share again.
const RESOLUTION: f32 = 1e-5;

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A count is zero or too large, a slice has the wrong length, or there are no more samples
    /// than channels.
    Size,
    /// More sources than channels were asked for.
    TooManySources,
    /// The workspace is shorter than [`Ica::workspace_len`].
    ShortWorkspace,
    /// A sample is NaN or infinite.
    NotFinite,
    /// The channels hold fewer independent signals than the sources asked for.
    RankLoss,
    /// There has been no fit to transform with.
    NotFitted,
    /// The iterations ran out. The last estimate is kept, and can be used with care.
    NotConverged,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Size => "a count or a length is out of range",
            Self::TooManySources => "there are more sources than channels",
            Self::ShortWorkspace => "the workspace is too short",
            Self::NotFinite => "a sample is not finite",
            Self::RankLoss => "the channels hold fewer independent signals than sources",
            Self::NotFitted => "the model has not been fitted",
            Self::NotConverged => "the fit did not converge",
        })
    }
}

impl core::error::Error for Error {}

/// A linear model, `sources = unmixing · (x − mean)`, and the room to fit it.
pub struct Ica<'a> {
    channels: usize,
    sources: usize,
    fitted: bool,
    mean: &'a mut [f32],
    bias: &'a mut [f32],
    /// Whitens during a fit, and unmixes after it.
    matrix: &'a mut [f32],
    scratch: &'a mut [f32],
}

impl<'a> Ica<'a> {
    /// The most channels that a model can have.
    pub const MAX_CHANNELS: usize = 1024;

    /// The number of `f32` values that [`Self::new`] needs, whatever the number of samples.
    pub const fn workspace_len(channels: usize, sources: usize) -> usize {
        let model = channels * (channels + 2);
        let means = FastIca::<f32>::means_len(channels);
        model + means + FastIca::<f32>::buffer_len(channels, channels) + (channels + sources) * TILE
    }

    /// An unfitted model. With fewer sources than channels, the fit keeps the strongest principal
    /// components of the standardised channels.
    pub fn new(
        channels: usize,
        sources: usize,
        mut workspace: &'a mut [f32],
    ) -> Result<Self, Error> {
        if sources == 0 || channels == 0 || channels > Self::MAX_CHANNELS {
            return Err(Error::Size);
        }
        if sources > channels {
            return Err(Error::TooManySources);
        }
        if workspace.len() < Self::workspace_len(channels, sources) {
            return Err(Error::ShortWorkspace);
        }
        Ok(Self {
            channels,
            sources,
            fitted: false,
            mean: carve(&mut workspace, channels),
            bias: carve(&mut workspace, channels),
            matrix: carve(&mut workspace, channels * channels),
            scratch: workspace,
        })
    }

    /// Fits the model to `mixed`, a row a channel, and returns the iterations taken.
    /// The sources have unit variance.
    pub fn fit(&mut self, mixed: &[f32], settings: &Settings) -> Result<usize, Error> {
        let (channels, sources) = (self.channels, self.sources);
        let mixed = self.rows(mixed)?;
        if mixed.frames <= channels {
            return Err(Error::Size);
        }
        self.fitted = false;
        self.standardise(mixed);
        self.whiten(mixed, channels);
        if self.whiten(mixed, sources) < RESOLUTION {
            return Err(Error::RankLoss);
        }

        let mut scratch = &mut *self.scratch;
        let means = carve(&mut scratch, FastIca::<f32>::means_len(sources));
        let buffer = carve(&mut scratch, FastIca::<f32>::buffer_len(channels, sources));
        let mut fit = FastIca::new(channels, sources, settings.seed, buffer, means);
        let matrix = Rows::packed(self.matrix, sources, channels);
        let mut samples = InOrder { mixed, scratch };
        let Ok(converged) = fit.run(
            &mut samples,
            Whitening {
                matrix,
                mean: self.mean,
            },
            settings,
        );

        let unmixing = fit.unmixing(level(), matrix).values;
        self.matrix[..unmixing.len()].copy_from_slice(unmixing);
        let iterations = fit.iterations;
        self.update_bias();
        self.fitted = true;
        if converged {
            Ok(iterations)
        } else {
            Err(Error::NotConverged)
        }
    }

    /// Fills `separated`, a row a source, from `mixed`, a row a channel.
    pub fn transform(&self, mixed: &[f32], separated: &mut [f32]) -> Result<(), Error> {
        let unmixing = Rows::packed(self.unmixing()?, self.sources, self.channels);
        let mixed = self.rows(mixed)?;
        if separated.len() != self.sources * mixed.frames {
            return Err(Error::Size);
        }
        let mut output = Tile {
            values: separated,
            stride: mixed.frames,
        };
        project(
            level(),
            &Affine::new(unmixing, self.bias),
            mixed,
            &mut output,
        );
        Ok(())
    }

    /// The unmixing matrix, a row a source.
    pub fn unmixing(&self) -> Result<&[f32], Error> {
        self.fitted
            .then(|| &self.matrix[..self.sources * self.channels])
            .ok_or(Error::NotFitted)
    }

    /// The mean of each channel in the fitted samples.
    pub fn mean(&self) -> Result<&[f32], Error> {
        self.fitted.then_some(&*self.mean).ok_or(Error::NotFitted)
    }

    fn rows<'b>(&self, mixed: &'b [f32]) -> Result<Rows<'b>, Error> {
        if mixed.is_empty() || !mixed.len().is_multiple_of(self.channels) {
            return Err(Error::Size);
        }
        if !mixed
            .iter()
            .fold(true, |finite, value| finite & value.is_finite())
        {
            return Err(Error::NotFinite);
        }
        Ok(Rows::packed(
            mixed,
            self.channels,
            mixed.len() / self.channels,
        ))
    }

    /// Finds the means, and a diagonal matrix that gives each channel unit variance.
    fn standardise(&mut self, mixed: Rows) {
        self.matrix.fill(0.0);
        for channel in 0..self.channels {
            let (row, share) = (mixed.row(channel), 1.0 / mixed.frames as f32);
            // Differences from a sample lose nothing to an offset, and are zero if it is flat.
            let mean = row[0] + row.iter().map(|x| (x - row[0]) * share).sum::<f32>();
            let reach = row.iter().fold(0.0, |reach, x| (x - mean).abs().max(reach));
            self.mean[channel] = mean;
            if reach >= f32::MIN_POSITIVE {
                let squares = row
                    .iter()
                    .map(|x| (x - mean) / reach)
                    .map(|x| x * x * share);
                self.matrix[channel * (self.channels + 1)] =
                    1.0 / (reach * libm::sqrtf(squares.sum()));
            }
        }
    }

    /// Whitens the first `count` outputs of the present matrix, and returns the least variance
    /// that they had in any direction.
    fn whiten(&mut self, mixed: Rows, count: usize) -> f32 {
        self.update_bias();
        let mut scratch = &mut *self.scratch;
        let moments = carve(&mut scratch, count * (count + 1));
        let matrix = Rows::packed(self.matrix, count, self.channels);
        let Ok(()) =
            InOrder { mixed, scratch }.average(&Moments(Affine::new(matrix, self.bias)), moments);
        centre(moments, count);

        let (covariance, spare) = moments.split_at_mut(count * count);
        let (variances, axes) = (
            carve(&mut scratch, count),
            carve(&mut scratch, count * count),
        );
        principal_axes(covariance, RESOLUTION, variances, axes, spare);
        let product = carve(&mut scratch, count * self.channels);
        multiply(level(), Rows::packed(axes, count, count), matrix, product);
        self.matrix[..product.len()].copy_from_slice(product);
        variances[count - 1]
    }

    fn update_bias(&mut self) {
        for (bias, row) in self
            .bias
            .iter_mut()
            .zip(self.matrix.chunks_exact(self.channels))
        {
            *bias = -dot(row, self.mean);
        }
    }
}

/// The best instruction set that can be found: at run time with the standard library, else the
/// one compiled for.
fn level() -> Level {
    Level::try_detect().unwrap_or(Level::baseline())
}

/// Visits borrowed samples from first to last.
struct InOrder<'a> {
    mixed: Rows<'a>,
    scratch: &'a mut [f32],
}

impl Samples for InOrder<'_> {
    type Total = f32;
    type Error = Infallible;

    fn level(&self) -> Level {
        level()
    }

    fn average(&mut self, sum: &impl Sum, means: &mut [f32]) -> Result<(), Infallible> {
        means.fill(0.0);
        let values = &mut self.scratch[..sum.scratch_rows() * TILE];
        let mut scratch = Tile {
            values,
            stride: TILE,
        };
        dispatch!(level(), simd => for start in (0..self.mixed.frames).step_by(TILE) {
            sum.add(simd, self.mixed.tile(start, TILE), &mut scratch, means);
        });
        scale(means, 1.0 / self.mixed.frames as f32);
        Ok(())
    }
}
