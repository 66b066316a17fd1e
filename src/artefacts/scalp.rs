//! The electrodes of an EEG recording, and what their places imply.

use std::f64::consts::TAU;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector, Vector3};

use super::excerpt::LEAST_RATE;
use crate::entropy::golden;
use crate::numeric::quantile::{median, range};
use crate::recording::{Channel, ChannelType};

/// Fewer electrodes than this have no topography.
const FEWEST: usize = 4;
/// With fewer than this, no spatial filter can part an artefact from the brain under it.
const DENSE: usize = 8;
/// From front to back, in head radii. Columns named `c1` to `c6` are not a montage.
const LEAST_DEPTH: f64 = 0.5;
/// Where the eyes are, in radians from the nose: to each side, and down.
const EYES: [f64; 2] = [0.45, 0.3];
/// An eye's field falls by 1/e over one of these angles: a turn is narrower than a blink.
const EYE_WIDTHS: [f64; 2] = [0.25, 0.5];
/// Electrodes this many radians apart still share most of their signal.
const NEAR: f64 = 0.9;
/// An electrode is dead with this share of the usual power, or if it is no louder than usual and
/// correlates under this with every other, where the rest correlate by twice that.
const FAINT: f64 = 0.02;
const UNRELATED: f64 = 0.35;
/// No scalp gives an electrode a background outside these times the usual power. One that still
/// follows the others has another gain, or a unit that its file does not state.
const PLAUSIBLE: [f64; 2] = [1e-4, 25.0];
/// A silent electrode whose neighbours predict under this share of the usual power is the
/// reference.
const REFERENCE: f64 = 0.25;

/// The channels of a model that have a known place on the head.
#[derive(Clone)]
pub struct Scalp {
    /// Each one's row among the model's channels, and its place on the unit sphere.
    electrodes: Vec<(usize, Vector3<f64>)>,
    /// The rows of the leads that record something other than the brain.
    pub others: Vec<usize>,
}

/// A dead electrode, and how to make it from the others.
#[derive(Clone)]
pub struct Repair {
    pub row: usize,
    /// Each live electrode's row and weight.
    pub weights: Vec<(usize, f64)>,
}

impl Scalp {
    /// That of a model's `channels`, if they are EEG at a known `sample_rate`.
    pub fn of(channels: &[&Channel], sample_rate: Option<f64>) -> Option<Self> {
        use ChannelType::*;
        let place = |(row, channel): (usize, &&Channel)| {
            Some((row, channel.direction().filter(|_| channel.kind() == Eeg)?))
        };
        let electrodes = channels.iter().enumerate().filter_map(place).collect_vec();
        let unplaced = channels
            .iter()
            .filter(|channel| matches!(channel.kind(), Eeg | Misc));
        let (back, front) = range(&electrodes.iter().map(|(_, at)| at.y).collect_vec());
        let is_other =
            |channel: &&Channel| !matches!(channel.kind(), Eeg | Seeg | Ecog | Mag | Grad);
        // A few names that look standard among many others belong to another scheme.
        (electrodes.len() >= FEWEST.max(unplaced.count() / 4)
            && front - back > LEAST_DEPTH
            && sample_rate? >= LEAST_RATE)
            .then(|| Self {
                electrodes,
                others: channels.iter().positions(is_other).collect(),
            })
    }

    pub fn rows(&self) -> Vec<usize> {
        self.electrodes.iter().map(|&(row, _)| row).collect()
    }

    pub(super) fn is_dense(&self) -> bool {
        self.electrodes.len() >= DENSE
    }

    /// Whether the electrode in `row` has a neighbour that would share a field from the brain.
    pub(super) fn has_neighbour(&self, row: usize) -> bool {
        let own = self.electrodes.iter().filter(|own| own.0 == row);
        let mut pairs = own.cartesian_product(&self.electrodes);
        self.is_dense() && pairs.any(|(own, other)| other.0 != row && own.1.angle(&other.1) < NEAR)
    }

    /// The share of a `topography`, a value an electrode, that fields centred on the eyes explain.
    pub(super) fn eye_fit(&self, topography: &DVector<f64>) -> f64 {
        let [aside, down] = EYES;
        let eye = |side: f64| Vector3::new(side * aside.sin(), aside.cos(), -down.tan());
        let angles = DMatrix::from_fn(self.electrodes.len(), 2, |row, side| {
            self.electrodes[row].1.angle(&eye([-1.0, 1.0][side]))
        });
        // The reference is unknown, so a constant comes off both.
        let centred = topography.add_scalar(-topography.mean());
        let fit = |width: f64| {
            let mut fields = angles.map(|angle| (-angle / width).exp());
            (fields.column_iter_mut()).for_each(|mut field| field.add_scalar_mut(-field.mean()));
            fields.qr().q().tr_mul(&centred).norm_squared() / centred.norm_squared()
        };
        let in_sight = EYE_WIDTHS.into_iter().filter(|_| angles.min() < 1.2 * NEAR);
        in_sight.map(fit).fold(0.0, f64::max)
    }

