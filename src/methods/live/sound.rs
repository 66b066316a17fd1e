//! Live separation of sound: a [causal](super::causal) filter, taught by fits of the recent past.
//!
//! Only the bins up to about 8 kHz are kept and filtered, so the work is the same at any rate.
//! Above them the first microphone is shared out as the top of that range is.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::Itertools;
use rand::{RngExt, SeedableRng};

use super::causal::{Filter, REACH, Regression};
use super::tutor::{Learner, Progress, Tutor};
use super::{Goal, Start};
use crate::dsp::stft::{Complex32, Edit, Spectra, Stft};
use crate::methods::FitError;
use crate::methods::identity::{Identities, Timbre};
use crate::methods::room::MOST_CHANNELS;
use crate::methods::window::Fitter;
use crate::model::Kind;
use crate::model::apply::each_block;
use crate::numeric::Generator;
use crate::numeric::lanes::LANES;
use crate::recording::{Block, Operator, ReadError, Stored, Stream};

/// The longest window, which is the lag. It leaves a pipe 16 ms of a total of 64.
const WINDOW_SECONDS: f64 = 0.048;
/// The longest window that is fitted, in samples: all of one at 16 kHz.
const LOW_WINDOW: usize = 768;
/// A fit sees this many seconds of sound, and needs this many.
const PAST_SECONDS: f64 = 8.0;
const LEAST_SECONDS: f64 = 0.9;
/// A fit begins this often, and takes over half way to the next.
const PERIOD_SECONDS: f64 = 1.0;
/// The regression takes in the last seconds of each fit, and this share of it outlasts the next.
/// So it remembers a talker who pauses.
const TAUGHT_SECONDS: f64 = 3.0;
const KEPT: f64 = 0.6;
/// People at close microphones stay in their places, and may be silent for long.
const KEPT_OF_BLEED: f64 = 0.95;
/// Voices are remembered for this many fits.
const MEMORY: f64 = 60.0;
/// Frames this far under the level are silence, once they have lasted longer than an echo.
const QUIET: f32 = 1e-3;
const ECHO_SECONDS: f64 = 0.25;
/// The level falls by 4 dB in this time, so that a quieter talker is heard in the end.
const LEVEL_SECONDS: f64 = 10.0;
/// The share of the other outputs' power that is taken to have leaked into each.
const LEAK: f32 = 0.1;
/// The weight in a power of the bins beside it, and of the frame before.
const NEARBY: f32 = 0.5;
/// How much more power than the loudest channel an output may have in a bin and its neighbours.
const HEADROOM: f32 = 3.0;

/// The low bins of each channel at one moment.
type Frame = Arc<Vec<Vec<Complex32>>>;

/// Fits the past, and has a causal filter imitate the result.
struct Teacher {
    fitter: Fitter,
    goal: Goal,
    /// The transform, and the rate, at which the low bins are all there is.
    stft: Stft,
    rate: f64,
    identities: Identities,
    regression: Regression,
}

/// What `operator` makes of `channels`.
fn through(operator: Operator, channels: &Block) -> Result<Block, ReadError> {
    let (signals, mut blocks) = (Stored::split(channels), Vec::new());
    each_block(&signals, &signals.origin, operator, |block| {
        blocks.push(block.clone())
    })?;
    Ok(Block::joined(&blocks))
}

impl Goal {
    /// What a cleaning leaves of `channels`, by a room model whose sources have these `places`.
    fn kept(&self, kind: &Kind, places: &[usize], channels: &Block) -> Result<Block, FitError> {
        let taken = match (self, kind) {
            (Self::Images(chosen), Kind::Room(room)) => Some(
                room.images(
                    &places
                        .iter()
                        .positions(|place| chosen.contains(place))
                        .collect_vec(),
                ),
            ),
            (Self::Bleed, Kind::Room(room)) => room.bleed_but(&[]).map(Operator::Stream),
            _ => None,
        };
        let mut kept = channels.clone();
        kept.subtract(&through(
            taken.ok_or(FitError::NoCloseMicrophones)?,
            channels,
        )?);
        Ok(kept)
    }
}

