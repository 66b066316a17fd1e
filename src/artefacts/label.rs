//! What each source of an EEG recording is, from its topography, spectrum and timing.
//!
//! Each label has a few conditions. A condition's margin is the log of a feature over its
//! threshold, a label's is that of its weakest condition, and the confidence is the logistic
//! function of the winner's.

use itertools::Itertools;
use rayon::prelude::*;

use super::Examined;
use super::eyes::Eyes;
use super::like::{correlation, standardised};
use super::muscle::FAST;
use super::pulse::Pulse;
use super::scalp::Scalp;
use super::study::{BROAD, SLOW, Study, total};
use crate::entropy::average;
use crate::model::Label;
use crate::numeric::quantile::median;
use crate::recording::{Block, ChannelType};

/// An eye fits the eyes' fields by the first of these. From the second, it needs only this many
/// times the slow power of brain, and e times as much for every fifth under it.
const EYE_FIT: [f64; 2] = [0.45, 0.8];
const EYE_SLOW: f64 = 2.5;
/// At its loudest it has the first of these times the power of the usual electrode, or the second
/// where the eyes show anyway, or there are few electrodes to compare.
const EYE_PROMINENCE: [f64; 2] = [5.0, 2.0];
/// A muscle has this many times the power at 32 Hz that it has at 4 and 8 Hz. White noise has 5.
const MUSCLE_TILT: f64 = 8.0;
/// Hum is this share of a line's variance.
const LINE_SHARE: f64 = 0.5;
/// An electrode's noise is under this share as strong at any other, and at its loudest has this
/// many times the usual electrode's power.
const SPREAD: f64 = 0.25;
const NOISY: f64 = 4.0;
/// A source that correlates this well with an EOG, ECG or EMG lead is what that records.
const LEAD: f64 = 0.7;
/// Brain has under these: times its background as mean power, and tilt.
const BRAIN_BURSTS: f64 = 3.0;
const BRAIN_TILT: f64 = 2.0;
/// A rhythm has this many times the power at 8 Hz that it has at 2 or 32 Hz. It may come in bursts,
/// and show at one electrode only.
const RHYTHM: f64 = 3.0;
/// The log odds for each unit of margin: twice a threshold is 80% sure.
const STEEPNESS: f64 = 2.0;

struct Features {
    /// The share of its topography that the eyes' fields explain.
    eye_fit: f64,
    /// Its power from 0.5 to 4 Hz against what brain of its level has.
    slow: f64,
    /// Its power at 32 Hz against that at 4 and 8 Hz.
    tilt: f64,
    /// Its power at 8 Hz against the most at 2 Hz and 32 Hz.
    rhythm: f64,
    /// Its mean power against its background.
    bursts: f64,
    /// The share of its variance that is mains hum.
    hum: f64,
    /// See [`Pulse::likeness`].
    pulse: f64,
    /// Its second strongest electrode against its strongest.
    spread: f64,
    /// Its power at its loudest, against the background of the usual electrode.
    prominence: f64,
    /// Whether it belongs to the electrodes more than to any other lead.
    on_scalp: bool,
    /// Its closest correlation with an EOG, an ECG and an EMG lead.
    leads: [f64; 3],
}

impl Features {
    /// Its label and the confidence, if an eye needs this `prominence`.
    fn label(&self, prominence: f64) -> (Label, f64) {
        let over = |feature: f64, threshold: f64| (feature / threshold).ln();
        let [eog, ecg, emg] = self.leads.map(|lead| 4.0 * over(lead, LEAD));
        let on_scalp = if self.on_scalp { f64::MAX } else { f64::MIN };
        let slow = over(self.slow, EYE_SLOW);
        let frontal = 5.0
            * (self.eye_fit - EYE_FIT[0]).min(slow / 5.0 - (EYE_FIT[1] - self.eye_fit).max(0.0));
        let tilt = over(self.tilt, MUSCLE_TILT);
        // Of two that hold, the earlier is the more particular.
        let artefacts = [
            (Label::Line, 3.0 * over(self.hum, LINE_SHARE)),
            (
                Label::Eye,
                frontal
                    .min(on_scalp)
                    .max(eog.min(slow))
                    .min(over(self.prominence, prominence)),
            ),
            (Label::Heart, (3.0 * self.pulse.ln()).max(ecg)),
            (
                Label::Channel,
                [
                    over(SPREAD, self.spread),
                    over(self.prominence, NOISY),
                    over(RHYTHM, self.rhythm),
                    on_scalp,
                ]
                .into_iter()
                .fold(f64::MAX, f64::min),
            ),
            (Label::Muscle, tilt.max(emg.min(self.tilt.ln()))),
        ];
        let closest = artefacts
            .iter()
            .fold(f64::MIN, |most, found| most.max(found.1));
        let brain = over(BRAIN_BURSTS, self.bursts)
            .max(over(self.rhythm, RHYTHM))
            .min(over(BRAIN_TILT, self.tilt))
            .min(on_scalp);
        let (label, margin) = match artefacts.into_iter().find(|found| found.1 > 0.0) {
            Some(found) => found,
            None if brain > 0.0 => (Label::Brain, brain.min(-closest)),
            None => (Label::Other, (-brain).min(-closest)),
        };
        let confidence = 1.0 / (1.0 + (-STEEPNESS * margin).exp());
        (label, (100.0 * confidence).round() / 100.0)
    }
}

