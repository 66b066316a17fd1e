//! Centring, whitening and FastICA on borrowed samples, in a borrowed workspace.

use core::fmt;

use fearless_simd::{Level, dispatch};

use super::fastica::{FastIca, Settings, Whitening};
use super::in_order::{InOrder, LONG_TILE, SHORT_TILE, fastest_scratch_len};
use super::kernels::{Affine, multiply, project};
use super::real::{Real, dot};
use super::rows::{Rows, Tile, carve};
use super::sums::{Moments, Samples, centre};
use super::whitening::principal_axes;

/// `f32` products resolve variances down to this share of a standardised channel's. A second
/// round of whitening, on the outputs of the first, resolves this share again.
const RESOLUTION: f32 = 1e-5;
/// With no variance under this, one round leaves the outputs white to 1e-5.
const WELL_CONDITIONED: f32 = 0.02;
/// An output is no signal if the rounding of the samples may be this share of its variance.
const MOSTLY_ROUNDING: f32 = 0.15;
/// A channel that varies less is flat: the weights that whiten it could overflow.
const FLAT: f32 = 1e-28;
/// The samples whose mean is the first guess of a channel's.
const GUESS_SAMPLES: usize = 64;
/// The share of the tolerance that a fit aims for while it has iterations left. Stopping at the
/// usual 1e-4 could leave a source mixed with its neighbour at −37 dB.
const AIM: f32 = 0.01;
/// The sweeps of elimination that find the mixing matrix.
const SWEEPS: usize = 3;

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
    /// A sample is NaN or infinite, or so large that the arithmetic overflows.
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
    level: Level,
    channels: usize,
    sources: usize,
    fitted: bool,
    iterations: usize,
    /// The `f32` nearest to each channel's mean.
    origin: &'a mut [f32],
    /// During a fit, what `origin` misses of each mean. After it, what that adds to each source.
    remainder: &'a mut [f32],
    /// The reciprocal of each channel's standard deviation, or 0 if it is flat.
    scales: &'a mut [f32],
    /// Whitens during a fit, and unmixes after it.
    matrix: &'a mut [f32],
    /// After a fit, it starts with the mixing matrix and ends with the whitening matrix.
    scratch: &'a mut [f32],
}

impl fmt::Debug for Ica<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Ica")
            .field("channels", &self.channels)
            .field("sources", &self.sources)
            .field("fitted", &self.fitted)
            .finish_non_exhaustive()
    }
}

impl<'a> Ica<'a> {
    /// The most channels that a model can have.
    pub const MAX_CHANNELS: usize = 1024;

    /// The number of `f32` values that [`Self::new`] needs, whatever the number of samples.
    pub const fn workspace_len(channels: usize, sources: usize) -> usize {
        Self::matrices_len(channels, sources) + (channels + sources) * SHORT_TILE
    }

    /// The length of workspace past which a fit gets no faster. It matters most with a vector unit.
    pub const fn fastest_workspace_len(channels: usize, sources: usize) -> usize {
        Self::matrices_len(channels, sources) + fastest_scratch_len(channels + sources)
    }

    const fn matrices_len(channels: usize, sources: usize) -> usize {
        let model = channels * (channels + 3);
        let sums = 2 * FastIca::<f32>::means_len(channels);
        model + sums + FastIca::<f32>::buffer_len(channels, sources)
    }

    /// Whether a model can have this shape, which the workspace lengths take for granted.
    pub const fn check_shape(channels: usize, sources: usize) -> Result<(), Error> {
        if sources == 0 || channels == 0 || channels > Self::MAX_CHANNELS {
            Err(Error::Size)
        } else if sources > channels {
            Err(Error::TooManySources)
        } else {
            Ok(())
        }
    }

