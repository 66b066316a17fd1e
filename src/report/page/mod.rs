//! The HTML report: one self-contained page from which to judge a fit and choose what to remove.

mod digest;
mod figures;
mod sound;
mod topography;
mod weights;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use rayon::prelude::*;

use super::plot::{BLUE, Colour, ORANGE};
use super::summary::heading;
use crate::entropy::dependence::Octiles;
use crate::entropy::landscape::{Pair, SampledPair, Smoothing};
use crate::entropy::sample::{Estimator, PAPER_BANDWIDTH, Sample};
use crate::model::Model;
use crate::model::apply::each_block;
use crate::numeric::quantile::range;
use crate::preprocess::Filter;
use crate::recording::{Block, Operator, ReadError, Signals};
use digest::{Plan, Row, digest};
use topography::Montage;

/// The bytes that the sources' figures and sounds may take, which keeps the page under 5 MB.
/// Sources past that, or past the most that could fit, get only their numbers.
const BUDGET: usize = 4_200_000;
const MOST_DRAWN: usize = 128;
/// The most channels shown: as a source's weights, before and after, and as sensor curves.
const BARS: usize = 8;
const COMPARED: usize = 4;
const CURVES: usize = 16;

/// What a page is about.
pub struct Subject<'a> {
    pub title: &'a str,
    pub model: &'a Model,
    /// The channels that the model reads.
    pub signals: &'a dyn Signals,
    /// What the fit saw them through.
    pub filter: Option<Filter>,
    pub audio: bool,
    /// The words of `ica clean` before and after `--remove LIST`, quoted for a shell.
    pub command: Option<[String; 2]>,
    pub cleaning: Option<Cleaning<'a>>,
    pub max_memory: u64,
}

/// What `clean` did.
pub struct Cleaning<'a> {
    /// Indices of sources.
    pub removed: &'a [usize],
    /// From the channels to the cleaned channels, both less the model's origin.
    pub operator: Operator,
    /// From the channels to what each lost.
    pub taken: Operator,
}

/// The recording and its sources, as much as is kept of them. The template draws from it.
#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
struct Page<'a> {
    title: &'a str,
    model: &'a Model,
    /// The sample rate, if the recording can be played.
    audio_rate: Option<f64>,
    command: Option<[String; 2]>,
    removed: &'a [usize],
    plan: Plan,
    montage: Option<Montage>,
    channels: Vec<Row>,
    sources: Vec<Row>,
    cleaned: Option<Vec<Row>>,
}

