//! A linear model as a C header that needs no library.

use crate::model::{Linear, Model};

/// A model whose numbers do not fit the device's arithmetic.
#[derive(Debug, thiserror::Error)]
#[error("the model has numbers beyond the range of a C float. Rescale the channels, and fit again")]
pub struct OutOfRange;

/// The header for `model`, whose parameters are `linear`. Every name in it starts with `prefix`,
/// which must be a C identifier.
pub fn c_header(model: &Model, linear: &Linear, prefix: &str) -> Result<String, OutOfRange> {
    // A weight too small for a float shows as too large a value in the mixing matrix.
    let weights = linear.unmixing.iter().chain(linear.mixing.iter());
    if !weights
        .chain(&linear.mean)
        .all(|&value| (value as f32).is_finite())
    {
        return Err(OutOfRange);
    }
    let upper = prefix.to_ascii_uppercase();
    let row = |weights: Vec<f32>| {
        let literals: Vec<_> = weights
            .iter()
            .map(|weight| format!("{weight:e}f"))
            .collect();
        format!("{{{}}}", literals.join(", "))
    };
    let rows = linear.unmixing.row_iter();
    let unmixing = lines(rows.map(|weights| row(weights.iter().map(|&w| w as f32).collect())));
    let mean = lines(
        linear
            .mean
            .iter()
            .map(|mean| format!("{upper}_SPLIT({mean:e})")),
    );
    let rate = model
        .sample_rate
        .map(|rate| format!("#define {upper}_SAMPLE_RATE {rate:?}\n"));
    Ok(format!(
        include_str!("c_header.in"),
        prefix = prefix,
        PREFIX = upper,
        channels = model.channels.len(),
        sources = model.sources.len(),
        rate = rate.unwrap_or_default(),
        names = lines(model.channels.iter().map(|name| string_literal(name))),
        mean = mean,
        unmixing = unmixing,
    ))
}

/// The items of an initialiser, one a line.
fn lines(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("    {item},\n")).collect()
}

/// Only bytes that mean nothing to C stay as they are, which rules out trigraphs and comment marks
/// too. Octal escapes end after three digits, where a hexadecimal one would swallow what follows.
fn string_literal(text: &str) -> String {
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b" _-+.,:()[]".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("\\{byte:03o}")
        }
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}
