//! A model applied to the samples that a fit sees.

use super::Model;
use crate::recording::filter::HighPass;
use crate::recording::{Block, Operator, ReadError, Signals, Stream};

/// Moves blocks from the origin of some signals to that of a model.
pub struct Shift(Vec<f32>);

impl Shift {
    pub fn new(signals: &dyn Signals, origin: &[f64]) -> Self {
        let origins = signals.origin().iter().zip(origin);
        Self(origins.map(|(from, to)| (from - to) as f32).collect())
    }

    pub fn apply(&self, block: &Block, shifted: &mut Block) {
        shifted.reshape(block.channels(), block.frames());
        shifted.start = block.start;
        for ((to, from), shift) in shifted.rows_mut().zip(block.rows()).zip(&self.0) {
            to.iter_mut()
                .zip(from)
                .for_each(|(to, from)| *to = from + shift);
        }
    }
}

/// Shows `visit` what `operator` makes of `signals` less `origin`, block by block and in order.
pub fn each_block(
    signals: &dyn Signals,
    origin: &[f64],
    mut operator: Operator,
    mut visit: impl FnMut(&Block),
) -> Result<(), ReadError> {
    let shift = Shift::new(signals, origin);
    let (mut input, mut output) = (Block::default(), Block::default());
    let mut show = |output: &Block| {
        // A stream may have nothing ready.
        if output.frames() > 0 {
            visit(output);
        }
    };
    signals.in_order(|block| {
        shift.apply(block, &mut input);
        operator.push(&input, &mut output);
        show(&output);
    })?;
    operator.finish(&mut output);
    show(&output);
    Ok(())
}

/// Makes signals look as they did to the fit of a model: without its glitches and its drift.
pub struct AsFitted<'a> {
    glitches: &'a [u64],
    filter: Option<HighPass>,
    /// The last value of each row, which stands in for a glitch.
    held: Vec<f32>,
}

impl<'a> AsFitted<'a> {
    pub fn new(model: &'a Model) -> Self {
        let glitches = model.notes.iter().find(|note| note.code == "glitches");
        Self {
            glitches: glitches.map_or(&[], |note| &note.frames),
            filter: model.highpass().map(HighPass::new),
            held: Vec::new(),
        }
    }

    /// Changes the next block, whose `start` is its frame in the recording.
    pub fn apply(&mut self, block: &mut Block) {
        let span = block.start..block.start + block.frames() as u64;
        let ahead = &self.glitches[self.glitches.partition_point(|&frame| frame < span.start)..];
        self.held.resize(block.channels(), 0.0);
        for (row, held) in block.rows_mut().zip(&mut self.held) {
            for frame in ahead.iter().take_while(|frame| span.contains(frame)) {
                let at = (frame - span.start) as usize;
                row[at] = *row[..at].last().unwrap_or(held);
            }
            *held = *row.last().unwrap_or(held);
        }
        if let Some(filter) = &mut self.filter {
            filter.apply(block);
        }
    }
}
