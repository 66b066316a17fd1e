//! Many small reads at offsets that a file states, for the price of a few large ones.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::{Store, invalid};

const READ_BYTES: u64 = 4096;

/// The most that one read may take, so that a damaged length claims no more memory.
pub const MAX_FIELD_BYTES: u64 = 64 << 20;

pub struct Window {
    pub store: Arc<Store>,
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            start: 0,
            bytes: Vec::new(),
        }
    }

    pub fn get(&mut self, Range { start, end }: Range<u64>) -> io::Result<&[u8]> {
        if start > end || end > self.store.length() {
            return Err(damaged(start, "it is cut short"));
        }
        if end - start > MAX_FIELD_BYTES {
            let most = MAX_FIELD_BYTES >> 20;
            return Err(damaged(start, &format!("a field takes over {most} MiB")));
        }
        if start < self.start || end > self.start + self.bytes.len() as u64 {
            let last = end.max(start + READ_BYTES).min(self.store.length());
            self.bytes.resize((last - start) as usize, 0);
            self.start = start;
            self.store.read_at(start, &mut self.bytes)?;
        }
        Ok(&self.bytes[(start - self.start) as usize..(end - self.start) as usize])
    }

    /// The `N` words of four bytes from `start` on.
    pub fn words<const N: usize>(&mut self, start: u64) -> io::Result<[[u8; 4]; N]> {
        let words = self.get(start..start + 4 * N as u64)?.as_chunks().0;
        Ok(std::array::from_fn(|index| words[index]))
    }
}

/// The error for a `fault` in the structure of a file.
pub fn damaged(offset: u64, fault: &str) -> io::Error {
    invalid(format!(
        "the file is damaged near byte {offset}: {fault}. Copy or export it again"
    ))
}
