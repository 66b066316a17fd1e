//! The tags that a FIF file is a chain of: a kind, a type, a size, where the next one is, and then
//! the content, all big-endian. Two kinds of tag open and close blocks.

use std::io;
use std::ops::Range;

use fearless_simd::dispatch;

use crate::formats::pcm::Sample;
use crate::formats::window::{Window, damaged};
use crate::numeric::cpu;

/// The kinds of tag.
pub mod kind {
    pub const FILE_ID: i32 = 100;
    pub const DIR_POINTER: i32 = 101;
    pub const DIR: i32 = 102;
    pub const BLOCK_ID: i32 = 103;
    pub const BLOCK_START: i32 = 104;
    pub const BLOCK_END: i32 = 105;
    pub const FREE_LIST: i32 = 106;
    pub const NOP: i32 = 108;
    pub const PARENT_BLOCK_ID: i32 = 110;
    pub const REF_ROLE: i32 = 115;
    pub const REF_FILE_NUM: i32 = 117;
    pub const REF_FILE_NAME: i32 = 118;
    pub const NCHAN: i32 = 200;
    pub const SFREQ: i32 = 201;
    pub const DATA_PACK: i32 = 202;
    pub const CH_INFO: i32 = 203;
    pub const MEAS_DATE: i32 = 204;
    pub const COMMENT: i32 = 206;
    pub const FIRST_SAMPLE: i32 = 208;
    pub const COORD_TRANS: i32 = 222;
    pub const CH_NAME: i32 = 258;
    pub const DATA_BUFFER: i32 = 300;
    pub const DATA_SKIP: i32 = 301;
    pub const CH_NAME_LIST: i32 = 3507;
    pub const ONSETS: i32 = 3568;
    pub const ENDS: i32 = 3569;
}

/// The kinds of block.
pub mod block {
    pub const MEAS: i32 = 100;
    pub const MEAS_INFO: i32 = 101;
    pub const RAW_DATA: i32 = 102;
    pub const HPI_RESULT: i32 = 109;
    pub const CONTINUOUS_DATA: i32 = 112;
    pub const CH_INFO: i32 = 113;
    pub const REF: i32 = 118;
    pub const SHIELDED_DATA: i32 = 119;
    pub const BAD_CHANNELS: i32 = 359;
    pub const ICA: i32 = 374;
    pub const ANNOTATIONS: i32 = 3810;
}

// The types of content.
pub const INT: i32 = 3;
pub const FLOAT: i32 = 4;
pub const DOUBLE: i32 = 5;
const STRING: i32 = 10;
const ID: i32 = 31;

/// What a block of [`block::REF`] refers to, in a recording that is split.
pub const PREVIOUS_FILE: i32 = 1;
pub const NEXT_FILE: i32 = 2;

/// How a list of names, which colons divide, spells a colon.
pub const COLON: &str = "{COLON}";

pub const HEADER_BYTES: u64 = 16;
/// The `next` of the last tag. That of any other is 0 if the next one follows at once.
pub const LAST: i32 = -1;

/// The most tags in the files of one recording: a week of buffers of a second.
pub const MAX_TAGS: usize = 1 << 20;

pub fn sample_of(content: i32) -> Option<Sample> {
    match content {
        2 | 16 => Some(Sample::Signed(2)),
        INT => Some(Sample::Signed(4)),
        FLOAT => Some(Sample::F32),
        DOUBLE => Some(Sample::F64),
        _ => None,
    }
}

/// Reverses the bytes of each sample.
pub fn swap(bytes: &mut [u8], sample: Sample) {
    macro_rules! each {
        ($word:ty) => {
            for word in bytes.as_chunks_mut().0 {
                *word = <$word>::from_be_bytes(*word).to_le_bytes();
            }
        };
    }
    dispatch!(cpu::level(), _simd => match sample.bytes() {
        2 => each!(u16),
        4 => each!(u32),
        _ => each!(u64),
    });
}

#[derive(Clone, Copy)]
pub struct Tag {
    pub kind: i32,
    pub content: i32,
    pub size: u32,
    pub next: i32,
    /// Where its header is.
    pub start: u64,
    /// The innermost block that it is in, or opens or closes.
    pub block: i32,
}

impl Tag {
    pub fn place(&self) -> Range<u64> {
        self.start + HEADER_BYTES..self.start + HEADER_BYTES + u64::from(self.size)
    }

    pub fn is_buffer(&self) -> bool {
        self.kind == kind::DATA_BUFFER && self.is_among_samples()
    }

    pub fn is_among_samples(&self) -> bool {
        [
            block::RAW_DATA,
            block::CONTINUOUS_DATA,
            block::SHIELDED_DATA,
        ]
        .contains(&self.block)
    }

