//! Everything that comes before a linear fit: glitches, drift, flat and dependent channels,
//! and whitening. Each of these silently ruins a fit that ignores it.

mod drift;
mod glitches;
mod moments;
mod rank;
pub mod silence;
mod survey;

use nalgebra::DMatrix;

use self::moments::{Moments, Pilot};
use self::rank::Axes;
use self::survey::Survey;
use super::white::White;
use crate::dsp::filter::HighPass;
use crate::methods::{FitError, Problem, flat_note};
use crate::recording::{Finding, ReadError, Signals, Stored};

/// Memory grows with the square of the channels, and time with the cube.
pub const MAX_CHANNELS: usize = 1024;
/// Rounds of glitch removal: each can uncover smaller ones.
const GLITCH_ROUNDS: usize = 3;
/// More loud samples than this in quiet audio are sound.
const MOST_GLITCHES_IN_SOUND: usize = 100;
/// With fewer frames than this for each channel, not even the covariance can be estimated.
const FEWEST_FRAMES_A_CHANNEL: usize = 5;

/// When to fit on a high-passed copy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Highpass {
    /// Where the recording drifts.
    #[default]
    Auto,
    Off,
    Hertz(f64),
}

/// A recording that is ready to fit.
pub struct Prepared<'a> {
    fitted: Screened<'a>,
    axes: Axes,
    /// The mean of the recording itself, without its glitches, in the file's units.
    pub mean: Vec<f64>,
    /// The cutoff in cycles a sample, if the frames to fit are high-passed.
    pub highpass: Option<f64>,
    pub findings: Vec<Finding>,
}

/// Signals without their glitches, and what is known of them.
struct Screened<'a> {
    original: &'a dyn Signals,
    audio: bool,
    /// What stands in for the original, if anything was changed.
    copy: Option<Stored>,
    survey: Survey,
    moments: Moments,
    /// The positions of the frames left out.
    glitches: Vec<u64>,
}

impl<'a> Screened<'a> {
    fn new(
        original: &'a dyn Signals,
        mut copy: Option<Stored>,
        window: usize,
        audio: bool,
    ) -> Result<Self, ReadError> {
        let mut glitches = Vec::new();
        for round in 0.. {
            let signals = copy.as_ref().map_or(original, |copy| copy);
            let survey = Survey::new(signals, window)?;
            let pilot = Pilot::new(&survey)?;
            let (mut moments, far) = pilot.measure(signals)?;
            let any_huge = far.iter().any(|frame| pilot.is_huge(frame));
            let found = glitches::among(far, &pilot);
            let sound = audio && found.len() > MOST_GLITCHES_IN_SOUND;
            if found.is_empty() || sound || round == GLITCH_ROUNDS {
                if any_huge {
                    moments = moments.refined(signals)?;
                }
                return Ok(Self {
                    original,
                    audio,
                    copy,
                    survey,
                    moments,
                    glitches,
                });
            }
            glitches.extend(found.iter().map(|frame| frame.position));
            let mut stored = copy.map_or_else(|| store(original), Ok)?;
            glitches::remove(&mut stored, &found);
            copy = Some(stored);
        }
        unreachable!("the last round returns")
    }

    fn signals(&self) -> &dyn Signals {
        self.copy.as_ref().map_or(self.original, |copy| copy)
    }

    /// A high-passed copy, made from this one's own if there is one.
    fn filtered(&mut self, cutoff: f64, window: usize) -> Result<Self, ReadError> {
        let mut copy = self.copy.take().map_or_else(|| store(self.original), Ok)?;
        let mut filter = HighPass::new(cutoff);
        copy.blocks.iter_mut().for_each(|block| filter.apply(block));
        let mut filtered = Self::new(self.original, Some(copy), window, self.audio)?;
        filtered.glitches.extend(&self.glitches);
        Ok(filtered)
    }
}

fn store(signals: &dyn Signals) -> Result<Stored, ReadError> {
    Ok(Stored {
        origin: signals.origin().to_vec(),
        blocks: signals.map(Clone::clone)?,
    })
}

