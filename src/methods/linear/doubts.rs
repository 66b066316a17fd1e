//! The warnings about a linear fit: what is wrong with which sources, and what to do.

use nalgebra::DMatrix;

use super::identifiability::Outputs;
use super::{Algorithm, Solution};

use crate::recording::{Finding, ReadError};

/// The separation, in dB, that a search can seem to reach among Gaussian outputs.
const BY_CHANCE: f64 = 18.0;
/// Under this separation, a tenth of an output is other sources.
const POOR: f64 = 10.0;

/// The results of the identifiability tests. All are indices of outputs.
pub struct Doubts {
    size: usize,
    /// Outputs without what the algorithm tells sources apart by.
    pub featureless: Vec<usize>,
    /// Those Gaussian outputs that SOBI could not part either.
    alike_in_spectrum: Vec<usize>,
    dependent: Vec<usize>,
    /// The most that two outputs share, in nats.
    information: f64,
}

impl Doubts {
    /// Outputs that may be any blend of one another lose their `separation`.
    pub fn new(
        outputs: &Outputs,
        algorithm: Algorithm,
        used_spectra: bool,
        separation: Option<&mut [f64]>,
    ) -> Result<Self, ReadError> {
        let mut featureless = match algorithm {
            Algorithm::Sobi => outputs.all(),
            _ => outputs.gaussian()?,
        };
        let alike_in_spectrum = outputs.alike_in_spectrum(&featureless);
        if used_spectra {
            featureless.clone_from(&alike_in_spectrum);
        }
        if let Some(separation) = separation {
            // Random walks look Gaussian and alike, but their steps tell them apart.
            featureless.retain(|&output| !used_spectra || separation[output] < BY_CHANCE);
            let blended = -10.0 * (featureless.len() as f64 - 1.0).log10();
            for &output in featureless.iter().filter(|_| featureless.len() > 1) {
                separation[output] = separation[output].min(blended);
            }
        }
        let (dependent, information) = outputs.dependent();
        Ok(Self {
            size: outputs.all().len(),
            featureless,
            alike_in_spectrum,
            dependent,
            information,
        })
    }

    /// Whether no output has a shape or a spectrum of its own.
    pub fn is_all_noise(&self) -> bool {
        self.featureless.len() == self.size && self.alike_in_spectrum.len() == self.size
    }

    /// The warnings for a model whose sources are these `outputs`, fitted on `frames` frames.
    pub fn findings(
        &self,
        algorithm: Algorithm,
        solution: &Solution,
        separation: Option<&[f64]>,
        outputs: &[usize],
        frames: usize,
    ) -> Vec<Finding> {
        let places = |among: &[usize]| -> Vec<usize> {
            (0..outputs.len())
                .filter(|&place| among.contains(&outputs[place]))
                .collect()
        };
        let mut findings = Vec::new();

        let featureless = places(&self.featureless);
        let sources = featureless.clone();
        if featureless.len() > 1 && algorithm == Algorithm::Sobi {
            findings.push(Finding::SameSpectrum { sources });
        } else if featureless.len() > 1 {
            let spectra_differ = self.alike_in_spectrum.len() < self.featureless.len();
            findings.push(Finding::Gaussian {
                sources,
                spectra_differ,
            });
        }

        let (sources, nats) = (places(&self.dependent), self.information);
        if sources.len() > 1 {
            findings.push(Finding::Dependent { sources, nats });
        }

        let moving = places(&solution.moving());
        if !moving.is_empty() {
            let hopeless =
                featureless.len() > 1 && moving.iter().all(|place| featureless.contains(place));
            findings.push(Finding::Unsettled {
                sources: moving,
                iterations: solution.iterations,
                hopeless,
            });
        }

        let size = solution.settled.len();
        let needed = needed_frames(size);
        let is_poor = |output: &usize| separation.is_some_and(|all| all[*output] < POOR);
        let poor = Vec::from_iter(
            (0..size)
                .filter(is_poor)
                .filter(|output| !self.featureless.contains(output)),
        );
        if frames >= needed && !places(&poor).is_empty() {
            findings.push(Finding::PoorlySeparated {
                sources: places(&poor),
                decibels: POOR,
            });
        }
        if frames < needed {
            findings.push(Finding::FewSamples {
                sources: places(outputs),
                frames,
                fitted: size,
                needed,
            });
        }
        findings
    }
}

/// A note if each source, a column of `loadings`, is in effect a channel as it came.
pub fn unmixed(loadings: &DMatrix<f64>) -> Option<Finding> {
    const ALONE: f64 = 0.998;
    let is_a_channel = |source: usize| {
        let weights = loadings.column(source);
        weights.amax() > ALONE * weights.norm().max(1.0)
    };

    ((0..loadings.ncols()).all(is_a_channel)).then_some(Finding::NothingMixed)
}

/// With fewer frames than a few for each weight, a fit finds spikes in anything.
fn needed_frames(sources: usize) -> usize {
    150 + 3 * sources * sources
}
