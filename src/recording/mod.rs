//! A recording apart from its file: channels, blocks of samples, and passes over them.

mod aligned;
mod block;
mod channel;
pub mod cpu;
pub mod filter;
mod finding;
mod operator;
mod progress;
mod projection;
pub mod quantile;
mod signals;
pub mod stft;
pub mod tiles;

pub use aligned::Aligned;
pub use block::Block;
pub use channel::{Channel, Description, Role};
pub use finding::{Finding, GLITCHES, Severity, counted, glitches, list};
pub use operator::{Instant, Operator, Stream};
pub use progress::{Progress, Silent};
pub use projection::Projection;
pub use signals::{ReadError, Scratch, Signals, Stored};
