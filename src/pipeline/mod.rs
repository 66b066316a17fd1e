//! Whole recordings, whatever their format: choosing channels, loading for a fit, and streaming
//! through a model into outputs.

mod apply;
mod bleed;
mod clean;
mod each;
mod events;
mod examine;
mod fit;
mod join;
mod lag;
mod live;
mod load;
mod recorders;
mod recording;
mod relay;
mod replay;
mod select;
mod spread;
mod subtract;
mod transform;

pub use apply::{beside, write_sources};
pub use clean::{Cleaned, clean};
pub use fit::{fit, fit_unlabelled, rescreened};
pub use join::{from_channels, join};
pub use live::clean_live;
pub use load::load;
pub use recording::Recording;
pub use select::pool;
pub use subtract::{Subtraction, copy};
pub use transform::{Sources, Style, transform};
