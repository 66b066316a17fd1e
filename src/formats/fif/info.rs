//! The measurement info and the annotations of a FIF file, read and written.

use std::io;

use itertools::izip;
use nalgebra::{Matrix3, Vector3};

use super::tags::{self, Chain, FLOAT, Tags, block, kind};
use crate::formats::invalid;
use crate::formats::pcm::scaled;
use crate::formats::window::{Window, damaged};
use crate::recording::{Channel, ChannelType, Coil, Event, Sensor};

const CH_INFO_STRUCT: i32 = 30;
/// The bytes that a channel's struct has for its name, which ends in a zero.
const NAME_BYTES: usize = 16;

const VOLT: i32 = 107;
const TESLA: i32 = 112;
const TESLA_A_METRE: i32 = 201;
const UNITS: [(i32, &str); 5] = [
    (VOLT, "V"),
    (TESLA, "T"),
    (TESLA_A_METRE, "T/m"),
    (1, "m"),
    (3, "s"),
];

/// Each type's kind, and the coil that it has unless another is known.
const TYPES: [(ChannelType, i32, i32); 12] = [
    (ChannelType::Mag, 1, 2000),
    (ChannelType::Grad, 1, 3012),
    (ChannelType::Eeg, 2, 1),
    (ChannelType::Stim, 3, 0),
    (ChannelType::Eog, 202, 0),
    (ChannelType::RefMeg, 301, 2000),
    (ChannelType::Emg, 302, 0),
    (ChannelType::Ecg, 402, 0),
    (ChannelType::Misc, 502, 0),
    (ChannelType::Resp, 602, 0),
    (ChannelType::Seeg, 802, 1),
    (ChannelType::Ecog, 902, 1),
];

pub struct Info {
    pub rate: f64,
    pub channels: Vec<Channel>,
    pub gains: Vec<f64>,
}

impl Info {
    pub fn read(chain: &Chain, file: &mut Window) -> io::Result<Self> {
        let rate = chain
            .find(block::MEAS_INFO, kind::SFREQ)
            .ok_or_else(super::not_raw)?;
        let rate = rate.number(file)?;
        let structs = Vec::from_iter(chain.all(block::MEAS_INFO, kind::CH_INFO));
        scaled::channel_count(structs.len() as f64)?;
        let stated = chain
            .find(block::MEAS_INFO, kind::NCHAN)
            .ok_or_else(super::not_raw)?;
        if stated.number(file)? != structs.len() as f64 {
            return Err(damaged(
                stated.start,
                "it does not describe as many channels as it states",
            ));
        }
        let mut long_names = chain.all(block::CH_INFO, kind::CH_NAME);
        let bad = chain.find(block::BAD_CHANNELS, kind::CH_NAME_LIST);
        let bad = bad.map_or(Ok(Vec::new()), |tag| tag.names(file))?;
        let bad = std::collections::HashSet::<String>::from_iter(bad);
        let (turn, shift) = device_to_head(chain, file)?;
        let (mut channels, mut gains) = (Vec::new(), Vec::new());
        for tag in structs {
            if tag.size != 96 {
                return Err(damaged(
                    tag.start,
                    "a channel's description has the wrong size",
                ));
            }
            let words: [_; 24] = file.words(tag.place().start)?;
            let (int, float) = (
                |at: usize| i32::from_be_bytes(words[at]),
                |at: usize| f32::from_be_bytes(words[at]),
            );
            let short = tags::text(words[20..].as_flattened());
            let name = long_names
                .next()
                .map_or(Ok(short.clone()), |tag| tag.text(file))?;
            let kind = match (int(2), int(18)) {
                (1, TESLA_A_METRE) => ChannelType::Grad,
                // Electrodes for deep brain stimulation.
                (803, _) => ChannelType::Seeg,
                (code, _) => {
                    (TYPES.iter().find(|own| own.1 == code)).map_or(ChannelType::Misc, |own| own.0)
                }
            };
            let frame: [f32; 12] = std::array::from_fn(|at| float(6 + at));
            let is_coil = [1, 301].contains(&int(2)) && frame.iter().all(|value| value.is_finite());
            let at = Vector3::new(frame[0], frame[1], frame[2]).cast::<f64>();
            let at = Some(at).filter(|at| at.norm().is_normal() && (is_coil || kind.is_electric()));
            let sensor = Sensor {
                kind: Some(kind),
                position: at.map(|at| if is_coil { turn * at + shift } else { at }),
                bad: bad.contains(&name) || bad.contains(&short),
                coil: is_coil.then_some(Coil {
                    code: int(5),
                    frame,
                }),
            };
            let unit = UNITS
                .iter()
                .find(|unit| unit.0 == int(18) && kind != ChannelType::Stim);
            channels.push(scaled::channel(
                name,
                unit.map(|unit| unit.1.to_owned()),
                sensor,
                kind,
            ));
            gains.push(f64::from(float(3)) * f64::from(float(4)));
        }
        Ok(Self {
            rate,
            channels,
            gains,
        })
    }
}

