//! Files on Windows. `unix.rs` says what each function is for.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsHandle;
use std::path::Path;

use super::Identity;

pub fn duplicate(stream: impl AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

pub fn read_exact_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match file.seek_read(buffer, offset)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => (buffer, offset) = (&mut buffer[count..], offset + count as u64),
        }
    }
    Ok(())
}

/// Here `Metadata::is_file` holds for a pipe too.
pub fn is_stored(file: &File) -> io::Result<bool> {
    Ok(winapi_util::file::typ(file)?.is_disk())
}

/// The shells append by moving to the end.
pub fn is_appending(_: &File) -> io::Result<bool> {
    Ok(false)
}

pub fn identity(file: &File) -> Option<Identity> {
    let stored = is_stored(file).ok()?.then_some(file)?;
    let known = winapi_util::file::information(stored).ok()?;
    Some((known.volume_serial_number(), known.file_index()))
}

pub fn identity_at(path: &Path) -> Option<Identity> {
    identity(&File::open(path).ok()?)
}

pub fn is_terminal_at(path: &Path) -> bool {
    let device = File::options().write(true).open(path);
    device.is_ok_and(|device| device.is_terminal())
}

/// Only creating a file shows what the access lists allow.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder).map(drop)
}

/// A new file inherits its folder's access list.
pub fn allow_others(_: &mut tempfile::Builder) {}

/// NTFS journals names.
pub fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

/// There is no low limit to raise.
pub fn allow_many_files() {}
