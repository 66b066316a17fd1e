//! Whole recordings, whatever their format: choosing channels, loading for a fit, and streaming
//! through a model into outputs.

mod apply;
mod fit;
mod join;
mod lag;
mod load;
mod recording;
mod relay;
mod select;
mod subtract;

pub use apply::{beside, peaks, write_sources};
pub use fit::fit;
pub use join::join;
pub use load::load;
pub use recording::Recording;
pub use select::pool;
pub use subtract::Subtraction;
