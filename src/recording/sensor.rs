//! What a channel measures and where, as its file states or its label suggests.

use nalgebra::{DVector, Vector3};
use serde::{Deserialize, Serialize};

use super::{Channel, Description, Role, electrodes};

/// What a channel measures, under MNE's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChannelType {
    Eeg,
    Eog,
    Ecg,
    Emg,
    /// Depth electrodes.
    Seeg,
    Ecog,
    /// A magnetometer, or an axial gradiometer.
    Mag,
    /// A planar gradiometer.
    Grad,
    /// An MEG sensor away from the head, which hears only the room.
    RefMeg,
    Resp,
    /// Triggers.
    Stim,
    Misc,
}

impl ChannelType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Eeg => "eeg",
            Self::Eog => "eog",
            Self::Ecg => "ecg",
            Self::Emg => "emg",
            Self::Seeg => "seeg",
            Self::Ecog => "ecog",
            Self::Mag => "mag",
            Self::Grad => "grad",
            Self::RefMeg => "ref_meg",
            Self::Resp => "resp",
            Self::Stim => "stim",
            Self::Misc => "misc",
        }
    }

    /// Whether it measures a voltage.
    pub fn is_electric(self) -> bool {
        use ChannelType::*;
        matches!(self, Eeg | Eog | Ecg | Emg | Seeg | Ecog)
    }

    /// Whether it measures the brain.
    pub fn is_neural(self) -> bool {
        use ChannelType::*;
        matches!(self, Eeg | Seeg | Ecog | Mag | Grad)
    }

    /// The type that a word of `label` names, as in `ECG II`, `EOG1` or `VEOGu`.
    pub fn named_in(label: &str) -> Option<Self> {
        let label = label.to_ascii_uppercase();
        let words = label.split(|letter: char| !letter.is_ascii_alphabetic());
        let types = words.filter_map(|word| {
            Some(match word {
                _ if word.contains("EOG") => Self::Eog,
                "ECOG" => Self::Ecog,
                "SEEG" => Self::Seeg,
                _ if word.contains("ECG") || word.contains("EKG") => Self::Ecg,
                _ if word.contains("EMG") => Self::Emg,
                "EEG" => Self::Eeg,
                "LOC" | "ROC" => Self::Eog,
                "STIM" => Self::Stim,
                "MISC" => Self::Misc,
                _ => return None,
            })
        });
        // Clinical systems put `EEG` before every lead of the amplifier, as in `EEG EKG1-REF`.
        types.min_by_key(|&kind| kind == Self::Eeg)
    }
}

/// What a file or a montage states about a channel. [`Channel`]'s methods fill in from the label.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sensor {
    pub kind: Option<ChannelType>,
    /// From the middle of the head in metres: x to the right, y to the front and z up.
    pub position: Option<Vector3<f64>>,
    /// Marked as faulty.
    pub bad: bool,
    pub coil: Option<Coil>,
}

/// An MEG sensor as FIF describes it, which MNE needs back with a decomposition.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coil {
    /// FIF's code for its make and its grade of compensation.
    pub code: i32,
    /// Its centre and its three axes, in the frame of the device.
    pub frame: [f32; 12],
}

impl Channel {
    /// What it measures, as the file states or else as the label suggests.
    pub fn kind(&self) -> ChannelType {
        let by_label = || match self.role {
            Role::Marker => Some(ChannelType::Stim),
            Role::Time | Role::Index | Role::Text | Role::Empty => None,
            _ => ChannelType::named_in(&self.name)
                .or_else(|| electrodes::standard(&self.name).map(|_| ChannelType::Eeg)),
        };
        let kind = self.sensor.kind.or_else(by_label);
        kind.unwrap_or(ChannelType::Misc)
    }

    /// Where it is, as in [`Sensor::position`]. An electrode with a standard name and no stated
    /// position is on a sphere the size of a head.
    pub fn position(&self) -> Option<Vector3<f64>> {
        self.sensor.position.or_else(|| {
            let on_sphere = electrodes::standard(&self.name)?;
            (self.kind() == ChannelType::Eeg).then_some(on_sphere * electrodes::HEAD_RADIUS)
        })
    }

    /// Its position on the unit sphere.
    pub fn direction(&self) -> Option<Vector3<f64>> {
        self.position()?.try_normalize(0.0)
    }

    /// The volts in one of its units, if it holds a voltage. Electrodes that state no unit are
    /// taken to be in microvolts, as EEGLAB and BrainVision take them.
    pub fn volts(&self) -> Option<f64> {
        match self.unit.as_deref() {
            None => self.kind().is_electric().then_some(1e-6),
            Some(unit) => match &*unit.to_lowercase() {
                "v" | "volt" | "volts" => Some(1.0),
                "mv" => Some(1e-3),
                "µv" | "μv" | "uv" | "microvolt" | "microvolts" => Some(1e-6),
                "nv" => Some(1e-9),
                _ => None,
            },
        }
    }
}

/// What each of `channels` is multiplied by to be in one unit: that of the first with a voltage.
pub fn common_unit<'a>(channels: impl IntoIterator<Item = &'a Channel>) -> DVector<f64> {
    let mut first = None;
    let factor = |channel: &Channel| {
        let volts = channel.volts();
        volts.map_or(1.0, |volts| volts / *first.get_or_insert(volts))
    };
    DVector::from_vec(channels.into_iter().map(factor).collect())
}

impl Description {
    /// Why a fit leaves out each signal, unless it is asked for.
    pub fn set_aside(&self) -> Vec<Option<&'static str>> {
        let is_neural = |channel: &Channel| channel.kind().is_neural() && !channel.sensor.bad;
        let has_brain = self.channels.iter().any(is_neural);
        let reason = |channel: &Channel| match channel.sensor.kind {
            _ if channel.sensor.bad => Some("marked bad"),
            Some(ChannelType::RefMeg) if has_brain => Some("reference sensor"),
            Some(ChannelType::Misc | ChannelType::Resp) if has_brain => Some("auxiliary"),
            _ => None,
        };
        self.channels.iter().map(reason).collect()
    }

    /// The channels that a fit takes by default.
    pub fn fitted(&self) -> Vec<usize> {
        let aside = self.set_aside();
        let is_fitted = |&at: &usize| self.channels[at].role == Role::Signal && aside[at].is_none();
        (0..self.channels.len()).filter(is_fitted).collect()
    }
}