    /// The covariance at the electrodes of radial dipoles all over the cortex, with a mean
    /// variance of 1.
    pub(super) fn cortex(&self) -> DMatrix<f64> {
        const DIPOLES: usize = 128;
        const RADIUS: f64 = 0.6;
        let fields = DMatrix::from_fn(self.electrodes.len(), DIPOLES, |row, dipole| {
            let (up, turn) = ((dipole as f64 + 0.5) / DIPOLES as f64, TAU * golden(dipole));
            let out = (1.0 - up * up).sqrt();
            let along = Vector3::new(out * turn.cos(), out * turn.sin(), up);
            let away = self.electrodes[row].1 - RADIUS * along;
            away.dot(&along) / away.norm().powi(3)
        });
        &fields * fields.transpose() * (fields.nrows() as f64 / fields.norm_squared())
    }

    /// The closest correlation of the channel in `row` with an electrode, by their `covariance`.
    fn closest(&self, covariance: &DMatrix<f64>, row: usize) -> f64 {
        let others = self.electrodes.iter().filter(|other| other.0 != row);
        let with = |&(other, _): &(usize, _)| {
            let powers = covariance[(row, row)] * covariance[(other, other)];
            covariance[(row, other)].abs() / powers.sqrt()
        };
        others.map(with).fold(0.0, f64::max)
    }

    /// For each channel, the gain under which it hides no topography, and is not taken for dead.
    /// The channels have these `backgrounds` and this `covariance`.
    pub(super) fn gains(
        &self,
        backgrounds: &DVector<f64>,
        covariance: &DMatrix<f64>,
    ) -> DVector<f64> {
        let (rows, [least, most]) = (self.rows(), PLAUSIBLE);
        let usual = median(backgrounds.select_rows(&rows).as_mut_slice());
        let mut gains = DVector::repeat(backgrounds.len(), 1.0);
        for row in rows {
            let power = backgrounds[row] / usual;
            if power.is_normal() && !(least..most).contains(&power) {
                let follows = self.closest(covariance, row) > 2.0 * UNRELATED;
                gains[row] = (if follows { 1.0 } else { power.min(most) } / power).sqrt();
            }
        }
        gains
    }

    /// Leaves out the electrodes that are dead, as the `covariance` of all channels shows or as
    /// `is_dead` says of a row. Returns how to repair them.
    pub(super) fn bury(
        &mut self,
        covariance: &DMatrix<f64>,
        is_dead: impl Fn(usize) -> bool,
    ) -> Vec<Repair> {
        let rows = self.rows();
        let power = |row: usize| covariance[(row, row)];
        let closest = |row: usize| self.closest(covariance, row);
        let usual = median(&mut rows.iter().map(|&row| power(row)).collect_vec());
        let related =
            median(&mut rows.iter().map(|&row| closest(row)).collect_vec()) > 2.0 * UNRELATED;
        let is_loose = |row| {
            related && self.has_neighbour(row) && closest(row) < UNRELATED && power(row) < usual
        };
        let (dead, live): (Vec<_>, Vec<_>) = (self.electrodes.iter())
            .partition(|&&(row, _)| is_dead(row) || power(row) < FAINT * usual || is_loose(row));
        if live.len() < FEWEST.max(dead.len()) {
            return Vec::new();
        }
        let repair = |&(row, at): &(usize, Vector3<f64>)| {
            let weights = spline(&live, at)?;
            let pairs = weights.iter().cartesian_product(&weights);
            let predicted: f64 = pairs.map(|(a, b)| a.1 * b.1 * covariance[(a.0, b.0)]).sum();
            (predicted > REFERENCE * usual).then_some(Repair { row, weights })
        };
        let repairs = dead.iter().filter_map(repair).collect_vec();
        (self.electrodes).retain(|&(row, _)| repairs.iter().all(|repair| repair.row != row));
        repairs
    }
}

/// The weights on `electrodes` that give the potential `at` a place, by Perrin's spherical spline.
fn spline(electrodes: &[(usize, Vector3<f64>)], at: Vector3<f64>) -> Option<Vec<(usize, f64)>> {
    const TERMS: u32 = 30;
    const STIFFNESS: i32 = 3;
    const SLACK: f64 = 1e-4;
    let kernel = |cosine: f64| {
        let (mut before, mut legendre, mut sum) = (1.0, cosine, 0.0);
        for n in (1..=TERMS).map(f64::from) {
            sum += (2.0 * n + 1.0) * legendre / (n * (n + 1.0)).powi(STIFFNESS);
            (before, legendre) = (
                legendre,
                ((2.0 * n + 1.0) * cosine * legendre - n * before) / (n + 1.0),
            );
        }
        sum
    };
    // The last row and column make the weights add up to 1.
    let place = |index: usize| electrodes.get(index).map(|electrode| electrode.1);
    let size = electrodes.len() + 1;
    let system = DMatrix::from_fn(size, size, |row, column| {
        match (place(row), place(column)) {
            (Some(a), Some(b)) => kernel(a.dot(&b)) + if row == column { SLACK } else { 0.0 },
            (None, None) => 0.0,
            _ => 1.0,
        }
    });
    let target = DVector::from_fn(size, |row, _| {
        place(row).map_or(1.0, |a| kernel(a.dot(&at)))
    });
    let weights = system.lu().solve(&target)?;
    Some(
        electrodes
            .iter()
            .zip(&weights)
            .map(|(electrode, &weight)| (electrode.0, weight))
            .collect(),
    )
}
