//! What the names of columns, and the comments above them, say.

use super::clock::DAY;

/// Units that sensors and spreadsheets write, in lower case and with `u` for micro.
const UNITS: &str = "- % ° °c degc °f k v mv uv nv a ma ua s sec ms us ns min h hr d days hz g mg m mm cm \
    deg rad dps deg/s °/s rad/s m/s m/s2 m/s^2 m/s² t ft ut pa hpa kpa mbar bar mmhg n kg ohm \
    db ppm bpm au a.u. counts adc lsb volts millivolts microvolts seconds";

/// `text` without the brackets around it, if it has them.
pub fn bracketed(text: &str) -> Option<&str> {
    let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    [('(', ')'), ('[', ']'), ('（', '）')]
        .into_iter()
        .find_map(|(open, close)| inside(open, close))
}

pub fn is_unit(text: &str) -> bool {
    let text = text.to_lowercase().replace(['µ', 'μ'], "u");
    UNITS.split_whitespace().any(|unit| unit == text)
}

/// The unit that a name like `Gyroscope X (deg/s)` ends in.
pub fn unit_in(name: &str) -> Option<&str> {
    let (before, last) = name.split_at(name.rfind(['(', '[', '（'])?);
    bracketed(last).filter(|unit| !before.is_empty() && is_unit(unit))
}

/// The lower-case words of `Sample Index`, `time_ms`, `PacketCounter` or `Marker0`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for letter in name.replace(['µ', 'μ'], "u").chars() {
        if !letter.is_alphabetic() || (after_lower && letter.is_uppercase()) {
            spaced.push(' ');
        }
        if letter.is_alphabetic() {
            spaced.extend(letter.to_lowercase());
        }
        after_lower = letter.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether a word of `name`, or its singular, is in the space-separated `list`.
fn has_word(name: &str, list: &str) -> bool {
    let is_listed = |word: &String| {
        let singular = word.strip_suffix('s').filter(|rest| rest.len() > 2);
        list.split(' ')
            .any(|listed| listed == word || Some(listed) == singular)
    };
    words(name).iter().any(is_listed)
}

/// Whether `name` says that its column holds times.
pub fn is_time(name: &str) -> bool {
    let list =
        "time timestamp datetime date datenum clock elapsed epoch unix utc zeit temps tiempo";
    has_word(name, list) || name == "X_Value"
}

pub fn is_date(name: &str) -> bool {
    has_word(name, "date datenum datetime")
}

/// Whether `name` says nothing. pandas numbers the columns that it was given no names for.
pub fn is_blank(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_digit()) || name.starts_with("channel_")
}

/// Whether `name` stands over steps of something else than seconds and their kin.
pub fn is_other_axis(name: &str) -> bool {
    let list = "frequency freq hz khz wavenumber wavelength shift energy ev ppm angle theta deg \
        position distance depth nm um mm cm m week month year";
    has_word(name, list)
}

/// Whether `name` could be short for a time, as `t` and `ms` are, or could name a signal.
pub fn may_be_time(name: &str) -> bool {
    let is_short = |word: &String| has_word(word, "t ts tick") || seconds_in(word).is_some();
    // `T7` is an electrode, and `s1` a sensor.
    let (words, numbered) = (words(name), name.contains(char::is_numeric));
    !numbered && !words.is_empty() && words.iter().all(is_short)
}

/// Whether `name` could stand over a row number or a counter.
pub fn may_be_index(name: &str) -> bool {
    let list = "index idx counter count sample frame row packet sequence seq id nr no n i unnamed";
    has_word(name, list)
}

/// Whether `name` could stand over event codes.
pub fn may_be_marker(name: &str) -> bool {
    let list = "marker mark event trigger trig dtrig status label class stim sti stimulus \
        annotation condition target state trial epoch flag";
    has_word(name, list)
}

