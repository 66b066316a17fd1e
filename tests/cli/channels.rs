//! Montages, and choosing all channels but some.

use serde_json::Value;

use crate::support::{Folder, column};

fn folder() -> Folder {
    let folder = Folder::new();
    let table = "EEG T4-REF,E7,Oz,ECG II,EOG1,EOG2\n1,5,2,8,3,1\n7,2,9,1,1,6\n3,3,4,4,8,2\n";
    folder.write("in.csv", table);
    folder
}

/// The position of each channel that has one, in whole millimetres.
pub fn positions(report: &Value) -> Vec<Vec<f64>> {
    let millimetres = |at: &Value| {
        let axes = at.as_array()?.iter();
        Some(
            axes.map(|axis| (axis.as_f64().unwrap() * 1e3).round())
                .collect(),
        )
    };
    column(report, "position").filter_map(millimetres).collect()
}

#[test]
fn a_list_can_leave_channels_out() {
    let folder = folder();
    for (list, expected) in [
        ("!ECG,!EOG*", [true, true, true, false, false, false]),
        ("!2,E*,!EOG2", [true, false, false, true, true, false]),
    ] {
        let report = folder.json(&format!("inspect in.csv --channels {list}"));
        assert!(column(&report, "used").eq(&expected), "{list}");
    }
    folder.fails("inspect in.csv --channels !EMG", 1, &["no channel matches"]);
    folder.fails("inspect in.csv --channels !*", 1, &["leaves no channel"]);
}

#[test]
fn every_kind_of_montage_places_electrodes_in_metres_on_the_same_axes() {
    let folder = folder();
    folder.write("b_coordsystem.json", r#"{"EEGCoordinateSystem": "CTF"}"#);
    for (name, text) in [
        ("a.locs", "1 90 0.5 T8..\n2 0 0.5 E7..\n"),
        ("a.sfp", "T8 9.5 0 0\ne7 0 9.5 0\n"),
        (
            "turned.sfp",
            "FidNz 9 0 1\nFidT9 0 7 1\nFidT10 0 -7 1\nT8 0 -9.5 1\nE7 9.5 0 1\n",
        ),
        (
            "a.elc",
            "# ASA\nNumberPositions= 2\nPositions\n95 0 0\n0 95 0\nLabels\nT8\nE7\n",
        ),
        (
            "b.elc",
            "Positions\nT8 : 95 0 0\nE7 : 0 95 0\nLabels\nT8 E7\n",
        ),
        (
            "a_electrodes.tsv",
            "name\tx\ty\tz\nT8\t.095\t0\t0\nE7\t0\t.095\t0\nOz\tn/a\tn/a\tn/a\n",
        ),
        (
            "b_electrodes.tsv",
            "name\tx\ty\tz\nT8\t0\t-95\t0\nE7\t95\t0\t0\n",
        ),
    ] {
        folder.write(name, text);
        let report = folder.json(&format!("inspect in.csv --montage {name}"));
        assert_eq!(
            positions(&report)[..2],
            [[95.0, 0.0, 0.0], [0.0, 95.0, 0.0]],
            "{name}"
        );
        assert_eq!(report["channels"][1]["type"], "eeg");
        assert!(
            report["findings"]
                .to_string()
                .contains("no position for Oz")
        );
    }
}

#[test]
fn a_montage_that_is_damaged_or_for_another_cap_is_refused() {
    let folder = folder();
    folder.write("a.sfp", "T8 9.5 0 0\nE7 0 x 0\n");
    folder.fails("inspect in.csv --montage a.sfp", 1, &["a.sfp", "line 2"]);
    folder.write("a.sfp", "A9 9.5 0 0\n");
    folder.fails("inspect in.csv --montage a.sfp", 1, &["names no channel"]);
}
