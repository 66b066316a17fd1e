//! All that a cleaning does to a window of channels, in order, and how it is learned.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::Examined;
use super::examined::Basis;
use super::eyes::{Eyes, UNMISTAKABLE};
use super::heart::Heart;
use super::hum::Hum;
use super::label::focus;
use super::muscle::Muscle;
use super::scalp::{Repair, Scalp};
use super::sieve::{Aim, Background, Sieve};
use crate::dsp::octaves::{Octaves, band_at};
use crate::dsp::windows::Windows;
use crate::model::{Kind, Label, Treatment};
use crate::recording::{Block, Operator, Projection};

/// The seconds in a window's core, and in each of its margins.
const CORE: f64 = 96.0;
const MARGIN: f64 = 16.0;
/// Where memory is short they shrink, but to no less than this share.
const LEAST_WINDOW: f64 = 0.125;
/// Eyes reach no higher than this band.
const EYE_BANDS: usize = band_at(16.0) + 1;
/// The times its background that stays of an unmistakable artefact, of a lesser part of it, of
/// bursts whose nature is unknown, of eyes among few electrodes, and of what may be brain after all.
const SURE: f64 = 2.0;
const LESSER: f64 = 4.0;
const BURSTS: f64 = 4.0;
const SPARSE: f64 = 6.0;
const DOUBTFUL: f64 = 32.0;

/// What a plan is to take. Sources are in order.
#[derive(Default)]
pub struct Wanted {
    /// The labels of all sources, in EEG.
    pub labels: Vec<Label>,
    /// The sources that go as their label says.
    pub labelled: Vec<usize>,
    /// Those that lose their bursts, or all of themselves but their hum.
    pub bursts: Vec<usize>,
    pub all_but_hum: Vec<usize>,
    /// Whether bursts were found under hum, which must then stay.
    pub under_hum: bool,
    pub hum: bool,
    pub muscle: bool,
    pub repairs: bool,
    /// The frames of the heartbeats.
    pub beats: Option<Vec<u64>>,
}

#[derive(Clone)]
pub struct Plan {
    basis: Basis,
    mixing: DMatrix<f64>,
    second: f64,
    /// The frames that a window may have.
    room: usize,
    /// It is set aside while the rest is done, and put back unless it `goes`.
    hum: Option<Hum>,
    hum_goes: bool,
    sieves: Vec<Sieve>,
    muscle: Option<Muscle>,
    pub(super) heart: Option<Heart>,
    repairs: Vec<Repair>,
    /// The rows that come back as they were.
    spared: Vec<usize>,
}

