//! Which frames of an MP4 track are the recording, and which the encoder added. Symphonia does not
//! apply that.

use std::ops::Range;

use crate::formats::{Sample, Store};

/// Real files have a few dozen boxes on a level. Fragments come after all that is needed here.
const MAX_BOXES: usize = 1024;
/// iTunes's tags are searched this far. Its pictures come last.
const TAG_BYTES: u64 = 1 << 16;

/// The content of a box.
#[derive(Clone)]
struct Content<'a>(&'a Store, Range<u64>);

impl Content<'_> {
    fn number(&self, at: u64, size: usize) -> Option<u64> {
        let bytes = &mut [0; 8][..size];
        self.0.read_at(self.1.start + at, bytes).ok()?;
        Some(Sample::Unsigned(size).read(bytes, true) as u64)
    }

    fn children(&self, name: &[u8; 4]) -> impl Iterator<Item = Self> {
        let (mut rest, name) = (self.clone(), u64::from(u32::from_be_bytes(*name)));
        let next = move || {
            let Range { start, end } = rest.1;
            let (header, size) = match rest.number(0, 4).filter(|_| start < end)? {
                0 => (8, end - start),
                1 => (16, rest.number(8, 8)?),
                size => (8, size),
            };
            let kind = rest.number(4, 4)?;
            rest.1.start += size.max(header).min(end - start);
            Some((kind, Self(rest.0, start + header..rest.1.start)))
        };
        let all = std::iter::from_fn(next).take(MAX_BOXES);
        all.filter_map(move |(kind, content)| (kind == name).then_some(content))
    }

    fn find(&self, path: &[&[u8; 4]]) -> Option<Self> {
        path.iter()
            .try_fold(self.clone(), |parent, name| parent.children(name).next())
    }

    /// The size of its times, which version 1 of a box doubles.
    fn time_bytes(&self) -> Option<u64> {
        Some(4 << self.number(0, 1)?.min(1))
    }

    /// What follows the two dates of a header box: a time scale, or a track's number.
    fn after_dates(&self) -> Option<u64> {
        self.number(4 + 2 * self.time_bytes()?, 4)
    }
}

/// The frames of the recording among those of `track`, which holds `total` at `rate`.
pub fn presented(store: &Store, track: u32, rate: u32, total: u64) -> Option<Range<u64>> {
    let movie = Content(store, 0..store.length()).find(&[b"moov"])?;
    itunes(&movie).or_else(|| edited(&movie, track, rate.into(), total))
}

/// From the tag `iTunSMPB`: hexadecimal words for zero, the delay, the padding and the length.
fn itunes(movie: &Content) -> Option<Range<u64>> {
    let Content(store, tags) = movie.find(&[b"udta"])?;
    let mut bytes = vec![0; tags.end.saturating_sub(tags.start).min(TAG_BYTES) as usize];
    store.read_at(tags.start, &mut bytes).ok()?;
    // The name is followed by the 16 bytes that head a `data` box.
    let text = bytes.get(memchr::memmem::find(&bytes, b"iTunSMPB")? + 24..)?;
    let text = String::from_utf8_lossy(&text[..text.len().min(44)]);
    let word = |index| u64::from_str_radix(text.split_whitespace().nth(index)?, 16).ok();
    let (delay, length) = (word(1)?, word(3).filter(|&length| length > 0)?);
    Some(delay..delay.checked_add(length)?)
}

/// From an edit list that shows one stretch of the track.
fn edited(movie: &Content, track: u32, rate: f64, total: u64) -> Option<Range<u64>> {
    let number = |content: &Content| content.find(&[b"tkhd"])?.after_dates();
    let mut tracks = movie.children(b"trak");
    let track = tracks.find(|content| number(content) == Some(track.into()))?;
    let frames_a_tick = |header: Content| Some(rate / header.after_dates()?.max(1) as f64);
    let movie_tick = frames_a_tick(movie.find(&[b"mvhd"])?)?;
    let media_tick = frames_a_tick(track.find(&[b"mdia", b"mdhd"])?)?;

    let list = track.find(&[b"edts", b"elst"])?;
    let size = list.time_bytes()?;
    // The stretch may follow an empty edit, which starts at -1 and only delays it.
    let count = list.number(4, 4).filter(|count| (1..=2).contains(count))?;
    let field = |edit: u64, index: u64| {
        list.number(8 + edit * (2 * size + 4) + index * size, size as usize)
    };
    let is_empty = |edit| field(edit, 1).is_some_and(|start| start >> (8 * size - 1) == 1);
    if is_empty(count - 1) || count == 2 && !is_empty(0) {
        return None;
    }
    let start = (field(count - 1, 1)? as f64 * media_tick).round();
    let end = match field(count - 1, 0)? {
        0 => return Some(start as u64..u64::MAX),
        ticks => start + (ticks as f64 * movie_tick).round(),
    };
    // The movie's clock is coarse, so the track's own end is preferred where the two agree.
    let agree = (end - total as f64).abs() <= movie_tick;
    Some(start as u64..if agree { total } else { end as u64 })
}
