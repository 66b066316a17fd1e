//! What the fuzz targets and the property tests do with arbitrary bytes: all that a command
//! would, short of fitting. An error is a fine answer, and a panic is not.

use std::io;

use crate::formats::{self, Body, Chunk, Format, Layout, ReadOptions, Sample, Values};
use crate::model::Model;
use crate::recording::{Block, Operator, Role};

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
    for format in Format::writable() {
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
            prop_assert_eq!(FILES.len(), Format::writable().count());
            let mut bytes = file.get(&FILES).clone();
            for (place, byte) in edits {
                *place.get_mut(&mut bytes) = byte;
            }
            bytes.truncate(end.map_or(usize::MAX, |end| end.index(bytes.len())));
            recording(&bytes);
        }
    }
}
