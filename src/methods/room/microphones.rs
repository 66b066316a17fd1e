//! The microphones that screening found live, and how the others follow from them.

use nalgebra::{DMatrix, DVector};

use crate::methods::{FitError, Problem};
use crate::preprocess::ChannelState;
use crate::recording::Finding;

/// The channels that take part in a fit.
#[derive(Clone)]
pub struct Microphones {
    /// Two or more, in order.
    pub live: Vec<usize>,
    /// The channels that a large array does without, though they have sound.
    pub spare: Vec<usize>,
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
            spare: Vec::new(),
            blends: blends.expect("live channels are independent"),
            levels: problem.screened.axes.deviations.clone(),
            findings,
        })
    }

    /// Keeps at most `most`: the first, and then each time the one that those kept explain least.
    pub fn thin(&mut self, most: usize, covariance: &DMatrix<f64>) {
        if self.live.len() <= most {
            return;
        }
        let (mut rest, mut kept) = (covariance.clone(), vec![self.live[0]]);
        while kept.len() < most {
            let last = kept[kept.len() - 1];
            let column = rest.column(last).into_owned();
            rest.ger(-column[last].recip(), &column, &column, 1.0);
            let share = |channel: usize| rest[(channel, channel)] / covariance[(channel, channel)];
            let others = self.live.iter().filter(|channel| !kept.contains(channel));
            let next = others.max_by(|&&a, &&b| share(a).total_cmp(&share(b)));
            kept.push(*next.expect("there are more"));
        }
        kept.sort_unstable();
        let channels = self.levels.len();
        let is_spare = |channel: &usize| self.levels[*channel] > 0.0 && !kept.contains(channel);
        self.spare = (0..channels).filter(is_spare).collect();
        self.blends = DMatrix::identity(channels, channels).select_rows(&kept);
        self.live = kept;
    }
}
