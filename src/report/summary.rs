//! The short account of a fit that follows every run.

use super::text::{Align, table};
use crate::model::Model;
use crate::wording::counted;

/// What was found, how, and whether the search ended.
pub fn heading(model: &Model) -> String {
    let (sources, channels, iterations) =
        (model.sources.len(), model.channels.len(), model.iterations);
    let (sources, method) = (counted(sources, "source"), &model.method);
    let curves = if model.kind.separation().curves().is_empty() {
        ""
    } else {
        " with sensor curves"
    };
    let state = match (model.converged, counted(iterations, "iteration")) {
        (true, _) if iterations == 0 => String::new(),
        (true, steps) => format!(", converged after {steps}"),
        (false, steps) => format!(", NOT converged after {steps}"),
    };
    format!("{sources} from {channels} channels by {method}{curves}{state}")
}

/// A heading line, and a table of the sources with the codes of any warnings about them.
pub fn summary(model: &Model) -> String {
    let mut columns = vec![
        ("source", Align::Right),
        ("variance", Align::Right),
        ("kurtosis", Align::Right),
    ];
    if model
        .sources
        .iter()
        .any(|source| source.separation.is_some())
    {
        columns.push(("separation", Align::Right));
    }
    columns.push(("strongest in", Align::Left));
    if model.sources.iter().any(|source| source.label.is_some()) {
        columns.push(("label", Align::Left));
    }
    if model
        .warnings
        .iter()
        .any(|warning| !warning.doubted().is_empty())
    {
        columns.push(("doubts", Align::Left));
    }
    let rows = model.sources.iter().zip(1..).map(|(source, number)| {
        let figures = [
            number.to_string(),
            format!("{:.1}%", 100.0 * source.variance_share),
            format!("{:.2}", source.kurtosis),
        ];
        let separation = source
            .separation
            .map(|decibels| format!("{} dB", decibels.round() + 0.0));
        let label = (source.label.zip(source.confidence))
            .map(|(label, sure)| format!("{:7} {sure:.2}", label.name()));
        let words = [source.strongest_channels.join(", ")]
            .into_iter()
            .chain(label);
        let doubts = [model.doubts(number).join(", ")];
        figures
            .into_iter()
            .chain(separation)
            .chain(words)
            .chain(doubts)
            .collect()
    });
    format!(
        "{}\n{}",
        heading(model),
        table(&columns, &rows.collect::<Vec<_>>())
    )
}
