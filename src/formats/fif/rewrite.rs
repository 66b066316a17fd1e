//! FIF files written back tag by tag, with new samples in their buffers.

use std::io;
use std::sync::Arc;

use super::tags::{self, Chain, DOUBLE, FLOAT, NEXT_FILE, PREVIOUS_FILE, Tags, block, kind};
use super::{FIF, write};
use crate::formats::pcm::scaled::{Container, Rewritten};
use crate::formats::pcm::{Pcm, Sample};
use crate::formats::splice::{Part, Piece, Stem};
use crate::formats::window::Window;
use crate::formats::{Encoder, Layout, Store, invalid};

pub struct Files {
    pub parts: Vec<(Arc<Store>, Chain)>,
    pub pcm: Pcm,
    /// The number that the first frame has in the measurement.
    pub first: i64,
    /// For each buffer, the frames that were skipped just before it.
    pub skipped: Vec<u64>,
}

/// The name of the file at `index` of a recording that is split.
fn name(stem: Stem, index: usize) -> io::Result<String> {
    match index {
        0 => stem.with(".fif"),
        _ => stem.with(&format!("-{index}.fif")),
    }
}

impl Files {
    /// The copy of the file at `index`, whose buffers come after these `skips`.
    fn pieces(
        &self,
        index: usize,
        sample: Sample,
        stem: Stem,
        skips: &mut impl Iterator<Item = u64>,
    ) -> io::Result<Vec<Piece>> {
        let (store, chain) = &self.parts[index];
        let mut file = Window::new(store.clone());
        let float = (sample != self.pcm.sample).then_some(if sample == Sample::F64 {
            DOUBLE
        } else {
            FLOAT
        });
        let is_in_order = chain
            .tags
            .array_windows()
            .all(|[a, b]| a.place().end == b.start);
        // Where tags move, the directory and all other offsets go. Readers follow the chain instead.
        let moves =
            float.is_some() || self.parts.len() > 1 || !is_in_order || !chain.unclosed.is_empty();
        let (mut pieces, mut is_renamed) = (Vec::new(), false);
        for tag in &chain.tags {
            let head = |content, size| {
                Piece::Bytes(tags::header(
                    tag.kind,
                    content,
                    size,
                    if moves { 0 } else { tag.next },
                ))
            };
            let mut new = Tags::default();
            match (tag.block, tag.kind, float) {
                _ if tag.is_buffer() => {
                    let size = tag.size as usize / self.pcm.sample.bytes() * sample.bytes();
                    i32::try_from(size)
                        .map_err(|_| invalid("a buffer is too long to hold floats"))?;
                    let skipped =
                        skips.next().unwrap_or(0) * (self.pcm.channels * sample.bytes()) as u64;
                    let head = head(float.unwrap_or(tag.content), size);
                    pieces.extend([Piece::Skip(skipped), head, Piece::Samples(size as u64)]);
                    continue;
                }
                (_, kind::DIR, _) if moves => continue,
                (block::REF, kind::REF_FILE_NAME, _) if is_renamed => continue,
                (0, kind::DIR_POINTER | kind::FREE_LIST, _) if moves => _ = new.int(tag.kind, -1),
                (block::MEAS_INFO, kind::DATA_PACK, Some(float)) => _ = new.int(tag.kind, float),
                _ => pieces.extend([
                    head(tag.content, tag.size as usize),
                    Piece::Copy(store.clone(), tag.place()),
                ]),
            }
            is_renamed &= tag.kind != kind::BLOCK_END;
            if (tag.block, tag.kind) == (block::REF, kind::REF_ROLE) {
                let other = match tag.number(&mut file)? as i32 {
                    PREVIOUS_FILE => index.checked_sub(1),
                    NEXT_FILE => Some(index + 1).filter(|&next| next < self.parts.len()),
                    _ => None,
                };
                is_renamed = other.is_some();
                if let Some(other) = other {
                    new.text(kind::REF_FILE_NAME, &name(stem, other)?);
                }
            }
            pieces.push(Piece::Bytes(new.0));
        }
        let mut closing = Tags::default();
        (chain.unclosed.iter().rev()).for_each(|&block| _ = closing.close(block));
        let end = chain.tags.last().map_or(0, |tag| tag.place().end);
        pieces.push(match moves {
            true => Piece::Bytes(closing.end()),
            false => Piece::Copy(store.clone(), end..store.length()),
        });
        Ok(pieces)
    }
}

impl Container for Files {
    fn parts(&self, copy: Rewritten, stem: Stem) -> io::Result<Vec<Part>> {
        let mut skips = self.skipped.iter().copied();
        let part = |index| {
            Ok(Part {
                name: (index > 0).then(|| name(stem, index)).transpose()?,
                pieces: self.pieces(index, copy.sample, stem, &mut skips)?,
            })
        };
        (0..self.parts.len()).map(part).collect()
    }

    fn siblings(&self) -> Vec<Arc<Store>> {
        self.parts[1..]
            .iter()
            .map(|(store, _)| store.clone())
            .collect()
    }

    fn arrangement(&self) -> String {
        match self.parts.len() {
            1 => "raw".to_owned(),
            count => format!("raw, split over {count} files"),
        }
    }

    fn reorder(&self, bytes: &mut [u8], sample: Sample) {
        tags::swap(bytes, sample);
    }

    fn encoder<'a>(&'a self, layout: Layout<'a>) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        (layout.format == FIF).then(|| write::encoder(layout, self.first))
    }
}