/// The panel of one source.
#[derive(Template)]
#[template(path = "card.html", whitespace = "minimize")]
struct Card<'a> {
    page: &'a Page<'a>,
    index: usize,
    rows: [(Colour, &'a Row); 1],
    negentropy: Option<f64>,
    drawn: bool,
    density: &'a [(f64, f64)],
    bars: Vec<(&'a str, f64)>,
    /// A PNG file in base 64.
    map: Option<String>,
}

/// A channel's name, the share of its variance that went, and its signal before and after.
type Change<'a> = (&'a String, f64, [(Colour, &'a Row); 2]);

/// The page about `subject`.
pub fn page(subject: Subject) -> Result<String, ReadError> {
    let (model, signals) = (subject.model, subject.signals);
    let filter = &subject.filter;
    let (separation, count) = (model.kind.separation(), model.sources.len());
    let mut plan = Plan::new(signals, model.sample_rate, subject.max_memory)?;
    let (origin, operator) = (separation.origin(), separation.operator());
    let (mut removed, mut remainder) = (&[][..], None);
    if let Some(cleaning) = subject.cleaning {
        (removed, remainder) = (cleaning.removed, Some(cleaning.operator));
        if let Some(position) = peak_position(signals, origin, cleaning.taken)? {
            plan.centre_clip(position);
        }
    }

    let through = |operator, rows| {
        digest(filter.clone(), &plan, rows, |visit| {
            each_block(signals, origin, operator, visit)
        })
    };
    let (channels, sources) = rayon::join(
        || {
            digest(filter.clone(), &plan, signals.channels(), |visit| {
                signals.in_order(visit)
            })
        },
        || through(operator, count),
    );
    let cleaned = remainder
        .map(|operator| through(operator, signals.channels()))
        .transpose()?;
    let playable = |&rate: &f64| subject.audio && rate >= sound::LOWEST_RATE;
    let page = Page {
        title: subject.title,
        model,
        audio_rate: model.sample_rate.filter(playable),
        command: subject.command,
        removed,
        plan,
        montage: Montage::of(&model.described()),
        channels: channels?,
        sources: sources?,
        cleaned,
    };
    Ok(page.to_string())
}

/// Where the output of `operator` is largest, among the frames of `signals`, unless it is zero.
fn peak_position(
    signals: &dyn Signals,
    origin: &[f64],
    operator: Operator,
) -> Result<Option<usize>, ReadError> {
    let (mut peak, mut found, mut before) = (0.0, None, 0);
    each_block(signals, origin, operator, |block| {
        let here = block.peak();
        if here > peak {
            peak = here;
            let find = |row: &[f32]| row.iter().position(|x| x.abs() == peak);
            found = block.rows().find_map(find).map(|frame| before + frame);
        }
        before += block.frames();
    })?;
    Ok(found)
}

impl Page<'_> {
    fn cards(&self) -> Vec<String> {
        let weights = if self.model.kind.separation().depends_on_rate() {
            weights::convolutive(&self.sources, &self.channels, &self.plan)
        } else {
            weights::instantaneous(&self.sources, &self.channels)
        };
        // A map is of the potential itself, so it is in the channels' own units.
        let potential = |source, channel| weights[(source, channel)] * self.channels[channel].sigma;
        let maps = self
            .montage
            .iter()
            .flat_map(|montage| montage.maps(self.drawn().len(), potential));
        let maps = maps.collect_vec();

        let card = |(index, row): (usize, &Row)| {
            let sample = Sample::new(row.subsample.iter().copied().map(f64::from).collect()).ok();
            let smoothed = sample
                .as_ref()
                .filter(|_| index < MOST_DRAWN)
                .map(Sample::smoothed);
            let weights = weights.row(index);
            let names = self.model.channels.iter().map(String::as_str);
            let bars = names.zip(weights.iter().copied());
            let bars = bars.sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
            let mut card = Card {
                page: self,
                index,
                rows: [(BLUE, row)],
                negentropy: sample.map(|sample| sample.estimate(Estimator::Auto).negentropy),
                drawn: false,
                density: smoothed.as_ref().map_or(&[], |smoothed| &smoothed.curve),
                bars: bars.take(BARS).collect(),
                map: maps.get(index).map(|map| BASE64_STANDARD.encode(map)),
            };
            let listed = card.to_string();
            card.drawn = index < MOST_DRAWN;
            (card.to_string(), listed)
        };
        let cards: Vec<_> = self.sources.par_iter().enumerate().map(card).collect();
        let mut bytes = 0;
        let within_budget = |(drawn, listed): (String, String)| {
            bytes += drawn.len();
            if bytes > BUDGET { listed } else { drawn }
        };
        cards.into_iter().map(within_budget).collect()
    }

    /// The sources that may be drawn.
    fn drawn(&self) -> &[Row] {
        &self.sources[..self.sources.len().min(MOST_DRAWN)]
    }

    /// A clip of `row` as a WAV file in base 64, at the gain that suits `loudest`.
    fn sound(&self, row: &Row, loudest: &Row) -> Option<String> {
        let (rate, (low, high)) = (self.audio_rate?, range(&loudest.clip));
        let players = self.drawn().len() + 1 + usize::from(self.cleaned.is_some());
        Some(BASE64_STANDARD.encode(sound::wav(&row.clip, high.max(-low), rate, players)))
    }

    /// The channels that cleaning changed most.
    fn most_changed<'a>(&'a self, cleaned: &'a [Row]) -> Vec<Change<'a>> {
        let channels = itertools::izip!(&self.model.channels, &self.channels, cleaned);
        let changes = channels.map(|(name, before, after)| {
            let taken = match before.sigma {
                0.0 => 0.0,
                sigma => 1.0 - (after.sigma / sigma).powi(2),
            };
            (name, taken, [(ORANGE, before), (BLUE, after)])
        });
        let ranked = changes.sorted_by(|a, b| b.1.total_cmp(&a.1));
        ranked.take(COMPARED).collect()
    }

    /// The numbers of the two sources with the most mutual information, a coarse measure of it in
    /// nats, and their entropy landscape.
    fn dependent_pair(&self) -> Option<(usize, usize, f64, String)> {
        let rows = self.drawn().iter().map(|row| &row.subsample).collect_vec();
        let octiles = Octiles::new(&Block::from_rows(&rows));
        let [a, b] = octiles.ranked_pairs().first()?.outputs;
        let smoothing = Smoothing {
            warped: true,
            factor: PAPER_BANDWIDTH,
        };
        let pair = SampledPair::new([rows[a].clone(), rows[b].clone()], smoothing).ok()?;
        let title = format!("sin θ · source {} + cos θ · source {}", a + 1, b + 1);
        let figure = super::entropy::landscape(&pair.scan(180, None), &title, "nats");
        let information = octiles.information([a, b], 0).max(0.0);
        Some((a + 1, b + 1, information, figure.svg((900, 300))))
    }
}

#[cfg(test)]
mod tests;
