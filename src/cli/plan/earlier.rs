//! What an earlier run left in a folder, and how much of it `--force` may touch.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Files, Outputs, Plan};
use crate::formats::Format;
use crate::formats::output::Sink;
use crate::model::Model;
use crate::recording::Finding;

fn read(path: &Path) -> Option<Model> {
    Model::read(File::open(path).ok()?).ok()
}

/// Refuses to replace the model at `path` with one of `files`, if it is another recording's.
pub fn check_owner(path: &Path, files: &Files) -> Result<()> {
    let (own, earlier) = (files[0].name(), read(path).and_then(|model| model.input));
    if let Some(other) = earlier.filter(|other| *other != own) {
        bail!(
            "{} belongs to {other}, and the files of {own} would take its place. Give each its \
             own folder, or remove that model",
            path.display()
        );
    }
    Ok(())
}

/// Whether `name` is one that we give to sources of the recording `stem`. A model can come from
/// anywhere, so no other file that it lists is ever removed.
fn is_source(name: &str, stem: &str) -> bool {
    let test = || {
        let rest = name.strip_prefix(stem)?.strip_prefix("_source")?;
        let (middle, extension) = rest.split_once('.')?;
        Format::named(extension)?;
        Some(middle == "s" || middle.strip_prefix('_')?.parse::<u32>().is_ok())
    };
    test() == Some(true)
}

impl Plan {
    /// Where the model of cleaned copies goes if the sources beside them come from another fit.
    fn second_model_path(&self, stem: &str) -> Option<PathBuf> {
        self.model_path(&format!("{stem}_clean"))
    }

    /// The files that `earlier` lists, that are still there and that are not among `names`.
    fn left_of(&self, earlier: &Model, stem: &str, names: &[String]) -> Vec<String> {
        let is_ours = |name: &&String| {
            is_source(name, stem) || name.contains("_clean.") && !name.contains('/')
        };
        let is_left = |name: &&String| {
            let path = self.destination.file(name);
            !names.contains(name) && path.is_some_and(|path| path.is_file())
        };
        let listed = earlier.outputs.iter();
        listed.filter(is_ours).filter(is_left).cloned().collect()
    }

    /// The files of a run: `sinks`, which have `names`, and in a folder the `model` that lists
    /// them. New sources supersede earlier ones. Any other file keeps the model that made it.
    pub(super) fn with_model(
        &self,
        mut sinks: Vec<Sink>,
        mut names: Vec<String>,
        files: &Files,
        model: &Model,
    ) -> Result<(Outputs, Option<Finding>)> {
        let stem = files[0].stem();
        let Some(mut path) = self.model_path(&stem) else {
            return Ok((Outputs::new(&self.destination, sinks), None));
        };
        let mut save = |path: &Path, model: &Model, outputs: Vec<String>| {
            let sink = self.guard.create(path)?;
            let listing = Model {
                input: Some(files[0].name()),
                outputs,
                ..model.clone()
            };
            sink.write(&listing.to_json()).map(|()| sinks.push(sink))
        };
        let (are_sources, second) = (is_source(&names[0], &stem), self.second_model_path(&stem));
        let mut stale = Vec::new();
        if let Some(second) = second.as_ref().filter(|path| !are_sources && path.exists()) {
            check_owner(second, files)?;
            path.clone_from(second);
        } else if let Some(earlier) = read(&path) {
            let mut left = self.left_of(&earlier, &stem, &names);
            // A model that does not name its input may be that of another with the same stem.
            let extension = |name: &str| Path::new(name).extension().map(ToOwned::to_owned);
            let is_superseded = |name: &mut String| {
                are_sources
                    && is_source(name, &stem)
                    && (earlier.input.is_some() || extension(name) == extension(&names[0]))
            };
            let superseded = left.extract_if(.., is_superseded);
            stale.extend(superseded.filter_map(|name| self.destination.file(&name)));
            stale.retain(|path| !self.guard.is_input(path));
            let siblings = stale.iter().flat_map(|path| Format::siblings_of(path));
            stale.extend(Vec::from_iter(siblings.filter(|path| path.is_file())));
            match second.filter(|_| !left.is_empty() && earlier.kind != model.kind) {
                Some(second) if are_sources => save(&second, &earlier, left)?,
                Some(second) => path = second,
                None => drop(names.splice(0..0, left)),
            }
        }
        save(&path, model, names)?;
        let files = Vec::from_iter(stale.iter().map(|path| path.display().to_string()));
        let note = (!files.is_empty()).then_some(Finding::RemovedOutputs { files });
        let outputs = Outputs::new(&self.destination, sinks);
        Ok((Outputs { stale, ..outputs }, note))
    }
}