/// The rotation and the shift from the frame of the MEG device to that of the head.
fn device_to_head(chain: &Chain, file: &mut Window) -> io::Result<(Matrix3<f64>, Vector3<f64>)> {
    let all =
        [block::MEAS_INFO, block::HPI_RESULT].map(|block| chain.all(block, kind::COORD_TRANS));
    for tag in all.into_iter().flatten().filter(|tag| tag.size == 104) {
        let [from, to, rest @ ..]: [_; 14] = file.words(tag.place().start)?;
        let rest = rest.map(|word| f64::from(f32::from_be_bytes(word)));
        if [from, to].map(i32::from_be_bytes) == [1, 4]
            && rest.iter().all(|value| value.is_finite())
        {
            return Ok((
                Matrix3::from_row_slice(&rest[..9]),
                Vector3::from_row_slice(&rest[9..]),
            ));
        }
    }
    Ok((Matrix3::identity(), Vector3::zeros()))
}

/// The Unix time that the times in `block` count from.
pub fn date(chain: &Chain, file: &mut Window, block: i32) -> io::Result<Option<f64>> {
    let parts = chain
        .find(block, kind::MEAS_DATE)
        .map(|tag| tag.numbers(file));
    Ok(match parts.transpose()?.as_deref() {
        Some(&[seconds]) => Some(seconds),
        Some(&[seconds, micro]) if micro < 1e6 => Some(seconds + micro / 1e6),
        _ => None,
    })
}

/// When the measurement began. A file that states no date has it in the measurement's ID, after
/// the version and two words for the machine.
pub fn start(chain: &Chain, file: &mut Window) -> io::Result<Option<f64>> {
    let ids = [
        (block::MEAS_INFO, kind::PARENT_BLOCK_ID),
        (block::MEAS, kind::BLOCK_ID),
    ];
    let id = ids
        .into_iter()
        .find_map(|(block, kind)| chain.find(block, kind));
    match (date(chain, file, block::MEAS_INFO)?, id) {
        (None, Some(id)) if id.size >= 16 => {
            let [.., seconds] = file.words::<4>(id.place().start)?;
            Ok(Some(i32::from_be_bytes(seconds).into()))
        }
        (stated, _) => Ok(stated),
    }
}

/// MNE's annotations, in a recording whose first sample is `delay` seconds into the measurement.
pub fn annotations(chain: &Chain, file: &mut Window, delay: f64) -> io::Result<Vec<Event>> {
    let found =
        [kind::ONSETS, kind::ENDS, kind::COMMENT].map(|kind| chain.find(block::ANNOTATIONS, kind));
    let [Some(onsets), Some(ends), Some(texts)] = found else {
        return Ok(Vec::new());
    };
    let origin = match (
        date(chain, file, block::MEAS_INFO)?,
        date(chain, file, block::ANNOTATIONS)?,
    ) {
        (Some(measured), Some(annotated)) => delay + (measured - annotated),
        (Some(_), None) => 0.0,
        (None, _) => delay,
    };
    let all = izip!(
        onsets.numbers(file)?,
        ends.numbers(file)?,
        texts.names(file)?
    );
    let event = |(onset, end, text): (f64, f64, _)| Event {
        onset: onset - origin,
        duration: (end - onset).max(0.0),
        text,
    };
    Ok(all.map(event).collect())
}

