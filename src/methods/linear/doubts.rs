//! The warnings about a linear fit: what is wrong with which sources, and what to do.

use nalgebra::DMatrix;

use super::identifiability::Outputs;
use super::{Algorithm, Solution};
use crate::methods::list;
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
        let mut warn = |code: &str, places: &[usize], what: &str| {
            let noun = if places.len() == 1 {
                "source"
            } else {
                "sources"
            };
            let numbers = list(places.iter().map(|place| place + 1));
            findings.push(Finding::warning(code, format!("{noun} {numbers} {what}")).about(places));
        };

        let featureless = places(&self.featureless);
        if featureless.len() > 1 && algorithm == Algorithm::Sobi {
            let what = "have much the same spectrum, so sobi may have left them mixed; try the \
                 default method";
            warn("same_spectrum", &featureless, what);
        } else if featureless.len() > 1 {
            let remedy = if self.alike_in_spectrum.len() < self.featureless.len() {
                "their spectra differ, so try --method sobi"
            } else {
                "if they are noise, --sources auto drops them"
            };
            warn(
                "gaussian",
                &featureless,
                &format!(
                    "cannot be told from Gaussian, so any blend of them fits as well; {remedy}"
                ),
            );
        }

        let dependent = places(&self.dependent);
        if dependent.len() > 1 {
            let what = format!(
                "still depend on one another (by up to {:.2} nats): they may be parts of one \
                 source, or the channels hold more sources than this, or are not mixed linearly",
                self.information
            );
            warn("dependent", &dependent, &what);
        }

        let moving = places(&solution.moving());
        if !moving.is_empty() {
            let hopeless =
                featureless.len() > 1 && moving.iter().all(|place| featureless.contains(place));
            let remedy = if hopeless {
                "nothing in the data holds them in place"
            } else {
                "raise --max-iter"
            };
            warn(
                "not_converged",
                &moving,
                &format!(
                    "had not converged after iteration {}; {remedy}",
                    solution.iterations
                ),
            );
        }

        let size = solution.settled.len();
        let needed = needed_frames(size);
        if frames < needed {
            let message = format!(
                "{frames} samples are too few to trust: {size} sources need about {needed}; \
                 record for longer, or ask for fewer --sources"
            );
            findings.push(Finding::warning("too_few_samples", message).about(&places(outputs)));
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
    let message = "the channels were independent already, so each source is one of them. If \
                   they record the same scene, check that they start at the same instant";
    ((0..loadings.ncols()).all(is_a_channel)).then(|| Finding::note("nothing_mixed", message))
}

/// With fewer frames than a few for each weight, a fit finds spikes in anything.
fn needed_frames(sources: usize) -> usize {
    150 + 3 * sources * sources
}
