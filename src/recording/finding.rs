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
    /// The number that the finding is about, if later steps need it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
}

impl Finding {
    pub fn note(code: &str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Note,
            code: code.to_owned(),
            message: message.into(),
            sources: Vec::new(),
            frames: Vec::new(),
            value: None,
        }
    }

    pub fn warning(code: &str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            ..Self::note(code, message)
        }
    }

    pub fn with_value(self, value: f64) -> Self {
        Self {
            value: Some(value),
            ..self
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
