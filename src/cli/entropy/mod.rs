//! `ica entropy`: of each channel of a recording, or of a stated density.

mod channels;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{ArgGroup, Args, ValueEnum};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::console::Console;
use super::exhibit::{Csv, Exhibit, ExhibitArgs, Unit};
use super::input::InputArgs;
use super::stated::{self, Kernel, Modes};
use super::{Status, UsageError};
use crate::entropy::gaussian_entropy;
use crate::entropy::sample::{self, PAPER_BANDWIDTH};
use crate::entropy::stated::{Bounds, Mixture};
use crate::report::entropy::{densities, sweep};
use crate::report::text::{Align, table};

const EXAMPLES: &str = "\
Examples:
  ica entropy rec.edf
  ica entropy sensors.csv --channels 'Acc*' --estimator mixture --plot densities.png
  ica entropy --modes 0:1,5:2,10:1 --sigma 1
  ica entropy --modes 0:1,5:2,10:1 --sigma 0.1:100 --plot bounds.svg
  ica entropy --modes -1:1:0.2,1:3:0.5 --kernel laplace --unit bits --json";

const SWEEP_WIDTHS: usize = 61;
const MOST_WIDTHS: usize = 10_000;

/// The fields of a stated density's entropy, and what each means.
const BOUNDS: [(&str, &str); 6] = [
    ("entropy", "by integration"),
    (
        "upper",
        "the approximator, which takes the modes as disjoint",
    ),
    (
        "lower",
        "the approximator less what their tails can account for",
    ),
    (
        "bayes_error",
        "the chance of taking a sample for another mode's",
    ),
    ("bayes_upper", "the upper bound from that chance"),
    ("bayes_lower", "the lower bound from that chance"),
];

/// Measure the entropy of each channel, or of a stated density
#[derive(Args)]
#[command(
    after_long_help = EXAMPLES,
    group(ArgGroup::new("subject").required(true).args(["inputs", "modes"]))
)]
pub struct Entropy {
    /// A recording, or a mono file for each channel; `-` is standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// How to estimate a channel's entropy
    #[arg(long, value_enum, default_value_t = Estimator::Auto, conflicts_with = "modes")]
    estimator: Estimator,

    /// Make the kernel of `parzen` FACTOR × σ × N^(-1/5) wide [default: 0.5]
    #[arg(
        long,
        value_name = "FACTOR",
        value_parser = stated::bandwidth,
        conflicts_with = "modes",
        hide_short_help = true
    )]
    bandwidth: Option<f64>,

    /// A mixture density, as MEAN:WEIGHT[:SIGMA],...
    #[arg(
        long,
        value_name = "LIST",
        value_parser = Modes::parse,
        allow_hyphen_values = true,
        conflicts_with = "InputArgs",
        help_heading = "Stated density"
    )]
    modes: Option<Modes>,

    /// Standard deviation of the modes that give none, or a range FROM:TO[:COUNT]
    ///
    /// A range has 61 widths unless COUNT is given, evenly spaced on a logarithmic axis.
    #[arg(
        long,
        value_parser = Widths::parse,
        allow_hyphen_values = true,
        conflicts_with = "inputs",
        help_heading = "Stated density"
    )]
    sigma: Option<Widths>,

    /// The shape of the modes
    #[arg(
        long,
        value_enum,
        default_value_t,
        conflicts_with = "inputs",
        help_heading = "Stated density"
    )]
    kernel: Kernel,

    #[command(flatten)]
    exhibit: ExhibitArgs,

    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Estimator {
    /// Spacings that adapt to the density: the most accurate
    Auto,
    /// A Gaussian kernel density
    Parzen,
    /// Spacings of √N samples
    Spacing,
    /// Fitted Gaussian modes, with the bounds on their entropy
    Mixture,
}

#[derive(Clone)]
struct Widths(Vec<f64>);

impl Widths {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.replace("..", ":");
        let (from, to, count) = match text.split(':').collect::<Vec<_>>()[..] {
            [width] => return Ok(Self(vec![stated::width(width)?])),
            [from, to] => (from, to, Some(SWEEP_WIDTHS)),
            [from, to, count] => (from, to, count.parse().ok()),
            _ => return Err("give a width, FROM:TO or FROM:TO:COUNT".into()),
        };
        let (from, to) = (stated::width(from)?, stated::width(to)?);
        let Some(count @ 2..=MOST_WIDTHS) = count else {
            return Err(format!("COUNT is a whole number from 2 to {MOST_WIDTHS}"));
        };
        let width = |n: usize| from * (to / from).powf(n as f64 / (count - 1) as f64);
        Ok(Self((0..count - 1).map(width).chain([to]).collect()))
    }
}