impl Teacher {
    /// The outputs that are wanted of `channels`, and their places.
    fn targets(&mut self, channels: &Block) -> Result<(Block, Vec<usize>), FitError> {
        let mut window = self.fitter.fit(&Stored::split(channels), None)?;
        let (kind, in_order) = (&mut window.outcome.kind, (0..channels.channels()).collect());
        if self.goal == Goal::Bleed {
            self.fitter
                .owned
                .extend(kind.close_microphones().into_iter().flatten());
            self.fitter.owned = self.fitter.owned.iter().copied().unique().collect();
            return Ok((self.goal.kept(kind, &[], channels)?, in_order));
        }
        let mut sources = through(kind.separation().operator(), channels)?;
        let timbres = Timbre::of_voices(&sources, self.rate);
        let places = self.identities.place(kind, self.rate, &timbres);
        let fresh = timbres
            .iter()
            .map(|timbre| timbre.scaled(PERIOD_SECONDS / PAST_SECONDS));
        (self.identities).remember(1.0 - MEMORY.recip(), &places, &fresh.collect_vec());
        let gains = self.identities.level(kind, &places, &window.deviations);
        if self.goal != Goal::Sources {
            return Ok((self.goal.kept(kind, &places, channels)?, in_order));
        }
        for (row, gain) in sources.rows_mut().zip(gains) {
            row.iter_mut().for_each(|y| *y *= gain as f32);
        }
        Ok((sources, places))
    }
}

impl Learner for Teacher {
    type Past = Vec<Frame>;
    type Lesson = Filter;

    fn learn(&mut self, past: Vec<Frame>) -> Result<Filter, FitError> {
        let (stft, mut spectra) = (&self.stft, Spectra::default());
        spectra.reshape(past[0].len(), past.len(), stft.bins());
        for (index, spectrum) in spectra.all_mut().enumerate() {
            spectrum.copy_from_slice(&past[index % past.len()][index / past.len()]);
        }
        let channels = stft.synthesise(spectra, past.len() * stft.hop());
        let (targets, places) = self.targets(&channels)?;
        let stft = &self.stft;
        let spectra = [&channels, &targets].map(|block| stft.analyse(block));
        let first = past
            .len()
            .saturating_sub((TAUGHT_SECONDS * self.rate) as usize / stft.hop());
        let kept = if self.goal == Goal::Bleed {
            KEPT_OF_BLEED
        } else {
            KEPT
        };
        (self.regression).add(kept, spectra.each_ref(), &places, first..past.len());
        Ok(self.regression.solve())
    }
}

/// Two seconds of noise from each of a model's outputs, as its channels would hear it.
fn rehearsal(kind: &Kind) -> Block {
    let Kind::Room(room) = kind else {
        unreachable!("sound starts only from a room");
    };
    let (stft, mut rng) = (Stft::new(room.window), Generator::seed_from_u64(0));
    let samples = 16 * room.window;
    let mut noise = Block::zeros(room.mixing[0].rows(), samples);
    noise
        .samples_mut()
        .fill_with(|| rng.random_range(-1.0..1.0));
    let (noise, mut heard) = (stft.analyse(&noise), Spectra::default());
    heard.reshape(room.mean.len(), noise.frames(), stft.bins());
    for (index, spectrum) in heard.all_mut().enumerate() {
        let (channel, frame) = (index / noise.frames(), index % noise.frames());
        for (bin, x) in spectrum
            .iter_mut()
            .enumerate()
            .take(room.mixing.len() * LANES)
        {
            let part = |output: usize| {
                room.mixing[bin / LANES][output][channel].lane(bin % LANES)
                    * noise.spectrum(output, frame)[bin]
            };
            *x = (0..noise.channels()).map(part).sum();
        }
    }
    stft.synthesise(heard, samples)
}

