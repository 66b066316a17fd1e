//! WAV in all its containers, and the same samples with no header at all.

mod broadcast;
mod header;
mod read;
mod rewrite;
mod write;

use std::io;

pub use broadcast::Broadcast;
pub use write::{bare_encoder, whole_rate};

use super::pcm::{Pcm, Sample};
use super::{Content, Format, MAX_CHANNELS, invalid};

pub const WAV: Format = Format {
    extensions: &["wav"],
    content: Content::Audio,
    recognise: Some(|input| input.peek(12).map(header::recognise)),
    open: |input, _| read::open(input),
    encoder: Some(write::encoder),
};

/// Little-endian audio that has no header.
pub const RAW: Format = Format {
    extensions: &["raw"],
    recognise: None,
    encoder: Some(bare_encoder),
    open: |input, options| {
        let (sample, channels) = options.raw.ok_or(io::ErrorKind::InvalidInput)?;
        let pcm = frames_of(sample, channels, false)?;
        let located = pcm.records(None).locate(input);
        Ok(pcm.opened(RAW, located, None, Some(|_, _, _| Ok(Default::default()))))
    },
    ..WAV
};

fn frames_of(sample: Sample, channels: usize, big_endian: bool) -> io::Result<Pcm> {
    if !(1..=MAX_CHANNELS).contains(&channels) {
        return Err(invalid(format!(
            "it is said to have {channels} channels, and a recording may have 1 to {MAX_CHANNELS}"
        )));
    }
    Ok(Pcm {
        sample,
        big_endian,
        channels,
        planar: false,
        audio: true,
    })
}
