//! NumPy's array files: a row a sample, in either memory order, or a series of epochs.

use std::io;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::pcm::{self, Pcm, Sample};
use super::rewrite::Original;
use super::{
    Chunk, Content, Encoder, Format, Input, Layout, MAX_CHANNELS, Opened, ReadOptions, Values,
    invalid, records,
};
use crate::recording::{Block, Finding, Remedy};

pub const NPY: Format = Format {
    extensions: &["npy"],
    content: Content::Array,
    recognise: Some(|input| Ok(input.peek(MAGIC.len())? == MAGIC)),
    open,
    encoder: Some(|layout| Ok(encoder(layout))),
};

const MAGIC: &[u8] = b"\x93NUMPY";

/// The longest header that is read: numpy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;

/// The length of the header that is written, which has room for any shape.
const HEADER_BYTES: usize = 128;

/// Reads the header of an array.
fn open(mut input: Input, options: &ReadOptions) -> io::Result<Opened> {
    let header = read_header(&mut input)?;
    let (sample, big_endian) = sample_type(&header.dtype())?;
    let (frames, channels, planar) = match (header.shape(), options.transpose) {
        (&[frames], _) => (frames, 1, false),
        (&[frames, channels] | &[1, frames, channels], false) => {
            (frames, channels, header.order() == Order::Fortran)
        }
        (&[channels, frames] | &[1, channels, frames], true) => {
            (frames, channels, header.order() == Order::C)
        }
        (&[_, _, _], _) if header.order() == Order::Fortran => {
            return Err(invalid(
                "epochs in Fortran order are not read. Save numpy.ascontiguousarray(array), with \
                 the epochs on its first axis",
            ));
        }
        // Tools differ on the order within an epoch, and few epochs are shorter than they are wide.
        (&[_, channels, frames], transpose) if transpose || channels <= frames => {
            (frames, channels, true)
        }
        (&[_, frames, channels], _) => (frames, channels, false),
        (shape, _) => {
            return Err(invalid(format!(
                "the array has {} dimensions, and a recording has two, or three with epochs. Reshape \
                 it to samples by channels",
                shape.len()
            )));
        }
    };
    let epochs = match *header.shape() {
        [count, _, _] if count != 1 => Some(count),
        _ => None,
    };
    if channels == 0 || epochs.is_some_and(|count| count == 0 || frames == 0) {
        return Err(invalid("the array is empty"));
    }
    if channels > MAX_CHANNELS as u64 {
        let remedy = match options.transpose {
            false => Remedy::Transpose,
            true => Remedy::DoNotTranspose,
        };
        return Err(remedy.after(format!(
            "the array reads as {frames} samples of {channels} channels, past the limit of \
             {MAX_CHANNELS} channels"
        )));
    }
    let pcm = Pcm {
        sample,
        big_endian,
        channels: channels as usize,
        planar,
        audio: false,
    };
    let mut located = match epochs {
        Some(count) if planar => pcm.epochs(input, count, frames)?,
        None if planar => records::planes(input, pcm.channels, frames, sample.bytes())?,
        _ => (pcm.records(Some(frames.saturating_mul(epochs.unwrap_or(1))))).locate(input),
    };
    located.findings.extend(epochs.map(|count| Finding::Epochs {
        count,
        channels,
        samples: frames,
    }));
    Ok(pcm.opened_in_epochs(NPY, located, None, epochs.map(|_| frames), Some(wrap)))
}

