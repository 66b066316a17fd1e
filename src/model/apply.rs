//! A model applied to the samples that a fit sees.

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
