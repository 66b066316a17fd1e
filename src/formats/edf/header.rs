//! The header of EDF and BDF: fields of ASCII at fixed widths, kept as they were written.

use std::collections::HashSet;
use std::io::{self, Read};
use std::ops::Range;

use crate::formats::{Start, invalid};

/// The most signals in a file. Dense EEG and electrode arrays have 256 to 384.
const MAX_CHANNELS: usize = 4096;

pub const EDF_MAGIC: &[u8; 8] = b"0       ";
pub const BDF_MAGIC: &[u8; 8] = b"\xffBIOSEMI";

/// The length of the header's first part, and of what it holds for each signal.
pub const PART_BYTES: usize = 256;

/// The largest data record. The standard recommends 60 KiB.
const MAX_RECORD_BYTES: usize = 64 << 20;

// The fields of the first part.
const VERSION: Range<usize> = 0..8;
const PATIENT: Range<usize> = 8..88;
const RECORDING: Range<usize> = 88..168;
const START: Range<usize> = 168..184;
const HEADER_BYTES: Range<usize> = 184..192;
const VARIANT: Range<usize> = 192..236;
const RECORDS: Range<usize> = 236..244;
const DURATION: Range<usize> = 244..252;
const SIGNALS: Range<usize> = 252..256;

// The fields of a signal. The file holds one field of every signal, then the next.
const LABEL: Range<usize> = 0..16;
const TRANSDUCER: Range<usize> = 16..96;
const UNIT: Range<usize> = 96..104;
const PHYSICAL: [Range<usize>; 2] = [104..112, 112..120];
const DIGITAL: [Range<usize>; 2] = [120..128, 128..136];
const SAMPLES: Range<usize> = 216..224;
const FIELD_STARTS: [usize; 11] = [0, 16, 96, 104, 112, 120, 128, 136, 216, 224, 256];

/// The transducer of a marker that is written as plain numbers, and so is no status word.
const CODES: &str = "Event codes";

/// The fields of the file, or of one signal.
#[derive(Clone)]
struct Fields([u8; PART_BYTES]);

impl Fields {
    /// Files stray from ASCII into Latin-1, as with `µV`.
    fn text(&self, field: Range<usize>) -> String {
        let text: String = self.0[field].iter().copied().map(char::from).collect();
        text.trim_matches([' ', '\0']).to_owned()
    }

    fn number(&self, field: Range<usize>, name: &str, valid: fn(f64) -> bool) -> io::Result<f64> {
        let text = self.text(field);
        let number = text.replace(',', ".").parse().ok();
        number
            .filter(|&number: &f64| number.abs() < 1e30 && valid(number))
            .ok_or_else(|| damaged(&format!("{name} is \"{text}\"")))
    }

    fn set(&mut self, field: Range<usize>, text: &str) {
        let text = text.replace('°', "deg");
        let ascii = text.chars().map(|character| match character {
            ' '..='~' => character as u8,
            'µ' | 'μ' => b'u',
            '²' => b'2',
            '（' => b'(',
            '）' => b')',
            _ => b'_',
        });
        let padded = ascii.chain(std::iter::repeat(b' '));
        self.0[field]
            .iter_mut()
            .zip(padded)
            .for_each(|(to, from)| *to = from);
    }
}

fn damaged(fault: &str) -> io::Error {
    invalid(format!(
        "the EDF header is damaged: {fault}. Copy or export the file again"
    ))
}

fn is_count(number: f64) -> bool {
    number >= 1.0 && number.fract() == 0.0
}

/// `number` in the eight characters of a field, as exactly as they allow.
pub fn in_field(number: f64) -> String {
    let plain = (0..8).rev().map(|decimals| format!("{number:.decimals$}"));
    let scientific = (0..4).rev().map(|decimals| format!("{number:.decimals$E}"));
    let spellings = [number.to_string()]
        .into_iter()
        .chain(plain)
        .chain(scientific);
    let error = |text: &String| {
        text.parse()
            .map_or(f64::MAX, |read: f64| (read - number).abs())
    };
    let fitting = spellings.filter(|text| text.len() <= 8);
    fitting
        .min_by(|a, b| error(a).total_cmp(&error(b)))
        .unwrap_or_default()
}

