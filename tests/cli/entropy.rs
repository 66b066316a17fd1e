//! `ica entropy`.

use std::f64::consts::LN_2;

use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::Value;

use crate::support::{Folder, rng};

const GAUSSIAN: f64 = 1.418_938_5;
const EXAMPLE_4: &str = "entropy --modes 0:1,5:2,10:1";

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    let value = value.as_f64().unwrap();
    assert!(
        (value - expected).abs() <= tolerance,
        "{value} is not {expected}"
    );
}

fn gaussian(seed: u64, count: usize) -> Vec<f64> {
    rng(seed).sample_iter(StandardNormal).take(count).collect()
}

#[test]
fn example_4_has_its_entropy_bounds_and_bayes_error() {
    for (sigma, values) in [
        (0.5, [1.765_511, 1.765_512, 1.765_503, 0.0]),
        (1.0, [2.434_476, 2.458_659, 2.383_297, 0.008_714]),
        (2.0, [2.800_648, 3.151_806, 2.386_853, 0.146_019]),
        (5.0, [3.230_820, 4.068_097, 2.324_866, 0.404_695]),
    ] {
        let json = Folder::new().json(&format!("{EXAMPLE_4} --sigma {sigma}"));
        for (field, value) in ["entropy", "upper", "lower", "bayes_error"]
            .iter()
            .zip(values)
        {
            assert_near(&json[field], value, 1e-6);
        }
        assert_near(
            &json["bayes_upper"],
            values[1] - 2.0 * LN_2 * values[3],
            1e-5,
        );
    }
}

#[test]
fn over_a_range_of_widths_the_gap_between_the_bounds_grows_from_nothing_to_its_limit() {
    let folder = Folder::new();
    let done = folder
        .ica(&format!("{EXAMPLE_4} --sigma 0.01:1e7:10"))
        .output();
    folder.write("out.csv", done.unwrap().stdout);
    let columns = folder.read_csv("out.csv");
    let [(_, sigma), _, (_, upper), (_, lower), ..] = &columns[..] else {
        panic!("too few columns")
    };
    assert!(sigma.len() == 10 && (sigma[2] - 1.0).abs() < 1e-12);
    assert_eq!(upper[0], lower[0]);
    assert!((upper[9] - lower[9] - 1.5 - 1.5 * LN_2).abs() < 1e-5);
}

#[test]
fn each_kernel_has_its_closed_form_in_either_unit() {
    for (kernel, nats) in [
        ("gaussian", GAUSSIAN),
        ("uniform", 0.5 * 12f64.ln()),
        ("laplace", 1.0 + 0.5 * LN_2),
    ] {
        let json = Folder::new().json(&format!(
            "entropy --modes -50:1:1,50:1:4 --kernel {kernel} --unit bits"
        ));
        assert_near(&json["entropy"], nats / LN_2 + 2.0, 1e-5);
        assert_eq!(json["unit"], "bits");
    }
}

#[test]
fn every_estimator_sees_through_rounding_and_an_offset() {
    let folder = Folder::new();
    let rounded = gaussian(1, 20_000)
        .iter()
        .map(|x| (1e7 + 10.0 * x).round() / 10.0)
        .collect();
    folder.write_csv("in.csv", &vec![rounded]);
    for estimator in ["auto", "parzen", "spacing", "mixture"] {
        let json = folder.json(&format!("entropy in.csv --estimator {estimator}"));
        let channel = &json["channels"][0];
        assert_near(&channel["entropy"], GAUSSIAN, 0.02);
        assert_near(&channel["negentropy"], 0.0, 0.01);
        assert_near(&channel["curvature"], 0.0, 0.1);
        assert_near(&channel["step"], 0.1, 1e-6);
    }
}

#[test]
fn parzen_is_the_papers_kernel_estimate() {
    let (folder, values) = (Folder::new(), gaussian(2, 200));
    folder.write_csv("in.csv", &vec![values.clone()]);
    let width = 0.5 * crate::support::covariance(&values, &values).sqrt() * 200f64.powf(-0.2);
    let term = |step: i32| {
        let kernel = |x: &f64| (-0.5 * ((f64::from(step) * 0.01 - x) / width).powi(2)).exp();
        let density =
            values.iter().map(kernel).sum::<f64>() / (200.0 * width * std::f64::consts::TAU.sqrt());
        -0.01 * density * density.max(1e-300).ln()
    };
    let json = folder.json("entropy in.csv --estimator parzen");
    assert_near(
        &json["channels"][0]["entropy"],
        (-600..600).map(term).sum(),
        3e-4,
    );
}

#[test]
fn silence_is_reported_and_a_constant_channel_has_no_entropy() {
    let folder = Folder::new();
    let mut paused = gaussian(3, 4000);
    paused[1000..2000].fill(0.0);
    folder.write_csv("in.csv", &vec![paused, vec![2.5; 4000]]);
    let json = folder.json("entropy in.csv");
    let [paused, constant] = [0, 1].map(|n| &json["channels"][n]);
    assert_eq!(
        paused["point_masses"],
        serde_json::json!([{ "value": 0.0, "share": 0.25 }])
    );
    assert!(paused["negentropy"].as_f64().unwrap() > 1.0 && constant["entropy"].is_null());
    let said = folder.run("entropy in.csv");
    assert!(
        said.contains("a1 is exactly 0 in 25.0%") && said.contains("a2 is constant"),
        "{said}"
    );
    folder.fails(
        "entropy in.csv --channels a2",
        1,
        &["in.csv", "a2 is constant"],
    );
}

#[test]
fn a_tone_that_repeats_its_values_has_the_entropy_of_a_sine() {
    let folder = Folder::new();
    let tone = (0..20_000).map(|n| (std::f64::consts::TAU * f64::from(n) / 200.0).sin());
    folder.write_csv("in.csv", &vec![tone.collect()]);
    let json = folder.json("entropy in.csv");
    assert_near(
        &json["channels"][0]["entropy"],
        std::f64::consts::FRAC_PI_2.ln(),
        0.05,
    );
}

#[test]
fn a_recording_too_long_for_memory_is_sampled() {
    let folder = Folder::new();
    folder.write_csv("in.csv", &vec![gaussian(4, 50_000)]);
    let json = folder.json("entropy in.csv --max-memory 1M");
    assert_eq!(json["notes"][0]["code"], "sampled");
    assert_near(&json["channels"][0]["entropy"], GAUSSIAN, 0.03);
}

#[test]
fn refuses_densities_that_are_not_densities() {
    for (arguments, phrase) in [
        ("--modes 0:1,1:-1 --sigma 1", "mode 2 has a negative weight"),
        ("--modes 0:0 --sigma 1", "every weight is 0"),
        ("--modes 0:1:-2", "width of -2"),
        ("--modes 0:1 --sigma -1", "positive"),
        ("--modes 0:1", "--sigma"),
        ("--modes nan:1:1", "not a number"),
        ("--modes 0:1,1:1 --sigma 1e-30", "narrower"),
        ("--modes 0:1:1 --plot x.pdf", ".svg or .png"),
        ("", "required"),
    ] {
        Folder::new().fails(&format!("entropy {arguments}"), 2, &[phrase]);
    }
}
