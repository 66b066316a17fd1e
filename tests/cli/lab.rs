//! BrainVision, EEGLAB and FIF, on small files of known values.

use serde_json::{Value, json};

use crate::channels::positions;
use crate::support::{Folder, Rows, column, easy_sources, fixture, mean, mix, rng};

/// How a stored number is spelt.
type Bytes = fn(i16) -> Vec<u8>;

const NAMES: [&str; 3] = ["Fp1", "Cz", "VEOG"];

/// The stored number of each sample in `fixtures/lab`, in steps of 0.5 µV.
fn steps(channel: usize, frame: usize) -> i16 {
    ((frame * (7 + 4 * channel) + channel) % 41) as i16 - 20
}

fn microvolts() -> Rows {
    let row = |channel| {
        (0..120)
            .map(|frame| f64::from(steps(channel, frame)) / 2.0)
            .collect()
    };
    (0..3).map(row).collect()
}

/// The fixtures, and the same recording as `bv.vhdr`.
fn folder() -> Folder {
    let folder = Folder::new();
    for name in ["epochs.set", "hdf5.set", "split_raw.fif", "split_raw-1.fif"] {
        folder.take(&fixture(&format!("lab/{name}")));
    }
    write_brainvision(&folder, "MULTIPLEXED", "INT_16", |step| {
        step.to_le_bytes().into()
    });
    folder
}

fn write_brainvision(folder: &Folder, order: &str, format: &str, bytes: Bytes) {
    let header = format!(
        "Brain Vision Data Exchange Header File Version 1.0\r\n[Common Infos]\r\nDataFile=bv.eeg\r\n\
         MarkerFile=bv.vmrk\r\nDataOrientation={order}\r\nNumberOfChannels=3\r\nDataPoints=120\r\n\
         SamplingInterval=10000\r\n[Binary Infos]\r\nBinaryFormat={format}\r\n[Channel Infos]\r\n\
         Ch1=Fp1,,0.5,µV\r\nCh2=Cz,,0.5\r\nCh3=VEOG,,0.5,µV\r\n[Comment]\r\nDataFile=as it was\r\n"
    );
    folder.write(
        "bv.vhdr",
        Vec::from_iter(header.chars().map(|letter| letter as u8)),
    );
    folder.write(
        "bv.vmrk",
        "Brain Vision Data Exchange Marker File, Version 1.0\n[Common Infos]\nDataFile=bv.eeg\n\
         [Marker Infos]\nMk1=New Segment,,1,1,0,20131113161403794232\nMk2=Stimulus,a\\1b,26,12,0\n",
    );
    let sample = |at: usize| match order {
        "MULTIPLEXED" => steps(at % 3, at / 3),
        _ => steps(at / 120, at % 120),
    };
    folder.write(
        "bv.eeg",
        Vec::from_iter((0..360).map(sample).flat_map(bytes)),
    );
}

/// The values of [`NAMES`] in the file `name`, in µV.
fn values(folder: &Folder, name: &str) -> Rows {
    folder.run(&format!("clean {name} --remove none -o values.csv -f"));
    let is_volts = folder.json(&format!("inspect {name}"))["channels"][0]["unit"] == "V";
    let columns = folder.read_csv("values.csv").into_iter();
    let columns = columns.filter(|(name, _)| NAMES.contains(&&**name));
    let scaled = |row: Vec<f64>| {
        row.iter()
            .map(|value| value * if is_volts { 1e6 } else { 1.0 })
            .collect()
    };
    columns.map(|(_, row)| scaled(row)).collect()
}

#[track_caller]
fn assert_near(found: &Rows, expected: &Rows, tolerance: f64) {
    let (found, expected) = (found.concat(), expected.concat());
    assert_eq!(found.len(), expected.len());
    for (at, (a, b)) in found.iter().zip(&expected).enumerate() {
        assert!((a - b).abs() <= tolerance, "{a} for {b} at {at}");
    }
}