/// `names` as labels that fit their field and still differ. A long one keeps both its ends, or
/// else its start and its number.
pub fn labels(names: &[String]) -> Vec<String> {
    let cut = |name: &str, end: &str| {
        let start = name.chars().take(LABEL.len() - 1 - end.chars().count());
        format!("{}~{end}", String::from_iter(start))
    };
    let mut taken = HashSet::new();
    let label = |(name, number): (&String, usize)| {
        let length = name.chars().count();
        if length <= LABEL.len() {
            return name.clone();
        }
        let end = String::from_iter(name.chars().skip(length - LABEL.len() / 2));
        Some(cut(name, &end))
            .filter(|label| taken.insert(label.clone()))
            .unwrap_or_else(|| cut(name, &number.to_string()))
    };
    names.iter().zip(1..).map(label).collect()
}

/// What the header says of one signal.
#[derive(Clone)]
pub struct Signal {
    fields: Fields,
    /// How many samples each record holds.
    pub samples: usize,
    pub physical: [f64; 2],
    pub digital: [f64; 2],
}

impl Signal {
    /// A signal that has yet to be given its ranges.
    pub fn new(label: &str, unit: &str, samples: usize) -> Self {
        let mut signal = Self {
            fields: Fields([b' '; PART_BYTES]),
            samples,
            physical: [0.0; 2],
            digital: [0.0; 2],
        };
        signal.fields.set(LABEL, label);
        // MNE takes any other spelling of these for volts.
        let unit = match unit.to_lowercase().trim_end_matches('s') {
            "uv" | "µv" | "μv" | "microvolt" => "uV",
            "mv" | "millivolt" => "mV",
            "volt" => "V",
            _ => unit,
        };
        signal.fields.set(UNIT, unit);
        signal
    }

    /// A marker that has yet to be given its ranges.
    pub fn marker(label: &str, samples: usize) -> Self {
        let mut signal = Self::new(label, "", samples);
        signal.fields.set(TRANSDUCER, CODES);
        signal
    }

    /// Whether its range holds `extremes`, but for rounding.
    pub fn holds(&self, [low, high]: [f64; 2]) -> bool {
        let (gain, offset) = self.scale();
        let [a, b] = self.digital.map(|digital| gain * digital + offset);
        low >= a.min(b) - gain.abs() / 2.0 && high <= a.max(b) + gain.abs() / 2.0
    }

    fn parse(fields: Fields, position: usize) -> io::Result<Self> {
        let name = format!("signal {position}'s number of samples");
        let mut signal = Self {
            samples: fields.number(SAMPLES, &name, is_count)? as usize,
            fields,
            physical: [0.0; 2],
            digital: [0.0; 2],
        };
        if !signal.is_annotations() {
            let name = format!("a limit of signal {position}'s range");
            let limit = |field| signal.fields.number(field, &name, |_| true);
            let ([a, b], [c, d]) = (PHYSICAL.map(limit), DIGITAL.map(limit));
            (signal.physical, signal.digital) = ([a?, b?], [c?.round(), d?.round()]);
        }
        Ok(signal)
    }

    pub fn with_ranges(mut self, physical: [f64; 2], digital: [f64; 2]) -> Self {
        let fields = PHYSICAL.into_iter().chain(DIGITAL);
        for (field, limit) in fields.zip(physical.into_iter().chain(digital)) {
            self.fields.set(field, &in_field(limit));
        }
        Self {
            physical,
            digital,
            ..self
        }
    }

    pub fn label(&self) -> String {
        self.fields.text(LABEL)
    }

    pub fn unit(&self) -> String {
        // Some write `µV` in UTF-8.
        self.fields.text(UNIT).replace("Âµ", "µ").replace("Î¼", "µ")
    }

    pub fn is_annotations(&self) -> bool {
        let label = &self.fields.0[LABEL];
        label.starts_with(b"EDF Annotations") || label.starts_with(b"BDF Annotations")
    }

