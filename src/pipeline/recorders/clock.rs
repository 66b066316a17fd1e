//! One recorder's clock against another's, to a few microseconds.
//!
//! While the clocks agree, the phase of the cross-spectrum C(f, t) stays put for each talker, so
//! its sum over time is large. The drift ε is the one that maximises Σ_f |Σ_t C(f, t) e^(jωεt)|², in
//! which the talkers' own delays drop out. That sum is then a fingerprint of the room, by which the
//! clock is followed through a long recording as it wanders with temperature.

use std::f64::consts::TAU;
use std::io;
use std::ops::Range;

use num_complex::Complex64;
use rayon::prelude::*;

use super::track::Track;
use crate::dsp::delay::peak_delay;
use crate::dsp::stft::{Complex32, Stft, Workspace};
use crate::numeric::quantile::quantile;

/// A whole number of samples at every usual rate, so that two recorders' bins agree.
const WINDOW_SECONDS: f64 = 0.32;
/// Drift is sought below the first frequency, and refined below the second.
const HERTZ: [f64; 2] = [1000.0, 6000.0];
/// The most drift that is sought: 200 parts in a million, and a margin.
const MOST_DRIFT: f64 = 250e-6;
/// Drift is measured on this much sound, and the clock followed in steps of this length.
const MEASURED_SECONDS: f64 = 150.0;
const STEP_SECONDS: f64 = 60.0;
/// The most frames that are taken from each.
const MEASURED_FRAMES: usize = 400;
const STEP_FRAMES: usize = 64;
/// How far a clock may wander from its course in a step.
const MOST_WANDER_SECONDS: f64 = 0.003;
/// The coherence that shows shared sound. Chance gives 1, within 0.1.
const SHARED: f32 = 1.5;
/// How many times its root mean square a correlation's peak must be, to be no accident.
const CLEAR_PEAK: f32 = 6.0;

/// The seconds of one recorder for each second of the first: straight lines between knots.
#[derive(Clone)]
pub struct Clock {
    /// Two or more, in order.
    knots: Vec<[f64; 2]>,
}

impl Clock {
    /// The clock that reads `there` at `here`, and runs faster by the share `drift`.
    pub fn steady([here, there]: [f64; 2], drift: f64) -> Self {
        let knots = [-0.5, 0.5].map(|step| step * STEP_SECONDS);
        let knots = knots.map(|step| [here + step, there + step * (1.0 + drift)]);
        Self {
            knots: knots.into(),
        }
    }

    pub fn at(&self, seconds: f64) -> f64 {
        let after = self.knots.partition_point(|knot| knot[0] < seconds);
        let after = after.clamp(1, self.knots.len() - 1);
        let ([from, start], [to, end]) = (self.knots[after - 1], self.knots[after]);
        start + (seconds - from) * (end - start) / (to - from)
    }

    /// The seconds of the first recorder during which the `other` ran too.
    pub fn shared(&self, first: &Track, other: &Track) -> Range<f64> {
        let when = |reading: f64| (0..3).fold(0.0, |time, _| time + reading - self.at(time));
        when(0.0).max(0.0)
            ..when(other.frames as f64 / other.rate).min(first.frames as f64 / first.rate)
    }
}

/// What two recorders were found to have in common.
pub struct Link {
    pub clock: Clock,
    /// Seconds by which the other's clock is ahead, where it was measured.
    pub offset: f64,
    /// How many times more coherent they are by that clock than without any drift.
    pub gain: f32,
}

/// The phase-only cross-spectrum of one frame.
struct Frame {
    seconds: f64,
    phases: Vec<Complex32>,
    /// The log of the first recorder's power over the other's.
    lead: f32,
}

/// Two recorders, with a transform for each.
pub struct Pair<'a> {
    tracks: [&'a Track; 2],
    transforms: [Stft; 2],
    bins: usize,
}

