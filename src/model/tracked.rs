//! Sources that move: a model for each stretch of one recording, faded into one another.

use std::collections::VecDeque;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Kind, Separation, check_count};
use crate::recording::{Block, Operator, Spans, Stream};

/// The parameters of a tracked model. It goes by position, and its last stretch never ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tracked {
    pub mean: Vec<f64>,
    /// The length of the recording that was tracked.
    pub frames: u64,
    pub stretches: Vec<Stretch>,
}

/// Frames over which one model holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// The frame at which it is half faded in.
    pub start: u64,
    /// The fade runs for this many frames on each side of `start`.
    pub fade: u64,
    /// The output that each of its sources goes to, from 0.
    pub places: Vec<usize>,
    /// A linear or a room model, with the same mean.
    #[serde(flatten)]
    pub kind: Kind,
}

impl Stretch {
    /// How far it has taken over at `frame`, from 0 to 1.
    fn risen(&self, frame: u64) -> f32 {
        let past = frame as f64 + 0.5 - self.start as f64;
        (0.5 + 0.5 * past / self.fade as f64).clamp(0.0, 1.0) as f32
    }

    /// How many frames on either side of its own an output frame depends on.
    fn reach(&self) -> u64 {
        match &self.kind {
            Kind::Room(room) => room.reach() as u64,
            _ => 0,
        }
    }
}

impl Tracked {
    /// The same model, for the frames `spans` of its recording put end to end.
    pub fn over(&self, spans: &Spans) -> Self {
        let (mut model, rank) = (self.clone(), spans.rank());
        for stretch in &mut model.stretches {
            stretch.start = rank(stretch.start);
        }
        model
    }

    /// When the sources move: throughout a stretch that is mostly fades, or else as one starts.
    pub fn moves(&self) -> Spans {
        let pairs = self.stretches.iter().tuple_windows();
        let gliding =
            pairs.filter(|(own, next)| 4 * (own.fade + next.fade) > next.start - own.start);
        let starts = self.stretches[1..]
            .iter()
            .map(|own| own.start..own.start + 1);
        gliding
            .map(|(own, next)| own.start..next.start)
            .chain(starts)
            .collect()
    }
}

impl Separation for Tracked {
    fn origin(&self) -> &[f64] {
        &self.mean
    }

    fn operator(&self) -> Operator {
        Operator::Stream(Box::new(Crossfade {
            sums: vec![Vec::new(); self.stretches[0].places.len()],
            stretches: self.stretches.clone(),
            running: VecDeque::new(),
            begun: 0,
            taken: 0,
            given: 0,
        }))
    }

    fn amplify(&mut self, gains: &[f64]) {
        for Stretch { places, kind, .. } in &mut self.stretches {
            let own = places.iter().map(|&place| gains[place]).collect_vec();
            kind.separation_mut().amplify(&own);
        }
    }

    /// Its times are in frames.
    fn depends_on_rate(&self) -> bool {
        true
    }

    fn check(&self, channels: usize, sources: usize) -> Result<(), String> {
        check_count("mean", &self.mean, channels)?;
        let first = self.stretches.first();
        let mut pairs = self.stretches.iter().tuple_windows();
        let follows = |(a, b): (&Stretch, &Stretch)| {
            let clear = a.start.saturating_add(a.fade).saturating_add(b.fade);
            clear <= b.start && b.start < self.frames
        };
        if first.is_none_or(|first| first.start > 0 || first.fade > 0)
            || self.frames > u64::MAX / 4
            || !pairs.all(follows)
        {
            return Err("`stretches` must start at 0 and follow one another".into());
        }
        for Stretch { places, kind, .. } in &self.stretches {
            if !places.iter().copied().sorted().eq(0..sources) {
                return Err(format!("`places` must hold each of {sources} outputs once"));
            }
            if !matches!(kind, Kind::Linear(_) | Kind::Room(_))
                || kind.separation().origin() != self.mean
            {
                return Err("a stretch must be a linear or room model with the same `mean`".into());
            }
            kind.separation().check(channels, sources)?;
        }
        Ok(())
    }
}

