//! Work on a whole recording that screening steers: faults spread nowhere, and joins hold.

use std::ops::Range;

use super::drift::cutoff;
use super::view::{cut, level};
use super::{Cause, Screening};
use crate::recording::{Block, Operator, Spans, Stream};

/// Whether a fault is too long to bridge: over a second, or what a high-pass filter remembers.
fn is_long(span: &Range<u64>, sample_rate: Option<f64>) -> bool {
    (span.end - span.start) as f64 * cutoff(sample_rate) > 1.0
}

impl Screening {
    /// The faults that are too long to bridge.
    pub(crate) fn unbridged(&self, sample_rate: Option<f64>) -> Spans {
        let faults = self.spans(Cause::is_fault);
        faults
            .iter()
            .filter(|span| is_long(span, sample_rate))
            .collect()
    }

    /// The work of `make` over every frame, begun afresh in each segment, which it sees less its
    /// offset. It gets the last valid frame in place of each fault. Its output is zero in
    /// dropouts, rests and long faults, where none could be trusted.
    pub(crate) fn bridged(
        &self,
        sample_rate: Option<f64>,
        make: impl Fn() -> Operator + Send + 'static,
    ) -> Operator {
        let faults = self.spans(Cause::is_fault);
        let long = self.unbridged(sample_rate);
        let frozen = self.spans(|cause| matches!(cause, Cause::Dropout | Cause::Rest));
        let voids: Spans = long.iter().chain(frozen.iter()).collect();
        let (joins, work) = (self.joins.clone(), make());
        if joins.is_empty() && faults.is_empty() && voids.is_empty() {
            return work;
        }
        let mut restarts = Vec::from_iter(long.iter().flat_map(|span| [span.start, span.end]));
        restarts.extend(&joins);
        restarts.sort_unstable();
        Operator::Stream(Box::new(Bridged {
            make: Box::new(make),
            levels: self.offsets.clone(),
            work,
            joins,
            restarts,
            faults,
            voids,
            held: Vec::new(),
            taken: 0,
            given: 0,
        }))
    }
}

struct Bridged {
    make: Box<dyn Fn() -> Operator + Send>,
    work: Operator,
    levels: Vec<Vec<f32>>,
    joins: Vec<u64>,
    restarts: Vec<u64>,
    faults: Spans,
    voids: Spans,
    /// The last frame that `work` was given, if it has had one.
    held: Vec<f32>,
    taken: u64,
    given: u64,
}

impl Bridged {
    /// Repeats the frame before each fault, or at a start the frame after it.
    fn hold(&mut self, block: &mut Block) {
        for fault in self.faults.in_block(self.taken, block.frames()) {
            for (channel, row) in block.rows_mut().enumerate() {
                let before = row[..fault.start].last().or(self.held.get(channel));
                let value = before.or(row.get(fault.end)).copied().unwrap_or(0.0);
                row[fault.clone()].fill(value);
            }
        }
        self.held = block.rows().filter_map(<[f32]>::last).copied().collect();
    }

    fn release(&mut self, output: &mut Block) {
        for void in self.voids.in_block(self.given, output.frames()) {
            output
                .rows_mut()
                .for_each(|row| row[void.clone()].fill(0.0));
        }
        output.start = self.given;
        self.given += output.frames() as u64;
    }
}

impl Stream for Bridged {
    fn push(&mut self, input: &Block, output: &mut Block) {
        let (mut piece, mut made) = (Block::default(), Vec::new());
        for (_, frames) in Vec::from_iter(cut(&self.restarts, self.taken, input.frames())) {
            if !self.held.is_empty() && self.restarts.binary_search(&self.taken).is_ok() {
                self.work.finish(output);
                made.push(output.clone());
                (self.work, self.held) = ((self.make)(), Vec::new());
            }
            piece.gather(input, &[frames]);
            piece.start = self.taken;
            if piece.frames() > 0 {
                level(&mut piece, self.taken, &self.joins, &self.levels);
                self.hold(&mut piece);
            }
            self.work.push(&piece, output);
            made.push(output.clone());
            self.taken += piece.frames() as u64;
        }
        *output = Block::joined(&made);
        self.release(output);
    }

    fn finish(&mut self, output: &mut Block) {
        self.work.finish(output);
        self.release(output);
    }
}
