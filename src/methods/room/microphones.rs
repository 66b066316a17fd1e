//! The microphones that screening found live, and how the others follow from them.

use nalgebra::{DMatrix, DVector};

use crate::methods::{FitError, Problem};
use crate::preprocess::ChannelState;
use crate::recording::Finding;

/// The channels that take part in a fit.
pub struct Microphones {
    /// Two or more, in order.
    pub live: Vec<usize>,
    /// Every channel (a column) as a blend of the live ones (a row each).
    pub blends: DMatrix<f64>,
    /// The root mean square of every channel.
    pub levels: DVector<f64>,
    pub findings: Vec<Finding>,
}

impl Microphones {
    pub fn find(problem: &Problem) -> Result<Self, FitError> {
        let (screening, covariance) = (
            &problem.screened.screening,
            &problem.screened.moments.covariance,
        );
        let live = screening.channels_that_are(ChannelState::Live);
        let fault = |(state, name): (&ChannelState, String)| match state {
            ChannelState::Live => None,
            ChannelState::Copy | ChannelState::Dependent => {
                Some(Finding::CopiedMicrophone { name })
            }
            _ => Some(Finding::DeadMicrophone { name }),
        };
        let named = screening.channels.iter().zip(problem.names.iter().cloned());
        let findings: Vec<Finding> = named.filter_map(fault).collect();
        if live.len() < 2 {
            let faults = findings.iter().map(Finding::to_string).collect();
            return Err(FitError::OneMicrophone { faults });
        }
        let with_all = covariance.select_rows(&live);
        let blends = with_all.select_columns(&live).lu().solve(&with_all);
        Ok(Self {
            live,
            blends: blends.expect("live channels are independent"),
            levels: problem.screened.axes.deviations.clone(),
            findings,
        })
    }
}