/// The row of the electrode at which `source` stands out most, and how strong it is at the next.
pub(super) fn focus(study: &Study, rows: &[usize], source: usize) -> (usize, f64) {
    let topography = study.mixing.column(source).select_rows(rows);
    let level = median(&mut topography.iter().copied().collect_vec());
    let mut sizes = topography.add_scalar(-level).abs();
    let (index, most) = sizes.argmax();
    sizes[index] = 0.0;
    (rows[index], sizes.max() / most)
}

impl Examined<'_> {
    /// Each source's label and its confidence, or nothing if the recording is not EEG.
    pub fn labels(&self) -> Vec<(Label, f64)> {
        let Some((scalp, _)) = self.living_scalp() else {
            return Vec::new();
        };
        let (study, rows) = (self.study(), scalp.rows());
        let (usual, on_scalp, leads) = (
            study.usual(&rows),
            self.on_scalp(scalp),
            self.lead_correlations(),
        );
        let features = |source: usize| {
            let power = |bands| total(&study.mean, bands, source);
            let at = |band: usize| study.mean.get((band, source)).copied().unwrap_or(0.0);
            let [whole, rest] = [&self.sources, self.without_hum()].map(|rows| rows.row(source));
            let hum = whole
                .iter()
                .zip(rest)
                .map(|(whole, rest)| whole - rest)
                .collect_vec();
            let hum = average(&hum, |value| value * value) / 4.0;
            let (electrode, spread) = focus(study, &rows, source);
            Features {
                eye_fit: scalp.eye_fit(&study.mixing.column(source).select_rows(&rows)),
                slow: power(SLOW)
                    / (study.level_of(source) * SLOW.map(|band| study.shape[band]).sum::<f64>()),
                tilt: 2.0 * at(FAST) / power(FAST - 3..=FAST - 2),
                rhythm: at(FAST - 2) / at(FAST - 4).max(at(FAST)),
                bursts: power(BROAD) / total(&study.own, BROAD, source),
                hum: hum / (hum + power(*BROAD.start()..=study.bands.len() - 1) / 2.0),
                pulse: Pulse::of(rest, self.excerpt.second).map_or(0.0, |pulse| pulse.likeness()),
                spread,
                // Sources can be large and cancel each other.
                prominence: study
                    .peak(source, BROAD, &rows)
                    .min(study.blend_peak(study.mixing.select_rows(&[electrode]), BROAD))
                    / usual,
                on_scalp: on_scalp[source],
                leads: leads[source],
            }
        };
        let all: Vec<Features> = (0..study.sources()).into_par_iter().map(features).collect();
        let [alone, in_company] = EYE_PROMINENCE;
        let eyes = |prominence| {
            all.iter()
                .positions(move |source| source.label(prominence).0 == Label::Eye)
        };
        let together = || Eyes::among(study, &rows, &eyes(in_company).collect_vec());
        let has_eyes = !scalp.is_dense()
            || eyes(alone).next().is_some()
            || together().is_some_and(|eyes| eyes.are_unmistakable());
        let prominence = if has_eyes { in_company } else { alone };
        all.iter().map(|source| source.label(prominence)).collect()
    }

    /// For each source, whether it belongs to the electrodes: no other lead is mostly made of it,
    /// or one of them is as much.
    pub(super) fn on_scalp(&self, scalp: &Scalp) -> Vec<bool> {
        let study = self.study();
        let mut shares = (study.mixing).map_with_location(|_, source, weight| {
            weight * weight * total(&study.mean, BROAD, source)
        });
        shares
            .row_iter_mut()
            .for_each(|mut row| row /= row.sum().max(f64::MIN_POSITIVE));
        let most = |rows: &[usize], source| {
            rows.iter()
                .map(|&row| shares[(row, source)])
                .fold(0.0, f64::max)
        };
        let rows = scalp.rows();
        let belongs = |source| most(&scalp.others, source) < (2.0 * most(&rows, source)).max(0.5);
        (0..study.sources()).map(belongs).collect()
    }

    fn lead_correlations(&self) -> Vec<[f64; 3]> {
        use ChannelType::{Ecg, Emg, Eog};
        let second = self.excerpt.second;
        let mut closest = vec![[0.0f64; 3]; self.sources.channels()];
        let mut sources = None;
        for lead in &self.excerpt.leads {
            // A lead that is not connected records no heart.
            let slot = [Eog, Ecg, Emg]
                .iter()
                .position(|&kind| kind == lead.channel.kind());
            let Some(slot) = slot.filter(|&slot| slot != 1 || self.pulse_of(lead).is_some()) else {
                continue;
            };
            let sources =
                sources.get_or_insert_with(|| standardised(self.without_hum(), Some(second)));
            let trace = standardised(&Block::from_rows(&[&lead.trace]), Some(second));
            for (closest, source) in closest.iter_mut().zip(sources.rows()) {
                closest[slot] = closest[slot].max(correlation(source, trace.row(0)).abs());
            }
        }
        closest
    }
}
