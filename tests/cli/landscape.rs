//! `ica landscape`.

use std::f64::consts::{LN_2, PI};
use std::path::Path;

use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::Value;

use crate::entropy::assert_near;
use crate::support::{Folder, Rows, easy_sources, mix, rng};

const EXAMPLE_5: &str =
    "--modes 1.4851108434907780:1,3.5148891565092220:1 --modes -1.2:4,-0.4:3,2:1";
const EXAMPLE_6: &str = "--modes -1.4142135623730951:1,0.7071067811865476:2 \
    --modes -1.1547005383792515:3,0.8660254037844386:4 --sigma 0.1";

fn scan(arguments: &str) -> Value {
    Folder::new().json(&format!("landscape {arguments}"))
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

/// θ/π and the entropy of each minimum of a kind.
fn minima(json: &Value, kind: &str) -> Vec<(f64, f64)> {
    let all = json["minima"].as_array().unwrap().iter();
    let read = |m: &Value| {
        (
            m["theta"].as_f64().unwrap() / PI,
            m["entropy"].as_f64().unwrap(),
        )
    };
    all.filter(|minimum| minimum["kind"] == kind)
        .map(read)
        .collect()
}

#[track_caller]
fn assert_minima(json: &Value, on_axes: [f64; 2], mixing: &[(f64, f64)]) {
    let sources = [(0.0, on_axes[0]), (0.5, on_axes[1])];
    for (found, expected) in [
        (minima(json, "non-mixing"), &sources[..]),
        (minima(json, "mixing"), mixing),
    ] {
        let near = |(a, b): (&(f64, f64), &(f64, f64))| {
            (a.0 - b.0).abs() < 2e-4 && (a.1 - b.1).abs() < 1e-5
        };
        assert!(
            found.len() == expected.len() && found.iter().zip(expected).all(near),
            "{found:?}"
        );
    }
}

#[test]
fn example_1_two_uniform_sources_have_only_their_own_minima() {
    let json = scan("--modes 0:1 --modes 0:1 --sigma 1 --kernel uniform --steps 4");
    assert_minima(&json, [0.5 * 12f64.ln(); 2], &[]);
    // Halfway, the blend is a triangle.
    assert_near(&json["entropy"][1], 0.5 + 0.5 * 6f64.ln(), 1e-7);
}

#[test]
fn example_2_a_gaussian_source_is_the_maximum() {
    let json = scan("--modes 0:1 --modes 0:1 --sigma 1 --kernel uniform,gaussian");
    assert!(
        matches!(minima(&json, "non-mixing")[..], [(0.5, _)]) && minima(&json, "mixing").is_empty()
    );
    let entropy = numbers(&json["entropy"]);
    assert!(entropy.iter().all(|&value| value <= entropy[0] + 1e-9));
    assert!(
        scan("--modes 0:1 --modes 0:1 --sigma 1")["minima"]
            .as_array()
            .unwrap()
            .is_empty()
    );
}

#[test]
fn example_3_two_bimodal_sources_have_mixing_minima_on_the_diagonals() {
    let json = scan("--modes -1:1,1:1 --modes -1:1,1:1 --sigma 0.2 --kernel uniform,gaussian");
    let angles = |kind| Vec::from_iter(minima(&json, kind).iter().map(|m| (100.0 * m.0).round()));
    assert_eq!(
        [angles("non-mixing"), angles("mixing")],
        [[0.0, 50.0], [25.0, 75.0]]
    );
}

#[test]
fn example_5_loses_its_mixing_minima_as_the_modes_widen() {
    let with = |sigma: f64| scan(&format!("{EXAMPLE_5} --sigma {sigma}"));
    let dips = [
        (0.1195, -0.208_104),
        (0.2765, -0.049_916),
        (0.3201, -0.065_732),
    ];
    let mirrored = dips
        .iter()
        .rev()
        .map(|&(angle, entropy)| (1.0 - angle, entropy));
    let all: Vec<_> = dips.into_iter().chain(mirrored).collect();
    assert_minima(&with(0.05), [-0.602_479, -0.883_647], &all);
    assert_minima(
        &with(0.25),
        [0.887_167, 0.725_719],
        &[(0.334, 1.144_443), (0.666, 1.144_443)],
    );
    assert_minima(&with(0.5), [1.303_116, 1.362_486], &[]);
}

#[test]
fn example_6_dips_where_modes_coincide_however_few_the_steps() {
    for steps in [7, 180] {
        let json = scan(&format!("{EXAMPLE_6} --steps {steps}"));
        assert_minima(
            &json,
            [-0.200_738, -0.247_132],
            &[(0.2423, 0.115_294), (0.7577, 0.128_848)],
        );
        let upper = numbers(&json["upper"]);
        assert_eq!(
            upper
                .iter()
                .filter(|&&value| value < upper[1] - 1e-9)
                .count(),
            4
        );
    }
}

#[test]
fn example_6_has_two_three_or_four_modes_by_angle() {
    let json = scan(&format!("{EXAMPLE_6} --density-at 0,0.2423pi,pi/8"));
    for (n, modes) in [2, 3, 4].into_iter().enumerate() {
        let [y, density] = ["y", "density"].map(|field| numbers(&json["densities"][n][field]));
        assert_eq!(
            density
                .windows(3)
                .filter(|p| p[1] > p[0] && p[1] >= p[2])
                .count(),
            modes
        );
        let mass: f64 = y
            .windows(2)
            .zip(&density)
            .map(|(y, p)| (y[1] - y[0]) * p)
            .sum();
        assert!((mass - 1.0).abs() < 1e-4);
    }
}

#[test]
fn the_landscape_has_the_symmetries_of_its_sources() {
    let mirrors = |arguments: &str, about: f64| {
        let json = scan(arguments);
        let (theta, entropy) = (numbers(&json["theta"]), numbers(&json["entropy"]));
        theta.iter().zip(&entropy).all(|(angle, value)| {
            let twin = theta
                .iter()
                .position(|other| (other + angle - about).sin().abs() < 1e-9);
            (entropy[twin.unwrap()] - value).abs() < 1e-8
        })
    };
    assert!(mirrors(&format!("{EXAMPLE_5} --sigma 0.1"), 0.0));
    assert!(mirrors(
        "--modes 0:1,1:3,3:2 --modes 0:1,1:3,3:2 --sigma 0.2",
        PI / 2.0
    ));
    assert!(!mirrors(EXAMPLE_6, 0.0));
}

#[test]
fn three_binary_sources_have_the_directions_of_a_cube() {
    let json = scan(&("--modes -1:1,1:1 ".repeat(3) + "--sigma 0.01"));
    let directions = json["directions"].as_array().unwrap();
    // The normals of its faces, of 6 diagonal planes and of 4 corner cuts, and 12 like (1, 1, 2).
    assert_eq!(directions.len(), 25);
    for (n, kind, bits) in [
        (2, "non-mixing", 1.0),
        (3, "mixing", 1.5),
        (9, "mixing", 3.0 - 0.75 * 3f64.log2()),
    ] {
        assert_eq!(directions[n]["kind"], kind);
        assert_near(
            &directions[n]["entropy"],
            1.418_938_5 + 0.01f64.ln() + bits * LN_2,
            1e-6,
        );
    }
}

#[test]
fn the_cubic_contrast_follows_the_kurtosis_of_the_blend() {
    let json = scan("--modes 0:1 --modes 0:1 --sigma 1 --kernel uniform --steps 4 --contrast cube");
    for (n, kurtosis) in [(0, -1.2f64), (1, -0.6)] {
        assert_near(
            &json["contrast"][n],
            1.418_938_5 - kurtosis.powi(2) / 48.0,
            1e-6,
        );
    }
}

#[test]
fn a_rotated_recording_has_its_sources_at_the_angle_of_the_rotation() {
    let (folder, mut rng) = (Folder::new(), rng(1));
    let mut bimodal =
        || 0.2 * rng.sample::<f64, _>(StandardNormal) + f64::from(2 * rng.random_range(0..2) - 1);
    let frames: Vec<[f64; 2]> = (0..5000).map(|_| [bimodal(), bimodal()]).collect();
    let (sin, cos) = (0.2 * PI).sin_cos();
    let channel = |a: f64, b: f64| frames.iter().map(|s| 100.0 + a * s[0] + b * s[1]).collect();
    let rows: Rows = vec![channel(cos, sin), channel(-50.0 * sin, 50.0 * cos)];
    folder.write_csv("in.csv", &rows);
    let json = folder.json("landscape in.csv");
    let angles = |kind| Vec::from_iter(minima(&json, kind).iter().map(|m| (100.0 * m.0).round()));
    assert_eq!(
        [angles("non-mixing"), angles("mixing")],
        [[20.0, 70.0], [45.0, 95.0]]
    );
    assert_eq!(json, folder.json("landscape in.csv --threads 1"));
}

#[test]
fn the_sources_of_a_model_lie_on_the_axes() {
    let (folder, mut rng) = (Folder::new(), rng(2));
    let sources = easy_sources(&mut rng, 3, 8000);
    folder.write_csv("in.csv", &mix(&mut rng, &sources, 3));
    folder.run("fit in.csv -o model.json");
    let json = folder.json("landscape in.csv -m model.json --channels 3,1");
    let found = minima(&json, "non-mixing");
    assert!(
        found.len() == 2 && found.iter().all(|m| (2.0 * PI * m.0).sin().abs() < 0.15),
        "{found:?}"
    );
    assert_eq!(json["names"], serde_json::json!(["source 3", "source 1"]));
    folder.fails(
        "landscape in.csv -m model.json --channels 1,4",
        2,
        &["3 sources"],
    );
}

#[test]
fn a_pipe_gets_csv_and_a_plot_is_not_replaced_without_force() {
    let folder = Folder::new();
    let arguments = format!("landscape {EXAMPLE_6} --plot scan.png");
    let done = folder.ica(&arguments).output().unwrap();
    assert!(
        done.stdout
            .starts_with(b"theta,entropy,upper,lower\n0.0,-0.20073")
    );
    assert!(
        String::from_utf8(done.stderr)
            .unwrap()
            .contains("non-mixing")
    );
    let file = std::io::Cursor::new(folder.read("scan.png"));
    assert_eq!(
        png::Decoder::new(file).read_info().unwrap().info().size(),
        (1800, 840)
    );
    folder.fails(&arguments, 1, &["--force"]);
}

#[test]
fn refuses_what_cannot_be_scanned() {
    let folder = Folder::new();
    let signal = easy_sources(&mut rng(3), 1, 500).remove(0);
    let doubled = signal.iter().map(|x| 2.0 * x).collect();
    folder.write_csv("in.csv", &vec![signal, doubled, vec![1.0; 500]]);
    folder.fails("landscape in.csv", 2, &["two channels", "--channels"]);
    folder.fails("landscape in.csv --channels 1", 1, &["two channels"]);
    folder.fails("landscape in.csv --channels 1,2", 1, &["a multiple"]);
    folder.fails("landscape in.csv --channels 1,3", 1, &["a3", "constant"]);
    folder.fails("landscape --modes 0:1:1", 2, &["two sources"]);
    let many = "--modes -1:1,1:1 ".repeat(6);
    folder.fails(
        &format!("landscape {many} --sigma 0.1"),
        2,
        &["50000 directions"],
    );
}

/// Digits are left out of the comparison, since a last place can differ between maths libraries.
#[test]
fn the_guide_runs_and_draws_the_plots_that_it_shows() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let folder = Folder::new();
    let done = std::process::Command::new(docs.join("plots/draw"))
        .arg(folder.path(""))
        .env("ICA", env!("CARGO_BIN_EXE_ica"))
        .output()
        .unwrap();
    assert!(
        done.status.success(),
        "{}",
        String::from_utf8_lossy(&done.stderr)
    );
    let guide = std::fs::read_to_string(docs.join("entropy.md")).unwrap();
    let shown: Vec<&str> = guide
        .split(['(', ')'])
        .filter_map(|link| link.strip_prefix("plots/"))
        .collect();
    assert!(shown.len() >= 6);
    let outline = |svg: Vec<u8>| {
        Vec::from_iter(
            svg.into_iter()
                .filter(|byte| !b"0123456789, ".contains(byte)),
        )
    };
    for name in shown {
        let committed = std::fs::read(docs.join("plots").join(name)).unwrap();
        assert!(
            outline(folder.read(name)) == outline(committed),
            "run docs/plots/draw for {name}"
        );
    }
}
