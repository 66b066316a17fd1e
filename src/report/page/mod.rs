//! The HTML report: one self-contained page from which to judge a fit and choose what to remove.

mod digest;
mod figures;
mod relations;
mod scalp;
mod sound;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::plot::{Colour, Figure};
use super::summary::heading;
use crate::entropy::landscape::{Pair, SampledPair, Smoothing};
use crate::entropy::mean_and_sigma;
use crate::entropy::sample::{Estimator, PAPER_BANDWIDTH, Sample};
use crate::model::apply::{AsFitted, each_block};
use crate::model::{Model, Source};
use crate::numeric::quantile::range;
use crate::recording::{Operator, ReadError, Signals};
use digest::{Plan, Row, digest};
use scalp::Scalp;
use sound::Clipper;

/// The bytes that the sources' figures and sounds may take, which keeps the page under 5 MB.
/// Sources past that, or past the most that could fit, get only their numbers.
const BUDGET: usize = 4_200_000;
const MOST_DRAWN: usize = 128;
/// The most channels shown: as a source's weights, before and after, and as sensor curves.
const BARS: usize = 8;
const COMPARED: usize = 4;
const CURVES: usize = 16;

/// The sizes of figures, in pixels.
const WIDE: (u32, u32) = (470, 130);
const SMALL: (u32, u32) = (290, 190);
const LARGE: (u32, u32) = (760, 300);

/// What a page is about.
pub struct Subject<'a> {
    pub title: &'a str,
    pub model: &'a Model,
    /// The channels that the model reads.
    pub signals: &'a dyn Signals,
    pub audio: bool,
    /// The words of `ica clean` before and after `--remove LIST`, quoted for a shell.
    pub command: Option<[String; 2]>,
    pub cleaning: Option<Cleaning<'a>>,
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

#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
struct Page<'a> {
    title: &'a str,
    model: &'a Model,
    heading: String,
    length: String,
    filtered: bool,
    command: Option<[String; 2]>,
    /// The name and the place on a map of each electrode.
    electrodes: Vec<(&'a str, f64, f64)>,
    mixture: Option<String>,
    cards: Vec<Card<'a>>,
    comparisons: Option<Vec<Comparison<'a>>>,
    pair: Option<DependentPair>,
    curves: Vec<(&'a str, String)>,
}

struct Card<'a> {
    number: usize,
    source: &'a Source,
    removed: bool,
    /// The codes of the warnings about it.
    doubts: Vec<String>,
    negentropy: Option<f64>,
    views: Option<Views<'a>>,
}

/// Figures are SVG elements; the map and the sound are files in base 64.
struct Views<'a> {
    traces: Vec<(&'static str, String)>,
    spectrum: String,
    density: String,
    bars: Vec<(&'a str, f64)>,
    map: Option<String>,
    sound: Option<String>,
}

struct Comparison<'a> {
    channel: &'a str,
    /// The share of its variance that went, in per cent.
    taken: f64,
    traces: Vec<(&'static str, String)>,
    spectrum: String,
    sound: Option<String>,
}

struct DependentPair {
    numbers: [usize; 2],
    information: f64,
    figure: String,
}

/// The recording and its sources, as much as is kept of them.
struct Material<'a> {
    model: &'a Model,
    plan: Plan,
    channels: Vec<Row>,
    sources: Vec<Row>,
    scalp: Option<Scalp>,
    clipper: Option<Clipper>,
}

fn svg(figure: &Figure, (width, height): (u32, u32)) -> String {
    figure.svg(width, height)
}

fn sigma(row: &Row) -> f64 {
    mean_and_sigma(&row.scattered).1
}

