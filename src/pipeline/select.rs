//! Which channels of a recording are used: those that the user lists, or that a model reads.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::Recording;
use crate::formats::montage;
use crate::model::Model;
use crate::recording::electrodes::named_by;
use crate::recording::{Channel, ChannelType, Finding, Remedy, Role};
use crate::wording;

/// Rates that are measured from time stamps differ by this much between runs of one device.
const RATE_TOLERANCE: f64 = 0.02;

/// Makes the channels of all `recordings` those of the first, or says how they differ.
pub fn pool(recordings: &mut [Recording]) -> Result<()> {
    let [first, others @ ..] = recordings else {
        return Ok(());
    };
    let names = first.names();
    for other in others {
        other.align(
            &first.name,
            &names,
            first.description.named && other.description.named,
        )?;
        other.match_rate(&first.name, first.description.sample_rate)?;
    }
    Ok(())
}

impl Recording {
    /// Uses the channels of a comma-separated `list` of names, globs, numbers and ranges, less
    /// any after a `!`.
    pub fn select(&mut self, list: &str) -> Result<()> {
        let chosen = find(&self.description.channels, &self.description.fitted(), list);
        let chosen = chosen.with_context(|| self.name.clone())?;
        self.choose(chosen);
        self.picked = true;
        Ok(())
    }

    /// Gives its channels their positions in the montage file at `path`.
    pub fn place(&mut self, path: &Path) -> Result<()> {
        let file = path.display().to_string();
        let montage = montage::read(path).with_context(|| format!("cannot read {file}"))?;
        let by_name: HashMap<_, _> = montage
            .iter()
            .map(|(name, at)| (plain(name), *at))
            .collect();
        let by_electrode = montage
            .iter()
            .map(|(name, at)| Some((named_by(name)?, *at)));
        let by_electrode: HashMap<_, _> = by_electrode.flatten().collect();
        let (mut placed, mut missing) = (0, Vec::new());
        let channels = self.description.channels.iter_mut();
        for channel in channels.filter(|channel| channel.role == Role::Signal) {
            let found = by_name.get(&plain(&channel.name));
            match found.or_else(|| by_electrode.get(&named_by(&channel.name)?)) {
                Some(&position) => {
                    channel.sensor.position = Some(position);
                    if channel.sensor.kind.is_none() && channel.kind() == ChannelType::Misc {
                        channel.sensor.kind = Some(ChannelType::Eeg);
                    }
                    placed += 1;
                }
                None if channel.kind() == ChannelType::Eeg => missing.push(channel.name.clone()),
                None => {}
            }
        }
        ensure!(
            placed > 0,
            "{file} names no channel of {}. It has {}, and the recording has {}",
            self.name,
            wording::list(montage.iter().map(|(name, _)| name)),
            wording::list(self.names())
        );
        if !missing.is_empty() {
            self.findings.push(Finding::NotInMontage { missing });
        }
        Ok(())
    }

    /// The channels of a comma-separated `list`, which need not be in use nor have the recording's
    /// rate. A name may also be one word of a label, as `Fp1` is of `EEG Fp1-REF`.
    pub fn leads(&self, list: &str) -> Result<Vec<usize>> {
        let (channels, mut leads) = (&self.description.channels, Vec::new());
        for item in items(channels, list) {
            leads.extend(find_by_word(channels, item).with_context(|| self.name.clone())?);
        }
        for lead in leads.iter().map(|&index| &channels[index]) {
            if let Some(reason) = refusal(lead).filter(|_| lead.role != Role::OtherRate) {
                bail!(
                    "{}: {} {reason}, so no source can follow it",
                    self.name,
                    lead.name
                );
            }
        }
        Ok(leads.into_iter().unique().collect())
    }

    /// How many channels it has, if the user picked among them and they have no names.
    pub fn picked_from(&self) -> Option<usize> {
        (self.picked && !self.description.named).then_some(self.description.channels.len())
    }

    /// Uses the channels that `model` reads, or says how the two differ.
    pub fn match_model(&mut self, model: &Model) -> Result<()> {
        self.take_spellings(model);
        let own = self.names();
        let by_name = if self.description.named {
            model.named_channels
        } else {
            // Names by position or by file hold in a recording of the same shape.
            let same_shape = own.len() == model.picked_from.unwrap_or(model.channels.len());
            same_shape && !self.picked && model.channels.iter().all(|name| own.contains(name))
        };
        self.align("the model", &model.channels, by_name)?;
        if model.kind.separation().depends_on_rate() {
            self.match_rate("the model", model.sample_rate)?;
        }
        Ok(())
    }

