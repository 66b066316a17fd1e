//! A table with a correction subtracted. Only the digits of the cells that change are replaced.

use std::io::{self, Write};
use std::ops::Range;

use memchr::memmem;

use super::digits::Style;
use super::rows::{self, Row, SPACES};
use super::{BYTE_ORDER_MARK, Table};
use crate::formats::rewrite::amount;
use crate::formats::spool::Transposer;
use crate::formats::{Chunk, Decimal, Encoder, Regroup};
use crate::recording::Block;

struct Rewriter<'a> {
    table: &'a Table,
    /// Each column that is corrected, from the left, and its row of the correction.
    columns: Vec<(usize, usize)>,
}

/// The encoder that rewrites `channels` of a table.
pub fn rewriter<'a>(table: &'a Table, channels: &[usize]) -> Box<dyn Encoder + 'a> {
    let mut columns: Vec<_> = channels.iter().copied().zip(0..).collect();
    columns.sort_unstable();
    Box::new(Rewriter { table, columns })
}

/// Where the text of cell `column` is in the text of `row`, without spaces and quotes.
fn place(row: &Row, column: usize) -> Range<usize> {
    let cell = rows::bare(row.cells[column]);
    let start = if row.text.as_ptr_range().contains(&cell.as_ptr()) {
        cell.as_ptr().addr() - row.text.as_ptr().addr()
    } else {
        // The cells of a row with quotes are copies, between whose pieces lie only quotes and
        // separators.
        let find = |from: usize, piece| from + memmem::find(&row.text[from..], piece).unwrap_or(0);
        let before = row.cells[..column].iter();
        let pieces = before.flat_map(|cell| cell.split(|&byte| byte == b'"'));
        find(
            pieces.fold(0, |from, piece| find(from, piece) + piece.len()),
            cell,
        )
    };
    start..start + cell.len()
}

impl Rewriter<'_> {
    /// Appends `number` in place of a cell that was `width` long, in a table that may be `aligned`.
    fn put(&self, number: &[u8], width: usize, aligned: bool, text: &mut Vec<u8>) {
        let dialect = self.table.dialect;
        let has_separator = dialect.separator == b',' && dialect.notation.decimal == Decimal::Comma;
        if has_separator && text.last() != Some(&b'"') {
            return text.extend([b"\"", number, b"\""].concat());
        }
        // Columns that are aligned on the right stay so.
        if aligned && text.ends_with(b" ") {
            let spare = text.iter().rev().take_while(|&&byte| byte == b' ').count() - 1;
            text.resize(text.len() + width - number.len().min(width + spare), b' ');
        }
        text.extend_from_slice(number);
    }
}

impl Encoder for Rewriter<'_> {
    fn header(&self, _: Option<u64>) -> io::Result<Vec<u8>> {
        let mark = if self.table.has_mark {
            BYTE_ORDER_MARK
        } else {
            b""
        };
        let top = self
            .table
            .transposed
            .as_ref()
            .map_or(&self.table.head, |transposed| &transposed.preamble);
        Ok([mark, top].concat())
    }

    fn encode(&self, chunk: &Chunk, correction: &Block, text: &mut Vec<u8>) -> io::Result<()> {
        let notation = self.table.dialect.notation;
        let mut styles = vec![Style::default(); self.columns.len()];
        let mut places = Vec::with_capacity(correction.frames() * styles.len());
        self.table.each_sample(chunk, |row| {
            for (&(column, _), style) in self.columns.iter().zip(&mut styles) {
                let place = row.cells.get(column).map_or(0..0, |_| place(&row, column));
                style.learn(&row.text[place.clone()], notation.decimal);
                places.push(row.offset + place.start..row.offset + place.end);
            }
            Ok(())
        })?;

        let aligned =
            self.table.dialect.separator == SPACES && memmem::find(&chunk.bytes, b"  ").is_some();
        text.clear();
        let (mut copied, mut number) = (0, Vec::new());
        for (frame, places) in places.chunks(styles.len().max(1)).enumerate() {
            for ((place, &(_, row)), style) in places.iter().zip(&self.columns).zip(&styles) {
                let (cell, taken) = (
                    &chunk.bytes[place.clone()],
                    amount(correction.row(row)[frame]),
                );
                let Some(value) = notation
                    .read(cell)
                    .filter(|value| taken != 0.0 && !value.is_nan())
                else {
                    continue;
                };
                number.clear();
                style.write(value - taken, notation.decimal, &mut number);
                text.extend_from_slice(&chunk.bytes[copied..place.start]);
                self.put(&number, cell.len(), aligned, text);
                copied = place.end;
            }
        }
        text.extend_from_slice(&chunk.bytes[copied..]);
        Ok(())
    }

    fn regroup(&self) -> Option<Box<dyn Regroup + '_>> {
        Some(Box::new(TransposeBack {
            table: self.table,
            channels: self.table.transposed.as_ref()?.lines.len(),
            head: &self.table.head,
            strips: Transposer::default(),
        }))
    }
}

/// Gives each channel of a table that was read with `--transpose` its row again.
struct TransposeBack<'a> {
    table: &'a Table,
    channels: usize,
    /// The labels, until they have gone before the first chunk.
    head: &'a [u8],
    /// For each chunk, the cells of each channel as one piece of text.
    strips: Transposer,
}

impl Regroup for TransposeBack<'_> {
    fn push(&mut self, bytes: &[u8], _: &mut dyn Write) -> io::Result<()> {
        let (dialect, mut strips) = (self.table.dialect, vec![Vec::new(); self.channels]);
        for text in [std::mem::take(&mut self.head), bytes] {
            rows::each(text, 1, dialect.separator, |row| {
                for (column, strip) in strips.iter_mut().enumerate() {
                    dialect.put(row.cells.get(column).copied().unwrap_or_default(), strip);
                }
                Ok(())
            })?;
        }
        self.strips.start_row();
        let mut filled = strips.iter().filter(|strip| !strip.is_empty());
        filled.try_for_each(|strip| self.strips.push(strip))
    }

    fn finish(&mut self, file: &mut dyn Write) -> io::Result<()> {
        std::mem::take(&mut self.strips).by_column(self.channels, |strip, is_last| {
            // A line end takes the place of the last separator.
            file.write_all(&strip[..strip.len() - usize::from(is_last)])?;
            file.write_all(if is_last { b"\n" } else { b"" })
        })
    }
}