/// The page about `subject`.
pub fn page(subject: Subject) -> Result<String, ReadError> {
    let Subject {
        title,
        model,
        signals,
        audio,
        command,
        cleaning,
    } = subject;
    let (separation, count) = (model.kind.separation(), model.sources.len());
    let mut plan = Plan::new(signals, model.sample_rate)?;
    let (origin, operator) = (separation.origin(), separation.operator());
    let (mut removed, mut remainder) = (&[][..], None);
    if let Some(cleaning) = cleaning {
        (removed, remainder) = (cleaning.removed, Some(cleaning.operator));
        if let Some(position) = peak_position(signals, origin, cleaning.taken)? {
            plan.centre_clip(position);
        }
    }
    let as_fitted = AsFitted::new(model, signals)?;
    let through = |operator, rows| {
        digest(as_fitted.clone(), &plan, rows, |visit| {
            each_block(signals, origin, operator, visit)
        })
    };
    let (channels, sources) = rayon::join(
        || {
            digest(as_fitted.clone(), &plan, signals.channels(), |visit| {
                signals.in_order(visit)
            })
        },
        || through(operator, count),
    );
    let cleaned = remainder
        .map(|operator| through(operator, signals.channels()))
        .transpose()?;
    let players = count.min(MOST_DRAWN) + 1 + usize::from(cleaned.is_some());
    let material = Material {
        model,
        channels: channels?,
        sources: sources?,
        scalp: Scalp::of(&model.channels),
        clipper: model
            .sample_rate
            .filter(|_| audio)
            .and_then(|rate| Clipper::new(rate, players)),
        plan,
    };

    let name = |channel: usize| model.channels[channel].as_str();
    let electrodes = material.scalp.iter().flat_map(|scalp| &scalp.electrodes);
    let curves = separation.curves().into_iter().take(CURVES);
    let page = Page {
        title,
        model,
        heading: heading(model),
        length: length(&material.plan),
        filtered: model.highpass.is_some(),
        command,
        electrodes: electrodes
            .map(|&(channel, spot)| (name(channel), spot.x, -spot.y))
            .collect(),
        mixture: material.sound(&material.channels[0], &material.channels[0]),
        cards: material.cards(removed),
        comparisons: cleaned.map(|cleaned| material.comparisons(&cleaned)),
        pair: material.dependent_pair(),
        curves: curves
            .map(|(channel, points)| (name(channel), svg(&figures::sensor_curve(&points), SMALL)))
            .collect(),
    };
    Ok(page
        .render()
        .expect("the template formats only numbers and text"))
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
            let frame = block
                .rows()
                .find_map(|row| row.iter().position(|x| x.abs() == peak));
            found = frame.map(|frame| before + frame);
        }
        before += block.frames();
    })?;
    Ok(found)
}

fn length(plan: &Plan) -> String {
    match plan.sample_rate {
        Some(rate) => format!(
            "{:.1} s at {} Hz",
            plan.frames as f64 / rate,
            (100.0 * rate).round() / 100.0
        ),
        None => format!("{} samples", plan.frames),
    }
}