/// The value in SI units of one unit of `channel`, and FIF's code for that unit.
pub fn si_unit(channel: &Channel) -> (f64, i32) {
    let unit = channel.unit.as_deref().unwrap_or_default();
    let magnetic = [("", 1.0), ("µ", 1e-6), ("p", 1e-12), ("f", 1e-15)].into_iter();
    let mut magnetic = magnetic.filter_map(|(prefix, factor)| match unit.strip_prefix(prefix)? {
        "T" => Some((factor, TESLA)),
        "T/m" => Some((factor, TESLA_A_METRE)),
        "T/cm" => Some((100.0 * factor, TESLA_A_METRE)),
        _ => None,
    });
    let electric = channel.volts().map(|factor| (factor, VOLT));
    electric.or_else(|| magnetic.next()).unwrap_or((1.0, -1))
}

impl Tags {
    /// The block that describes `channels`, whose stored numbers are in SI units.
    pub fn info(&mut self, channels: &[Channel], rate: f64) -> &mut Self {
        self.open(block::MEAS_INFO)
            .int(kind::NCHAN, channels.len() as i32);
        self.put(kind::SFREQ, FLOAT, &(rate as f32).to_be_bytes());
        let is_long =
            |channel: &Channel| channel.name.len() >= NAME_BYTES || !channel.name.is_ascii();
        for (channel, number) in channels.iter().zip(1..) {
            let (_, code, usual_coil) = *TYPES
                .iter()
                .find(|own| own.0 == channel.kind())
                .expect("all are listed");
            let coil = channel.sensor.coil.unwrap_or_else(|| {
                let at = channel.position();
                let axis = |axis: usize| {
                    at.map_or(f32::NAN, |at| at.get(axis).map_or(0.0, |&at| at as f32))
                };
                Coil {
                    code: usual_coil,
                    frame: std::array::from_fn(axis),
                }
            });
            let mut bytes = [number, number, code].map(i32::to_be_bytes).concat();
            bytes.extend(
                [
                    1f32.to_be_bytes(),
                    1f32.to_be_bytes(),
                    coil.code.to_be_bytes(),
                ]
                .concat(),
            );
            bytes.extend(coil.frame.map(f32::to_be_bytes).concat());
            bytes.extend([si_unit(channel).1, 0].map(i32::to_be_bytes).concat());
            // A long name follows in a block of its own, and replaces this one.
            let name = if is_long(channel) {
                format!("#{number}")
            } else {
                channel.name.clone()
            };
            bytes.extend(format!("{name:\0<NAME_BYTES$}").bytes());
            self.put(kind::CH_INFO, CH_INFO_STRUCT, &bytes);
        }
        if channels.iter().any(is_long) {
            for channel in channels {
                self.open(block::CH_INFO)
                    .text(kind::CH_NAME, &channel.name)
                    .close(block::CH_INFO);
            }
        }
        self.close(block::MEAS_INFO)
    }

    /// The block of `events`, with times from the start of the measurement.
    pub fn annotations(&mut self, events: &[Event]) -> &mut Self {
        if events.is_empty() {
            return self;
        }
        self.open(block::ANNOTATIONS);
        for (kind, share) in [(kind::ONSETS, 0.0), (kind::ENDS, 1.0)] {
            let times = events
                .iter()
                .map(|event| event.onset + share * event.duration);
            self.put(
                kind,
                tags::DOUBLE,
                &Vec::from_iter(times.flat_map(f64::to_be_bytes)),
            );
        }
        let texts = Vec::from_iter(
            events
                .iter()
                .map(|event| event.text.replace(':', tags::COLON)),
        );
        self.text(kind::COMMENT, &texts.join(":"))
            .close(block::ANNOTATIONS)
    }
}

/// Refuses a file that goes on with other channels or another rate than its `first`.
pub fn check_alike(first: &Info, later: &Info) -> io::Result<()> {
    let names = |info: &Info| Vec::from_iter(info.channels.iter().map(|own| own.name.clone()));
    if (first.rate, &first.gains, names(first)) != (later.rate, &later.gains, names(later)) {
        return Err(invalid(
            "its channels or its rate are not those of the first file",
        ));
    }
    Ok(())
}
