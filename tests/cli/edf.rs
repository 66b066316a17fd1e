//! EDF and BDF, in and out.

use serde_json::Value;

use crate::support::{
    Folder, Rows, assert_separated, changed, column, easy_sources, finding, mix, rng,
};

const RECORDS: usize = 20;
const RATE: usize = 100;

/// An EDF+ or BDF+ file with samples of `width` bytes, and its sources. After two mixed signals
/// it has a slow one, a status word and annotations.
pub fn recording(width: usize) -> (Vec<u8>, Rows) {
    let mut rng = rng(4);
    let sources = easy_sources(&mut rng, 2, RECORDS * RATE);
    let mixed = mix(&mut rng, &sources, 2);
    let (name, top) = if width == 2 {
        ("EDF", 32_767)
    } else {
        ("BDF", 8_388_607)
    };
    let mut file = Vec::from(if width == 2 {
        *b"0       "
    } else {
        *b"\xffBIOSEMI"
    });
    let mut fields = |width: usize, texts: &[&str]| {
        texts
            .iter()
            .for_each(|text| file.extend(format!("{text:width$}").bytes()));
    };
    fields(80, &["P7 F X X", "Startdate 02-MAR-2020 X X X"]);
    fields(8, &["02.03.20", "10.11.12", "1536"]);
    fields(44, &[&format!("{name}+C")]);
    fields(8, &["20", "1"]);
    fields(4, &["5"]);
    fields(
        16,
        &[
            "Fp1",
            "Fp2",
            "Temp",
            "Status",
            &format!("{name} Annotations"),
        ],
    );
    fields(80, &[""; 5]);
    fields(8, &["uV", "uV", "degC", "", ""]);
    let (low, high) = ((-top).to_string(), top.to_string());
    fields(8, &["-50", "-50", "0", &low, "-1"]);
    fields(8, &["50", "50", "100", &high, "1"]);
    fields(8, &[low.as_str(); 5]);
    fields(8, &[high.as_str(); 5]);
    fields(80, &[""; 5]);
    fields(8, &["100", "100", "2", "100", "20"]);
    fields(32, &[""; 5]);
    for record in 0..RECORDS {
        let signals = mixed.iter().flat_map(|row| &row[record * RATE..][..RATE]);
        let digital = signals.map(|value| (value / 50.0 * f64::from(top)).round() as i32);
        let status = (0..RATE).map(|frame| if frame == 30 { 0x10_0005 } else { 0x10_0000 });
        for sample in digital.chain([0, top]).chain(status) {
            file.extend(&sample.to_le_bytes()[..width]);
        }
        let event = if record == 3 {
            "+3.25\x14blink\x14"
        } else {
            ""
        };
        file.extend(
            format!(
                "{:\0<1$}",
                format!("+{record}\x14\x14\0{event}"),
                20 * width
            )
            .bytes(),
        );
    }
    (file, sources)
}

/// The columns of the table that `input` gives under a model that changes nothing.
fn dump(folder: &Folder, input: &str) -> Vec<(String, Vec<f64>)> {
    let fitted = folder.ica(&format!("fit {input}")).assert().success();
    let mut model: Value = serde_json::from_slice(&fitted.get_output().stdout).unwrap();
    model["mean"] = serde_json::json!([0, 0]);
    model["unmixing"] = serde_json::json!([[1, 0], [0, 1]]);
    folder.write("same.json", model.to_string());
    folder.run(&format!(
        "transform -m same.json {input} -o dump.csv --force"
    ));
    folder.read_csv("dump.csv")
}

