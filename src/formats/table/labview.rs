//! LabVIEW's measurement files (`.lvm`): a table with settings above it, and above each segment.

use super::clock;

/// The separator, if `text` starts such a file.
pub fn separator(text: &[u8]) -> Option<u8> {
    let next = text.strip_prefix(b"LabVIEW Measurement")?.first();
    Some(if next == Some(&b',') { b',' } else { b'\t' })
}

/// Whether `row` holds settings or names. A row of samples starts with a number, or is empty there.
pub fn is_heading(row: &[u8]) -> bool {
    matches!(row, [b'A'..=b'Z' | b'*', ..]) && !row.starts_with(b"NaN")
}

/// The cells of the first row of `head` that starts with `key`, in line with the columns.
fn setting<'a>(head: &'a str, key: &str, separator: u8) -> Option<Vec<&'a str>> {
    let mut rows = head.lines().map(|row| row.split(char::from(separator)));
    Some(rows.find(|row| row.clone().next() == Some(key))?.collect())
}

/// The unit of `column`.
pub fn unit(head: &str, separator: u8, column: usize) -> Option<String> {
    let unit = *setting(head, "Y_Unit_Label", separator)?.get(column)?;
    (column > 0 && !unit.is_empty()).then(|| unit.to_owned())
}

/// The sample rate, from a step that may have been cut to six decimals.
pub fn rate(head: &str, separator: u8) -> Option<f64> {
    let first = |key| setting(head, key, separator)?.get(1).copied();
    let text = first("Delta_X").filter(|_| first("X_Dimension").is_none_or(|x| x == "Time"))?;
    let step: f64 = text.replace(',', ".").parse().ok()?;
    // LabVIEW writes 1 for values that came without a rate.
    let doubt = if text.contains('E') {
        1e-6
    } else {
        5e-7 / step
    };
    clock::rate_of(step, doubt).filter(|_| step != 1.0)
}
