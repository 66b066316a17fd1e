//! Pipes, and recordings larger than memory.

use std::io::{Read, Write};
use std::process::{Child, Stdio};

use assert_cmd::assert::OutputAssertExt;

use crate::support::*;

fn start(folder: &Folder, script: &str) -> Child {
    let mut command = folder.shell(script);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

#[test]
fn a_pipe_of_unknown_length_gives_what_the_file_gives() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 2, 150_000);
    let mut streamed = folder.read("mix.wav");
    streamed[4..8].fill(0xFF);
    streamed[40..44].fill(0xFF);
    // With 1M the pipe is spooled, and the fit sees a part.
    for memory in ["1G", "1M"] {
        let options = format!("--max-memory {memory} --method fastica --force");
        folder.run(&format!("separate mix.wav -o file.wav {options}"));
        let mut command = folder.ica(&format!("separate - {options}"));
        assert!(
            command
                .write_stdin(streamed.clone())
                .assert()
                .success()
                .get_output()
                .stdout
                == folder.read("file.wav")
        );
    }
    folder.write("streamed.wav", streamed);
    folder.write_identity(2);
    let script = "cat streamed.wav | ica transform -m identity.json - > copy.wav";
    folder.shell(script).assert().success();
    folder.run("transform -m identity.json mix.wav -o file.wav --force");
    assert!(
        folder.read("copy.wav") == folder.read("file.wav"),
        "the header is put right at the end"
    );
}

#[test]
fn a_live_pipe_is_passed_on_frame_by_frame() {
    let folder = Folder::new();
    folder.write_identity(2);
    let mut child = start(
        &folder,
        "exec ica transform -m identity.json - --raw s16le:2 --bits 16",
    );
    let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    input.write_all(&[0]).unwrap();
    for step in 0..20 {
        // Each write ends one frame and starts the next.
        input.write_all(&[step, 2, 3, 0]).unwrap();
        let mut frame = [0; 4];
        output.read_exact(&mut frame).unwrap();
        assert_eq!(frame, [0, step, 2, 3]);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::new();
    folder.write_identity(2);
    let mut child = start(
        &folder,
        "exec ica transform -m identity.json /dev/zero --raw s16le:2",
    );
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 100])
        .unwrap();
    child
        .wait_with_output()
        .unwrap()
        .assert()
        .success()
        .stderr("");
}

#[test]
fn a_kill_in_mid_stream_leaves_no_partial_file() {
    let folder = Folder::new();
    folder.write_identity(2);
    folder.write("out.raw", "precious");
    let mut child = start(
        &folder,
        "exec ica transform -m identity.json - --raw s16le:2 -o out.raw --force",
    );
    // This is more than a pipe holds, so some of it has been written when the call returns.
    child
        .stdin
        .as_ref()
        .unwrap()
        .write_all(&vec![0; 4 << 20])
        .unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(folder.read("out.raw"), b"precious");
    if cfg!(target_os = "linux") {
        assert_eq!(folder.list("."), ["identity.json", "out.raw"]);
    }
}

#[test]
fn past_max_memory_the_fit_covers_the_whole_recording_and_nothing_clips() {
    let folder = Folder::new();
    let frames = 400_000;
    let mut sources = easy_sources(&mut rng(3), 2, frames);
    // One source starts late, and has a click in a block that the fit skips.
    sources[1][..frames / 2].fill(0.0);
    sources[1][20_000] = 100.0;
    sources[0][20_000] = -50.0;
    let blend = |weight: f64| {
        sources[0]
            .iter()
            .zip(&sources[1])
            .map(|(a, b)| a + weight * b)
            .collect()
    };
    folder.write_wav("long.wav", &vec![blend(0.6), blend(0.9)], 8000);
    let said = folder
        .run("separate long.wav -o out.wav --bits 16 --max-memory 1M --method fastica --strict");
    assert!(
        said.contains("of 400000 samples") && said.contains("so that none clips"),
        "{said}"
    );
    let estimates = folder.read_wav("out.wav");
    assert!((0.99..0.9999).contains(&peak(&estimates.concat())));
    assert_separated(&estimates, &sources, 25.0);
}

#[test]
fn a_table_past_max_memory_keeps_every_row_and_every_gap() {
    let folder = Folder::new();
    let mut rng = rng(4);
    let sources = easy_sources(&mut rng, 2, 60_000);
    let mut rows = mix(&mut rng, &sources, 2);
    rows[1][59_000] = f64::NAN;
    folder.write_csv("long.csv", &rows);
    let said = folder.run("separate long.csv -o out.csv --max-memory 1M --method fastica");
    assert!(
        said.contains("--max-memory") && said.contains("1 of 60000 rows"),
        "{said}"
    );
    let mut estimates = folder.read_sources("out.csv");
    for estimate in &mut estimates {
        assert!(std::mem::take(&mut estimate[59_000]).is_nan());
    }
    assert_separated(&estimates, &sources, 25.0);
}

#[test]
fn a_fit_past_max_memory_is_refused_with_the_limit_that_would_do() {
    let folder = Folder::new();
    folder.write_mixture("wide.wav", 128, 10_000);
    folder.write_mixture("narrow.wav", 8, 100_000);
    for job in [
        "wide.wav --method fastica",
        "wide.wav --method sobi",
        "wide.wav --method jade -n 40",
        "wide.wav --method noisy",
        "narrow.wav --method room",
        "narrow.wav --method sparse",
        "narrow.wav --method cluster-mlp",
        "narrow.wav --post-nonlinear",
    ] {
        let command = format!("fit {job} -o model.json --max-memory 14M");
        folder.fails(
            &command,
            1,
            &["needs about", "limit is 14 MiB", "add --max-memory"],
        );
    }

    // The low limit also thins this recording, which the advice must allow for.
    folder.write_mixture("long.wav", 128, 25_000);
    let fit = "fit long.wav -o model.json --method fastica --max-iter 2 --max-memory";
    let said = folder.ica(&format!("{fit} 16M")).output().unwrap().stderr;
    let said = String::from_utf8(said).unwrap();
    let advised = said
        .split("--max-memory ")
        .nth(1)
        .unwrap()
        .split(',')
        .next();
    folder.run(&format!("{fit} {}", advised.unwrap()));
}

#[test]
fn memory_is_counted_for_the_rank_and_not_for_every_channel() {
    let (folder, mut random) = (Folder::new(), rng(1));
    let sources = easy_sources(&mut random, 3, 2000);
    let rows = mix(&mut random, &sources, 3);
    folder.write_wav(
        "copies.wav",
        &Vec::from_iter(rows.into_iter().cycle().take(60)),
        8000,
    );
    folder.run("fit copies.wav -o model.json --method jade --max-memory 16M");
}
