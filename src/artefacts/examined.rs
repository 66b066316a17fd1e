//! An excerpt as a model sees it. Each costly view is made once, when it is first asked for.

use std::sync::OnceLock;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::hum::Hum;
use super::pulse::Pulse;
use super::scalp::{Repair, Scalp};
use super::study::{RHYTHMS, Study};
use super::{Excerpt, Lead, Paths, through};
use crate::entropy::mean_and_sigma;
use crate::model::{Kind, Label, Model};
use crate::preprocess::ChannelState;
use crate::recording::{Block, ChannelType};

/// The sources of a model, each scaled to about unit variance, so that no power of one overflows.
#[derive(Clone)]
pub(super) struct Basis {
    kind: Kind,
    pub sizes: DVector<f64>,
}

impl Basis {
    pub fn sources(&self, channels: &Block) -> Block {
        self.scaled(through(self.kind.separation().operator(), channels))
    }

    fn scaled(&self, mut sources: Block) -> Block {
        for (row, size) in sources.rows_mut().zip(&self.sizes) {
            let gain = size.recip() as f32;
            row.iter_mut().for_each(|value| *value *= gain);
        }
        sources
    }
}

/// What times the heartbeats.
#[derive(Clone, Copy)]
pub enum Timing {
    /// The recording's channel of this index.
    Lead(usize),
    Source(usize),
}

pub struct Examined<'a> {
    pub(super) model: &'a Model,
    pub(super) excerpt: &'a Excerpt,
    pub(super) scalp: Option<&'a Scalp>,
    pub(super) is_sound: bool,
    pub(super) basis: Basis,
    /// The excerpt's sources in that basis.
    pub(super) sources: Block,
    /// The hum, and the sources without it.
    hum: OnceLock<Option<(Hum, Block)>>,
    study: OnceLock<Study>,
    living: OnceLock<Option<(Scalp, Vec<Repair>)>>,
}

impl<'a> Examined<'a> {
    /// There is a `scalp` only for EEG, and only if the model mixes by a matrix.
    pub fn new(
        model: &'a Model,
        excerpt: &'a Excerpt,
        scalp: Option<&'a Scalp>,
        is_sound: bool,
    ) -> Self {
        let sources = through(model.kind.separation().operator(), &excerpt.channels);
        let size = |row: &[f32]| {
            Some(mean_and_sigma(row).1)
                .filter(|&size| size > 1e-30)
                .unwrap_or(1.0)
        };
        let basis = Basis {
            kind: model.kind.clone(),
            sizes: DVector::from_vec(sources.rows().map(size).collect()),
        };
        Self {
            model,
            excerpt,
            scalp,
            is_sound,
            sources: basis.scaled(sources),
            basis,
            hum: OnceLock::new(),
            study: OnceLock::new(),
            living: OnceLock::new(),
        }
    }

    fn humming(&self) -> Option<&(Hum, Block)> {
        let find = || {
            let Excerpt {
                channels,
                second,
                timed,
                ..
            } = self.excerpt;
            let hum = timed.then(|| Hum::find(channels, *second))??;
            let mut rest = channels.clone();
            rest.subtract(&hum.within(channels));
            Some((hum, self.basis.sources(&rest)))
        };
        self.hum.get_or_init(find).as_ref()
    }

    pub fn hum(&self) -> Option<&Hum> {
        self.humming().map(|(hum, _)| hum)
    }

    /// The sources, less any mains hum.
    pub(super) fn without_hum(&self) -> &Block {
        self.humming().map_or(&self.sources, |(_, rest)| rest)
    }

    /// How the sources of the basis reach the channels.
    pub(super) fn mixing(&self) -> DMatrix<f64> {
        match Paths::of(&self.model.kind) {
            Ok(Paths::Matrix(mixing)) => mixing * DMatrix::from_diagonal(&self.basis.sizes),
            _ => DMatrix::zeros(self.model.channels.len(), self.model.sources.len()),
        }
    }

    /// The study of the sources without their hum.
    pub(super) fn study(&self) -> &Study {
        self.study.get_or_init(|| self.study_of(self.without_hum()))
    }