/// Each event as its onset and its duration in milliseconds, and its text.
pub fn events(report: &Value) -> Vec<String> {
    let event = |event: &Value| {
        let [onset, duration] =
            ["onset", "duration"].map(|time| event[time].as_f64().unwrap() * 1e3);
        format!(
            "{onset:.0}+{duration:.0} {}",
            event["text"].as_str().unwrap()
        )
    };
    report["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(event)
        .collect()
}

/// What `name` holds. The FIF recording skips ten samples, which MNE also annotates, so it reads two
/// events there.
fn expected(name: &str) -> Rows {
    let mut rows = microvolts();
    if name.ends_with(".fif") {
        rows.iter_mut().for_each(|row| row[40..50].fill(0.0));
    }
    rows
}

const FILES: [&str; 4] = ["bv.vhdr", "epochs.set", "hdf5.set", "split_raw.fif"];

/// Writes `m.json`, whose first source is `gain` times Fp1, and is subtracted from Cz.
fn write_model(folder: &Folder, gain: f64) {
    folder.write_identity(2);
    let mut model: Value = serde_json::from_slice(&folder.read("identity.json")).unwrap();
    (model["channels"], model["named_channels"]) = (json!(["Cz", "Fp1"]), json!(true));
    model["unmixing"] = json!([[0, gain], [1, -gain]]);
    model["mixing"] = json!([[1, 1], [1.0 / gain, 0]]);
    folder.write("m.json", model.to_string());
}

#[test]
fn each_format_gives_its_values_types_and_events() {
    let folder = folder();
    for name in FILES {
        assert_near(&values(&folder, name), &expected(name), 1e-5);
        let report = folder.json(&format!("inspect {name}"));
        assert_eq!(report["sample_rate"], 100.0);
        assert!(
            column(&report, "type").take(3).eq(["eeg", "eeg", "eog"]),
            "{name}"
        );
        let expected = match name {
            "bv.vhdr" => &["250+120 Stimulus/a,b"][..],
            "split_raw.fif" => &[
                "250+125 go: left",
                "400+100 BAD_ACQ_SKIP",
                "400+100 BAD_ACQ_SKIP",
            ],
            _ => &["250+125 go: left"],
        };
        assert_eq!(events(&report), expected, "{name}");
    }
    let placed = positions(&folder.json("inspect epochs.set"));
    assert_eq!(placed, [[-26.0, 80.0, 0.0], [0.0, 0.0, 85.0]]);
}

#[test]
fn triggers_and_bad_channels_stay_out_of_a_fit() {
    let folder = folder();
    let report = folder.json("inspect split_raw.fif");
    assert!(column(&report, "used").eq(&[true, true, true, false, false]));
    assert_eq!(report["channels"][4]["name"], "A name of over 15 letters");
    let said = folder.run("fit split_raw.fif --method fastica -o m.json");
    assert!(
        said.contains("STI 014 (marker)") && said.contains("letters (marked bad)"),
        "{said}"
    );
}

#[test]
fn brainvision_in_any_order_and_type_comes_back_with_only_its_names_changed() {
    let folder = folder();
    let types: [(_, Bytes); 3] = [
        ("INT_16", |step| step.to_le_bytes().into()),
        ("INT_32", |step| i32::from(step).to_le_bytes().into()),
        ("IEEE_FLOAT_32", |step| f32::from(step).to_le_bytes().into()),
    ];
    for order in ["MULTIPLEXED", "VECTORIZED"] {
        for (format, bytes) in types {
            write_brainvision(&folder, order, format, bytes);
            assert_near(&values(&folder, "bv.vhdr"), &microvolts(), 0.0);
            folder.run("clean bv.vhdr --remove none -o out/bv.vhdr -f");
            for name in ["bv.vhdr", "bv.vmrk", "bv.eeg"] {
                assert!(
                    folder.read(name) == folder.read(&format!("out/{name}")),
                    "{name}"
                );
            }
        }
    }
    folder.run("clean bv.vhdr --remove none -o é.vhdr");
    let header = String::from_utf8(folder.read("é.vhdr")).unwrap();
    assert!(header.contains("DataFile=é.eeg\r\n") && header.contains("DataFile=as it was"));
}

#[test]
fn cleaning_changes_only_the_samples_and_turns_to_floats_where_they_overflow() {
    let folder = folder();
    for gain in [2.0, 4000.0] {
        write_model(&folder, gain);
        for name in FILES {
            // What a conversion gets is what the file's own format must hold.
            let clean = format!("clean {name} -m m.json --remove 1 --whole -f");
            folder.run(&format!("{clean} -o converted.set"));
            let said = folder.run(&format!("{clean} -o out/new_{name}"));
            let is_integer = !name.ends_with(".set");
            assert_eq!(said.contains("floats"), is_integer && gain > 2.0, "{said}");
            let mut expected = expected(name);
            let level = mean(&expected[0]);
            expected[1] = Vec::from_iter(
                expected[1]
                    .iter()
                    .zip(&expected[0])
                    .map(|(cz, fp1)| cz - gain * (fp1 - level)),
            );
            let found = values(&folder, &format!("out/new_{name}"));
            assert_near(&found, &values(&folder, "converted.set"), 0.26);
            assert_near(&found[2..].to_vec(), &expected[2..].to_vec(), 1e-5);
            if name != "epochs.set" && name != "split_raw.fif" {
                let step = if is_integer && gain == 2.0 { 0.5 } else { 0.02 };
                assert_near(&found[1..2].to_vec(), &expected[1..2].to_vec(), step / 2.0);
            }
            let [old, new] = [name, &format!("out/new_{name}")]
                .map(|name| folder.json(&format!("inspect {name}")));
            assert_eq!(events(&new), events(&old));
            assert_eq!(positions(&new), positions(&old));
        }
    }
    let names = "new_bv.eeg new_bv.vhdr new_bv.vmrk new_epochs.set new_hdf5.set new_split_raw-1.fif new_split_raw.fif";
    assert_eq!(folder.list("out").join(" "), names);
}

#[test]
fn an_fdt_comes_back_beside_its_dataset_and_within_it_in_a_pipe() {
    let folder = Folder::new();
    for name in ["lab/two.set", "lab/two.fdt"] {
        folder.take(&fixture(name));
    }
    folder.run("clean two.set --remove none -o out/new.set");
    assert!(folder.read("out/new.fdt") == folder.read("two.fdt"));
    assert!(holds(&folder.read("out/new.set"), b"new.fdt"));
    let piped = folder.ica("clean two.set --remove none").assert().success();
    folder.write("one.set", &piped.get_output().stdout);
    folder.write("two.fdt", &folder.read("two.fdt")[12..]);
    for name in ["out/new.set", "one.set"] {
        assert_near(&values(&folder, name), &microvolts(), 0.0);
    }
    folder.fails("inspect two.set", 1, &["1428 bytes for 1440"]);
}

#[test]
fn a_chunk_of_hdf5_that_claims_gigabytes_is_refused() {
    let folder = folder();
    let mut file = folder.read("hdf5.set");
    // The first key of the tree of chunks starts with a chunk's size.
    let tree = file.windows(5).position(|bytes| bytes == b"TREE\x01");
    file[tree.unwrap() + 27] = 0xBC;
    folder.write("hdf5.set", file);
    folder.fails("inspect hdf5.set", 1, &["claims too much room"]);
}

fn holds(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|window| window == part)
}

