//! Results as people read them: terminal tables, plots and the HTML page.

pub mod summary;
pub mod text;
