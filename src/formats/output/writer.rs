//! The header, frames and trailer of one output, in order.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use super::{Place, Sink};
use crate::formats::system::{self, disk};
use crate::formats::{Encoder, Regroup};

/// Writes are gathered up to this size, within a total for all of a run's files.
const BUFFER_BYTES: usize = 64 << 10;
const ALL_BUFFER_BYTES: usize = 8 << 20;
/// Reserving space makes writing a third faster, but has a cost of its own.
const MIN_RESERVED_BYTES: u64 = 256 << 10;

/// Writes encoded chunks to a sink.
pub struct Writer<'a> {
    sink: &'a Sink,
    encoder: &'a dyn Encoder,
    regroup: Option<Box<dyn Regroup + 'a>>,
    file: BufWriter<File>,
    /// Whether `file` is a temporary one, to be copied to the sink at the end.
    spooled: bool,
    /// Where the header is, if it can be written again.
    header_at: Option<u64>,
    header: Vec<u8>,
    frames: u64,
}

impl<'a> Writer<'a> {
    /// The size of buffer for output `number` of `count`. The sizes differ, so that the buffers
    /// do not all fill at one chunk and hold up the other threads.
    pub fn buffer_bytes(number: usize, count: usize) -> usize {
        let most = BUFFER_BYTES.min(ALL_BUFFER_BYTES / count);
        most - most * number / (2 * count)
    }

    /// Writes the header for `frames`, which are `certain` or else only promised.
    pub fn begin(
        sink: &'a Sink,
        encoder: &'a dyn Encoder,
        frames: Option<u64>,
        certain: bool,
        buffer_bytes: usize,
    ) -> io::Result<Self> {
        let header = encoder.header(frames)?;
        let mut regroup = encoder.regroup();
        regroup
            .as_mut()
            .map_or(Ok(()), |regroup| regroup.begin(sink))?;
        let mut header_at = rewritable_position(sink.handle())?;
        let spooled =
            header_at.is_none() && encoder.needs_length() && !(certain && frames.is_some());
        let file = if spooled {
            header_at = Some(0);
            tempfile::tempfile()?
        } else {
            sink.handle().try_clone()?
        };
        if let (Place::Staged(_), true, Some(frames), Some(size)) =
            (&sink.place, certain, frames, encoder.frame_bytes())
        {
            let bytes = header.len() as u64 + frames * size as u64;
            if bytes >= MIN_RESERVED_BYTES {
                disk::reserve(&file, bytes)?;
            }
        }
        let mut file = BufWriter::with_capacity(buffer_bytes, file);
        file.write_all(&header)?;
        Ok(Self {
            sink,
            encoder,
            regroup,
            file,
            spooled,
            header_at,
            header,
            frames: 0,
        })
    }

    /// Writes the `bytes` that the encoder made of the next `frames`.
    pub fn push(&mut self, bytes: &[u8], frames: usize) -> io::Result<()> {
        self.frames += frames as u64;
        match &mut self.regroup {
            Some(regroup) => regroup.push(bytes, &mut self.file)?,
            None => self.file.write_all(bytes)?,
        }
        match self.sink.place {
            // A live reader must not wait for the buffer to fill.
            Place::Stream(_) => self.file.flush(),
            Place::Staged(_) => Ok(()),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if let Some(regroup) = &mut self.regroup {
            regroup.finish(&mut self.file)?;
        }
        self.file.write_all(&self.encoder.trailer(self.frames))?;
        let mut file = self.file.into_inner()?;
        let header = self.encoder.header(Some(self.frames))?;
        if let Some(position) = self.header_at.filter(|_| header != self.header) {
            // Whoever shares standard output goes on from the end.
            let end = file.stream_position()?;
            file.seek(SeekFrom::Start(position))?;
            file.write_all(&header)?;
            file.seek(SeekFrom::Start(end))?;
        }
        if self.spooled {
            file.rewind()?;
            io::copy(&mut file, &mut self.sink.handle())?;
        }
        Ok(())
    }
}

/// Where `file` stands, unless it is a pipe, a device, or open for appending.
fn rewritable_position(mut file: &File) -> io::Result<Option<u64>> {
    let rewritable = system::is_stored(file)? && !system::is_appending(file)?;
    rewritable.then(|| file.stream_position()).transpose()
}
