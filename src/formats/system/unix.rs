//! Files on Linux, macOS and other Unix systems.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{Access, OFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::Identity;

/// The most open files that macOS grants, although it gives its hard limit as infinite.
const OPEN_MAX: u64 = 10_240;

/// A file of one's own for a standard stream.
pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Whether it is a file on a disk, and not a pipe or a device.
pub fn is_stored(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.is_file())
}

pub fn is_appending(file: &File) -> io::Result<bool> {
    Ok(rustix::fs::fcntl_getfl(file)?.contains(OFlags::APPEND))
}

pub fn identity(file: &File) -> Option<Identity> {
    identify(file.metadata())
}

pub fn identity_at(path: &Path) -> Option<Identity> {
    identify(path.metadata())
}

fn identify(metadata: io::Result<Metadata>) -> Option<Identity> {
    let stored = metadata.ok().filter(Metadata::is_file)?;
    Some((stored.dev(), stored.ino()))
}

pub fn is_terminal_at(path: &Path) -> bool {
    // Opening a FIFO would wait for its reader.
    path.metadata()
        .is_ok_and(|own| own.file_type().is_char_device())
        && File::options()
            .write(true)
            .open(path)
            .is_ok_and(|device| device.is_terminal())
}

pub fn check_writable(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(folder, Access::WRITE_OK)?)
}

/// Makes a temporary file no more private than any new one: the umask decides.
pub fn allow_others(builder: &mut tempfile::Builder) {
    builder.permissions(Permissions::from_mode(0o666));
}

/// Waits until the names in `folder` are on the disk.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// A pool of recordings, or a file a source, can pass the usual soft limit of 256 or 1,024.
pub fn allow_many_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(OPEN_MAX);
    if current.is_some_and(|current| current < wanted) {
        // If this is refused, opening one file too many says so.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(wanted),
                maximum,
            },
        );
    }
}
