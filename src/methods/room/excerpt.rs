//! The part of a recording that a room model is fitted to.
//!
//! A room does not change, and half a minute of sound shows it as well as an hour does. So a long
//! recording gives the passages that add the most. Silences are left out at any length: the fit
//! heeds quiet moments as much as loud ones, and would model their hiss.

use rand::{RngExt, SeedableRng};

use super::microphones::Microphones;
use super::novelty::Passages;
use crate::dsp::filter::fade_ends;
use crate::dsp::stft::Stft;
use crate::methods::{FitError, Problem};
use crate::model::room::{LONGEST_WINDOW, Room};
use crate::numeric::Generator;
use crate::preprocess::View;
use crate::recording::sampling::Selection;
use crate::recording::{Block, Signals, Spans, Stream};

/// Passages are several times the longest window, so that few frames straddle a join.
const PASSAGE_SECONDS: f64 = 4.0;

/// Long enough to soften a cut, yet short enough that the fit still learns to bear one.
const FADE_SECONDS: f64 = 0.015;

/// Quiet this close to a sound is its echo or a pause between words. The rest is silence.
const PAUSE_SECONDS: f64 = 0.25;

/// Noise this far below each channel, less than 16-bit rounding, keeps every matrix invertible
/// at frequencies and moments where the recording holds nothing.
const DITHER: f32 = 1e-5;

/// The part of the memory limit that the summaries of a long recording's passages may take.
const SURVEY_SHARE: u64 = 16;

/// The sound of a whole recording, from which excerpts are taken.
pub struct Sound<'a> {
    /// All valid frames, even where memory leaves other methods only some.
    valid: View<'a>,
    /// Those of them that are not silence.
    heard: Spans,
    rate: f64,
    /// The frames in a passage, and the passages' summaries unless the shortest excerpt holds all.
    length: usize,
    passages: Option<Passages>,
}

impl<'a> Sound<'a> {
    /// Prepares for excerpts of `least_frames` frames or more.
    pub fn new(problem: &Problem<'a>, rate: f64, least_frames: usize) -> Result<Self, FitError> {
        let (screened, screening) = (problem.screened, &problem.screened.screening);
        let valid = View::new(screened.recording, screening, screening.valid());
        let (pause, end) = ((PAUSE_SECONDS * rate) as u64, valid.spans.frames());
        let active = match valid.spans == screened.valid.spans {
            true => screened.active.clone(),
            false => valid.spans.ranks(&screening.without(|_| true)),
        };
        let heard: Spans = (active
            .iter()
            .map(|s| s.start.saturating_sub(pause)..end.min(s.end + pause)))
        .collect();
        // Where memory allows only a few seconds, they should still come from several places.
        let length = ((PASSAGE_SECONDS * rate) as usize).min(least_frames / 4);
        let scale = |&level: &f64| {
            if level > 0.0 {
                level.recip() as f32
            } else {
                0.0
            }
        };
        let scales = Vec::from_iter(screened.axes.deviations.iter().map(scale));
        let passages = (heard.frames() > least_frames as u64).then(|| {
            let bytes = (problem.max_memory / SURVEY_SHARE) as usize;
            Passages::survey(
                &Selection::new(&valid, &heard),
                &scales,
                rate,
                length,
                bytes,
            )
        });
        Ok(Self {
            passages: passages.transpose()?,
            valid,
            heard,
            rate,
            length,
        })
    }

    /// About `most_frames` frames, or all that hold sound if there are no more.
    pub fn excerpt(
        &self,
        most_frames: usize,
        microphones: Microphones,
    ) -> Result<Excerpt, FitError> {
        let runs = match &self.passages {
            Some(passages) if self.heard.frames() > most_frames as u64 => {
                let chosen = passages.most_telling(most_frames / self.length).into_iter();
                let frames =
                    |index: usize| (index * self.length) as u64..((index + 1) * self.length) as u64;
                self.heard.select(&chosen.map(frames).collect())
            }
            _ => self.heard.clone(),
        };
        let samples = (&self.valid as &dyn Signals).take(&runs)?;
        Ok(Excerpt::new(samples, &runs, self.rate, microphones))
    }
}

/// Passages of a recording, joined end to end.
pub struct Excerpt {
    /// Scaled to a power near 1, which the matrices of a model must allow for.
    pub samples: Block,
    /// The frames at which a passage starts or ends.
    pub cuts: Vec<usize>,
    /// The factor by which the samples were scaled.
    pub gain: f32,
    pub rate: f64,
    pub microphones: Microphones,
}

impl Excerpt {
    /// The excerpt of `samples`, which are these `runs` of a recording.
    pub fn new(mut samples: Block, runs: &Spans, rate: f64, microphones: Microphones) -> Self {
        let gain = (1.0 / microphones.levels.max()) as f32;
        let mut cuts = vec![0];
        for run in runs.iter() {
            cuts.push(cuts[cuts.len() - 1] + (run.end - run.start) as usize);
        }
        let mut rng = Generator::seed_from_u64(0);
        for (row, &level) in samples.rows_mut().zip(&microphones.levels) {
            // A cut is a click that reaches all microphones at once, as no source does.
            for &[start, end] in cuts.array_windows() {
                let fade = ((FADE_SECONDS * rate) as usize).min((end - start) / 4);
                fade_ends(&mut row[start..end], fade);
            }
            let dither = DITHER * level as f32 * gain;
            for x in row {
                *x = *x * gain + dither * (rng.random::<f32>() - 0.5);
            }
        }
        Self {
            samples,
            cuts,
            gain,
            rate,
            microphones,
        }
    }

    /// The window of about `seconds`, or the longest of which the excerpt holds `least` end to end.
    pub fn window(&self, seconds: f64, least: f64) -> usize {
        let samples = (seconds * self.rate).min(self.samples.frames() as f64 / least);
        Stft::fast_length(samples.clamp(64.0, LONGEST_WINDOW as f64))
    }

    /// Turns a model of the excerpt into one of the recording, at its own level.
    pub fn unscale(&self, model: &mut Room) {
        for (matrices, gain) in [
            (&mut model.unmixing, self.gain),
            (&mut model.mixing, self.gain.recip()),
        ] {
            let values = matrices
                .iter_mut()
                .flat_map(|band| bytemuck::cast_slice_mut::<_, f32>(&mut band.values));
            values.for_each(|value| *value *= gain);
        }
        let scales = model.bleed.iter_mut().flat_map(|bleed| &mut bleed.scales);
        scales.for_each(|scale| *scale *= self.gain);
    }

    /// The sources that `model` finds in the excerpt.
    pub fn separate(&self, model: &Room) -> Block {
        self.through(model.sources(), model.gains.len(), model.window)
    }

    /// The `outputs` that `stream`, whose frames are `window` long, makes of the excerpt.
    pub fn through(&self, mut stream: Box<dyn Stream>, outputs: usize, window: usize) -> Block {
        let length = self.samples.frames();
        let mut sources = Block::zeros(outputs, length);
        let (mut input, mut output) = (Block::default(), Block::default());
        let mut keep = |output: &Block| sources.place(output.start as usize, output);
        let piece = Block::usual_frames(self.samples.channels()).max(2 * window);
        for start in (0..length).step_by(piece) {
            let frames = start..length.min(start + piece);
            input.gather(&self.samples, &[frames]);
            stream.push(&input, &mut output);
            keep(&output);
        }
        stream.finish(&mut output);
        keep(&output);
        sources
    }
}
