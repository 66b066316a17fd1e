//! `ica clean` writes a file back with everything but the correction as it was.

use serde_json::{Value, json};

use crate::clean::values;
use crate::edf::recording;
use crate::npy::array;
use crate::support::{Folder, column, finding, fixture, real};

/// A folder with `model.json`, whose first source is the first of two channels. Removing it
/// leaves that channel flat, and takes `reach` times as much from the second.
fn with_model(reach: f64) -> Folder {
    let folder = Folder::new();
    folder.write_identity(2);
    let mut model: Value = serde_json::from_slice(&folder.read("identity.json")).unwrap();
    model["mixing"] = json!([[1, 0], [reach, 1]]);
    model["unmixing"] = json!([[1, 0], [-reach, 1]]);
    folder.write("model.json", model.to_string());
    folder
}

fn cleaned(folder: &Folder, input: impl AsRef<[u8]>, options: &str) -> Vec<u8> {
    folder.write("in", input);
    let done = folder
        .ica(&format!("clean in -m model.json {options}"))
        .assert()
        .success();
    done.get_output().stdout.clone()
}

#[test]
fn a_table_keeps_its_preamble_dialect_digits_and_other_cells() {
    let folder = with_model(0.5);
    for (options, input, expected) in [
        (
            "",
            "\u{feff}% rate: 10 Hz\r\nnote, a, b\r\nx, 3.0, 1.000\r\n# aside\r\ny, 1.0, 2.125\r\nz, NA, 7.000\r\n",
            "\u{feff}% rate: 10 Hz\r\nnote, a, b\r\nx, 2.0, 0.500\r\n# aside\r\ny, 2.0, 2.625\r\nz, NA, 7.000\r\n",
        ),
        (
            "",
            "note;a;b\n\"3,0;\"\"x\"\"\";3,0;\"1,25\"\ny;1,0;-0,25",
            "note;a;b\n\"3,0;\"\"x\"\"\";2,0;\"0,75\"\ny;2,0;0,25",
        ),
        ("", "   14    3\n    2   -1\n", "    8    0\n    8    2\n"),
        (
            "",
            "a\tb\n3.0e+00\t1.00e-01\n1.0e+00\t2.00e+01\n",
            "a\tb\n2.0e+00\t-4.00e-01\n2.0e+00\t2.05e+01\n",
        ),
        (
            "--transpose",
            "# two\na,3.5,1.5,2.5\nb,1.0,2.0,7.0\n",
            "# two\na,2.5,2.5,2.5\nb,0.5,2.5,7.0\n",
        ),
    ] {
        let text = |list| {
            String::from_utf8(cleaned(
                &folder,
                input,
                &format!("{options} --remove {list}"),
            ))
        };
        assert_eq!(text("1").unwrap(), expected);
        assert_eq!(text("none").unwrap(), input);
    }
}

#[test]
fn an_array_keeps_its_type_and_orientation_unless_it_would_clip() {
    let folder = with_model(0.5);
    let shorts = |values: [i16; 6]| values.into_iter().flat_map(i16::to_be_bytes);
    let turned = |values| array("'>i2'", "False", "2, 3", shorts(values));
    let found = cleaned(
        &folder,
        turned([9, 1, 5, 30, 10, 70]),
        "--transpose --remove 1",
    );
    assert_eq!(found, turned([5, 5, 5, 28, 12, 70]));

    let found = cleaned(
        &folder,
        array("'|u1'", "False", "2, 2", [9, 1, 1, 255]),
        "--remove 1",
    );
    let floats = [5.0f32, -1.0, 5.0, 257.0]
        .into_iter()
        .flat_map(f32::to_le_bytes);
    assert_eq!(found, array("'<f4'", "False", "2, 2", floats));
}

