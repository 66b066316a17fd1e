//! The page that leads to those of a batch.

use askama::Template;

use super::Verdict;

/// One recording of a batch.
pub struct Entry {
    pub name: String,
    /// Its page's file name and its verdict, or why it has none.
    pub outcome: Result<(String, Verdict), String>,
}

#[derive(Template)]
#[template(path = "index.html", whitespace = "minimize")]
struct Index<'a> {
    entries: &'a [Entry],
    failed: usize,
    doubtful: usize,
}

/// The index of `entries`: those that failed, then those with the most doubts.
pub fn index(mut entries: Vec<Entry>) -> String {
    let doubts = |entry: &Entry| {
        entry
            .outcome
            .as_ref()
            .map_or(usize::MAX, |done| done.1.doubts.len())
    };
    entries.sort_by(|a, b| doubts(b).cmp(&doubts(a)).then(a.name.cmp(&b.name)));
    let failed = entries
        .iter()
        .filter(|entry| entry.outcome.is_err())
        .count();
    let doubtful = entries.iter().filter(|entry| doubts(entry) > 0).count() - failed;
    Index {
        entries: &entries,
        failed,
        doubtful,
    }
    .to_string()
}

/// A file name as a relative address.
fn address(name: &str) -> String {
    let spelled = |byte: u8| match byte.is_ascii_alphanumeric() || b"._-".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    name.bytes().map(spelled).collect()
}
