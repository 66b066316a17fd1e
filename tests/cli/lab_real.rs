//! The real recordings in `lab-formats`, against what MNE 1.13 reads in them.

use itertools::Itertools;

use crate::lab::events;
use crate::support::{Folder, column, real};

/// A file, its samples, its types, and its number of events and the last of them. Then the sum over
/// all but `stim` and `misc` of their root mean square in SI units, each times its number.
type Known = (&'static str, u64, &'static str, usize, &'static str, f64);

#[rustfmt::skip]
const KNOWN: [Known; 10] = [
    ("neuromag122_test_file-raw.fif", 1001, "122 grad, 7 stim", 0, "", 4.60822746e-07),
    ("test.vhdr", 7900, "26 eeg, 6 misc", 13, "7699+1 Optic/O  1", 1.00947371e-02),
    ("test_bin_raw.fif", 7900, "32 eeg, 1 stim", 0, "", 2.01280655e-02),
    ("test_ctf_comp_raw.fif", 241, "274 mag, 35 misc, 29 ref_meg, 2 stim", 0, "", 7.77339864e-09),
    ("test_epochs_onefile.set", 32, "2 eeg", 7, "540+20 S  9", 2.81275121e-05),
    ("test_raw_2021.set", 1281, "3 eeg", 6, "7711+0 square", 1.89063178e-04),
    ("test_raw_chanloc.set", 385, "61 eeg", 2, "14+0 S 12", 1.54540217e-03),
    ("test_raw_hdf5.set", 256, "271 eeg", 6, "185+0 1321", 5.35850109e+02),
    ("test_units.vhdr", 7900, "26 eeg, 6 misc", 13, "7699+1 Optic/O  1", 1.00947371e-02),
    ("testv2.vhdr", 7900, "28 eeg, 4 misc", 12, "6629+1 Stimulus/255", 1.15708425e-02),
];

#[test]
#[ignore = "needs ICA_DATA"]
fn real_files_and_their_copies_have_the_values_types_and_events_that_mne_reads() {
    let folder = Folder::new();
    for (name, samples, types, count, last, level) in KNOWN {
        let path = real(&format!("lab-formats/{name}")).display().to_string();
        folder.run(&format!("clean {path} --remove none -o {name}"));
        for file in [&path, name] {
            let report = folder.json(&format!("inspect {file}"));
            assert_eq!(report["samples"], samples, "{file}");
            let counts = column(&report, "type")
                .map(|kind| kind.as_str().unwrap())
                .counts();
            let mut counts = counts
                .iter()
                .sorted()
                .map(|(kind, count)| format!("{count} {kind}"));
            assert_eq!(counts.join(", "), types, "{file}");
            let events = events(&report);
            assert_eq!(
                (events.len(), events.last().map_or("", |last| last)),
                (count, last)
            );

            let channels = report["channels"].as_array().unwrap().iter().zip(1..);
            let measured =
                channels.filter(|(own, _)| own["type"] != "stim" && own["type"] != "misc");
            let levels = measured.map(|(channel, number)| {
                let [mean, std] = ["mean", "std"].map(|field| channel[field].as_f64().unwrap());
                let unit = match channel["unit"].as_str() {
                    Some("mV") => 1e-3,
                    Some("µV" | "uV") => 1e-6,
                    Some("nV") => 1e-9,
                    _ => 1.0,
                };
                f64::from(number) * mean.hypot(std) * unit
            });
            assert!((levels.sum::<f64>() / level - 1.0).abs() < 1e-6, "{file}");
        }
        if name.ends_with(".fif") {
            assert!(folder.read(name) == std::fs::read(path).unwrap(), "{name}");
        }
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn an_meg_fit_takes_neither_reference_sensors_nor_clocks_nor_triggers() {
    let path = real("lab-formats/test_ctf_comp_raw.fif");
    let report = Folder::new().json(&format!("inspect {}", path.display()));
    let mut channels = column(&report, "type").zip(column(&report, "used"));
    assert!(channels.all(|(kind, used)| *used == (kind == "mag")));
}

#[test]
#[ignore = "needs ICA_DATA"]
fn edf_gets_the_date_in_a_measurements_id_and_triggers_that_are_voltages() {
    let folder = Folder::new();
    folder.take(&real("lab-formats/test_bin_raw.fif"));
    folder.run("clean test_bin_raw.fif --remove none -o dated.edf");
    assert_eq!(&folder.read("dated.edf")[168..184], b"14.11.1306.02.08");

    let name = "neuromag122_test_file-raw.fif";
    folder.take(&real(&format!("lab-formats/{name}")));
    folder.run(&format!("clean {name} --remove none -o meg.edf"));
    let peak = |file: &str| {
        let listed = folder.json(&format!("inspect {file}"));
        let mut channels = listed["channels"].as_array().unwrap().iter();
        let trigger = channels.find(|channel| channel["name"] == "STI 001");
        trigger.unwrap()["max"].as_f64().unwrap()
    };
    assert!((peak("meg.edf") / peak(name) - 1.0).abs() < 1e-3);
}
