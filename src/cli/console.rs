//! Standard error: notes, warnings, errors and the progress bar.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::advice::{advised, explained};
use crate::recording::{Finding, Progress, Severity};
use crate::report::text::printable;

/// Work shorter than this draws no bar.
const PATIENCE: Duration = Duration::from_millis(400);

/// Everything that `ica` says to a person.
pub struct Console {
    quiet: bool,
    animate: bool,
    started: Instant,
    bar: OnceLock<ProgressBar>,
    /// The recording of a batch that notes and warnings are now about.
    subject: Mutex<Option<String>>,
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        Self {
            quiet,
            animate: !quiet && std::io::stderr().is_terminal(),
            started: Instant::now(),
            bar: OnceLock::new(),
            subject: Mutex::default(),
        }
    }

    /// Prints lines that `--quiet` leaves out.
    pub fn say(&self, text: &str) {
        if !self.quiet {
            self.print(text);
        }
    }

    /// Puts `name` in front of later notes and warnings.
    pub fn turn_to(&self, name: String) {
        *self.subject.lock().expect("printing does not panic") = Some(name);
    }

    /// Prints a note or a warning.
    pub fn tell(&self, finding: &Finding) {
        let subject = self
            .subject
            .lock()
            .expect("printing does not panic")
            .clone();
        let finding = advised(&subject.map_or(finding.clone(), |name| finding.clone().of(&name)));
        match finding.severity {
            Severity::Note => self.say(&format!("note: {}", finding.message)),
            Severity::Warning => self.print(&format!("warning: {}", finding.message)),
        }
    }

    pub fn error(&self, error: &anyhow::Error) {
        self.print(&format!("error: {}", explained(error)));
    }

    fn print(&self, text: &str) {
        self.clear();
        let line = printable(text.trim_end(), true) + "\n";
        // With standard error closed there is nobody left to tell.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    /// Takes the progress bar off the screen until the next report.
    pub fn clear(&self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
    }
}

impl Progress for Console {
    fn report(&self, stage: &'static str, done: u64, total: Option<u64>) {
        if !self.animate || self.started.elapsed() < PATIENCE {
            return;
        }
        let bar = self.bar.get_or_init(ProgressBar::no_length);
        if bar.is_finished() || bar.message() != stage {
            let template = match total {
                Some(_) => "{msg} {wide_bar} {percent:>3}% {eta}",
                None => "{msg} {spinner} {human_pos}",
            };
            bar.reset();
            bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
            bar.set_message(stage);
        }
        bar.set_length(total.unwrap_or(u64::MAX));
        bar.set_position(done);
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.clear();
    }
}
