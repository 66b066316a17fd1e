//! What `separate`, `fit` and `clean` say when a recording is done.

use std::io::Write;

use serde_json::{Value, json};

use super::Status;
use super::advice::advised;
use super::batch::VerdictArgs;
use super::console::Console;
use crate::model::Model;
use crate::recording::{Finding, Record, Severity};
use crate::report::summary::summary;
use crate::report::text::printable;

/// Prints the summary for people, or as one line of JSON. Warnings always reach standard error.
pub fn summarise(
    console: &Console,
    inputs: &[String],
    model: &Model,
    outputs: &[String],
    json: bool,
) -> anyhow::Result<()> {
    if json {
        print_json(console, inputs, model, outputs, &[])?;
    } else {
        tell_fit(console, inputs, model);
    }
    conclude(console, model, if json { &[] } else { outputs });
    Ok(())
}

/// Prints the heading and the table of sources.
pub fn tell_fit(console: &Console, inputs: &[String], model: &Model) {
    let inputs = inputs.join(", ");
    console.say(&format!(
        "{}: {}",
        printable(&inputs, false),
        summary(model)
    ));
}

/// Prints the summary as one line of JSON, with any `more` fields that a command has.
pub fn print_json(
    console: &Console,
    inputs: &[String],
    model: &Model,
    outputs: &[String],
    more: &[(&str, Value)],
) -> anyhow::Result<()> {
    let mut line = json!({
        "inputs": inputs,
        "method": model.method,
        "converged": model.converged,
        "iterations": model.iterations,
        "channels": model.channels,
        "sample_rate": model.sample_rate,
        "sources": model.sources,
        "outputs": outputs,
        "warnings": model.warnings,
        "notes": model.notes,
    });
    for (name, value) in more {
        line[name] = value.clone();
    }
    console.clear();
    Ok(writeln!(std::io::stdout().lock(), "{line}")?)
}

/// Prints the notes and warnings, and what was written.
pub fn conclude(console: &Console, model: &Model, outputs: &[String]) {
    model
        .notes
        .iter()
        .chain(&model.warnings)
        .for_each(|finding| console.tell(finding));
    tell_written(console, outputs);
}

/// Ends a run that has no model: prints its `findings` and `outputs`, in JSON as more of `line`.
pub fn conclude_unfitted(
    console: &Console,
    verdict: &VerdictArgs,
    inputs: &[String],
    mut line: Value,
    outputs: &[String],
    findings: &[Finding],
) -> anyhow::Result<Status> {
    let (notes, warnings): (Vec<Record>, Vec<Record>) =
        (findings.iter().map(advised)).partition(|record| record.severity == Severity::Note);
    for record in notes.iter().chain(&warnings) {
        console.tell(&Finding::Recorded(record.clone()));
    }
    if verdict.json {
        (line["inputs"], line["outputs"]) = (json!(inputs), json!(outputs));
        (line["warnings"], line["notes"]) = (json!(warnings), json!(notes));
        console.clear();
        writeln!(std::io::stdout().lock(), "{line}")?;
    } else {
        tell_written(console, outputs);
    }
    Ok(verdict.status_of(!warnings.is_empty()))
}

/// Prints the names of `outputs`.
pub fn tell_written(console: &Console, outputs: &[String]) {
    match outputs {
        [] => {}
        [first, _, _, _, .., before_last, last] => {
            console.say(&format!("wrote {first}, ..., {before_last}, {last}"))
        }
        _ => console.say(&format!("wrote {}", outputs.join(", "))),
    }
}
