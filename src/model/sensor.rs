//! What a model keeps of its channels beside their names, for scalp maps and other tools.

use serde::{Deserialize, Serialize};

use super::Model;
use crate::recording::{Channel, ChannelType, Coil, Role, Sensor};

/// What was stated of one channel, by its file or a montage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stated {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<ChannelType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<[f64; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coil: Option<Coil>,
}

impl Model {
    /// Records what is stated of the `channels` that it reads, if anything is.
    pub(crate) fn describe<'a>(&mut self, channels: impl Iterator<Item = &'a Channel>) {
        let stated = channels.map(|channel| Stated {
            kind: channel.sensor.kind,
            unit: channel.unit.clone(),
            position: channel.sensor.position.map(Into::into),
            coil: channel.sensor.coil,
        });
        self.sensors = stated.collect();
        if self.sensors.iter().all(|own| *own == Stated::default()) {
            self.sensors.clear();
        }
    }

    /// The channels that it reads.
    pub(crate) fn described(&self) -> Vec<Channel> {
        let channel = |(index, name): (usize, &String)| {
            let stated = self.sensors.get(index).cloned().unwrap_or_default();
            Channel {
                name: name.clone(),
                role: Role::Signal,
                unit: stated.unit,
                sample_rate: self.sample_rate,
                sensor: Sensor {
                    kind: stated.kind,
                    position: stated.position.map(Into::into),
                    bad: false,
                    coil: stated.coil,
                },
            }
        };
        self.channels.iter().enumerate().map(channel).collect()
    }
}