/// Whether `name` is such a word and little more, as `STI 014` is and `EMG Stim` is not.
pub fn is_marker(name: &str) -> bool {
    may_be_marker(name)
        && words(name)
            .iter()
            .all(|word| may_be_marker(word) || has_word(word, "channel ch in digital dc code"))
}

/// Whether `word` is what a logger writes for a failed reading.
pub fn is_failure(word: &str) -> bool {
    has_word(
        word,
        "err error fail failed invalid none overflow ovf timeout",
    ) && words(word).len() == 1
        && !word.contains(char::is_numeric)
}

/// Whether `label` is what a spreadsheet puts before a row of totals.
pub fn is_summary(label: &[u8]) -> bool {
    let label = label.trim_ascii();
    let label = label.strip_suffix(b":").unwrap_or(label);
    let labels = ["total", "totals", "grand total", "sum", "average"];
    labels
        .iter()
        .any(|known| label.eq_ignore_ascii_case(known.as_bytes()))
}

/// The length in seconds of the unit of time that `name` mentions.
pub fn seconds_in(name: &str) -> Option<f64> {
    let units = [
        ("ms msec milli millisecond", 1e-3),
        ("us usec micro microsecond", 1e-6),
        ("ns nsec nano nanosecond", 1e-9),
        ("s sec second", 1.0),
        ("min minute", 60.0),
        ("h hr hrs hour", 3600.0),
        ("d day", DAY),
    ];
    let (_, seconds) = units.iter().find(|(list, _)| has_word(name, list))?;
    // A time of day is not counted in days.
    Some(*seconds).filter(|&seconds| seconds < DAY || !has_word(name, "of"))
}

/// The sample rate that a line like `// Sample rate: 50.0Hz` or `# fs = 2 kHz` states.
pub fn stated_rate(line: &str) -> Option<f64> {
    let line = line.to_lowercase().replace('_', " ");
    let keys = [
        "sample rate",
        "samplerate",
        "sampling rate",
        "samplingrate",
        "sample frequency",
        "sampling frequency",
        "update rate",
        "srate",
        "sfreq",
        "fs",
    ];
    let after_key = keys.iter().find_map(|key| {
        let (before, after) = line.split_once(key)?;
        (!before.ends_with(char::is_alphabetic)).then_some(after)
    })?;
    let (gap, rest) = after_key.split_at(after_key.find(|c: char| c.is_ascii_digit())?);
    let unit = rest.trim_start_matches(|c: char| c.is_ascii_digit() || ".,".contains(c));
    let number = rest[..rest.len() - unit.len()].trim_end_matches(',');
    // "1,000" could be one or a thousand.
    if number
        .split_once(',')
        .is_some_and(|(_, end)| end.len() == 3)
    {
        return None;
    }
    let rate = match fast_float2::parse_partial::<f64, _>(rest).ok()? {
        (rate, length) if length >= number.len() => rate,
        _ => number.replace(',', ".").parse().ok()?,
    };
    let unit = words(unit).into_iter().next().unwrap_or_default();
    let only_unit = words(gap)
        .iter()
        .all(|word| ["hz", "khz", "in"].contains(&&**word));
    let kilo = unit == "khz" || gap.contains("khz");
    let rate = if kilo { rate * 1e3 } else { rate };
    (only_unit && seconds_in(&unit).is_none() && rate.is_normal()).then_some(rate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_read_from_a_comment_only_if_it_is_plainly_one() {
        for (line, rate) in [
            ("%Sample Rate = 250 Hz", Some(250.0)),
            ("// Sample rate: 50.0Hz", Some(50.0)),
            ("# fs=2kHz", Some(2000.0)),
            ("# sfreq: 1e3", Some(1000.0)),
            ("Sampling rate (Hz);12,5;;", Some(12.5)),
            ("sample_rate,256,,,", Some(256.0)),
            ("# sample rate: 1,000 Hz", None),
            ("# sample rate: 4 ms", None),
            ("# sample rate unknown, 8 channels", None),
            ("# refs: 2", None),
        ] {
            assert_eq!(stated_rate(line), rate, "{line}");
        }
    }
}