impl Entropy {
    pub fn run(&self, console: &Console) -> Result<Status> {
        let estimator = match (self.estimator, self.bandwidth) {
            (Estimator::Parzen, factor) => {
                sample::Estimator::Parzen(factor.unwrap_or(PAPER_BANDWIDTH))
            }
            (_, Some(_)) => bail!(UsageError("--bandwidth is for --estimator parzen".into())),
            (Estimator::Auto, _) => sample::Estimator::Auto,
            (Estimator::Spacing, _) => sample::Estimator::Spacing,
            (Estimator::Mixture, _) => sample::Estimator::Mixture,
        };
        let widths = self.sigma.as_ref().map_or(&[][..], |widths| &widths.0);
        self.exhibit
            .show(console, &self.inputs, || match (&self.modes, widths) {
                (None, _) => {
                    let recording = self.input.open_one(&self.inputs, console)?;
                    channels::measure(
                        &recording,
                        estimator,
                        self.input.max_memory,
                        &self.exhibit,
                        console,
                    )
                }
                (Some(modes), [] | [_]) => {
                    Ok(self.stated(&modes.mixture(self.kernel, widths.first().copied())?))
                }
                (Some(modes), _) => self.swept(modes, widths),
            })?;
        Ok(Status::Done)
    }

    fn stated(&self, mixture: &Mixture) -> Exhibit {
        let (unit, bounds) = (self.exhibit.unit, mixture.bounds());
        let mut json = json!(in_unit(bounds, unit));
        let negentropy = (gaussian_entropy(mixture.sigma()) - bounds.entropy).max(0.0);
        json["negentropy"] = (negentropy * unit.per_nat()).into();
        json["curvature"] = mixture.curvature().into();
        let others = [
            (
                "negentropy",
                "how far it is below a Gaussian of the same variance",
            ),
            (
                "curvature",
                "σ²J − 1: how sharply it can be found as a source",
            ),
        ];
        let (mut names, mut rows) = (Vec::new(), Vec::new());
        for (name, meaning) in BOUNDS.into_iter().chain(others) {
            let value = json[name]
                .as_f64()
                .map_or("infinite".into(), |value| format!("{value:.6}"));
            rows.push(vec![name.replace('_', " "), value, meaning.to_owned()]);
            names.push(name);
        }
        Exhibit {
            csv: Csv::of(&names, &[json.clone()]),
            json,
            figure: self
                .exhibit
                .draws()
                .then(|| densities("The density", "y", [(String::new(), mixture.curve())])),
            text: table(
                &[
                    ("", Align::Left),
                    (unit.name(), Align::Right),
                    ("", Align::Left),
                ],
                &rows,
            ),
            text_adds: false,
        }
    }

    fn swept(&self, modes: &Modes, widths: &[f64]) -> Result<Exhibit> {
        /// Rows that a terminal shows below the plot, at most.
        const SHOWN: usize = 13;
        if !modes.needs_sigma() {
            bail!(UsageError(
                "every mode gives its own width, so a range of --sigma changes nothing".into()
            ));
        }
        let unit = self.exhibit.unit;
        let mixtures = widths
            .iter()
            .map(|&sigma| modes.mixture(self.kernel, Some(sigma)));
        let mixtures: Vec<Mixture> = mixtures.collect::<Result<_, _>>()?;
        let bounds = mixtures
            .par_iter()
            .map(|mixture| in_unit(mixture.bounds(), unit));
        let rows: Vec<(f64, Bounds)> = widths.par_iter().copied().zip(bounds).collect();

        let mut objects: Vec<Value> = rows.iter().map(|(_, bounds)| json!(bounds)).collect();
        objects
            .iter_mut()
            .zip(widths)
            .for_each(|(object, &sigma)| object["sigma"] = sigma.into());
        let names = [&["sigma"][..], &BOUNDS.map(|(name, _)| name)].concat();
        let list = |&name: &&'static str| {
            (
                name,
                Value::from_iter(objects.iter().map(|object| object[name].clone())),
            )
        };
        let some: Vec<Value> = objects
            .iter()
            .step_by(objects.len().div_ceil(SHOWN))
            .cloned()
            .collect();
        Ok(Exhibit {
            json: names.iter().map(list).collect(),
            csv: Csv::of(&names, &objects),
            figure: Some(sweep(&rows, unit.name())),
            text: Csv::of(&names, &some).text(6),
            text_adds: false,
        })
    }
}

fn in_unit(mut bounds: Bounds, unit: Unit) -> Bounds {
    let Bounds {
        entropy,
        upper,
        lower,
        bayes_upper,
        bayes_lower,
        ..
    } = &mut bounds;
    for value in [entropy, upper, lower, bayes_upper, bayes_lower] {
        *value *= unit.per_nat();
    }
    bounds
}
