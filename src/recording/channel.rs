//! What a recording holds, as far as its header and first rows tell.

use serde::Serialize;

use super::Sensor;

/// What a channel is for. Only signals are fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Signal,
    Time,
    /// A row number or a sample counter.
    Index,
    /// Event codes, a trigger or a status word.
    Marker,
    Text,
    /// A column with no values, as far as can be seen.
    Empty,
    /// A signal that is not sampled at the recording's rate.
    OtherRate,
}

impl Role {
    /// A word or two for people, to say why a channel is not fitted.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Signal => "signal",
            Self::Time => "time",
            Self::Index => "index",
            Self::Marker => "marker",
            Self::Text => "text",
            Self::Empty => "empty",
            Self::OtherRate => "another rate",
        }
    }
}

/// One column of a table, or one signal of an audio or EDF file.
#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    /// The file's name for it, or `channel_N` by position.
    pub name: String,
    pub role: Role,
    pub unit: Option<String>,
    pub sample_rate: Option<f64>,
    pub sensor: Sensor,
}

/// The channels of a recording in file order, and what they share.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub channels: Vec<Channel>,
    /// Whether the names come from the file, and so can be matched against a model's.
    pub named: bool,
    /// Whether the samples are sound, with full scale at ±1.
    pub audio: bool,
    pub sample_rate: Option<f64>,
    /// The length, where it is known before reading.
    pub frames: Option<u64>,
}

impl Description {
    /// Whether it is sound, and not a slow signal such as EEG that is only stored as audio.
    pub fn is_sound(&self) -> bool {
        // Telephones sample at twice this, and few body signals at more than half.
        const SLOWEST_SOUND: f64 = 4000.0;
        self.audio && self.sample_rate.is_none_or(|rate| rate >= SLOWEST_SOUND)
    }
}
