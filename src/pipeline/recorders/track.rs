//! One recorder's samples, to be read from anywhere, and several as the body of a recording.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::prelude::*;
use rubato::WindowFunction;
use rubato::sinc_interpolator::{SincInterpolator, make_interpolator};

use super::clock::Clock;
use crate::formats::pcm::{Pcm, Sample};
use crate::formats::{Chunk, Decoder, Indexed, Spool, Store, Tags, Values};
use crate::pipeline::Recording;
use crate::recording::{Block, Progress};

/// A channel of `f32`, which holds 24-bit sound exactly.
pub const FLOATS: Pcm = Pcm {
    sample: Sample::F32,
    big_endian: false,
    channels: 1,
    planar: true,
    audio: true,
};

/// The length of the resampling filter, at the lower rate. It is flat to 96% of the band.
const TAPS: f64 = 128.0;
/// Its phases. The nearest is taken, with an error 70 dB down at a quarter of the sample rate.
const PHASES: usize = 2048;
/// The frames that one job resamples, and the jobs whose results are held at once.
const FRAMES_A_JOB: usize = 1 << 14;
const JOBS: usize = 16;

/// Mono samples that lie in one piece.
pub struct Track {
    pub rate: f64,
    pub frames: u64,
    start: (Arc<Store>, u64),
    sample_bytes: usize,
    decoder: Box<dyn Decoder>,
}

impl Track {
    fn new(pcm: Pcm, start: (Arc<Store>, u64), frames: u64, rate: f64) -> Self {
        Self {
            rate,
            frames,
            start,
            sample_bytes: pcm.sample.bytes(),
            decoder: pcm.decoder(None, Tags::default()),
        }
    }

    /// The file's own samples if they are plain ones, or else a temporary copy.
    pub fn of(part: &Recording, rate: f64, progress: &dyn Progress) -> Result<Self> {
        let plain = (part.decoder.pcm()).filter(|pcm| pcm.channels == 1);
        if let Some((pcm, body)) = plain.zip(part.indexed())
            && let Some(start) = body.start()
        {
            return Ok(Self::new(pcm, start, body.frames(), rate));
        }
        let (mut spool, mut frames) = (Spool::default(), 0);
        part.read_values(part.chosen(), progress, |values| {
            frames += values.frames() as u64;
            let written = spool.write_all(&bytes(values.to_block().row(0)));
            written.with_context(|| part.name.clone())
        })?;
        let store = spool.into_store().with_context(|| part.name.clone())?;
        Ok(Self::new(FLOATS, (store, 0), frames, rate))
    }

    /// The stored bytes of `frames` samples from `first` on.
    pub fn chunk(&self, first: u64, frames: usize) -> io::Result<Chunk> {
        let (store, start) = &self.start;
        let mut bytes = vec![0; frames * self.sample_bytes];
        store.read_at(start + first * self.sample_bytes as u64, &mut bytes)?;
        Ok(Chunk {
            bytes,
            position: first,
        })
    }

    /// So many `frames` from `first` on, with zeros where the recorder was not running.
    pub fn read(&self, first: i64, frames: usize) -> io::Result<Vec<f32>> {
        let [from, to] = [first, first + frames as i64].map(|at| at.clamp(0, self.frames as i64));
        let mut samples = vec![0.0; frames];
        if from < to {
            let (chunk, mut block) = (
                self.chunk(from as u64, (to - from) as usize)?,
                Block::default(),
            );
            (self.decoder).block(&chunk, &[0], &[0.0], &mut block, &mut Values::default())?;
            samples[(from - first) as usize..][..block.frames()].copy_from_slice(block.row(0));
        }
        Ok(samples)
    }

    /// A temporary copy on the timeline of `first`, by band-limited interpolation.
    pub fn resampled(
        &self,
        first: &Self,
        clock: &Clock,
        progress: &dyn Progress,
    ) -> io::Result<Self> {
        let ratio = first.rate / self.rate;
        let taps = (TAPS / ratio.min(1.0)) as usize;
        let filter =
            make_interpolator::<f32>(taps, ratio, Some(1.0), PHASES, WindowFunction::Blackman);
        let (taps, phases) = (filter.nbr_points() as i64, PHASES as i64);
        let job = |start: u64| {
            let frames = FRAMES_A_JOB.min((first.frames - start) as usize);
            let [from, to] = [start, start + frames as u64]
                .map(|frame| clock.at(frame as f64 / first.rate) * self.rate);
            let (lowest, step) = (from.floor() as i64 - taps / 2, (to - from) / frames as f64);
            let input = self.read(lowest, (to - from) as usize + taps as usize + 4)?;
            // Phase s of the filter at index i gives the signal at i + taps/2 − 1 + (s + 1)/PHASES.
            let sample = |frame: usize| {
                let place = (from - from.floor() + 1.0 + step * frame as f64) * PHASES as f64;
                let ticks = (place + 0.5) as i64 - 1;
                filter.get_sinc_interpolated(
                    &input,
                    (ticks / phases) as usize,
                    (ticks % phases) as usize,
                )
            };
            Ok(bytes(&Vec::from_iter((0..frames).map(sample))))
        };
        let mut spool = Spool::default();
        let starts = Vec::from_iter((0..first.frames).step_by(FRAMES_A_JOB));
        for starts in starts.chunks(JOBS) {
            progress.report("resampling", starts[0], Some(first.frames));
            let pieces: io::Result<Vec<_>> = starts.par_iter().copied().map(job).collect();
            pieces?
                .iter()
                .try_for_each(|piece| spool.write_all(piece))?;
        }
        Ok(Self::new(
            FLOATS,
            (spool.into_store()?, 0),
            first.frames,
            first.rate,
        ))
    }
}

fn bytes(samples: &[f32]) -> Vec<u8> {
    let words = Vec::from_iter(samples.iter().map(|sample| sample.to_le_bytes()));
    words.into_flattened()
}

/// Tracks as planes of [`FLOATS`], each from its own sample on.
pub struct Tracks {
    pub tracks: Vec<(Arc<Track>, i64)>,
}

impl Indexed for Tracks {
    fn frames(&self) -> u64 {
        self.tracks[0].0.frames
    }

    fn chunk_frames(&self) -> usize {
        Block::usual_frames(self.tracks.len())
    }

    fn read(&self, index: usize, chunk: &mut Chunk) -> io::Result<()> {
        let span = self.span(index);
        let frames = (span.end - span.start) as usize;
        chunk.position = span.start;
        chunk.bytes.clear();
        for (track, shift) in &self.tracks {
            chunk
                .bytes
                .extend(bytes(&track.read(chunk.position as i64 + shift, frames)?));
        }
        Ok(())
    }
}
