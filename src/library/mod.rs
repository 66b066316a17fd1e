//! The public functions: the pipeline's jobs, as the command line calls them too.

mod error;
mod live;
mod recording;

use std::fs::File;
use std::path::Path;

use anyhow::Context;

pub use error::Error;
pub use live::Live;
pub use recording::Recording;

use crate::entropy::sample::{Estimator, Sample as Sampled};
use crate::formats::fif::ica::decomposition;
use crate::formats::output::Sink;
use crate::formats::{Format, Sample, Values};
use crate::methods::Options;
use crate::model::{Choice, Model};
use crate::pipeline::{self, Cleaned, Sources, Style, Subtraction};
use crate::recording::{Block, Finding, Silent};

fn attempt<T>(job: impl FnOnce() -> anyhow::Result<T>) -> Result<T, Error> {
    job().map_err(Error::sorted)
}

/// Fits a model to the channels in use. Its `warnings` are the reasons to doubt it.
pub fn fit(recording: &mut Recording, options: &Options) -> Result<Model, Error> {
    options.check()?;
    let recordings = std::slice::from_mut(&mut recording.inner);
    attempt(|| pipeline::fit(recordings, options, recording.memory, &Silent))
}

impl Model {
    /// Reads a model's file, and checks it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let failure = || format!("cannot read {}", path.as_ref().display());
        Ok(Self::read(attempt(|| {
            File::open(&path).with_context(failure)
        })?)?)
    }

    /// Writes the model as JSON. The file appears whole or not at all, and replaces any other.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        attempt(|| {
            let sink = Sink::file(path.as_ref(), true)?;
            sink.write(&self.to_json())?;
            sink.commit()
        })
    }

    /// Writes a linear model for MNE's `read_ica`, which wants a name that ends in `-ica.fif`. The
    /// file appears as that of [`Self::save`] does.
    pub fn save_for_mne(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        attempt(|| {
            let linear = self.linear().context("MNE holds only a linear model")?;
            let sink = Sink::file(path.as_ref(), true)?;
            sink.write(&decomposition(self, linear)?)?;
            sink.commit()
        })
    }

    /// The sources of `recording`, a row each. They are NaN where a channel is.
    ///
    /// Here and in the other methods, the model's channels become the ones in use.
    pub fn transform(&self, recording: &mut Recording) -> Result<Vec<Vec<f64>>, Error> {
        let (recording, separation) = (self.matched(recording)?, self.kind.separation());
        let mut rows = vec![Vec::new(); self.sources.len()];
        let mut visit = |sources: &Block, _: &mut Values| {
            for (row, more) in rows.iter_mut().zip(sources.rows()) {
                row.extend(more.iter().copied().map(f64::from));
            }
        };
        let (origin, operator) = (separation.origin(), separation.operator());
        attempt(|| pipeline::beside(recording, origin, operator, &[], &Silent, &mut visit))?;
        Ok(rows)
    }

    /// Streams the sources of `recording` into one file, in the format that `path` ends in.
    /// The file appears whole or not at all, and replaces any other.
    pub fn transform_to(
        &self,
        recording: &mut Recording,
        path: impl AsRef<Path>,
    ) -> Result<Vec<Finding>, Error> {
        let (recording, path) = (self.matched(recording)?, path.as_ref());
        attempt(|| {
            let style = Style {
                format: format_of(path)?,
                own_dialect: false,
                sample: Sample::F32,
            };
            let open = |_| Sink::file(path, true);
            let (sinks, findings) = pipeline::transform(
                recording,
                Sources::of(self, recording),
                style,
                1,
                open,
                &Silent,
            )?;
            sinks.into_iter().try_for_each(Sink::commit)?;
            Ok(findings)
        })
    }

    /// The model's channels of `recording`, a row each, without the sources of `choice`.
    pub fn clean(
        &self,
        recording: &mut Recording,
        choice: &Choice,
    ) -> Result<Cleaned<Vec<Vec<f64>>>, Error> {
        self.clean_with(recording, choice, |copy| copy.values())
    }

    /// Streams `recording`, without the sources of `choice`, into a file as
    /// [`Self::transform_to`] does. In the recording's own format, all else stays as it was.
    pub fn clean_to(
        &self,
        recording: &mut Recording,
        choice: &Choice,
        path: impl AsRef<Path>,
    ) -> Result<Cleaned<()>, Error> {
        let format = attempt(|| format_of(path.as_ref()))?;
        self.clean_with(recording, choice, |copy| {
            let converted = (!copy.recording.is_in(format)).then_some((format, Sample::F32));
            let (sink, findings) = copy.write(Sink::file(path.as_ref(), true)?, converted)?;
            Ok((sink.commit()?, findings))
        })
    }

    fn clean_with<T>(
        &self,
        recording: &mut Recording,
        choice: &Choice,
        write: impl FnOnce(&Subtraction) -> anyhow::Result<(T, Vec<Finding>)>,
    ) -> Result<Cleaned<T>, Error> {
        self.matched(recording)?;
        let (memory, recording) = (recording.memory, &mut recording.inner);
        attempt(|| {
            let mut run = pipeline::rescreened(recording, self, memory, &Silent)?;
            let write = |copy: &Subtraction, _: &_, _: &_| write(copy);
            let mut cleaned = pipeline::clean(recording, &mut run, choice, memory, &Silent, write)?;
            cleaned
                .findings
                .splice(0..0, [run.notes, run.warnings].concat());
            Ok(cleaned)
        })
    }

    /// Checks the model, whose fields are open to change, and finds its channels in `recording`.
    fn matched<'a>(&self, recording: &'a mut Recording) -> Result<&'a pipeline::Recording, Error> {
        self.check().map_err(crate::ModelError::Damaged)?;
        attempt(|| recording.inner.match_model(self))?;
        Ok(&recording.inner)
    }
}

fn format_of(path: &Path) -> anyhow::Result<Format> {
    let format = path
        .extension()
        .and_then(|name| Format::named(name.to_str()?));
    format.with_context(|| format!("{} names no format, as .wav or .csv would", path.display()))
}

/// The differential entropy of `samples` in nats, by spacings that adapt to their density.
/// Values that are not finite count as missing.
pub fn entropy(samples: &[f64]) -> Result<f64, Error> {
    let finite = samples.iter().copied().filter(|value| value.is_finite());
    let sample = Sampled::new(finite.collect()).map_err(Error::Entropy)?;
    Ok(sample.estimate(Estimator::Auto).entropy)
}
