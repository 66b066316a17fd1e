//! What a model's outputs show, moment by moment: how they leak, and how they sound.
//!
//! Where the model holds, output `i` weighted by its own power is uncorrelated with source `j`.
//! That correlation is the gradient of the likelihood with respect to the leak of `j` into `i`.

use itertools::Itertools;
use rayon::prelude::*;

use super::sensors;
use crate::dsp::stft::{Complex32, Stft, Workspace};
use crate::methods::identity::{Timbre, VOICE_HERTZ};
use crate::model::Kind;
use crate::model::room::Room;
use crate::numeric::lanes::LANES;
use crate::recording::{Block, ReadError, Signals, Spans};

/// A stretch is divided into at most this many moments, of which a few frames each are read.
const MOST_MOMENTS: usize = 256;
const MOST_FRAMES: usize = 2;
/// Moments are read together, so that a block of the recording is seldom decoded twice.
const MOMENTS_A_JOB: usize = 16;
/// A room's leaks are taken at these frequencies, where speech is strong.
const HERTZ: [f64; 2] = [200.0, 2200.0];
/// The bins over which an output's power is averaged.
pub const NEIGHBOURS: usize = 4;
/// The least power of an output, whose mean is 1.
pub const FLOOR: f32 = 0.01;
/// A source with less power than this has paused, and its output holds only leaks and noise.
pub const PAUSED: f32 = 0.15;

/// The gradient and the curvature of the likelihood with respect to one leak.
#[derive(Clone, Copy, Default)]
pub struct Leak {
    pub gradient: Complex32,
    pub curvature: f32,
}

/// A short part of a stretch.
pub struct Moment {
    /// Its first frame in the stretch.
    pub start: u64,
    /// For each source and each other output, and in a room each frequency.
    pub leaks: Vec<Leak>,
    /// For each source in a room.
    pub timbres: Vec<Timbre>,
    pub powers: Vec<f32>,
}

/// A spectrum for each output.
type Frame = Vec<Vec<Complex32>>;

/// The moments of `signals` under a linear or a room model.
pub fn survey(signals: &dyn Signals, kind: &Kind, rate: f64) -> Result<Vec<Moment>, ReadError> {
    match kind {
        Kind::Room(room) => in_room(signals, room, rate),
        Kind::Linear(linear) => sensors::survey(signals, linear),
        _ => unreachable!("only linear and room models are tracked"),
    }
}

/// How each source of the same model sounds in all of `signals`.
pub fn timbres(signals: &dyn Signals, kind: &Kind, rate: f64) -> Result<Vec<Timbre>, ReadError> {
    if let Kind::Linear(linear) = kind {
        return sensors::timbres(signals, linear);
    }
    let mut timbres = Vec::new();
    for moment in survey(signals, kind, rate)? {
        timbres.resize(moment.timbres.len(), Timbre::default());
        (timbres.iter_mut().zip(&moment.timbres)).for_each(|(sum, more)| *sum += more);
    }
    Ok(timbres)
}

/// `visit` of each moment's start and samples, which are whole frames of `length`.
pub fn each_moment<T: Send>(
    signals: &dyn Signals,
    length: usize,
    visit: impl Fn(u64, &Block) -> T + Sync,
) -> Result<Vec<T>, ReadError> {
    let available = signals.frames() / length;
    let step = available.div_ceil(MOST_MOMENTS).max(1);
    let (read, step) = (step.min(MOST_FRAMES) * length, step * length);
    let starts = (0..signals.frames() / step).map(|index| (index * step) as u64);
    let job = |starts: &[u64]| {
        let spans: Spans = starts.iter().map(|&at| at..at + read as u64).collect();
        let (all, mut own) = (signals.take(&spans)?, Block::default());
        let moment = |(index, &start): (usize, &u64)| {
            let frames = index * read..(index + 1) * read;
            own.gather(&all, &[frames]);
            visit(start, &own)
        };
        Ok(starts.iter().enumerate().map(moment).collect_vec())
    };
    let jobs: Result<Vec<_>, _> =
        (starts.collect_vec().par_chunks(MOMENTS_A_JOB).map(job)).collect();
    Ok(jobs?.into_iter().flatten().collect())
}

/// The spectra of the frames that `block` holds end to end.
fn analyse(stft: &Stft, block: &Block) -> Vec<Frame> {
    let mut work = Workspace::default();
    let mut spectrum =
        |row: &[f32], start: usize| stft.spectrum(row, start as isize, &mut work).to_vec();
    let starts = (0..block.frames()).step_by(stft.length());
    let frame = |start| block.rows().map(|row| spectrum(row, start)).collect();
    starts.map(frame).collect()
}

fn power(spectrum: &[Complex32]) -> f32 {
    spectrum.iter().map(Complex32::norm_sqr).sum::<f32>() / spectrum.len() as f32
}

