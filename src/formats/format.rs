//! What a format is, and the table of all of them.

use std::io;
use std::path::{Path, PathBuf};

use super::{
    Encoder, Input, Layout, Opened, ReadOptions, brainvision, codecs, edf, eeglab, fif, foreign,
    invalid, npy, table, wav,
};

/// A kind of file, and the functions that read and write it.
#[derive(Clone, Copy)]
pub struct Format {
    /// The first is what users call it, and what its outputs end in.
    pub(super) extensions: &'static [&'static str],
    pub content: Content,
    /// Whether an input starts with this format's marks, if it has any.
    pub(super) recognise: Option<fn(&mut Input) -> io::Result<bool>>,
    /// Reads the header. Any other files of the recording lie beside [`Input::path`].
    pub(super) open: fn(Input, &ReadOptions) -> io::Result<Opened>,
    /// `None` for a format that is only read.
    pub(super) encoder: Option<NewEncoder>,
}

type NewEncoder = for<'a> fn(Layout<'a>) -> io::Result<Box<dyn Encoder + 'a>>;

/// What a format can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Signals only, with full scale at ±1.
    Audio,
    /// Signals only, on any scale.
    Array,
    /// Columns of any kind, as text.
    Table,
    /// Signals and markers as integers of so many `bytes`, in records of equal duration.
    Records { bytes: usize },
    /// Signals and markers on any scale, with events beside them.
    Annotated,
}

impl Format {
    /// Every format. To add one, list its descriptor here.
    pub const ALL: &[Self] = &[
        brainvision::BRAINVISION,
        eeglab::EEGLAB,
        fif::FIF,
        wav::WAV,
        wav::RAW,
        codecs::FLAC,
        codecs::AAC,
        codecs::MP3,
        codecs::M4A,
        codecs::OGG,
        codecs::AIFF,
        codecs::CAF,
        table::CSV,
        table::TSV,
        npy::NPY,
        edf::EDF,
        edf::BDF,
    ];

    /// The formats that an output can have.
    pub fn writable() -> impl Iterator<Item = Self> {
        Self::ALL
            .iter()
            .copied()
            .filter(|format| format.encoder.is_some())
    }

    /// Its usual file name extension, which is also what users call it.
    pub fn extension(self) -> &'static str {
        self.extensions[0]
    }

    /// The format with this extension, in small letters or capitals.
    pub fn named(name: &str) -> Option<Self> {
        let is_name = |extension: &&str| name.eq_ignore_ascii_case(extension);
        Self::ALL
            .iter()
            .copied()
            .find(|format| format.extensions.iter().any(is_name))
    }

    /// How the names of the files end that always come with one of this format.
    pub fn siblings(self) -> &'static [&'static str] {
        if self == brainvision::BRAINVISION {
            &brainvision::SIBLINGS
        } else {
            &[]
        }
    }

    /// Those files, for a recording at `path` in the format that it ends in.
    pub fn siblings_of(path: &Path) -> impl Iterator<Item = PathBuf> {
        let format = path.extension().and_then(|own| Self::named(own.to_str()?));
        let endings = format.into_iter().flat_map(Self::siblings);
        endings.map(|ending| path.with_extension(ending))
    }

    pub fn is_table(self) -> bool {
        self.content == Content::Table
    }

    pub fn is_audio(self) -> bool {
        self.content == Content::Audio
    }

    /// The format that its recordings are written in by default: itself, or WAV for audio that is
    /// only read.
    pub fn or_wav(self) -> Self {
        match self.encoder {
            None if self.is_audio() => wav::WAV,
            _ => self,
        }
    }

    /// Whether it is audio that has integers only, and so nothing past full scale.
    pub fn lacks_floats(self) -> bool {
        self == codecs::FLAC
    }

    /// Whether `input` starts with its marks.
    pub(super) fn marks(self, input: &mut Input) -> io::Result<bool> {
        self.recognise.map_or(Ok(false), |test| test(input))
    }

    /// The format whose marks `input` starts with. A table has none, and so is what is left.
    fn of(input: &mut Input) -> io::Result<Self> {
        if input.peek(1)?.is_empty() {
            return Err(invalid("it is empty"));
        }
        for format in Self::ALL {
            if format.marks(input)? {
                return Ok(*format);
            }
        }
        foreign::refuse(input).map(|()| table::CSV)
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.extensions == other.extensions
    }
}

impl std::fmt::Debug for Format {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.extension())
    }
}

/// Reads the header of a recording, telling its format from the first bytes.
pub fn open(mut input: Input, options: &ReadOptions) -> io::Result<Opened> {
    let format = match options.raw {
        Some(_) => wav::RAW,
        None => Format::of(&mut input)?,
    };
    let mut opened = (format.open)(input, options)?;
    if let Some(rate) = options.rate {
        opened.assume_rate(rate);
    }
    Ok(opened)
}

/// The encoder of `layout.format`.
pub fn encoder<'a>(layout: Layout<'a>) -> io::Result<Box<dyn Encoder + 'a>> {
    let Some(plain) = layout.format.encoder else {
        let name = layout.format.extension();
        return Err(invalid(format!(
            "{name} is only read. Choose a format for the output"
        )));
    };
    layout
        .decoder
        .encoder(layout)
        .unwrap_or_else(|| plain(layout))
}