#[test]
fn a_cleaned_dataset_has_the_new_decomposition_and_no_labels_of_an_old_one() {
    let folder = folder();
    write_model(&folder, 2.0);
    let doubles =
        |values: &[f64]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    for name in ["epochs.set", "bv.vhdr"] {
        folder.run(&format!("clean {name} -m m.json --remove 1 -o out.set -f"));
        let file = folder.read("out.set");
        // Column by column, with Fp1 first as it is in the file.
        assert!(holds(&file, &doubles(&[2.0, -2.0, 0.0, 1.0])) && holds(&file, b"icaweights"));
        assert!(holds(&file, &doubles(&[0.5, 1.0, 0.0, 1.0])) && holds(&file, b"icawinv"));
        assert_eq!(holds(&file, b"kept as it is"), name == "epochs.set");
        assert!(!holds(&file, b"of another decomposition"));
    }
}

#[test]
fn values_and_events_survive_a_chain_of_conversions() {
    let folder = folder();
    let mut from = "split_raw.fif".to_owned();
    for (step, format) in ["set", "edf", "set", "bdf", "set", "vhdr"]
        .iter()
        .enumerate()
    {
        let to = format!("{step}.{format}");
        folder.run(&format!("clean {from} --remove none -o {to}"));
        assert_near(&values(&folder, &to), &expected("split_raw.fif"), 1e-3);
        let report = folder.json(&format!("inspect {to}"));
        let expected = match *format {
            "vhdr" => [
                "250+130 Comment/go: left",
                "400+100 Bad Interval/BAD_ACQ_SKIP",
                "400+100 Bad Interval/BAD_ACQ_SKIP",
            ],
            _ => [
                "250+125 go: left",
                "400+100 BAD_ACQ_SKIP",
                "400+100 BAD_ACQ_SKIP",
            ],
        };
        assert_eq!(events(&report), expected, "{to}");
        let trigger = column(&report, "name")
            .position(|name| name == "STI 014")
            .unwrap();
        assert_eq!(report["channels"][trigger]["type"], "stim");
        assert_eq!(report["channels"][trigger]["max"], 1.0);
        from = to;
    }
    folder.run("clean hdf5.set --remove none -o table.csv");
    folder.run("clean table.csv --remove none -o back.edf");
    assert_eq!(
        events(&folder.json("inspect back.edf")),
        ["250+125 go: left"]
    );
}

