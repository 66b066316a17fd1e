//! The output of costly work over a whole recording, kept for the passes that need it again.

use std::sync::Arc;

use anyhow::Result;

use super::{Recording, beside};
use crate::formats::Values;
use crate::recording::{Block, Operator, Progress, Stream};

/// A stream that gives what was recorded, whatever its input.
#[derive(Clone)]
pub struct Replay {
    pub output: Arc<Block>,
    given: usize,
}

impl Replay {
    /// Runs `operator`, which has an output for each channel in use, over stored `recording`, if
    /// `memory` holds the result.
    pub fn record(
        recording: &Recording,
        origin: &[f64],
        operator: Operator,
        memory: u64,
        progress: &dyn Progress,
    ) -> Result<Option<Self>> {
        let a_frame = (size_of::<f32>() * origin.len()) as u64;
        let frames = recording.description.frames;
        let Some(frames) = frames.filter(|&frames| frames <= memory / a_frame) else {
            return Ok(None);
        };
        let (mut output, mut made) = (Block::zeros(origin.len(), frames as usize), 0);
        let mut keep = |block: &Block, _: &mut Values| {
            output.place(made, block);
            made += block.frames();
        };
        beside(recording, origin, operator, &[], progress, &mut keep)?;
        // The next pass marks the incomplete frames again.
        output.zero_missing();
        let output = Arc::new(output);
        Ok(Some(Self { output, given: 0 }))
    }
}

impl Stream for Replay {
    fn push(&mut self, input: &Block, output: &mut Block) {
        let frames = self.given..self.given + input.frames();
        self.given = frames.end;
        output.gather(&self.output, &[frames]);
    }

    fn finish(&mut self, output: &mut Block) {
        output.truncate(0);
    }
}
