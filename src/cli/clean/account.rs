//! What `clean` says of one recording, and of a batch.

use itertools::Itertools;

use crate::model::{Change, Followed, Label, Model, Provenance, Removal, Treatment};
use crate::report::text::{Align, printable, table};
use crate::wording::{counted, numbered};

/// More plain removals than this are summed up in one line.
const MOST_LISTED: usize = 8;
/// A label is in doubt under this confidence, and a cleaning if it took this share of the alpha
/// of the usual channel.
const UNSURE: f64 = 0.6;
const MUCH_ALPHA: f64 = 0.3;

/// A line for each thing that went, and for EEG a table of each channel's change.
pub fn account(done: &Provenance) -> String {
    if done.removed.is_empty() && done.treatments.is_empty() {
        return "removed nothing".to_owned();
    }
    let sources = sources(&done.removed).into_iter();
    let lines = sources.chain(
        done.treatments
            .iter()
            .map(|done| printable(&done.to_string(), false)),
    );
    lines.chain(change(&done.change)).join("\n")
}

/// Which sources went, why, and how much of them. Those that went alike share a line.
fn sources(removals: &[Removal]) -> Vec<String> {
    let is_many = removals.len() > MOST_LISTED;
    let alike = |removal: &Removal| {
        let shares = removal.follows.is_empty() && (is_many || removal.label.is_some());
        (
            removal.label,
            removal.whole,
            (!shares).then_some(removal.source),
        )
    };
    let line = |group: Vec<&Removal>| {
        let followed = |followed: &Followed| {
            let channel = printable(&followed.channel, false);
            format!("{channel} (correlation {:.2})", followed.correlation)
        };
        let first = group[0];
        let what = first
            .label
            .map_or(String::new(), |label| format!(" ({label})"));
        let why = match first.follows.iter().map(followed).join(" and ") {
            none if none.is_empty() => none,
            follows => format!(", which follows {follows}"),
        };
        let how = match first.label {
            _ if first.whole && group.len() > 1 => "all of each",
            _ if first.whole => "all of it",
            Some(Label::Eye) => "blinks and glances, leaving the brain signal",
            Some(Label::Muscle) => "what is over 16 Hz and louder than brain",
            Some(Label::Heart) => "what is locked to the beat",
            Some(Label::Line) => "the hum",
            Some(Label::Channel) => "the electrode's own noise",
            _ => "its bursts, leaving its steady background (--whole takes that too)",
        };
        let numbers = group.iter().map(|removal| removal.source + 1).join(", ");
        let plural = if group.len() > 1 { "s" } else { "" };
        format!("removed source{plural} {numbers}{what}{why}: {how}")
    };
    let groups = removals.iter().into_group_map_by(|removal| alike(removal));
    groups
        .into_values()
        .sorted_by_key(|group| group[0].source)
        .map(line)
        .collect()
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn change(changes: &[Change]) -> Option<String> {
    let bands = Change::BANDS.map(|(name, _)| (name, Align::Right));
    let columns = [&[("RMS taken from", Align::Left)], &bands[..]].concat();
    let row = |change: &Change| {
        [
            std::slice::from_ref(&change.channel),
            &change.bands.map(percent)[..],
        ]
        .concat()
    };
    (!changes.is_empty()).then(|| table(&columns, &changes.iter().map(row).collect_vec()))
}

/// One row of the table that ends a batch.
pub struct Verdict {
    name: String,
    removed: String,
    /// The share of its alpha that the usual channel lost.
    alpha: Option<f64>,
    pub doubts: Vec<String>,
    failed: bool,
}

impl Verdict {
    pub fn failed(name: String) -> Self {
        Self {
            name,
            removed: String::new(),
            alpha: None,
            doubts: vec!["failed".to_owned()],
            failed: true,
        }
    }

    /// That of the recording of this `name`, whose `model` has the warnings of the run.
    pub fn of(name: String, model: &Model, done: &Provenance) -> Self {
        let alphas = done.change.iter().map(|change| change.bands[2]);
        let alpha = alphas.sorted_by(f64::total_cmp).nth(done.change.len() / 2);
        let mut doubts = Vec::from_iter(
            model
                .warnings
                .iter()
                .map(|warning| warning.code().replace('_', " "))
                .unique(),
        );
        let is_unsure = |removal: &&Removal| {
            let confidence = model.sources[removal.source].confidence;
            removal.label == Some(Label::Eye)
                && confidence.is_some_and(|confidence| confidence < UNSURE)
        };
        let unsure = done
            .removed
            .iter()
            .filter(is_unsure)
            .map(|removal| removal.source + 1)
            .collect_vec();
        if !unsure.is_empty() {
            doubts.push(format!("unsure of {}", numbered("source", unsure.iter())));
        }
        if alpha.is_some_and(|alpha| alpha > MUCH_ALPHA) {
            doubts.push("much alpha taken".to_owned());
        }
        let mut kinds = done
            .removed
            .iter()
            .filter_map(|removal| removal.label)
            .collect_vec();
        for treatment in &done.treatments {
            kinds.push(treatment.label());
            if let Treatment::Repair { channel } = treatment {
                doubts.push(format!("{channel} dead"));
            }
        }
        let removed = match (kinds.is_empty(), done.removed.len()) {
            (false, _) => kinds.into_iter().sorted().dedup().join(", "),
            (true, 0) => "nothing".to_owned(),
            (true, count) => counted(count, "source"),
        };
        Self {
            name,
            removed,
            alpha,
            doubts,
            failed: false,
        }
    }

    /// The table of `all`, the most doubtful first.
    pub fn table(mut all: Vec<Self>) -> String {
        let doubt = |verdict: &Self| {
            (
                verdict.failed,
                verdict.doubts.len(),
                verdict.alpha.map(f64::to_bits),
            )
        };
        all.sort_by_key(|verdict| std::cmp::Reverse(doubt(verdict)));
        let columns = [
            ("recording", Align::Left),
            ("removed", Align::Left),
            ("alpha taken", Align::Right),
            ("doubts", Align::Left),
        ];
        let row = |verdict: Self| {
            let alpha = verdict.alpha.map_or(String::new(), percent);
            vec![
                verdict.name,
                verdict.removed,
                alpha,
                verdict.doubts.join(", "),
            ]
        };
        table(&columns, &all.into_iter().map(row).collect_vec())
    }
}
