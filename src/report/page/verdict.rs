//! The page's words: the one verdict, and why a source went or should go.

use itertools::Itertools;

use super::Cleaning;
use super::portrait::Landscape;
use crate::model::{Choice, Label, Model, Provenance, Removal, Source};
use crate::report::summary::heading;
use crate::wording::{counted, list, numbered};

/// A rotation that gains this many nats leaves a visible share of one source in the other. An
/// estimate from the page's sample is uncertain by about a hundredth.
const MATERIAL_GAIN: f64 = 0.05;
const MOST_NAMED: usize = 12;

/// What the page concludes. Every figure's caption agrees with it.
#[derive(Clone)]
pub struct Verdict {
    pub headline: String,
    /// What was fitted, and what was removed.
    pub account: String,
    pub next: String,
    pub doubts: Vec<String>,
    pub notes: Vec<String>,
}

/// What a landscape shows, in words, and whether that is a reason for doubt.
pub fn reading(landscape: &Landscape, done: Option<&Provenance>) -> (String, bool) {
    let Landscape { pair, gain, .. } = landscape;
    let named = numbered("source", pair.iter().map(|source| source + 1));
    let blended = format!("a rotation of {named} would lower their entropy by {gain:.2} nats");
    let alike = |taken: Vec<usize>| taken.contains(&pair[0]) == taken.contains(&pair[1]);
    match *gain < MATERIAL_GAIN {
        true => (
            format!("no rotation of {named} does much better than the fit"),
            false,
        ),
        false if done.map(Provenance::taken_as_fitted).is_some_and(alike) => (
            format!("{blended}, but the cleaning does not need them apart, so it is not affected"),
            false,
        ),
        false => (format!("{blended}, so they are still blended"), true),
    }
}

impl Verdict {
    /// `safe` makes text fit for the page.
    pub fn new(
        model: &Model,
        landscape: Option<&Landscape>,
        cleaning: Option<&Cleaning>,
        safe: &dyn Fn(&str) -> String,
    ) -> Self {
        let done = cleaning.map(|cleaning| cleaning.done);
        let removed = done.map(|done| {
            done.removed
                .iter()
                .map(|removal| removal.source)
                .collect_vec()
        });
        let (removed, proposed) = (
            removed.as_deref(),
            model.sources.iter().filter_map(proposal).collect_vec(),
        );
        let mut doubts = model.warnings.iter().map(ToString::to_string).collect_vec();
        let mut doubted = model
            .warnings
            .iter()
            .flat_map(|warning| warning.doubted())
            .collect_vec();
        if let Some(landscape) = landscape
            && let (doubt, true) = reading(landscape, done)
        {
            doubts.push(doubt);
            doubted.extend(landscape.pair);
        }
        // A saved model's warnings were for the run that fitted it.
        if !model.converged
            && doubts.is_empty()
            && model
                .notes
                .iter()
                .all(|note| note.code() != "not_converged")
        {
            doubts.push("the fit had not converged. Fit again with a higher --max-iter".into());
        }
        doubts.extend(
            cleaning
                .into_iter()
                .flat_map(|cleaning| cleaning.doubts.clone()),
        );
        let named = |sources: &[usize]| {
            let numbers = sources.iter().map(|source| source + 1).sorted();
            numbered("source", numbers.collect_vec().into_iter())
        };
        // A doubt about very many sources points nowhere.
        let doubted = doubted.into_iter().unique().collect_vec();
        let is_general = doubted.is_empty() || doubted.len() > MOST_NAMED;
        let what = if removed.is_some() { "cleaning" } else { "fit" };
        let next = match (doubts.is_empty(), removed) {
            (false, _) if is_general => {
                "Read the warnings, and mend what they name before you rely on the result."
                    .to_owned()
            }
            (false, _) => format!(
                "Look at {} before you go on. The warnings say why.",
                named(&doubted)
            ),
            (true, Some(_)) => {
                "Check that only artefact was subtracted, and use the cleaned file.".to_owned()
            }
            (true, None) if proposed.is_empty() => {
                "Look through the sources, and use those that you want.".to_owned()
            }
            (true, None) => format!(
                "Check the {} ticked for removal, and run the command below.",
                counted(proposed.len(), "source")
            ),
        };
        let account = match removed {
            None | Some([]) => heading(model),
            Some(removed) => format!("{}. Removed {}", heading(model), named(removed)),
        };
        Self {
            headline: match doubts.is_empty() {
                true => format!("The {what} raised no doubts"),
                false => format!("Treat this {what} with care"),
            },
            account: safe(&account),
            next,
            doubts: doubts.iter().map(|doubt| safe(doubt)).collect(),
            notes: model
                .notes
                .iter()
                .map(|note| safe(&note.to_string()))
                .collect(),
        }
    }
}

/// Why a source looks like what its label says, if that is an artefact.
pub fn proposal(source: &Source) -> Option<String> {
    let signs = match source.label? {
        Label::Eye => "blinks or eye movements: slow, and with the field of the eyes",
        Label::Muscle => "muscle: its power rises past 20 Hz",
        Label::Heart => "the heartbeat: sharp, regular pulses",
        Label::Line => "mains hum: most of its power is at the mains frequency",
        Label::Channel => "the noise of one electrode: loud there, and faint at all others",
        Label::Brain | Label::Other => return None,
    };
    Some(format!(
        "It looks like {signs}. It is strongest in {}.",
        list(&source.strongest_channels)
    ))
}

/// Why `source` was taken out by `choice`, and how much of it.
pub fn reason(source: &Source, removal: &Removal, choice: &Choice) -> String {
    let follows = removal.follows.iter();
    let follows =
        follows.map(|lead| format!("{} (correlation {:.2})", lead.channel, lead.correlation));
    let labelled = Source {
        label: removal.label,
        ..source.clone()
    };
    let sentences = [
        choice
            .remove
            .contains(&removal.source)
            .then(|| "It was chosen by number.".to_owned()),
        choice
            .keep
            .is_some()
            .then(|| "It is not among those kept.".to_owned()),
        (!removal.follows.is_empty()).then(|| format!("It follows {}.", list(follows))),
        proposal(&labelled),
        Some(match removal.whole {
            true => "All of it was subtracted.".to_owned(),
            false => "Its artefact was subtracted, and its background stays.".to_owned(),
        }),
    ];
    sentences.into_iter().flatten().join(" ")
}

/// What a cleaning took out that belongs to no one source, and the kind of artefact that it is.
pub fn treatments(model: &Model, done: &Provenance) -> Vec<(String, Option<Label>)> {
    let bleed = model.notes.iter().filter(|note| note.code() == "bleed");
    let treated = done
        .treatments
        .iter()
        .map(|treatment| (treatment.to_string(), Some(treatment.label())));
    treated
        .chain(bleed.map(|note| (note.to_string(), None)))
        .collect()
}