#[test]
fn epochs_and_pauses_become_boundaries_and_the_start_is_kept() {
    let folder = folder();
    folder.run("clean epochs.set --remove none -o epochs.vhdr");
    let joins = ["300", "600", "900"].map(|onset| format!("{onset}+0 New Segment/boundary"));
    assert_eq!(events(&folder.json("inspect epochs.vhdr"))[1..], joins);
    let row = |row: usize| {
        format!(
            "{},{}\n",
            (row + row / 200 * 50) as f64 / 10.0,
            row * row % 17
        )
    };
    folder.write(
        "log.csv",
        "time,a\n".to_owned() + &String::from_iter((0..300).map(row)),
    );
    folder.run("clean log.csv --remove none -o log.set");
    assert_eq!(
        events(&folder.json("inspect log.set")),
        ["20000+5000 boundary"]
    );

    folder.run("clean bv.vhdr --remove none -o bv.edf");
    assert_eq!(&folder.read("bv.edf")[168..184], b"13.11.1316.14.03");
    folder.run("clean split_raw.fif --remove none -o dated.vhdr");
    assert!(holds(&folder.read("dated.vmrk"), b",20010909014643000000"));
}

#[test]
fn words_become_events_unless_they_change_on_most_rows() {
    let folder = Folder::new();
    let row = |row: usize| {
        let note = if (50..70).contains(&row) { "rest" } else { "" };
        format!("{},id{row}x,{note}\n", row * row % 17)
    };
    folder.write(
        "in.csv",
        "a,name,note\n".to_owned() + &String::from_iter((0..300).map(row)),
    );
    for format in ["edf", "set"] {
        let said = folder.run(&format!(
            "clean in.csv --rate 100 --remove none -o out.{format}"
        ));
        assert!(
            said.contains("lacks name\n") || said.contains("no place for name\n"),
            "{said}"
        );
        assert_eq!(
            events(&folder.json(&format!("inspect out.{format}"))),
            ["500+200 rest"]
        );
    }
}

