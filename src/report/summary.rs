//! The short account of a fit that follows every run.

use super::text::{Align, table};
use crate::model::Model;

/// What was found, how, and whether the search ended.
pub fn heading(model: &Model) -> String {
    let (sources, channels, iterations) =
        (model.sources.len(), model.channels.len(), model.iterations);
    let state = if model.converged {
        "converged"
    } else {
        "NOT converged"
    };
    format!(
        "{} from {channels} channels by {}, {state} after {}",
        counted(sources, "source"),
        model.method,
        counted(iterations, "iteration"),
    )
}

/// A heading line, and a table of the sources with the codes of any warnings about them.
pub fn summary(model: &Model) -> String {
    let mut columns = vec![
        ("source", Align::Right),
        ("variance", Align::Right),
        ("kurtosis", Align::Right),
        ("strongest in", Align::Left),
    ];
    if model
        .warnings
        .iter()
        .any(|warning| !warning.sources.is_empty())
    {
        columns.push(("doubts", Align::Left));
    }
    let rows = model.sources.iter().zip(1..).map(|(source, number)| {
        let doubts = model
            .warnings
            .iter()
            .filter(|warning| warning.sources.contains(&number));
        vec![
            number.to_string(),
            format!("{:.1}%", 100.0 * source.variance_share),
            format!("{:.2}", source.kurtosis),
            source.strongest_channels.join(", "),
            doubts
                .map(|warning| warning.code.replace('_', " "))
                .collect::<Vec<_>>()
                .join(", "),
        ]
    });
    format!(
        "{}\n{}",
        heading(model),
        table(&columns, &rows.collect::<Vec<_>>())
    )
}

/// `count` and `noun`, in the plural unless there is one.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
