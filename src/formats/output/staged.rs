//! A file that gets its name only when it is whole.
//!
//! On Linux it has no name at all until then, so even `kill -9` leaves nothing behind. Where the
//! system or the file system cannot do that, it has a hidden name beside its final one.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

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

        let (file, hidden) = match unnamed::create(folder(&path)) {
            Some(file) => (file, None),
            None => {
                // The umask then applies, as to any new file.
                let (file, name) = hidden()
                    .permissions(Permissions::from_mode(0o666))
                    .tempfile_in(folder(&path))?
                    .into_parts();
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
        let folder = self.durable.then(|| File::open(folder(&self.path)));
        self.name()?;
        folder.map_or(Ok(()), |folder| folder?.sync_all())
    }

    fn name(self) -> io::Result<()> {
        let name = match self.hidden {
            Some(name) => name,
            None => match unnamed::link(&self.file, &self.path) {
                // A link cannot replace a file, but a rename can.
                Err(error) if self.replace && error.kind() == io::ErrorKind::AlreadyExists => {
                    hidden()
                        .make_in(folder(&self.path), |name| unnamed::link(&self.file, name))?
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

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = rustix::fs::open(folder, flags, Mode::from(0o666))
            .ok()?
            .into();
        handle(&file).exists().then_some(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(
            CWD,
            handle(file),
            CWD,
            path,
            AtFlags::SYMLINK_FOLLOW,
        )?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::{fs::File, io, path::Path};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