#[test]
fn sources_are_written_in_the_format_of_the_input_with_its_events() {
    let folder = folder();
    write_model(&folder, 2.0);
    for name in FILES {
        folder.run(&format!("transform {name} -m m.json -o out/"));
        let report = folder.json(&format!("inspect out/{}", name.replace('.', "_sources.")));
        let source = &report["channels"][0];
        assert_eq!(
            (&source["name"], &source["used"]),
            (&json!("source_1"), &json!(true))
        );
        let peak = source["max"].as_f64().unwrap() * if name.ends_with("fif") { 1e6 } else { 1.0 };
        assert!(
            (peak - 20.0).abs() < 1e-4 && events(&report)[0].starts_with("250+12"),
            "{name}"
        );
    }
}

#[test]
fn sources_that_are_superseded_go_with_their_siblings() {
    let folder = folder();
    write_model(&folder, 2.0);
    folder.run("transform bv.vhdr -m m.json -o out/");
    folder.run("transform bv.vhdr -m m.json -o out/ --format set -f");
    assert_eq!(folder.list("out"), ["bv_model.json", "bv_sources.set"]);
}

#[test]
fn one_file_goes_through_pipes_and_several_do_not() {
    let folder = folder();
    let script = "cat epochs.set | ica clean - --remove none | cat > piped.set";
    assert!(folder.shell(script).status().unwrap().success());
    assert_near(&values(&folder, "piped.set"), &microvolts(), 0.0);
    folder.fails("clean bv.vhdr --remove none", 2, &["several files"]);
    folder.fails("clean split_raw.fif --remove none", 1, &["several files"]);
    folder.fails(
        "clean bv.vhdr --remove none -o x.fif",
        2,
        &["needs a FIF input"],
    );
    folder.fails("inspect bv.eeg", 1, &["Name bv.vhdr"]);
}

#[test]
fn no_sibling_replaces_an_input_or_a_file_that_exists_or_appears_alone() {
    let folder = folder();
    let before = folder.list("");
    std::fs::rename(folder.path("bv.vhdr"), folder.path("other.vhdr")).unwrap();
    folder.fails(
        "clean other.vhdr --remove none -o bv.vhdr",
        1,
        &["bv.eeg exists"],
    );
    folder.fails(
        "clean other.vhdr --remove none -o bv.vhdr -f",
        1,
        &["part of an input"],
    );
    folder.fails(
        "clean split_raw.fif --remove none -o split_raw-1.fif -f",
        1,
        &["part of an input"],
    );
    folder.write("x-1.fif", "mine");
    folder.fails(
        "clean split_raw.fif --remove none -o x.fif",
        1,
        &["x-1.fif exists", "--force"],
    );
    assert_eq!(folder.list("").len(), before.len() + 1);
    assert_near(&values(&folder, "other.vhdr"), &microvolts(), 0.0);
}

#[test]
fn the_folders_in_a_name_that_a_header_gives_lead_nowhere() {
    let folder = folder();
    let header = String::from_utf8_lossy(&folder.read("bv.vhdr")).replace("=bv.", "=../bv.");
    std::fs::create_dir(folder.path("in")).unwrap();
    folder.write("in/a.vhdr", header);
    folder.fails("inspect in/a.vhdr", 1, &["bv.eeg", "not beside it"]);
    folder.write("in/a.eeg", folder.read("bv.eeg"));
    let before = folder.list("").len();
    assert!(
        folder
            .run("clean in/a.vhdr --remove none -o out/")
            .contains("no events")
    );
    assert_eq!(
        folder.list("out"),
        ["a_clean.eeg", "a_clean.vhdr", "a_clean.vmrk"]
    );
    assert_eq!(folder.list("").len(), before + 1);
}

