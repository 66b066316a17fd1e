//! The records of a file whose input has none.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::annotations::Lists;
use super::header::Header;
use crate::formats::Regroup;

/// Gathers runs of samples into records in which all signals have the same rate.
pub struct Regrouper<'a> {
    header: &'a Header,
    /// What the header's last signal holds, if that is annotations.
    lists: Option<&'a Lists>,
    /// Gets the number of frames that fill up the last record.
    padded: &'a AtomicU64,
    signals: usize,
    written: u64,
    record: Vec<u8>,
    /// The bytes that each signal has in the record so far.
    filled: usize,
}

impl<'a> Regrouper<'a> {
    pub fn new(header: &'a Header, lists: Option<&'a Lists>, padded: &'a AtomicU64) -> Self {
        let signals = header.signals.len() - usize::from(lists.is_some());
        Self {
            header,
            lists,
            padded,
            signals,
            written: 0,
            record: vec![0; signals * header.signals[0].samples * header.width],
            filled: 0,
        }
    }
}

impl Regroup for Regrouper<'_> {
    fn push(&mut self, bytes: &[u8], file: &mut dyn Write) -> io::Result<()> {
        let signals = self.signals;
        let (run, span) = (bytes.len() / signals, self.record.len() / signals);
        let (mut done, mut records) = (0, Vec::with_capacity(bytes.len()));
        while done < run {
            let count = (run - done).min(span - self.filled);
            for (to, from) in self
                .record
                .chunks_exact_mut(span)
                .zip(bytes.chunks_exact(run))
            {
                to[self.filled..][..count].copy_from_slice(&from[done..][..count]);
            }
            done += count;
            self.filled = (self.filled + count) % span;
            if self.filled == 0 {
                records.extend_from_slice(&self.record);
                if let Some(lists) = self.lists {
                    let room = self.header.signals[signals].samples * self.header.width;
                    lists.put(self.written, room, &mut records);
                }
                self.written += 1;
            }
        }
        file.write_all(&records)
    }

    fn finish(&mut self, file: &mut dyn Write) -> io::Result<()> {
        let span = self.record.len() / self.signals;
        let lacking = (span - self.filled) % span;
        self.padded
            .store((lacking / self.header.width) as u64, Relaxed);
        self.push(&vec![0; lacking * self.signals], file)
    }
}
