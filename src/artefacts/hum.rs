//! Mains hum, which fills a narrow band in few directions.
//!
//! Around each harmonic the channels are turned to their principal components, and each loses
//! what stands above its own spectrum to either side. So there is no notch, and the frequency and
//! the level may wander.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{mean, products, quantile};
use crate::dsp::filter::{fade_ends, smoothed};
use crate::dsp::octaves::weigh;
use crate::dsp::spectrum::Transform;
use crate::dsp::stft::Complex32;
use crate::recording::{Block, Projection};

/// The frequencies of the mains, in hertz, and the most harmonics that are looked for.
pub const MAINS: [f64; 2] = [50.0, 60.0];
const HARMONICS: u32 = 20;
/// A line reaches this many hertz to each side, and its background is measured as far again.
const WIDTH: f64 = 2.0;
/// Power is smoothed over this many hertz, and at least this many bins.
const SMOOTHING: (f64, f64) = (0.1, 6.0);
/// There is a line where power passes this many times the background within half a hertz of the
/// mains, and it goes from this many.
const PRESENT: f32 = 10.0;
const MARGIN: f32 = 3.0;
/// The hum is continued for this many seconds past each end, where it would otherwise stop short.
const FADE: f64 = 1.0;
/// A stretch shorter than this many seconds cannot show a line.
const SHORTEST: f64 = 2.0;

/// The harmonics of the mains that a recording has.
#[derive(Clone)]
pub struct Hum {
    pub hertz: Vec<f64>,
    rate: f64,
}

impl Hum {
    pub fn find(channels: &Block, rate: f64) -> Option<Self> {
        if (channels.frames() as f64) < SHORTEST * rate {
            return None;
        }
        // The ends fade, as they would else ring at every frequency.
        let spectra = Spectra::of(channels, rate, 0, |row| {
            let (level, fade) = (mean(row) as f32, (FADE * rate) as usize);
            let mut faded = row.iter().map(|x| x - level).collect_vec();
            fade_ends(&mut faded, fade);
            faded
        });
        let series = |mains: f64| {
            let harmonics = (1..=HARMONICS).map(|number| f64::from(number) * mains);
            let harmonics = harmonics.take_while(|hertz| hertz + WIDTH / 2.0 < rate / 2.0);
            let heights = harmonics.map(|hertz| (hertz, Line::of(&spectra, hertz).height()));
            let (hertz, heights): (Vec<_>, Vec<_>) =
                heights.filter(|line| line.1 > PRESENT).unzip();
            Some((Self { hertz, rate }, heights.into_iter().reduce(f32::max)?))
        };
        let found = MAINS.into_iter().filter_map(series);
        found.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(hum, _)| hum)
    }

    /// The hum in `channels`.
    pub fn within(&self, channels: &Block) -> Block {
        let mut hum = Block::zeros(channels.channels(), channels.frames());
        let Some(spectra) = self.spectra(channels) else {
            return hum;
        };
        let lines = self
            .hertz
            .iter()
            .map(|&hertz| Line::of(&spectra, hertz).hum());
        let lines = lines.collect_vec();
        let rows = hum.rows_mut().collect_vec().into_par_iter();
        rows.enumerate().for_each(|(channel, row)| {
            let mut spectrum = vec![Complex32::ZERO; spectra.transform.bins()];
            for (first, line) in &lines {
                for (bin, &[re, im]) in spectrum[*first..]
                    .iter_mut()
                    .zip(line.row(channel).as_chunks().0)
                {
                    *bin = Complex32::new(re, im);
                }
            }
            row.copy_from_slice(&spectra.transform.inverse(spectrum)[spectra.fade..][..row.len()]);
        });
        hum
    }

    fn spectra(&self, channels: &Block) -> Option<Spectra> {
        let cycle = self.rate / self.hertz.first()?;
        let (fade, frames) = ((FADE * self.rate) as usize, channels.frames());
        if (frames as f64) < SHORTEST * self.rate {
            return None;
        }
        // The ends repeat with a period that is nearly a whole number both of cycles and samples.
        let slip = |period: &f64| (period - period.round()).abs() / period + 1e-9 * period;
        let periods = (1..=12).map(|cycles| f64::from(cycles) * cycle);
        let period = periods.min_by(|a, b| slip(a).total_cmp(&slip(b)))?.round() as usize;
        let continued = |row: &[f32]| {
            let [start, end] =
                [&row[..period], &row[frames - period..]].map(|end| mean(end) as f32);
            let faded = |away: usize| 1.0 - away as f32 / fade as f32;
            let before = (1..=fade)
                .rev()
                .map(|away| (row[(period - away % period) % period] - start) * faded(away));
            let slope = (end - start) / frames as f32;
            let within = row
                .iter()
                .zip(0..)
                .map(|(x, t)| x - start - slope * t as f32);
            let after =
                (0..fade).map(|away| (row[frames - period + away % period] - end) * faded(away));
            before.chain(within).chain(after).collect()
        };
        Some(Spectra::of(channels, self.rate, fade, continued))
    }
}

