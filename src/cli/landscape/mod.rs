//! `ica landscape`: the entropy of a blend against its angle.

mod directions;
mod recorded;

use std::f64::consts::PI;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{ArgGroup, Args, ValueEnum, value_parser};
use serde_json::{Value, json};

use super::console::Console;
use super::exhibit::{Csv, Exhibit, ExhibitArgs};
use super::input::InputArgs;
use super::stated::{self, Kernel, Modes};
use super::{Status, UsageError};
use crate::engine::Nonlinearity;
use crate::entropy::landscape::{Contrast, Minimum, Pair, Smoothing, StatedPair};
use crate::entropy::sample::PAPER_BANDWIDTH;
use crate::entropy::stated::Mixture;
use crate::recording::Finding;
use crate::report;

const EXAMPLES: &str = "\
Examples:
  ica landscape pair.wav
  ica landscape rec.edf -m model.json --channels 3,7 --plot pair.png
  ica landscape --modes -1.2:4,-0.4:3,2:1 --modes -1:1,1:1 --sigma 0.05 --plot scan.svg
  ica landscape --modes 0:1 --modes 0:1 --sigma 1 --kernel uniform,gaussian --contrast tanh
  ica landscape --modes -1:1,1:1 --modes -1:1,1:1 --sigma 0.1 --density-at 0,pi/8,pi/4
  ica landscape --modes -1:1,1:1 --modes -1:1,1:1 --modes -1:1,1:1 --sigma 0.05";

/// Stated sources whose standard deviations differ by more than this share draw a note.
const UNEQUAL: f64 = 0.05;

/// Scan the entropy of sin θ · first + cos θ · second, and find its minima
#[derive(Args)]
#[command(
    after_long_help = EXAMPLES,
    group(ArgGroup::new("subject").required(true).args(["inputs", "modes"]))
)]
pub struct Landscape {
    /// A recording, or a mono file for each channel; `-` is standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Scan two sources of this model; --channels then gives their numbers
    #[arg(short, long, value_name = "MODEL.json", conflicts_with = "modes")]
    model: Option<PathBuf>,

    /// Angles from 0 to π
    #[arg(
        long,
        value_name = "N",
        default_value_t = 180,
        value_parser = value_parser!(u32).range(2..=20_000)
    )]
    steps: u32,

    /// Also scan FastICA's contrast, as the entropy that it implies
    #[arg(long, value_enum, num_args = 0..=1, default_missing_value = "tanh", value_name = "G")]
    contrast: Option<Nonlinearity>,

    /// Give the density at these angles instead, such as 0.3,pi/4,0.24pi
    #[arg(
        long,
        value_name = "ANGLES",
        value_parser = angle,
        value_delimiter = ',',
        allow_hyphen_values = true,
        conflicts_with_all = ["steps", "contrast"]
    )]
    density_at: Vec<f64>,

    /// The kernel density behind a recording's entropies
    #[arg(
        long,
        value_enum,
        default_value_t = Estimator::Auto,
        conflicts_with = "modes",
        hide_short_help = true
    )]
    estimator: Estimator,

    /// Make the kernel FACTOR × σ × N^(-1/5) wide
    #[arg(
        long,
        value_name = "FACTOR",
        default_value_t = PAPER_BANDWIDTH,
        value_parser = stated::bandwidth,
        conflicts_with = "modes",
        hide_short_help = true
    )]
    bandwidth: f64,

    /// A source's density, as MEAN:WEIGHT[:SIGMA],...; give it once for each source
    ///
    /// For three or more sources, the directions in which modes coincide are listed instead.
    #[arg(
        long,
        value_name = "LIST",
        value_parser = Modes::parse,
        allow_hyphen_values = true,
        conflicts_with = "InputArgs",
        help_heading = "Stated densities"
    )]
    modes: Vec<Modes>,

    /// Standard deviation of the modes that give none
    #[arg(
        long,
        value_parser = stated::width,
        allow_hyphen_values = true,
        conflicts_with = "inputs",
        help_heading = "Stated densities"
    )]
    sigma: Option<f64>,

    /// The shape of the modes, for all sources or for each
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "gaussian",
        conflicts_with = "inputs",
        help_heading = "Stated densities"
    )]
    kernel: Vec<Kernel>,

    #[command(flatten)]
    exhibit: ExhibitArgs,

    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Estimator {
    /// A kernel that widens in the tails, as in `--method entropy`
    Auto,
    /// A kernel of one width
    Parzen,
}

/// Radians, or a multiple or fraction of pi.
fn angle(text: &str) -> Result<f64, &'static str> {
    let read = || {
        let text = text.replace('π', "pi");
        let (above, below) = text.split_once('/').unwrap_or((&text, "1"));
        let above = match above.strip_suffix("pi") {
            Some("") => PI,
            Some("-") => -PI,
            Some(times) => PI * times.parse::<f64>().ok()?,
            None => above.parse().ok()?,
        };
        Some(above / below.parse::<f64>().ok()?).filter(|theta| theta.is_finite())
    };
    read().ok_or("give radians, such as 0.76, or a share of pi, such as 0.24pi or 3pi/4")
}