    pub(super) fn study_of(&self, sources: &Block) -> Study {
        let Excerpt { units, second, .. } = self.excerpt;
        let mut study = Study::of(sources, self.mixing(), units.clone(), *second);
        if let Some(scalp) = self.scalp {
            study.amplify(&scalp.gains(&study.backgrounds(RHYTHMS), &study.channel_covariance()));
        }
        study
    }

    /// The scalp without its dead electrodes, and their repairs.
    pub(super) fn living_scalp(&self) -> Option<&(Scalp, Vec<Repair>)> {
        let bury = || {
            let (mut scalp, states) = (
                self.scalp?.clone(),
                &self.model.screening.as_ref()?.channels,
            );
            let study = self.study();
            let mut repairs = scalp.bury(&study.channel_covariance(), |row| {
                states.get(row) == Some(&ChannelState::Dead)
            });
            let units = &study.units;
            for Repair { row, weights } in &mut repairs {
                (weights.iter_mut())
                    .for_each(|(from, weight)| *weight *= units[*from] / units[*row]);
            }
            Some((scalp, repairs))
        };
        self.living.get_or_init(bury).as_ref()
    }

    /// The pulse of `lead`. One that is typed as ECG may be irregular.
    pub fn pulse_of(&self, lead: &Lead) -> Option<Pulse> {
        let is_typed = lead.channel.kind() == ChannelType::Ecg;
        let pulse = Pulse::of(&lead.trace, self.excerpt.second)?;
        (pulse.likeness() > 1.0 || is_typed && pulse.sharpness > 1.0).then_some(pulse)
    }

    /// The best clock for the heartbeat: an ECG lead in EEG, or else the source whose beats are
    /// largest in the channels, which in a pregnancy are the mother's.
    pub fn heartbeat(&self, labels: &[Label]) -> Option<(Timing, Pulse)> {
        let leads = self
            .excerpt
            .leads
            .iter()
            .filter(|lead| lead.channel.kind() == ChannelType::Ecg);
        let leads = leads.filter(|_| self.scalp.is_some());
        let leads = leads.filter_map(|lead| Some((Timing::Lead(lead.index), self.pulse_of(lead)?)));
        let by_lead = leads.max_by(|a, b| a.1.sharpness.total_cmp(&b.1.sharpness));
        by_lead.or_else(|| {
            let is_heart = |&source: &usize| {
                labels
                    .get(source)
                    .is_none_or(|&label| label == Label::Heart)
            };
            let sources = (0..self.sources.channels()).filter(is_heart);
            let pulse = |source| {
                Some((
                    source,
                    Pulse::of(self.sources.row(source), self.excerpt.second)?,
                ))
            };
            let pulses = sources
                .filter_map(pulse)
                .filter(|(_, pulse)| pulse.likeness() > 1.0);
            let sized = pulses
                .map(|(source, pulse)| (self.beat_size(&pulse), source, pulse))
                .collect_vec();
            // Several sources hold the largest heart, and the clearest of them times it.
            let largest = sized.iter().map(|found| found.0).fold(0.0, f64::max);
            let same = sized.into_iter().filter(|found| found.0 >= largest / 2.0);
            let clearest = same.max_by(|a, b| a.2.sharpness.total_cmp(&b.2.sharpness));
            clearest.map(|(_, source, pulse)| (Timing::Source(source), pulse))
        })
    }

    /// The energy of the average of all channels about the beats of `pulse`.
    fn beat_size(&self, pulse: &Pulse) -> f64 {
        let reach = (0.05 * self.excerpt.second) as usize;
        let variance = |(row, unit): (&[f32], &f64)| {
            let at = |lag: usize| {
                let values = pulse
                    .beats
                    .iter()
                    .filter_map(|beat| row.get((beat + lag).wrapping_sub(reach)));
                values.map(|&value| f64::from(value)).sum::<f64>() / pulse.beats.len() as f64
            };
            (unit * mean_and_sigma(&(0..=2 * reach).map(at).collect_vec()).1).powi(2)
        };
        let rows = self.excerpt.channels.rows();
        rows.zip(&self.excerpt.units).map(variance).sum()
    }
}