#[test]
fn what_is_not_separated_is_carried_into_either_format() {
    for (width, output) in [
        (2, "out.edf"),
        (2, "out.bdf"),
        (3, "out.edf"),
        (3, "out.bdf"),
    ] {
        let (folder, (file, sources)) = (Folder::new(), recording(width));
        folder.write("in", &file);
        let said = folder.run(&format!("separate in -o {output}"));
        assert!(
            said.contains("Temp (another rate), Status (marker)"),
            "{said}"
        );
        assert_eq!(folder.read(output)[8..184], file[8..184]);

        let columns = dump(&folder, output);
        assert_separated(&folder.read_sources("dump.csv"), &sources, 20.0);
        let (temperature, status) = (&columns[3].1, &columns[4].1);
        assert!((temperature[0] - 50.0).abs() < 0.01 && (temperature[50] - 100.0).abs() < 0.01);
        assert!(temperature[1].is_nan());
        assert_eq!([status[29], status[30]], [0.0, 5.0]);
        let table = String::from_utf8(folder.read("dump.csv")).unwrap();
        assert_eq!(
            table.lines().position(|line| line.ends_with(",blink")),
            Some(1 + 325)
        );
    }
}

#[test]
fn a_pipe_of_unknown_length_reads_as_the_file_does() {
    let (folder, (mut file, _)) = (Folder::new(), recording(2));
    folder.write("in.edf", &file);
    folder.run("separate in.edf -o out/");
    file[236..238].copy_from_slice(b"-1");
    let mut transform = folder.ica("transform -m out/in_model.json - -o piped.edf");
    transform.write_stdin(file).assert().success();
    assert!(folder.read("piped.edf") == folder.read("out/in_sources.edf"));
}

#[test]
fn a_table_keeps_its_length_rate_markers_and_tiny_values() {
    let (folder, mut rng) = (Folder::new(), rng(5));
    let sources = easy_sources(&mut rng, 2, 2501);
    let mixed = mix(&mut rng, &sources, 2);
    let row = |at: usize| {
        format!(
            "{:e},{:e},{}\n",
            mixed[0][at] * 1e-12,
            mixed[1][at] * 1e-12,
            at / 2000
        )
    };
    folder.write(
        "in.csv",
        "a,b,marker\n".to_owned() + &(0..2501).map(row).collect::<String>(),
    );
    folder.fails("separate in.csv -o out.edf", 1, &["--rate"]);
    folder.run("fit in.csv --rate 250 -o model.json");
    folder.run("transform -m model.json in.csv -o out.edf");
    folder.run("transform -m model.json in.csv -o out.csv");
    assert_eq!(folder.json("inspect out.edf")["sample_rate"], 250.0);
    for ((name, found), (expected_name, expected)) in dump(&folder, "out.edf")[1..]
        .iter()
        .zip(folder.read_csv("out.csv"))
    {
        assert_eq!((name, found.len()), (&expected_name, 2501));
        assert!(
            found
                .iter()
                .zip(expected)
                .all(|(found, expected)| (found - expected).abs() < 2e-15)
        );
    }
}

#[test]
fn a_damaged_file_is_refused_and_a_short_one_read_as_far_as_it_goes() {
    let (folder, (file, _)) = (Folder::new(), recording(2));
    for (at, text, message) in [
        (252, "9999", "limit of 4096"),
        (252, "x", "number of signals is \"x\""),
        (256 + 5 * 216, "99999999", "limit of 64 MiB"),
        (256 + 5 * 104, "nan", "signal 1"),
    ] {
        let mut damaged = file.clone();
        damaged[at..][..text.len()].copy_from_slice(text.as_bytes());
        folder.write("in.edf", damaged);
        folder.fails("inspect in.edf", 1, &["in.edf", message]);
    }
    folder.write("in.edf", &file[..file.len() - 1]);
    assert!(
        folder
            .run("inspect in.edf")
            .contains("1900 of the 2000 samples")
    );
}

#[test]
fn an_aligned_table_that_starts_as_edf_does_is_still_a_table() {
    let folder = Folder::new();
    folder.write(
        "in.txt",
        format!("0       {0}\n1       {0}\n", "1.5e-3  ".repeat(40)),
    );
    assert_eq!(column(&folder.json("inspect in.txt"), "name").count(), 41);
}

