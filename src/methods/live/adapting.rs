//! A stream without lag, whose work is replaced by each new lesson.

use std::collections::VecDeque;

use itertools::Itertools;

use super::tutor::{Learner, Tutor};
use crate::recording::{Block, Stream};

/// Work that answers each frame at once, however the frames are cut.
pub trait Response: Send {
    /// The output for the next `frames`. Those that are not `valid` are dropouts.
    fn respond(&mut self, frames: &Block, valid: &[bool]) -> Block;
}

/// When fits happen, in frames.
#[derive(Clone, Copy)]
pub struct Schedule {
    /// A fit sees so much of the past, and needs the `least` of it.
    pub window: usize,
    pub least: usize,
    /// A fit begins with each period, and takes over half way through it.
    pub half_period: u64,
    /// It first hears so much of the past, and then fades in, within half a period.
    pub rehearsal: usize,
    pub fade: u64,
}

pub struct Adapting<L: Learner> {
    tutor: Tutor<L>,
    schedule: Schedule,
    /// The last valid frames of each channel.
    past: Vec<VecDeque<f32>>,
    /// Whether they have changed since a fit began.
    is_new: bool,
    current: L::Lesson,
    /// The lesson before it, while that fades out.
    fading: Option<L::Lesson>,
    taken: u64,
}

impl<L: Learner<Past = Block, Lesson: Response>> Adapting<L> {
    /// The stream of so many `channels`, which starts with the `first` lesson.
    pub fn stream(
        tutor: Tutor<L>,
        schedule: Schedule,
        channels: usize,
        first: L::Lesson,
    ) -> Box<dyn Stream> {
        Box::new(Self {
            tutor,
            schedule,
            past: vec![VecDeque::new(); channels],
            is_new: false,
            current: first,
            fading: None,
            taken: 0,
        })
    }

    /// Keeps a `frame` of `piece`, unless it is a dropout, in which every channel is zero or frozen.
    fn keep(&mut self, piece: &Block, frame: usize) -> bool {
        let values = || piece.rows().map(|row| row[frame]);
        let is_frozen = values()
            .zip(&self.past)
            .all(|(x, past)| past.back() == Some(&x));
        if is_frozen || values().all(|x| x == 0.0) || values().any(f32::is_nan) {
            return false;
        }
        self.is_new = true;
        for (past, value) in self.past.iter_mut().zip(values()) {
            if past.len() == self.schedule.window {
                past.pop_front();
            }
            past.push_back(value);
        }
        true
    }

    /// Up to `frames` of the past.
    fn recent(&mut self, frames: usize) -> Block {
        let rows = self.past.iter_mut().map(|past| &*past.make_contiguous());
        Block::from_rows(
            &rows
                .map(|row| &row[row.len().saturating_sub(frames)..])
                .collect_vec(),
        )
    }

    fn turn(&mut self) {
        self.fading = None;
        if !self.taken.is_multiple_of(2 * self.schedule.half_period) {
            let Some(mut lesson) = self.tutor.collect(self.taken) else {
                return;
            };
            let heard = self.recent(self.schedule.rehearsal);
            lesson.respond(&heard, &vec![true; heard.frames()]);
            self.fading = Some(std::mem::replace(&mut self.current, lesson));
        } else if self.past[0].len() >= self.schedule.least && std::mem::take(&mut self.is_new) {
            let past = self.recent(usize::MAX);
            self.tutor.begin(past);
        }
    }
}

impl<L: Learner<Past = Block, Lesson: Response>> Stream for Adapting<L> {
    fn push(&mut self, input: &Block, output: &mut Block) {
        let (
            Schedule {
                half_period, fade, ..
            },
            mut made,
            mut done,
        ) = (self.schedule, Vec::new(), 0);
        while done < input.frames() {
            let phase = self.taken % half_period;
            if phase == 0 {
                self.turn();
            }
            let piece = input.part(done..input.frames().min(done + (half_period - phase) as usize));
            let valid = (0..piece.frames())
                .map(|frame| self.keep(&piece, frame))
                .collect_vec();
            let mut answer = self.current.respond(&piece, &valid);
            if let Some(fading) = self.fading.as_mut().filter(|_| phase < fade) {
                for (new, old) in answer.rows_mut().zip(fading.respond(&piece, &valid).rows()) {
                    for ((new, old), phase) in new.iter_mut().zip(old).zip(phase..fade) {
                        *new = old + (*new - old) * (phase as f32 / fade as f32);
                    }
                }
            }
            made.push(answer);
            (done, self.taken) = (done + piece.frames(), self.taken + piece.frames() as u64);
        }
        *output = Block::joined(&made);
        output.start = input.start;
    }

    fn finish(&mut self, output: &mut Block) {
        output.truncate(0);
    }
}