impl<'a> Pair<'a> {
    pub fn new(tracks: [&'a Track; 2]) -> Self {
        let transforms =
            tracks.map(|track| Stft::new(2 * (WINDOW_SECONDS * track.rate / 2.0).round() as usize));
        let most = (HERTZ[1] * WINDOW_SECONDS) as usize;
        Self {
            bins: transforms.iter().map(Stft::bins).fold(most, usize::min),
            tracks,
            transforms,
        }
    }

    /// The clocks, given a `meeting` of the two to within 50 ms. None if they share no sound there.
    pub fn link(&self, meeting: [f64; 2]) -> io::Result<Option<Link>> {
        let rough = Clock::steady(meeting, 0.0);
        let shared = rough.shared(self.tracks[0], self.tracks[1]);
        let start = (meeting[0] - MEASURED_SECONDS / 2.0)
            .min(shared.end - MEASURED_SECONDS)
            .max(shared.start);
        let span = start..shared.end.min(start + MEASURED_SECONDS);
        let (middle, seconds) = ((span.start + span.end) / 2.0, span.end - span.start);
        let mut frames = self.frames(&rough, span, MEASURED_FRAMES)?;
        frames.iter_mut().for_each(|frame| frame.seconds -= middle);
        if frames.len() < 4 {
            return Ok(None);
        }

        let (mut drift, mut reach) = (0.0, MOST_DRIFT);
        for hertz in HERTZ {
            let (bins, step) = (
                self.bins.min((hertz * WINDOW_SECONDS) as usize),
                0.4 / (hertz * seconds),
            );
            let steps = (reach / step).ceil() as i32;
            let at = |steps: f64| drift + steps * step;
            let score = |n: i32| coherence(&total(frames.iter(), at(n.into()), bins), frames.len());
            let scores = Vec::from_par_iter((-steps - 1..steps + 2).into_par_iter().map(score));
            let (best, around) = (scores.windows(3).enumerate())
                .max_by(|a, b| a.1[1].total_cmp(&b.1[1]))
                .expect("there are steps");
            let vertex = (around[2] - around[0])
                / (4.0 * around[1] - 2.0 * (around[0] + around[2])).max(1e-9);
            (drift, reach) = (
                at(best as f64 - f64::from(steps) + f64::from(vertex.clamp(-0.5, 0.5))),
                step,
            );
        }
        let mut fingerprint = total(frames.iter(), drift, self.bins);
        let low = self.bins.min((HERTZ[0] * WINDOW_SECONDS) as usize);
        if coherence(&fingerprint[..low], frames.len()) < SHARED {
            return Ok(None);
        }
        let without = coherence(&total(frames.iter(), 0.0, self.bins), frames.len());
        let gain = coherence(&fingerprint, frames.len()) / without;

        let mut clock = Clock::steady([middle, rough.at(middle)], drift);
        if shared.end - shared.start > MEASURED_SECONDS {
            self.follow(&mut clock, &mut fingerprint, &shared)?;
        }
        let delay = between_talkers(&frames, drift, self.bins);
        clock.knots.iter_mut().for_each(|knot| knot[1] += delay);
        let offset = clock.at(middle) - middle;
        // A slip that is too slow to show in the measured part still adds up in a long recording.
        let slip = |time: f64| (clock.at(time) - time - offset).abs();
        let slips = slip(shared.start).max(slip(shared.end)) > MOST_WANDER_SECONDS / 10.0;
        let gain = if slips && clock.knots.len() > 2 {
            f32::INFINITY
        } else {
            gain
        };
        Ok(Some(Link {
            clock,
            offset,
            gain,
        }))
    }

    /// Adds a knot for each step, outwards, where the sound there matches the `fingerprint`.
    fn follow(
        &self,
        clock: &mut Clock,
        fingerprint: &mut [Complex32],
        shared: &Range<f64>,
    ) -> io::Result<()> {
        for (from, step) in [
            (clock.knots[1][0], STEP_SECONDS),
            (clock.knots[0][0], -STEP_SECONDS),
        ] {
            let times = (1..).map(|count| from + f64::from(count) * step);
            for time in times.take_while(|time| shared.contains(time)) {
                let span = (time - STEP_SECONDS / 2.0).max(shared.start)
                    ..(time + STEP_SECONDS / 2.0).min(shared.end);
                let seen = total(
                    self.frames(clock, span, STEP_FRAMES)?.iter(),
                    0.0,
                    self.bins,
                );
                let cross = Vec::from_iter(
                    seen.iter()
                        .zip(&*fingerprint)
                        .map(|(seen, known)| seen * known.conj()),
                );
                let (delay, clarity) = delay_in_seconds(&cross, MOST_WANDER_SECONDS);
                if clarity > CLEAR_PEAK {
                    let knot = [time, clock.at(time) + delay];
                    clock
                        .knots
                        .insert(if step > 0.0 { clock.knots.len() } else { 0 }, knot);
                    add_turned(fingerprint, &seen, delay);
                }
            }
        }
        Ok(())
    }

    /// Up to `most` frames from `span` that do not overlap, with the other's placed by `clock`.
    /// Those in which either is silent are left out.
    fn frames(&self, clock: &Clock, span: Range<f64>, most: usize) -> io::Result<Vec<Frame>> {
        let count = most.min(((span.end - span.start) / WINDOW_SECONDS) as usize);
        let frame = |work: &mut Workspace, index: usize| {
            let seconds =
                span.start + (index as f64 + 0.5) * (span.end - span.start) / count as f64;
            let (mut spectra, mut early) = (Vec::new(), 0.0);
            for (side, time) in [seconds, clock.at(seconds)].into_iter().enumerate() {
                let (track, stft) = (self.tracks[side], &self.transforms[side]);
                let start = time * track.rate - stft.length() as f64 / 2.0;
                let mut spectrum = vec![Complex32::ZERO; stft.bins()];
                stft.analyse_frame(
                    &track.read(start.round() as i64, stft.length())?,
                    0,
                    &mut spectrum,
                    work,
                );
                spectrum.truncate(self.bins);
                spectra.push(spectrum);
                early = (start - start.round()) / track.rate - early;
            }
            let power = |side: usize| {
                spectra[side][self.bins / 64..]
                    .iter()
                    .map(Complex32::norm_sqr)
                    .sum::<f32>()
            };
            let phase = |(a, b): (&Complex32, &Complex32)| {
                let cross = b * a.conj();
                cross / (cross.norm_sqr().sqrt() + 1e-18)
            };
            let mut phases = vec![Complex32::ZERO; self.bins];
            add_turned(
                &mut phases,
                &Vec::from_iter(spectra[0].iter().zip(&spectra[1]).map(phase)),
                early,
            );
            let lead = (power(0) / power(1)).ln();
            Ok(lead.is_finite().then_some(Frame {
                seconds,
                phases,
                lead,
            }))
        };
        let frames: io::Result<Vec<_>> = (0..count)
            .into_par_iter()
            .map_init(Workspace::default, frame)
            .collect();
        Ok(frames?.into_iter().flatten().collect())
    }
}

/// Adds `phases` to `sums`, as they would be with the other recorder's sound `seconds` earlier.
fn add_turned(sums: &mut [Complex32], phases: &[Complex32], seconds: f64) {
    const RUN: usize = 16;
    let angle = TAU * seconds / WINDOW_SECONDS;
    let narrow = |turn: Complex64| Complex32::new(turn.re as f32, turn.im as f32);
    let (step, leap, mut turn) = (
        Complex64::cis(angle),
        Complex64::cis(angle * RUN as f64),
        Complex64::ONE,
    );
    let within: [Complex32; RUN] = std::array::from_fn(|bin| narrow(step.powi(bin as i32)));
    for (sums, phases) in sums.chunks_mut(RUN).zip(phases.chunks(RUN)) {
        for ((sum, phase), within) in sums.iter_mut().zip(phases).zip(within) {
            *sum += phase * within * narrow(turn);
        }
        turn *= leap;
    }
}

/// The sum of the first `bins` of `frames`, with a `drift` undone.
fn total<'a>(frames: impl Iterator<Item = &'a Frame>, drift: f64, bins: usize) -> Vec<Complex32> {
    let mut sums = vec![Complex32::ZERO; bins];
    frames.for_each(|frame| add_turned(&mut sums, &frame.phases, drift * frame.seconds));
    sums
}

