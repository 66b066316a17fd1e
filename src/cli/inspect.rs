//! `ica inspect`: what a recording or a model holds, and how it will be read.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::Status;
use super::advice::advised;
use super::console::Console;
use super::input::{InputArgs, Passes, label};
use super::plot::{PlotArgs, on_terminal};
use crate::formats::Values;
use crate::model::Model;
use crate::pipeline::Recording;
use crate::recording::Finding;
use crate::report::contents::{Entry, Tally, event_counts, listing};
use crate::report::curves::curves;
use crate::report::plot::Figure;
use crate::report::summary::summary;
use crate::report::text::printable;

const EXAMPLES: &str = "\
Examples:
  ica inspect recording.edf
  ica inspect log.csv --channels 'EXG*'
  ica inspect channels_first.npy --transpose --json
  ica inspect model.json
  ica inspect model.json --plot curves.svg    # the distortion that --post-nonlinear found";

/// Show what a recording or a model holds, and how it will be read
#[derive(Args)]
#[command(after_long_help = EXAMPLES)]
pub struct Inspect {
    /// A recording or a model; `-` is standard input
    file: PathBuf,

    /// Print one JSON object instead
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    plot: PlotArgs,

    #[command(flatten)]
    input: InputArgs,
}

/// One answer in both of its forms.
struct Account {
    text: String,
    json: Value,
    figure: Option<Figure>,
    findings: Vec<Finding>,
}

impl Inspect {
    pub fn run(&self, console: &Console) -> Result<Status> {
        let name = label(&self.file);
        let guard = self.plot.check([&self.file])?;
        let file = self.input.keep(&self.file, 1)?;
        let mut input = file.input()?;
        let is_json = input.peek(64)?.trim_ascii_start().starts_with(b"{");
        let account = if is_json && self.input.raw.is_none() {
            of_model(Model::read(input).with_context(|| name.clone())?)?
        } else {
            let recording = self.input.open_files(&vec![file], Passes::Many, console)?;
            of_recording(&recording, console)?
        };
        ensure!(
            account.figure.is_some() || !self.plot.is_wanted(),
            "{name} has no curves for --plot to draw; a model gets them from --post-nonlinear or \
             --method cluster-mlp"
        );
        self.plot.write(&guard, account.figure.as_ref())?;
        console.clear();
        let mut stdout = std::io::stdout().lock();
        if self.json {
            writeln!(stdout, "{}", account.json)?;
        } else {
            write!(stdout, "{}: {}", printable(&name, false), account.text)?;
            if let Some(figure) = account.figure.filter(|_| stdout.is_terminal()) {
                writeln!(stdout, "{}", on_terminal(&figure))?;
            }
        }
        account
            .findings
            .iter()
            .for_each(|finding| console.tell(finding));
        self.plot.tell(console);
        Ok(Status::Done)
    }
}

fn of_model(model: Model) -> Result<Account> {
    let json = serde_json::to_value(&model)?;
    let rate = model
        .sample_rate
        .map(|rate| format!("sample rate: {rate} Hz\n"));
    let text = format!(
        "{} model of {}\nchannels: {}\n{}",
        json["kind"].as_str().unwrap_or_default(),
        printable(&summary(&model), true),
        printable(&model.channels.join(", "), false),
        rate.unwrap_or_default(),
    );
    Ok(Account {
        text,
        json,
        figure: curves(&model),
        findings: [model.notes, model.warnings].concat(),
    })
}

fn of_recording(recording: &Recording, console: &Console) -> Result<Account> {
    let description = &recording.description;
    let (frames, tallies) = tally(recording, console)?;
    let channels = description.channels.iter().zip(tallies).enumerate();
    let (aside, events) = (description.set_aside(), recording.events()?);
    let entries: Vec<Entry> = channels
        .map(|(index, (channel, tally))| {
            Entry::new(
                index,
                channel,
                recording.chosen().contains(&index),
                aside[index],
                tally,
            )
        })
        .collect();

    // The table already shows which channels are skipped.
    let mut findings = recording.findings();
    findings.retain(|finding| finding.code() != "skipped_channels");
    let signals = recording.chosen().len();
    if signals == 0 {
        findings.push(Finding::note(
            "no_signals",
            "there are no signals to separate",
        ));
    } else if frames <= signals as u64 {
        let message =
            "there are too few samples to separate. If each row is a channel, use --transpose";
        findings.push(Finding::note("too_short", message));
    }
    let format = match recording.format {
        format if format.is_table() => "table",
        format => format.extension(),
    };
    let arrangement = recording.decoder.arrangement();
    let heading = match &arrangement {
        Some(arrangement) => format!("{format} ({arrangement})"),
        None => format.to_owned(),
    };
    Ok(Account {
        text: format!(
            "{heading}\n{}{}",
            listing(&entries, frames, description.sample_rate),
            event_counts(&events)
        ),
        json: json!({
            "format": format,
            "layout": arrangement,
            "samples": frames,
            "sample_rate": description.sample_rate,
            "channels": entries,
            "events": events,
            "findings": Vec::from_iter(findings.iter().map(advised)),
        }),
        figure: None,
        findings,
    })
}

/// The length of the recording, and a tally of each numeric channel, with a pass for each rate.
fn tally(recording: &Recording, console: &Console) -> Result<(u64, Vec<Option<Tally>>)> {
    let channels = &recording.description.channels;
    let mut left: Vec<usize> = (0..channels.len())
        .filter(|&index| recording.decoder.is_numeric(index))
        .collect();
    let (mut frames, mut tallies) = (0, vec![None::<Tally>; channels.len()]);
    while let Some(&first) = left.first() {
        let rate = channels[first].sample_rate;
        let group: Vec<usize>;
        (group, left) = left
            .iter()
            .partition(|&&index| channels[index].sample_rate == rate);
        let mut length = 0;
        let digest = |values: &Values| Vec::from_iter(values.rows().map(Tally::of));
        recording.digest_values(&group, console, digest, |values, parts| {
            length += values.frames() as u64;
            for (&index, part) in group.iter().zip(parts) {
                let tally = tallies[index].get_or_insert_default();
                tally.merge(part);
                let (file, channel) = (&recording.name, &channels[index].name);
                ensure!(
                    tally.is_finite(),
                    "{file}: {channel} has an infinite value. Repair it"
                );
            }
            Ok(())
        })?;
        if rate == recording.description.sample_rate {
            frames = length;
        }
    }
    Ok((frames, tallies))
}
