//! Sources as WAV or raw audio.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::formats::pcm::{self, Sample};
use crate::formats::{Chunk, Encoder, Layout, invalid};
use crate::recording::{Block, Finding, Remedy};

/// A size that does not fit, or is not known.
pub const NO_SIZE: u32 = u32::MAX;
/// The largest size that plain RIFF states, short of those that mean "unknown".
const RIFF_LIMIT: u64 = NO_SIZE as u64 - 256;
/// Rounding may carry a source this far past the peak that the fit measured.
const FULL_SCALE: f32 = 1.0001;
/// A rate may be rounded by this much, which is as far as two devices' clocks differ.
const RATE_TOLERANCE: f64 = 5e-4;

struct Audio {
    sample: Sample,
    frame_bytes: usize,
    /// The `fmt ` chunk and any broadcast chunks, unless the audio is raw.
    format: Option<Vec<u8>>,

    /// Whether the fitted sources stayed within full scale. If so, passing it draws a warning.
    fitted_within: bool,
    /// The bits of the largest magnitude so far.
    peak: AtomicU32,
    missing: AtomicBool,
}

/// The encoder of WAV.
pub fn encoder<'a>(layout: Layout<'a>) -> io::Result<Box<dyn Encoder + 'a>> {
    let mut audio = Audio::new(layout)?;
    let broadcast = layout.decoder.tags().broadcast.chunks(layout.names);
    audio.format = Some([format_chunk(layout, audio.frame_bytes)?, broadcast].concat());
    Ok(Box::new(audio))
}

/// The encoder of the samples alone.
pub fn bare_encoder<'a>(layout: Layout<'a>) -> io::Result<Box<dyn Encoder + 'a>> {
    Ok(Box::new(Audio::new(layout)?))
}

/// The sample rate of `layout`, for a format that has whole numbers of hertz up to `most`.
pub fn whole_rate(layout: &Layout, most: u32) -> io::Result<u32> {
    let name = layout.format.extension().to_uppercase();
    let rate = layout.sample_rate.ok_or_else(|| {
        Remedy::StateRate.after(format!(
            "{name} needs a sample rate, and the input gives none"
        ))
    })?;
    let whole = rate.round();
    if whole > most.into() || (whole - rate).abs() > RATE_TOLERANCE * rate {
        return Err(invalid(format!(
            "{name} cannot hold a sample rate of {rate} Hz. Write .csv, .edf or .npy"
        )));
    }
    Ok(whole as u32)
}

fn format_chunk(layout: Layout, frame_bytes: usize) -> io::Result<Vec<u8>> {
    let spec = hound::WavSpec {
        channels: layout.names.len() as u16,
        sample_rate: whole_rate(&layout, u32::MAX / frame_bytes as u32)?,
        bits_per_sample: 8 * layout.sample.bytes() as u16,
        sample_format: match layout.sample {
            Sample::F32 => hound::SampleFormat::Float,
            _ => hound::SampleFormat::Int,
        },
    };
    let header = spec.into_header_for_infinite_file();
    let mut chunk = header[12..header.len() - 8].to_vec();
    if layout.sample == Sample::F32 {
        // sox complains of floats in the extensible form, which hound uses. The plain form has
        // 18 bytes: format 3, the same fields, and an empty extension.
        chunk = [b"fmt \x12\0\0\0\x03\0", &chunk[10..24], &[0, 0]].concat();
    } else if let Some(mask) = chunk.get_mut(28..32) {
        // Sources belong to no loudspeaker. With hound's mask, a mono file would play on the
        // left only, and a fourth source on the subwoofer.
        mask.fill(0);
    }
    Ok(chunk)
}

impl Audio {
    fn new(layout: Layout) -> io::Result<Self> {
        let fitted_peak = layout.peaks.iter().copied().fold(0.0, f64::max);
        let fitted_within = fitted_peak <= FULL_SCALE.into();
        if !fitted_within && layout.sample != Sample::F32 {
            return Err(Remedy::WriteFloats.after(format!(
                "the output reaches {fitted_peak:.3}, and integer audio clips at 1"
            )));
        }
        Ok(Self {
            sample: layout.sample,
            frame_bytes: layout.names.len() * layout.sample.bytes(),
            format: None,
            fitted_within,
            peak: AtomicU32::new(0),
            missing: AtomicBool::new(false),
        })
    }

