//! Pairs the output of an operator that lags with the chunks that it came from.

use std::collections::VecDeque;

use anyhow::Result;

use super::recording::{check_finite, complete_frames};
use crate::formats::Chunk;
use crate::recording::{Block, Stream};

/// A stream, the chunks that wait for their sources, and the sources that wait for a whole chunk.
pub struct Lag {
    stream: Box<dyn Stream>,
    /// Each chunk, with whether each of its frames has all its values.
    waiting: VecDeque<(Chunk, Vec<bool>)>,
    made: Vec<Vec<f32>>,
    output: Block,
    /// The last value of each channel.
    last: Vec<f32>,
}

impl Lag {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self {
            stream,
            waiting: VecDeque::new(),
            made: Vec::new(),
            output: Block::default(),
            last: Vec::new(),
        }
    }

    /// Takes a chunk and its samples, and returns the chunks whose sources are now complete.
    pub fn push(
        &mut self,
        chunk: &Chunk,
        input: &mut Block,
        gaps: bool,
    ) -> Result<Vec<(Chunk, Block)>> {
        let mut complete = vec![true; input.frames()];
        if gaps && !self.stream.fills_gaps() {
            complete = complete_frames(input);
        }
        self.last.resize(input.channels(), 0.0);
        for (row, last) in input.rows_mut().zip(&mut self.last) {
            // A NaN would spread over the whole of the stream's memory, and on a channel that has
            // drifted, so would the step to zero.
            for value in row.iter_mut().take_while(|_| gaps) {
                *last = if value.is_nan() { *last } else { *value };
                *value = *last;
            }
            *last = row.last().copied().unwrap_or(*last);
        }
        if input.frames() > 0 {
            self.waiting.push_back((chunk.clone(), complete));
        }
        self.stream.push(input, &mut self.output);
        self.release()
    }

    /// The remaining chunks.
    pub fn finish(mut self) -> Result<Vec<(Chunk, Block)>> {
        self.stream.finish(&mut self.output);
        self.release()
    }

    fn release(&mut self) -> Result<Vec<(Chunk, Block)>> {
        check_finite(&self.output, || vec![true; self.output.frames()])?;
        self.made
            .resize(self.made.len().max(self.output.channels()), Vec::new());
        for (made, row) in self.made.iter_mut().zip(self.output.rows()) {
            made.extend_from_slice(row);
        }
        let (mut ready, mut taken) = (Vec::new(), 0);
        let made = self.made.first().map_or(0, Vec::len);
        while self
            .waiting
            .front()
            .is_some_and(|(_, frames)| taken + frames.len() <= made)
            && let Some((chunk, complete)) = self.waiting.pop_front()
        {
            let rows: Vec<&[f32]> = self
                .made
                .iter()
                .map(|row| &row[taken..][..complete.len()])
                .collect();
            let mut block = Block::from_rows(&rows);
            for frame in (0..complete.len()).filter(|&frame| !complete[frame]) {
                block.rows_mut().for_each(|row| row[frame] = f32::NAN);
            }
            taken += complete.len();
            ready.push((chunk, block));
        }
        for row in &mut self.made {
            row.drain(..taken);
        }
        Ok(ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Doubles one channel, three frames late.
    struct Late(Vec<f32>);

    impl Stream for Late {
        fn push(&mut self, input: &Block, output: &mut Block) {
            self.0.extend(input.row(0).iter().map(|value| 2.0 * value));
            let ready: Vec<f32> = self.0.drain(..self.0.len().saturating_sub(3)).collect();
            *output = Block::from_rows(&[ready]);
        }

        fn finish(&mut self, output: &mut Block) {
            *output = Block::from_rows(&[&self.0]);
        }
    }

    #[test]
    fn each_chunk_comes_back_with_its_own_frames_and_gaps() {
        let mut lag = Lag::new(Box::new(Late(Vec::new())));
        let mut done = Vec::new();
        for (position, row) in (0..).zip([&[1.0, 2.0][..], &[f32::NAN], &[4.0, 5.0, 6.0, 7.0]]) {
            let chunk = Chunk {
                bytes: Vec::new(),
                position,
            };
            done.extend(
                lag.push(&chunk, &mut Block::from_rows(&[row]), position == 1)
                    .unwrap(),
            );
        }
        assert_eq!(done.len(), 2);
        done.extend(lag.finish().unwrap());
        let shown: Vec<_> = done
            .iter()
            .map(|(chunk, block)| format!("{} {:?}", chunk.position, block.row(0)))
            .collect();
        assert_eq!(
            shown,
            ["0 [2.0, 4.0]", "1 [NaN]", "2 [8.0, 10.0, 12.0, 14.0]"]
        );
    }
}
