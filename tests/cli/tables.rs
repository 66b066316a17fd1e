//! Tables as people have them, and as `ica` writes them.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Folder, assert_separated, column, easy_sources, mix, rng};

const ROWS: usize = 600;

/// `rows` lines of text, each made by `line` from its number and two mixed signals.
fn lines(rows: usize, line: impl Fn(usize, f64, f64) -> String) -> String {
    let mut rng = rng(1);
    let sources = easy_sources(&mut rng, 2, rows);
    let mixed = mix(&mut rng, &sources, 2);
    (0..rows)
        .map(|row| line(row, mixed[0][row], mixed[1][row]) + "\n")
        .collect()
}

/// A time column at 250 Hz and two signals, with no header.
fn body(rows: usize) -> String {
    lines(rows, |row, a, b| {
        format!("{:.3},{a:.4},{b:.4}", row as f64 / 250.0)
    })
}

fn holding(content: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("in.txt", content);
    folder
}

fn inspect(content: impl AsRef<[u8]>) -> Value {
    holding(content).json("inspect in.txt")
}

/// One field of every channel, joined by bars.
fn fields(report: &Value, field: &str) -> String {
    let texts: Vec<&str> = column(report, field)
        .map(|value| value.as_str().unwrap_or(""))
        .collect();
    texts.join("|")
}

fn stdout(folder: &Folder, arguments: &str) -> String {
    let done = folder.ica(arguments).assert().success();
    String::from_utf8(done.get_output().stdout.clone()).unwrap()
}

#[test]
fn every_dialect_gives_the_same_sources() {
    let plain = format!("time,a,b\n{}", body(ROWS));
    let utf16 = format!("\u{feff}{plain}");
    let mut dialects = vec![utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()];
    let texts = [
        format!("\u{feff}{plain}"),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace('\n', "\n\n"),
        plain.replace('\n', ",\n") + ",,,\n,,,\n",
        plain.replace(',', "\t"),
        plain.replace(',', "   "),
        plain.replace(',', ";").replace('.', ","),
        plain.replace(',', " ").replace('.', ","),
        plain
            .lines()
            .map(|line| format!("\"{}\"\n", line.replace(',', "\",\"").replace('.', ",")))
            .collect(),
        format!("Session 3, left arm,,\n,,\nGain,24,\n# note\n{plain}"),
        format!("sep=;\n{}", plain.replace(',', ";")),
        format!("# {}", plain.replace(',', " ")),
        plain.replacen('\n', "\ns,uV,uV\n", 1),
        plain.trim_end().to_owned(),
    ];
    dialects.extend(texts.map(String::into_bytes));
    let sources = |content: &[u8]| stdout(&holding(content), "separate in.txt --format csv");
    let expected = sources(plain.as_bytes());
    assert!(expected.starts_with("time,source_1,source_2\n0.000,"));
    for dialect in dialects {
        assert!(
            sources(&dialect) == expected,
            "{}",
            dialect[..60].escape_ascii()
        );
    }
}

#[test]
fn headers_of_every_shape_name_the_columns() {
    let commas = body(ROWS);
    let spaces = commas.replace(',', "  ");
    let r_rows = lines(ROWS, |row, a, b| format!("\"{}\" {a} {b}", row + 1));
    for (header, body, names) in [
        ("", &commas, "channel_1|channel_2|channel_3"),
        (",left,right\n,x,x\n", &commas, "channel_1|left x|right x"),
        (",foot,\nt,x,x2\n", &commas, "t|x|x2"),
        (",left,right\n,x,x\nt,,\n", &commas, "t|left x|right x"),
        ("Gain,Count\n5,250\n\nt,a,b\n", &commas, "t|a|b"),
        ("\"t\", \"a\", \"b\"\n", &commas, "t|a|b"),
        ("t  a  b\n--- --- ---\n", &spaces, "t|a|b"),
        ("t,a,a\n", &commas, "t|a|a"),
        ("0,1,2\n", &commas, "0|1|2"),
        ("time,450.5,550.5\n", &commas, "time|450.5|550.5"),
        ("\"Time\n(s)\",\"a,1\",b\n", &commas, "Time\n(s)|a,1|b"),
        (
            "Time (s)   Lead I   Lead II\n",
            &spaces,
            "Time (s)|Lead I|Lead II",
        ),
        ("\"a\" \"b\"\n", &r_rows, "channel_1|a|b"),
    ] {
        let report = inspect(format!("{header}{body}"));
        assert_eq!(fields(&report, "name"), names);
        assert_eq!(report["samples"], ROWS, "{header}");
        assert_eq!(
            column(&report, "used").collect::<Vec<_>>(),
            [false, true, true],
            "{header}"
        );
    }
}

