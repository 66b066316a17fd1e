//! The text of a header or a marker file: sections of `key=value` lines.

use std::io::{self, Read};

use encoding_rs::WINDOWS_1252;

use crate::formats::window::MAX_FIELD_BYTES;
use crate::formats::{Input, invalid};

/// How a field spells a comma.
pub const COMMA: &str = r"\1";

pub struct Text {
    text: String,
    /// Whether the file is in the Windows code page, and not UTF-8.
    is_ansi: bool,
}

impl Text {
    pub fn read(input: Input) -> io::Result<Self> {
        let mut bytes = Vec::new();
        input.take(MAX_FIELD_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_FIELD_BYTES {
            let most = MAX_FIELD_BYTES >> 20;
            return Err(invalid(format!(
                "a header or marker file may take at most {most} MiB"
            )));
        }
        // The `Codepage` that files state is often not the one that they are in.
        let (text, is_ansi) = match String::from_utf8(bytes) {
            Ok(text) => (text, false),
            Err(error) => (WINDOWS_1252.decode(error.as_bytes()).0.into_owned(), true),
        };
        Ok(Self { text, is_ansi })
    }

    /// Each line with its end, its section, and its key and value if it has them.
    fn lines(&self) -> impl Iterator<Item = (&str, &str, Option<(&str, &str)>)> {
        self.text.split_inclusive('\n').scan("", |section, line| {
            let heading = line.trim().strip_prefix('[');
            // The comment comes last, and is free text.
            if let Some(name) = heading.filter(|_| !section.eq_ignore_ascii_case("Comment")) {
                *section = name.trim_end_matches(']');
            }
            let entry = line.split_once('=').filter(|_| !line.starts_with(';'));
            Some((
                line,
                *section,
                entry.map(|(key, value)| (key.trim(), value.trim())),
            ))
        })
    }

    /// The keys and values of `section`.
    pub fn entries<'a>(&'a self, section: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let lines = self.lines();
        lines.filter_map(move |line| line.2.filter(|_| line.1.eq_ignore_ascii_case(section)))
    }

    /// The value of `key` among the general settings.
    pub fn get(&self, key: &str) -> Option<&str> {
        let mut entries = SETTINGS.iter().flat_map(|section| self.entries(section));
        let (_, value) = entries.find(|entry| entry.0.eq_ignore_ascii_case(key))?;
        Some(value).filter(|value| !value.is_empty())
    }

    /// The file's bytes, with new values for those of `settings` that it has.
    pub fn with(&self, settings: &[(&str, &str)]) -> Vec<u8> {
        let is_plain = settings.iter().all(|(_, value)| value.is_ascii());
        let recoded = (!is_plain).then_some(("Codepage", "UTF-8"));
        let mut text = String::with_capacity(self.text.len());
        for (line, section, entry) in self.lines() {
            let entry =
                entry.filter(|_| SETTINGS.iter().any(|own| own.eq_ignore_ascii_case(section)));
            let new = entry.and_then(|(key, _)| {
                let mut all = settings.iter().chain(&recoded);
                Some((
                    key,
                    all.find(|setting| setting.0.eq_ignore_ascii_case(key))?.1,
                ))
            });
            match new {
                Some((key, value)) => {
                    text.extend([key, "=", value, &line[line.trim_end().len()..]])
                }
                None => text += line,
            }
        }
        match self.is_ansi && is_plain {
            true => WINDOWS_1252.encode(&text).0.into_owned(),
            false => text.into_bytes(),
        }
    }
}

const SETTINGS: [&str; 2] = ["Common Infos", "Binary Infos"];

/// The first `N` fields of a `value`. Those that it lacks are empty.
pub fn fields<const N: usize>(value: &str) -> [String; N] {
    let mut fields = value.split(',');
    std::array::from_fn(|_| fields.next().unwrap_or_default().replace(COMMA, ","))
}
