//! The chunks of a RIFF, RIFX or RF64 file, up to its samples.

use std::io::{self, Read};

use crate::formats::{Input, Sample, invalid};

/// Real files have a dozen chunks before their samples.
const MAX_CHUNKS: usize = 4096;
/// The most that is needed of a `fmt ` or `ds64` chunk.
const FIELD_BYTES: u64 = 40;
/// Data sizes that mean "to the end": those of ffmpeg, sox, arecord and others. Some writers
/// round them down to whole frames.
const OPEN_ENDED: [u64; 4] = [0xFFFF_FFFF, 0x7FFF_F000, 0x8000_0000, 0x7FFF_FFFF];

pub const PCM: u64 = 0x0001;
pub const FLOAT: u64 = 0x0003;
pub const A_LAW: u64 = 0x0006;
pub const MU_LAW: u64 = 0x0007;
pub const EXTENSIBLE: u64 = 0xFFFE;

/// Whether a file that starts with `head` is a WAV file.
pub fn recognise(head: &[u8]) -> bool {
    let container = [b"RIFF", b"RIFX", b"RF64", b"BW64"]
        .iter()
        .any(|name| head.starts_with(*name));
    container && head.get(8..12) == Some(b"WAVE")
}

/// The start of a chunk, whose numbers are in the file's byte order.
pub struct Fields {
    /// Where they are in the file.
    pub at: usize,
    bytes: Vec<u8>,
    pub big_endian: bool,
}

impl Fields {
    fn read(input: &mut Input, count: u64, big_endian: bool) -> io::Result<Self> {
        let (at, mut bytes) = (
            input.position() as usize,
            Vec::with_capacity(count as usize),
        );
        input.take(count).read_to_end(&mut bytes)?;
        Ok(Self {
            at,
            bytes,
            big_endian,
        })
    }

    pub fn number(&self, at: usize, size: usize) -> io::Result<u64> {
        let bytes = self
            .bytes
            .get(at..at + size)
            .ok_or_else(|| damaged("its header ends before any audio"))?;
        Ok(Sample::Unsigned(size).read(bytes, self.big_endian) as u64)
    }
}

pub fn damaged(fault: &str) -> io::Error {
    invalid(format!(
        "this WAV file is damaged: {fault}. Copy or export it again"
    ))
}

/// Reads up to the samples, and returns the `fmt ` chunk and the sizes.
pub fn read_header(input: &mut Input) -> io::Result<(Fields, Sizes)> {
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
pub struct Sizes {
    data: u64,
    /// The data size in an RF64 file's `ds64` chunk.
    long: Option<u64>,
    riff_end: u64,
}

impl Sizes {
    /// The frames that follow in `input`, or `None` if they run to its end.
    pub fn frames(&self, input: &Input, frame_bytes: u64) -> Option<u64> {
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
    pub fn has_trailer(&self, input: &Input) -> bool {
        self.long.is_some() || self.riff_end >= input.position() + self.data + 8
    }
}