#[test]
fn unnamed_clocks_are_found_anywhere_and_signals_are_not_taken_for_them() {
    let role = |first: bool, value: &dyn Fn(f64, f64) -> f64| {
        let table = lines(3000, |row, a, b| match value(row as f64, a * b) {
            value if first => format!("{value:.4} {a:.4} {b:.4}"),
            value => format!("{a:.4} {b:.4} {value:.4}"),
        });
        inspect(table)["channels"][if first { 0 } else { 2 }]["role"].clone()
    };
    for first in [true, false] {
        assert_eq!(role(first, &|row, _| row + 1.0), "index");
        assert_eq!(role(first, &|row, _| row / 256.0), "time");
        assert_eq!(role(first, &|row, _| (row * 6.68).round()), "time");
        assert_eq!(
            role(first, &|row, _| 1.7e12 + (row / 12.0).floor() * 48.0),
            "time"
        );

        assert_eq!(
            role(first, &|row, noise| row / 100.0 + noise / 50.0),
            "signal"
        );
        assert_eq!(role(first, &|row, _| row % 1000.0 / 500.0 - 1.0), "signal");
        assert_eq!(role(first, &|row, _| row % 100.0), "signal");
        assert_eq!(role(first, &|row, _| (row / 1500.0).sin()), "signal");
        assert_eq!(role(first, &|row, _| 1.0 - (-row / 900.0).exp()), "signal");
        assert_eq!(role(first, &|row, _| (row / 150.0).floor()), "signal");
    }
}

#[test]
fn a_name_alone_does_not_rule_a_signal_out() {
    let rows = lines(ROWS, |row, a, b| {
        format!(
            "{},{a},{b},{:.0},{},{}",
            row % 50,
            a * 900.0,
            row as f64 / 8.0,
            row / 200
        )
    });
    let report = inspect(format!("s1,reaction time,Sample 2,status,T7,event\n{rows}"));
    assert_eq!(
        fields(&report, "role"),
        "signal|signal|signal|signal|signal|marker"
    );
}

#[test]
fn labels_and_notes_that_look_like_numbers_are_text() {
    let note = |row| ["blink", "3.5", "12"].get(row).copied().unwrap_or("");
    let rows = lines(ROWS, |row, a, b| {
        format!("{a},{b},{} mg,{}", row / 200, note(row))
    });
    let report = inspect(format!("a,b,dose,comment\n{rows}"));
    assert_eq!(fields(&report, "role"), "signal|signal|text|text");
}

