//! What the fuzz targets and the property tests do with arbitrary bytes: all that a command
//! would, short of fitting. An error is a fine answer, and a panic is not.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::formats::output::Sink;
use crate::formats::{self, Body, Chunk, Format, Input, Layout, ReadOptions, Sample, Values};
use crate::model::Model;
use crate::pipeline::{self, Recording};
use crate::recording::{Block, Operator, Role, Silent};

/// Reads `bytes` as a recording, either way round, and writes it in every format.
pub fn recording(bytes: &[u8]) {
    for transpose in [false, true] {
        let options = ReadOptions {
            transpose,
            ..ReadOptions::default()
        };
        let _ = convert(bytes, &options);
    }
}

/// What divides the files of a recording in the bytes for [`files`].
const DIVIDER: &[u8] = b"\n--\n";

/// Reads `bytes` as a header, its samples and its markers, and writes the recording back.
pub fn files(bytes: &[u8]) {
    let _ = rewrite(bytes);
}

fn rewrite(mut bytes: &[u8]) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    for names in [&["a"][..], &["a.eeg", "a.fdt", "a-1.fif"], &["a.vmrk"]] {
        let end = memchr::memmem::find(bytes, DIVIDER).unwrap_or(bytes.len());
        for name in names {
            std::fs::write(folder.path().join(name), &bytes[..end])?;
        }
        bytes = bytes.get(end + DIVIDER.len()..).unwrap_or_default();
    }
    let open = |path: &Path| {
        let input = Input::new(File::open(path)?)?.at(path);
        Recording::open(String::new(), input, &ReadOptions::default())
    };
    let recording = open(&folder.path().join("a"))?;
    recording.events()?;
    let path = folder
        .path()
        .join("b")
        .with_extension(recording.format.extension());
    let sink = Sink::file(&path, false)?;
    pipeline::copy(&recording, &Silent, |copy| copy.write(sink, None))?
        .0
        .commit()?;
    open(&path).map(drop)
}

/// Reads `bytes` as a montage of every kind.
pub fn montage(bytes: &[u8]) {
    for extension in ["locs", "sfp", "elc", "tsv"] {
        let _ = formats::montage::parse(extension, &String::from_utf8_lossy(bytes));
    }
}

/// One chunk of the recording in `bytes`, in each format that can hold it.
fn convert(bytes: &[u8], options: &ReadOptions) -> io::Result<Vec<Vec<u8>>> {
    let opened = formats::open(bytes.to_vec().into(), options)?;
    let mut chunk = Chunk::default();
    match opened.body {
        Body::Sequential(mut reader) => drop(reader.next(&mut chunk)?),
        Body::Indexed(body) if body.chunks() > 0 => body.read(body.chunks() - 1, &mut chunk)?,
        Body::Indexed(_) => return Ok(Vec::new()),
    }
    let (decoder, channels) = (&*opened.decoder, &opened.description.channels);
    let signals: Vec<usize> = (0..channels.len())
        .filter(|&index| channels[index].role == Role::Signal)
        .collect();
    if signals.is_empty() {
        return Ok(Vec::new());
    }
    let (count, mut block) = (signals.len(), Block::default());
    decoder.block(
        &chunk,
        &signals,
        &vec![0.0; count],
        &mut block,
        &mut Values::default(),
    )?;

    let names: Vec<String> = (1..=count)
        .map(|number| format!("source_{number}"))
        .collect();
    let mut files = Vec::new();
    for format in Format::writable().filter(|format| format.siblings().is_empty()) {
        let layout = Layout {
            extremes: None,
            passed: &[],
            format,
            own_dialect: format == opened.format,
            input: &opened.description,
            decoder,
            names: &names,
            units: &vec![None; count],
            peaks: &vec![1.0; count],
            sample_rate: opened.description.sample_rate,
            sample: Sample::F32,
            carried: Default::default(),
        };
        if let Ok(file) = write(layout, &chunk, &block) {
            let written = formats::open(file.clone().into(), &ReadOptions::default());
            assert!(
                written.is_ok() || format.is_table() || format.extension() == "raw",
                "{format:?} does not open"
            );
            files.push(file);
        }
    }
    Ok(files)
}

fn write(layout: Layout, chunk: &Chunk, block: &Block) -> io::Result<Vec<u8>> {
    let encoder = formats::encoder(layout)?;
    let (mut file, mut bytes) = (encoder.header(Some(block.frames() as u64))?, Vec::new());
    encoder.encode(chunk, block, &mut bytes)?;
    match encoder.regroup() {
        Some(mut records) => records
            .push(&bytes, &mut file)
            .and_then(|()| records.finish(&mut file))?,
        None => file.extend(bytes),
    }
    file.extend(encoder.trailer(block.frames() as u64));
    Ok(file)
}

/// Reads `bytes` as a model, and applies it.
pub fn model(bytes: &[u8]) {
    let Ok(model) = Model::read(bytes) else {
        return;
    };
    let (mut input, mut output) = (Block::zeros(model.channels.len(), 40), Block::default());
    input.samples_mut().fill(0.5);
    match model.kind.separation().operator() {
        Operator::Instant(operator) => operator.apply(&input, &mut output),
        Operator::Stream(mut stream) => {
            stream.push(&input, &mut output);
            stream.finish(&mut output);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    /// A small recording in every format.
    static FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        let table = "# fs = 4\ntime,a,b,marker\n0,1,-2,0\n0.25,3,1,0\n0.5,-1,0.5,7\n0.75,2,2,0\n";
        convert(table.as_bytes(), &ReadOptions::default()).unwrap()
    });

    proptest! {
        #[test]
        fn no_text_causes_a_panic(text in "([0-9]{1,4}|[-.,;: \t\n\r\"#eµ]|time|NaN|\n1,2,3){0,60}") {
            recording(text.as_bytes());
        }

        #[test]
        fn no_damage_to_a_file_causes_a_panic(
            file: Index,
            end in prop::option::weighted(0.2, any::<Index>()),
            edits in prop::collection::vec((any::<Index>(), prop_oneof![any::<u8>(), b' '..=b'9']), 0..5),
        ) {
            // All but BrainVision, which is three files, and FIF, which needs a FIF input.
            prop_assert_eq!(FILES.len(), Format::writable().count() - 2);
            let mut bytes = file.get(&FILES).clone();
            for (place, byte) in edits {
                *place.get_mut(&mut bytes) = byte;
            }
            bytes.truncate(end.map_or(usize::MAX, |end| end.index(bytes.len())));
            recording(&bytes);
            files(&bytes);
        }

        #[test]
        fn no_montage_causes_a_panic(text in "([0-9]{1,3}|[-.: \t\n]|Cz|Positions|Labels|name\tx\ty\tz){0,40}") {
            montage(text.as_bytes());
        }
    }
}
