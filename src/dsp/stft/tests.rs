use proptest::prelude::*;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::numeric::Generator;

fn noise(channels: usize, samples: usize) -> Block {
    let mut rng = Generator::seed_from_u64(1);
    let mut block = Block::zeros(channels, samples);
    for row in block.rows_mut() {
        row.fill_with(|| rng.random_range(-1.0..1.0));
    }
    block
}

/// Gives the first channel's next frame plus the second channel's previous one.
struct Shift;

impl Edit for Shift {
    fn reach(&self) -> usize {
        1
    }

    fn edit(&mut self, input: &Spectra, output: &mut Spectra) {
        for (frame, sums) in output.all_mut().enumerate() {
            for (bin, sum) in sums.iter_mut().enumerate() {
                *sum = input.spectrum(0, frame + 2)[bin] + input.spectrum(1, frame)[bin];
            }
        }
    }
}

/// The first output of `stream` when it is fed `piece` samples at a time.
fn streamed(mut stream: Box<dyn Stream>, input: &Block, piece: usize) -> Vec<f32> {
    let (mut joined, mut output) = (Vec::new(), Block::default());
    for start in (0..input.frames()).step_by(piece) {
        let end = input.frames().min(start + piece);
        let rows: Vec<&[f32]> = input.rows().map(|row| &row[start..end]).collect();
        stream.push(&Block::from_rows(&rows), &mut output);
        assert_eq!(output.start, joined.len() as u64);
        joined.extend(output.row(0));
    }
    stream.finish(&mut output);
    joined.extend(output.row(0));
    joined
}

#[test]
fn white_noise_has_its_variance_in_every_bin() {
    let spectra = Stft::new(16).analyse(&noise(1, 40_000));
    for bin in 0..spectra.bins() {
        let powers = (0..spectra.frames()).map(|frame| spectra.spectrum(0, frame)[bin].norm_sqr());
        let power = powers.sum::<f32>() / spectra.frames() as f32;
        assert!((3.0 * power - 1.0).abs() < 0.08, "{power} in bin {bin}");
    }
}

#[test]
fn a_missing_sample_spoils_only_its_own_frame() {
    let mut input = noise(2, 200);
    input.row_mut(1)[77] = f32::NAN;
    let output = streamed(Stft::new(16).stream(2, 1, Shift), &input, 50);
    let missing: Vec<usize> = (0..200).filter(|&n| output[n].is_nan()).collect();
    assert_eq!(missing, [77]);
}

proptest! {
    #[test]
    fn synthesis_undoes_analysis(samples in 1..300usize, hop in 1..=12usize) {
        let (stft, signal) = (Stft::with_hop(24, hop), noise(2, samples));
        let again = stft.synthesise(stft.analyse(&signal), samples);
        for (x, y) in signal.rows().flatten().zip(again.rows().flatten()) {
            prop_assert!((x - y).abs() < 1e-5);
        }
    }

    #[test]
    fn a_stream_is_aligned_wherever_it_is_cut(samples in 1..300usize, piece in 1..100usize) {
        let input = noise(2, samples);
        let run = |piece| streamed(Stft::new(16).stream(2, 1, Shift), &input, piece);
        let output = run(piece);
        prop_assert_eq!(output.len(), samples);
        prop_assert_eq!(&output, &run(samples));
        let at = |channel, n| input.row(channel).get(n).copied().unwrap_or(0.0);
        for (n, y) in output.iter().enumerate() {
            prop_assert!((y - at(0, n + 4) - at(1, n.wrapping_sub(4))).abs() < 1e-5);
        }
    }
}
