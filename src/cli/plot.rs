//! Showing a figure: in a file that `--plot` names, or on the terminal.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;

use super::UsageError;
use super::console::Console;
use super::output::Guard;
use crate::report::plot::Figure;

const SIZE: (u32, u32) = (900, 420);
/// A plot on a terminal is no wider than this, to keep its proportions.
const WIDEST: usize = 110;

#[derive(Args)]
pub struct PlotArgs {
    /// Also draw the result in an .svg or .png file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    /// Replace the plot if it exists
    #[arg(short, long, hide_short_help = true)]
    force: bool,
}

impl PlotArgs {
    pub fn is_wanted(&self) -> bool {
        self.plot.is_some()
    }

    /// Checks the plot's name before any work is done. `inputs` are never replaced.
    pub fn check<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Guard> {
        let guard = Guard::new(self.force, inputs);
        if let Some(path) = &self.plot {
            if !self.is("svg") && !self.is("png") {
                let path = path.display();
                bail!(UsageError(format!(
                    "--plot {path}: end the name in .svg or .png"
                )));
            }
            guard.check(path)?;
        }
        Ok(guard)
    }

    /// Writes the file, if one is wanted.
    pub fn write(&self, guard: &Guard, figure: Option<&Figure>) -> Result<()> {
        if let (Some(path), Some(figure)) = (&self.plot, figure) {
            let sink = guard.create(path)?;
            sink.write(&if self.is("png") {
                figure.png(SIZE)
            } else {
                figure.svg(SIZE).into()
            })?;
            sink.commit()?;
        }
        Ok(())
    }

    /// Names the file that was written.
    pub fn tell(&self, console: &Console) {
        if let Some(path) = &self.plot {
            console.say(&format!("wrote {}", path.display()));
        }
    }

    fn is(&self, kind: &str) -> bool {
        let extension = self.plot.as_ref().and_then(|path| path.extension());
        extension.is_some_and(|extension| extension.eq_ignore_ascii_case(kind))
    }
}

/// `figure` as text that fits the terminal.
pub fn on_terminal(figure: &Figure) -> String {
    let width = terminal_size::terminal_size().map_or(80, |(width, _)| width.0.into());
    let coloured = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    figure.terminal(WIDEST.min(width), coloured)
}
