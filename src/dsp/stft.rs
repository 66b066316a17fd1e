//! The short-time Fourier transform, of whole signals and of streams.
//!
//! Frames are Hann-windowed. The first ends one hop into the signal and zeros pad both ends, so
//! every sample lies under as many frames as any other and synthesis undoes analysis exactly.
//! Spectra are scaled so that white noise has its variance as the mean power of every bin.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

pub use num_complex::Complex32;
use rayon::prelude::*;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use crate::recording::{Block, Stream};

/// A job of fewer samples than this is not worth handing to another thread.
const SAMPLES_A_JOB: usize = 1 << 15;

/// A planned transform.
#[derive(Clone)]
pub struct Stft {
    hop: usize,
    analysis_window: Vec<f32>,
    synthesis_window: Vec<f32>,
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
}

/// Buffers that one thread reuses from frame to frame.
#[derive(Default)]
pub struct Workspace {
    samples: Vec<f32>,
    scratch: Vec<Complex32>,
    spectrum: Vec<Complex32>,
}

impl Stft {
    /// Frames of an even `length`, a quarter of that apart.
    pub fn new(length: usize) -> Self {
        Self::with_hop(length, length / 4)
    }

    /// Frames of an even `length`, `hop` apart. Synthesis needs them to overlap by half or more.
    pub fn with_hop(length: usize, hop: usize) -> Self {
        let hann = |n: usize| (PI * n as f64 / length as f64).sin().powi(2);
        let mut window: Vec<f64> = (0..length).map(hann).collect();
        let norm = window.iter().map(|w| w * w).sum::<f64>().sqrt();
        let mut overlap = vec![f64::MIN_POSITIVE; hop];
        for (n, w) in window.iter_mut().enumerate() {
            *w /= norm;
            overlap[n % hop] += *w * *w * length as f64;
        }
        let dual = window.iter().zip(overlap.iter().cycle());
        let mut planner = RealFftPlanner::new();
        Self {
            hop,
            analysis_window: window.iter().map(|&w| w as f32).collect(),
            synthesis_window: dual.map(|(w, sum)| (w / sum) as f32).collect(),
            forward: planner.plan_fft_forward(length),
            inverse: planner.plan_fft_inverse(length),
        }
    }

    /// The length nearest to `samples` that transforms quickly: 2ⁿ or 3 · 2ⁿ, and at least 16.
    pub fn fast_length(samples: f64) -> usize {
        let lengths = (4..30).flat_map(|power| [1usize << power, 3 << (power - 1)]);
        let distance = |length: &usize| (*length as f64 / samples.max(1.0)).ln().abs();
        lengths
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
            .expect("there are lengths")
    }

    pub fn length(&self) -> usize {
        self.analysis_window.len()
    }

    pub fn hop(&self) -> usize {
        self.hop
    }

    /// The number of frequencies, from 0 to half the sample rate.
    pub fn bins(&self) -> usize {
        self.length() / 2 + 1
    }

    /// The number of frames that cover `samples` samples.
    pub fn frames(&self, samples: usize) -> usize {
        (samples + self.length() - self.hop).div_ceil(self.hop)
    }

    /// The position of the first sample of `frame`, which may be before the signal.
    pub fn start(&self, frame: usize) -> isize {
        ((frame + 1) * self.hop) as isize - self.length() as isize
    }

    /// Fills `spectrum` from the frame of `signal` that begins at `start`.
    pub fn analyse_frame(
        &self,
        signal: &[f32],
        start: isize,
        spectrum: &mut [Complex32],
        work: &mut Workspace,
    ) {
        let (samples, scratch) = (&mut work.samples, &mut work.scratch);
        samples.resize(self.length(), 0.0);
        scratch.resize(self.forward.get_scratch_len(), Complex32::ZERO);
        let (in_frame, in_signal) = self.overlap(start, signal.len());
        samples[..in_frame.start].fill(0.0);
        samples[in_frame.end..].fill(0.0);
        let pairs = signal[in_signal]
            .iter()
            .zip(&self.analysis_window[in_frame.clone()]);
        for (sample, (x, w)) in samples[in_frame].iter_mut().zip(pairs) {
            *sample = x * w;
        }
        self.forward
            .process_with_scratch(samples, spectrum, scratch)
            .expect("the spectrum has one value a bin");
    }