    /// Calls channels as `model` does, if it knew them by position or with letters lost.
    fn take_spellings(&mut self, model: &Model) {
        let by_position = !model.named_channels && !self.description.named;
        for (channel, number) in self.description.channels.iter_mut().zip(1..) {
            let other = match by_position && model.picked_from.is_some() {
                true => format!("channel_{number}"),
                false => channel.name.replace(|c: char| !c.is_ascii(), "\u{fffd}"),
            };
            if model.channels.contains(&other) && !model.channels.contains(&channel.name) {
                channel.name = other;
            }
        }
    }

    fn match_rate(&self, owner: &str, rate: Option<f64>) -> Result<()> {
        if let Some((own, rate)) = self.description.sample_rate.zip(rate) {
            ensure!(
                (own / rate - 1.0).abs() <= RATE_TOLERANCE,
                "{} is sampled at {own} Hz, and {owner} at {rate} Hz. Resample it first",
                self.name
            );
        }
        Ok(())
    }

    /// Uses the channels that stand for `names`, which `owner` has: by name if both sides
    /// name theirs, and otherwise in order.
    fn align(&mut self, owner: &str, names: &[String], by_name: bool) -> Result<()> {
        let (name, channels) = (&self.name, &self.description.channels);
        let own = self.names();
        if by_name {
            // A signal can pass for a counter or a marker in one recording and not in another.
            let others = (0..channels.len()).filter(|&index| {
                !self.picked && !self.chosen.contains(&index) && refusal(&channels[index]).is_none()
            });
            let mut free: Vec<usize> = self.chosen.iter().copied().chain(others).collect();
            let (mut found, mut missing) = (Vec::new(), Vec::new());
            for wanted in names {
                match free
                    .iter()
                    .position(|&index| channels[index].name == *wanted)
                {
                    Some(place) => found.push(free.remove(place)),
                    None => missing.push(wanted),
                }
            }
            if missing.is_empty() {
                self.choose(found);
                return Ok(());
            }
            ensure!(
                self.picked && own.len() == names.len(),
                Remedy::SelectChannels.after(format!("{name} lacks {}, which {owner} has. Its channels are {}, which may be the same \
                     under other names", wording::list(&missing), wording::list(&own))));
            self.findings.push(Finding::RenamedChannels {
                own: own.clone(),
                taken_for: names.to_vec(),
            });
        }
        ensure!(
            own.len() == names.len(),
            Remedy::SelectChannels.after(format!(
                "{name} has {} channels, and {owner} has {}",
                own.len(),
                names.len()
            ))
        );
        Ok(())
    }

    fn choose(&mut self, chosen: Vec<usize>) {
        for &index in &chosen {
            self.description.channels[index].role = Role::Signal;
        }
        if chosen != self.chosen {
            self.parsed.clear();
        }
        self.chosen = chosen;
    }

    /// A note that names the channels which stay out, unless the user left them out.
    pub(super) fn left_out(&self) -> Option<Finding> {
        let aside = self.description.set_aside();
        let describe = |(index, channel): (usize, &Channel)| {
            let reason = match channel.role {
                Role::Signal if self.picked || self.chosen.contains(&index) => return None,
                Role::Signal => aside[index].unwrap_or("not in the model"),
                role => role.reason(),
            };
            Some((channel.name.clone(), reason.to_owned()))
        };
        let all = self.description.channels.iter().enumerate();
        let channels: Vec<_> = all.filter_map(describe).collect();
        (!channels.is_empty()).then_some(Finding::SkippedChannels { channels })
    }
}

/// Why `channel` can never be a signal. A counter or a marker can, if the user says so.
fn refusal(channel: &Channel) -> Option<&'static str> {
    match channel.role {
        Role::Time => Some("is a time column"),
        Role::Text => Some("holds text"),
        Role::OtherRate => Some("is sampled at another rate"),
        Role::Signal | Role::Index | Role::Marker | Role::Empty => None,
    }
}

/// The indices of the channels in `list`, in its order and each once. A list that only excludes
/// starts from the `usual` ones.
fn find(channels: &[Channel], usual: &[usize], list: &str) -> Result<Vec<usize>> {
    let is_name = |item: &str| channels.iter().any(|channel| channel.name == item);
    let (excluded, included): (Vec<&str>, Vec<&str>) =
        items(channels, list).partition(|item| item.starts_with('!') && !is_name(item));
    let mut chosen = if included.is_empty() {
        usual.to_vec()
    } else {
        Vec::new()
    };
    for item in included {
        for index in find_item(channels, item)? {
            if let Some(reason) = refusal(&channels[index]) {
                let (number, name) = (index + 1, &channels[index].name);
                let fault = format!("channel {number} ({name}) {reason}, so it cannot be used");
                bail!(Remedy::Inspect.after(fault));
            }
            if !chosen.contains(&index) {
                chosen.push(index);
            }
        }
    }
    for item in excluded {
        let unwanted = find_by_word(channels, item[1..].trim())?;
        chosen.retain(|index| !unwanted.contains(index));
    }
    ensure!(
        !chosen.is_empty(),
        Remedy::Inspect.after(format!("`{list}` leaves no channel"))
    );
    Ok(chosen)
}