impl Landscape {
    pub fn run(mut self, console: &Console) -> Result<Status> {
        // With a model, the list names its sources, and the model names the channels.
        let sources = self.input.channels.take_if(|_| self.model.is_some());
        self.exhibit
            .show(console, self.inputs.iter().chain(&self.model), || {
                if self.modes.is_empty() {
                    let smoothing = Smoothing {
                        warped: self.estimator == Estimator::Auto,
                        factor: self.bandwidth,
                    };
                    let (pair, names) =
                        recorded::pair(&self, sources.as_deref(), smoothing, console)?;
                    return Ok(self.of_pair(&pair, names));
                }
                match <[Mixture; 2]>::try_from(self.stated_sources(console)?) {
                    Ok(sources) => {
                        let pair = StatedPair::new(sources).map_err(UsageError::from)?;
                        Ok(self.of_pair(&pair, ["first", "second"].map(String::from)))
                    }
                    Err(_) if self.contrast.is_some() || !self.density_at.is_empty() => {
                        bail!(UsageError(
                            "--contrast and --density-at are for two sources".into()
                        ))
                    }
                    Err(sources) => {
                        Ok(directions::list(&sources, self.exhibit.unit)
                            .map_err(UsageError::from)?)
                    }
                }
            })?;
        Ok(Status::Done)
    }

    fn stated_sources(&self, console: &Console) -> Result<Vec<Mixture>> {
        if self.modes.len() < 2 {
            bail!(UsageError(
                "a scan needs two sources: give --modes once for each".into()
            ));
        }
        if ![1, self.modes.len()].contains(&self.kernel.len()) {
            bail!(UsageError(
                "give one --kernel for all sources, or one for each".into()
            ));
        }
        let each = self.modes.iter().zip(self.kernel.iter().cycle());
        let sources = each.map(|(modes, &kernel)| modes.mixture(kernel, self.sigma));
        let sources: Vec<Mixture> = sources.collect::<Result<_, _>>()?;
        let sigmas = || sources.iter().map(Mixture::sigma);
        let (least, most) = (
            sigmas().fold(f64::MAX, f64::min),
            sigmas().fold(0.0, f64::max),
        );
        if most > (1.0 + UNEQUAL) * least {
            let message = format!(
                "the sources' standard deviations run from {least:.4} to {most:.4}, so the \
                 entropy also follows the variance of the blend, and a source need not be a minimum"
            );
            console.tell(&Finding::note("unequal_variances", message));
        }
        Ok(sources)
    }

    fn of_pair(&self, pair: &dyn Pair, names: [String; 2]) -> Exhibit {
        let title = format!("sin θ · {} + cos θ · {}", names[0], names[1]);
        let mut exhibit = if self.density_at.is_empty() {
            self.scan(pair, &title)
        } else {
            self.densities(pair, &title)
        };
        exhibit.json["names"] = json!(names);
        exhibit
    }

    fn scan(&self, pair: &dyn Pair, title: &str) -> Exhibit {
        let (unit, contrast) = (self.exhibit.unit, self.contrast.map(Contrast::new));
        let mut scan = pair.scan(self.steps as usize, contrast.as_ref());
        scan.rescale(unit.per_nat());

        let json = json!(scan);
        let all = ["theta", "entropy", "upper", "lower", "contrast"];
        let columns: Vec<String> = all
            .into_iter()
            .filter(|&name| json[name].is_array())
            .map(String::from)
            .collect();
        let row = |n: usize| columns.iter().map(|name| json[name][n].clone()).collect();
        let rows = (0..scan.theta.len()).map(row).collect();

        let minimum = |m: &Minimum| json!({ "θ": m.theta, "θ/π": m.theta / PI, "entropy": m.entropy, "depth": m.depth, "minimum": m.kind });
        let minima: Vec<Value> = scan.minima.iter().map(minimum).collect();
        let text = if minima.is_empty() {
            "No minimum stands out from the noise: every blend is about as Gaussian as any other.\n"
                .to_owned()
        } else {
            Csv::of(&["minimum", "θ", "θ/π", "entropy", "depth"], &minima).text(4)
        };
        Exhibit {
            json,
            csv: Csv { columns, rows },
            figure: Some(report::entropy::landscape(&scan, title, unit.name())),
            text,
            text_adds: true,
        }
    }

    fn densities(&self, pair: &dyn Pair, title: &str) -> Exhibit {
        let (mut objects, mut rows, mut curves) = (Vec::new(), Vec::new(), Vec::new());
        for &theta in &self.density_at {
            let curve = pair.density(theta);
            let (y, density): (Vec<f64>, Vec<f64>) = curve.iter().copied().unzip();
            objects.push(json!({ "theta": theta, "y": y, "density": density }));
            rows.extend(
                curve
                    .iter()
                    .map(|&(y, density)| vec![theta.into(), y.into(), density.into()]),
            );
            curves.push((format!("θ = {}π", (1e4 * theta / PI).round() / 1e4), curve));
        }
        Exhibit {
            json: json!({ "densities": objects }),
            csv: Csv {
                columns: ["theta", "y", "density"].map(String::from).into(),
                rows,
            },
            figure: Some(report::entropy::densities(
                &format!("y = {title}"),
                "y",
                curves,
            )),
            text: String::new(),
            text_adds: false,
        }
    }
}
