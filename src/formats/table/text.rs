//! The text of a file or a pipe, handed on in whole rows.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::rows;
use crate::formats::{Chunk, Input, Reader, Store};
use crate::recording::Remedy;

/// The longest row: 256 bytes for each of the most channels that a recording may have.
pub const MAX_ROW_BYTES: usize = 1 << 20;

/// The most text that is searched for the header.
pub const MAX_HEAD_BYTES: usize = 4 * MAX_ROW_BYTES;

/// The size of one read, which stays in the second-level cache.
const READ_BYTES: usize = 1 << 17;

/// The size at which a chunk ends however few rows it has.
const MAX_CHUNK_BYTES: usize = 4 << 20;

/// How long the rows from a live pipe wait for others to fill their chunk.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(10);

enum Feed {
    Stored(Arc<Store>, Box<dyn Read + Send>),
    /// Read by a thread of its own, so that a wait for it can time out.
    Live(Receiver<io::Result<Vec<u8>>>),
}

/// Text that is read ahead as far as it is needed.
pub struct Text {
    feed: Feed,
    buffer: Vec<u8>,
    /// How much of the buffer has been handed on. Any excess is skipped as it is read.
    start: usize,
    ended: bool,
}

impl Text {
    /// `input` as UTF-8, if it has a byte-order mark. Other bytes are left as they are.
    pub fn new(input: Input) -> Self {
        let (store, mut decoder) = (input.store().cloned(), DecodeReaderBytesBuilder::new());
        let mut text = decoder.utf8_passthru(true).strip_bom(true).build(input);
        let feed = if let Some(store) = store {
            Feed::Stored(store, Box::new(text))
        } else {
            let (sender, receiver) = mpsc::sync_channel(8);
            std::thread::spawn(move || {
                let mut buffer = vec![0; READ_BYTES];
                loop {
                    let piece = text.read(&mut buffer).map(|count| buffer[..count].to_vec());
                    if piece.as_ref().is_ok_and(Vec::is_empty) || sender.send(piece).is_err() {
                        break;
                    }
                }
            });
            Feed::Live(receiver)
        };
        Self {
            feed,
            buffer: Vec::new(),
            start: 0,
            ended: false,
        }
    }

    /// What has been read and not yet handed on.
    pub fn ahead(&self) -> &[u8] {
        self.buffer.get(self.start..).unwrap_or_default()
    }

    /// Hands on `count` bytes of those that are ahead.
    pub fn consume(&mut self, count: usize) -> &[u8] {
        self.start += count;
        self.buffer
            .get(self.start - count..self.start)
            .unwrap_or_default()
    }

    /// Whether nothing follows [`Self::ahead`].
    pub fn ended(&self) -> bool {
        self.ended
    }

    /// Reads some more. False at the end, or if a pipe has nothing by `deadline`.
    pub fn read_more(&mut self, deadline: Option<Instant>) -> io::Result<bool> {
        self.start -= self.buffer.drain(..self.start.min(self.buffer.len())).len();
        self.ended = match &mut self.feed {
            Feed::Stored(store, text) => {
                let filled = self.buffer.len();
                self.buffer
                    .resize(filled + READ_BYTES.min(store.length() as usize), 0);
                let count = text.read(&mut self.buffer[filled..])?;
                self.buffer.truncate(filled + count);
                count == 0
            }
            Feed::Live(pieces) => {
                let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
                match pieces.recv_timeout(deadline.map_or(Duration::MAX, left)) {
                    Ok(piece) => {
                        self.buffer.extend(piece?);
                        false
                    }
                    Err(RecvTimeoutError::Timeout) => return Ok(false),
                    Err(RecvTimeoutError::Disconnected) => true,
                }
            }
        };
        Ok(!self.ended)
    }

    /// The rows from `offset` on, where `line` starts, in chunks of `chunk_rows`.
    pub fn body(mut self, offset: usize, line: u64, separator: u8, chunk_rows: usize) -> Body {
        self.restart(offset);
        Body {
            text: self,
            top: (offset, line),
            line,
            separator,
            chunk_rows,
        }
    }

    /// Goes to `offset`. Stored text gives up its buffer until it is read again, so that a pool of
    /// tables needs one at a time. A pipe must still have its start in the buffer.
    fn restart(&mut self, offset: usize) {
        if let Feed::Stored(store, _) = &self.feed {
            *self = Self::new(store.clone().into());
        }
        self.start = offset;
    }
}

/// The error for a row past [`MAX_ROW_BYTES`].
pub fn too_long(line: u64) -> io::Error {
    Remedy::Transpose.after(format!(
        "line {line} is longer than the limit of {} MiB, or opens a quote that is not closed",
        MAX_ROW_BYTES >> 20
    ))
}

/// The text below the header.
pub struct Body {
    text: Text,
    /// The offset and the line of the first row.
    top: (usize, u64),
    /// The line of the next row.
    line: u64,
    separator: u8,
    chunk_rows: usize,
}

/// Some whole rows.
pub struct Batch<'a> {
    pub text: &'a [u8],
    pub line: u64,
    /// How many of them are neither blank nor comments.
    pub rows: usize,
}

impl Body {
    /// Up to `wanted` rows, with the blank rows before them. Those at the very end are dropped.
    pub fn take(&mut self, wanted: usize) -> io::Result<Option<Batch<'_>>> {
        // Each is a length and the line after it: of all rows seen, and up to the last filled one.
        let (mut seen, mut kept) = ((0, self.line), (0, self.line));
        let (mut rows, mut deadline) = (0, None);
        while rows < wanted {
            let rest = &self.text.ahead()[seen.0..];
            let extent = rows::extent(rest, self.separator, self.text.ended);
            if extent.map_or(rest.len(), |extent| extent.content) > MAX_ROW_BYTES {
                return Err(too_long(seen.1));
            }
            let Some(extent) = extent else {
                if kept.0 > 0 {
                    deadline.get_or_insert_with(|| Instant::now() + FLUSH_TIMEOUT);
                }
                if self.text.ended {
                    break;
                }
                // Reaching the end can complete a last row, which running out of time cannot.
                if !self.text.read_more(deadline)? && !self.text.ended {
                    break;
                }
                continue;
            };
            let row = &rest[..extent.content];
            seen = (seen.0 + extent.length, seen.1 + extent.lines);
            if !rows::is_blank(row, self.separator) {
                rows += usize::from(rows::comment(row).is_none());
                kept = seen;
            }
            if seen.0 >= MAX_CHUNK_BYTES {
                kept = seen;
                break;
            }
        }
        let text = self.text.consume(kept.0);
        let line = std::mem::replace(&mut self.line, kept.1);
        Ok((kept.0 > 0).then_some(Batch { text, line, rows }))
    }
}

impl Reader for Body {
    fn next(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        let Some(taken) = self.take(self.chunk_rows)? else {
            self.text.buffer = Vec::new();
            return Ok(false);
        };
        taken.text.clone_into(&mut chunk.bytes);
        chunk.position = taken.line;
        Ok(true)
    }

    fn rewind(&mut self) -> io::Result<()> {
        if let Feed::Live(_) = self.text.feed {
            return Err(io::ErrorKind::NotSeekable.into());
        }
        self.text.restart(self.top.0);
        self.line = self.top.1;
        Ok(())
    }
}
