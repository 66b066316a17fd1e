use nalgebra::DMatrix;
use serde_json::json;

use super::*;
use crate::recording::{Projection, Stored};

#[test]
fn a_cleaning_is_shown_with_the_variance_that_it_took_from_each_channel() {
    let source =
        json!({ "variance_share": 0.5, "kurtosis": 0.0, "peak": 1.0, "strongest_channels": [] });
    let model = json!({
        "format_version": 1, "channels": ["near", "far"], "named_channels": true, "sample_rate": 100.0,
        "method": "entropy", "converged": true, "iterations": 1, "sources": [source, source],
        "warnings": [], "notes": [], "outputs": [],
        "kind": "linear", "mean": [0.0, 0.0], "unmixing": [[0.5, -0.5], [0.0, 1.0]], "mixing": [[2.0, 1.0], [0.0, 1.0]],
    });
    let tone = |period: u16, n: u16| {
        (std::f32::consts::TAU * f32::from(n % period) / f32::from(period)).sin()
    };
    let near: Vec<f32> = (0..7000)
        .map(|n| 2.0 * tone(200, n) + tone(35, n))
        .collect();
    let far: Vec<f32> = (0..7000).map(|n| tone(35, n)).collect();
    let operator = |rows: [f64; 4]| {
        let matrix = DMatrix::from_row_slice(2, 2, &rows);
        Operator::Instant(Box::new(Projection::new(&matrix)))
    };
    let html = page(Subject {
        title: "tones",
        model: &serde_json::from_value(model).unwrap(),
        signals: &Stored::split(&Block::from_rows(&[near, far])),
        filter: None,
        audio: false,
        max_memory: 1 << 30,
        command: Some(["ica clean".into(), "-o out.csv".into()]),
        cleaning: Some(Cleaning {
            removed: &[0],
            operator: operator([0.0, 1.0, 0.0, 1.0]),
            taken: operator([1.0, -1.0, 0.0, 0.0]),
        }),
    })
    .unwrap();
    let place = |text: &str| html.find(text).unwrap_or_else(|| panic!("no {text}"));
    assert!(place("<h3>near") < place("<b>80.0%") && place("<h3>far") < place("<b>0.0%"));
    assert!(place(r#"value="1" checked"#) < place(r#"value="2""#));
}

#[test]
fn the_close_up_goes_to_the_largest_change_and_stays_within_the_recording() {
    let mut row = vec![0.0; 50_000];
    (row[100], row[49_990]) = (1.0, -2.0);
    let signals = Stored::split(&Block::from_rows(&[row]));
    let peak = |gain: f64| {
        let operator = Projection::new(&DMatrix::from_element(1, 1, gain));
        peak_position(&signals, &[0.0], Operator::Instant(Box::new(operator))).unwrap()
    };
    assert_eq!((peak(1.0), peak(0.0)), (Some(49_990), None));
    let mut plan = Plan::new(&signals, Some(100.0), 1 << 30).unwrap();
    plan.centre_clip(49_990);
    assert_eq!(plan.clip, 49_000..50_000);
}