#[test]
fn the_rate_comes_from_a_comment_or_a_time_in_a_known_unit() {
    let rate = |top: &str, time: &dyn Fn(usize) -> String| {
        let rows = lines(3000, |row, a, b| format!("{a},{},{b}", time(row)));
        inspect(format!("{top}\n{rows}"))["sample_rate"].as_f64()
    };
    assert_eq!(
        rate("a,time,b", &|row| format!("{:.3}", row as f64 / 256.0)),
        Some(256.0)
    );
    assert_eq!(
        rate("a,time_ms,b", &|row| (row * 4).to_string()),
        Some(250.0)
    );
    assert_eq!(rate("a,time,b", &|row| (row * 4).to_string()), None);
    assert_eq!(
        rate("% Sample Rate = 128 Hz\na,n,b", &|row| row.to_string()),
        Some(128.0)
    );
    assert_eq!(
        rate("a,when,b", &|row| (1_700_000_000_000 + row * 8).to_string()),
        Some(125.0)
    );
    let past_midnight = |row: usize| match (row / 100, row % 100) {
        (second @ ..10, part) => format!("01/02/2024 23:59:5{second}.{part:02}"),
        (second, part) => format!("02/02/2024 00:00:{:02}.{part:02}", second - 10),
    };
    assert_eq!(rate("a,when,b", &past_midnight), Some(100.0));
}

#[test]
fn the_first_rows_do_not_decide_what_a_column_is() {
    let rows = lines(20_000, |row, a, b| match row {
        ..9000 => format!("{a:.0};;0;"),
        _ if row % 50 == 0 => format!("{a:.2};{b:.2};{:.2};21,5", a * b).replace('.', ","),
        _ => format!("{a:.2};{b:.2};{:.2};", a * b).replace('.', ","),
    });
    let report = inspect(format!("a;b;status;slow\n{rows}"));
    assert_eq!(fields(&report, "role"), "signal|signal|signal|other-rate");
    assert_eq!(report["channels"][1]["missing"], 9000);
}

#[test]
fn a_fault_is_named_with_its_line_and_column_wherever_it_is() {
    for (header, line, row, message) in [
        ("", 1, "0.000,oops,1.5", "line 1, column 2"),
        (
            "t,a,b\n",
            1,
            "0.000,ERR,ERR",
            "line 2, column 2 (a): \"ERR\" is not a number",
        ),
        ("t,a,b\n", 1, "ERR,ERR,ERR", "line 2, column 1 (t)"),
        ("", 1, "0.000", "line 1 has 1 cell"),
        ("", 1, "0,oops,oops", "line 1, column 2"),
        ("t,a,b\n", 3, "sensor reset", "line 4 has 1 cell"),
        ("t,a,b\n", 5, "#DIV/0!,1,2", "line 6, column 1 (t)"),
        ("t,a,b\n", 9, "0.032,1,2,3", "line 10 has 4 cells"),
        (
            "t,a,b\n",
            500,
            "1.996,1,inf",
            "line 501, column 3 (b): \"inf\" is not finite",
        ),
        ("t,a,b\n", 500, "1.996,\"1,234\",2", "--decimal"),
        ("t,a\n", 1, "0.000,1,2", "line 1 has 2 names"),
    ] {
        let body = body(ROWS);
        let mut rows: Vec<&str> = body.lines().collect();
        rows[line - 1] = row;
        holding(format!("{header}{}", rows.join("\n"))).fails(
            "separate in.txt",
            1,
            &["in.txt", message],
        );
    }
}

#[test]
fn line_numbers_hold_across_chunks_quoted_breaks_and_blank_rows() {
    let rows = lines(40_000, |row, a, b| match row {
        39_000 => format!("{a:.2},oops,"),
        _ if row % 100 == 0 => format!("{a:.2},{b:.2},\"two\r\nlines\"\r\n"),
        _ => format!("{a:.2},{b:.2},"),
    });
    let table = format!("a,b,note\n{rows}");
    let line = table
        .lines()
        .position(|line| line.contains("oops"))
        .unwrap()
        + 1;
    holding(table).fails("fit in.txt", 1, &[&format!("line {line}, column 2")]);
}

#[test]
fn a_row_of_totals_is_not_taken_for_a_sample() {
    let rows = lines(ROWS, |_, a, b| format!("rest,{a},{b}"));
    holding(format!("phase,a,b\n{rows}Total,5,5\n")).fails("fit in.txt", 1, &["line 602 sums up"]);
}

