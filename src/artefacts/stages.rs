//! The plumbing of a correction: streams that lag by different amounts, kept in step.

use crate::recording::{Block, Instant, Operator, Projection, Stream};

/// Rows that fill at their own pace, and are emptied together.
#[derive(Default)]
struct Queue(Vec<Vec<f32>>);

impl Queue {
    fn push(&mut self, row: usize, values: &[f32]) {
        self.0.resize(self.0.len().max(row + 1), Vec::new());
        self.0[row].extend_from_slice(values);
    }

    /// Moves to `output` the frames that every row has, but no more than `most`.
    fn take(&mut self, most: usize, output: &mut Block) {
        let frames = self.0.iter().map(Vec::len).min().unwrap_or(0).min(most);
        output.reshape(self.0.len(), frames);
        for (to, from) in output.rows_mut().zip(&mut self.0) {
            to.copy_from_slice(from.drain(..frames).as_slice());
        }
    }
}

/// Sources, mixed straight back into channels.
pub struct Mixed {
    pub sources: Box<dyn Instant>,
    pub mixing: Projection,
}

impl Instant for Mixed {
    fn apply(&self, input: &Block, output: &mut Block) {
        let mut sources = Block::default();
        self.sources.apply(input, &mut sources);
        self.mixing.apply(&sources, output);
    }
}

/// Streams of one row, each fed by the one before.
pub struct Chain(Vec<Box<dyn Stream>>);

impl Chain {
    pub fn new(stages: Vec<Box<dyn Stream>>) -> Self {
        Self(stages)
    }

    /// What comes out for the next `values`, and if they are the `last`, all that is owed.
    pub fn run(&mut self, mut values: Vec<f32>, last: bool) -> Vec<f32> {
        let mut output = Block::default();
        for stage in &mut self.0 {
            stage.push(&Block::from_rows(&[&values]), &mut output);
            output.row(0).clone_into(&mut values);
            if last {
                stage.finish(&mut output);
                values.extend_from_slice(output.row(0));
            }
        }
        values
    }
}

/// Some sources, each less an offset and through its own chain, mixed back into channels.
pub struct Rows {
    sources: Operator,

    chains: Vec<(usize, f32, Chain)>,
    mixing: Projection,
    queue: Queue,
    block: Block,
    ready: Block,
}

impl Rows {
    pub fn new(sources: Operator, chains: Vec<(usize, f32, Chain)>, mixing: Projection) -> Self {
        Self {
            sources,
            chains,
            mixing,
            queue: Queue::default(),
            block: Block::default(),
            ready: Block::default(),
        }
    }

    /// Passes on the sources in `block`, which may be the `last`.
    fn mix(&mut self, last: bool, output: &mut Block) {
        for (row, (source, offset, chain)) in self.chains.iter_mut().enumerate() {
            let values = self.block.row(*source).iter().map(|x| x - *offset);
            self.queue.push(row, &chain.run(values.collect(), last));
        }
        self.queue.take(usize::MAX, &mut self.ready);
        self.mixing.apply(&self.ready, output);
    }
}

impl Stream for Rows {
    fn push(&mut self, input: &Block, output: &mut Block) {
        self.sources.push(input, &mut self.block);
        self.mix(false, output);
    }

    fn finish(&mut self, output: &mut Block) {
        self.sources.finish(&mut self.block);
        self.mix(true, output);
    }
}

/// The input less what a correction makes of it.
pub struct Remainder {
    correction: Operator,
    waiting: Queue,
    taken: Block,
    /// That of the next output frame, once there has been input.
    position: Option<u64>,
}

impl Remainder {
    pub fn of(correction: Operator) -> Operator {
        Operator::Stream(Box::new(Self {
            correction,
            waiting: Queue::default(),
            taken: Block::default(),
            position: None,
        }))
    }

    fn subtract(&mut self, output: &mut Block) {
        self.waiting.take(self.taken.frames(), output);
        output.subtract(&self.taken);
        output.start = self.position.unwrap_or(0);
        self.position = Some(output.start + output.frames() as u64);
    }
}

impl Stream for Remainder {
    fn push(&mut self, input: &Block, output: &mut Block) {
        self.position.get_or_insert(input.start);
        for (row, values) in input.rows().enumerate() {
            self.waiting.push(row, values);
        }
        self.correction.push(input, &mut self.taken);
        self.subtract(output);
    }

    fn finish(&mut self, output: &mut Block) {
        self.correction.finish(&mut self.taken);
        self.subtract(output);
    }
}
