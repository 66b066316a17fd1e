//! One compressed block of FLAC, which RFC 9639 calls a frame: fixed predictors and Rice codes.
//!
//! The crate flacenc has no Rice parameter over 14, and its bit counts overflow on loud 24-bit
//! audio, which then grows 30-fold. Sources are such audio.

use symphonia::core::checksum::{Crc8Ccitt, Crc16Ansi};
use symphonia::core::io::Monitor;

/// The frames in each block but the last.
pub const FRAMES: usize = 4096;
/// A full block has two to this power of partitions, each with a Rice parameter of its own.
const PARTITION_ORDER: u32 = 4;
const MAX_PREDICTOR_ORDER: usize = 4;

/// What all blocks of a file share.
#[derive(Clone, Copy)]
pub struct Shape {
    pub channels: usize,
    /// 2 or 3.
    pub sample_bytes: usize,
    pub rate: u32,
}

/// Bytes that are filled from their highest bit down.
struct Bits {
    bytes: Vec<u8>,
    /// Its lowest `count` bits, fewer than 32, have yet to join the bytes.
    word: u64,
    count: u32,
}

impl Bits {
    /// Appends `value`, which fits `count` bits, and those at most 32.
    #[inline(always)]
    fn put(&mut self, value: u32, count: u32) {
        self.word = self.word << count | u64::from(value);
        self.count += count;
        if self.count >= 32 {
            self.count -= 32;
            let full = (self.word >> self.count) as u32;
            self.bytes.extend_from_slice(&full.to_be_bytes());
        }
    }

    fn put_signed(&mut self, value: i32, count: u32) {
        self.put(value as u32 & ((1 << count) - 1), count);
    }

    /// Appends the quotient of `value` by 2^`parameter` as so many zeros and a one, then the rest.
    #[inline(always)]
    fn put_rice(&mut self, value: u32, parameter: u32) {
        let mut length = (value >> parameter) + 1 + parameter;
        while length > 32 {
            let zeros = (length - 32).min(32);
            self.put(0, zeros);
            length -= zeros;
        }
        self.put(1 << parameter | value & ((1 << parameter) - 1), length);
    }

    /// The bytes, with zeros up to the end of the last.
    fn finish(mut self) -> Vec<u8> {
        let rest = (self.word << (32 - self.count)) as u32;
        let length = self.count.div_ceil(8) as usize;
        self.bytes.extend(&rest.to_be_bytes()[..length]);
        self.bytes
    }
}

/// Block `number` of a file, from its little-endian `samples`, frame by frame.
pub fn compress(shape: Shape, number: u64, samples: &[u8]) -> Vec<u8> {
    let frames = samples.chunks_exact(shape.channels * shape.sample_bytes);
    let mut bits = Bits {
        bytes: header(shape, number, frames.len()),
        word: 0,
        count: 0,
    };
    bits.bytes.reserve(samples.len());
    for at in (0..shape.channels).map(|channel| channel * shape.sample_bytes) {
        let value = |frame: &[u8]| match shape.sample_bytes {
            2 => i32::from(i16::from_le_bytes([frame[at], frame[at + 1]])),
            _ => i32::from_le_bytes([0, frame[at], frame[at + 1], frame[at + 2]]) >> 8,
        };
        let values = frames.clone().map(value).collect();
        put_channel(values, 8 * shape.sample_bytes as u32, &mut bits);
    }
    let (mut bytes, mut check) = (bits.finish(), Crc16Ansi::new(0));
    check.process_buf_bytes(&bytes);
    bytes.extend(check.crc().to_be_bytes());
    bytes
}

fn header(shape: Shape, number: u64, frames: usize) -> Vec<u8> {
    // The rate follows in hertz or in tens of them, or else is left to the file's header.
    let (rate_code, rate) = match shape.rate {
        rate @ ..=0xFFFF => (13, Some(rate)),
        rate @ ..=655_350 if rate % 10 == 0 => (14, Some(rate / 10)),
        _ => (0, None),
    };
    let layout = (shape.channels - 1) << 4 | shape.sample_bytes << 2;
    // 7 says that the length follows in 16 bits.
    let mut bytes = vec![0xFF, 0xF8, 7 << 4 | rate_code, layout as u8];
    // The number is spelled as UTF-8 would, with six bits in each byte after the first.
    let more = match number {
        ..0x80 => 0,
        _ => (number.ilog2() - 1) / 5,
    };
    let lead = if more == 0 { 0 } else { !(0x7F >> more) };
    bytes.push(lead | (number >> (6 * more)) as u8);
    bytes.extend(
        (0..more)
            .rev()
            .map(|place| 0x80 | (number >> (6 * place)) as u8 & 0x3F),
    );
    bytes.extend((frames as u16 - 1).to_be_bytes());
    bytes.extend(rate.iter().flat_map(|&rate| (rate as u16).to_be_bytes()));
    let mut check = Crc8Ccitt::new(0);
    check.process_buf_bytes(&bytes);
    bytes.push(check.crc());
    bytes
}

/// The sign goes into the lowest bit, so that small values of either sign are small.
#[inline(always)]
fn folded(value: i32) -> u32 {
    (value << 1 ^ value >> 31) as u32
}

fn total(values: &[i32]) -> u64 {
    values.iter().map(|&value| u64::from(folded(value))).sum()
}

/// Appends the subframe of one channel, whose `values` have `depth` bits.
fn put_channel(mut values: Vec<i32>, depth: u32, bits: &mut Bits) {
    if values.iter().all(|&value| value == values[0]) {
        bits.put(0, 8);
        return bits.put_signed(values[0], depth);
    }
    // Low bits that are zero throughout, as when 16 bits are stored in 24, are left out.
    let wasted = values
        .iter()
        .fold(0, |all, value| all | value)
        .trailing_zeros();
    values.iter_mut().for_each(|value| *value >>= wasted);

    // The residual of the fixed predictor of order n is the n-th difference.
    let (mut residual, mut size, mut order) = (values.clone(), total(&values), 0);
    while order < MAX_PREDICTOR_ORDER && residual.len() > 1 {
        let pairs = residual[1..].iter().zip(&residual);
        let next: Vec<i32> = pairs.map(|(later, earlier)| later - earlier).collect();
        let next_size = total(&next);
        if next_size >= size {
            break;
        }
        (residual, size, order) = (next, next_size, order + 1);
    }

    bits.put((8 + order as u32) << 1 | u32::from(wasted > 0), 8);
    if wasted > 0 {
        bits.put(1, wasted);
    }
    for &value in &values[..order] {
        bits.put_signed(value, depth - wasted);
    }
    let partition_order = PARTITION_ORDER * u32::from(values.len() == FRAMES);
    let length = values.len() >> partition_order;
    let (first, rest) = residual.split_at(length - order);
    let partitions = Vec::from_iter([first].into_iter().chain(rest.chunks(length)));
    let parameter = |part: &&[i32]| (total(part) / part.len() as u64).max(1).ilog2();
    let parameters = Vec::from_iter(partitions.iter().map(parameter));
    // A parameter takes four bits, or five if any is over 14.
    let is_wide = u32::from(parameters.iter().any(|&parameter| parameter > 14));
    bits.put(is_wide << 4 | partition_order, 6);
    for (part, parameter) in partitions.into_iter().zip(parameters) {
        bits.put(parameter, 4 + is_wide);
        for &value in part {
            bits.put_rice(folded(value), parameter);
        }
    }
}