impl<'a> Prepared<'a> {
    pub fn new(problem: &Problem<'a>, highpass: Highpass) -> Result<Self, FitError> {
        check_size(problem)?;
        let (signals, rate) = (problem.signals, problem.sample_rate);
        let window = drift::window(rate);
        problem.progress.report("surveying", 0, None);
        let mut fitted = Screened::new(signals, None, window, problem.audio)?;
        let flat: Vec<bool> = (0..signals.channels())
            .map(|c| fitted.survey.is_flat(c))
            .collect();
        let mut axes = Axes::new(&fitted.moments, &flat, &fitted.survey);
        let mean = signals
            .origin()
            .iter()
            .zip(&fitted.moments.mean)
            .map(|(a, b)| a + b)
            .collect();
        let mut findings = Vec::new();

        let mut applied = match highpass {
            Highpass::Auto => {
                drift::is_present(&fitted.survey, &axes.whitening).then(|| drift::cutoff(rate))
            }
            Highpass::Off => None,
            Highpass::Hertz(hertz) => Some(stated_cutoff(hertz, rate)?),
        };
        if let Some(cutoff) = applied {
            let filtered = fitted.filtered(cutoff, window)?;
            let filtered_axes = Axes::new(&filtered.moments, &flat, &fitted.survey);
            let covariance = &filtered.moments.covariance;
            if highpass == Highpass::Auto && drift::was_sources(&axes, &filtered_axes, covariance) {
                fitted = Screened::new(signals, None, window, problem.audio)?;
                applied = None;
            } else {
                (fitted, axes) = (filtered, filtered_axes);
                findings.push(highpass_note(cutoff, rate, highpass));
            }
        }

        findings.extend(glitch_note(&mut fitted.glitches));
        findings.extend(rank_notes(problem.names, &flat, axes.rank())?);
        Ok(Self {
            fitted,
            axes,
            mean,
            highpass: applied,
            findings,
        })
    }

    pub fn rank(&self) -> usize {
        self.axes.rank()
    }

    /// The frames that are fitted, if they differ from the recording's.
    pub fn copy(&self) -> Option<&Stored> {
        self.fitted.copy.as_ref()
    }

    /// The weights on the channels of the strongest `count` principal components, whitened.
    pub fn colouring(&self, count: usize) -> DMatrix<f64> {
        let weights =
            &self.fitted.moments.covariance * self.axes.whitening.rows(0, count).transpose();
        weights.map_with_location(|channel, _, weight| {
            weight * f64::from(self.axes.deviations[channel] > 0.0)
        })
    }

    /// Each channel's standard deviation: zero if it is flat.
    pub fn deviations(&self) -> Vec<f64> {
        self.axes.deviations.as_slice().to_vec()
    }

    /// The strongest `count` principal components, whitened. This uses up the subset.
    pub fn whiten(&mut self, count: usize) -> Result<White<'_>, ReadError> {
        let subset = std::mem::take(&mut self.fitted.survey.subset);
        let whitening = self.axes.whitening.rows(0, count).into_owned();
        let rounding = whitening
            .map_with_location(|_, channel, weight| weight * self.axes.rounding[channel].sqrt());
        White::new(
            self.fitted.signals(),
            whitening,
            self.fitted.moments.mean.clone(),
            subset,
            rounding,
        )
    }
}

fn check_size(problem: &Problem) -> Result<(), FitError> {
    let (channels, frames) = (problem.signals.channels(), problem.signals.frames());
    let needed = FEWEST_FRAMES_A_CHANNEL * channels;
    if channels < 2 {
        Err(FitError::OneChannel)
    } else if channels > MAX_CHANNELS {
        Err(FitError::TooManyChannels {
            channels,
            most: MAX_CHANNELS,
        })
    } else if frames < needed {
        Err(FitError::TooFewSamples {
            frames,
            channels,
            needed,
        })
    } else {
        Ok(())
    }
}

fn stated_cutoff(hertz: f64, sample_rate: Option<f64>) -> Result<f64, FitError> {
    match sample_rate {
        Some(rate) if hertz < rate / 2.0 => Ok(hertz / rate),
        Some(rate) => Err(FitError::CutoffTooHigh {
            nyquist: rate / 2.0,
        }),
        None => Err(FitError::NoSampleRate {
            needed_by: "a high-pass cutoff",
        }),
    }
}

fn highpass_note(cutoff: f64, sample_rate: Option<f64>, highpass: Highpass) -> Finding {
    let drift = highpass == Highpass::Auto;
    Finding::Highpassed {
        cutoff,
        sample_rate,
        drift,
    }
}

fn glitch_note(positions: &mut [u64]) -> Option<Finding> {
    positions.sort_unstable();
    let frames = positions.to_vec();
    (!frames.is_empty()).then_some(Finding::Glitches { frames })
}

fn rank_notes(names: &[String], flat: &[bool], rank: usize) -> Result<Vec<Finding>, FitError> {
    let flat = names.iter().zip(flat).filter(|(_, flat)| **flat);
    let flat: Vec<String> = flat.map(|(name, _)| name.clone()).collect();
    let live = names.len() - flat.len();
    if rank < 2 {
        return Err(FitError::NothingToSeparate { live, flat });
    }
    let mut notes = Vec::from_iter(flat_note(flat));
    if rank < live {
        notes.push(Finding::LowRank {
            channels: live,
            rank,
        });
    }
    Ok(notes)
}
