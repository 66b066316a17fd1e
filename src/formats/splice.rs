//! Outputs whose samples lie among other bytes, in one file or in several.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use super::output::Sink;
use super::{Input, Regroup, Store, invalid};

/// A stretch of an output.
#[derive(Clone)]
pub enum Piece {
    Bytes(Vec<u8>),
    /// Bytes of an input.
    Copy(Arc<Store>, Range<u64>),
    /// The next so many bytes of samples, or all that are left.
    Samples(u64),
    /// So many bytes of samples that the file does not store.
    Skip(u64),
}

impl Piece {
    pub const ALL_SAMPLES: Self = Self::Samples(u64::MAX);

    /// The bytes that it takes in the file.
    pub fn length(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Copy(_, range) => range.end - range.start,
            Self::Samples(bytes) => *bytes,
            Self::Skip(_) => 0,
        }
    }
}

/// One file of an output.
pub struct Part {
    /// Its name, beside the file that the user named. That one has none.
    pub name: Option<String>,
    pub pieces: Vec<Piece>,
}

impl Part {
    pub fn main(pieces: Vec<Piece>) -> Self {
        Self { name: None, pieces }
    }

    pub fn beside(name: String, pieces: Vec<Piece>) -> Self {
        let name = Some(name);
        Self { name, pieces }
    }
}

/// The name of the output without its extension, unless it is a stream.
#[derive(Clone, Copy)]
pub struct Stem<'a>(pub Option<&'a str>);

impl Stem<'_> {
    /// The name of a sibling. It comes from the output's name alone, and never from an input.
    pub fn with(self, ending: &str) -> io::Result<String> {
        let stem = self.0.ok_or_else(|| {
            invalid("the recording spans several files, so it needs a file name in plain text")
        })?;
        Ok(format!("{stem}{ending}"))
    }
}

type Plan<'a> = Box<dyn Fn(Stem) -> io::Result<Vec<Part>> + Send + 'a>;

/// Deals samples out to the parts of a plan, in order.
pub struct Splicer<'a> {
    plan: Plan<'a>,
    /// What the samples go through first.
    before: Option<Box<dyn Regroup + 'a>>,
    left: VecDeque<(Option<BufWriter<File>>, VecDeque<Piece>)>,
}

impl<'a> Splicer<'a> {
    pub fn boxed(
        before: Option<Box<dyn Regroup + 'a>>,
        plan: impl Fn(Stem) -> io::Result<Vec<Part>> + Send + 'a,
    ) -> Box<dyn Regroup + 'a> {
        Box::new(Self {
            plan: Box::new(plan),
            before,
            left: VecDeque::new(),
        })
    }
}

impl Regroup for Splicer<'_> {
    fn begin(&mut self, sink: &Sink) -> io::Result<()> {
        for part in (self.plan)(Stem(sink.stem()))? {
            let file = part.name.map(|name| sink.beside(&name)).transpose()?;
            (self.left).push_back((file.map(BufWriter::new), part.pieces.into()));
        }
        Ok(())
    }

    fn push(&mut self, bytes: &[u8], main: &mut dyn Write) -> io::Result<()> {
        let left = &mut self.left;
        let mut dealer = Dealer { left, main };
        match &mut self.before {
            Some(before) => before.push(bytes, &mut dealer),
            None => dealer.write_all(bytes),
        }
    }

    fn finish(&mut self, main: &mut dyn Write) -> io::Result<()> {
        let left = &mut self.left;
        let mut dealer = Dealer { left, main };
        if let Some(before) = &mut self.before {
            before.finish(&mut dealer)?;
        }
        dealer.deal(None).map(drop)
    }
}

struct Dealer<'a> {
    left: &'a mut VecDeque<(Option<BufWriter<File>>, VecDeque<Piece>)>,
    main: &'a mut dyn Write,
}

impl Dealer<'_> {
    /// Writes up to the next place for `samples`, and as many of them as go there. Without
    /// samples, it writes all the rest.
    fn deal(&mut self, samples: Option<&[u8]>) -> io::Result<usize> {
        while let Some((own, pieces)) = self.left.front_mut() {
            let file: &mut dyn Write = match own {
                Some(own) => own,
                None => self.main,
            };
            while let Some(piece) = pieces.front_mut() {
                let is_stored = matches!(piece, Piece::Samples(_));
                match (piece, samples) {
                    (Piece::Bytes(bytes), _) => file.write_all(bytes)?,
                    (Piece::Copy(store, range), _) => {
                        let input = Input::from_offset(store.clone(), range.start);
                        io::copy(&mut input.take(range.end - range.start), file)?;
                    }
                    (Piece::Samples(room @ 1..) | Piece::Skip(room @ 1..), Some(samples)) => {
                        let count = (*room).min(samples.len() as u64) as usize;
                        if is_stored {
                            file.write_all(&samples[..count])?;
                        }
                        *room -= count as u64;
                        return Ok(count);
                    }
                    _ => {}
                }
                pieces.pop_front();
            }
            file.flush()?;
            self.left.pop_front();
        }
        Ok(0)
    }
}

impl Write for Dealer<'_> {
    fn write(&mut self, samples: &[u8]) -> io::Result<usize> {
        self.deal(Some(samples))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
