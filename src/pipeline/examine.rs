//! The passes that tell what a recording's sources are: an excerpt, the labels, the heartbeats.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{Recording, beside};
use crate::artefacts::{
    Examined, Excerpt, Gatherer, Narrower, Pulse, Scalp, Timing, mixes_by_matrix, second,
};
use crate::formats::Values;
use crate::model::Model;
use crate::preprocess::Screening;
use crate::recording::{Block, ChannelType, Instant, Operator, Progress, Role};

/// The most seconds that are examined of EEG, and of anything else, which may have slow waves.
const EEG_SECONDS: f64 = 480.0;
const SECONDS: f64 = 1024.0;

/// Gives its input back.
struct Same;

impl Instant for Same {
    fn apply(&self, input: &Block, output: &mut Block) {
        output.clone_from(input);
    }
}

pub(super) fn screening(model: &Model) -> &Screening {
    let screening = model.screening.as_ref();
    screening.expect("the recording has been fitted or screened again")
}

impl Recording {
    /// The electrodes among the channels in use, if they are EEG at this `sample_rate`.
    pub(super) fn scalp_at(&self, sample_rate: Option<f64>) -> Option<Scalp> {
        let all = &self.description.channels;
        let channels = self.chosen.iter().map(|&index| &all[index]).collect_vec();
        Scalp::of(&channels, sample_rate).filter(|_| !self.description.is_sound())
    }

    /// The electrodes, if `model`'s sources can be labelled.
    pub(super) fn scalp(&self, model: &Model) -> Option<Scalp> {
        let scalp = self.scalp_at(self.description.sample_rate.or(model.sample_rate));
        scalp.filter(|_| mixes_by_matrix(&model.kind))
    }

    /// An excerpt of the channels that `model` reads, beside the channels that are `leads`, and in
    /// EEG any that record the eyes, the heart or a muscle.
    pub(super) fn excerpt(
        &self,
        model: &Model,
        leads: &[usize],
        memory: u64,
        progress: &dyn Progress,
    ) -> Result<Excerpt> {
        use ChannelType::{Ecg, Emg, Eog};
        let (description, in_eeg) = (&self.description, self.scalp(model).is_some());
        let typed = description.channels.iter().positions(|channel| {
            let is_signal = matches!(channel.role, Role::Signal | Role::OtherRate);
            in_eeg && is_signal && !channel.sensor.bad && [Eog, Ecg, Emg].contains(&channel.kind())
        });
        let leads = leads.iter().copied().chain(typed).unique().collect_vec();
        let most = second(model, description) * if in_eeg { EEG_SECONDS } else { SECONDS };
        let frames = description.frames.unwrap_or(u64::MAX);
        let mut gatherer = Gatherer::new(
            screening(model),
            [self.chosen.len(), leads.len()],
            [frames, most as u64],
            description.sample_rate,
            memory / 2,
        );
        let mut visit = |block: &Block, values: &mut Values| gatherer.push(block, values.rows());
        let same = || Operator::Instant(Box::new(Same));
        let channels = screening(model)
            .bridged(description.sample_rate, same)
            .filling_gaps();
        let origin = model.kind.separation().origin();
        beside(self, origin, channels, &leads, progress, &mut visit)?;
        let excerpt = gatherer.finish(model, description, [&leads, &self.chosen]);
        excerpt.with_context(|| self.name.clone())
    }

    /// Gives the sources of `model` their labels, if this is EEG.
    pub(super) fn label(
        &self,
        model: &mut Model,
        memory: u64,
        progress: &dyn Progress,
    ) -> Result<()> {
        let Some(scalp) = self.scalp(model) else {
            return Ok(());
        };
        let excerpt = self.excerpt(model, &[], memory, progress)?;
        let labels = Examined::new(model, &excerpt, Some(&scalp), false).labels();
        model.set_labels(&labels);
        Ok(())
    }

    /// The frames of all the heartbeats of the trace that has this `timing` and this `pulse`.
    pub(super) fn beats(
        &self,
        model: &Model,
        (timing, pulse): &(Timing, Pulse),
        progress: &dyn Progress,
    ) -> Result<Vec<u64>> {
        let (mut timer, mut narrower) = (pulse.timer(), Narrower::default());
        let mut visit = |sources: &Block, values: &mut Values| {
            let trace = match *timing {
                Timing::Lead(_) => values
                    .row(0)
                    .iter()
                    .map(|&x| narrower.next(x))
                    .collect_vec(),
                Timing::Source(source) => {
                    let values = sources.row(source).iter();
                    values.map(|&x| narrower.next(x.into())).collect()
                }
            };
            timer.push(&trace);
        };
        let lead = match *timing {
            Timing::Lead(index) => vec![index],
            Timing::Source(_) => Vec::new(),
        };
        let kind = model.kind.clone();
        let sources = move || kind.separation().operator();
        let sources = screening(model).bridged(self.description.sample_rate, sources);
        let origin = model.kind.separation().origin();
        beside(self, origin, sources, &lead, progress, &mut visit)?;
        Ok(timer.finish())
    }
}