impl Plan {
    /// The plan for what is `wanted`, unless there is nothing to do.
    pub fn learn(examined: &Examined, wanted: Wanted) -> Option<Self> {
        let (second, in_eeg) = (examined.excerpt.second, examined.scalp.is_some());
        let heart = |beats: Vec<u64>| Heart {
            beats: beats.into(),
            rate: second,
            in_eeg,
        };
        let spares_hum = in_eeg || wanted.under_hum;
        let mut plan = Self {
            basis: examined.basis.clone(),
            mixing: examined.mixing(),
            second,
            room: examined.excerpt.room,
            hum: (spares_hum || wanted.hum)
                .then(|| examined.hum().cloned())
                .flatten(),
            hum_goes: wanted.hum,
            sieves: Vec::new(),
            muscle: None,
            heart: wanted.beats.map(heart),
            repairs: Vec::new(),
            spared: examined
                .scalp
                .map_or(Vec::new(), |scalp| scalp.others.clone()),
        };
        let having = |label| {
            let sources = wanted.labelled.iter().copied();
            sources
                .filter(|&source| wanted.labels[source] == label)
                .collect_vec()
        };
        if let Some((scalp, repairs)) = examined.living_scalp() {
            let (study, on_scalp) = (examined.study(), examined.on_scalp(scalp));
            let aims = electrodes(examined, scalp, &having(Label::Channel));
            let aims = aims
                .into_iter()
                .chain(eyes(examined, scalp, &having(Label::Eye)));
            plan.sieves
                .extend(aims.map(|aim| Sieve::learn(study, &aim)));
            // Each heartbeat would pass for a twitch.
            let tense = having(Label::Muscle);
            let is_open = |&source: &usize| {
                on_scalp[source] && wanted.labels[source] != Label::Heart || tense.contains(&source)
            };
            if wanted.muscle || !tense.is_empty() {
                let open = (0..study.sources()).filter(is_open).collect();
                plan.muscle = Muscle::learn(study, open, &tense, wanted.muscle);
            }
            plan.repairs
                .extend(repairs.iter().filter(|_| wanted.repairs).cloned());
        }
        let margins = [(&wanted.bursts, BURSTS), (&wanted.all_but_hum, 0.0)];
        let unknown = margins
            .iter()
            .flat_map(|&(sources, margin)| sources.iter().map(move |&source| (source, margin)));
        let (sources, margins): (Vec<usize>, _) = unknown.unzip();
        if !sources.is_empty() {
            let with_hum = (plan.hum.is_none()).then(|| examined.study_of(&examined.sources));
            let study = with_hum.as_ref().unwrap_or_else(|| examined.study());
            let aim = Aim {
                patterns: study.patterns(&sources),
                rough: false,
                margins,
                background: Background::Between,
                bands: study.bands.len(),
                cortex: None,
            };
            plan.sieves.push(Sieve::learn(study, &aim));
        }
        let is_idle = plan.sieves.is_empty() && plan.muscle.is_none() && plan.heart.is_none();
        (!is_idle || !plan.treatments(&examined.model.channels).is_empty()).then_some(plan)
    }

    /// What it does besides taking sources and heartbeats, to channels of these `names`.
    pub fn treatments(&self, names: &[String]) -> Vec<Treatment> {
        let hum = self.hum.iter().filter(|_| self.hum_goes);
        let hum = hum.map(|hum| Treatment::Line {
            hertz: hum.hertz.clone(),
        });
        let shares = self.muscle.iter().map(|muscle| muscle.share);
        let muscle = shares
            .filter(|&share| share > 0.0)
            .map(|share| Treatment::Muscle { share });
        let repair = |repair: &Repair| Treatment::Repair {
            channel: names[repair.row].clone(),
        };
        hum.chain(muscle)
            .chain(self.repairs.iter().map(repair))
            .collect()
    }

    /// The work that turns channels into what each must lose.
    pub(super) fn operator(&self) -> Operator {
        let longest = (1.5 * CORE + MARGIN) * self.second;
        let second = self.second * (self.room as f64 / longest).clamp(LEAST_WINDOW, 1.0);
        let [core, margin] = [CORE, MARGIN].map(|seconds| (seconds * second) as usize);
        let plan = self.clone();
        Operator::Stream(Windows::new(core, margin).stream(move |window| plan.taken(window)))
    }

    /// What each of a window's `channels` must lose.
    fn taken(&self, channels: &Block) -> Block {
        let mut rest = channels.clone();
        let hum = self.hum.as_ref().map(|hum| hum.within(channels));
        if let Some(hum) = &hum {
            rest.subtract(hum);
        }
        if !self.sieves.is_empty() || self.muscle.is_some() {
            let taken = self.taken_of_sources(&self.basis.sources(&rest));
            rest.subtract(&Projection::new(&self.mixing).of(&taken));
        }
        if let Some(heart) = &self.heart {
            let beats = heart.within(&rest);
            rest.subtract(&beats);
        }
        for Repair { row, weights } in &self.repairs {
            let mut all = DMatrix::zeros(1, rest.channels());
            weights.iter().for_each(|&(row, weight)| all[row] = weight);
            let made = Projection::new(&all).of(&rest);
            rest.row_mut(*row).copy_from_slice(made.row(0));
        }
        let mut taken = channels.clone();
        taken.subtract(&rest);
        if let Some(hum) = hum.filter(|_| !self.hum_goes) {
            taken.subtract(&hum);
        }
        self.spared
            .iter()
            .for_each(|&row| taken.row_mut(row).fill(0.0));
        taken
    }

