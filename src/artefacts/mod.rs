//! Taking artefacts out of a recording: what each source is, and what to subtract.
//!
//! The recording is never rebuilt from the sources that stay, which would lose whatever the model
//! does not hold. An [`Excerpt`] is [`Examined`] for labels and for what follows a channel. A
//! [`Correction`] then subtracts some sources whole, and does the rest by a [`Plan`].

mod baseline;
mod correction;
mod examined;
mod excerpt;
mod eyes;
mod heart;
mod hum;
mod label;
mod like;
pub mod live;
mod muscle;
mod plan;
mod pulse;
mod scalp;
mod sieve;
mod stages;
mod study;

use nalgebra::DMatrix;

pub use correction::Correction;
pub use examined::{Examined, Timing};
pub use excerpt::{Excerpt, Gatherer, Lead, Narrower, second};
pub use like::Match;
pub use plan::{Plan, Wanted};
pub use pulse::Pulse;
pub use scalp::Scalp;

use crate::entropy::average;
use crate::methods::FitError;
use crate::model::Kind;
use crate::model::room::Room;
use crate::recording::{Block, Operator, Stream};

/// How a model's sources reach its channels.
#[derive(Clone, Copy)]
enum Paths<'a> {
    Matrix(&'a DMatrix<f64>),
    Room(&'a Room),
}

impl<'a> Paths<'a> {
    fn of(kind: &'a Kind) -> Result<Self, FitError> {
        let is_distorted = !kind.separation().curves().is_empty();
        match kind {
            Kind::Linear(linear) => Ok(Self::Matrix(&linear.mixing)),
            Kind::Noisy(noisy) => Ok(Self::Matrix(&noisy.mixing)),
            Kind::Sparse(sparse) if !is_distorted => Ok(Self::Matrix(&sparse.mixing)),
            Kind::Panned(panned) if !is_distorted => Ok(Self::Matrix(&panned.mixing)),
            Kind::LeastL1(least) if !is_distorted => Ok(Self::Matrix(&least.mixing)),
            Kind::Room(room) => Ok(Self::Room(room)),
            Kind::Tracked(_) => Err(FitError::TrackedModel),
            _ => Err(FitError::NotAdditive),
        }
    }
}

/// Whether the sources of a model of this `kind` have topographies.
pub fn mixes_by_matrix(kind: &Kind) -> bool {
    matches!(Paths::of(kind), Ok(Paths::Matrix(_)))
}

/// All that `operator` makes of `input`.
fn through(mut operator: Operator, input: &Block) -> Block {
    let (mut made, mut owed) = (Block::default(), Block::default());
    operator.push(input, &mut made);
    operator.finish(&mut owed);
    if owed.frames() == 0 {
        made
    } else {
        Block::joined(&[made, owed])
    }
}

/// The sum over the frames of each row of `left` times each row of `right`.
fn products(left: &Block, right: &Block) -> DMatrix<f64> {
    let [mut left, mut right] = [left.clone(), right.clone()];
    left.zero_padding();
    right.zero_padding();
    let mut totals = vec![0.0; left.channels() * right.channels()];
    left.add_products(&right, &mut totals);
    DMatrix::from_row_slice(left.channels(), right.channels(), &totals)
}

/// The value that `share` of `values` are under. There must be some.
fn quantile(mut values: Vec<f32>, share: f64) -> f32 {
    crate::numeric::quantile::quantile(&mut values, share)
}

fn mean(values: &[f32]) -> f64 {
    average(values, |value| value)
}
