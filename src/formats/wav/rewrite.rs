//! The chunks around the samples of a WAV file that is written back.

use std::io;

use super::header::{EXTENSIBLE, FLOAT, read_header};
use super::write::NO_SIZE;
use crate::formats::pcm::Pcm;
use crate::formats::rewrite::Original;

/// The bytes before and after samples that go `from` one type `to` another. All chunks are kept,
/// and sizes that a pipe or a crash left open are filled in.
pub fn wrap(original: &Original, from: Pcm, to: Pcm) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let start = original.start.unwrap_or(0);
    let [old, new] = [from, to].map(|pcm| original.frames * pcm.frame_bytes() as u64);
    let field = |number: u64, size: usize| {
        let mut bytes = number.to_le_bytes()[..size].to_vec();
        if from.big_endian {
            bytes.reverse();
        }
        bytes
    };
    let mut head = original.bytes(0, start)?;
    let is_long = head[12..].starts_with(b"ds64") && head.len() >= 48;
    let mut tail = vec![0; (new % 2) as usize];
    // Anything else after the samples is the rest of a frame that was cut short.
    if head.ends_with(&field(old, 4)) || is_long && head[28..36] == field(old, 8) {
        tail.extend(original.bytes(start + old.next_multiple_of(2), u64::MAX)?);
    }

    let mut put = |at: usize, number: u64, size: usize| {
        head[at..at + size].copy_from_slice(&field(number, size));
    };
    let riff = start - 8 + new + tail.len() as u64;
    let short = |size: u64| {
        if is_long {
            NO_SIZE.into()
        } else {
            size.min(NO_SIZE.into())
        }
    };
    put(4, short(riff), 4);
    put(start as usize - 4, short(new), 4);
    if is_long {
        put(20, riff, 8);
        put(28, new, 8);
    }
    if from != to {
        let (format, ..) = read_header(&mut original.store.clone().into())?;
        let (bits, frame_bytes) = (8 * to.sample.bytes() as u64, to.frame_bytes() as u64);
        put(format.at + 8, format.number(4, 4)? * frame_bytes, 4);
        put(format.at + 12, frame_bytes, 2);
        put(format.at + 14, bits, 2);
        if format.number(0, 2)? == EXTENSIBLE {
            put(format.at + 18, bits, 2);
            put(format.at + 24, FLOAT, 4);
        } else {
            put(format.at, FLOAT, 2);
        }
    }
    Ok((head, tail))
}