#[test]
fn a_damaged_file_is_refused_or_read_as_far_as_it_goes() {
    let folder = folder();
    let cut = |name: &str, less: usize| {
        let file = folder.read(name);
        folder.write(name, &file[..file.len() - less]);
    };
    cut("bv.eeg", 60);
    assert!(
        folder
            .run("clean bv.vhdr --remove none -o short.vhdr")
            .contains("110 of the 120")
    );
    assert_eq!(folder.json("inspect short.vhdr")["findings"], json!([]));
    cut("split_raw-1.fif", 100);
    assert!(
        folder
            .run("clean split_raw.fif --remove none -o short.fif")
            .contains("110 samples")
    );
    assert_eq!(folder.json("inspect short.fif")["findings"], json!([]));
    std::fs::remove_file(folder.path("split_raw-1.fif")).unwrap();
    folder.fails(
        "inspect split_raw.fif",
        1,
        &["split_raw-1.fif", "not beside it"],
    );
    folder.write("split_raw-1.fif", folder.read("split_raw.fif"));
    folder.fails("inspect split_raw.fif", 1, &["circle"]);
    for name in ["epochs.set", "hdf5.set"] {
        cut(name, 400);
        folder.fails(&format!("inspect {name}"), 1, &[name, "damaged"]);
    }
    let header = String::from_utf8_lossy(&folder.read("bv.vhdr")).into_owned();
    for (old, new, phrase) in [
        ("Channels=3", "Channels=99999", "99999 channels"),
        ("Channels=3", "Channels=4", "Ch4 is missing"),
        ("=10000", "=0", "sample rate"),
        ("INT_16", "INT_12", "is not read"),
        ("MULTIPLEXED", "VECTORIZED", "cut short"),
    ] {
        folder.write("bad.vhdr", header.replace(old, new));
        folder.fails("inspect bad.vhdr", 1, &[phrase]);
    }
}

/// The doubles of the matrix tag `kind` in a FIF file, row by row.
fn matrix(file: &[u8], kind: i32, count: usize) -> Vec<f64> {
    let head = [kind, 0x4000_0005].map(i32::to_be_bytes).concat();
    let start = file.windows(8).position(|window| window == head).unwrap() + 16;
    let words = file[start..][..8 * count].as_chunks().0.iter();
    words.map(|&word| f64::from_be_bytes(word)).collect()
}

#[test]
fn the_export_for_mne_gives_our_sources_from_volts_and_inverts_to_our_mixing() {
    use nalgebra::DMatrix;
    let (folder, mut rng) = (Folder::new(), rng(8));
    let sources = easy_sources(&mut rng, 4, 2000);
    folder.write_csv("in.csv", &mix(&mut rng, &sources, 4));
    let table = String::from_utf8(folder.read("in.csv")).unwrap();
    folder.write("in.csv", table.replace("a1,a2,a3,a4", "Fp1,Fp2,O1,O2"));
    for count in [4, 2] {
        folder.run(&format!(
            "fit in.csv --method fastica -n {count} -o m.json -f"
        ));
        folder.run("export -m m.json -o x-ica.fif -f");
        let (file, model) = (folder.read("x-ica.fif"), folder.json("inspect m.json"));
        let ours = |name: &str, rows, columns| {
            DMatrix::from_fn(rows, columns, |i, j| model[name][i][j].as_f64().unwrap())
        };
        let theirs = |kind, rows, columns| {
            DMatrix::from_row_slice(rows, columns, &matrix(&file, kind, rows * columns))
        };
        let scales = DMatrix::from_diagonal(&(theirs(3603, 4, 1).column(0) * 1e6));
        let (turn, unmixing) = (theirs(3604, count, 4), theirs(3607, count, count));
        let weights = &unmixing * &turn * scales.clone().try_inverse().unwrap();
        assert!((weights - ours("unmixing", count, 4)).amax() < 1e-9);
        let mixing = &scales * turn.transpose() * unmixing.try_inverse().unwrap();
        assert!((mixing - ours("mixing", 4, count)).amax() < 1e-4);
        let mean = scales * theirs(3606, 4, 1);
        assert!((mean[0] - model["mean"][0].as_f64().unwrap()).abs() < 1e-9);
    }
}