#[test]
fn a_mark_that_could_group_thousands_needs_the_option() {
    let folder = holding("a\tb\n1,234\t2,500\n3,234\t1,500\n");
    folder.fails(
        "inspect in.txt",
        1,
        &["line 2, column 1", "1,234", "--decimal"],
    );
    for (mark, mean) in [("point", 2000.0), ("comma", 2.0)] {
        let report = folder.json(&format!("inspect in.txt --decimal {mark}"));
        assert_eq!(report["channels"][1]["mean"], mean);
    }
}

#[test]
fn missing_cells_stay_missing() {
    let rows = lines(ROWS, |row, a, b| match row {
        0 => format!(",{b}"),
        7 => format!("{a},NA"),
        9 => ",".to_owned(),
        _ => format!("{a},{b}"),
    });
    let folder = holding(format!("a,b\n{rows}"));
    folder.run("separate in.txt -o out.csv");
    for source in folder.read_sources("out.csv") {
        let missing: Vec<usize> = (0..ROWS).filter(|&row| source[row].is_nan()).collect();
        assert_eq!(missing, [0, 7, 9]);
    }
}

#[test]
fn standard_output_keeps_the_dialect_and_file_names_mean_what_they_say() {
    let table = format!("t,a,b\n{}", body(ROWS))
        .replace(',', ";")
        .replace('.', ",");
    let folder = holding(table.replace('\n', "\r\n"));
    let own = stdout(&folder, "separate in.txt");
    assert!(own.starts_with("t;source_1;source_2\r\n0,000;") && !own.contains('.'));
    let commas = own.replace(',', ".").replace(';', ",").replace('\r', "");
    for (output, file, expected) in [
        ("out.csv", "out.csv", &commas),
        ("out/", "out/in_sources.csv", &commas),
        ("out.tsv", "out.tsv", &commas.replace(',', "\t")),
    ] {
        folder.run(&format!("separate in.txt -o {output}"));
        assert!(folder.read(file) == expected.as_bytes(), "{output}");
    }
}

#[test]
fn other_columns_pass_through_unchanged_and_names_cannot_be_formulas() {
    let notes = ["-left", " =a", "\"say \"\"hi\"\", twice\"", ""];
    let rows = lines(ROWS, |row, a, b| {
        format!("{row:04},{a},{b},{}", notes[row % 4])
    });
    let output = stdout(
        &holding(format!("index,a,b, =note()\n{rows}")),
        "separate in.txt",
    );
    let mut written = output.lines();
    assert_eq!(written.next(), Some("index,source_1,source_2,'=note()"));
    for (row, line) in written.enumerate() {
        let cells: Vec<&str> = line.splitn(4, ',').collect();
        assert_eq!([cells[0], cells[3]], [&format!("{row:04}"), notes[row % 4]]);
    }
}

#[test]
fn channels_as_rows_need_transpose() {
    for frames in [2000, 5000] {
        let mut rng = rng(2);
        let sources = easy_sources(&mut rng, 3, frames);
        let row = |(values, name): (&Vec<f64>, &str)| {
            values
                .iter()
                .fold(name.to_owned(), |row, value| format!("{row},{value:.5}"))
                + "\n"
        };
        let table: String = mix(&mut rng, &sources, 3)
            .iter()
            .zip(["x", "y", "z"])
            .map(row)
            .collect();
        let folder = holding(format!("# fs = 100\n{table}"));
        folder.fails("separate in.txt", 1, &["--transpose"]);
        let summary = folder.json("separate in.txt --transpose -o out.csv");
        assert_eq!(summary["channels"], serde_json::json!(["x", "y", "z"]));
        assert_eq!(summary["sample_rate"], 100.0);
        assert_separated(&folder.read_sources("out.csv"), &sources, 20.0);
    }
    holding("x,1,2,3,4\ny,5,6,?,8\n").fails(
        "inspect in.txt --transpose",
        1,
        &["line 2, column 4 (y)"],
    );
}