    fn taken_of_sources(&self, sources: &Block) -> Block {
        let octaves = Octaves::new(sources.frames(), self.second);
        let reaches = self
            .sieves
            .iter()
            .map(Sieve::bands)
            .chain(self.muscle.iter().map(|_| usize::MAX));
        let mut before = octaves.analyse(sources, reaches.fold(0, usize::max));
        let mut after = before.clone();
        self.sieves
            .iter()
            .for_each(|sieve| sieve.sift(&octaves, &mut after));
        if let Some(muscle) = &self.muscle {
            muscle.relax(&octaves, &mut after);
        }
        before
            .iter_mut()
            .zip(after)
            .for_each(|(before, after)| before.subtract(&after));
        octaves.synthesise(&before)
    }
}

/// The pattern among the sources of each electrode in `rows`, if the model is linear.
fn unmixing(examined: &Examined, rows: &[usize]) -> Option<DMatrix<f64>> {
    let Kind::Linear(linear) = &examined.model.kind else {
        return None;
    };
    let (sizes, units) = (&examined.basis.sizes, &examined.study().units);
    Some(
        (linear.unmixing.select_columns(rows)).map_with_location(|source, index, weight| {
            weight / (sizes[source] * units[rows[index]])
        }),
    )
}

/// How to take the eyes, which are these `sources`.
fn eyes(examined: &Examined, scalp: &Scalp, sources: &[usize]) -> Option<Aim> {
    let (study, rows) = (examined.study(), scalp.rows());
    let eyes = Eyes::among(study, &rows, sources)?;
    let sure = eyes.are_unmistakable() && scalp.is_dense();
    let margin = |&prominence: &f64| match sure {
        true if prominence > UNMISTAKABLE => SURE,
        true => LESSER,
        false if !scalp.is_dense() => SPARSE,
        false => DOUBTFUL,
    };
    let cortex = |unmixing: DMatrix<f64>| {
        [
            &unmixing * scalp.cortex() * unmixing.transpose(),
            study.mixing.select_rows(&rows),
        ]
    };
    Some(Aim {
        margins: eyes.prominences.iter().map(margin).collect(),
        patterns: eyes.patterns,
        rough: sure,
        background: if sure {
            Background::Borrowed
        } else {
            Background::Own
        },
        bands: EYE_BANDS,
        cortex: unmixing(examined, &rows).map(cortex),
    })
}

/// How to take the noise of the electrodes that these `sources` belong to. One with no neighbour
/// cannot be predicted, and loses only its bursts.
fn electrodes(examined: &Examined, scalp: &Scalp, sources: &[usize]) -> Vec<Aim> {
    let (study, rows) = (examined.study(), scalp.rows());
    let noisy = sources
        .iter()
        .map(|&source| (focus(study, &rows, source).0, source));
    let (near, far): (Vec<_>, Vec<_>) = noisy
        .unique_by(|found| found.0)
        .partition(|found| scalp.has_neighbour(found.0));
    let aim = |(found, margin, background): (Vec<(usize, usize)>, f64, Option<Background>)| {
        let (rows, sources): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        (!rows.is_empty()).then(|| Aim {
            patterns: unmixing(examined, &rows).unwrap_or_else(|| study.patterns(&sources)),
            rough: false,
            margins: vec![margin; rows.len()],
            background: background.unwrap_or(Background::Own),
            bands: study.bands.len(),
            cortex: None,
        })
    };
    let all = unmixing(examined, &rows).map(Background::Electrodes);
    [(near, SURE, all), (far, BURSTS, None)]
        .into_iter()
        .filter_map(aim)
        .collect()
}
