//! Raw FIF, of Neuromag and MNE: samples in buffers among other tags, in one file or several.

mod buffers;
pub mod ica;
mod info;
mod rewrite;
mod tags;
mod write;

use std::io;
use std::sync::Arc;

use self::buffers::Buffers;
use self::info::Info;
use self::rewrite::Files;
use self::tags::{Chain, MAX_TAGS, NEXT_FILE, block, kind};
use super::pcm::scaled::Scaled;
use super::records::Located;
use super::sibling::Folder;
use super::window::Window;
use super::{Body, Content, Format, Indexed, Input, Opened, ReadOptions, Store, invalid};
use crate::recording::Finding;

pub const FIF: Format = Format {
    extensions: &["fif"],
    content: Content::Annotated,
    // Every file starts with the tag of its ID.
    recognise: Some(|input| Ok(input.peek(12)? == b"\0\0\0\x64\0\0\0\x1f\0\0\0\x14")),
    open,
    encoder: Some(|_| Err(invalid(ONLY_FROM_FIF))),
};

/// Another format lacks most of what FIF says of a measurement.
pub const ONLY_FROM_FIF: &str =
    "a .fif output needs a FIF input. Write .vhdr or .set, which MNE reads too";

/// The most files that a recording may be split over.
const MAX_FILES: usize = 256;
/// A pipe is kept in memory up to this size.
const PIPE_IN_MEMORY: u64 = 1 << 20;

fn not_raw() -> io::Error {
    invalid(
        "this FIF file holds no raw recording. Epochs, averages and decompositions are not read",
    )
}

fn open(input: Input, _: &ReadOptions) -> io::Result<Opened> {
    let folder = input.folder();
    let mut file = Window::new(input.into_store(PIPE_IN_MEMORY)?);
    let chain = Chain::read(&mut file, MAX_TAGS)?;
    let info = Info::read(&chain, &mut file)?;
    let mut buffers = Buffers::new(info.channels.len(), &chain, &mut file)?;
    let delay = buffers.first as f64 / info.rate;
    let mut events = info::annotations(&chain, &mut file, delay)?;
    let date = info::start(&chain, &mut file)?;
    let mut next = next_name(&chain, &mut file, &folder, 1)?;
    let mut room = MAX_TAGS - chain.tags.len();
    let mut parts = vec![(file.store, chain)];
    while let Some(name) = next {
        let store = folder.named(&name)?;
        let is_known = |(known, _): &(Arc<Store>, _)| known.identity() == store.identity();
        if parts.iter().any(is_known) || parts.len() == MAX_FILES {
            return Err(invalid(format!(
                "its files go on in a circle, or past {MAX_FILES}, at {name}"
            )));
        }
        let mut add = |mut file: Window| {
            let chain = Chain::read(&mut file, room)?;
            info::check_alike(&info, &Info::read(&chain, &mut file)?)?;
            buffers.add(&chain, &mut file)?;
            let next = next_name(&chain, &mut file, &folder, parts.len() + 1)?;
            room -= chain.tags.len();
            parts.push((file.store, chain));
            io::Result::Ok(next)
        };
        next = add(Window::new(store)).map_err(|error| invalid(format!("{name}: {error}")))?;
    }
    events.extend(buffers.skips(info.rate));
    let read = buffers.frames();
    let is_cut = parts
        .iter()
        .any(|(_, chain)| chain.unclosed.contains(&block::MEAS) && chain.unclosed.len() > 1);
    let scaled = Scaled {
        pcm: buffers.pcm,
        gains: info.gains,
        events,
        epoch: None,
        start: date.and_then(|date| super::table::start::of_number(date + delay, 1.0)),
        container: Box::new(Files {
            parts,
            pcm: buffers.pcm,
            first: buffers.first,
            skipped: buffers.skipped(),
        }),
    };
    let located = Located {
        body: Body::Indexed(Box::new(buffers)),
        frames: Some(read),
        findings: Vec::from_iter(is_cut.then_some(Finding::Unfinished { read })),
    };
    scaled.opened(FIF, info.channels, info.rate, located)
}

/// The name of the file that follows, if one does. It is the one after `count` others.
fn next_name(
    chain: &Chain,
    file: &mut Window,
    folder: &Folder,
    count: usize,
) -> io::Result<Option<String>> {
    let (mut role, mut name) = (0, None);
    for tag in chain.tags.iter().filter(|tag| tag.block == block::REF) {
        match tag.kind {
            kind::BLOCK_START => role = 0,
            kind::REF_ROLE => role = tag.number(file)? as i32,
            kind::REF_FILE_NAME if role == NEXT_FILE => return tag.text(file).map(Some),
            // Neuromag's own files give only a number: `run.fif` goes on in `run-1.fif`.
            kind::REF_FILE_NUM if role == NEXT_FILE => {
                let (number, first) = (tag.number(file)?, folder.header().unwrap_or_default());
                let stem = first.strip_suffix(".fif").unwrap_or(first);
                let own = format!("-{}", number - count as f64);
                name = Some(format!(
                    "{}-{number}.fif",
                    stem.strip_suffix(&own).unwrap_or(stem)
                ));
            }
            _ => {}
        }
    }
    Ok(name)
}
