//! Values that stop changing: in all channels (a dropout, padding) or in one (dead, at its rail).
//!
//! Switches, counts and coarse steps repeat their values too. So a run of equal values is a fault
//! only if it is [`OUTLIER`] times as long as the 99th percentile of the recording's own runs. If
//! lengths fall off geometrically, chance makes one such run in 10¹⁰. It must also interrupt a
//! signal that was moving: a sound that fades into its last bit has come to rest.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;

use super::survey::Survey;
use super::{Cause, ChannelState, OUTLIER, RECURRING, Screening};
use crate::numeric::quantile::{quantile, range};
use crate::recording::{Block, ReadError, Signals, Spans};

/// The shortest run of one channel that is looked for.
const SHORTEST_STUCK: usize = 32;
/// The frames beside a run that show whether the signal was moving.
const LEAD: u64 = 32;
/// Frames for each weight of an unmixing matrix, by the rule of thumb for EEG.
const AMPLE_FRAMES: u64 = 20;

#[derive(Clone)]
struct Run {
    frames: Range<u64>,
    /// A hash of the values.
    value: u64,
}

impl Run {
    fn length(&self) -> u64 {
        self.frames.end - self.frames.start
    }
}

/// The runs of one channel, or of whole frames.
#[derive(Clone, Default)]
struct Runs {
    /// The long ones, and the first and last, which may go on in a neighbouring block.
    list: Vec<Run>,
    /// How many others had each length.
    short: [u64; OUTLIER],
}

impl Runs {
    fn push(&mut self, run: Run) {
        match &mut self.list[..] {
            [.., last] if last.frames.end == run.frames.start && last.value == run.value => {
                last.frames.end = run.frames.end;
            }
            [_, .., last] if last.length() < OUTLIER as u64 => {
                self.short[last.length() as usize] += 1;
                *last = run;
            }
            _ => self.list.push(run),
        }
    }

    /// Adds the runs in which all `rows` stay the same: those at the ends, and at least those of
    /// twice `stride` frames. `before` frames came ahead.
    #[inline(always)]
    fn scan(&mut self, rows: &[&[f32]], before: u64, stride: usize) {
        const SKIP: usize = 64;
        let (first, frames) = (rows[0], rows[0].len());
        let same = |a: usize, b: usize| rows.iter().all(|row| row[a] == row[b]);
        let mut add = |frame: usize| {
            let start = (0..frame).rfind(|&other| !same(other, frame));
            let end = (frame..frames).find(|&other| !same(other, frame));
            let (start, end) = (start.map_or(0, |other| other + 1), end.unwrap_or(frames));
            self.push(Run {
                frames: before + start as u64..before + end as u64,
                value: hash(rows.iter().map(|row| row[frame])),
            });
            end
        };
        let (mut frame, mut covered) = (0, add(0));
        while frame + stride < frames {
            // Most stretches have no repeat in the first row, which vectors show quickly.
            if let (1, Some(ahead)) = (stride, first.get(frame..=frame + SKIP))
                && frame % SKIP == 0
                && !(0..SKIP).fold(false, |any, n| any | (ahead[n] == ahead[n + 1]))
            {
                frame += SKIP;
                continue;
            }
            if first[frame] == first[frame + stride] && frame >= covered && same(frame, frame + 1) {
                covered = add(frame);
            }
            frame += stride;
        }
        if covered < frames {
            add(frames - 1);
        }
    }

    /// The runs that are far longer than the others in `frames` frames, the longest first.
    fn outliers(&self, frames: usize) -> Vec<&Run> {
        let mut runs = (self.list.iter())
            .sorted_by_key(|run| Reverse(run.length()))
            .collect_vec();
        let short = (2..OUTLIER).rev().map(|n| (n as u64, self.short[n]));
        let lengths = runs.iter().map(|run| (run.length(), 1)).chain(short);
        let repeats: u64 = lengths.clone().map(|(n, count)| (n - 1) * count).sum();
        let mut lengths = lengths.flat_map(|(n, count)| std::iter::repeat_n(n, count as usize));
        let usual = lengths.nth((frames - repeats as usize) / 100).unwrap_or(1);
        runs.retain(|run| run.length() >= OUTLIER as u64 * usual);
        runs
    }
}

fn hash(values: impl IntoIterator<Item = f32>) -> u64 {
    let bits = values.into_iter().map(|x| u64::from((x + 0.0).to_bits()));
    bits.fold(0, |hash, bits| (hash ^ bits).wrapping_mul(0x100_0000_01B3))
}

/// The runs of equal values in a recording.
pub struct Repeats {
    frames: Runs,
    channels: Vec<Runs>,
}

impl Repeats {
    pub fn new(channels: usize) -> Self {
        Self {
            frames: Runs::default(),
            channels: vec![Runs::default(); channels],
        }
    }

    /// Takes in `block`, which has `before` frames ahead of it.
    #[inline(always)]
    pub fn scan(&mut self, block: &Block, before: u64) {
        self.frames.scan(&block.rows().collect_vec(), before, 1);
        for (runs, row) in self.channels.iter_mut().zip(block.rows()) {
            runs.scan(&[row], before, SHORTEST_STUCK / 2);
        }
    }

