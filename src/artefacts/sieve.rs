//! The subtraction of an artefact that has a fixed place: eyes, an electrode, or any bursts.
//!
//! A source holds brain signal too, and misses a part of its artefact. So the fit only gives the
//! start. In each octave band the artefact gets the spatial filter that lets least else through
//! (LCMV), a Wiener gain that follows its power, and the pattern that regression finds where it
//! is loud.

use std::ops::RangeInclusive;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::baseline::Baseline;
use super::study::{Study, background, power};
use super::{products, quantile};
use crate::dsp::filter::smoothed;
use crate::dsp::octaves::{Octaves, band_at, weigh, with_quadrature};
use crate::numeric::quantile::median;
use crate::recording::{Block, Projection};

/// The bands in which patterns are measured, and between which covariances are shared. Each has
/// few values of its own.
const LOW: RangeInclusive<usize> = band_at(0.25)..=band_at(8.0);
const SHARED_OCTAVES: usize = 2;
/// Cells count as free of the artefact up to the first of these times its background, and show its
/// pattern from the second.
const QUIET: f32 = 1.5;
const LOUD: f32 = 5.0;
/// A burst has, over this many seconds, this many margins times the power of the quietest quarter.
/// In this many of the lowest bands it goes by that alone.
const BURST_SECONDS: f64 = 0.25;
const BURST_POWER: f64 = 3.0;
const GATED_BANDS: usize = band_at(0.25) + 1;
/// The prior variance of a pattern's error, between sources whose backgrounds are equal.
const PATTERN_DOUBT: f64 = 0.1;
/// A band's own pattern must rest on this many backgrounds' worth of artefact to count by half.
const BAND_EVIDENCE: f64 = 20.0;
/// A covariance gives way to the fit's independence by this much, and by more where it rests on
/// fewer values than there are sources.
const LEAST_SHRINKAGE: f64 = 0.02;
/// The weight then of a cortex that is active everywhere, which the filter must reject too.
const CORTEX: f64 = 0.05;
/// A noisy electrode is predicted as if every other had this share of the usual power as noise of
/// its own. Without that, their faintest blends would fit a part of its noise by chance.
const SENSOR_NOISE: f64 = 0.05;

/// What is taken to be in a filter's output besides the artefact.
pub enum Background {
    /// What it holds in its quiet times.
    Own,
    /// What it holds between its bursts, which may follow each other faster than a slow band sees.
    Between,
    /// No more than the spectrum of the other sources allows.
    Borrowed,
    /// No more than the usual electrode has that the others cannot predict. The columns are the
    /// patterns of all electrodes.
    Electrodes(DMatrix<f64>),
}

/// What a sieve is to take. Patterns and covariances are among the sources.
pub struct Aim {
    /// A column for each part of the artefact.
    pub patterns: DMatrix<f64>,
    /// Whether they are only a first guess.
    pub rough: bool,
    /// For each part, how many times its background is left.
    pub margins: Vec<f64>,
    pub background: Background,
    /// How many bands it reaches, from the lowest.
    pub bands: usize,
    /// The covariance that the cortex gives, and how the sources reach the electrodes.
    pub cortex: Option<[DMatrix<f64>; 2]>,
}

#[derive(Clone)]
pub struct Sieve {
    /// For each band, a row a part.
    filters: Vec<DMatrix<f64>>,
    /// For each band, a column a part, and then one for each part's quadrature.
    patterns: Vec<DMatrix<f64>>,
    /// The power that stays, a row a band and a column a part.
    floors: DMatrix<f64>,
    margins: Vec<f64>,
}

impl Sieve {
    pub fn learn(study: &Study, aim: &Aim) -> Self {
        let independent = DMatrix::from_diagonal(&study.own.row(*LOW.end()).transpose());
        let filters = vec![least_variance(&independent, &aim.patterns); aim.bands];
        let mut parts = Parts::of(study, aim, &filters, &[]);
        let mut pattern = aim.patterns.clone();
        if aim.rough {
            pattern += parts.broad_error(&pattern);
        }
        let covariances = parts.quiet_covariances(aim);
        let filters = Vec::from_iter(
            covariances
                .iter()
                .map(|quiet| least_variance(quiet, &pattern)),
        );
        parts = Parts::of(study, aim, &filters, &covariances);
        let in_band = |band| {
            let plain = pattern
                .clone()
                .resize_horizontally(2 * pattern.ncols(), 0.0);
            match aim.rough && LOW.contains(&band) {
                true => plain + parts.band_error(band, &pattern),
                false => plain,
            }
        };
        Self {
            patterns: (0..aim.bands).map(in_band).collect(),
            floors: parts
                .backgrounds
                .map_with_location(|_, part, power| power * aim.margins[part]),
            margins: aim.margins.clone(),
            filters,
        }
    }

    /// How many bands it reaches.
    pub fn bands(&self) -> usize {
        self.filters.len()
    }

