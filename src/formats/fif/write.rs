//! The sources of a FIF recording as a raw FIF file, with its triggers and annotations.

use std::io;

use super::tags::{self, FLOAT, Tags, block, kind};
use crate::formats::floats::Floats;
use crate::formats::{Chunk, Encoder, Layout, Sample};
use crate::recording::{Block, Event, Finding};

/// `first` is the number of the first frame, which MNE's events count from.
pub fn encoder<'a>(layout: Layout<'a>, first: i64) -> io::Result<Box<dyn Encoder + 'a>> {
    let (floats, first) = (Floats::new(layout)?, first.try_into().unwrap_or(0));
    Ok(Box::new(Writer { floats, first }))
}

struct Writer<'a> {
    floats: Floats<'a>,
    first: i32,
}

impl Encoder for Writer<'_> {
    fn header(&self, _: Option<u64>) -> io::Result<Vec<u8>> {
        let rate = self.floats.rate;
        let events = self.floats.layout.events().into_iter().map(|event| Event {
            onset: (event.onset + f64::from(self.first)) / rate,
            duration: event.duration / rate,
            ..event
        });
        let mut tags = Tags::start();
        tags.open(block::MEAS).info(&self.floats.channels, rate);
        tags.annotations(&Vec::from_iter(events));
        tags.open(block::RAW_DATA)
            .int(kind::FIRST_SAMPLE, self.first);
        Ok(tags.0)
    }

    fn encode(&self, chunk: &Chunk, sources: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.floats.singles(chunk, sources, bytes)?;
        tags::swap(bytes, Sample::F32);
        bytes.splice(..0, tags::header(kind::DATA_BUFFER, FLOAT, bytes.len(), 0));
        Ok(())
    }

    fn trailer(&self, _: u64) -> Vec<u8> {
        Tags::default()
            .close(block::RAW_DATA)
            .close(block::MEAS)
            .end()
    }

    fn findings(&self) -> Vec<Finding> {
        self.floats.findings()
    }
}
