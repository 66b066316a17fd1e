//! Work that needs a long stretch of signal at once, done on a stream.

use std::ops::Range;

use crate::recording::{Block, Stream};

/// Cuts a stream into cores, and shows each with a margin on both sides where there is one.
/// Where the windows fall does not depend on where the blocks were cut.
pub struct Windows {
    core: usize,
    margin: usize,
    /// The frames from the margin before the next core.
    rows: Vec<Vec<f32>>,
    /// How many of those are margin.
    behind: usize,
    /// The position of the first of them, once there has been input.
    start: Option<u64>,
}

impl Windows {
    /// The `margin` must be under half of the `core`.
    pub fn new(core: usize, margin: usize) -> Self {
        Self {
            core,
            margin,
            rows: Vec::new(),
            behind: 0,
            start: None,
        }
    }

    /// Takes the next frames, and shows `visit` each window that they complete, with its core.
    pub fn push(&mut self, input: &Block, mut visit: impl FnMut(&Block, Range<usize>)) {
        self.start.get_or_insert(input.start);
        self.rows.resize(input.channels(), Vec::new());
        for (row, more) in self.rows.iter_mut().zip(input.rows()) {
            row.extend_from_slice(more);
        }
        // Half a core more must follow, so that the last window is not a sliver.
        while self.waiting() >= self.behind + self.core + self.core / 2 {
            let core = self.behind..self.behind + self.core;
            let done = core.end - self.margin;
            visit(&self.window(core.end + self.margin), core);
            self.rows.iter_mut().for_each(|row| drop(row.drain(..done)));
            self.start = self.start.map(|start| start + done as u64);
            self.behind = self.margin;
        }
    }

    /// Shows `visit` the last window, if any frames are left.
    pub fn finish(&mut self, mut visit: impl FnMut(&Block, Range<usize>)) {
        if self.waiting() > self.behind {
            visit(&self.window(self.waiting()), self.behind..self.waiting());
        }
        self.rows.clear();
    }

    /// The stream that gives the cores of what `work` makes of each window.
    pub fn stream(self, work: impl Fn(&Block) -> Block + Send + 'static) -> Box<dyn Stream> {
        Box::new(Windowed(self, work))
    }

    fn waiting(&self) -> usize {
        self.rows.first().map_or(0, Vec::len)
    }

    fn window(&self, frames: usize) -> Block {
        let mut window =
            Block::from_rows(&Vec::from_iter(self.rows.iter().map(|row| &row[..frames])));
        window.start = self.start.unwrap_or(0);
        window
    }
}

struct Windowed<F>(Windows, F);

impl<F: Fn(&Block) -> Block + Send> Stream for Windowed<F> {
    fn push(&mut self, input: &Block, output: &mut Block) {
        let mut made = vec![Block::zeros(input.channels(), 0)];
        (self.0).push(input, |window, core| made.push(self.1(window).part(core)));
        *output = Block::joined(&made);
    }

    fn finish(&mut self, output: &mut Block) {
        output.truncate(0);
        (self.0).finish(|window, core| *output = self.1(window).part(core));
    }
}
