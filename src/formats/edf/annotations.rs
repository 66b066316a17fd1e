//! The annotations of EDF+, as events or as cells for a table, and made from events.
//!
//! A record holds lists of the form `+onset[21 duration]20 text 20 ... 0`, in byte values. The
//! first list has an empty text, and its onset is the time at which the record starts.

use std::collections::BTreeMap;

use crate::formats::table::escape_formula;
use crate::recording::Event;

const DURATION_MARK: char = '\u{15}';
const TEXT_MARK: char = '\u{14}';

/// The onset in seconds, the duration as written, and the texts of each list in `bytes`.
fn lists(bytes: &[u8]) -> impl Iterator<Item = (f64, Option<String>, Vec<String>)> {
    let lists = bytes
        .split(|&byte| byte == 0)
        .filter(|list| !list.is_empty());
    lists.filter_map(|list| {
        let list = String::from_utf8_lossy(list);
        let mut parts = list.split(TEXT_MARK);
        let mut times = parts.next()?.split(DURATION_MARK);
        let onset = seconds(times.next()?)?;
        let texts = parts.filter(|text| !text.is_empty()).map(str::to_owned);
        Some((onset, times.next().map(str::to_owned), texts.collect()))
    })
}

fn seconds(text: &str) -> Option<f64> {
    text.parse().ok().filter(|time: &f64| time.is_finite())
}

/// The annotations in `bytes`, with onsets that count from `origin`.
pub fn events(bytes: &[u8], origin: f64) -> impl Iterator<Item = Event> {
    lists(bytes).flat_map(move |(onset, duration, texts)| {
        let duration = duration.as_deref().and_then(seconds).unwrap_or(0.0);
        texts.into_iter().map(move |text| Event {
            onset: onset - origin,
            duration: duration.max(0.0),
            text,
        })
    })
}

/// The time at which a record starts, from its first annotation signal.
pub fn record_start(bytes: &[u8]) -> Option<f64> {
    lists(bytes).next().map(|(onset, ..)| onset)
}

/// The text for each of a record's `frames` that has any.
///
/// An annotation may be stored in another record than that of its onset. It then stands at the
/// first frame, with its onset spelled out.
pub fn by_frame(bytes: &[u8], start: f64, duration: f64, frames: usize) -> BTreeMap<usize, String> {
    let mut cells = BTreeMap::<usize, String>::new();
    for (onset, length, texts) in lists(bytes).filter(|(.., texts)| !texts.is_empty()) {
        let place = ((onset - start) / duration * frames as f64).round();
        let frame = (0.0..=frames as f64)
            .contains(&place)
            .then(|| (place as usize).min(frames - 1));
        let cell = cells.entry(frame.unwrap_or(0)).or_default();
        *cell += if cell.is_empty() { "" } else { " | " };
        *cell += &escape_formula(&texts.join(" | "));
        cell.extend(frame.is_none().then(|| format!(" at {onset} s")));
        cell.extend(length.map(|length| format!(" for {length} s")));
    }
    cells
}

/// The annotation signal of a file that is made up.
pub struct Lists {
    /// What each record that has events holds after its start time.
    by_record: BTreeMap<u64, Vec<u8>>,
    /// The seconds that a record lasts.
    duration: f64,
    /// The bytes that a record needs.
    pub bytes: usize,
}

impl Lists {
    /// Enough for `+`, a start time and its marks.
    const START_BYTES: usize = 24;
    /// Every record has the room of the fullest, so events leave their own rather than pass this.
    const CROWDED: usize = 2048;

    /// For `events` whose times are in frames, in `records` of `frames` each.
    pub fn new(events: &[Event], records: u64, frames: usize, rate: f64, duration: f64) -> Self {
        let deal = |record: &dyn Fn(usize) -> u64| {
            let mut by_record = BTreeMap::<u64, Vec<u8>>::new();
            for (index, event) in events.iter().enumerate() {
                let [onset, length] =
                    [event.onset, event.duration].map(|frames| rounded(frames / rate));
                let length = (length > 0.0).then(|| format!("{DURATION_MARK}{length}"));
                let text = event.text.replace(char::is_control, " ");
                let list = format!(
                    "{onset:+}{}{TEXT_MARK}{text}{TEXT_MARK}\0",
                    length.unwrap_or_default()
                );
                let record = record(index).min(records.saturating_sub(1));
                by_record.entry(record).or_default().extend(list.bytes());
            }
            let bytes = Self::START_BYTES + by_record.values().map(Vec::len).max().unwrap_or(0);
            Self {
                by_record,
                duration,
                bytes,
            }
        };
        match deal(&|index| events[index].onset as u64 / frames as u64) {
            own if own.bytes <= Self::CROWDED => own,
            _ => deal(&|index| index as u64 * records / events.len() as u64),
        }
    }

    /// Appends the `room` bytes that they have in `record`.
    pub fn put(&self, record: u64, room: usize, bytes: &mut Vec<u8>) {
        let (end, start) = (bytes.len() + room, rounded(record as f64 * self.duration));
        bytes.extend(format!("+{start}{TEXT_MARK}{TEXT_MARK}\0").bytes());
        bytes.extend(self.by_record.get(&record).into_iter().flatten());
        bytes.resize(end, 0);
    }
}

/// To the 100 ns that EDFlib counts in.
fn rounded(seconds: f64) -> f64 {
    (seconds * 1e7).round() / 1e7
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotation_stands_at_its_onset_or_says_where_that_is() {
        let bytes = b"+2\x14\x14\0+2.5\x151.25\x14blink\x14\0+90\x14=late\x14\0\0\0";
        assert_eq!(record_start(bytes), Some(2.0));
        let expected = [
            (0, "'=late at 90 s".to_owned()),
            (50, "blink for 1.25 s".to_owned()),
        ];
        assert_eq!(by_frame(bytes, 2.0, 1.0, 100), expected.into());
    }
}
