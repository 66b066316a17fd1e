//! The type and the number of a WAV file's samples.

use std::io;

use super::header::{A_LAW, EXTENSIBLE, FLOAT, MU_LAW, PCM, damaged, read_header};
use super::{WAV, frames_of, rewrite};
use crate::formats::foreign::{shell_word, undecoded};
use crate::formats::{Input, Opened, Sample, Tags};
use crate::recording::Finding;

/// Reads the header.
pub fn open(mut input: Input) -> io::Result<Opened> {
    let (format, sizes, broadcast) = read_header(&mut input)?;
    let (channels, rate) = (format.number(2, 2)? as usize, format.number(4, 4)?);
    let (frame_bytes, bits) = (
        format.number(12, 2)? as usize,
        format.number(14, 2)? as usize,
    );
    let (tag, valid_bits) = match format.number(0, 2)? {
        EXTENSIBLE => (
            format.number(24, 4)? & 0xFFFF,
            format.number(18, 2)? as usize,
        ),
        tag => (tag, bits),
    };
    if ![PCM, FLOAT, A_LAW, MU_LAW].contains(&tag) {
        let kind = format!("WAV with compression {tag:#06x}");
        return Err(undecoded(&kind, &shell_word(&input)));
    }
    if channels == 0 || rate == 0 {
        return Err(damaged(&format!(
            "its header gives {channels} channels at {rate} Hz"
        )));
    }

    let (needed, stated) = (bits.div_ceil(8), frame_bytes / channels);
    let consistent =
        frame_bytes % channels == 0 && (stated == needed || (needed, stated) == (3, 4));
    let sample = match (tag, if consistent { stated } else { needed }) {
        (PCM, 1) => Sample::Unsigned(1),
        (PCM, 4)
            if valid_bits == 24 && !format.big_endian && low_aligned(&mut input, bits == 24)? =>
        {
            Sample::Low24
        }
        (PCM, size @ 2..=8) => Sample::Signed(size),
        (FLOAT, 4) => Sample::F32,
        (FLOAT, 8) => Sample::F64,
        (A_LAW, 1) => Sample::ALaw,
        (MU_LAW, 1) => Sample::MuLaw,
        _ => return Err(damaged(&format!("its header gives samples of {bits} bits"))),
    };
    let pcm = frames_of(sample, channels, format.big_endian)?;
    let frames = sizes.frames(pcm.frame_bytes() as u64);
    // Past 4 GiB the size from sox has wrapped around, and after a crash a recorder's is out of
    // date.
    let is_samples = if sizes.has_trailer(&input) {
        |_: &[u8]| false
    } else {
        is_not_appended
    };
    let located = pcm.records(frames).locate_past(input, is_samples);
    let mut opened = pcm.opened(WAV, located, Some(rate as f64), None);
    // The names are labels only. Takes of one set-up match by position, whatever they are called.
    for (index, name) in broadcast.track_names(channels) {
        opened.description.channels[index].name = name;
    }
    let tags = Tags {
        bits: Some(bits as u32),
        broadcast,
        ..Tags::default()
    };
    opened.decoder = pcm.decoder(Some(rewrite::wrap), tags);
    if !consistent {
        opened.findings.push(Finding::FrameSize {
            stated: frame_bytes as u64,
            channels: channels as u64,
            bits: bits as u64,
            used: pcm.frame_bytes() as u64,
        });
    }
    Ok(opened)
}

/// Whether `next` starts no tag or file that has been appended, with or without a padding byte.
fn is_not_appended(next: &[u8]) -> bool {
    let marks: [&[u8]; 5] = [b"RIFF", b"LIST", b"ID3", b"id3 ", b"APET"];
    !marks
        .iter()
        .any(|mark| next.starts_with(mark) || next[1..].starts_with(mark))
}

/// Whether 24-bit samples sit in the low end of their four bytes, as ALSA has them, and not in
/// the high end, as the standard says. `if_silent` decides where the first samples cannot.
fn low_aligned(input: &mut Input, if_silent: bool) -> io::Result<bool> {
    let words = input.peek(4096)?.as_chunks::<4>().0;
    let fits_high = words.iter().all(|word| word[0] == 0);
    let fits_low = words
        .iter()
        .all(|word| word[3] == 0 || word[3] == 0xFF && word[2] >= 0x80);
    Ok(if fits_low == fits_high {
        fits_low && if_silent
    } else {
        fits_low
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::formats::{Body, Chunk, Values};

    /// A stereo 16-bit header that states `size`, then four frames.
    fn file(size: u32) -> Vec<u8> {
        let spec = hound::WavSpec {
            channels: 2,
            sample_rate: 8000,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        };
        let mut bytes = spec.into_header_for_infinite_file();
        bytes[40..].copy_from_slice(&size.to_le_bytes());
        bytes.extend([0, 64, 0, 192].repeat(4));
        bytes
    }

    #[test]
    fn the_sizes_that_streaming_writers_leave_mean_to_the_end() {
        for size in [0xFFFF_FFFF, 0x7FFF_F000, 0x8000_0000, 0] {
            let opened = open(file(size).into()).unwrap();
            assert_eq!(
                (opened.description.frames, opened.findings),
                (Some(4), vec![])
            );
        }
    }

    #[test]
    fn a_stated_size_is_kept_to_and_one_too_large_draws_a_warning() {
        assert_eq!(open(file(8).into()).unwrap().description.frames, Some(2));
        let opened = open(file(4000).into()).unwrap();
        assert_eq!(opened.description.frames, Some(4));
        assert_eq!(opened.findings[0].code(), "truncated_input");
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4000))]
        #[test]
        fn a_damaged_header_is_refused_or_read_within_the_file(
            changes in prop::collection::vec((12..44usize, prop_oneof![0..9u8, any::<u8>()]), 1..4),
            length in 12..=60usize,
        ) {
            let mut bytes = file(16);
            changes.iter().for_each(|&(at, byte)| bytes[at] = byte);
            bytes.truncate(length);
            if let Ok(Opened { body: Body::Indexed(body), decoder, .. }) = open(bytes.into()) {
                prop_assert!(body.frames() <= 16);
                if body.frames() > 0 {
                    let (mut chunk, mut values) = (Chunk::default(), Values::default());
                    body.read(0, &mut chunk).unwrap();
                    decoder.values(&chunk, &[0], &mut values).unwrap();
                    prop_assert_eq!(values.frames() as u64, body.frames());
                }
            }
        }
    }
}