#[test]
fn a_live_pipe_is_passed_on_row_by_row() {
    let table = format!("t,a,b\n{}", body(ROWS));
    let folder = holding(&table);
    folder.run("fit in.txt -o model.json");
    let expected = stdout(&folder, "transform -m model.json in.txt");
    let mut ica = Command::new(env!("CARGO_BIN_EXE_ica"));
    ica.args(["transform", "-q", "-", "-m"])
        .arg(folder.path("model.json"));
    let mut ica = ica
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(ica.stdout.take().unwrap()).lines();
    for (row, (line, expected)) in table.lines().zip(expected.lines()).take(8).enumerate() {
        writeln!(ica.stdin.as_ref().unwrap(), "{line}").unwrap();
        if row > 0 {
            assert_eq!(
                output.nth(usize::from(row == 1)).unwrap().unwrap(),
                expected
            );
        }
    }
    assert!(ica.wait().unwrap().success());
}

#[test]
fn what_is_no_table_is_refused() {
    holding("a,b,c\n").fails("inspect in.txt", 1, &["no rows of numbers"]);
    holding([7, 0, 200, 31].repeat(99)).fails("inspect in.txt", 1, &["not WAV, EDF"]);
    holding("1,".repeat(3 << 20)).fails("inspect in.txt", 1, &["line 1 is longer", "--transpose"]);
}

#[test]
fn a_column_name_is_not_taken_for_a_sample_rate() {
    let report = inspect("fs1,fs2\n".to_owned() + &lines(50, |_, a, b| format!("{a},{b}")));
    assert_eq!(fields(&report, "name"), "fs1|fs2");
    assert!(report["sample_rate"].is_null());
}

#[test]
fn rates_hold_through_bursts_and_in_every_unit_of_time() {
    let rate = |name: &str, time: &dyn Fn(f64) -> String| {
        let rows = lines(3000, |row, a, b| format!("{},{a},{b}", time(row as f64)));
        inspect(format!("{name},a,b\n{rows}"))["sample_rate"].as_f64()
    };
    let burst = |row: f64| (row / 120.0).floor() * 0.48 + row % 120.0 * 1e-5;
    assert_eq!(
        rate("when", &|row| format!("{:.6}", 1.7e9 + burst(row))),
        Some(250.0)
    );
    assert_eq!(rate("t", &|row| format!("{:.6}", burst(row))), Some(250.0));
    assert_eq!(
        rate("t", &|row| format!("{:.2}", row % 200.0 / 100.0)),
        Some(100.0)
    );
    assert_eq!(
        rate("Time", &|row| format!("{} sec", row / 1e3)),
        Some(1000.0)
    );
    for (name, start, seconds) in [
        ("Time (hr)", 0.0, 3600.0),
        ("Time (days)", 0.0, 86_400.0),
        ("Time [d]", 0.0, 86_400.0),
        ("time", 739_000.25, 86_400.0),
        ("time", 45_000.25, 86_400.0),
        ("time_of_day", 100.0, 1.0),
    ] {
        let time = |row: f64| (start + row / 10.0 / seconds).to_string();
        assert_eq!(rate(name, &time), Some(10.0), "{name} {start}");
    }
    assert_eq!(rate("time (years)", &|row| (row / 12.0).to_string()), None);
}

#[test]
fn an_even_axis_is_no_signal_whatever_its_name_direction_or_place() {
    for (name, start, step) in [
        ("wavenumber", 3999.6, -1.9285),
        ("Frequency (Hz)", 0.0, 0.488),
        ("x", -3.0, 0.31),
    ] {
        let axis = |row: usize| format!("{:.1}", start + step * row as f64);
        let rows = lines(ROWS, |row, a, b| format!("{0},{a},{0},{b}", axis(row)));
        let report = inspect(format!("{name},a,{name}.1,b\n{rows}"));
        assert_eq!(fields(&report, "role"), "index|signal|index|signal");
        assert!(report["sample_rate"].is_null());
        let rows = lines(ROWS, |row, a, b| format!("{a},{b},{}", axis(row)));
        let report = inspect(format!("a,b,{name}\n{rows}"));
        assert_eq!(fields(&report, "role"), "signal|signal|index");
    }
}

