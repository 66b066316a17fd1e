//! Inputs that change during a run, and tables that would take much memory to hold.

use std::io::{Read, Seek, Write};
use std::process::{Child, Stdio};

use assert_cmd::assert::OutputAssertExt;

use crate::support::*;

/// `ica`, once it has begun to write to a pipe that is too small for the rest.
fn blocked(folder: &Folder, arguments: &str) -> Child {
    let mut command = folder.shell(&format!("exec ica {arguments} --threads 2"));
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

#[test]
fn an_input_that_changes_after_the_fit_is_an_error_that_names_it() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 2, 200_000);
    folder.write_identity(2);
    for format in ["wav", "csv", "edf", "npy"] {
        let name = format!("in.{format}");
        for growth in [-1000, 0, 1000] {
            folder.run(&format!(
                "transform -m identity.json mix.wav -o {name} --force"
            ));
            let child = blocked(
                &folder,
                &format!("separate {name} --method fastica --report r.html"),
            );
            let mut file = std::fs::File::options()
                .write(true)
                .open(folder.path(&name))
                .unwrap();
            let end = file.seek(std::io::SeekFrom::End(-2)).unwrap() + 2;
            file.write_all(b"1\n").unwrap();
            file.set_len(end.saturating_add_signed(growth)).unwrap();
            let said = child.wait_with_output().unwrap().assert().code(1);
            let said = String::from_utf8_lossy(&said.get_output().stderr);
            assert!(
                said.contains(&format!("{name}: it changed while")),
                "{said}"
            );
            assert!(!folder.path("r.html").exists());
        }
    }
}

/// Two channels as rows of `frames` cells, with `spell` applied to each number.
fn rows_as_channels(frames: usize, spell: fn(String) -> String) -> Vec<Vec<String>> {
    let mut rng = rng(1);
    let sources = easy_sources(&mut rng, 2, frames);
    let cells = |row: &Vec<f64>| row.iter().map(|x| spell(format!("{x:.4}"))).collect();
    mix(&mut rng, &sources, 2).iter().map(cells).collect()
}

#[test]
fn long_rows_are_read_as_their_columns_would_be_and_written_back_whole() {
    let folder = Folder::new();
    let rows = rows_as_channels(60_000, |number| format!("\"{}\"", number.replace('.', ",")));
    let names = Vec::from_iter((0..60_000).map(|frame| format!("V{frame}"))).join(",");
    let wide = format!(
        "# wide\n{names}\na,{}\nb,{}\n",
        rows[0].join(","),
        rows[1].join(",")
    );
    let tall = rows[0]
        .iter()
        .zip(&rows[1])
        .map(|(a, b)| format!("{a},{b}\n"));
    folder.write("wide.csv", &wide);
    folder.write("tall.csv", format!("a,b\n{}", String::from_iter(tall)));
    folder.write_identity(2);
    folder.run("transform -m identity.json wide.csv --transpose -o wide.npy");
    folder.run("transform -m identity.json tall.csv -o tall.npy");
    assert!(folder.read("wide.npy") == folder.read("tall.npy"));
    folder.run("clean wide.csv --transpose --method fastica --remove none -o copy.csv");
    assert!(folder.read("copy.csv") == wide.as_bytes());
}

#[cfg(target_os = "linux")]
#[test]
fn transposed_and_pooled_tables_keep_under_max_memory() {
    let folder = Folder::new();
    let rows = rows_as_channels(60_000, |number| number);
    let long = |row: &Vec<String>| vec![row.join(","); 20].join(",") + "\n";
    folder.write("wide.csv", String::from_iter(rows.iter().map(long)));
    let tall = rows[0]
        .iter()
        .zip(&rows[1])
        .map(|(a, b)| format!("{a},{b}\n"));
    folder.write("tall.csv", String::from_iter(tall.take(20_000)));
    // A note names the unused column, so the model fills the pipe and the process waits to be read.
    let short = String::from_utf8(folder.read("tall.csv")).unwrap();
    for (name, letters) in [("first.csv", 100_000), ("tall.csv", 1000)] {
        folder.write(name, format!("a,b,{}\n{short}", "x".repeat(letters)));
    }
    let pool = format!("fit first.csv{}", " tall.csv".repeat(200));
    for job in ["clean wide.csv --transpose --remove 1", &pool] {
        let child = blocked(
            &folder,
            &format!("{job} --method fastica --max-memory 64M -q"),
        );
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let peak = status
            .split("VmHWM:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next();
        let kilobytes: u64 = peak.unwrap().parse().unwrap();
        child.wait_with_output().unwrap().assert().success();
        assert!(kilobytes < 64 << 10, "{kilobytes} kB for {job:.30}");
    }
}

#[test]
fn the_command_that_unpacks_a_file_names_it_unless_that_needs_quotes() {
    let folder = Folder::new();
    for (name, word) in [("take.au", "take.au"), ("a;b.au", "FILE")] {
        folder.write(name, b".snd\0\0\0\x18");
        folder.fails(
            &format!("inspect {name}"),
            1,
            &[&format!("ffmpeg -i {word} ")],
        );
    }
}
