//! The flags that say which sources `clean` takes, and the account of what it took.

use std::ops::RangeInclusive;

use clap::Args;
use itertools::Itertools;

use crate::pipeline::{Choice, Followed, Removal};
use crate::report::text::printable;

/// More removals than this are summed up in one line.
const MOST_LISTED: usize = 8;

#[derive(Args)]
#[command(next_help_heading = "Sources")]
pub struct ChoiceArgs {
    /// Sources to take out, numbered as `separate` does: 1,3 or 2-4, or `none`
    #[arg(long, value_name = "LIST", value_parser = numbers)]
    remove: Option<Numbers>,

    /// Take out the sources that follow these channels, such as Fp1 or EOG,ECG
    ///
    /// The channels need not be part of the fit, nor have its sample rate.
    #[arg(long, value_name = "CHANNELS")]
    pub like: Option<String>,

    /// Take out all sources but these
    #[arg(
        long,
        value_name = "LIST",
        value_parser = numbers,
        conflicts_with_all = ["remove", "like"]
    )]
    keep: Option<Numbers>,

    /// Subtract the whole of a source that comes in bursts, and not just the bursts
    ///
    /// By default a source such as blinks leaves its steady background, which is brain signal.
    /// Steady sources, sound, and what --keep does not keep always go whole.
    #[arg(long, hide_short_help = true)]
    whole: bool,
}

/// Source numbers, from 1.
#[derive(Clone)]
struct Numbers(Vec<RangeInclusive<usize>>);

fn numbers(text: &str) -> Result<Numbers, &'static str> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (1 <= first && first <= last).then_some(first..=last)
    };
    let ranges = match text {
        "" | "none" => Some(Vec::new()),
        _ => text.split(',').map(range).collect(),
    };
    ranges
        .map(Numbers)
        .ok_or("give source numbers from 1 up, such as 1,3 or 2-4")
}

impl ChoiceArgs {
    /// Whether no source is to go, whatever the sources are.
    pub fn is_nothing(&self) -> bool {
        self.like.is_none() && self.remove.as_ref().is_some_and(|list| list.0.is_empty())
    }

    /// The choice among `count` sources.
    pub fn among(&self, count: usize) -> Choice {
        // Of a range that runs past the sources, its end is enough to have it refused.
        let bounded = |range: &RangeInclusive<usize>| match *range.end() {
            end if end > count => end - 1..end,
            end => range.start() - 1..end,
        };
        let indices = |numbers: &Numbers| numbers.0.iter().flat_map(bounded).collect();
        Choice {
            automatic: self.remove.is_none() && self.like.is_none() && self.keep.is_none(),
            remove: self.remove.as_ref().map_or(Vec::new(), indices),
            like: self.like.clone(),
            keep: self.keep.as_ref().map(indices),
            whole: self.whole,
        }
    }
}

/// A line for each of `removals`: which source, why, and how much of it.
pub fn account(removals: &[Removal]) -> String {
    let is_plain = |removal: &Removal| removal.whole && removal.follows.is_empty();
    if removals.is_empty() {
        return "removed nothing".to_owned();
    }
    if removals.len() > MOST_LISTED && removals.iter().all(is_plain) {
        let numbers = removals.iter().map(|removal| removal.source + 1).join(", ");
        return format!("removed sources {numbers}: all of each");
    }
    let line = |removal: &Removal| {
        let followed = |followed: &Followed| {
            let channel = printable(&followed.channel, false);
            format!("{channel} (correlation {:.2})", followed.correlation)
        };
        let why = match &removal.follows[..] {
            [] => String::new(),
            follows => format!(
                ", which follows {}",
                follows.iter().map(followed).join(" and ")
            ),
        };
        let how = match removal.whole {
            true => "all of it",
            false => "its bursts, leaving its steady background (--whole takes that too)",
        };
        format!("removed source {}{why}: {how}", removal.source + 1)
    };
    removals.iter().map(line).join("\n")
}
