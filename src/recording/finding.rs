//! Things that a user should be told, as data: only `cli` prints.

use serde::{Deserialize, Serialize};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A decision taken for the user, such as a channel left out.
    Note,
    /// A reason to doubt the result. `--strict` exits with status 3 on any.
    Warning,
}

/// A note or a warning about a recording or a fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    /// A stable name in snake case, for scripts.
    pub code: String,
    pub message: String,
    /// The sources concerned, counted from 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<usize>,
    /// The frames concerned, in order and counted from 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<u64>,
}

impl Finding {
    pub fn note(code: &str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Note,
            code: code.to_owned(),
            message: message.into(),
            sources: Vec::new(),
            frames: Vec::new(),
        }
    }

    pub fn warning(code: &str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::note(code, message)
        }
    }

    /// The same finding, with the name of the recording that it concerns.
    pub fn of(self, name: &str) -> Self {
        Self {
            message: format!("{name}: {}", self.message),
            ..self
        }
    }

    /// The same finding, about the sources at these indices (from 0).
    pub fn about(self, indices: &[usize]) -> Self {
        Self {
            sources: indices.iter().map(|index| index + 1).collect(),
            ..self
        }
    }
}

/// Items for a message, as "a, b and c". A long list is cut short.
pub fn list(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const MOST: usize = 12;
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST + 1 {
        let more = items.split_off(MOST).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// The code of the note that lists the frames left out of a fit.
pub const GLITCHES: &str = "glitches";

/// The positions of the frames that `findings` name as glitches.
pub fn glitches(findings: &[Finding]) -> &[u64] {
    let note = findings.iter().find(|note| note.code == GLITCHES);
    note.map_or(&[], |note| &note.frames)
}

/// `count` and `noun`, in the plural unless there is one.
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
