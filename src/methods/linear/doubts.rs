//! The warnings about a linear fit: what is wrong with which sources, and what to do.

use nalgebra::DMatrix;

use super::identifiability::Outputs;
use super::{Algorithm, Solution};

use crate::recording::{Finding, ReadError};

/// The results of the identifiability tests. All are indices of outputs.
pub struct Doubts {
    /// Outputs without what the algorithm tells sources apart by.
    pub featureless: Vec<usize>,
    /// Those Gaussian outputs that SOBI could not part either.
    alike_in_spectrum: Vec<usize>,
    dependent: Vec<usize>,
    /// The most that two outputs share, in nats.
    information: f64,
}

impl Doubts {
    pub fn new(outputs: &Outputs, algorithm: Algorithm) -> Result<Self, ReadError> {
        let (featureless, alike_in_spectrum) = if algorithm == Algorithm::Sobi {
            (outputs.alike_in_spectrum(&outputs.all()), Vec::new())
        } else {
            let gaussian = outputs.gaussian()?;
            let alike = outputs.alike_in_spectrum(&gaussian);
            (gaussian, alike)
        };
        let (dependent, information) = outputs.dependent();
        Ok(Self {
            featureless,
            alike_in_spectrum,
            dependent,
            information,
        })
    }

    /// The warnings for a model whose sources are these `outputs`, fitted on `frames` frames.
    pub fn findings(
        &self,
        algorithm: Algorithm,
        solution: &Solution,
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
