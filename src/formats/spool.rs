//! Bytes that are set aside: in memory while they are few, and then in a file with no name.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::sync::Arc;

use tempfile::{SpooledData, SpooledTempFile};

use super::{Input, Store};

/// What a spool keeps in memory by default.
const MEMORY_BYTES: u64 = 256 << 10;

/// The read buffers of all the rows of a [`Transposer`] together.
const BUFFER_BYTES: usize = 2 << 20;

/// Bytes that are written once, and then read as a [`Store`].
pub struct Spool(BufWriter<SpooledTempFile>);

impl Spool {
    /// Moves to a file once it has more than `memory` bytes.
    pub fn new(memory: u64) -> Self {
        let file = SpooledTempFile::new(memory.try_into().unwrap_or(usize::MAX));
        Self(BufWriter::with_capacity(1 << 16, file))
    }

    /// Writes each piece that `next` makes while it makes the following one, until it gives false.
    pub fn fill(
        &mut self,
        mut next: impl FnMut(&mut Vec<u8>) -> io::Result<bool> + Send,
    ) -> io::Result<()> {
        // Inside the pool, no piece has to wake a thread.
        rayon::scope(|_| {
            let (mut made, mut making) = (Vec::new(), Vec::new());
            loop {
                let (more, written) = rayon::join(|| next(&mut making), || self.write_all(&made));
                if !written.and(more)? {
                    return Ok(());
                }
                std::mem::swap(&mut made, &mut making);
            }
        })
    }

    pub fn into_store(mut self) -> io::Result<Arc<Store>> {
        self.flush()?;
        Ok(Arc::new(match self.0.into_inner()?.into_inner() {
            SpooledData::InMemory(bytes) => Store::Memory(bytes.into_inner()),
            SpooledData::OnDisk(file) => Store::whole(file)?,
        }))
    }
}

impl Default for Spool {
    fn default() -> Self {
        Self::new(MEMORY_BYTES)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(no_room)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(no_room)
    }
}

fn no_room(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot keep the stream in {}: {error}. Set TMPDIR to a folder with room",
        std::env::temp_dir().display()
    ))
}

/// Takes rows of cells and gives them back column by column, in memory for one cursor a row.
#[derive(Default)]
pub struct Transposer {
    /// Each cell as its length in four bytes, and then itself.
    cells: Spool,
    length: u64,
    row_starts: Vec<u64>,
}

impl Transposer {
    pub fn start_row(&mut self) {
        // A row without cells is dropped.
        self.row_starts.pop_if(|start| *start == self.length);
        self.row_starts.push(self.length);
    }

    /// Adds a cell to the row.
    pub fn push(&mut self, cell: &[u8]) -> io::Result<()> {
        self.length += 4 + cell.len() as u64;
        self.cells.write_all(&(cell.len() as u32).to_le_bytes())?;
        self.cells.write_all(cell)
    }

    /// Shows `visit` each cell of rows that have `width`, and whether it ends its column.
    pub fn by_column(
        mut self,
        width: usize,
        mut visit: impl FnMut(&[u8], bool) -> io::Result<()>,
    ) -> io::Result<()> {
        self.row_starts.pop_if(|start| *start == self.length);
        let (store, rows) = (self.cells.into_store()?, self.row_starts.len());
        let capacity = (BUFFER_BYTES / rows.max(1)).min(1 << 16);
        let cursor = |&start: &u64| {
            BufReader::with_capacity(capacity, Input::from_offset(store.clone(), start))
        };
        let mut cursors: Vec<_> = self.row_starts.iter().map(cursor).collect();
        let (mut length, mut cell) = ([0; 4], Vec::new());
        for _ in 0..width {
            for (cursor, number) in cursors.iter_mut().zip(1..) {
                cursor.read_exact(&mut length)?;
                cell.resize(u32::from_le_bytes(length) as usize, 0);
                cursor.read_exact(&mut cell)?;
                visit(&cell, number == rows)?;
            }
        }
        Ok(())
    }
}