    /// As [`Self::analyse_frame`], into a buffer of `work`.
    pub fn spectrum<'a>(
        &self,
        signal: &[f32],
        start: isize,
        work: &'a mut Workspace,
    ) -> &'a [Complex32] {
        let mut spectrum = std::mem::take(&mut work.spectrum);
        spectrum.resize(self.bins(), Complex32::ZERO);
        self.analyse_frame(signal, start, &mut spectrum, work);
        work.spectrum = spectrum;
        &work.spectrum
    }

    /// Adds to `signal` the frame that begins at `start`. `spectrum` is used up.
    pub fn synthesise_frame(
        &self,
        spectrum: &mut [Complex32],
        start: isize,
        signal: &mut [f32],
        work: &mut Workspace,
    ) {
        let (samples, scratch) = (&mut work.samples, &mut work.scratch);
        samples.resize(self.length(), 0.0);
        scratch.resize(self.inverse.get_scratch_len(), Complex32::ZERO);
        spectrum[0].im = 0.0;
        spectrum[self.bins() - 1].im = 0.0;
        self.inverse
            .process_with_scratch(spectrum, samples, scratch)
            .expect("the spectrum has one value a bin, and real ends");
        let (in_frame, in_signal) = self.overlap(start, signal.len());
        let pairs = samples[in_frame.clone()]
            .iter()
            .zip(&self.synthesis_window[in_frame]);
        for (sum, (y, w)) in signal[in_signal].iter_mut().zip(pairs) {
            *sum += y * w;
        }
    }

    /// The spectra of whole signals, which are the rows of `block`.
    pub fn analyse(&self, block: &Block) -> Spectra {
        let rows: Vec<&[f32]> = block.rows().collect();
        let mut spectra = Spectra::default();
        spectra.reshape(rows.len(), self.frames(block.frames()), self.bins());
        self.analyse_rows(&rows, self.start(0), &mut spectra);
        spectra
    }

    /// The signals, `samples` long, whose spectra these are.
    pub fn synthesise(&self, mut spectra: Spectra, samples: usize) -> Block {
        let mut block = Block::zeros(spectra.channels, samples);
        self.synthesise_rows(&mut spectra, self.start(0), block.rows_mut().collect());
        block
    }

    /// A stream that passes `inputs` channels through `edit`, giving `outputs` channels.
    pub fn stream(self, inputs: usize, outputs: usize, edit: impl Edit) -> Box<dyn Stream> {
        Box::new(Editor::new(self, inputs, outputs, Box::new(edit)))
    }

    /// The samples that a frame at `start` shares with a signal, as positions in each.
    fn overlap(&self, start: isize, samples: usize) -> (Range<usize>, Range<usize>) {
        let in_frame = |position: isize| (position - start).clamp(0, self.length() as isize);
        let shared = in_frame(0) as usize..in_frame(samples as isize) as usize;
        let first = start.clamp(0, samples as isize) as usize;
        (shared.clone(), first..first + shared.len())
    }

    /// Fills `spectra` with frames of `rows`, of which the first begins at `start`.
    pub fn analyse_rows(&self, rows: &[&[f32]], start: isize, spectra: &mut Spectra) {
        let frames = spectra.frames;
        let all = spectra.values.par_chunks_mut(self.bins()).enumerate();
        all.with_min_len(SAMPLES_A_JOB.div_ceil(self.length()))
            .for_each_init(Workspace::default, |work, (index, spectrum)| {
                let start = start + (index % frames * self.hop) as isize;
                self.analyse_frame(rows[index / frames], start, spectrum, work);
            });
    }

    /// Adds to `rows` the frames of `spectra`, of which the first begins at `start`.
    fn synthesise_rows(&self, spectra: &mut Spectra, start: isize, rows: Vec<&mut [f32]>) {
        let frames = spectra.frames;
        let channels = spectra.values.par_chunks_mut(frames * self.bins());
        (channels.zip(rows))
            .with_min_len(SAMPLES_A_JOB.div_ceil(frames * self.length()))
            .for_each_init(Workspace::default, |work, (channel, row)| {
                for (frame, spectrum) in channel.chunks_mut(self.bins()).enumerate() {
                    let start = start + (frame * self.hop) as isize;
                    self.synthesise_frame(spectrum, start, row, work);
                }
            });
    }
}

/// A spectrum for each of some frames of some channels.
#[derive(Clone, Debug, Default)]
pub struct Spectra {
    channels: usize,
    frames: usize,
    bins: usize,
    values: Vec<Complex32>,
}

impl Spectra {
    /// Changes the shape, keeping the allocation. The values are then unspecified.
    pub fn reshape(&mut self, channels: usize, frames: usize, bins: usize) {
        (self.channels, self.frames, self.bins) = (channels, frames, bins);
        self.values
            .resize(channels * frames * bins, Complex32::ZERO);
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    pub fn frames(&self) -> usize {
        self.frames
    }

    pub fn bins(&self) -> usize {
        self.bins
    }

    pub fn spectrum(&self, channel: usize, frame: usize) -> &[Complex32] {
        &self.values[(channel * self.frames + frame) * self.bins..][..self.bins]
    }

    pub fn spectrum_mut(&mut self, channel: usize, frame: usize) -> &mut [Complex32] {
        &mut self.values[(channel * self.frames + frame) * self.bins..][..self.bins]
    }

    /// Every spectrum, channel by channel and then frame by frame.
    pub fn all_mut(&mut self) -> std::slice::ChunksMut<'_, Complex32> {
        self.values.chunks_mut(self.bins)
    }
}

