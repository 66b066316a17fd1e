//! The chunks of a RIFF, RIFX or RF64 file, up to its samples.

use std::io::{self, Read};

use super::Broadcast;
use crate::formats::{Input, Sample, invalid};

/// Real files have a dozen chunks before their samples.
const MAX_CHUNKS: usize = 4096;
/// The most that is needed of a `fmt ` or `ds64` chunk.
const FIELD_BYTES: u64 = 40;
/// The most that is read of a `bext` or `iXML` chunk.
const BROADCAST_BYTES: u64 = 256 << 10;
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

/// The chunks that are needed, as far as they have been met.
#[derive(Default)]
struct Chunks {
    format: Option<Fields>,
    long_size: Option<u64>,
    broadcast: Broadcast,
}

impl Chunks {
    /// Reads chunks up to the next samples, and returns the size of those.
    fn read(&mut self, input: &mut Input, big_endian: bool) -> io::Result<u64> {
        for _ in 0..MAX_CHUNKS {
            let chunk = Fields::read(input, 8, big_endian)?;
            let size = chunk.number(4, 4)?;
            let needed = match &chunk.bytes[..4] {
                b"data" => return Ok(size),
                b"bext" | b"iXML" => BROADCAST_BYTES,
                _ => FIELD_BYTES,
            };
            let fields = Fields::read(input, size.min(needed), big_endian)?;
            let rest = size - fields.bytes.len() as u64;
            input.skip(rest)?;
            // A chunk of odd size is padded with a zero, which some writers forget.
            if size % 2 == 1 && !input.peek(1)?.first().is_some_and(u8::is_ascii_alphabetic) {
                Fields::read(input, 1, big_endian)?;
            }
            match &chunk.bytes[..4] {
                b"fmt " => self.format = Some(fields),
                b"ds64" => self.long_size = Some(fields.number(8, 8)?),
                b"bext" => self.broadcast.bext = fields.bytes,
                b"iXML" => self.broadcast.ixml = String::from_utf8_lossy(&fields.bytes).into(),
                _ => {}
            }
        }
        Err(damaged(&format!(
            "its first {MAX_CHUNKS} chunks hold no audio"
        )))
    }
}

/// Reads up to the samples, and returns the `fmt ` chunk, the sizes and the broadcast chunks.
pub fn read_header(input: &mut Input) -> io::Result<(Fields, Sizes, Broadcast)> {
    let big_endian = input.peek(4)? == b"RIFX";
    let riff_end = Fields::read(input, 12, big_endian)?.number(4, 4)? + 8;
    let mut chunks = Chunks::default();
    let (data, long) = (chunks.read(input, big_endian)?, chunks.long_size);
    let format = chunks.format.take();
    let format = format.ok_or_else(|| damaged("it has no `fmt ` chunk before its samples"))?;
    if let Some(store) = input.store() {
        // Editors put their chunks after the samples. The search ends where the file does.
        let size = long.filter(|_| data == 0xFFFF_FFFF).unwrap_or(data);
        let end = (input.position() + size % 2).saturating_add(size);
        let mut trailer = Input::from_offset(store.clone(), end.min(store.length()));
        let _ = chunks.read(&mut trailer, big_endian);
    }
    let start = input.position();
    // An empty recording may have more chunks, whose names are text and whose sizes fit.
    let is_empty = data == 0
        && input
            .peek(8)?
            .split_at_checked(4)
            .is_some_and(|(id, size)| {
                let end = start + 8 + Sample::Unsigned(4).read(size, big_endian) as u64;
                id.iter().all(|byte| (b' '..=b'z').contains(byte)) && end <= riff_end
            });
    let sizes = Sizes {
        data,
        long,
        riff_end,
        is_empty,
    };
    Ok((format, sizes, chunks.broadcast))
}

/// What the header says about the length of the samples.
pub struct Sizes {
    data: u64,
    /// The data size in an RF64 file's `ds64` chunk.
    long: Option<u64>,
    riff_end: u64,
    /// Whether a data size of 0 is true, since another chunk follows at once.
    is_empty: bool,
}

impl Sizes {
    /// The frames that follow, or `None` if they run to the end of the file.
    pub fn frames(&self, frame_bytes: u64) -> Option<u64> {
        let frames = self.data / frame_bytes;
        if let (Some(long), 0xFFFF_FFFF) = (self.long, self.data) {
            return (long > 0 && long < 1 << 62).then_some(long / frame_bytes);
        }
        let open_ended = OPEN_ENDED.iter().any(|size| size / frame_bytes == frames);
        // A recorder that stopped before it could finish the header leaves the size unset.
        let unfinished = self.data == 0 && !self.is_empty;
        (!open_ended && !unfinished).then_some(frames)
    }

    /// Whether the header knows of chunks after the samples, which start where `input` stands.
    pub fn has_trailer(&self, input: &Input) -> bool {
        self.long.is_some() || self.riff_end >= input.position() + self.data + 8
    }
}
