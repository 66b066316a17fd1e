//! A recording, from a file or from memory.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};

use super::{Error, attempt};
use crate::formats::{Input, ReadOptions};
use crate::pipeline::{self, from_channels};
use crate::recording::{Finding, Silent};

/// Channels that were sampled together. A file is read when it is needed, and need not fit in memory.
pub struct Recording {
    pub(super) inner: pipeline::Recording,
    pub(super) memory: u64,
}

impl Recording {
    const MEMORY: u64 = 1 << 30;

    fn new(open: impl FnOnce() -> anyhow::Result<pipeline::Recording>) -> Result<Self, Error> {
        let (inner, memory) = (attempt(open)?, Self::MEMORY);
        Ok(Self { inner, memory })
    }

    /// Opens a file in any format that `ica` reads. Its content tells which.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path, &ReadOptions::default())
    }

    /// Opens a file, of which `options` say what its bytes do not.
    pub fn open_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self, Error> {
        Self::new(|| {
            let name = path.as_ref().display().to_string();
            check_rate(options.rate)?;
            let input =
                File::open(&path).and_then(|file| Input::new(file)?.stored(Self::MEMORY / 4));
            let input = input.with_context(|| format!("cannot read {name}"))?;
            pipeline::Recording::open(name, input.at(path.as_ref()), options)
        })
    }

    /// Copies `channels` of one length. NaN marks a missing value.
    pub fn from_channels(channels: &[impl AsRef<[f64]>], rate: Option<f64>) -> Result<Self, Error> {
        Self::new(|| from_channels(channels, check_rate(rate)?, false))
    }

    /// Copies `channels` of sound, whose full scale is ±1.
    pub fn from_audio(channels: &[impl AsRef<[f64]>], rate: f64) -> Result<Self, Error> {
        Self::new(|| from_channels(channels, check_rate(Some(rate))?, true))
    }

    /// Names all its channels, so that models and [`Choice::like`](crate::Choice::like) find them.
    pub fn with_names(mut self, names: &[impl AsRef<str>]) -> Result<Self, Error> {
        let description = &mut self.inner.description;
        attempt(|| {
            let (names, count) = (names.len(), description.channels.len());
            ensure!(
                names == count,
                "there are {names} names for {count} channels"
            );
            Ok(())
        })?;
        for (channel, name) in description.channels.iter_mut().zip(names) {
            channel.name = name.as_ref().to_owned();
        }
        description.named = true;
        Ok(self)
    }

    /// Sets the bytes that a fit or a cleaning keeps under, at least 1 MiB. The default is 1 GiB.
    pub fn with_memory_limit(mut self, bytes: u64) -> Self {
        self.memory = bytes.max(1 << 20);
        self
    }

    /// Uses only the channels of a `list` of names, globs, numbers and ranges, such as `Fp*,7-9`.
    pub fn select(&mut self, list: &str) -> Result<(), Error> {
        attempt(|| self.inner.select(list))
    }

    /// Takes electrode positions from a `.locs`, `.sfp`, `.elc` or BIDS `electrodes.tsv` file.
    pub fn read_montage(&mut self, path: impl AsRef<Path>) -> Result<(), Error> {
        attempt(|| self.inner.place(path.as_ref()))
    }

    /// The names of the channels in use: at first all signals, but no times or markers.
    pub fn names(&self) -> Vec<String> {
        self.inner.names()
    }

    /// Samples a second, if that is known.
    pub fn sample_rate(&self) -> Option<f64> {
        self.inner.description.sample_rate
    }

    /// What opening it and reading it so far gave reason to say.
    pub fn findings(&self) -> Vec<Finding> {
        self.inner.findings()
    }

    /// Reads all samples of the channels in use, a row each.
    pub fn samples(&self) -> Result<Vec<Vec<f64>>, Error> {
        let chosen = self.inner.chosen();
        let mut rows = vec![Vec::new(); chosen.len()];
        let read = self.inner.read_values(chosen, &Silent, |values| {
            (rows.iter_mut().zip(values.rows())).for_each(|(row, more)| row.extend(more));
            Ok(())
        });
        read.map(|()| rows).map_err(Error::sorted)
    }
}

fn check_rate(rate: Option<f64>) -> anyhow::Result<Option<f64>> {
    let is_valid = rate.is_none_or(|rate| rate.is_normal() && rate > 0.0);
    ensure!(is_valid, "a sample rate must be a positive number");
    Ok(rate)
}
