//! Events as the cells of a table: `blink for 1.25 s | go`.

use std::collections::BTreeMap;

use super::escape_formula;
use crate::recording::Event;

/// The name of the column.
pub const EVENTS: &str = "events";

/// The cell of each of `frames` that has any of `events`, whose times are in frames.
pub fn by_frame(events: &[Event], frames: u64, rate: f64) -> BTreeMap<u64, String> {
    let mut cells = BTreeMap::<u64, String>::new();
    for event in events {
        let frame = (event.onset.round() as u64).min(frames.saturating_sub(1));
        let cell = cells.entry(frame).or_default();
        *cell += if cell.is_empty() { "" } else { " | " };
        *cell += &escape_formula(&event.text);
        cell.extend((event.duration > 1.0).then(|| format!(" for {} s", event.duration / rate)));
    }
    cells
}

/// The events in a `cell` at `onset`. Those that state no duration have the `usual` one.
pub fn parse(cell: &str, onset: f64, usual: f64) -> impl Iterator<Item = Event> {
    cell.split(" | ").map(move |text| {
        let stated = text.strip_suffix(" s").and_then(|text| {
            let (text, seconds) = text.rsplit_once(" for ")?;
            Some((
                text,
                seconds
                    .parse()
                    .ok()
                    .filter(|seconds| (0.0..1e12).contains(seconds))?,
            ))
        });
        let (text, duration) = stated.unwrap_or((text, usual));
        Event {
            onset,
            duration,
            text: text.to_owned(),
        }
    })
}
