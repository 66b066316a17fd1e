//! What Unix and Windows do differently with files. Each has a module with the same functions.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// A file's device and its number there, which no link or other spelling disguises.
pub type Identity = (u64, u64);

/// Only Linux has files without a name, and a way to claim disk space without filling it.
#[cfg(target_os = "linux")]
#[path = "linux.rs"]
pub mod disk;

#[cfg(not(target_os = "linux"))]
pub mod disk {
    use std::{fs::File, io, path::Path};

    pub fn create_unnamed(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn reserve(_: &File, _: u64) -> io::Result<()> {
        Ok(())
    }
}