impl<'a> Material<'a> {
    fn cards(&self, removed: &[usize]) -> Vec<Card<'a>> {
        let weights = if self.model.kind.separation().depends_on_rate() {
            relations::filtered_weights(&self.sources, &self.channels, &self.plan)
        } else {
            relations::weights(&self.sources, &self.channels)
        };
        let card = |(index, row): (usize, &Row)| {
            let sample = Sample::new(row.scattered.iter().copied().map(f64::from).collect()).ok();
            Card {
                number: index + 1,
                source: &self.model.sources[index],
                removed: removed.contains(&index),
                doubts: self.model.doubts(index + 1),
                negentropy: sample
                    .as_ref()
                    .map(|sample| sample.estimate(Estimator::Auto).negentropy),
                views: (index < MOST_DRAWN).then(|| self.views(index, sample.as_ref(), &weights)),
            }
        };
        let mut cards: Vec<Card> = self.sources.par_iter().enumerate().map(card).collect();
        let mut bytes = 0;
        for card in &mut cards {
            bytes += card.views.as_ref().map_or(0, Views::bytes);
            card.views.take_if(|_| bytes > BUDGET);
        }
        cards
    }

    fn views(&self, index: usize, sample: Option<&Sample>, weights: &DMatrix<f64>) -> Views<'a> {
        let (row, weights) = (&self.sources[index], weights.row(index));
        let strongest =
            (0..weights.len()).sorted_by(|&a, &b| weights[b].abs().total_cmp(&weights[a].abs()));
        let curve = sample.map(|sample| sample.smoothed().density().curve());
        // A map is of the potential itself, so it is in the channels' own units.
        let map =
            |scalp: &Scalp| scalp.map(|channel| weights[channel] * sigma(&self.channels[channel]));
        let alone = [("", Colour::Blue, row)];
        Views {
            traces: self.traces(&alone),
            spectrum: svg(&figures::spectrum(&self.plan, alone), SMALL),
            density: svg(&figures::density(&curve.unwrap_or_default()), SMALL),
            bars: strongest
                .take(BARS)
                .map(|channel| (&*self.model.channels[channel], weights[channel]))
                .collect(),
            map: self
                .scalp
                .as_ref()
                .map(|scalp| BASE64_STANDARD.encode(map(scalp))),
            sound: self.sound(row, row),
        }
    }

    /// All of `rows`, and a close-up if that shows more.
    fn traces(&self, rows: &[figures::Named<&Row>]) -> Vec<(&'static str, String)> {
        let plan = &self.plan;
        let whole = figures::trace(
            plan,
            rows.iter()
                .map(|&(name, colour, row)| (name, colour, row.outline.clone())),
        );
        if !plan.has_close_up() {
            return vec![("Trace", svg(&whole, (2 * WIDE.0, WIDE.1)))];
        }
        let close = figures::trace(
            plan,
            rows.iter()
                .map(|&(name, colour, row)| (name, colour, row.close_up(plan))),
        );
        vec![
            ("Trace", svg(&whole, WIDE)),
            ("Close-up", svg(&close, WIDE)),
        ]
    }

    /// A clip of `row`, at the gain that suits `loudest`.
    fn sound(&self, row: &Row, loudest: &Row) -> Option<String> {
        let (low, high) = range(&loudest.clip);
        Some(BASE64_STANDARD.encode(self.clipper.as_ref()?.wav(&row.clip, high.max(-low))))
    }

    /// The channels that cleaning changed most.
    fn comparisons(&self, cleaned: &[Row]) -> Vec<Comparison<'a>> {
        let taken = |channel: usize| {
            let (before, after) = (sigma(&self.channels[channel]), sigma(&cleaned[channel]));
            if before > 0.0 {
                100.0 * (1.0 - (after / before).powi(2))
            } else {
                0.0
            }
        };
        let compare = |(rank, (channel, taken)): (usize, (usize, f64))| {
            let (before, after) = (&self.channels[channel], &cleaned[channel]);
            let rows = [("", Colour::Orange, before), ("", Colour::Blue, after)];
            Comparison {
                channel: &self.model.channels[channel],
                taken,
                traces: self.traces(&rows),
                spectrum: svg(&figures::spectrum(&self.plan, rows), SMALL),
                sound: (rank == 0).then(|| self.sound(after, before)).flatten(),
            }
        };
        let all = (0..cleaned.len()).map(|channel| (channel, taken(channel)));
        all.sorted_by(|a, b| b.1.total_cmp(&a.1))
            .take(COMPARED)
            .enumerate()
            .map(compare)
            .collect()
    }

    fn dependent_pair(&self) -> Option<DependentPair> {
        let (rows, information) =
            relations::most_dependent(&self.sources[..self.sources.len().min(MOST_DRAWN)])?;
        let smoothing = Smoothing {
            warped: true,
            factor: PAPER_BANDWIDTH,
        };
        let pair = SampledPair::new(
            rows.map(|row| self.sources[row].scattered.clone()),
            smoothing,
        )
        .ok()?;
        let numbers = rows.map(|row| row + 1);
        let title = format!(
            "sin θ · source {} + cos θ · source {}",
            numbers[0], numbers[1]
        );
        let figure = super::entropy::landscape(&pair.scan(180, None), &title, "nats");
        Some(DependentPair {
            numbers,
            information,
            figure: svg(&figure, LARGE),
        })
    }
}

impl Views<'_> {
    fn bytes(&self) -> usize {
        /// The markup around the figures, and around each bar.
        const MARKUP: usize = 700;
        const BAR: usize = 150;
        let parts = self
            .traces
            .iter()
            .map(|trace| &trace.1)
            .chain([&self.spectrum, &self.density]);
        let figures: usize = parts
            .chain(&self.map)
            .chain(&self.sound)
            .map(String::len)
            .sum();
        MARKUP
            + figures
            + self
                .bars
                .iter()
                .map(|bar| BAR + 2 * bar.0.len())
                .sum::<usize>()
    }
}

#[cfg(test)]
mod tests;
