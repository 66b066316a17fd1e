//! WAV in all its containers, and the same samples with no header at all.

mod read;
mod rewrite;
mod write;

use std::io;

pub use read::{open, recognise};
pub use rewrite::around;
pub use write::encoder;

use super::pcm::{Pcm, Sample};
use super::records::{Located, Records};
use super::{Format, Input, MAX_CHANNELS, Opened, invalid, positional_name};
use crate::recording::{Channel, Description, Role};

/// Opens little-endian audio that has no header.
pub fn open_raw(input: Input, sample: Sample, channels: usize) -> io::Result<Opened> {
    let pcm = frames_of(sample, channels, false)?;
    Ok(audio(
        Format::Raw,
        records(pcm, None).locate(input),
        pcm,
        None,
    ))
}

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

fn records(pcm: Pcm, count: Option<u64>) -> Records {
    Records {
        bytes: pcm.frame_bytes(),
        frames: 1,
        channels: pcm.channels,
        count,
    }
}

fn audio(format: Format, located: Located, pcm: Pcm, sample_rate: Option<f64>) -> Opened {
    let channel = |index| Channel {
        name: positional_name(index),
        role: Role::Signal,
        unit: None,
        sample_rate,
    };
    Opened {
        format,
        description: Description {
            channels: (0..pcm.channels).map(channel).collect(),
            named: false,
            audio: true,
            sample_rate,
            frames: located.frames,
        },
        findings: located.findings,
        decoder: Box::new(pcm),
        body: located.body,
    }
}