/// A folder with `in.csv`, two channels on an offset that `spoil` has been at, and their sources.
fn spoilt(spoil: impl Fn(&mut Rows)) -> (Folder, Rows, Rows) {
    let (folder, sources) = (Folder::new(), easy_sources(&mut rng(1), 2, 4000));
    let mut rows = changed(&mix(&mut rng(2), &sources, 2), |_, x| 4000.0 + x);
    spoil(&mut rows);
    folder.write_csv("in.csv", &rows);
    (folder, rows, sources)
}

/// The first two signals of an EDF file.
fn signals(folder: &Folder, name: &str) -> Rows {
    folder.write_identity(2);
    folder.run(&format!("transform -m identity.json {name} -fo dump.csv"));
    folder.read_sources("dump.csv")
}

#[test]
fn a_glitch_costs_sources_no_precision_and_a_copy_never_clips_it() {
    let (folder, rows, sources) = spoilt(|rows| (rows[0][7], rows[1][3000]) = (f64::NAN, 7e5));
    let early = |rows: Rows| Rows::from_iter(rows.iter().map(|row| row[8..3000].to_vec()));
    let summary = folder.json("separate in.csv --rate 100 -o sources.edf");
    assert_eq!(finding(&summary, "glitches").unwrap()["frames"][0], 3000);
    assert!(finding(&summary, "clipped_output").is_some());
    assert_separated(
        &early(signals(&folder, "sources.edf")),
        &early(sources),
        25.0,
    );

    let convert = "clean in.csv --rate 100 --remove none -o copy";
    folder.fails(&format!("{convert}.edf"), 1, &["glitches", ".bdf"]);
    assert!(folder.run(&format!("{convert}.bdf")).contains("steps"));
    let copy = signals(&folder, "copy.bdf");
    assert!(
        (copy[0][7] - 4000.0).abs() < 3.0,
        "a gap is filled in mid-range"
    );
    for (copy, row) in copy.iter().zip(&rows) {
        let half_step = (crate::support::peak(&row[8..]) - 3990.0) / f64::from(1 << 25);
        // The signals are read back as 32-bit floats.
        let bound = |t: usize| 1.01 * half_step + 2e-7 * row[t];
        assert!((8..4000).all(|t| (copy[t] - row[t]).abs() < bound(t)));
    }
}

#[test]
fn long_names_stay_distinct_and_a_column_of_words_becomes_annotations() {
    let (folder, rows, _) = spoilt(|_| ());
    let line = |t: usize| {
        format!(
            "{},{},{}\n",
            rows[0][t],
            rows[1][t],
            ["rest", "go"][t / 2000]
        )
    };
    let header = "Accelerometer left wrist X,Accelerometer right wrist X,phase\n";
    folder.write(
        "in.csv",
        header.to_owned() + &String::from_iter((0..4000).map(line)),
    );
    folder.run("clean in.csv --rate 100 --remove none -o out.edf");
    let events = crate::lab::events(&folder.json("inspect out.edf"));
    assert_eq!(events, ["0+20000 rest", "20000+20000 go"]);
    assert_eq!(
        &folder.read("out.edf")[256..288],
        b"Acceler~ wrist XAccelerometer ~2"
    );
}

#[test]
fn sources_of_unit_variance_have_no_unit() {
    let folder = Folder::new();
    folder.write("in.edf", recording(2).0);
    let unit = |options: &str| {
        folder.run(&format!("separate in.edf -fo out.edf {options}"));
        column(&folder.json("inspect out.edf"), "unit")
            .next()
            .cloned()
    };
    assert_eq!(unit("").unwrap(), "uV");
    assert_eq!(unit("--scale unit").unwrap(), Value::Null);
}

#[test]
fn rates_are_blamed_for_a_lone_channel_only_if_they_are_the_cause() {
    let (folder, (mut file, _)) = (Folder::new(), recording(2));
    folder.write("in.edf", &file);
    folder.fails("fit in.edf --channels Fp1", 1, &["it has one channel"]);
    // With the second signal labelled as a marker, the first is alone at its rate.
    file[272..288].copy_from_slice(b"Trigger         ");
    folder.write("in.edf", &file);
    folder.fails(
        "fit in.edf",
        1,
        &["Fp1 is the only channel at its sample rate"],
    );
}
