//! The options that `separate`, `fit` and `clean` share, and the fit that they ask for.

use std::ops::Range;

use clap::Args;

use super::advice::advise;
use crate::engine::{Approach, Nonlinearity};
use crate::methods::{Count, Method, OptionError, Options, Scale, Track};
use crate::model::Model;
use crate::pipeline::{self, Recording};
use crate::recording::Progress;

#[derive(Args, Clone)]
#[command(next_help_heading = "Fitting")]
pub struct FitArgs {
    /// How to separate
    #[arg(long, value_enum, default_value_t = Method::Auto)]
    method: Method,

    /// Sources to find: a count, or `auto` to estimate it
    ///
    /// The default is the rank of the data, but `auto` for room, noisy, sparse and cluster-mlp.
    #[arg(short = 'n', long, value_name = "N", value_parser = count)]
    sources: Option<Count>,

    /// Follow sources that move
    #[arg(long, value_enum, default_value_t = Track::Auto)]
    track: Track,

    /// Also take the room's echoes off the voices
    #[arg(long)]
    pub dereverb: bool,

    /// Also learn and undo each sensor's distortion
    #[arg(long, hide_short_help = true)]
    post_nonlinear: bool,

    /// Find all sources together, or each among what the earlier ones leave
    #[arg(long, value_enum, default_value_t = Approach::Symmetric, hide_short_help = true)]
    approach: Approach,

    /// FastICA's contrast, also where it gives entropy or infomax their start
    #[arg(long, value_enum, default_value_t = Nonlinearity::Tanh, hide_short_help = true)]
    nonlinearity: Nonlinearity,

    /// Fit on a high-passed copy; 0 for never [default: 1 if the channels drift]
    #[arg(long, value_name = "HZ", hide_short_help = true)]
    highpass: Option<f64>,

    /// Spans in seconds that steer no fit, such as 10-25,300-
    ///
    /// They are still transformed and cleaned.
    #[arg(long, value_name = "SPANS", value_parser = span, value_delimiter = ',', hide_short_help = true)]
    skip: Vec<Range<f64>>,

    /// The level of the sources
    #[arg(long, value_enum, default_value_t = Scale::Natural, hide_short_help = true)]
    scale: Scale,

    /// Give up after this many iterations [default: by method]
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_iter: Option<usize>,

    /// Stop once the steps are smaller than this [default: by method]
    #[arg(long, value_name = "T", hide_short_help = true)]
    tolerance: Option<f64>,

    /// Picks the random starting point
    #[arg(long, value_name = "N", default_value_t = 0, hide_short_help = true)]
    seed: u64,
}

impl FitArgs {
    /// Refuses, before anything is read, options that make no sense together.
    pub fn check(&self) -> Result<(), OptionError> {
        self.options().check()
    }

    pub fn options(&self) -> Options {
        Options {
            method: self.method,
            sources: self.sources,
            post_nonlinear: self.post_nonlinear,
            dereverb: self.dereverb,
            bleed: false,
            approach: self.approach,
            nonlinearity: self.nonlinearity,
            highpass: self.highpass,
            skip: self.skip.clone(),
            track: self.track,
            scale: self.scale,
            max_iterations: self.max_iter,
            tolerance: self.tolerance,
            seed: self.seed,
        }
    }

    /// One model for stored `recordings`, with advice in its findings.
    pub fn fit(
        &self,
        recordings: &mut [Recording],
        max_memory: u64,
        progress: &dyn Progress,
    ) -> anyhow::Result<Model> {
        let mut model = pipeline::fit(recordings, &self.options(), max_memory, progress)?;
        advise(&mut model, Vec::new());
        Ok(model)
    }

    /// The same for `clean`, which takes one model for the whole recording, and may expect close
    /// microphones and their `bleed`.
    pub fn fit_to_clean(
        &self,
        bleed: bool,
        recordings: &mut [Recording],
        max_memory: u64,
        progress: &dyn Progress,
    ) -> anyhow::Result<Model> {
        let obstacle = (true, "cleaning takes one model");
        let options = Options {
            bleed,
            ..self.options().tracking_unless(&[obstacle])?
        };
        let mut model = pipeline::fit_unlabelled(recordings, &options, max_memory, progress)?;
        advise(&mut model, Vec::new());
        Ok(model)
    }
}

fn count(text: &str) -> Result<Count, &'static str> {
    match text.parse() {
        Ok(count @ 1..) => Ok(Count::Exactly(count)),
        _ if text == "auto" => Ok(Count::Auto),
        _ => Err("expected a count from 1 up, or `auto`"),
    }
}

fn span(text: &str) -> Result<Range<f64>, &'static str> {
    let seconds = |text: &str, open| match text.trim() {
        "" => Some(open),
        number => number.parse().ok(),
    };
    let ends = text.split_once('-').filter(|_| text.trim() != "-");
    ends.and_then(|(start, end)| Some(seconds(start, 0.0)?..seconds(end, f64::INFINITY)?))
        .ok_or("expected seconds from and to, such as 10-25, or 300- for the rest")
}
