//! A recording streamed through an operator, in constant memory.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};

use super::Recording;
use super::lag::Lag;
use super::recording::{check_finite, complete_frames};
use super::relay::{Relay, Stage, Turn};
use crate::formats::output::{Sink, Writer};
use crate::formats::{Chunk, Encoder, Values};
use crate::recording::{Block, Operator, Progress, Role};

/// Hands the output of `operator` to `deliver`, once for each turn, with the chunks it came from.
/// Returns the number of frames that lack a value.
fn apply<W: Default>(
    recording: &Recording,
    origin: &[f64],
    operator: Operator,
    report: impl Fn(u64) + Sync,
    deliver: impl Fn(&[(&Chunk, &Block)], &Turn, &mut W) -> Result<()> + Sync,
) -> Result<u64> {
    let [done, incomplete] = [0, 0].map(AtomicU64::new);
    let decode = |chunk: &Chunk, turn: &Turn, (block, values): &mut (Block, Values)| {
        let gaps = recording.decode(turn.index, chunk, origin, block, values)?;
        report(done.fetch_add(block.frames() as u64, Relaxed));
        if gaps {
            let lacking = complete_frames(block).into_iter().filter(|whole| !whole);
            incomplete.fetch_add(lacking.count() as u64, Relaxed);
        }
        anyhow::Ok(gaps)
    };
    let name = || recording.name.clone();
    match operator {
        Operator::Instant(instant) => {
            recording.stream(|chunk, turn, (input, output, work): &mut (_, Block, W)| {
                decode(chunk, turn, input)?;
                instant.apply(&input.0, output);
                check_finite(output, || complete_frames(&input.0)).with_context(name)?;
                deliver(&[(chunk, output)], turn, work)
            })?;
        }
        Operator::Stream(stream) => {
            let deliver = |ready: Vec<(Chunk, Block)>, turn: &Turn, work: &mut W| {
                let pairs: Vec<_> = ready.iter().map(|(chunk, block)| (chunk, block)).collect();
                deliver(&pairs, turn, work)
            };
            let lag = Stage::new(Lag::new(stream));
            let chunks = recording.stream(|chunk, turn, (input, work): &mut (_, W)| {
                let gaps = decode(chunk, turn, input)?;
                let ready = turn.in_order(&lag, |lag| {
                    lag.push(chunk, &mut input.0, gaps).with_context(name)
                })?;
                deliver(ready, turn, work)
            })?;
            deliver(
                lag.into_inner().finish().with_context(name)?,
                &Relay::default().turn(chunks),
                &mut W::default(),
            )?;
        }
    }
    Ok(incomplete.into_inner())
}

/// Shows `visit`, in order, the output of `operator` and the exact values of `channels` in the
/// same frames. A channel at another rate is brought to the recording's. Returns the number of
/// frames that lack a value.
pub fn beside(
    recording: &Recording,
    origin: &[f64],
    operator: Operator,
    channels: &[usize],
    progress: &dyn Progress,
    visit: &mut (dyn FnMut(&Block, &mut Values) + Send),
) -> Result<u64> {
    let stage = Stage::new(visit);
    let report = |done| progress.report("measuring", done, recording.description.frames);
    let deliver = |ready: &[(&Chunk, &Block)], turn: &Turn, decoded: &mut Vec<Values>| {
        decoded.resize_with(decoded.len().max(ready.len()), Values::default);
        for ((chunk, block), values) in ready.iter().zip(decoded.iter_mut()) {
            let read = values_at_rate(recording, chunk, channels, block.frames(), values);
            read.with_context(|| recording.name.clone())?;
        }
        turn.in_order(&stage, |visit| {
            for ((_, block), values) in ready.iter().zip(decoded.iter_mut()) {
                visit(block, values);
            }
            Ok(())
        })
    };
    apply(recording, origin, operator, report, deliver)
}

/// Fills `values` with `channels` of `chunk`, as `frames` each: a faster channel is averaged, and
/// a slower one repeated.
fn values_at_rate(
    recording: &Recording,
    chunk: &Chunk,
    channels: &[usize],
    frames: usize,
    values: &mut Values,
) -> std::io::Result<()> {
    let is_in_step =
        |&channel: &usize| recording.description.channels[channel].role != Role::OtherRate;
    if !channels.is_empty() && channels.iter().all(is_in_step) {
        return recording.decoder.values(chunk, channels, values);
    }
    let mut own = Values::default();
    values.reshape(channels.len(), frames);
    for (row, &channel) in channels.iter().enumerate() {
        recording.decoder.values(chunk, &[channel], &mut own)?;
        for (frame, value) in values.row_mut(row).iter_mut().enumerate() {
            let [first, end] = [frame, frame + 1].map(|frame| frame * own.frames() / frames);
            let samples = &own.row(0)[first..end.max(first + 1)];
            *value = samples.iter().sum::<f64>() / samples.len() as f64;
        }
    }
    Ok(())
}

fn copy_row(block: &Block, row: usize, to: &mut Block) {
    to.reshape(1, block.frames());
    to.row_mut(0).copy_from_slice(block.row(row));
}

/// Writes the output of `operator`: all of it to a single sink, or else a row to each.
/// Returns the number of frames that lacked a value.
pub fn write_sources(
    recording: &Recording,
    origin: &[f64],
    operator: Operator,
    outputs: &[(Sink, Box<dyn Encoder + '_>)],
    progress: &dyn Progress,
) -> Result<u64> {
    let frames = recording.description.frames;
    let mut writers = Vec::with_capacity(outputs.len());
    for (number, (sink, encoder)) in outputs.iter().enumerate() {
        let buffer = Writer::buffer_bytes(number, outputs.len());
        let writer = Writer::begin(sink, &**encoder, frames, recording.is_stored(), buffer);
        writers.push(writer.with_context(|| sink.failure())?);
        let mut inputs = recording
            .decoder
            .siblings()
            .into_iter()
            .chain(recording.store.clone());
        inputs.try_for_each(|input| sink.spare(&input))?;
    }
    let writers = Stage::new(writers);
    let report = |done| progress.report("writing", done, frames);
    // The bytes of each ready chunk for each output.
    let deliver = |ready: &[(&Chunk, &Block)],
                   turn: &Turn,
                   (row, encoded): &mut (Block, Vec<Vec<Vec<u8>>>)| {
        encoded.resize_with(encoded.len().max(ready.len()), || {
            vec![Vec::new(); outputs.len()]
        });
        for (&(chunk, sources), encoded) in ready.iter().zip(encoded.iter_mut()) {
            for (number, (sink, encoder)) in outputs.iter().enumerate() {
                let mut block = sources;
                if outputs.len() > 1 {
                    copy_row(sources, number, row);
                    block = row;
                }
                encoder
                    .encode(chunk, block, &mut encoded[number])
                    .with_context(|| sink.failure())?;
            }
        }
        turn.in_order(&writers, |writers| {
            for ((_, sources), encoded) in ready.iter().zip(encoded.iter()) {
                for (number, (sink, _)) in outputs.iter().enumerate() {
                    writers[number]
                        .push(&encoded[number], sources.frames())
                        .with_context(|| sink.failure())?;
                }
            }
            Ok(())
        })
    };
    let incomplete = apply(recording, origin, operator, report, deliver)?;
    for ((sink, _), writer) in outputs.iter().zip(writers.into_inner()) {
        writer.finish().with_context(|| sink.failure())?;
    }
    Ok(incomplete)
}
