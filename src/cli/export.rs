//! `ica export`: a linear model as a C header.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::Status;
use super::console::Console;
use super::input::{label, read_model_for};
use super::output::{Destination, Guard};
use crate::model::Kind;
use crate::report::c_header::c_header;

const EXAMPLES: &str = "\
Examples:
  ica export -m model.json -o model.h
  ica fit calibration.csv | ica export -m - --name left_foot -o firmware/";

/// Write a linear model as a C header for firmware
#[derive(Args)]
#[command(after_long_help = EXAMPLES)]
pub struct Export {
    /// The model, from `fit` or `separate`; `-` is standard input
    #[arg(short, long, value_name = "MODEL.json")]
    model: PathBuf,

    /// Where the header goes [default: standard output]
    #[arg(short, long, value_name = "MODEL.h")]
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
        let Kind::Linear(linear) = &model.kind else {
            bail!(
                "{}: only a linear model can be exported, and this one, from the method `{}`, is \
                 not. Fit with `--method entropy` or `--method fastica`, and without --post-nonlinear",
                label(&self.model),
                model.method
            );
        };
        let header = c_header(&model, linear, &self.name).with_context(|| label(&self.model))?;

        let destination = Destination::of(self.output.as_deref());
        let guard = Guard::new(self.force, [&self.model]);
        let sink = guard.open(&destination, &format!("{}.h", self.name))?;
        let written = format!("wrote {}", sink.name);
        sink.write(header.as_bytes())?;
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
