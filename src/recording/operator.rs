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

    /// Whether its output holds in a frame that lacks a value, and is not missing there too.
    fn fills_gaps(&self) -> bool {
        false
    }
}

impl dyn Stream {
    /// This work, and then `second` on its output.
    pub fn then(self: Box<Self>, second: Box<dyn Stream>) -> Box<dyn Stream> {
        Box::new(Series(self, Block::default(), second))
    }
}

struct Series(Box<dyn Stream>, Block, Box<dyn Stream>);

impl Stream for Series {
    fn push(&mut self, input: &Block, output: &mut Block) {
        let Self(first, between, second) = self;
        first.push(input, between);
        second.push(between, output);
    }

    fn finish(&mut self, output: &mut Block) {
        let (Self(first, between, second), mut ends) = (self, <[Block; 2]>::default());
        first.finish(between);
        second.push(between, &mut ends[0]);
        second.finish(&mut ends[1]);
        *output = Block::joined(&ends);
        output.start = ends[0].start;
    }
}

/// Gives some channels of its input, held back, and then the output of a stream.
pub struct Beside {
    stream: Box<dyn Stream>,
    channels: Vec<usize>,
    waiting: Vec<Vec<f32>>,
    made: Block,
}

impl Beside {
    pub fn new(channels: Vec<usize>, stream: Box<dyn Stream>) -> Self {
        Self {
            stream,
            waiting: vec![Vec::new(); channels.len()],
            channels,
            made: Block::default(),
        }
    }

    fn release(&mut self, output: &mut Block) {
        let frames = self.made.frames();
        let held = self.waiting.iter().map(|row| &row[..frames]);
        *output = Block::from_rows(&Vec::from_iter(held.chain(self.made.rows())));
        output.start = self.made.start;
        for row in &mut self.waiting {
            row.drain(..frames);
        }
    }
}

impl Stream for Beside {
    fn push(&mut self, input: &Block, output: &mut Block) {
        for (waiting, &channel) in self.waiting.iter_mut().zip(&self.channels) {
            waiting.extend_from_slice(input.row(channel));
        }
        self.stream.push(input, &mut self.made);
        self.release(output);
    }

    fn finish(&mut self, output: &mut Block) {
        self.stream.finish(&mut self.made);
        self.release(output);
    }
}

/// Work of either shape.
pub enum Operator {
    Instant(Box<dyn Instant>),
    Stream(Box<dyn Stream>),
}

impl Operator {
    /// The same work, declared to [fill gaps](Stream::fills_gaps) if it is a stream.
    pub fn filling_gaps(self) -> Self {
        match self {
            Self::Stream(work) => Self::Stream(Box::new(Filling(work))),
            instant => instant,
        }
    }
}

struct Filling(Box<dyn Stream>);

impl Stream for Filling {
    fn push(&mut self, input: &Block, output: &mut Block) {
        self.0.push(input, output);
    }

    fn finish(&mut self, output: &mut Block) {
        self.0.finish(output);
    }

    fn fills_gaps(&self) -> bool {
        true
    }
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