/// The stream for a `goal` among so many `sources` in a room.
pub fn stream(
    mut fitter: Fitter,
    sources: usize,
    goal: Goal,
    start: Option<Start>,
    progress: Arc<Progress>,
) -> Result<Box<dyn Stream>, FitError> {
    let (channels, most) = (fitter.names.len(), MOST_CHANNELS);
    let needed_by = "the room method";
    let rate = (fitter.conditions.sample_rate).ok_or(FitError::NoSampleRate { needed_by })?;
    if channels > most {
        return Err(FitError::MicrophoneCount { channels, most });
    }
    // Whole bands, and a length that transforms quickly.
    let step = 1
        << ((WINDOW_SECONDS * rate / 8.0) as usize)
            .max(2 * LANES)
            .ilog2();
    let length = ((WINDOW_SECONDS * rate) as usize / step).max(1) * step;
    let (stft, low) = (Stft::new(length), Stft::new(length.min(LOW_WINDOW)));
    let low_rate = rate * low.length() as f64 / length as f64;
    fitter.conditions.sample_rate = Some(low_rate);
    let frames = |seconds: f64| ((seconds * rate) as usize / stft.hop()).max(1);

    let outputs = if goal == Goal::Sources {
        sources
    } else {
        channels
    };
    let regression = || Regression::new(low.length() / 2, channels, outputs);
    let (mut identities, mut filter) = (Identities::new(sources), None);
    if let Some(Start { kind, places }) = &start {
        let (heard, mut first) = (rehearsal(kind), regression());
        let (targets, placed) = match goal {
            Goal::Sources => (
                through(kind.separation().operator(), &heard)?,
                places.clone(),
            ),
            _ => (goal.kept(kind, places, &heard)?, (0..channels).collect()),
        };
        let spectra = [&heard, &targets].map(|block| stft.analyse(block));
        first.add(0.0, spectra.each_ref(), &placed, 0..spectra[0].frames());
        fitter.owned.extend(
            kind.close_microphones()
                .into_iter()
                .flatten()
                .filter(|_| goal == Goal::Bleed),
        );
        filter = Some(first.solve());
        identities.start(kind, rate, places);
    }
    let silence = Arc::new(vec![vec![Complex32::ZERO; low.bins()]; channels]);
    let pupil = Pupil {
        recent: vec![silence; REACH + 1].into(),
        past: VecDeque::new(),
        most: frames(PAST_SECONDS),
        // A model that was given is better than a fit of a few syllables.
        least: frames(if start.is_some() {
            PAST_SECONDS / 2.0
        } else {
            LEAST_SECONDS
        }),
        half_period: frames(PERIOD_SECONDS / 2.0),
        gate: Gate {
            level: 0.0,
            decay: 1.0 - 1.0 / frames(LEVEL_SECONDS) as f32,
            quiet: usize::MAX,
            echo: frames(ECHO_SECONDS),
        },
        is_new: false,
        filter,
        voices: vec![vec![Complex32::ZERO; low.bins() - 1]; outputs],
        powers: vec![vec![0.0; low.bins() - 1]; outputs],
        hop: stft.hop(),
        taken: 0,
        goal: goal.clone(),
        tutor: Tutor::new(
            Teacher {
                fitter,
                goal,
                regression: regression(),
                stft: low,
                rate: low_rate,
                identities,
            },
            progress,
        ),
    };
    Ok(stft.stream(channels, outputs, pupil))
}

/// Tells sound from silence, which would push the talkers out of the past.
struct Gate {
    level: f32,
    decay: f32,
    /// The frames since the last loud one, and how many of them may hold its echo.
    quiet: usize,
    echo: usize,
}

impl Gate {
    fn admits(&mut self, power: f32) -> bool {
        // A click raises the level little.
        self.level = self.decay * self.level + 0.02 * (power - self.level).max(0.0);
        let is_loud = power > QUIET * self.level;
        self.quiet = if is_loud {
            0
        } else {
            self.quiet.saturating_add(1)
        };
        self.quiet <= self.echo && power > 0.0
    }
}

/// Applies the latest filter, frame by frame.
struct Pupil {
    tutor: Tutor<Teacher>,
    goal: Goal,
    /// The frames that the filter reaches, the newest first.
    recent: VecDeque<Frame>,
    /// The last `most` frames of sound, of which a fit needs `least`.
    past: VecDeque<Frame>,
    most: usize,
    least: usize,
    half_period: usize,
    gate: Gate,
    /// Whether `past` has changed since a fit began.
    is_new: bool,
    filter: Option<Filter>,
    /// The low bins of each output, and their smoothed powers.
    voices: Vec<Vec<Complex32>>,
    powers: Vec<Vec<f32>>,
    hop: usize,
    taken: usize,
}

impl Pupil {
    fn hear(&mut self, frame: Frame) {
        // The two lowest bins hold any offset, which is no sound.
        let cells = frame.iter().flat_map(|spectrum| &spectrum[2..]);
        if self.gate.admits(cells.map(Complex32::norm_sqr).sum()) {
            self.past
                .drain(..(self.past.len() + 1).saturating_sub(self.most));
            self.past.push_back(frame.clone());
            self.is_new = true;
        }
        self.recent.pop_back();
        self.recent.push_front(frame);
        self.taken += 1;
        let phase = self.taken % (2 * self.half_period);
        if phase == self.half_period {
            let lesson = self.tutor.collect((self.taken * self.hop) as u64);
            self.filter = lesson.or(self.filter.take());
        } else if phase == 0 && self.past.len() >= self.least && std::mem::take(&mut self.is_new) {
            self.tutor.begin(self.past.iter().cloned().collect());
        }
    }