    /// An unfitted model. With fewer sources than channels, the fit keeps the strongest principal
    /// components of the standardised channels.
    pub fn new(
        channels: usize,
        sources: usize,
        mut workspace: &'a mut [f32],
    ) -> Result<Self, Error> {
        Self::check_shape(channels, sources)?;
        if workspace.len() < Self::workspace_len(channels, sources) {
            return Err(Error::ShortWorkspace);
        }
        Ok(Self {
            // Detection at run time needs the standard library.
            level: Level::try_detect().unwrap_or(Level::baseline()),
            channels,
            sources,
            fitted: false,
            iterations: 0,
            origin: carve(&mut workspace, channels),
            remainder: carve(&mut workspace, channels),
            scales: carve(&mut workspace, channels),
            matrix: carve(&mut workspace, channels * channels),
            scratch: workspace,
        })
    }

    /// Fits the model to `mixed`, a row a channel. The sources have zero mean and unit variance.
    ///
    /// The fit aims for a hundredth of the tolerance, and if the iterations run out, settles for
    /// a last step within the tolerance itself. After [`Error::Size`] or [`Error::NotFinite`] an
    /// earlier fit still stands, and after [`Error::RankLoss`] there is none.
    pub fn fit(&mut self, mixed: &[f32], settings: &Settings) -> Result<(), Error> {
        let mixed = self.rows(mixed)?;
        if mixed.frames <= self.channels {
            return Err(Error::Size);
        }
        self.start(mixed)?;
        self.whiten(mixed)?;
        self.rotate(mixed, settings)
    }

    /// Fills `separated`, a row a source, from `mixed`, a row a channel.
    ///
    /// After [`Error::NotFinite`], only the frames with such a sample are spoiled.
    pub fn transform(&self, mixed: &[f32], separated: &mut [f32]) -> Result<(), Error> {
        let unmixing = Rows::packed(self.unmixing()?, self.sources, self.channels);
        let mixed = self.rows(mixed)?;
        if separated.len() != self.sources * mixed.frames {
            return Err(Error::Size);
        }
        let map = Affine {
            origin: self.origin,
            ..Affine::new(unmixing, self.remainder)
        };
        let mut finite = true;
        for start in (0..mixed.frames).step_by(LONG_TILE) {
            let tile = mixed.tile(start, LONG_TILE);
            let mut output = Tile {
                values: &mut separated[start..],
                stride: mixed.frames,
            };
            project(self.level, &map, tile, &mut output);
            for source in 0..self.sources {
                finite &= reach(self.level, output.row_mut(source, tile.frames), 0.0).is_finite();
            }
        }
        if finite {
            Ok(())
        } else {
            Err(Error::NotFinite)
        }
    }

    /// The unmixing matrix, a row a source.
    pub fn unmixing(&self) -> Result<&[f32], Error> {
        self.fitted
            .then(|| &self.matrix[..self.sources * self.channels])
            .ok_or(Error::NotFitted)
    }

    /// The mixing matrix, a row a channel: how much of each source is in it.
    pub fn mixing(&self) -> Result<&[f32], Error> {
        Ok(&self.scratch[..self.unmixing()?.len()])
    }

    /// The whitening matrix, a row a principal component. A rotation of it is the unmixing matrix.
    pub fn whitening(&self) -> Result<&[f32], Error> {
        Ok(&self.scratch[self.scratch.len() - self.unmixing()?.len()..])
    }

    /// The mean of each channel in the fitted samples.
    pub fn mean(&self) -> Result<&[f32], Error> {
        self.fitted.then_some(&*self.origin).ok_or(Error::NotFitted)
    }

