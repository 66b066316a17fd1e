//! Audio in containers other than WAV, most of it compressed. Symphonia decodes it, and only FLAC
//! is written.

mod block;
mod flac;
mod mp4;
mod source;
mod stream;

use std::io;

use super::foreign::{shell_word, undecoded};
use super::records::Located;
use super::{Body, Content, Format, Input, Opened, ReadOptions, Tags};
use stream::Stream;

/// A container that has its index at the end is kept in memory up to this size if it comes from a
/// pipe, and then on disk.
const PIPE_IN_MEMORY: u64 = 1 << 20;

/// The descriptor of a format that is only read. Marks made of letters include a byte that no
/// table's header has.
macro_rules! container {
    ($extensions:expr, $marks:pat) => {
        Format {
            extensions: &$extensions,
            content: Content::Audio,
            recognise: Some(|input| Ok(matches!(input.peek(12)?, $marks))),
            open,
            encoder: None,
        }
    };
}

pub const FLAC: Format = Format {
    encoder: Some(flac::encoder),
    ..container!(["flac"], [b'f', b'L', b'a', b'C', 0 | 0x80, ..])
};
pub const AAC: Format = container!(["aac"], [0xFF, 0xF0 | 0xF1 | 0xF8 | 0xF9, ..]);
pub const MP3: Format = container!(
    ["mp3"],
    [b'I', b'D', b'3', 2..=4, ..] | [0xFF, 0xE2..=0xFB, ..]
);
pub const M4A: Format = container!(["m4a"], [0, _, _, _, b'f', b't', b'y', b'p', ..]);
pub const OGG: Format = container!(["ogg", "oga"], [b'O', b'g', b'g', b'S', 0, ..]);
pub const AIFF: Format = container!(
    ["aiff", "aif", "aifc"],
    [b'F', b'O', b'R', b'M', _, _, _, _, b'A', b'I', b'F', _]
);
pub const CAF: Format = container!(["caf"], [b'c', b'a', b'f', b'f', 0, ..]);

fn open(mut input: Input, _: &ReadOptions) -> io::Result<Opened> {
    let file = shell_word(&input);
    let mut seeks = false;
    for format in [M4A, AIFF, CAF] {
        seeks |= format.marks(&mut input)?;
    }
    if seeks {
        input = input.stored(PIPE_IN_MEMORY)?;
    }
    let flac = flac::kept_blocks(&mut input)?;
    let stream = Stream::open(input, seeks, file)?;
    let (format, pcm, rate, bits) = (stream.format, stream.pcm, stream.rate, stream.bits);
    let located = Located {
        body: Body::Sequential(Box::new(stream)),
        // Only decoding tells: a header's figure may be an estimate, or the file cut short.
        frames: None,
        findings: Vec::new(),
    };
    let mut opened = pcm.opened(format, located, Some(rate.into()), None);
    let tags = Tags {
        flac,
        bits,
        ..Tags::default()
    };
    opened.decoder = pcm.decoder(None, tags);
    Ok(opened)
}

/// `error` in our words, for the input that a shell calls `file`.
fn explained(error: symphonia::core::errors::Error, file: &str) -> io::Error {
    use symphonia::core::errors::Error::*;
    match error {
        IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            damaged("it ends before any audio", file)
        }
        IoError(error) => error,
        Unsupported(what) => undecoded(&format!("audio of a less usual kind ({what})"), file),
        ResetRequired => undecoded("a chain of several streams", file),
        error => damaged(&error.to_string(), file),
    }
}

fn damaged(fault: &str, file: &str) -> io::Error {
    super::invalid(format!(
        "this audio file is damaged: {fault}. Copy it again, or save what is left: \
         ffmpeg -i {file} -c:a pcm_f32le saved.wav"
    ))
}