    /// The physical value of one digital step, and of digital zero.
    pub fn scale(&self) -> (f64, f64) {
        let span = |[low, high]: [f64; 2]| high - low;
        match span(self.physical) / span(self.digital) {
            gain if gain.is_normal() => (gain, self.physical[0] - gain * self.digital[0]),
            // An empty range marks a signal that was never calibrated.
            _ => (1.0, 0.0),
        }
    }
}

/// The header of a file.
#[derive(Clone)]
pub struct Header {
    fields: Fields,
    /// The size of a sample: 2 bytes in EDF, and 3 in BDF.
    pub width: usize,
    /// The seconds that a record lasts.
    pub duration: f64,
    /// Unknown while a recording is being written.
    pub records: Option<u64>,
    pub signals: Vec<Signal>,
}

/// Whether the first [`PART_BYTES`] of a file that starts with [`EDF_MAGIC`] are a header, and
/// not an aligned table whose first number is zero.
pub fn is_header(start: &[u8]) -> bool {
    let is_start = |time: &[u8]| {
        [2, 5, 10, 13]
            .iter()
            .all(|&at| time[at].is_ascii_punctuation())
    };
    let has_words = start
        .iter()
        .any(|byte| byte.is_ascii_alphabetic() && !b"eEnNa".contains(byte));
    !start.contains(&b'\n') && (has_words || start.get(START).is_some_and(is_start))
}

impl Header {
    /// The header of a recording whose subject is unknown, with no signals yet.
    pub fn anonymous(duration: f64, start: Option<Start>) -> Self {
        let mut fields = Fields([b' '; PART_BYTES]);
        fields.set(PATIENT, "X X X X");
        // Two digits stand for these years, and the first day of them for an unknown one.
        let date = start.and_then(|start| start.date);
        let date = date.filter(|[year, ..]| (1985..2085).contains(year));
        let spelled = date.map_or("X".to_owned(), |[year, month, day]| {
            format!("{day:02}-{}-{year}", Start::MONTHS[month as usize - 1])
        });
        fields.set(RECORDING, &format!("Startdate {spelled} X X X"));
        let [year, month, day] = date.unwrap_or([1985, 1, 1]);
        let second = start.map_or(0, |start| start.second);
        let [a, b, c, d] = [year % 100, second / 3600, second / 60 % 60, second % 60];
        fields.set(
            START,
            &format!("{day:02}.{month:02}.{a:02}{b:02}.{c:02}.{d:02}"),
        );
        fields.set(DURATION, &in_field(duration));
        Self {
            fields,
            width: 0,
            duration,
            records: None,
            signals: Vec::new(),
        }
    }