#[test]
fn audio_keeps_its_chunks_and_turns_to_floats_only_if_it_would_clip() {
    let folder = with_model(-0.5);
    let wav = |samples: [i16; 4]| {
        let head =
            b"RIFF\x44\0\0\0WAVEfmt \x10\0\0\0\x01\0\x02\0\x40\x1f\0\0\0\x7d\0\0\x04\0\x10\0";
        let data = samples.map(i16::to_le_bytes).concat();
        [
            head,
            &b"bext\x04\0\0\0takedata\x08\0\0\0"[..],
            &data,
            b"LIST\x04\0\0\0INFO",
        ]
        .concat()
    };
    assert_eq!(
        cleaned(&folder, wav([100, 7, -40, 9]), "--remove 1"),
        wav([0, 57, 0, -11])
    );

    let loud = cleaned(&folder, wav([16_384, 28_672, 0, -16_384]), "--remove 1");
    assert!(loud.ends_with(b"INFO") && loud[36..].starts_with(b"bext"));
    folder.write("loud.wav", loud);
    assert_eq!(folder.read_wav("loud.wav"), [[0.0, 0.0], [1.125, -0.5]]);
}

#[test]
fn edf_keeps_its_header_and_other_signals_and_widens_a_range_that_would_clip() {
    for width in [2, 3] {
        let (folder, (file, _)) = (with_model(0.5), recording(width));
        assert_eq!(cleaned(&folder, &file, "--remove none"), file);
        let found = cleaned(&folder, &file, "--remove 1");
        assert_eq!(found[..1536], file[..1536]);
        let records = found[1536..]
            .chunks(322 * width)
            .zip(file[1536..].chunks(322 * width));
        assert!(
            records
                .into_iter()
                .all(|(a, b)| a != b && a[200 * width..] == b[200 * width..])
        );

        let folder = with_model(40.0);
        folder.write("in", &file);
        let extension = if width == 2 { "edf" } else { "bdf" };
        let summary = folder.json(&format!(
            "clean in -m model.json --remove 1 -o wide.{extension}"
        ));
        assert!(finding(&summary, "widened_range").is_some());
        folder.run(&format!(
            "clean wide.{extension} -m model.json --remove none -o wide.csv"
        ));
        folder.run("clean in -m model.json --remove 1 -o exact.csv");
        let (wide, exact) = (values(&folder, "wide.csv"), values(&folder, "exact.csv"));
        assert!(
            wide[1]
                .iter()
                .zip(&exact[1])
                .all(|(a, b)| (a - b).abs() < 0.02)
        );
    }
}

#[test]
fn a_table_with_offsets_keeps_its_detail_as_edf() {
    let folder = Folder::new();
    folder.take(&fixture("sensors.csv"));
    folder.run("clean sensors.csv --channels acc_x,acc_y --remove none -o out.edf");
    let (before, after) = (
        folder.json("inspect sensors.csv"),
        folder.json("inspect out.edf"),
    );
    assert!(column(&before, "name").skip(1).eq(column(&after, "name")));
    for field in ["mean", "std"] {
        for (a, b) in column(&before, field).skip(1).zip(column(&after, field)) {
            assert!((a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-3);
        }
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn removing_nothing_from_a_real_file_gives_its_bytes() {
    let folder = Folder::new();
    for name in [
        "eeg/eegmmidb_S088R10.edf",
        "eeg/openbci_v6_blinks.txt",
        "ecg/foetal_ecg.dat",
        "edf-formats/status_channel.bdf",
        "sensors/gaitmap_two_feet.csv",
        "wav-formats/bwf_sounddevices.wav",
    ] {
        let mut command = folder.ica("clean -n 2 --method fastica --remove none");
        let done = command.arg(real(name)).assert().success();
        assert!(
            done.get_output().stdout == std::fs::read(real(name)).unwrap(),
            "{name}"
        );
    }
}

#[test]
fn a_signal_on_a_large_offset_keeps_its_detail_through_npy_and_back() {
    let folder = Folder::new();
    let row = |offset: f64| Vec::from_iter((0..500).map(|t| offset + 1e-3 * f64::from(t * t % 97)));
    let rows = vec![row(5e6), row(-3e7)];
    folder.write_csv("in.csv", &rows);
    folder.write_identity(2);
    folder.run("clean in.csv -m identity.json --remove none -o copy.npy");
    folder.run("clean copy.npy -m identity.json --remove none -o back.csv");
    assert_eq!(values(&folder, "back.csv"), rows);
}
