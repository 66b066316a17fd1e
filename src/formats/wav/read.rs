//! The chunks of a RIFF, RIFX or RF64 file, up to its samples.

use std::io::{self, Read};

use super::{audio, frames_of, records};
use crate::formats::detect::compressed_audio;
use crate::formats::pcm::Sample;
use crate::formats::{Format, Input, Opened, invalid};
use crate::recording::Finding;

/// Real files have a dozen chunks before their samples.
const MAX_CHUNKS: usize = 4096;
/// The most that is needed of a `fmt ` or `ds64` chunk.
const FIELD_BYTES: u64 = 40;
/// Data sizes that mean "to the end": those of ffmpeg, sox, arecord and others. Some writers
/// round them down to whole frames.
const OPEN_ENDED: [u64; 4] = [0xFFFF_FFFF, 0x7FFF_F000, 0x8000_0000, 0x7FFF_FFFF];

const PCM: u64 = 0x0001;
pub const FLOAT: u64 = 0x0003;
const A_LAW: u64 = 0x0006;
const MU_LAW: u64 = 0x0007;
const EXTENSIBLE: u64 = 0xFFFE;

/// Whether a file that starts with `head` is a WAV file.
pub fn recognise(head: &[u8]) -> bool {
    let container = [b"RIFF", b"RIFX", b"RF64", b"BW64"]
        .iter()
        .any(|name| head.starts_with(*name));
    container && head.get(8..12) == Some(b"WAVE")
}

/// The start of a chunk, whose numbers are in the file's byte order.
struct Fields {
    /// Where they are in the file.
    at: u64,
    bytes: Vec<u8>,
    big_endian: bool,
}

impl Fields {
    fn read(input: &mut Input, count: u64, big_endian: bool) -> io::Result<Self> {
        let (at, mut bytes) = (input.position(), Vec::with_capacity(count as usize));
        input.take(count).read_to_end(&mut bytes)?;
        Ok(Self {
            at,
            bytes,
            big_endian,
        })
    }

    fn number(&self, at: usize, size: usize) -> io::Result<u64> {
        let bytes = self
            .bytes
            .get(at..at + size)
            .ok_or_else(|| damaged("its header ends before any audio"))?;
        Ok(Sample::Unsigned(size).read(bytes, self.big_endian) as u64)
    }
}

fn damaged(fault: &str) -> io::Error {
    invalid(format!(
        "this WAV file is damaged: {fault}. Copy or export it again"
    ))
}

/// Reads the header of a file that [`recognise`] accepts.
pub fn open(mut input: Input) -> io::Result<Opened> {
    let (format, sizes) = read_header(&mut input)?;
    samples(input, &format, &sizes)
}

/// Where the fields of a file's `fmt ` chunk are, and what a change of sample type must know.
pub struct FormatPlace {
    pub at: usize,
    pub rate: u64,
    pub extensible: bool,
}

pub fn format_place(mut input: Input) -> io::Result<FormatPlace> {
    let (format, _) = read_header(&mut input)?;
    Ok(FormatPlace {
        at: format.at as usize,
        rate: format.number(4, 4)?,
        extensible: format.number(0, 2)? == EXTENSIBLE,
    })
}

/// Reads up to the samples, and returns the `fmt ` chunk and the sizes.
fn read_header(input: &mut Input) -> io::Result<(Fields, Sizes)> {
    let big_endian = input.peek(4)? == b"RIFX";
    let riff_end = Fields::read(input, 12, big_endian)?.number(4, 4)? + 8;
    let (mut format, mut long_size) = (None, None);
    for _ in 0..MAX_CHUNKS {
        let chunk = Fields::read(input, 8, big_endian)?;
        let size = chunk.number(4, 4)?;
        if chunk.bytes.starts_with(b"data") {
            let format =
                format.ok_or_else(|| damaged("it has no `fmt ` chunk before its samples"))?;
            let sizes = Sizes {
                data: size,
                long: long_size,
                riff_end,
            };
            return Ok((format, sizes));
        }
        let fields = Fields::read(input, size.min(FIELD_BYTES), big_endian)?;
        let rest = size - fields.bytes.len() as u64;
        io::copy(&mut input.take(rest), &mut io::sink())?;
        // A chunk of odd size is padded with a zero, which some writers forget.
        if size % 2 == 1 && !input.peek(1)?.first().is_some_and(u8::is_ascii_alphabetic) {
            Fields::read(input, 1, big_endian)?;
        }
        match &chunk.bytes[..4] {
            b"fmt " => format = Some(fields),
            b"ds64" => long_size = Some(fields.number(8, 8)?),
            _ => {}
        }
    }
    Err(damaged(&format!(
        "its first {MAX_CHUNKS} chunks hold no audio"
    )))
}

/// What the header says about the length of the samples.
struct Sizes {
    data: u64,
    /// The data size in an RF64 file's `ds64` chunk.
    long: Option<u64>,
    riff_end: u64,
}

impl Sizes {
    /// The frames that follow in `input`, or `None` if they run to its end.
    fn frames(&self, input: &Input, frame_bytes: u64) -> Option<u64> {
        let frames = self.data / frame_bytes;
        if let (Some(long), 0xFFFF_FFFF) = (self.long, self.data) {
            return (long > 0 && long < 1 << 62).then_some(long / frame_bytes);
        }
        let open_ended = OPEN_ENDED.iter().any(|size| size / frame_bytes == frames);
        // A recorder that stopped before it could finish the header leaves both sizes unset.
        let unfinished =
            self.data == 0 && !(input.position() + 8..0xFFFF_FFFF).contains(&self.riff_end);
        (!open_ended && !unfinished).then_some(frames)
    }

    /// Whether the header knows of chunks after the samples, which start where `input` stands.
    fn has_trailer(&self, input: &Input) -> bool {
        self.long.is_some() || self.riff_end >= input.position() + self.data + 8
    }
}

fn samples(mut input: Input, format: &Fields, sizes: &Sizes) -> io::Result<Opened> {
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
        return Err(compressed_audio(&format!(
            "WAV with compression {tag:#06x}"
        )));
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
    let frames = sizes.frames(&input, pcm.frame_bytes() as u64);
    // Past 4 GiB the size from sox has wrapped around, and after a crash a recorder's is out of
    // date.
    let is_samples = if sizes.has_trailer(&input) {
        |_: &[u8]| false
    } else {
        is_not_appended
    };
    let located = records(pcm, frames).locate_past(input, is_samples);
    let mut opened = audio(Format::Wav, located, pcm, Some(rate as f64));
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
