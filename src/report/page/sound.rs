//! Short clips for a page's audio players.

use std::f64::consts::PI;
use std::io::Cursor;

/// The samples of all clips together: 2.1 MB as text.
const TOTAL_SAMPLES: usize = 800_000;
/// Clips are resampled to at most this, or to the lower rate where there are many.
const RATES: [f64; 2] = [24_000.0, 16_000.0];
const FEW: usize = 4;
/// Browsers play nothing slower.
pub const LOWEST_RATE: f64 = 3_000.0;
/// The resampling filter reaches this many output samples each way.
const REACH: usize = 12;

/// A 16-bit WAV file of the start of `clip`, for one of `players`, with `peak` near full scale.
pub fn wav(clip: &[f32], peak: f32, sample_rate: f64, players: usize) -> Vec<u8> {
    let factor = (sample_rate / RATES[usize::from(players > FEW)]).ceil() as usize;
    let reach = (REACH * factor).min(clip.len());
    let tap = |n: usize| {
        let x = PI * (n as f64 - reach as f64) / factor as f64;
        let sinc = if n == reach { 1.0 } else { x.sin() / x };
        (sinc * (0.5 * x / REACH as f64).cos().powi(2) / factor as f64) as f32
    };
    let taps: Vec<f32> = (0..=2 * reach).map(tap).collect();
    let padded = [&vec![0.0; reach], clip, &vec![0.0; reach]].concat();
    let gain = 0.85 * f32::from(i16::MAX) / peak.max(f32::MIN_POSITIVE);

    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: (sample_rate / factor as f64).round() as u32,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut file = Cursor::new(Vec::new());
    let written = hound::WavWriter::new(&mut file, spec).and_then(|mut wav| {
        let windows = padded.windows(taps.len()).step_by(factor);
        for window in windows.take(TOTAL_SAMPLES / players) {
            let sample: f32 = window.iter().zip(&taps).map(|(x, tap)| x * tap).sum();
            wav.write_sample((gain * sample).round() as i16)?;
        }
        wav.finalize()
    });
    written.expect("memory takes any write");
    file.into_inner()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resampling_keeps_a_low_tone_and_drops_one_that_would_alias() {
        let level = |hertz: f32| {
            let tone: Vec<f32> = (0..4800)
                .map(|n| (std::f32::consts::TAU * hertz * n as f32 / 48e3).sin())
                .collect();
            let file = wav(&tone, 1.0, 48e3, 8);
            let wav = hound::WavReader::new(&file[..]).unwrap();
            assert_eq!((wav.spec().sample_rate, wav.len()), (16_000, 1600));
            let samples = wav.into_samples::<i16>().map(Result::unwrap);
            samples.skip(100).take(1400).max().unwrap()
        };
        assert!((27_500..28_200).contains(&level(1000.0)) && level(12_000.0) < 100);
    }
}
