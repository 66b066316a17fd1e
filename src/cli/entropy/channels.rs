//! The entropy of each channel of a recording.

use anyhow::{Result, bail};
use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::in_unit;
use crate::cli::advice::advised;
use crate::cli::console::Console;
use crate::cli::exhibit::{Csv, Exhibit, ExhibitArgs, Unit};
use crate::entropy::sample::{Estimator, Sample};
use crate::entropy::stated::Mode;
use crate::entropy::ties::POINT_MASS_WIDTH;
use crate::numeric::Generator;
use crate::numeric::quantile::sum_of;
use crate::pipeline::Recording;
use crate::recording::Finding;
use crate::report::entropy::densities;
use crate::report::plot::Point;

/// The bytes that a kept value takes, with the room that its list grows into, and those that the
/// estimators need for each value of the channels in hand.
const KEPT_BYTES: u64 = 16;
const WORK_BYTES: u64 = 128;
/// A plot shows no more densities than it has colours.
const DRAWN: usize = 7;
/// Nor does it go further from the mean, in standard deviations.
const REACH: f64 = 5.0;

/// What there is to say about one channel.
struct Measured {
    json: Value,
    note: Option<Finding>,
    curve: Option<Vec<Point>>,
}

pub fn measure(
    recording: &Recording,
    estimator: Estimator,
    memory: u64,
    exhibit: &ExhibitArgs,
    console: &Console,
) -> Result<Exhibit> {
    let names = recording.names();
    let most = memory / (KEPT_BYTES * names.len() as u64 + WORK_BYTES);
    let (channels, share) = read(recording, most.try_into()?, console)?;
    let measured = channels.into_par_iter().zip(&names);
    let measured: Vec<Measured> = measured
        .map(|(values, name)| channel(name, values, estimator, exhibit.unit))
        .collect();

    let mut findings = recording.findings();
    if share < 1.0 {
        let message = format!(
            "a random {:.3}% of the samples were used, to stay within --max-memory",
            100.0 * share
        );
        findings.push(Finding::note("sampled", message));
    }
    let notes = measured.iter().filter_map(|channel| channel.note.clone());
    if measured.iter().all(|channel| channel.curve.is_none()) {
        let reason = notes.map(|note| note.to_string()).next();
        bail!(
            "{}: {}",
            recording.name,
            reason.as_deref().unwrap_or("no channel is a signal")
        );
    }
    findings.extend(notes);
    findings.iter().for_each(|finding| console.tell(finding));

    let mut columns = vec![
        "name",
        "samples",
        "entropy",
        "negentropy",
        "curvature",
        "point_mass",
    ];
    if estimator == Estimator::Mixture {
        columns.extend(["mode_count", "upper", "lower"]);
    }
    let (objects, curves): (Vec<Value>, Vec<_>) = measured
        .into_iter()
        .map(|channel| (channel.json, channel.curve))
        .unzip();
    let curves = names
        .iter()
        .zip(curves)
        .filter_map(|(name, curve)| Some((name.clone(), curve?)));
    let title = if names.len() > DRAWN {
        "Densities of the first channels"
    } else {
        "Densities"
    };
    let csv = Csv::of(&columns, &objects);
    Ok(Exhibit {
        text: format!("{}Entropies are in {}.\n", csv.text(4), exhibit.unit.name()),
        text_adds: false,
        csv,
        json: json!({ "channels": objects, "notes": Vec::from_iter(findings.iter().map(advised)) }),
        figure: Some(densities(
            title,
            "standard deviations from the mean",
            curves.take(DRAWN),
        )),
    })
}

/// The values of each chosen channel, and the share of them that is there: all, unless a channel
/// has more than `most`. Keeping every nth could fall in step with a periodic signal.
fn read(recording: &Recording, most: usize, console: &Console) -> Result<(Vec<Vec<f64>>, f64)> {
    let room = (recording.description.frames.unwrap_or(0) as usize).min(most);
    let mut channels = Vec::from_iter(recording.chosen().iter().map(|_| Vec::with_capacity(room)));
    let (mut share, mut rng) = (1.0, Generator::seed_from_u64(0));
    recording.read_values(recording.chosen(), console, |values| {
        for (kept, row) in channels.iter_mut().zip(values.rows()) {
            if share == 1.0 && !sum_of(row, |value| value).is_nan() {
                kept.extend_from_slice(row);
                continue;
            }
            kept.extend(
                row.iter()
                    .filter(|value| !value.is_nan() && (share == 1.0 || rng.random_bool(share))),
            );
        }
        while channels.iter().any(|kept| kept.len() > most) {
            share *= 0.5;
            channels
                .iter_mut()
                .for_each(|kept| kept.retain(|_| rng.random()));
        }
        Ok(())
    })?;
    Ok((channels, share))
}

fn channel(name: &str, values: Vec<f64>, estimator: Estimator, unit: Unit) -> Measured {
    let samples = values.len();
    let sample = match Sample::new(values) {
        Ok(sample) => sample,
        Err(reason) => {
            return Measured {
                json: json!({ "name": name, "samples": samples, "entropy": null, "negentropy": null }),
                note: Some(Finding::note("no_entropy", format!("{name} {reason}"))),
                curve: None,
            };
        }
    };
    let (estimate, smoothed, masses) = (
        sample.estimate(estimator),
        sample.smoothed(),
        &sample.ties.point_masses,
    );
    let mut json = json!({});
    if let Some(mixture) = &estimate.mixture {
        let mode = |mode: &Mode| json!({ "mean": mode.mean, "weight": mode.weight, "sigma": mode.shape.sigma() });
        json = json!(in_unit(mixture.bounds(), unit));
        json["modes"] = mixture.modes().iter().map(mode).collect();
        json["mode_count"] = mixture.modes().len().into();
    }
    json["name"] = name.into();
    json["samples"] = samples.into();
    json["entropy"] = (estimate.entropy * unit.per_nat()).into();
    json["negentropy"] = (estimate.negentropy * unit.per_nat()).into();
    json["curvature"] = smoothed.curvature.into();
    json["step"] = sample.ties.step.into();
    json["point_mass"] = masses.iter().fold(0.0, |sum, mass| sum + mass.share).into();
    json["point_masses"] = json!(masses);

    let note = (!masses.is_empty()).then(|| {
        let listed = masses
            .iter()
            .map(|mass| format!("{} in {:.1}%", mass.value, 100.0 * mass.share))
            .join(", ");
        let message = format!(
            "{name} is exactly {listed} of its samples; a point mass counts as \
             {POINT_MASS_WIDTH} standard deviations wide"
        );
        Finding::note("point_mass", message)
    });
    let mut curve = smoothed.curve;
    curve.retain(|point| point.0.abs() <= REACH);
    Measured {
        json,
        note,
        curve: Some(curve),
    }
}