/// Runs each stretch's model over just the frames that it needs, and adds up their outputs.
struct Crossfade {
    stretches: Vec<Stretch>,
    running: VecDeque<Run>,
    /// How many stretches have begun.
    begun: usize,
    /// The outputs from frame `given` to frame `taken`.
    sums: Vec<Vec<f32>>,
    taken: u64,
    given: u64,
}

struct Run {
    index: usize,
    work: Operator,
    /// The frames of its first input, of its next output, and after its last input.
    first: u64,
    next: u64,
    end: u64,
}

impl Crossfade {
    /// Begins the stretches that need frames before `until`.
    fn begin(&mut self, until: u64) {
        while let Some(stretch) = self.stretches.get(self.begun) {
            let first = stretch.start.saturating_sub(stretch.fade + stretch.reach());
            // A later stretch may reach further back than this one does.
            let earliest = self.stretches[self.begun..].iter();
            let mut earliest = earliest.map(|s| s.start.saturating_sub(s.fade + s.reach()));
            if !earliest.any(|first| first < until) {
                return;
            }
            let after = self.stretches.get(self.begun + 1);
            self.running.push_back(Run {
                index: self.begun,
                work: stretch.kind.separation().operator(),
                first,
                next: first,
                end: after.map_or(u64::MAX, |after| after.start + after.fade + stretch.reach()),
            });
            self.begun += 1;
        }
    }

    /// Adds the next frames that `run` has `made`.
    fn add(&mut self, run: &mut Run, made: &Block) {
        let (own, after) = (
            &self.stretches[run.index],
            self.stretches.get(run.index + 1),
        );
        let weight = |frame| own.risen(frame) - after.map_or(0.0, |after| after.risen(frame));
        let weights = (run.next..).take(made.frames()).map(weight).collect_vec();
        for (row, &place) in made.rows().zip(&own.places) {
            let sums = self.sums[place].iter_mut();
            let sums = sums.skip((run.next - self.given) as usize);
            for ((sum, y), weight) in sums.zip(row).zip(&weights) {
                *sum += y * weight;
            }
        }
        run.next += made.frames() as u64;
    }

    /// Gives out the frames that no run still owes.
    fn release(&mut self, output: &mut Block) {
        let complete = (self.running.iter().map(|run| run.next)).fold(self.taken, u64::min);
        output.reshape(self.sums.len(), (complete - self.given) as usize);
        for (row, sums) in output.rows_mut().zip(&mut self.sums) {
            row.copy_from_slice(sums.drain(..row.len()).as_slice());
        }
        (output.start, self.given) = (self.given, complete);
    }
}

impl Stream for Crossfade {
    fn push(&mut self, input: &Block, output: &mut Block) {
        let (from, mut piece) = (self.taken, Block::default());
        self.taken += input.frames() as u64;
        for sums in &mut self.sums {
            sums.resize((self.taken - self.given) as usize, 0.0);
        }
        self.begin(self.taken);
        for mut run in std::mem::take(&mut self.running) {
            let inside = |frame: u64| (frame.clamp(from, self.taken) - from) as usize;
            let frames = inside(run.first)..inside(run.end);
            if !frames.is_empty() {
                piece.gather(input, &[frames]);
                run.work.push(&piece, output);
                self.add(&mut run, output);
            }
            if run.end > self.taken {
                self.running.push_back(run);
            } else {
                run.work.finish(output);
                self.add(&mut run, output);
            }
        }
        self.release(output);
    }

    fn finish(&mut self, output: &mut Block) {
        for mut run in std::mem::take(&mut self.running) {
            if run.first < self.taken {
                run.work.finish(output);
                self.add(&mut run, output);
            }
        }
        self.release(output);
    }
}