/// Parses the header, once it is known to be short and not nested: npyz's parser is slow on nesting.
fn read_header(input: &mut Input) -> io::Result<NpyHeader> {
    let damaged = || invalid("the NPY header is damaged. Save the array again with numpy.save");
    let (start, length) = match *input.peek(12)? {
        [.., 1, _, low, high, _, _] => (10, u16::from_le_bytes([low, high]).into()),
        [.., a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err(damaged()),
    };
    if length > MAX_HEADER_BYTES {
        return Err(damaged());
    }
    let text = input
        .peek(start + length)?
        .get(start..)
        .ok_or_else(damaged)?;
    if text.contains(&b'[') {
        return Err(invalid(
            "the array has named fields. Save a plain one, as made by \
             numpy.lib.recfunctions.structured_to_unstructured",
        ));
    }
    let numbers = text.split(|byte| !byte.is_ascii_digit());
    let digits: usize = numbers.map(<[u8]>::len).sum();
    // One dictionary and one tuple, whose product fits 64 bits.
    if text.iter().filter(|byte| b"({".contains(byte)).count() > 2 || digits > 19 {
        return Err(damaged());
    }
    // Python 2 wrote a long integer as `2000L`.
    let mut header = input.peek(start + length)?.to_vec();
    for at in start + 1..header.len() {
        if header[at] == b'L' && header[at - 1].is_ascii_digit() {
            header[at] = b' ';
        }
    }
    input.skip(header.len() as u64)?;
    NpyHeader::from_reader(&header[..]).map_err(|_| damaged())
}

/// The type of a sample, and whether it is big-endian.
fn sample_type(dtype: &DType) -> io::Result<(Sample, bool)> {
    if let DType::Plain(plain) = dtype {
        let sample = match (plain.type_char(), plain.size_field() as usize) {
            (TypeChar::Int, bytes) => Some(Sample::Signed(bytes)),
            (TypeChar::Uint | TypeChar::Bool, bytes) => Some(Sample::Unsigned(bytes)),
            (TypeChar::Complex, _) => {
                return Err(invalid(
                    "the array is complex, and only real signals are separated. Save its parts as \
                     channels of their own: numpy.hstack([array.real, array.imag])",
                ));
            }
            (TypeChar::Float, 2) => Some(Sample::F16),
            (TypeChar::Float, 4) => Some(Sample::F32),
            (TypeChar::Float, 8) => Some(Sample::F64),
            _ => None,
        };
        if let Some(sample) = sample {
            return Ok((sample, plain.endianness() == Endianness::Big));
        }
    }
    Err(invalid(format!(
        "the array's type is {}, which is not read. Convert it with array.astype(float)",
        dtype.descr()
    )))
}

/// The header of the array, for samples of `pcm`'s type: its own, or a float.
fn wrap(original: &Original, _: Pcm, pcm: Pcm) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let mut input = Input::from(original.store.clone());
    let dtype = read_header(&mut input)?.dtype();
    let mut header = original.bytes(0, input.position())?;
    if sample_type(&dtype)?.0 != pcm.sample {
        // Every type that is read is spelt in three characters, such as `<i2`.
        let old = dtype.descr();
        let at = memchr::memmem::find(&header, old.trim_matches('\'').as_bytes());
        let at = at.ok_or_else(|| invalid("the NPY header spells its type oddly"))?;
        let order = if pcm.big_endian { '>' } else { '<' };
        header[at..at + 3].copy_from_slice(format!("{order}f{}", pcm.sample.bytes()).as_bytes());
    }
    Ok((header, Vec::new()))
}

/// The encoder of an array of samples by sources: `float32`, unless that would lose a signal.
fn encoder(layout: Layout) -> Box<dyn Encoder> {
    Box::new(Writer {
        sources: layout.names.len(),
        sample: if layout.needs_f64() {
            Sample::F64
        } else {
            Sample::F32
        },
    })
}

struct Writer {
    sources: usize,
    sample: Sample,
}

impl Encoder for Writer {
    fn header(&self, frames: Option<u64>) -> io::Result<Vec<u8>> {
        // npyz would pad to a length that depends on the shape.
        let shape = (frames.unwrap_or(0), self.sources);
        let size = self.sample.bytes();
        let fields =
            format!("{{'descr': '<f{size}', 'fortran_order': False, 'shape': {shape:?}, }}");
        let length = HEADER_BYTES - MAGIC.len() - 4;
        let text = format!("{fields:<0$}\n", length - 1);
        Ok([MAGIC, &[1, 0, length as u8, 0], text.as_bytes()].concat())
    }

    fn encode(&self, _: &Chunk, sources: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        pcm::interleave(sources, Sample::F32, bytes);
        Ok(())
    }

    fn encode_exact(&self, _: &Chunk, values: &Values, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.clear();
        for frame in 0..values.frames() {
            bytes.extend(values.rows().flat_map(|row| row[frame].to_le_bytes()));
        }
        Ok(())
    }

    fn frame_bytes(&self) -> Option<usize> {
        Some(self.sources * self.sample.bytes())
    }

    fn needs_length(&self) -> bool {
        true
    }
}
