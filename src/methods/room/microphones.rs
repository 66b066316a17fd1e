//! Which channels are microphones of their own, and which are dead or copies.

use nalgebra::{DMatrix, DVector};

use crate::methods::FitError;
use crate::recording::{Block, Finding};

/// A channel with less than this share of the loudest one's power (−60 dB) holds only hiss.
const DEAD: f64 = 1e-6;

/// A channel of which earlier ones leave less than this share unexplained (−50 dB) is a copy.
/// Microphones a centimetre apart differ by a hundred times more.
const COPY: f64 = 1e-5;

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
    pub fn find(samples: &Block, names: &[String]) -> Result<Self, FitError> {
        let channels = samples.channels();
        let mut covariance = DMatrix::from_fn(channels, channels, |i, j| {
            if i > j {
                0.0
            } else {
                dot(samples.row(i), samples.row(j)) / samples.frames() as f64
            }
        });
        covariance.fill_lower_triangle_with_upper_triangle();
        let powers = covariance.diagonal();

        let mut unexplained = covariance.clone();
        let (mut live, mut faults) = (Vec::new(), Vec::new());
        for (channel, name) in names.iter().enumerate() {
            let left = unexplained[(channel, channel)];
            if powers[channel] <= DEAD * powers.max() {
                faults.push(("dead_microphone", format!("{name} is silent")));
            } else if left <= COPY * powers[channel] {
                faults.push((
                    "copied_microphone",
                    format!("{name} only repeats earlier channels"),
                ));
            } else {
                let column = unexplained.column(channel).into_owned();
                unexplained -= &column * column.transpose() / left;
                live.push(channel);
            }
        }
        if live.len() < 2 {
            let faults = faults.into_iter().map(|(_, fault)| fault).collect();
            return Err(FitError::OneMicrophone { faults });
        }

        let with_all = covariance.select_rows(&live);
        let blends = with_all.select_columns(&live).lu().solve(&with_all);
        let note =
            |(code, fault)| Finding::note(code, format!("{fault}, and stays out of the fit"));
        Ok(Self {
            live,
            blends: blends.expect("live channels are independent"),
            levels: powers.map(f64::sqrt),
            findings: faults.into_iter().map(note).collect(),
        })
    }
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    let mut sums = [0.0; 8];
    for (a, b) in a.chunks(8).zip(b.chunks(8)) {
        for (sum, (&a, &b)) in sums.iter_mut().zip(a.iter().zip(b)) {
            *sum += f64::from(a) * f64::from(b);
        }
    }
    sums.iter().sum()
}
