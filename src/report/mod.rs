//! Results as people read them: terminal tables, plots and the HTML page.

pub mod c_header;
pub mod contents;
pub mod curves;
pub mod entropy;
pub mod page;
pub mod plot;
pub mod summary;
pub mod text;