    /// A RIFF chunk of odd size is followed by a zero.
    fn padding(&self, frames: u64) -> u64 {
        u64::from(self.format.is_some()) * (frames % 2) * (self.frame_bytes as u64 % 2)
    }
}

impl Encoder for Audio {
    fn header(&self, frames: Option<u64>) -> io::Result<Vec<u8>> {
        let Some(format) = &self.format else {
            return Ok(Vec::new());
        };
        let count = frames.unwrap_or(0);
        let data = count.saturating_mul(self.frame_bytes as u64);
        let floats = self.sample == Sample::F32;
        let chunks = 4 + 36 + format.len() as u64 + 12 * u64::from(floats) + 8;
        let riff = data.saturating_add(chunks + self.padding(count));
        let long = riff > RIFF_LIMIT;
        let short = |size: u64| {
            if long || frames.is_none() {
                NO_SIZE
            } else {
                size as u32
            }
        };

        let mut header = Vec::from(if long { b"RF64" } else { b"RIFF" });
        header.extend(short(riff).to_le_bytes());
        header.extend(b"WAVE");

        // EBU Tech 3306: a JUNK chunk keeps the place of the 64-bit sizes until they are needed.
        header.extend(if long { b"ds64" } else { b"JUNK" });
        header.extend(28u32.to_le_bytes());
        let sizes = if long { [riff, data, count] } else { [0; 3] };
        header.extend(sizes.iter().flat_map(|size| size.to_le_bytes()));
        header.extend(0u32.to_le_bytes());
        header.extend(format);
        if floats {
            header.extend(b"fact\x04\0\0\0");
            header.extend(short(count).to_le_bytes());
        }
        header.extend(b"data");
        header.extend(short(data).to_le_bytes());
        Ok(header)
    }

    fn encode(&self, _: &Chunk, sources: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        let peak = sources.peak();
        if peak.is_nan() {
            self.missing.store(true, Relaxed);
            let mut silenced = sources.clone();
            silenced.zero_missing();
            return self.encode(&Chunk::default(), &silenced, bytes);
        }
        self.peak.fetch_max(peak.to_bits(), Relaxed);
        pcm::interleave(sources, self.sample, bytes);
        Ok(())
    }

    fn trailer(&self, frames: u64) -> Vec<u8> {
        vec![0; self.padding(frames) as usize]
    }

    fn frame_bytes(&self) -> Option<usize> {
        Some(self.frame_bytes)
    }

    fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.fitted_within && f32::from_bits(self.peak.load(Relaxed)) > FULL_SCALE {
            let clipped = !matches!(self.sample, Sample::F32);
            findings.push(Finding::PastFullScale { clipped });
        }
        if !self.fitted_within {
            findings.push(Finding::PastUnity);
        }
        if self.missing.load(Relaxed) {
            findings.push(Finding::MissingAsSilence);
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_turns_into_rf64_past_4_gib_and_keeps_its_length() {
        let audio = Audio {
            sample: Sample::F32,
            frame_bytes: 8,
            format: Some(vec![0; 24]),

            fitted_within: true,
            peak: AtomicU32::new(0),
            missing: AtomicBool::new(false),
        };
        let [unknown, short, long] =
            [None, Some(10), Some(1 << 30)].map(|frames| audio.header(frames).unwrap());
        assert_eq!([unknown.len(), short.len(), long.len()], [92; 3]);
        assert_eq!(&short[..16], b"RIFF\xA4\0\0\0WAVEJUNK");
        assert_eq!(&long[..16], b"RF64\xFF\xFF\xFF\xFFWAVEds64");
        let sizes = [(8u64 << 30) + 84, 8 << 30, 1 << 30].map(u64::to_le_bytes);
        assert_eq!(long[20..44], sizes.concat());
    }
}