/// What a stream does between analysis and synthesis.
///
/// Any `FnMut(&Spectra, &mut Spectra)` is one, with no reach.
pub trait Edit: Send + 'static {
    /// How many frames before and after its own an output frame depends on.
    fn reach(&self) -> usize {
        0
    }

    /// Fills `output`, already shaped, for the next run of frames. `input` holds that run and
    /// [`Self::reach`] more frames at each end. The result must not depend on where runs are cut.
    fn edit(&mut self, input: &Spectra, output: &mut Spectra);
}

impl<F: FnMut(&Spectra, &mut Spectra) + Send + 'static> Edit for F {
    fn edit(&mut self, input: &Spectra, output: &mut Spectra) {
        self(input, output);
    }
}

/// Analysis, an edit and synthesis, as a stream.
///
/// A missing input value counts as silence, and makes its whole output frame missing.
struct Editor {
    stft: Stft,
    edit: Box<dyn Edit>,
    /// Samples from the start of the first frame that the next run needs.
    waiting: Vec<Vec<f32>>,
    /// Sums of synthesised frames, from the start of the next run.
    sums: Vec<Vec<f32>>,
    /// How many of those sums lie before the recording.
    lead_in: usize,
    /// For each sample taken and not yet given back, whether it is missing.
    owed: Vec<bool>,
    /// The position of the next output sample, once there has been input.
    position: Option<u64>,
    input: Spectra,
    output: Spectra,
}

impl Editor {
    fn new(stft: Stft, inputs: usize, outputs: usize, edit: Box<dyn Edit>) -> Self {
        let lead_in = stft.length() - stft.hop;
        Self {
            waiting: vec![vec![0.0; lead_in + edit.reach() * stft.hop]; inputs],
            sums: vec![Vec::new(); outputs],
            lead_in,
            owed: Vec::new(),
            position: None,
            input: Spectra::default(),
            output: Spectra::default(),
            stft,
            edit,
        }
    }

    /// Passes `frames` frames through the edit, and gives out the samples that they complete.
    fn run(&mut self, frames: usize, output: &mut Block) {
        let (stft, advance) = (&self.stft, frames * self.stft.hop);
        if frames > 0 {
            let rows: Vec<&[f32]> = self.waiting.iter().map(Vec::as_slice).collect();
            let with_reach = frames + 2 * self.edit.reach();
            self.input.reshape(rows.len(), with_reach, stft.bins());
            stft.analyse_rows(&rows, 0, &mut self.input);
            self.output.reshape(self.sums.len(), frames, stft.bins());
            self.edit.edit(&self.input, &mut self.output);
            for sums in &mut self.sums {
                sums.resize(advance + stft.length() - stft.hop, 0.0);
            }
            let sums = self.sums.iter_mut().map(Vec::as_mut_slice).collect();
            stft.synthesise_rows(&mut self.output, 0, sums);
        }
        for row in &mut self.waiting {
            row.drain(..advance.min(row.len()));
        }

        let skipped = self.lead_in.min(advance);
        let complete = (advance - skipped).min(self.owed.len());
        self.lead_in -= skipped;
        output.reshape(self.sums.len(), complete);
        for (row, sums) in output.rows_mut().zip(&mut self.sums) {
            for ((y, &sum), &missing) in row.iter_mut().zip(&sums[skipped..]).zip(&self.owed) {
                *y = if missing { f32::NAN } else { sum };
            }
            sums.drain(..advance);
        }
        self.owed.drain(..complete);
        output.start = self.position.unwrap_or(0);
        self.position = Some(output.start + complete as u64);
    }
}

impl Stream for Editor {
    fn push(&mut self, input: &Block, output: &mut Block) {
        self.position.get_or_insert(input.start);
        let first = self.owed.len();
        self.owed.resize(first + input.frames(), false);
        for (waiting, row) in self.waiting.iter_mut().zip(input.rows()) {
            waiting.extend(row.iter().map(|&x| if x.is_nan() { 0.0 } else { x }));
            for (missing, x) in self.owed[first..].iter_mut().zip(row) {
                *missing |= x.is_nan();
            }
        }
        let hop = self.stft.hop;
        let overlap = self.stft.length() - hop + 2 * self.edit.reach() * hop;
        self.run(self.waiting[0].len().saturating_sub(overlap) / hop, output);
    }

    fn finish(&mut self, output: &mut Block) {
        let frames = (self.lead_in + self.owed.len()).div_ceil(self.stft.hop);
        self.run(frames, output);
    }
}

#[cfg(test)]
mod tests;