#[test]
fn one_column_with_decimal_commas_is_told_from_two_of_whole_numbers() {
    let decimals = |digits| lines(ROWS, |_, a, _| format!("{a:.digits$}").replace('.', ","));
    let whole = lines(ROWS, |_, a, b| format!("{:.0},{:.0}", 500.0 + a, 500.0 + b));
    for (table, names) in [
        (decimals(4), "channel_1"),
        (format!("Fp1\n{}", decimals(1)), "Fp1"),
        (format!("Session one\n{whole}"), "channel_1|channel_2"),
    ] {
        assert_eq!(fields(&inspect(table), "name"), names);
    }
}

#[test]
fn the_tables_of_labview_r_and_spreadsheets_are_read() {
    let segment = "Channels\t2\t\t\nSamples\t300\t300\t\nY_Unit_Label\tg\tV\t\n\
        Delta_X\t0,000977\t0,000977\t\n***End_of_Header***\t\t\t\nX_Value\tF\tU\tComment\n"
        .to_owned()
        + &lines(300, |_, a, b| format!("\t{a:.6}\t{b:.6}").replace('.', ","));
    let top = "LabVIEW Measurement\t\nWriter_Version\t2\n***End_of_Header***\t\n\t\n";
    let report = inspect(format!("{top}{segment}\t\n{segment}"));
    assert_eq!(fields(&report, "role"), "empty|signal|signal|empty");
    assert_eq!(fields(&report, "unit"), "|g|V|");
    assert_eq!(
        [&report["sample_rate"], &report["samples"]],
        [1024.0, 600.0]
    );

    for separator in [" ", "\t", ","] {
        let rows = lines(ROWS, |row, a, b| format!("{} {a} {b}", row + 1));
        let report = inspect(format!("V1 V2\n{rows}").replace(' ', separator));
        assert_eq!(fields(&report, "name"), "channel_1|V1|V2");
        assert_eq!(fields(&report, "role"), "index|signal|signal");
    }

    let report = inspect("a,b\n\"4,000\",1\n\"4,329.23\",7\n\"4,100\",2\n");
    assert_eq!(report["channels"][0]["min"], 4000.0);
    let report = inspect("a\tb\n1,800\t0.5\n1,200\t-1.25\n1,500\t0.75\n");
    assert_eq!(report["channels"][0]["mean"], 1500.0);
    holding("a\nabout 1.5\n2.5\n0.5\n1.0\n").fails("inspect in.txt", 1, &["line 2"]);
}

#[test]
fn extra_cells_that_recur_pass_through_unless_they_are_halves_of_numbers() {
    let extra = |row| if row % 10 == 8 { ",0.010,0.900" } else { "" };
    let rows = lines(ROWS, |row, a, b| format!("{a:.3},{b:.3}{}", extra(row)));
    let output = stdout(&holding(rows), "separate in.txt --method fastica");
    assert_eq!(output.matches(",0.010,0.900\n").count(), ROWS / 10);

    let thousand = |row| if row % 10 == 8 { "1," } else { "" };
    let rows = lines(ROWS, |row, a, b| {
        format!("{}{:.1},{b},{a}", thousand(row), 500.0 + a)
    });
    holding(rows).fails("inspect in.txt", 1, &["line 9 has 4 cells"]);
}

#[test]
fn the_last_column_of_a_board_log_is_its_marker() {
    let rows = lines(3000, |row, a, b| {
        let (time, code) = (1.7e9 + row as f64 / 250.0, u8::from(row % 700 == 100));
        format!("{}\t{a}\t{b}\t{time:.6}\t{code}.000000", row % 256)
    });
    let roles = fields(&inspect(rows), "role");
    assert_eq!(roles, "index|signal|signal|time|marker");
}
