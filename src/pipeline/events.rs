//! The pauses and events that an output gets from its input.

use anyhow::{Context, Result};
use csv::ByteRecord;

use super::Recording;
use super::relay::Stage;
use crate::formats::{Carried, Content, Format, MAX_EVENTS, Pauses, Values, event_cells};
use crate::recording::{Event, Progress, Role, Timeline};

/// So many can be events, however short the table.
const FEW_EVENTS: u64 = 100;

/// Runs of one word in a column, in frames.
#[derive(Clone, Default)]
struct Runs(Vec<Event>);

impl Runs {
    fn add(&mut self, frame: u64, cell: &[u8]) {
        let text = String::from_utf8_lossy(cell.trim_ascii());
        match self.0.last_mut() {
            _ if text.is_empty() || text == "0" => {}
            Some(last) if last.text == text && last.onset + last.duration == frame as f64 => {
                last.duration += 1.0;
            }
            _ => self.0.push(Event {
                onset: frame as f64,
                duration: 1.0,
                text: text.into_owned(),
            }),
        }
    }
}

/// What an output must know of a recording before its first frame.
pub struct Outline {
    pub frames: u64,
    pub timeline: Timeline,
    /// The channels whose words are among the events.
    pub worded: Vec<usize>,
}

impl Outline {
    pub fn carried(&self) -> Carried<'_> {
        Carried {
            timeline: Some(&self.timeline),
            worded: &self.worded,
            ..Carried::default()
        }
    }
}

impl Recording {
    /// Its outline, if an output in `format` needs them and this is not a pipe.
    /// The words in a table are its events.
    pub(super) fn outline(
        &self,
        format: Format,
        progress: &dyn Progress,
    ) -> Result<Option<Outline>> {
        // Otherwise they pass through as a channel, or have no place.
        let is_needed = match (self.format.content, format.content) {
            (Content::Records { .. }, Content::Records { .. }) => false,
            (_, Content::Annotated | Content::Records { .. }) => true,
            (Content::Annotated, Content::Table) => true,
            _ => false,
        };
        if !is_needed || !self.is_stored() {
            return Ok(None);
        }
        let channels = &self.description.channels;
        let has_words = |&at: &usize| {
            matches!(channels[at].role, Role::Marker | Role::Text) && !self.decoder.is_numeric(at)
        };
        let mut worded = Vec::from_iter((0..channels.len()).filter(has_words));
        if !self.format.is_table() || self.joined.is_some() {
            let timeline = self.timeline(Pauses::default())?;
            return Ok(self.length(progress)?.map(|frames| Outline {
                frames,
                timeline,
                worded,
            }));
        }
        let stage = Stage::new((
            0,
            Pauses::default(),
            vec![Some(Runs::default()); worded.len()],
        ));
        self.stream(|chunk, turn, (values, cells): &mut (Values, ByteRecord)| {
            let read = self.decoder.values(chunk, &[], values);
            read.and_then(|()| self.decoder.cells(chunk, &worded, cells))
                .with_context(|| self.name.clone())?;
            turn.in_order(&stage, |(frames, pauses, columns)| {
                pauses.extend(&values.stamps);
                for (index, cell) in cells.iter().enumerate().filter(|_| !worded.is_empty()) {
                    if let Some(runs) = &mut columns[index % worded.len()] {
                        runs.add(*frames + (index / worded.len()) as u64, cell);
                    }
                }
                *frames += values.frames() as u64;
                for column in columns {
                    column.take_if(|runs| runs.0.len() > MAX_EVENTS / worded.len());
                }
                Ok(())
            })
        })?;
        let (frames, pauses, mut columns) = stage.into_inner();
        // Words that change on most rows are names or dates, and mark nothing.
        for column in &mut columns {
            column.take_if(|runs| runs.0.len() as u64 > FEW_EVENTS.max(frames / 2));
        }
        let mut are_events = columns.iter().map(Option::is_some);
        worded.retain(|_| are_events.next() == Some(true));
        let (mut timeline, rate) = (
            self.timeline(pauses)?,
            self.description.sample_rate.unwrap_or(1.0),
        );
        let events = columns
            .iter()
            .flatten()
            .flat_map(|runs| &runs.0)
            .flat_map(|run| {
                let onset = timeline.seconds(run.onset as u64, rate);
                let last = timeline.seconds((run.onset + run.duration) as u64 - 1, rate);
                // A word in one row marks an instant.
                let duration = if last > onset {
                    last - onset + 1.0 / rate
                } else {
                    0.0
                };
                event_cells::parse(&run.text, onset, duration)
            });
        timeline.events = events.collect();
        Ok(Some(Outline {
            frames,
            timeline,
            worded,
        }))
    }
}
