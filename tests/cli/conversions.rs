//! What a recording keeps on its way between tables, EDF and BDF.

use crate::edf::recording;
use crate::support::*;

/// Where a field starts for signal `index` of `count`, if the fields before it take `before` bytes.
fn field(count: usize, index: usize, before: usize, width: usize) -> usize {
    256 + count * before + index * width
}

fn put(file: &mut [u8], at: usize, text: &str) {
    file[at..][..text.len()].copy_from_slice(text.as_bytes());
}

/// The column `name` of `file`, after a conversion to each of `formats` and then to a table.
fn after(folder: &Folder, file: &str, formats: &[&str], name: &str) -> Vec<f64> {
    let mut from = file.to_owned();
    for format in formats.iter().chain(&["csv"]) {
        folder.run(&format!("clean {from} --remove none -fo out.{format}"));
        from = format!("out.{format}");
    }
    let mut columns = folder.read_csv("out.csv").into_iter();
    columns.find(|column| column.0 == name).unwrap().1
}

#[test]
fn a_status_word_gives_its_codes_whatever_its_stated_range() {
    let (folder, (mut file, _)) = (Folder::new(), recording(3));
    put(&mut file, field(5, 3, 104, 8), "-187470 ");
    put(&mut file, field(5, 3, 112, 8), "187470  ");
    folder.write("in.bdf", file);
    for formats in [&[][..], &["edf"]] {
        assert_eq!(
            after(&folder, "in.bdf", formats, "Status")[29..31],
            [0.0, 5.0]
        );
    }
    let stored = field(5, 0, 256, 0) + 2 * (202 + 30);
    assert_eq!(
        folder.read("out.edf")[stored..][..2],
        [5, 0],
        "as MNE reads it"
    );
}

#[test]
fn a_voltage_with_a_markers_word_in_its_label_keeps_its_values() {
    for label in ["EMG Stim", "Stim"] {
        let (folder, (mut file, _)) = (Folder::new(), recording(3));
        put(&mut file, field(5, 1, 0, 16), label);
        folder.write("in.bdf", file);
        let [direct, narrow] = [&[][..], &["edf"]].map(|way| after(&folder, "in.bdf", way, label));
        assert!(direct.iter().zip(narrow).all(|(a, b)| (a - b).abs() < 1e-3));
    }
}

#[test]
fn large_marker_codes_are_kept_or_refused_and_never_clipped() {
    let folder = Folder::new();
    let table = |code| format!("time,a,status\n0,1.5,0\n0.5,-1,{code}\n1,2,0\n1.5,0,3\n");
    folder.write("in.csv", table(40_000));
    assert_eq!(
        after(&folder, "in.csv", &["edf"], "status"),
        [0.0, 4e4, 0.0, 3.0]
    );
    folder.write("in.csv", table(70_000));
    folder.fails(
        "clean in.csv --remove none -o x.edf",
        1,
        &["status", ".bdf"],
    );
    assert_eq!(after(&folder, "in.csv", &["bdf"], "status")[1], 7e4);
}

#[test]
fn a_table_gives_edf_its_start_and_the_units_that_excel_saved() {
    let stamps: [fn(usize) -> String; 4] = [
        |row| format!("2024-02-29T13:05:0{row}+01:00"),
        |row| format!("29.02.2024 13:05:0{row}"),
        |row| (1_709_211_900 + row).to_string(),
        |row| (739_311.0 + (47_100 + row) as f64 / 86_400.0).to_string(),
    ];
    for stamp in stamps {
        let (folder, rows) = (
            Folder::new(),
            (0..9).map(|row| format!("{},{}\n", stamp(row), row * row % 7)),
        );
        let rows = String::from_iter(rows);
        folder.write("in.csv", [b"time,Fp1 (\xB5V)\n", rows.as_bytes()].concat());
        folder.run("clean in.csv --remove none -o out.edf");
        let file = folder.read("out.edf");
        assert!(file[88..].starts_with(b"Startdate 29-FEB-2024 X"));
        assert_eq!(&file[168..184], b"29.02.2413.05.00");
        assert_eq!(&file[field(1, 0, 96, 8)..][..3], b"uV ");
    }
}

#[test]
fn a_table_gets_the_times_of_edf_with_its_gaps() {
    let (folder, (mut file, _)) = (Folder::new(), recording(2));
    put(&mut file, 192, "EDF+D");
    let last = file.len() - 40;
    put(&mut file, last, "+90");
    folder.write("in.edf", file);
    assert_eq!(
        after(&folder, "in.edf", &[], "time")[1899..1902],
        [18.99, 90.0, 90.01]
    );
}

#[test]
fn edf_to_bdf_keeps_every_value_and_what_the_header_says_of_each_signal() {
    let (folder, (mut file, _)) = (Folder::new(), recording(2));
    let notes = [
        (field(5, 1, 16, 80), "AgCl"),
        (field(5, 1, 136, 80), "HP:0.1Hz"),
    ];
    notes
        .iter()
        .for_each(|(at, text)| put(&mut file, *at, text));
    folder.write("in.edf", file);
    let [direct, wide] = [&[][..], &["bdf"]].map(|way| after(&folder, "in.edf", way, "Fp2"));
    assert_eq!(direct, wide);
    let copy = folder.read("out.bdf");
    assert!(
        notes
            .iter()
            .all(|(at, text)| copy[*at..].starts_with(text.as_bytes()))
    );
}

#[test]
fn arrays_from_python_2_are_read_and_complex_ones_told_how_to_keep_both_parts() {
    let folder = Folder::new();
    for (name, kind) in [("old.npy", "<f8"), ("complex.npy", "<c8")] {
        let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': (3L, 2L), }}");
        let header = format!("{header:69}\n");
        folder.write(
            name,
            [b"\x93NUMPY\x01\0\x46\0", header.as_bytes(), &[0; 48]].concat(),
        );
    }
    assert_eq!(folder.json("inspect old.npy")["samples"], 3);
    folder.fails("inspect complex.npy", 1, &["array.imag"]);
}

#[test]
fn a_model_that_lost_the_accents_of_its_names_still_finds_its_channels() {
    let folder = Folder::new();
    let rows = "1,2\n5,1\n2,2\n0,7\n3,1\n".repeat(4);
    folder.write("lossy.csv", format!("a (\u{fffd}V),b\n{rows}"));
    folder.write("in.csv", [b"a (\xB5V),b\n", rows.as_bytes()].concat());
    folder.run("fit lossy.csv --method fastica -o model.json");
    folder.run("transform -m model.json in.csv -o out.csv");
}
