//! MATLAB's version 5 files, read in place.
//!
//! After a header of 128 bytes come elements: a type, a size, and content padded to 8 bytes. An
//! array is an element that holds elements: its class, its shape, its name, and then its values.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use flate2::read::ZlibDecoder;

use crate::formats::pcm::Sample;
use crate::formats::window::{Window, damaged};
use crate::formats::{Input, Spool, Store};

pub const HEADER_BYTES: u64 = 128;
/// Where the header has the offset of the variable that holds the content of objects.
pub const SUBSYSTEM: Range<usize> = 116..124;
/// What is unpacked stays in memory up to this size.
pub const UNPACKED_IN_MEMORY: u64 = 1 << 20;
const PIECE_BYTES: u64 = 1 << 19;
const MAX_FIELDS: usize = 4096;

// The types of elements.
pub const INT8: u32 = 1;
pub const INT32: u32 = 5;
pub const UINT32: u32 = 6;
pub const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
pub const UTF8: u32 = 16;
pub const UTF16: u32 = 17;

// The classes of arrays, and their flags.
pub const CELL: u32 = 1;
pub const STRUCT: u32 = 2;
pub const CHAR: u32 = 4;
const OPAQUE: u32 = 17;
pub const LOGICAL: u32 = 0x200;
const COMPLEX: u32 = 0x800;

/// Each kind of number: its name, its class of array and its type of element.
pub const NUMBERS: [(&str, u32, u32, Sample); 10] = [
    ("double", 6, 9, Sample::F64),
    ("single", 7, 7, Sample::F32),
    ("int8", 8, 1, Sample::Signed(1)),
    ("uint8", 9, 2, Sample::Unsigned(1)),
    ("int16", 10, 3, Sample::Signed(2)),
    ("uint16", 11, 4, Sample::Unsigned(2)),
    ("int32", 12, 5, Sample::Signed(4)),
    ("uint32", 13, 6, Sample::Unsigned(4)),
    ("int64", 14, 12, Sample::Signed(8)),
    ("uint64", 15, 13, Sample::Unsigned(8)),
];

struct Element {
    kind: u32,
    content: Range<u64>,
    /// Where the next one starts.
    end: u64,
}

/// Where an array lies, and what its header says.
#[derive(Clone, Default)]
pub struct Array {
    pub flags: u32,
    pub shape: Vec<u64>,
    pub name: String,
    /// All of its element.
    pub whole: Range<u64>,
    values: u64,
}

impl Array {
    pub fn class(&self) -> u32 {
        self.flags & 0xFF
    }

    pub fn count(&self) -> u64 {
        (self.shape.iter().copied())
            .reduce(u64::saturating_mul)
            .unwrap_or(0)
    }
}

/// The fields of one struct, or the variables of a file.
pub type Record = Vec<(String, Array)>;

pub fn field<'a>(record: &'a [(String, Array)], name: &str) -> Option<&'a Array> {
    let (_, array) = record.iter().find(|(own, _)| own == name)?;
    Some(array)
}

pub struct Mat(pub Window);

impl Mat {
    /// The file in `store`, or a copy of it in which nothing is compressed.
    pub fn open(store: Arc<Store>) -> io::Result<Self> {
        let mut file = Self(Window::new(store.clone()));
        let elements = file.top_level()?;
        if elements.iter().all(|(_, own)| own.kind != COMPRESSED) {
            return Ok(file);
        }
        let mut header = file.0.get(0..HEADER_BYTES)?.to_vec();
        let (mut spool, mut length) = (Spool::new(UNPACKED_IN_MEMORY), HEADER_BYTES);
        let mut sources = Vec::new();
        for (start, element) in elements {
            let source = move |store: &Arc<Store>| -> Box<dyn Read + Send> {
                let from = |at| Input::from_offset(store.clone(), at).take(element.end - at);
                match element.kind {
                    COMPRESSED => Box::new(ZlibDecoder::new(from(element.content.start))),
                    _ => Box::new(from(start)),
                }
            };
            let mut tag = [[0; 4]; 2];
            let read = source(&store).read_exact(tag.as_flattened_mut());
            read.map_err(|_| damaged(start, "a variable does not unpack"))?;
            if header[SUBSYSTEM] == start.to_le_bytes() {
                header[SUBSYSTEM].copy_from_slice(&length.to_le_bytes());
            }
            let size = 8 + u64::from(u32::from_le_bytes(tag[1]));
            length += size.next_multiple_of(8);
            sources.push((start, size, source));
        }
        spool.write_all(&header)?;
        for (start, size, source) in sources {
            // One byte more takes the decoder to its checksum.
            let mut rest = source(&store).take(size + 8);
            let filled = spool.fill(|piece| {
                piece.clear();
                Ok(rest.by_ref().take(PIECE_BYTES).read_to_end(piece)? > 0)
            });
            match filled.map(|()| size + 8 - rest.limit()) {
                Ok(copied) if (size..=size.next_multiple_of(8)).contains(&copied) => {
                    spool.write_all(&[0; 8][..(size.next_multiple_of(8) - copied) as usize])?;
                }
                Err(error) if error.kind() == io::ErrorKind::Other => return Err(error),
                _ => return Err(damaged(start, "a variable does not unpack")),
            }
        }
        Ok(Self(Window::new(spool.into_store()?)))
    }

    /// Each element of the file, with its start.
    fn top_level(&mut self) -> io::Result<Vec<(u64, Element)>> {
        let (mut at, end, mut elements) = (HEADER_BYTES, self.0.store.length(), Vec::new());
        while at < end {
            let element = self.element(at..end)?;
            if elements.len() == MAX_FIELDS || ![MATRIX, COMPRESSED].contains(&element.kind) {
                return Err(damaged(at, "this is not a variable of a dataset"));
            }
            elements.push((std::mem::replace(&mut at, element.end), element));
        }
        Ok(elements)
    }

