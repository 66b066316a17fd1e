//! `ica inspect`, and through it the real recordings.

use serde_json::Value;

use crate::channels::positions;
use crate::support::{Folder, column, easy_sources, real, rng};

#[test]
fn a_recording_is_listed_channel_by_channel() {
    let folder = Folder::new();
    let table = "time,a (mV),b,c,note\n0,1,5,9,x\n0.5,3,5,,y\n1,1,5,8,\n1.5,3,5,7,\n";
    let expected = "\
standard input: table (commas, a header row, data from line 2)
5 channels (1 used), 4 samples at 2 Hz (2 s)

#  name    used            unit  mean       std  min  max  missing
1  time    no: time              0.75  0.559017    0  1.5
2  a (mV)  yes             mV       2         1    1    3
3  b       no: flat                 5         0    5    5
4  c       no: not chosen           8  0.816497    7    9        1
5  note    no: text
";
    folder
        .ica("inspect - --channels 2-3")
        .write_stdin(table)
        .assert()
        .success()
        .stdout(expected);
}

#[test]
fn labels_give_types_and_positions() {
    let folder = Folder::new();
    let table = "EEG Fp1-REF,Cz..,EEG EKG1-REF,VEOGu,EOG Fp2,chin EMG,gyro
1,5,2,8,3,1,4
7,2,9,1,1,6,2
3,3,4,4,8,2,9
";
    folder.write("in.csv", table);
    let report = folder.json("inspect in.csv");
    let types = ["eeg", "eeg", "ecg", "eog", "eog", "emg", "misc"];
    assert!(column(&report, "type").eq(types), "{report}");
    assert_eq!(positions(&report), [[-28.0, 86.0, 29.0], [0.0, 0.0, 95.0]]);
}

#[test]
fn a_model_is_shown_with_its_channels() {
    let folder = Folder::new();
    folder.write_csv("in.csv", &easy_sources(&mut rng(6), 2, 500));
    folder.run("fit in.csv -o model.json");
    let done = folder.ica("inspect model.json").assert().success();
    let text = String::from_utf8_lossy(&done.get_output().stdout);
    assert!(
        text.contains("linear model of 2 sources") && text.contains("channels: a1, a2"),
        "{text}"
    );
    let saved: Value = serde_json::from_slice(&folder.read("model.json")).unwrap();
    assert_eq!(folder.json("inspect model.json"), saved);
}

fn inspect_real(name: &str, options: &str) -> Value {
    Folder::new().json(&format!("inspect {} {options}", real(name).display()))
}

#[test]
#[ignore = "needs ICA_DATA"]
fn real_recordings_have_the_right_signals_length_and_rate() {
    for (name, used, samples, rate) in [
        ("ecg/foetal_ecg.dat", 2..=9, 2500, Some(250.0)),
        ("ecg/ptb_s0010_12lead.csv", 2..=13, 5000, Some(1000.0)),
        ("ecg/cinc2013_a04.edf", 1..=4, 60_000, Some(1000.0)),
        ("ecg/cinc2013_a12.edf", 1..=4, 60_000, Some(1000.0)),
        ("eeg/eeglab_32ch.edf", 1..=32, 30_464, Some(128.0)),
        ("eeg/eegmmidb_S088R10.edf", 1..=64, 15_872, Some(128.0)),
        ("eeg/openbci_v6_blinks.txt", 2..=12, 22_490, Some(250.0)),
        ("eeg/muse_n170.csv", 2..=6, 30_732, Some(256.0)),
        ("eeg/emotiv_eye_state.csv", 1..=14, 14_980, None),
        ("eeg/meegkit_8ch.npy", 1..=8, 15_001, None),
        ("sensors/xsens_50hz.txt", 2..=14, 953, Some(50.0)),
        ("sensors/xsens_walking.txt", 2..=10, 3511, Some(120.0)),
        ("sensors/ngimu_sensors.csv", 2..=11, 499, Some(49.9)),
        ("sensors/pololu_minimu.txt", 1..=9, 3653, None),
        ("sensors/gaitmap_two_feet.csv", 2..=13, 4053, None),
    ] {
        let report = inspect_real(
            name,
            if name.ends_with("npy") {
                "--transpose"
            } else {
                ""
            },
        );
        let found = column(&report, "used")
            .zip(1..)
            .filter(|(used, _)| **used == true);
        assert!(found.map(|(_, number)| number).eq(used), "{name}");
        assert_eq!(report["samples"], samples, "{name}");
        let rounded = report["sample_rate"]
            .as_f64()
            .map(|rate| (rate * 10.0).round() / 10.0);
        assert_eq!(rounded, rate, "{name}");
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn real_files_that_cannot_be_separated_say_why() {
    for (name, reason) in [
        ("eeg/meegkit_8ch.npy", "--transpose"),
        ("sensors/muse_monitor.csv", "too few samples"),
        ("edf-formats/annotations_only.edf", "no signals"),
        ("edf-formats/inverted_range.edf", "one channel"),
    ] {
        Folder::new().fails(&format!("fit {}", real(name).display()), 1, &[reason]);
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn real_edf_signals_have_their_known_values() {
    let table = std::fs::read_to_string(real("edf-formats/expected.tsv")).unwrap();
    let rows: Vec<Vec<&str>> = table
        .lines()
        .skip(1)
        .map(|row| row.split('\t').collect())
        .collect();
    for signals in rows.chunk_by(|a, b| a[0] == b[0]) {
        let report = inspect_real(&format!("edf-formats/{}", signals[0][0]), "");
        for row in signals {
            let number = |column: usize| row[column].parse::<f64>().unwrap();
            let channel = &report["channels"][number(1) as usize - 1];
            let text = |field: &str| channel[field].as_str().unwrap_or("");
            assert_eq!([text("name"), text("unit")], row[2..4]);
            for (field, column) in [("sample_rate", 4), ("samples", 5), ("mean", 8), ("std", 9)] {
                let error = (channel[field].as_f64().unwrap() - number(column)).abs();
                assert!(
                    error <= 1e-8 * (1.0 + number(column).abs()),
                    "{field} of {row:?}"
                );
            }
        }
    }
}