impl Moment {
    fn new(start: u64, sources: usize, leaks: usize) -> Self {
        Self {
            start,
            leaks: vec![Leak::default(); leaks],
            timbres: vec![Timbre::default(); sources],
            powers: vec![0.0; sources],
        }
    }

    /// Adds a frame of `outputs`, of which the first are `sources`. Each pair has a leak a bin.
    fn add_leaks(&mut self, outputs: &[&[Complex32]], sources: usize) {
        let weigh = |output: &&[Complex32]| {
            let weight = |near: &[Complex32]| [(power(near) + FLOOR).recip(); NEIGHBOURS];
            let weights = output
                .chunks(NEIGHBOURS)
                .map(weight)
                .collect_vec()
                .into_flattened();
            let weighted = output.iter().zip(&weights).map(|(y, weight)| y * weight);
            (weighted.collect_vec(), weights)
        };
        let weighted = outputs.iter().map(weigh).collect_vec();
        let mut rows = self.leaks.chunks_mut(outputs[0].len());
        for (source, &leaking) in outputs[..sources].iter().enumerate() {
            let is_active = power(leaking) > PAUSED;
            let powers = leaking.iter().map(|s| s.norm_sqr() + FLOOR).collect_vec();
            let others = (0..outputs.len()).filter(|&output| output != source);
            for (output, leaks) in others.zip(&mut rows).filter(|_| is_active) {
                let (y, weights) = &weighted[output];
                for (bin, leak) in leaks.iter_mut().enumerate() {
                    leak.gradient += y[bin] * leaking[bin].conj();
                    leak.curvature += powers[bin] * weights[bin];
                }
            }
        }
    }
}

fn in_room(signals: &dyn Signals, room: &Room, rate: f64) -> Result<Vec<Moment>, ReadError> {
    let (stft, sources) = (Stft::new(room.window), room.gains.len());
    let bin = |hertz: f64| (hertz / rate * room.window as f64) as usize;
    // Voices are heard through a shorter transform of the low bins, and so at a lower rate.
    let low = Stft::new(Stft::fast_length(2.0 * bin(VOICE_HERTZ) as f64).min(room.window));
    let bins = (low.bins() - 1).min(room.unmixing.len() * LANES);
    let voice = Timbre::stft(Some(rate * low.length() as f64 / room.window as f64));
    let tested = bin(HERTZ[0]).min(bins - 1)..bin(HERTZ[1]).clamp(1, bins);
    let outputs = room.unmixing[0].rows();

    let unmix = |channels: &Frame, output: usize| {
        let bins = if output < sources { bins } else { tested.end };
        let mut sums = vec![Complex32::ZERO; bins];
        for (channel, spectrum) in channels.iter().enumerate() {
            let bands = sums.chunks_mut(LANES).zip(spectrum.chunks(LANES));
            for ((sums, x), band) in bands.zip(&room.unmixing) {
                let weights = &band[output][channel];
                for (lane, (sum, x)) in sums.iter_mut().zip(x).enumerate() {
                    *sum += x * weights.lane(lane);
                }
            }
        }
        sums
    };
    let back = |source: usize, bin: usize| {
        room.mixing[bin / LANES][source][room.reference].lane(bin % LANES)
    };
    let loudness = |source| {
        (0..bins)
            .map(|bin| back(source, bin).norm_sqr())
            .sum::<f32>()
    };
    let faintest = (0..sources).map(loudness).fold(f32::MAX, f32::min) / bins as f32;
    each_moment(signals, room.window, |start, block| {
        let mut moment = Moment::new(start, sources, sources * (outputs - 1) * tested.len());
        let mut work = Workspace::default();
        for channels in analyse(&stft, block) {
            let frame = (0..outputs)
                .map(|output| unmix(&channels, output))
                .collect_vec();
            let parts = frame.iter().map(|y| &y[tested.clone()]).collect_vec();
            moment.add_leaks(&parts, sources);

            let mut voices = Block::zeros(sources, low.length());
            for (source, row) in voices.rows_mut().enumerate() {
                moment.powers[source] += power(parts[source]);
                let mut image = vec![Complex32::ZERO; low.bins()];
                for (bin, y) in frame[source].iter().enumerate() {
                    image[bin] = y * back(source, bin);
                }
                low.synthesise_frame(&mut image, 0, row, &mut work);
            }
            // The two windows leave little of a frame's ends, and 2/3 of its middle.
            let middle = low.length() / 6..5 * low.length() / 6;
            let rows = voices.rows().map(|row| &row[middle.clone()]).collect_vec();
            let floor = |start: usize| {
                let centre = (middle.start + start + voice.hop()) as f32 / low.length() as f32;
                let window = (std::f32::consts::PI * centre).sin().powi(4) * 2.0 / 3.0;
                0.03 * faintest * window * window
            };
            Timbre::listen(&mut moment.timbres, &rows, &voice, voice.bins(), floor);
        }
        moment
    })
}