    /// Takes from each of the voices what the others have leaked into it.
    fn mask(&mut self) {
        let bins = self.voices[0].len();
        let near = |spectrum: &[Complex32], bin: usize| {
            let sides = [bin.saturating_sub(1), (bin + 1).min(bins - 1)];
            spectrum[bin].norm_sqr()
                + NEARBY
                    * sides
                        .iter()
                        .map(|&side| spectrum[side].norm_sqr())
                        .sum::<f32>()
        };
        for (voice, powers) in self.voices.iter().zip(&mut self.powers) {
            for (bin, power) in powers.iter_mut().enumerate() {
                *power = (NEARBY * *power + near(voice, bin)).max(f32::MIN_POSITIVE);
            }
        }
        for bin in 0..bins {
            let total: f32 = self.powers.iter().map(|powers| powers[bin]).sum();
            // A knock on one microphone does not cancel as sound from the talkers does.
            let heard = self.recent[0].iter().map(|channel| near(channel, bin));
            let allowed = HEADROOM * heard.fold(0.0, f32::max);
            for (voice, powers) in self.voices.iter_mut().zip(&self.powers) {
                let (own, y) = (powers[bin], &mut voice[bin]);
                let limit = (allowed / (y.norm_sqr() + f32::MIN_POSITIVE)).sqrt();
                *y *= (own / (own + LEAK * (total - own))).min(limit);
            }
        }
    }
}

impl Pupil {
    /// Writes the voices as one `frame` of sources.
    fn give_sources(&self, input: &Spectra, frame: usize, output: &mut Spectra) {
        let (bins, first) = (self.voices[0].len(), input.spectrum(0, frame));
        let top = |powers: &Vec<f32>| powers[2 * bins / 3..].iter().sum::<f32>();
        let total: f32 = self.powers.iter().map(top).sum();
        for (index, (voice, powers)) in self.voices.iter().zip(&self.powers).enumerate() {
            let (low, high) = output.spectrum_mut(index, frame).split_at_mut(bins);
            low.copy_from_slice(voice);
            let share = top(powers) / total;
            (high.iter_mut().zip(&first[bins..])).for_each(|(y, x)| *y = x * share);
        }
    }

    /// Writes what each channel must lose in one `frame` to become its voice.
    fn give_losses(&self, input: &Spectra, frame: usize, output: &mut Spectra) {
        let bins = self.voices[0].len();
        let top = |cells: &[Complex32]| {
            cells[2 * bins / 3..bins]
                .iter()
                .map(Complex32::norm_sqr)
                .sum::<f32>()
        };
        for (channel, voice) in self.voices.iter().enumerate() {
            let heard = input.spectrum(channel, frame);
            let share = (top(voice) / top(heard)).sqrt().min(1.0);
            for (bin, (lost, x)) in output
                .spectrum_mut(channel, frame)
                .iter_mut()
                .zip(heard)
                .enumerate()
            {
                *lost = x - voice.get(bin).copied().unwrap_or(x * share);
            }
        }
    }
}

impl Edit for Pupil {
    fn edit(&mut self, input: &Spectra, output: &mut Spectra) {
        let (bins, cleans) = (self.voices[0].len(), self.goal != Goal::Sources);
        for frame in 0..input.frames() {
            let low = |channel| input.spectrum(channel, frame)[..=bins].to_vec();
            self.hear(Arc::new((0..input.channels()).map(low).collect()));
            let Some(filter) = &self.filter else {
                for voice in 0..self.voices.len() {
                    match output.spectrum_mut(voice, frame) {
                        losses if cleans => losses.fill(Complex32::ZERO),
                        source => source.copy_from_slice(input.spectrum(voice, frame)),
                    }
                }
                continue;
            };
            filter.apply(
                |back, channel| &self.recent[back][channel],
                &mut self.voices,
            );
            // What stays beside the images of some sources is alike in all channels, and no leak.
            if !matches!(self.goal, Goal::Images(_)) {
                self.mask();
            }
            match cleans {
                true => self.give_losses(input, frame, output),
                false => self.give_sources(input, frame, output),
            }
        }
    }
}