    /// Takes the artefact out of the sources' `bands`.
    pub fn sift(&self, octaves: &Octaves, bands: &mut [Block]) {
        let mut waves = waves(octaves, bands, &self.filters);
        // The slowest bands cannot tell a burst from the drift around it, but its time can.
        let between = between_bursts(octaves, &waves, &self.margins);
        let between = octaves.analyse(&between, GATED_BANDS);
        for (band, waves) in waves.iter_mut().enumerate() {
            let mut kept = between.get(band).unwrap_or(waves).clone();
            for (row, &floor) in kept.rows_mut().zip(&self.floors.row(band)) {
                let powers = power(octaves, band, row).into_iter();
                weigh(row, powers.map(|power| (floor as f32 / power).min(1.0)));
            }
            waves.subtract(&kept);
        }
        for (band, waves) in waves.iter().enumerate() {
            let taken = Projection::new(&self.patterns[band]).of(&with_quadrature(waves));
            bands[band].subtract(&taken);
        }
    }
}

/// The outputs of each band's filter, less their drift, which belongs to the electrodes.
fn waves(octaves: &Octaves, bands: &[Block], filters: &[DMatrix<f64>]) -> Vec<Block> {
    let through = |(filter, band)| Projection::new(filter).of(band);
    let waves = filters.iter().zip(bands).map(through).collect_vec();
    let baseline = Baseline::under_glances(octaves.rate());
    let traces = octaves.synthesise(&waves);
    let mut drifts = traces.clone();
    let levelled = traces.rows().map(|row| baseline.subtracted_from(row));
    drifts.subtract(&Block::from_rows(&levelled.collect_vec()));
    let drifts = octaves.analyse(&drifts, waves.len());
    let less = |(mut waves, drifts): (Block, &Block)| {
        waves.subtract(drifts);
        waves
    };
    waves.into_iter().zip(&drifts).map(less).collect()
}

/// The signals of these `waves`, with their bursts turned down to nothing. Each has its margin.
fn between_bursts(octaves: &Octaves, waves: &[Block], margins: &[f64]) -> Block {
    let mut traces = octaves.synthesise(waves);
    for (row, margin) in traces.rows_mut().zip(margins) {
        let powers = smoothed(
            &row.iter().map(|x| x * x).collect_vec(),
            BURST_SECONDS * octaves.rate(),
        );
        let most = (BURST_POWER * margin) as f32 * quantile(powers.clone(), 0.25);
        let most = most.max(f32::MIN_POSITIVE);
        row.iter_mut()
            .zip(powers)
            .for_each(|(x, power)| *x *= most / power.max(most));
    }
    traces
}

/// The filters that pass each of `patterns` whole, none of the others, and least of `covariance`.
fn least_variance(covariance: &DMatrix<f64>, patterns: &DMatrix<f64>) -> DMatrix<f64> {
    let weights = solved(covariance.clone(), patterns);
    solved(patterns.tr_mul(&weights), &weights.transpose())
}

/// `covariance⁻¹ · right`, and zero in any direction that has no variance.
pub(super) fn solved(mut covariance: DMatrix<f64>, right: &DMatrix<f64>) -> DMatrix<f64> {
    covariance.set_diagonal(
        &covariance
            .diagonal()
            .map(|power| power * (1.0 + 1e-6) + 1e-30),
    );
    (covariance.cholesky()).map_or_else(|| 0.0 * right, |factor| factor.solve(right))
}

/// The parts of an artefact, as some filters give them in the excerpt.
struct Parts<'a> {
    study: &'a Study,
    waves: Vec<Block>,
    /// A row a band, and a column a part.
    backgrounds: DMatrix<f64>,
}

impl<'a> Parts<'a> {
    fn of(study: &'a Study, aim: &Aim, filters: &[DMatrix<f64>], quiet: &[DMatrix<f64>]) -> Self {
        let waves = waves(&study.octaves, &study.bands, filters);
        let own = DMatrix::from_fn(aim.bands, aim.margins.len(), |band, part| {
            background(&study.octaves, band, waves[band].row(part))
        });
        let backgrounds = match &aim.background {
            Background::Own => own,
            Background::Between => {
                let between = study.octaves.analyse(
                    &between_bursts(&study.octaves, &waves, &aim.margins),
                    aim.bands,
                );
                own.map_with_location(|band, part, power| {
                    power.min(background(&study.octaves, band, between[band].row(part)))
                })
            }
            Background::Borrowed => own.map_with_location(|band, part, power| {
                power.min(study.shape[band] * study.level(|band| own[(band, part)]))
            }),
            Background::Electrodes(all) => {
                let unpredicted = |covariance: &DMatrix<f64>| {
                    let precisions = all
                        .component_mul(&solved(covariance.clone(), all))
                        .row_sum();
                    median(&mut precisions.iter().copied().collect_vec()).recip()
                };
                let usual = quiet.iter().map(unpredicted).collect_vec();
                own.map_with_location(|band, _, power| {
                    power.min(*usual.get(band).unwrap_or(&power))
                })
            }
        };
        Self {
            study,
            waves,
            backgrounds,
        }
    }