    /// The iterations that the last fit took.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    fn rows<'b>(&self, mixed: &'b [f32]) -> Result<Rows<'b>, Error> {
        if mixed.is_empty() || !mixed.len().is_multiple_of(self.channels) {
            return Err(Error::Size);
        }
        Ok(Rows::packed(
            mixed,
            self.channels,
            mixed.len() / self.channels,
        ))
    }

    /// Guesses the means, and scales each channel so that its squares neither overflow nor vanish.
    #[inline(never)]
    fn start(&mut self, mixed: Rows) -> Result<(), Error> {
        let reaches = &mut self.scratch[..self.channels];
        for (channel, found) in reaches.iter_mut().enumerate() {
            *found = reach(self.level, mixed.row(channel), mixed.row(channel)[0]);
            if !(2.0 * *found).is_finite() {
                return Err(Error::NotFinite);
            }
        }
        (self.fitted, self.iterations) = (false, 0);
        self.matrix.fill(0.0);
        for (channel, &reach) in reaches.iter().enumerate() {
            let row = mixed.row(channel);
            let picked = row.iter().step_by(row.len().div_ceil(GUESS_SAMPLES));
            let share = 1.0 / picked.len() as f32;
            self.origin[channel] = row[0] + picked.map(|x| (x - row[0]) * share).sum::<f32>();
            if reach > FLAT {
                self.matrix[channel * (self.channels + 1)] = 1.0 / reach;
            }
        }
        Ok(())
    }

    /// Finds the means, and makes the first rows of the matrix give white outputs.
    #[inline(never)]
    fn whiten(&mut self, mixed: Rows) -> Result<(), Error> {
        let (channels, sources) = (self.channels, self.sources);
        self.measure(mixed, channels);
        self.standardise();
        let weakest = self.decorrelate(channels);
        if weakest < WELL_CONDITIONED {
            // A source too weak for the first round to rank may lie along any of the last axes.
            let count = if weakest > RESOLUTION {
                sources
            } else {
                channels
            };
            self.measure(mixed, count);
            if self.decorrelate(count) < RESOLUTION {
                return Err(Error::RankLoss);
            }
        }
        // Under a large offset, rounding alone can make dependent channels look independent.
        for row in self.matrix.chunks_exact(channels).take(sources) {
            let steps = row
                .iter()
                .zip(&*self.origin)
                .map(|(weight, x)| weight * (x * f32::EPSILON));
            if steps.map(|step| step * step).sum::<f32>() / 12.0 > MOSTLY_ROUNDING {
                return Err(Error::RankLoss);
            }
        }
        Ok(())
    }

    /// Leaves the covariance of the first `count` outputs, then their means, in the scratch.
    #[inline(never)]
    fn measure(&mut self, mixed: Rows, count: usize) {
        let (moments, scratch) = self.scratch.split_at_mut(count * (count + 1));
        let matrix = Rows::packed(self.matrix, count, self.channels);
        let map = Affine {
            origin: self.origin,
            ..Affine::new(matrix, &[])
        };
        let Ok(()) = InOrder {
            level: self.level,
            mixed,
            scratch,
        }
        .average(&Moments(map), moments);
        centre(moments, count);
    }

    /// From the moments of a diagonal matrix's outputs, corrects the means and gives each output
    /// unit variance, so that the channels' units do not matter.
    fn standardise(&mut self) {
        let size = self.channels;
        let (covariance, means) = self.scratch.split_at_mut(size * size);
        for i in 0..size {
            let (weight, variance) = (&mut self.matrix[i * (size + 1)], covariance[i * (size + 1)]);
            let (shift, factor) = if variance > 0.0 {
                (means[i] / *weight, 1.0 / Real::sqrt(variance))
            } else {
                (0.0, 0.0)
            };
            let guess = self.origin[i];
            self.origin[i] += shift;
            self.remainder[i] = shift - (self.origin[i] - guess);
            *weight *= factor;
            self.scales[i] = *weight;
            for j in 0..size {
                covariance[i * size + j] *= factor;
                covariance[j * size + i] *= factor;
            }
        }
    }

    /// Turns the `count` measured outputs to their principal axes, at unit variance. Returns the
    /// variance that the last one to be kept had.
    #[inline(never)]
    fn decorrelate(&mut self, count: usize) -> f32 {
        let mut scratch = &mut *self.scratch;
        let mut take = |length| carve(&mut scratch, length);
        let (covariance, spare) = (take(count * self.channels), take(count));
        let (axes, variances) = (take(count * count), take(count));
        principal_axes(
            &mut covariance[..count * count],
            RESOLUTION,
            variances,
            axes,
            spare,
        );
        let (matrix, product) = (Rows::packed(self.matrix, count, self.channels), covariance);
        multiply(
            self.level,
            Rows::packed(axes, count, count),
            matrix,
            product,
        );
        self.matrix[..product.len()].copy_from_slice(product);
        variances[self.sources - 1]
    }

    /// Runs FastICA on the white outputs, and folds its rotation into the matrix.
    #[inline(never)]
    fn rotate(&mut self, mixed: Rows, settings: &Settings) -> Result<(), Error> {
        let (level, channels, sources) = (self.level, self.channels, self.sources);
        let mut scratch = &mut *self.scratch;
        let means = carve(&mut scratch, FastIca::<f32>::means_len(sources));
        let buffer = carve(&mut scratch, FastIca::<f32>::buffer_len(channels, sources));
        let mut fit = FastIca::new(channels, sources, settings.seed, buffer, means);
        let matrix = Rows::packed(self.matrix, sources, channels);
        let whitening = Whitening {
            matrix,
            origin: self.origin,
            mean: self.remainder,
        };
        let aim = Settings {
            tolerance: settings.tolerance * AIM,
            ..*settings
        };
        let Ok(reached) = fit.run(
            &mut InOrder {
                level,
                mixed,
                scratch,
            },
            whitening,
            &aim,
        );
        let converged = reached || fit.last_change < settings.tolerance;
        (self.fitted, self.iterations) = (true, fit.iterations);

        let unmixing = fit.unmixing(level, matrix);
        let (size, end) = (unmixing.values.len(), scratch.len());
        scratch[end - size..].copy_from_slice(&self.matrix[..size]);
        self.matrix[..size].copy_from_slice(unmixing.values);
        for (source, bias) in scratch[..sources].iter_mut().enumerate() {
            *bias = -dot(unmixing.row(source), self.remainder);
        }
        self.remainder[..sources].copy_from_slice(&scratch[..sources]);
        self.invert();
        if converged {
            Ok(())
        } else {
            Err(Error::NotConverged)
        }
    }

    /// Finds the mixing matrix: the pseudo-inverse of the unmixing one, over standardised channels.
    ///
    /// Its columns start in the right subspace, and Gauss-Jordan steps make each belong to one
    /// source alone. Further sweeps remove what rounding left of the first.
    #[inline(never)]
    fn invert(&mut self) {
        let (channels, sources) = (self.channels, self.sources);
        let (mixing, products) = self.scratch.split_at_mut(channels * sources);
        for (index, entry) in mixing.iter_mut().enumerate() {
            let (channel, source) = (index / sources, index % sources);
            let scale = self.scales[channel].max(f32::MIN_POSITIVE);
            *entry = self.matrix[source * channels + channel] / scale / scale;
        }
        for step in 0..SWEEPS * sources {
            let source = step % sources;
            let weights = Rows::packed(&self.matrix[source * channels..], 1, channels);
            multiply(
                self.level,
                weights,
                Rows::packed(mixing, channels, sources),
                products,
            );
            for row in mixing.chunks_exact_mut(sources) {
                let own = row[source] / products[source];
                for (entry, product) in row.iter_mut().zip(&*products) {
                    *entry -= product * own;
                }
                row[source] = own;
            }
        }
    }
}

/// The largest distance of any value from `origin`, or NaN if there is one.
#[inline(never)]
fn reach(level: Level, values: &[f32], origin: f32) -> f32 {
    // The bits of magnitudes sort as they do, with NaN last, and this maximum is vectorised.
    let bits = values.iter().map(|x| (x - origin).abs().to_bits());
    f32::from_bits(dispatch!(level, _ => bits.fold(0, u32::max)))
}

#[cfg(all(test, feature = "cli"))]
mod tests;
