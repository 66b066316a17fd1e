//! The results of `entropy` and `landscape`: text on a terminal, CSV in a pipe, JSON or a picture.

use std::f64::consts::LOG2_E;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::Value;

use super::console::Console;
use super::plot::{PlotArgs, on_terminal};
use crate::formats::escape_formula;
use crate::report::plot::Figure;
use crate::report::text::{Align, printable, table};

#[derive(Clone, Copy, ValueEnum)]
pub enum Unit {
    Nats,
    Bits,
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nats => "nats",
            Self::Bits => "bits",
        }
    }

    pub fn per_nat(self) -> f64 {
        match self {
            Self::Nats => 1.0,
            Self::Bits => LOG2_E,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct ExhibitArgs {
    /// The unit of entropies
    #[arg(long, value_enum, default_value_t = Unit::Nats)]
    pub unit: Unit,

    /// Print JSON [default: text on a terminal, CSV in a pipe]
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    plot: PlotArgs,
}

/// A result in each of its forms.
pub struct Exhibit {
    /// An object. It gains the field `unit`.
    pub json: Value,
    pub csv: Csv,
    pub figure: Option<Figure>,
    /// What a terminal shows below the figure.
    pub text: String,
    /// Whether `text` says something that `csv` does not, and so goes to standard error beside it.
    pub text_adds: bool,
}

/// Named columns over rows of cells.
pub struct Csv {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

impl Csv {
    /// The fields `columns` of each of `objects`.
    pub fn of(columns: &[&str], objects: &[Value]) -> Self {
        let row = |object: &Value| columns.iter().map(|&name| object[name].clone()).collect();
        Self {
            columns: columns.iter().map(|&name| name.to_owned()).collect(),
            rows: objects.iter().map(row).collect(),
        }
    }

    /// The same for reading, with fractions rounded to `decimals`.
    pub fn text(&self, decimals: usize) -> String {
        let cell = |value: &Value| match value {
            Value::String(text) => text.clone(),
            Value::Number(number) if number.is_f64() => {
                format!("{:.decimals$}", number.as_f64().unwrap_or_default())
            }
            Value::Null => "-".to_owned(),
            other => other.to_string(),
        };
        let words = |column: usize| self.rows.iter().any(|row| row[column].is_string());
        let align = |column| {
            if words(column) {
                Align::Left
            } else {
                Align::Right
            }
        };
        let columns: Vec<_> = self
            .columns
            .iter()
            .enumerate()
            .map(|(n, name)| (name.as_str(), align(n)))
            .collect();
        let rows: Vec<Vec<String>> = self
            .rows
            .iter()
            .map(|row| row.iter().map(cell).collect())
            .collect();
        table(&columns, &rows)
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(&self.columns)?;
        for row in &self.rows {
            csv.write_record(row.iter().map(|value| match value {
                Value::String(name) => escape_formula(&printable(name, false)).into_owned(),
                Value::Null => String::new(),
                number => number.to_string(),
            }))?;
        }
        Ok(csv.into_inner()?)
    }
}

impl ExhibitArgs {
    /// Whether anyone will see a figure.
    pub fn draws(&self) -> bool {
        self.plot.is_wanted() || (!self.json && std::io::stdout().is_terminal())
    }

    /// Checks the plot's name, does `work`, and shows its result. `inputs` are never replaced.
    pub fn show<'a>(
        &self,
        console: &Console,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        work: impl FnOnce() -> Result<Exhibit>,
    ) -> Result<()> {
        let guard = self.plot.check(inputs)?;
        let mut exhibit = work()?;
        self.plot.write(&guard, exhibit.figure.as_ref())?;

        console.clear();
        let mut stdout = std::io::stdout().lock();
        if self.json {
            exhibit.json["unit"] = self.unit.name().into();
            writeln!(stdout, "{}", exhibit.json)?;
        } else if stdout.is_terminal() {
            if let Some(figure) = &exhibit.figure {
                writeln!(stdout, "{}", on_terminal(figure))?;
            }
            stdout.write_all(exhibit.text.as_bytes())?;
        } else {
            stdout.write_all(&exhibit.csv.bytes()?)?;
            if exhibit.text_adds {
                console.say(&exhibit.text);
            }
        }
        self.plot.tell(console);
        Ok(())
    }
}
