//! The flags that say which sources `clean` takes.

use std::ops::RangeInclusive;

use clap::Args;

use crate::model::{Choice, Label};

#[derive(Args)]
#[command(next_help_heading = "Sources")]
pub struct ChoiceArgs {
    /// What to take out: eye,muscle,heart,line,channel, sources such as 1,3 or 2-4, or `none`
    ///
    /// Sources are numbered as `separate` does. With no choice, EEG loses all five kinds of
    /// artefact. Only heart and line can be found without named electrodes.
    #[arg(long, value_name = "LIST", value_parser = labels_and_numbers)]
    remove: Option<(Vec<Label>, Numbers)>,

    /// Take out what follows these channels, such as Fp1,ECG
    ///
    /// The channels need not be part of the fit, nor have its sample rate.
    #[arg(long, value_name = "CHANNELS")]
    like: Option<String>,

    /// Take out all sources but these
    #[arg(
        long,
        value_name = "LIST",
        value_parser = numbers,
        conflicts_with_all = ["remove", "like"]
    )]
    keep: Option<Numbers>,

    /// Subtract the whole of each source, and not just its artefact
    ///
    /// By default a source such as blinks leaves its steady background, which is brain signal.
    /// Steady sources with no label, sound, and what --keep does not keep always go whole.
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

fn labels_and_numbers(text: &str) -> Result<(Vec<Label>, Numbers), String> {
    let (mut labels, mut rest) = (Vec::new(), Vec::new());
    for item in text.split(',') {
        let is_named = |label: &Label| item.trim().eq_ignore_ascii_case(label.name());
        match Label::ALL.into_iter().find(is_named) {
            Some(label) => labels.push(label),
            None => rest.push(item),
        }
    }
    let names = Label::ALL.map(Label::name).join(", ");
    let numbers =
        numbers(&rest.join(",")).map_err(|error| format!("{error}, or labels: {names}"))?;
    Ok((labels, numbers))
}

impl ChoiceArgs {
    /// Whether no source is to go, whatever the sources are.
    pub fn is_nothing(&self) -> bool {
        let is_empty =
            |(labels, numbers): &(Vec<_>, Numbers)| labels.is_empty() && numbers.0.is_empty();
        self.like.is_none() && self.remove.as_ref().is_some_and(is_empty)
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
            remove: self
                .remove
                .as_ref()
                .map_or(Vec::new(), |list| indices(&list.1)),
            labels: self
                .remove
                .as_ref()
                .map_or(Vec::new(), |list| list.0.clone()),
            like: self.like.clone(),
            keep: self.keep.as_ref().map(indices),
            whole: self.whole,
        }
    }
}
