//! A fit of some frames on their own, for work that fits again and again.

use nalgebra::DVector;

use super::{Count, FitError, Options, Outcome, Problem, Scale, dispatch};
use crate::model::Kind;
use crate::preprocess::{Conditions, Screened, Screening, screen};
use crate::recording::{Signals, Silent};

/// The outcome for a window of a recording.
pub struct Window {
    pub outcome: Outcome,
    /// The standard deviation of each channel.
    pub deviations: DVector<f64>,
}

impl Window {
    pub fn sources(&self) -> usize {
        self.outcome.loadings.ncols()
    }
}

/// Screens all of `signals`, unless they cannot be fitted with these `options`.
pub fn screen_window<'a>(
    signals: &'a dyn Signals,
    conditions: Conditions,
    options: &Options,
    max_memory: u64,
) -> Result<Screened<'a>, FitError> {
    let admit = |frames| dispatch::admit(signals.channels(), [frames; 2], options, max_memory);
    admit(signals.frames())?;
    let screened = screen(signals, Screening::of(signals), conditions)?;
    admit(screened.valid.frames())?;
    Ok(screened)
}

/// What every window of one recording is fitted with.
#[derive(Clone)]
pub struct Fitter {
    pub options: Options,
    pub conditions: Conditions,
    pub names: Vec<String>,
    /// The close microphones that are known to have a talker, who may be silent in a window.
    pub owned: Vec<usize>,
    pub max_memory: u64,
}

impl Fitter {
    /// Screens and fits `signals`, for so many `sources` as the options would give if none.
    pub fn fit(&self, signals: &dyn Signals, sources: Option<usize>) -> Result<Window, FitError> {
        let options = Options {
            sources: sources.map(Count::Exactly).or(self.options.sources),
            scale: Scale::Natural,
            ..self.options.clone()
        };
        let screened = screen_window(signals, self.conditions, &options, self.max_memory)?;
        let problem = Problem {
            owned: &self.owned,
            ..Problem::new(&screened, &self.names, &Silent, self.max_memory)
        };
        let (_, mut outcome) = dispatch::solve(&problem, &options)?;
        // A voice that is heard at one microphone and then at another would jump in level.
        if let Kind::Room(room) = &mut outcome.kind
            && room.bleed.is_none()
        {
            room.references.clear();
        }
        Ok(Window {
            outcome,
            deviations: screened.axes.deviations.clone(),
        })
    }
}