    /// The power of `part` in each cell of `band`, against its background.
    fn loudness(&self, band: usize, part: usize) -> impl Iterator<Item = f32> {
        let powers = power(&self.study.octaves, band, self.waves[band].row(part));
        let background = self.backgrounds[(band, part)] as f32;
        powers.into_iter().map(move |power| power / background)
    }

    /// For the regression of what `pattern` leaves in `band` on the loud cells of the parts and
    /// their quadratures: the products of the first with the second, and of the second with itself.
    fn moments(&self, band: usize, pattern: &DMatrix<f64>) -> [DMatrix<f64>; 2] {
        let (octaves, mut loud) = (&self.study.octaves, self.waves[band].clone());
        let core = octaves.core(band);
        for (part, row) in loud.rows_mut().enumerate() {
            let gain = |(cell, ratio): (usize, f32)| match core.contains(&cell) {
                true => (1.0 - LOUD / ratio).max(0.0),
                false => 0.0,
            };
            weigh(row, self.loudness(band, part).enumerate().map(gain));
        }
        let (loud, mut rest) = (with_quadrature(&loud), self.study.bands[band].clone());
        rest.subtract(&Projection::new(pattern).of(&self.waves[band]));
        [&rest, &loud].map(|left| products(left, &loud) * octaves.freedom(band))
    }

    /// What `pattern` lacks in all bands alike.
    fn broad_error(&self, pattern: &DMatrix<f64>) -> DMatrix<f64> {
        let (study, parts) = (self.study, pattern.ncols());
        let moments = LOW
            .map(|band| (band, self.moments(band, pattern)))
            .collect_vec();
        let level = |part: usize, _| study.level(|band| self.backgrounds[(band, part)]);
        let prior = DMatrix::from_diagonal(&DVector::from_fn(parts, level)) / PATTERN_DOUBT;
        let mut error = 0.0 * pattern;
        for (source, mut row) in error.row_iter_mut().enumerate() {
            let (mut left, mut right) = (&prior / study.level_of(source), DMatrix::zeros(parts, 1));
            for (band, [cross, own]) in &moments {
                let noise = study.mean[(*band, source)];
                left += own.view((0, 0), (parts, parts)) / noise;
                right += cross.view((source, 0), (1, parts)).transpose() / noise;
            }
            row.tr_copy_from(&solved(left, &right));
        }
        error
    }

    /// What `pattern` lacks in `band` alone, with its phase. The lid and the eyeball move at
    /// different speeds and have different fields. Each source's row is shrunk by the share of it
    /// that chance explains (James and Stein).
    fn band_error(&self, band: usize, pattern: &DMatrix<f64>) -> DMatrix<f64> {
        let [cross, mut own] = self.moments(band, pattern);
        for index in 0..own.nrows() {
            own[(index, index)] +=
                BAND_EVIDENCE * self.backgrounds[(band, index % pattern.ncols())];
        }
        let mut error = solved(own, &cross.transpose()).transpose();
        for (source, mut row) in error.row_iter_mut().enumerate() {
            let chance = cross.ncols() as f64 * self.study.mean[(band, source)];
            row *= 1.0 - chance / row.dot(&cross.row(source)).max(chance);
        }
        error
    }

    /// For each band, the covariance of all that is not the artefact.
    fn quiet_covariances(&self, aim: &Aim) -> Vec<DMatrix<f64>> {
        let study = self.study;
        let measure = |band: usize| {
            let mut loudest = vec![QUIET; study.octaves.cells(band)];
            for part in 0..aim.margins.len() {
                let pairs = loudest.iter_mut().zip(self.loudness(band, part));
                pairs.for_each(|(loudest, ratio)| *loudest = loudest.max(ratio));
            }
            study.covariance(band, |cell| (QUIET / loudest[cell]).powi(2))
        };
        let measured = (0..aim.bands).map(measure).collect_vec();
        let settle = |band: usize| {
            let shared = match band <= *LOW.end() {
                true => LOW
                    .filter(|other| other.abs_diff(band) <= SHARED_OCTAVES)
                    .collect(),
                false => vec![band],
            };
            let values: f64 = shared.iter().map(|&other| measured[other].1).sum();
            let share = |&other: &usize| {
                let (covariance, own) = &measured[other];
                covariance * (own / values * study.shape[band] / study.shape[other])
            };
            let measured: DMatrix<f64> = shared.iter().map(share).sum();
            let sources = study.sources() as f64;
            let shrinkage = (LEAST_SHRINKAGE + sources / (sources + values)).min(1.0);
            let mut prior = DMatrix::from_diagonal(&measured.diagonal());
            let usual = |mixing: &DMatrix<f64>| {
                let powers = (mixing * &measured).component_mul(mixing).column_sum();
                median(&mut powers.iter().copied().collect_vec())
            };
            if let Some([cortex, mixing]) = &aim.cortex {
                prior += cortex * (CORTEX * usual(mixing));
            }
            if let Background::Electrodes(all) = &aim.background {
                prior += all * all.transpose() * (SENSOR_NOISE * usual(&study.mixing) / shrinkage);
            }
            measured * (1.0 - shrinkage) + prior * shrinkage
        };
        (0..aim.bands).map(settle).collect()
    }
}