    /// Makes it that of a continuous EDF+ or BDF+ file, whose last signal has `bytes` of annotations.
    pub fn add_annotations(&mut self, bytes: usize) {
        self.fields.set(VARIANT, "EDF+C");
        let signal = Signal::new("EDF Annotations", "", bytes.div_ceil(self.width));
        let range = super::digital::digital_range(self.width);
        self.signals.push(signal.with_ranges([-1.0, 1.0], range));
    }

    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let mut fill = |bytes: &mut [u8]| {
            input.read_exact(bytes).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => damaged("it is cut short"),
                _ => error,
            })
        };
        let mut fields = Fields([0; PART_BYTES]);
        fill(&mut fields.0)?;
        let count = fields.number(SIGNALS, "the number of signals", is_count)? as usize;
        if count > MAX_CHANNELS {
            return Err(invalid(format!(
                "the header states {count} signals, past the limit of {MAX_CHANNELS} channels"
            )));
        }
        let length = fields.number(HEADER_BYTES, "its length", is_count)?;
        if length != ((count + 1) * PART_BYTES) as f64 {
            return Err(damaged(&format!(
                "{length} bytes are not the length for {count} signals"
            )));
        }
        let mut signals = vec![Fields([0; PART_BYTES]); count];
        let mut bytes = vec![0; count * PART_BYTES];
        fill(&mut bytes)?;
        for field in FIELD_STARTS.windows(2) {
            let cells = bytes[field[0] * count..].chunks_exact(field[1] - field[0]);
            for (signal, cell) in signals.iter_mut().zip(cells) {
                signal.0[field[0]..field[1]].copy_from_slice(cell);
            }
        }
        let signals = signals
            .into_iter()
            .zip(1..)
            .map(|(fields, position)| Signal::parse(fields, position));
        let records = fields.number(RECORDS, "the number of records", |count| count >= -1.0)?;
        let is_duration = |seconds| seconds == 0.0 || seconds > 1e-9;
        let header = Self {
            width: if &fields.0[VERSION] == BDF_MAGIC {
                3
            } else {
                2
            },
            duration: fields.number(DURATION, "the length of a record", is_duration)?,
            // A recorder that was cut off leaves -1, or 0.
            records: (records >= 1.0).then_some(records as u64),
            signals: signals.collect::<io::Result<_>>()?,
            fields,
        };
        let add = |sum: usize, signal: &Signal| sum.saturating_add(signal.samples);
        if header.signals.iter().fold(0, add) > MAX_RECORD_BYTES / header.width {
            return Err(invalid(format!(
                "the header states data records past the limit of {} MiB. Export the file with \
                 shorter records",
                MAX_RECORD_BYTES >> 20
            )));
        }
        Ok(header)
    }

    /// Where each signal's samples are in a record.
    pub fn spans(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let span = |signal: &Signal| {
            let start = end;
            end += signal.samples * self.width;
            start..end
        };
        self.signals.iter().map(span).collect()
    }

    pub fn record_bytes(&self) -> usize {
        self.signals
            .iter()
            .map(|signal| signal.samples * self.width)
            .sum()
    }

    /// Whether signal `index` is BioSemi's, which has the state of the amplifier beside the triggers.
    pub fn is_status_word(&self, index: usize) -> bool {
        let signal = &self.signals[index];
        self.width == 3
            && signal.label().eq_ignore_ascii_case("status")
            && signal.fields.text(TRANSDUCER) != CODES
    }

    /// `C` or `D` in EDF+ and BDF+, whose records are continuous or have gaps.
    pub fn continuity(&self) -> Option<char> {
        match self.fields.0[VARIANT] {
            [b'E' | b'B', b'D', b'F', b'+', kind @ (b'C' | b'D'), ..] => Some(kind.into()),
            _ => None,
        }
    }

    /// The header as a file with this many `records` holds it.
    pub fn bytes(&self, records: Option<u64>) -> io::Result<Vec<u8>> {
        let records = records.map_or("-1".to_owned(), |records| records.to_string());
        if records.len() > RECORDS.len() {
            return Err(invalid(
                "the recording is too long for EDF. Write NPY or WAV",
            ));
        }
        let (magic, name, plain) = match self.width {
            3 => (BDF_MAGIC, "BDF", "24BIT"),
            _ => (EDF_MAGIC, "EDF", ""),
        };
        let mut fields = self.fields.clone();
        if &fields.0[VERSION] != magic {
            fields.0[VERSION].copy_from_slice(magic);
            let plus = self.continuity().map(|kind| format!("{name}+{kind}"));
            fields.set(VARIANT, plus.as_deref().unwrap_or(plain));
        }
        fields.set(
            HEADER_BYTES,
            &((self.signals.len() + 1) * PART_BYTES).to_string(),
        );
        fields.set(RECORDS, &records);
        fields.set(SIGNALS, &self.signals.len().to_string());
        let complete = |signal: &Signal| {
            let mut fields = signal.fields.clone();
            fields.set(SAMPLES, &signal.samples.to_string());
            if signal.is_annotations() {
                fields.set(LABEL, &format!("{name} Annotations"));
            }
            fields
        };
        let signals: Vec<Fields> = self.signals.iter().map(complete).collect();
        let mut bytes = fields.0.to_vec();
        for field in FIELD_STARTS.windows(2) {
            bytes.extend(
                signals
                    .iter()
                    .flat_map(|signal| &signal.0[field[0]..field[1]]),
            );
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_keeps_all_the_digits_that_its_field_allows() {
        let numbers = [1.0, -8_388_608.0, 0.609_375, 1.0 / 3.0, -1.2e-12, 3.4e11];
        let expected = [
            "1", "-8388608", "0.609375", "0.333333", "-1.2E-12", "3.400E11",
        ];
        assert_eq!(numbers.map(in_field), expected);
    }
}
