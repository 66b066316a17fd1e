//! Stretches in which every source is silent hold only the sensors' own noise, which the mixing
//! does not explain. A fixed contrast hardly sees them. Entropy does not depend on scale, so it
//! would separate the hiss as eagerly as the sound, and they are kept from it.

use nalgebra::{DMatrix, DVector};

use super::survey::Survey;
use crate::methods::linear::white::{EXCERPT_RUNS, White};
use crate::recording::{Block, ReadError, Signals, Stored};

/// The frames that are judged together.
const STRETCH: usize = 256;
/// A stretch of audio is silent with less than this share of the mean power.
const SILENT_AUDIO: f32 = 0.05;
/// In other recordings, the quiet part is more often the signal and the loud part an artefact.
const SILENT_OTHERWISE: f32 = 0.003;
/// A stretch within this ratio of the hiss is hiss.
const HISS_MARGIN: f32 = 1.5;
/// Above this share of the mean power, the quiet stretches are just more of the same.
const LOUDEST_HISS: f32 = 0.7;
/// Less silence than this share of the recording does no harm.
const HARMLESS: f64 = 0.08;

/// White frames, less the silent stretches.
pub struct Sounding {
    frames: Stored,
    /// What brings them back to unit variance.
    gain: f64,
}

impl Sounding {
    /// None if too little is silent to matter.
    pub fn of(white: &White, audio: bool) -> Result<Option<Self>, ReadError> {
        let size = white.size();
        let identity = DMatrix::identity(size, size);
        let excerpt = powers(&white.excerpt(&identity, EXCERPT_RUNS)?);
        let least = if audio {
            let above_hiss = hiss(&excerpt, size).map_or(0.0, |hiss| HISS_MARGIN * hiss);
            above_hiss.max(SILENT_AUDIO * size as f32)
        } else {
            SILENT_OTHERWISE * size as f32
        };
        let silent = excerpt
            .chunks(STRETCH)
            .filter(|stretch| mean(stretch) < least)
            .count();
        if ((silent * STRETCH) as f64) < HARMLESS * excerpt.len() as f64 {
            return Ok(None);
        }

        let projection = white.all.outputs(&identity);
        let blocks = white.all.signals.map(|block| {
            let mut block = projection.of(block);
            let loud = |stretch: &[f32]| std::iter::repeat_n(mean(stretch) >= least, stretch.len());
            let keep: Vec<bool> = powers(&block).chunks(STRETCH).flat_map(loud).collect();
            if keep.contains(&false) {
                block.retain(&keep);
            }
            block
        })?;
        let frames = Stored {
            origin: vec![0.0; size],
            blocks,
        };
        let share = frames.frames() as f64 / white.all.frames() as f64;
        Ok((frames.frames() >= STRETCH && share < 1.0).then(|| Self {
            frames,
            gain: share.sqrt(),
        }))
    }

    /// These frames in place of those of `white`. An unmixing of one is an unmixing of the other.
    pub fn white(&self, white: &White) -> Result<White<'_>, ReadError> {
        let size = white.size();
        let subset = Survey::new(&self.frames, usize::MAX / 4)?.subset;
        let whitening = DMatrix::identity(size, size) * self.gain;
        White::new(
            &self.frames,
            whitening,
            DVector::zeros(size),
            subset,
            &white.rounding * self.gain,
        )
    }
}

/// The power of a steady noise that is all there is to hear for much of the time, if there is one.
fn hiss(powers: &[f32], size: usize) -> Option<f32> {
    let mut stretches: Vec<(f32, &[f32])> = powers
        .chunks_exact(STRETCH)
        .map(|stretch| (mean(stretch), stretch))
        .collect();
    stretches.sort_by(|a, b| a.0.total_cmp(&b.0));
    let [low, (floor, stretch), high] = [1, 3, 6].map(|n| {
        stretches
            .get(n * stretches.len() / 20)
            .copied()
            .unwrap_or_default()
    });
    // The power of Gaussian noise has a variance of at least 2 / size of its mean squared.
    let variance = stretch
        .iter()
        .map(|power| (power - floor).powi(2))
        .sum::<f32>()
        / STRETCH as f32;
    let noise = variance > floor * floor * 1.2 / size as f32;
    (noise && high.0 < HISS_MARGIN * low.0 && floor < LOUDEST_HISS * size as f32).then_some(floor)
}

fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len() as f32
}

/// The squared length of each frame.
pub(super) fn powers(block: &Block) -> Vec<f32> {
    let mut powers = vec![0.0; block.frames()];
    for row in block.rows() {
        powers
            .iter_mut()
            .zip(row)
            .for_each(|(power, z)| *power += z * z);
    }
    powers
}