/// As [`find_item`], but a name may also be one word of a label, as `Fp1` is of `EEG Fp1-REF`.
fn find_by_word(channels: &[Channel], item: &str) -> Result<Vec<usize>> {
    let has_word = |channel: &Channel| {
        let mut words = channel.name.split(|letter: char| !letter.is_alphanumeric());
        !item.is_empty() && words.any(|word| word.eq_ignore_ascii_case(item))
    };
    let by_word: Vec<usize> = channels.iter().positions(has_word).collect();
    match find_item(channels, item) {
        Err(_) if !by_word.is_empty() && range(item, 0).is_none() => Ok(by_word),
        found => found,
    }
}

/// EDF files pad their labels with dots, and differ in their capitals.
fn plain(name: &str) -> String {
    name.trim_end_matches('.').to_lowercase()
}

/// What stands between the commas of `list`, unless it is one channel's name.
fn items<'a>(channels: &[Channel], list: &'a str) -> impl Iterator<Item = &'a str> {
    let is_name = channels.iter().any(|channel| channel.name == list);
    list.split(move |letter| letter == ',' && !is_name)
        .map(str::trim)
}

fn find_item(channels: &[Channel], item: &str) -> Result<Vec<usize>> {
    let count = channels.len();
    if let Some((first, last)) = range(item, count) {
        ensure!(
            1 <= first && first <= last && last <= count,
            "there is no channel {item}: they are numbered from 1 to {count}"
        );
        return Ok((first - 1..last).collect());
    }
    let pattern = glob::Pattern::new(&plain(item)).ok();
    let globbed = |name: &str| {
        pattern
            .as_ref()
            .is_some_and(|glob| glob.matches(&plain(name)))
    };
    let rules: [&dyn Fn(&Channel) -> bool; 3] = [
        &|channel| channel.name == item,
        &|channel| plain(&channel.name) == plain(item),
        &|channel| channel.role == Role::Signal && globbed(&channel.name),
    ];
    let matches = rules.iter().map(|rule| {
        (0..count)
            .filter(|&index| rule(&channels[index]))
            .collect::<Vec<_>>()
    });
    matches
        .into_iter()
        .find(|found| !found.is_empty())
        .with_context(|| {
            let names: Vec<&String> = channels.iter().map(|channel| &channel.name).collect();
            format!(
                "no channel matches `{item}`. The channels are {}",
                wording::list(&names)
            )
        })
}

/// The ends of `3`, `2-9` or `2-`, which runs to `count`.
fn range(item: &str, count: usize) -> Option<(usize, usize)> {
    let (first, last) = item.split_once('-').unwrap_or((item, item));
    let last = if last.is_empty() {
        count
    } else {
        last.parse().ok()?
    };
    Some((first.parse().ok()?, last))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(list: &str) -> Result<Vec<usize>, String> {
        let names = ["time", "Fp1.", "Fp2.", "F7-T3", "x, y [g]", "Flag"];
        let roles = [
            Role::Time,
            Role::Signal,
            Role::Signal,
            Role::Signal,
            Role::Signal,
            Role::Marker,
        ];
        let channel = |(name, role): (&str, _)| Channel {
            name: name.into(),
            role,
            unit: None,
            sample_rate: None,
            sensor: Default::default(),
        };
        let channels: Vec<Channel> = names.into_iter().zip(roles).map(channel).collect();
        find(&channels, &[1, 2, 3, 4], list).map_err(|error| error.to_string())
    }

    #[test]
    fn channels_are_found_by_name_glob_number_and_range() {
        assert_eq!(pick("fp2, Fp1"), Ok(vec![2, 1]));
        assert_eq!(pick("F*"), Ok(vec![1, 2, 3]));
        assert_eq!(pick("F7-T3,2-4"), Ok(vec![3, 1, 2]));
        assert_eq!(pick("5-"), Ok(vec![4, 5]));
        assert_eq!(pick("x, y [g]"), Ok(vec![4]));
    }

    #[test]
    fn a_time_column_and_channels_that_are_not_there_are_refused() {
        assert!(pick("1-3").unwrap_err().contains("is a time column"));
        assert!(pick("Cz").unwrap_err().contains("Fp1., Fp2."));
        for list in ["0", "7", "4-2", "2-99999999999"] {
            assert!(pick(list).unwrap_err().contains("from 1 to 6"));
        }
    }
}
