//! The two shapes of work that can be applied to a recording as it streams past.

use super::Block;

/// Work in which each output frame depends only on the same input frame.
///
/// The result must not depend on where the blocks are cut. A missing input value makes its
/// whole output frame missing.
pub trait Instant: Send + Sync {
    /// Reshapes and fills `output`.
    fn apply(&self, input: &Block, output: &mut Block);
}

/// Work with memory, which sees the blocks in order and may lag behind them.
///
/// The outputs, joined, are as long as the inputs and aligned with them, wherever the blocks
/// are cut.
pub trait Stream: Send {
    /// Takes the next frames, and reshapes and fills `output` with those that are now complete.
    fn push(&mut self, input: &Block, output: &mut Block);

    /// Reshapes and fills `output` with the frames still owed.
    fn finish(&mut self, output: &mut Block);
}

/// Work of either shape.
pub enum Operator {
    Instant(Box<dyn Instant>),
    Stream(Box<dyn Stream>),
}

/// Instant work is a stream that never lags.
impl Stream for Operator {
    fn push(&mut self, input: &Block, output: &mut Block) {
        match self {
            Self::Instant(work) => work.apply(input, output),
            Self::Stream(work) => work.push(input, output),
        }
    }

    fn finish(&mut self, output: &mut Block) {
        match self {
            Self::Instant(_) => output.truncate(0),
            Self::Stream(work) => work.finish(output),
        }
    }
}
