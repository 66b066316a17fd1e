//! What a source of an EEG recording is, and the record of a cleaning.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::wording::{counted, list};

/// What a source of an EEG recording comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    /// The cortex.
    Brain,
    /// Blinks and glances.
    Eye,
    /// The jaw, the neck or the forehead.
    Muscle,
    /// The heartbeat.
    Heart,
    /// Mains hum.
    Line,
    /// The noise of one electrode.
    Channel,
    /// None of those.
    Other,
}

impl Label {
    /// Every label.
    pub const ALL: [Self; 7] = {
        use Label::*;
        [Brain, Eye, Muscle, Heart, Line, Channel, Other]
    };

    /// Its name in files and on the command line.
    pub fn name(self) -> &'static str {
        [
            "brain", "eye", "muscle", "heart", "line", "channel", "other",
        ][self as usize]
    }

    /// Whether an automatic cleaning takes it out.
    pub fn is_artefact(self) -> bool {
        !matches!(self, Self::Brain | Self::Other)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// What to take out of a recording. Sources are indices, from 0. JSON holds their numbers, from 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// Take out whatever is recognised as an artefact.
    pub automatic: bool,
    /// Take out these sources.
    #[serde(with = "numbered")]
    pub remove: Vec<usize>,
    /// Take out these kinds of artefact. Only the heart and hum can be found without electrodes.
    pub labels: Vec<Label>,
    /// Take out the sources that follow these channels, such as `Fp1` or `EOG,ECG`. The channels
    /// need not be part of the fit, nor have its sample rate.
    pub like: Option<String>,
    /// Take out all sources but these, whole.
    #[serde(with = "numbered")]
    pub keep: Option<Vec<usize>>,
    /// Subtract the whole of each source, and not just what stands above its background.
    pub whole: bool,
}

impl Choice {
    /// Whether it asks for what has this `label`.
    pub(crate) fn wants(&self, label: Label) -> bool {
        self.labels.contains(&label) || self.automatic && label.is_artefact()
    }
}

/// What a cleaning was asked, and what it did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    /// What was asked.
    pub choice: Choice,
    /// The sources that were taken out, in order.
    pub removed: Vec<Removal>,
    /// What was done to the channels themselves.
    pub treatments: Vec<Treatment>,
    /// For EEG, how much each channel changed.
    pub change: Vec<Change>,
}

impl Provenance {
    /// The sources that went as the fit gave them, so that what is blended into them went too.
    pub(crate) fn taken_as_fitted(&self) -> Vec<usize> {
        let is_as_fitted =
            |removal: &&Removal| removal.whole || !removal.label.is_some_and(Label::is_artefact);
        self.removed
            .iter()
            .filter(is_as_fitted)
            .map(|removal| removal.source)
            .collect()
    }
}

/// One source that was taken out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Removal {
    /// Its index. JSON holds its number, from 1.
    #[serde(with = "numbered")]
    pub source: usize,
    /// What it is, in EEG.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    /// Those channels of [`Choice::like`] that it follows.
    pub follows: Vec<Followed>,
    /// Whether all of it went, and not just its artefact.
    pub whole: bool,
}

/// A channel that a source follows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Followed {
    /// Its name.
    pub channel: String,
    /// Its correlation with the source.
    pub correlation: f64,
}

/// Something that was taken out of the channels, and belongs to no one source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "treatment", rename_all = "lowercase")]
pub enum Treatment {
    /// Mains hum.
    Line {
        /// The frequency of each harmonic.
        hertz: Vec<f64>,
    },
    /// Bursts of muscle activity.
    Muscle {
        /// The share of the time that has them.
        share: f64,
    },
    /// What is locked to the heartbeat.
    Heart {
        /// The channel or the source that timed the beats.
        timed_by: String,
        /// How many there were.
        beats: usize,
    },
    /// A dead electrode was interpolated from the others.
    Repair {
        /// Its name.
        channel: String,
    },
}

impl Treatment {
    /// The kind of artefact that it takes out.
    pub fn label(&self) -> Label {
        match self {
            Self::Line { .. } => Label::Line,
            Self::Muscle { .. } => Label::Muscle,
            Self::Heart { .. } => Label::Heart,
            Self::Repair { .. } => Label::Channel,
        }
    }
}

impl fmt::Display for Treatment {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line { hertz } => write!(to, "removed mains hum at {} Hz", list(hertz)),
            Self::Muscle { share } => {
                let percent = (100.0 * share).max(0.1);
                write!(to, "removed bursts of muscle, in {percent:.1}% of the time")
            }
            Self::Heart { timed_by, beats } => {
                let beats = counted(beats, "heartbeat");
                write!(to, "removed what is locked to {beats}, timed by {timed_by}")
            }
            Self::Repair { channel } => write!(
                to,
                "repaired {channel}, which was dead, from its neighbours"
            ),
        }
    }
}

/// The RMS of what one channel lost, as a share of what it had, in each band.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// Its name.
    pub channel: String,
    /// One for each of [`Self::BANDS`].
    pub bands: [f64; 5],
}

impl Change {
    /// The name of each band, and the frequency at which it starts.
    pub const BANDS: [(&str, f64); 5] = [
        ("delta", 0.5),
        ("theta", 4.0),
        ("alpha", 8.0),
        ("beta", 13.0),
        ("gamma", 30.0),
    ];
}

/// Indices of sources, which files hold as numbers from 1.
mod numbered {
    use super::*;

    pub trait Indices: Sized {
        fn shifted(&self, by: isize) -> Self;
    }

    impl Indices for usize {
        fn shifted(&self, by: isize) -> Self {
            self.saturating_add_signed(by)
        }
    }

    impl<T: Indices> Indices for Vec<T> {
        fn shifted(&self, by: isize) -> Self {
            self.iter().map(|index| index.shifted(by)).collect()
        }
    }

    impl<T: Indices> Indices for Option<T> {
        fn shifted(&self, by: isize) -> Self {
            self.as_ref().map(|index| index.shifted(by))
        }
    }

    pub fn serialize<T, S>(indices: &T, serializer: S) -> Result<S::Ok, S::Error>
    where
        T: Indices + Serialize,
        S: Serializer,
    {
        indices.shifted(1).serialize(serializer)
    }

    pub fn deserialize<'a, T, D>(deserializer: D) -> Result<T, D::Error>
    where
        T: Indices + Deserialize<'a>,
        D: Deserializer<'a>,
    {
        T::deserialize(deserializer).map(|numbers| numbers.shifted(-1))
    }
}