struct Spectra {
    transform: Transform,
    rows: Vec<Vec<Complex32>>,
    /// The bins in a hertz.
    per_hertz: f64,
    /// The samples before the signal.
    fade: usize,
}

impl Spectra {
    /// Those of `channels` once they are `prepared`, which adds `fade` samples at each end.
    fn of(
        channels: &Block,
        rate: f64,
        fade: usize,
        prepared: impl Fn(&[f32]) -> Vec<f32> + Sync,
    ) -> Self {
        let transform = Transform::at_least(channels.frames() + 2 * fade);
        let rows = channels.rows().collect_vec().into_par_iter();
        Self {
            rows: rows.map(|row| transform.forward(prepared(row))).collect(),
            per_hertz: transform.length() as f64 / rate,
            transform,
            fade,
        }
    }
}

/// The spectrum around one harmonic, as principal components.
struct Line {
    /// The first bin, and those of the line and of its middle, counted from that.
    first: usize,
    inner: Range<usize>,
    middle: Range<usize>,
    components: Block,
    mixing: DMatrix<f64>,
    /// Each component's power in each bin, against its background.
    ratios: Vec<Vec<f32>>,
}

impl Line {
    fn of(spectra: &Spectra, hertz: f64) -> Self {
        let bin = |hertz: f64| ((hertz * spectra.per_hertz) as usize).min(spectra.transform.bins());
        let (first, end) = (bin(hertz - 2.0 * WIDTH), bin(hertz + 2.0 * WIDTH));
        let around = |reach: f64| bin(hertz - reach) - first..bin(hertz + reach) - first;
        let (inner, middle) = (around(WIDTH), around(0.5));

        let size = |row: &Vec<Complex32>| {
            let sizes = row[first..end].iter().map(|value| value.l1_norm());
            Some(quantile(sizes.collect(), 0.5))
                .filter(|size| size.is_normal())
                .unwrap_or(1.0)
        };
        let sizes = spectra.rows.iter().map(size).collect_vec();
        let scaled = |(row, size): (&Vec<Complex32>, &f32)| {
            Vec::from_iter(
                row[first..end]
                    .iter()
                    .flat_map(|value| [value.re / size, value.im / size]),
            )
        };
        let block = Block::from_rows(&spectra.rows.iter().zip(&sizes).map(scaled).collect_vec());
        let axes = products(&block, &block).symmetric_eigen().eigenvectors;
        let components = Projection::new(&axes.transpose()).of(&block);

        let width = (SMOOTHING.0 * spectra.per_hertz).max(SMOOTHING.1);
        let ratios = |row: &[f32]| {
            let powers = row.as_chunks().0.iter().map(|[re, im]| re * re + im * im);
            let powers = smoothed(&powers.collect_vec(), width);
            // The higher side, so that the slope of a filter does not pass for a line.
            let sides = [&powers[..inner.start], &powers[inner.end..]].into_iter();
            let levels = sides
                .filter(|side| !side.is_empty())
                .map(|side| quantile(side.to_vec(), 0.5));
            let background = levels.fold(1e-6, f32::max);
            Vec::from_iter(powers.iter().map(|power| power / background))
        };
        Self {
            ratios: components.rows().map(ratios).collect(),
            mixing: axes.map_with_location(|channel, _, weight| weight * f64::from(sizes[channel])),
            first,
            inner,
            middle,
            components,
        }
    }

    fn height(&self) -> f32 {
        let ratios = self
            .ratios
            .iter()
            .flat_map(|ratios| &ratios[self.middle.clone()]);
        ratios.copied().fold(0.0, f32::max)
    }

    /// The first bin, and each channel's hum from there.
    fn hum(mut self) -> (usize, Block) {
        for (row, ratios) in self.components.rows_mut().zip(&self.ratios) {
            let gain = |(bin, ratio): (usize, &f32)| match self.inner.contains(&bin) {
                true => 1.0 - (MARGIN / ratio.max(MARGIN)).powi(2),
                false => 0.0,
            };
            weigh(row, ratios.iter().enumerate().map(gain));
        }
        (
            self.first,
            Projection::new(&self.mixing).of(&self.components),
        )
    }
}
