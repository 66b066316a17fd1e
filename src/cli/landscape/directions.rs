//! For three or more stated sources: the directions in which the entropy can dip.

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::cli::exhibit::{Csv, Exhibit, Unit};
use crate::entropy::landscape::Kind;
use crate::entropy::stated::{self, Mixture, directions};
use crate::report;

/// Directions that a terminal lists.
const SHOWN: usize = 20;

/// The candidates of Lemma 2, from the lowest entropy up.
pub fn list(sources: &[Mixture], unit: Unit) -> Result<Exhibit, stated::Error> {
    stated::check_blend(sources)?;
    let sources: Vec<Mixture> = sources.iter().map(Mixture::centred).collect();
    let describe = |weights: Vec<f64>| {
        let blend = Mixture::blend(&sources, &weights);
        let (bounds, scale) = (blend.bounds(), unit.per_nat());
        let alone = weights.iter().filter(|&&weight| weight != 0.0).count() == 1;
        let kind = if alone { Kind::NonMixing } else { Kind::Mixing };
        let mut object = json!({
            "kind": kind,
            "entropy": bounds.entropy * scale,
            "upper": bounds.upper * scale,
            "lower": bounds.lower * scale,
            "modes": blend.modes().len(),
            "mode_entropy": blend.mode_entropy() * scale,
            "weights": weights,
        });
        (1..)
            .zip(weights)
            .for_each(|(n, weight)| object[format!("w{n}")] = weight.into());
        ((kind, bounds.entropy * scale), object)
    };
    let mut found: Vec<_> = directions::candidates(&sources)?
        .into_par_iter()
        .map(describe)
        .collect();
    found.sort_by(|a, b| a.0.1.total_cmp(&b.0.1));
    let (ranked, objects): (Vec<_>, Vec<Value>) = found.into_iter().unzip();

    let weights = (1..=sources.len()).map(|n| format!("w{n}")).collect_vec();
    let others = ["kind", "entropy", "upper", "lower", "modes", "mode_entropy"];
    let columns = weights
        .iter()
        .map(String::as_str)
        .chain(others)
        .collect_vec();
    let mut text = Csv::of(&columns, &objects[..SHOWN.min(objects.len())]).text(4);
    if objects.len() > SHOWN {
        text += &format!(
            "These are the lowest of {}; a pipe or --json gets them all.\n",
            objects.len()
        );
    }
    Ok(Exhibit {
        csv: Csv::of(&columns, &objects),
        json: json!({ "directions": objects }),
        figure: Some(report::entropy::directions(&ranked, unit.name())),
        text,
        text_adds: false,
    })
}