    /// Takes in the runs of the frames that follow.
    pub fn append(&mut self, later: Self) {
        let pairs = self.channels.iter_mut().zip(later.channels);
        for (runs, later) in pairs.chain([(&mut self.frames, later.frames)]) {
            later.list.into_iter().for_each(|run| runs.push(run));
            (0..OUTLIER).for_each(|length| runs.short[length] += later.short[length]);
        }
    }
}

/// Enters the faults that `survey` saw in `signals`, which are the frames `seen` of the recording.
pub fn find(
    survey: &Survey,
    rounding: &[f64],
    signals: &dyn Signals,
    seen: &Spans,
    screening: &mut Screening,
) -> Result<(), ReadError> {
    let (frames, count) = (signals.frames(), signals.channels());
    let placed = |runs: &[&Run]| seen.select(&runs.iter().map(|run| run.frames.clone()).collect());
    let central = |channel: usize, share: f64| quantile(&mut survey.values(channel, 512), share);

    let mut frozen = survey.repeats.frames.outliers(frames);
    let mut abrupt = interrupting(&frozen, signals, 0..count, rounding)?;
    if let Some(&Run { value, ref frames }) = frozen.first().copied() {
        let frame = signals.take(&Spans::from(vec![[frames.start, frames.start + 1]]))?;
        let at_rest = |c: usize| (central(c, 0.25)..=central(c, 0.75)).contains(&frame.row(c)[0]);
        frozen.retain(|run| run.value == value);
        let dropouts = abrupt.iter().filter(|run| run.value == value).count();
        if (frozen.len() >= RECURRING || dropouts == 0) && (0..count).all(at_rest) {
            screening.exclude(Cause::Rest, placed(&frozen).iter());
            abrupt.retain(|run| run.value != value);
        }
    }
    let frozen = abrupt;
    // What the file and the user have left may be nothing else, and is then flat.
    if !screening.valid().without(&placed(&frozen)).is_empty() {
        screening.exclude(Cause::Dropout, placed(&frozen).iter());
    }

    let frozen = screening.spans(|cause| matches!(cause, Cause::Dropout | Cause::Rest));

    for (channel, runs) in survey.repeats.channels.iter().enumerate() {
        let mut runs = runs.outliers(frames);
        runs.retain(|run| run.length() >= SHORTEST_STUCK as u64);
        // A channel that often stands still is gated or coarse, unless it does so at a rail.
        if let Some(usual) = runs.get(RECURRING - 1).map(|run| run.length()) {
            let (low, high) = survey.ranges[channel];
            let rails = [low, high]
                .into_iter()
                .filter(|&x| x != central(channel, 0.5));
            let rails = rails.map(|rail| hash([rail])).collect_vec();
            runs.retain(|run| rails.contains(&run.value) || run.length() >= OUTLIER as u64 * usual);
        }
        let runs = interrupting(&runs, signals, channel..channel + 1, rounding)?;
        let stuck = placed(&runs).without(&frozen);
        let is_long = |span: &Range<u64>| span.end - span.start >= SHORTEST_STUCK as u64;
        let stuck: Spans = stuck.iter().filter(is_long).collect();
        let valid = screening.without(|_| true);
        let left = valid.without(&stuck).frames();
        // The others must do without a channel that leaves them too little to be fitted on.
        if 2 * left < valid.frames() && left < AMPLE_FRAMES * (count * count) as u64 {
            screening.channels[channel] = ChannelState::Dead;
        } else if !stuck.is_empty() {
            screening.exclude(Cause::Stuck { channel }, stuck.iter());
        }
    }
    Ok(())
}

/// Those `runs` beside which one of `channels` changes often, and by more than its last digit.
fn interrupting<'a>(
    runs: &[&'a Run],
    signals: &dyn Signals,
    channels: Range<usize>,
    rounding: &[f64],
) -> Result<Vec<&'a Run>, ReadError> {
    let beside = |run: &Run| match run.frames.start.checked_sub(LEAD) {
        Some(start) => start..run.frames.start,
        None => run.frames.end..(run.frames.end + LEAD).min(signals.frames() as u64),
    };
    let mut found = Vec::new();
    // A few at a time, so that the frames read take little memory.
    for runs in runs.chunks(256) {
        let spans: Spans = runs.iter().map(|run| beside(run)).collect();
        let (block, rank) = (signals.take(&spans)?, spans.rank());
        let moves = |run: &Run, channel: usize| {
            let Range { start, end } = beside(run);
            let values = &block.row(channel)[rank(start) as usize..rank(end) as usize];
            let (low, high) = range(values);
            let step = (12.0 * rounding[channel]).sqrt();
            4 * values.iter().dedup().count() > values.len()
                && f64::from(high - low) > OUTLIER as f64 * step
        };
        found.extend(
            runs.iter()
                .filter(|run| channels.clone().any(|c| moves(run, c))),
        );
    }
    Ok(found)
}
