//! A model applied to the samples that a fit sees.

use super::Model;
use crate::dsp::filter::HighPass;
use crate::recording::{Block, Operator, ReadError, Signals, Stream, glitches};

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
#[derive(Clone)]
pub struct AsFitted {
    /// The glitches to come, counted in the frames of the signals from the next one on.
    glitches: Vec<usize>,
    filter: Option<HighPass>,
    /// The last value of each row, which stands in for a glitch.
    held: Vec<f32>,
}

impl AsFitted {
    /// For blocks that follow one another through all the frames of `signals`.
    pub fn new(model: &Model, signals: &dyn Signals) -> Result<Self, ReadError> {
        let (positions, mut glitches, mut before) = (glitches(&model.notes), Vec::new(), 0);
        if !positions.is_empty() {
            signals.in_order(|block| {
                glitches.extend(
                    block
                        .frames_at(positions)
                        .iter()
                        .map(|frame| before + frame),
                );
                before += block.frames();
            })?;
        }
        Ok(Self {
            glitches,
            filter: model.highpass.map(HighPass::new),
            held: Vec::new(),
        })
    }

    /// Changes the next block, whose `start` is its frame in the recording.
    pub fn apply(&mut self, block: &mut Block) {
        let frames = block.frames();
        let here = Vec::from_iter(self.glitches.extract_if(.., |frame| *frame < frames));
        self.glitches.iter_mut().for_each(|frame| *frame -= frames);
        self.held.resize(block.channels(), 0.0);
        for (row, held) in block.rows_mut().zip(&mut self.held) {
            for &frame in &here {
                row[frame] = *row[..frame].last().unwrap_or(held);
            }
            *held = *row.last().unwrap_or(held);
        }
        if let Some(filter) = &mut self.filter {
            filter.apply(block);
        }
    }
}
