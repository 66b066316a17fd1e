//! The other files of a recording, which its header names.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Input, Store, invalid};

/// The folder of a header, as that header's path.
pub struct Folder(Option<PathBuf>);

impl Input {
    pub(super) fn folder(&self) -> Folder {
        Folder(self.path().map(Path::to_owned))
    }

    /// Fails if its name ends in one of `parts`, and a header that ends in `main` lies beside it.
    pub(super) fn refuse_as_part(&self, parts: &[&str], main: &str) -> io::Result<()> {
        let is_part = |path: &&Path| {
            parts
                .iter()
                .any(|part| path.extension() == Some(part.as_ref()))
        };
        match self
            .path()
            .filter(is_part)
            .map(|path| path.with_extension(main))
        {
            Some(header) if header.is_file() => Err(invalid(format!(
                "this is only a part of a recording. Name {} instead",
                header.display()
            ))),
            _ => Ok(()),
        }
    }
}

impl Folder {
    /// The file that the header calls `name`. Any folders in that are ignored: they are those of
    /// the computer that made it, and must not lead elsewhere on this one.
    pub fn named(&self, name: &str) -> io::Result<Arc<Store>> {
        let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
        let path = self.0.as_ref().map(|header| header.with_file_name(name));
        // Opening a FIFO would wait for a writer.
        let Some(path) = path.filter(|path| path.is_file()) else {
            let fault = format!(
                "it needs the file {name}, which is not beside it. Keep them in one folder"
            );
            return Err(io::Error::new(io::ErrorKind::NotFound, fault));
        };
        let opened = File::open(path).and_then(Store::whole).map(Arc::new);
        opened.map_err(|error| io::Error::new(error.kind(), format!("cannot read {name}: {error}")))
    }

    /// The same, or else the header's namesake with `extension`: files get renamed together.
    pub fn open(&self, name: &str, extension: &str) -> io::Result<Arc<Store>> {
        self.named(name).or_else(|error| {
            let namesake = self
                .0
                .as_ref()
                .map(|header| header.with_extension(extension));
            match namesake.filter(|path| error.kind() == io::ErrorKind::NotFound && path.is_file())
            {
                Some(path) => Store::whole(File::open(path)?).map(Arc::new),
                None => Err(error),
            }
        })
    }

    /// The name of the header.
    pub fn header(&self) -> Option<&str> {
        self.0.as_ref()?.file_name()?.to_str()
    }
}