    pub fn numbers(&self, file: &mut Window) -> io::Result<Vec<f64>> {
        let sample =
            sample_of(self.content).ok_or_else(|| damaged(self.start, "a tag holds no numbers"))?;
        let all = file.get(self.place())?.chunks_exact(sample.bytes());
        Ok(all.map(|bytes| sample.read(bytes, true)).collect())
    }

    pub fn number(&self, file: &mut Window) -> io::Result<f64> {
        let first = self.numbers(file)?.first().copied();
        first.ok_or_else(|| damaged(self.start, "a tag is empty"))
    }

    pub fn text(&self, file: &mut Window) -> io::Result<String> {
        Ok(text(file.get(self.place())?))
    }

    pub fn names(&self, file: &mut Window) -> io::Result<Vec<String>> {
        let text = self.text(file)?;
        crate::formats::pcm::scaled::check_events(text.matches(':').count())?;
        Ok(text
            .split(':')
            .map(|name| name.replace(COLON, ":"))
            .collect())
    }
}

/// Text is Latin-1, or UTF-8 where that will not do.
pub fn text(bytes: &[u8]) -> String {
    let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8(bytes.to_vec())
        .unwrap_or_else(|_| bytes.iter().copied().map(char::from).collect())
}

/// The tags of one file.
pub struct Chain {
    pub tags: Vec<Tag>,
    /// The blocks that are never closed, as in a file that is cut short.
    pub unclosed: Vec<i32>,
}

impl Chain {
    /// Follows the chain, which may have `most` tags, up to its last whole one.
    pub fn read(file: &mut Window, most: usize) -> io::Result<Self> {
        let (mut tags, mut open) = (Vec::new(), Vec::new());
        let (mut start, mut covered, length) = (0, 0, file.store.length());
        while start + HEADER_BYTES <= length {
            let [kind, content, size, next] = file.words(start)?.map(i32::from_be_bytes);
            let size =
                u32::try_from(size).map_err(|_| damaged(start, "a tag has a negative size"))?;
            let mut tag = Tag {
                kind,
                content,
                size,
                next,
                start,
                block: 0,
            };
            if tag.place().end > length {
                break;
            }
            covered += tag.place().end - start;
            if covered > length {
                return Err(damaged(start, "its tags run in a circle"));
            }
            if tags.len() == most {
                return Err(crate::formats::invalid(format!(
                    "a recording may have at most {MAX_TAGS} tags. Save it with longer buffers"
                )));
            }
            if kind == kind::BLOCK_START {
                open.push(tag.number(file)? as i32);
            }
            tag.block = open.last().copied().unwrap_or(0);
            open.pop_if(|_| kind == kind::BLOCK_END);
            tags.push(tag);
            start = match next {
                0 => tag.place().end,
                1.. => next as u64,
                _ => break,
            };
        }
        Ok(Self {
            tags,
            unclosed: open,
        })
    }

    pub fn all(&self, block: i32, kind: i32) -> impl Iterator<Item = &Tag> {
        (self.tags.iter()).filter(move |tag| (tag.block, tag.kind) == (block, kind))
    }

    pub fn find(&self, block: i32, kind: i32) -> Option<&Tag> {
        self.all(block, kind).next()
    }
}

pub fn header(kind: i32, content: i32, size: usize, next: i32) -> Vec<u8> {
    [kind, content, size as i32, next]
        .map(i32::to_be_bytes)
        .concat()
}

/// Tags that are being written.
#[derive(Default)]
pub struct Tags(pub Vec<u8>);

impl Tags {
    /// The start of a file that has no date and no directory.
    pub fn start() -> Self {
        let mut tags = Self::default();
        let id = [1 << 16 | 3, 0, 0, 0, i32::MAX].map(i32::to_be_bytes);
        tags.put(kind::FILE_ID, ID, id.as_flattened());
        tags.int(kind::DIR_POINTER, -1).int(kind::FREE_LIST, -1);
        tags
    }

    pub fn put(&mut self, kind: i32, content: i32, bytes: &[u8]) -> &mut Self {
        self.0.extend(header(kind, content, bytes.len(), 0));
        self.0.extend(bytes);
        self
    }

    pub fn int(&mut self, kind: i32, value: i32) -> &mut Self {
        self.put(kind, INT, &value.to_be_bytes())
    }

    pub fn text(&mut self, kind: i32, text: &str) -> &mut Self {
        let latin: Result<Vec<u8>, _> = text.chars().map(u8::try_from).collect();
        self.put(kind, STRING, latin.as_deref().unwrap_or(text.as_bytes()))
    }

    pub fn open(&mut self, block: i32) -> &mut Self {
        self.int(kind::BLOCK_START, block)
    }

    pub fn close(&mut self, block: i32) -> &mut Self {
        self.int(kind::BLOCK_END, block)
    }

    /// The bytes, with the tag that ends a file.
    pub fn end(&self) -> Vec<u8> {
        [&*self.0, &header(kind::NOP, 0, 0, LAST)].concat()
    }
}
