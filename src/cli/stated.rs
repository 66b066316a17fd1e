//! The arguments with which `entropy` and `landscape` state densities and kernels.

use clap::ValueEnum;

use super::UsageError;
use crate::entropy::stated::{self, Mixture, Mode};

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Kernel {
    #[default]
    Gaussian,
    Uniform,
    Laplace,
}

/// A list of MEAN:WEIGHT[:SIGMA].
#[derive(Clone)]
pub struct Modes(Vec<(f64, f64, Option<f64>)>);

impl Modes {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mode = |item: &str| {
            let numbers: Vec<f64> = item.split(':').map(number).collect::<Result<_, _>>()?;
            match numbers[..] {
                [mean, weight] => Ok((mean, weight, None)),
                [mean, weight, sigma] => Ok((mean, weight, Some(sigma))),
                _ => Err(format!("`{item}` is not MEAN:WEIGHT or MEAN:WEIGHT:SIGMA")),
            }
        };
        text.split(',')
            .map(mode)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Whether any mode gives no width of its own.
    pub fn needs_sigma(&self) -> bool {
        self.0.iter().any(|mode| mode.2.is_none())
    }

    pub fn mixture(&self, kernel: Kernel, sigma: Option<f64>) -> Result<Mixture, UsageError> {
        let kernel = match kernel {
            Kernel::Gaussian => stated::Kernel::Gaussian,
            Kernel::Uniform => stated::Kernel::Uniform,
            Kernel::Laplace => stated::Kernel::Laplace,
        };
        let mode = |&(mean, weight, own): &(f64, f64, Option<f64>)| {
            Some(Mode::new(mean, weight, kernel, own.or(sigma)?))
        };
        let Some(modes) = self.0.iter().map(mode).collect() else {
            return Err(UsageError(
                "a mode has no width. Add --sigma, or write it as MEAN:WEIGHT:SIGMA".into(),
            ));
        };
        Ok(Mixture::new(modes)?)
    }
}

impl From<stated::Error> for UsageError {
    fn from(error: stated::Error) -> Self {
        Self(format!("--modes: {error}"))
    }
}

/// A number whose square is finite.
pub fn number(text: &str) -> Result<f64, String> {
    let parsed = text
        .trim()
        .parse()
        .ok()
        .filter(|value: &f64| value.abs() <= 1e100);
    parsed.ok_or_else(|| format!("`{text}` is not a number between -1e100 and 1e100"))
}

pub fn width(text: &str) -> Result<f64, String> {
    Some(number(text)?)
        .filter(|&width| width > 0.0)
        .ok_or_else(|| "a width is positive".into())
}

/// A kernel's width in units of σ N^(−1/5).
pub fn bandwidth(text: &str) -> Result<f64, String> {
    let factor = Some(number(text)?).filter(|factor| (0.01..=10.0).contains(factor));
    factor.ok_or_else(|| "give a factor from 0.01 to 10".into())
}