/// The mean power of a `total` of so many `frames`, against that of random phases.
fn coherence(total: &[Complex32], frames: usize) -> f32 {
    total.iter().map(Complex32::norm_sqr).sum::<f32>() / (total.len() * frames) as f32
}

fn delay_in_seconds(cross: &[Complex32], most: f64) -> (f64, f32) {
    let (share, clarity) = peak_delay(cross, most / WINDOW_SECONDS);
    (share * WINDOW_SECONDS, clarity)
}

/// The delay of the other recorder. Each one's own talker reaches it first, so the truth lies half
/// way between the delays of the frames that each one leads.
fn between_talkers(frames: &[Frame], drift: f64, bins: usize) -> f64 {
    let mut leads = Vec::from_iter(frames.iter().map(|frame| frame.lead));
    let [low, high] = [0.01, 0.99].map(|share| quantile(&mut leads, share));
    // Between these lie the frames of other talkers, and of both at once.
    let quarter = (high - low) / 4.0;
    let delay = |leads: Range<f32>| {
        let frames = frames.iter().filter(|frame| leads.contains(&frame.lead));
        delay_in_seconds(&total(frames, drift, bins), WINDOW_SECONDS / 2.0)
    };
    match [
        delay(f32::MIN..low + quarter),
        delay(high - quarter..f32::MAX),
    ] {
        [a, b] if a.1.min(b.1) > CLEAR_PEAK => (a.0 + b.0) / 2.0,
        _ => delay(f32::MIN..f32::MAX).0,
    }
}
