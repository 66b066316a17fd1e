//! What the user is told of a screening.

use super::{Cause, ChannelState, Highpass, Screened, Screening, View};
use crate::recording::{Finding, Signals, Spans, Timeline};

impl Screening {
    /// Where the recording breaks, and each kind of frame that was left out, with its times.
    pub(crate) fn frame_findings(
        &self,
        names: &[String],
        timeline: &Timeline,
        rate: Option<f64>,
    ) -> Vec<Finding> {
        let times = |spans: &Spans| timeline.times(spans, rate);
        let mut findings = Vec::new();
        for list in &self.excluded {
            let at = times(&list.spans);
            findings.push(match list.cause {
                Cause::Missing => Finding::MissingValues {
                    rows: list.spans.frames(),
                    of: self.frames,
                    at,
                },
                Cause::Dropout => Finding::Dropouts { at },
                Cause::Stuck { channel } => Finding::Stuck {
                    name: names[channel].clone(),
                    at,
                },
                Cause::Glitch => Finding::Glitches {
                    frames: list.spans.iter().flatten().collect(),
                    at,
                },
                Cause::Marked => Finding::MarkedBad { at },
                Cause::Skipped => Finding::Skipped { at },
                Cause::Absent => Finding::NotRunning { at },
                Cause::Silence | Cause::Rest => continue,
            });
        }
        let quiet = self.spans(Cause::is_quiet);
        if !quiet.is_empty() {
            findings.push(Finding::Silence { at: times(&quiet) });
        }
        if !self.joins.is_empty() {
            findings.push(Finding::Segments {
                count: self.joins.len() + 1,
                at: times(&self.joins.iter().map(|&at| at..at + 1).collect()),
            });
        }
        findings
    }
}

impl View<'_> {
    /// That these are only passages of what is valid by `screening`, if so.
    pub fn sampling_finding(&self, screening: &Screening) -> Option<Finding> {
        let valid = screening.valid();
        (self.spans != valid).then(|| Finding::Sampled {
            used: self.frames(),
            of: screening.frames,
            blocks: valid.ranks(&self.spans).iter().len(),
        })
    }
}

impl Screened<'_> {
    /// The `names` of the channels in any of `states`.
    pub fn named(&self, names: &[String], states: &[ChannelState]) -> Vec<String> {
        let named = names.iter().zip(&self.screening.channels);
        named
            .filter(|(_, state)| states.contains(state))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// The channels that hold nothing of their own.
    pub fn channel_findings(&self, names: &[String]) -> Vec<Finding> {
        let named =
            |states: &[_]| Some(self.named(names, states)).filter(|names| !names.is_empty());
        let rank = self.axes.rank();
        [
            named(&[ChannelState::Flat]).map(|names| Finding::FlatChannels { names }),
            named(&[ChannelState::Dead]).map(|names| Finding::DeadChannels { names }),
            named(&[ChannelState::Copy, ChannelState::Dependent])
                .map(|names| Finding::LowRank { rank, names }),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// That a high-passed copy is fitted, if so.
    pub fn highpass_finding(&self) -> Option<Finding> {
        Some(Finding::Highpassed {
            cutoff: self.highpassed.as_ref()?.0,
            sample_rate: self.conditions.sample_rate,
            drift: self.conditions.highpass == Highpass::Auto,
        })
    }
}
