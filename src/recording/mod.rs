//! A recording apart from its file: channels, blocks of samples, and passes over them.

mod block;
mod channel;
pub mod electrodes;
mod finding;
mod operator;
mod progress;
mod projection;
mod remedy;
pub mod sampling;
mod sensor;
mod signals;
mod spans;
pub mod tiles;
mod timeline;

pub use block::Block;
pub use channel::{Channel, Description, Role};
pub use finding::{Finding, Record, Severity};
pub use operator::{Beside, Instant, Operator, Stream};
pub use progress::{Progress, Silent};
pub use projection::Projection;
pub use remedy::Remedy;
pub use sensor::{ChannelType, Coil, Sensor, common_unit};
pub use signals::{ReadError, Scratch, Signals, Stored};
pub use spans::Spans;
pub use timeline::{Event, Resumption, Timeline, Times};
