//! `ica export`: a linear model as a C header, or as a decomposition for MNE.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::Status;
use super::console::Console;
use super::input::{label, read_model_for};
use super::output::{Destination, Guard};
use crate::formats::Format;
use crate::formats::fif::{FIF, ica::decomposition};
use crate::report::c_header::c_header;

const EXAMPLES: &str = "\
Examples:
  ica export -m model.json -o model.h
  ica export -m model.json -o run-ica.fif    # for mne.preprocessing.read_ica
  ica fit calibration.csv | ica export -m - --name left_foot -o firmware/";

/// Write a linear model as a C header for firmware, or as a decomposition for MNE
#[derive(Args)]
#[command(after_long_help = EXAMPLES)]
pub struct Export {
    /// The model, from `fit` or `separate`; `-` is standard input
    #[arg(short, long, value_name = "MODEL.json")]
    model: PathBuf,

    /// A C header, or NAME-ica.fif for MNE [default: a header on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// What the header's names start with, as in NAME_transform
    #[arg(long, default_value = "ica_model", value_parser = identifier)]
    name: String,

    /// Replace a file that exists
    #[arg(short, long)]
    force: bool,
}

impl Export {
    pub fn run(&self, console: &Console) -> Result<Status> {
        let model = read_model_for(&self.model, &[])?;
        let Some(linear) = model.linear() else {
            bail!(
                "{}: only a linear model can be exported, and this one, from the method `{}`, is \
                 not. Fit with `--method entropy` or `--method fastica`, and without --post-nonlinear",
                label(&self.model),
                model.method
            );
        };
        let extension = self
            .output
            .as_ref()
            .and_then(|path| path.extension()?.to_str());
        let content = match extension.and_then(Format::named) {
            Some(format) if format == FIF => {
                decomposition(&model, linear).map_err(anyhow::Error::from)
            }
            _ => c_header(&model, linear, &self.name)
                .map(String::into_bytes)
                .map_err(Into::into),
        };
        let content = content.with_context(|| label(&self.model))?;

        let destination = Destination::of(self.output.as_deref());
        let guard = Guard::new(self.force, [&self.model]);
        let sink = guard.open(&destination, &format!("{}.h", self.name))?;
        let written = format!("wrote {}", sink.name);
        sink.write(&content)?;
        sink.commit()?;
        if destination != Destination::Stdout {
            console.say(&written);
        }
        Ok(Status::Done)
    }
}

fn identifier(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if !text.starts_with(|c: char| c.is_ascii_alphabetic()) || !text.chars().all(allowed) {
        return Err("a C name is a letter, then letters, digits and underscores");
    }
    if text.eq_ignore_ascii_case("tiny_ica") {
        return Err("the C library's own names start with this");
    }
    Ok(text.to_owned())
}
