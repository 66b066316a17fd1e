//! A file that gets its name only when it is whole.
//!
//! On Linux it has no name at all until then, so even `kill -9` leaves nothing behind. Where the
//! system or the file system cannot do that, it has a hidden name beside its final one.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::formats::system::{self, disk};

pub struct Staged {
    file: File,
    hidden: Option<TempPath>,
    pub path: PathBuf,
    pub replace: bool,
    /// Whether its name must be on the disk too when it has been committed.
    pub durable: bool,
}

impl Staged {
    pub fn new(path: &Path, replace: bool) -> io::Result<Self> {
        // A link is written through, as a shell would.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;

        let (file, hidden) = match disk::create_unnamed(folder(&path)) {
            Some(file) => (file, None),
            None => {
                let mut builder = hidden();
                system::allow_others(&mut builder);
                let (file, name) = builder.tempfile_in(folder(&path))?.into_parts();
                (file, Some(name))
            }
        };
        if let Ok(old) = fs::metadata(&path) {
            // A private file stays private. A file system without modes has none to keep.
            let _ = file.set_permissions(old.permissions());
        }
        Ok(Self {
            file,
            hidden,
            path,
            replace,
            durable: false,
        })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn commit(self) -> io::Result<()> {
        // A rename can reach the disk before the data, and a power cut would then take both files.
        if self.durable || self.path.exists() {
            self.file.sync_data()?;
        }
        let folder = self.durable.then(|| folder(&self.path).to_owned());
        self.name()?;
        folder.map_or(Ok(()), |folder| system::sync_folder(&folder))
    }

    fn name(self) -> io::Result<()> {
        let name = match self.hidden {
            Some(name) => name,
            None => match disk::link(&self.file, &self.path) {
                // A link cannot replace a file, but a rename can.
                Err(error) if self.replace && error.kind() == io::ErrorKind::AlreadyExists => {
                    hidden()
                        .make_in(folder(&self.path), |name| disk::link(&self.file, name))?
                        .into_temp_path()
                }
                result => return result,
            },
        };
        if self.replace {
            Ok(name.persist(&self.path)?)
        } else {
            Ok(name.persist_noclobber(&self.path)?)
        }
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn hidden() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".ica-").suffix(".part");
    builder
}