    pub fn variables(&mut self) -> io::Result<Record> {
        let elements = self.top_level()?.into_iter();
        let arrays = elements.map(|(start, element)| self.array(start..element.end));
        arrays
            .map(|array| array.map(|array| (array.name.clone(), array)))
            .collect()
    }

    /// The element that starts `within`.
    fn element(&mut self, within: Range<u64>) -> io::Result<Element> {
        let [kind, size] = self.0.words(within.start)?.map(u32::from_le_bytes);
        // Up to four bytes fit in the tag itself.
        let (kind, start, size, room) = match (kind >> 16, u64::from(size)) {
            (0, size) if kind == COMPRESSED => (kind, within.start + 8, size, size),
            (0, size) => (kind, within.start + 8, size, size.next_multiple_of(8)),
            (size, _) => (kind & 0xFFFF, within.start + 4, size.into(), 4),
        };
        if size > room || start + size > within.end {
            return Err(damaged(within.start, "an array is cut short"));
        }
        Ok(Element {
            kind,
            content: start..start + size,
            end: (start + room).min(within.end),
        })
    }

    /// The bytes of the element at the start of `rest`, which moves past it.
    fn next(&mut self, rest: &mut Range<u64>) -> io::Result<&[u8]> {
        let element = self.element(rest.clone())?;
        rest.start = element.end;
        self.0.get(element.content)
    }

    fn next_words(&mut self, rest: &mut Range<u64>) -> io::Result<Vec<u32>> {
        let words = self.next(rest)?.as_chunks().0.iter().take(32);
        Ok(words.map(|&word| u32::from_le_bytes(word)).collect())
    }

    /// The array that starts `within`.
    fn array(&mut self, within: Range<u64>) -> io::Result<Array> {
        let element = self.element(within.clone())?;
        if element.kind != MATRIX {
            return Err(damaged(within.start, "this is not an array"));
        }
        let (mut array, mut rest) = (Array::default(), element.content);
        if !rest.is_empty() {
            array.flags = self.next_words(&mut rest)?.first().copied().unwrap_or(0);
            if array.class() != OPAQUE {
                array.shape = self
                    .next_words(&mut rest)?
                    .into_iter()
                    .map(u64::from)
                    .collect();
            }
            array.name = name(self.next(&mut rest)?);
        }
        (array.whole, array.values) = (within.start..element.end, rest.start);
        Ok(array)
    }

    /// Shows `visit` each struct of `array` in turn. An array of anything else has none.
    pub fn each(
        &mut self,
        array: &Array,
        mut visit: impl FnMut(&mut Self, &Record) -> io::Result<()>,
    ) -> io::Result<()> {
        if array.class() != STRUCT {
            return Ok(());
        }
        let mut rest = array.values..array.whole.end;
        let width = self.next_words(&mut rest)?.first().copied().unwrap_or(0);
        let names = self.next(&mut rest)?.chunks(width.max(1) as usize);
        if names.len() > MAX_FIELDS {
            return Err(damaged(array.values, "a struct has too many fields"));
        }
        let mut record = Vec::from_iter(names.map(|bytes| (name(bytes), Array::default())));
        for _ in 0..if record.is_empty() { 0 } else { array.count() } {
            for (_, value) in &mut record {
                *value = self.array(rest.clone())?;
                rest.start = value.whole.end;
            }
            visit(self, &record)?;
        }
        Ok(())
    }

    /// The fields of `array`, if it is a single struct.
    pub fn record(&mut self, array: &Array) -> io::Result<Option<Record>> {
        let mut only = None;
        if array.count() == 1 {
            self.each(array, |_, record| {
                only = Some(record.clone());
                Ok(())
            })?;
        }
        Ok(only)
    }

    /// How the values of an array of real numbers are stored, and where.
    pub fn numbers(&mut self, array: &Array) -> io::Result<Option<(Sample, Range<u64>)>> {
        if array.flags & COMPLEX != 0 || NUMBERS.iter().all(|own| own.1 != array.class()) {
            return Ok(None);
        }
        // Whole numbers are often stored in a narrower type than their class.
        let element = self.element(array.values..array.whole.end)?;
        let stored = NUMBERS.iter().find(|own| own.2 == element.kind);
        Ok(stored.map(|own| (own.3, element.content)))
    }

    /// The field `name` of `record`, if it is a finite number.
    pub fn number(&mut self, record: &Record, name: &str) -> io::Result<Option<f64>> {
        let array = field(record, name).filter(|array| array.count() == 1);
        let Some((sample, place)) = array.map_or(Ok(None), |array| self.numbers(array))? else {
            return Ok(None);
        };
        let bytes = self.0.get(place)?.get(..sample.bytes());
        Ok((bytes.map(|bytes| sample.read(bytes, false))).filter(|value| value.is_finite()))
    }

    /// The field `name` of `record`, if it is text or a number.
    pub fn text(&mut self, record: &Record, name: &str) -> io::Result<Option<String>> {
        let is_text = |array: &&Array| array.class() == CHAR && array.count() > 0;
        let Some(array) = field(record, name).filter(is_text) else {
            return Ok(self.number(record, name)?.map(|number| number.to_string()));
        };
        let element = self.element(array.values..array.whole.end)?;
        let bytes = self.0.get(element.content)?;
        Ok(Some(match element.kind {
            4 | UTF16 => encoding_rs::UTF_16LE.decode(bytes).0.into_owned(),
            _ => String::from_utf8_lossy(bytes).into_owned(),
        }))
    }
}

fn name(bytes: &[u8]) -> String {
    let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(&bytes[..bytes.len().min(255)]).into_owned()
}
