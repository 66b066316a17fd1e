//! WAV and raw audio, in and out.

use hound::{SampleFormat, WavReader, WavSpec, WavWriter};

use crate::support::*;

#[test]
fn integer_and_float_files_of_any_width_read_as_hound_reads_them() {
    let folder = Folder::new();
    for (bits, channels) in [(8, 2), (16, 3), (24, 5), (32, 19), (0, 7)] {
        let (bits_per_sample, sample_format) = match bits {
            0 => (32, SampleFormat::Float),
            _ => (bits, SampleFormat::Int),
        };
        let spec = WavSpec {
            channels,
            sample_rate: 8000,
            bits_per_sample,
            sample_format,
        };
        let mut wav = WavWriter::create(folder.path("in.wav"), spec).unwrap();
        for index in 0..i32::from(channels) * 4321 {
            let word = index.wrapping_mul(0x3779_79B1);
            match bits {
                0 => wav.write_sample(word as f32 / 3e9).unwrap(),
                _ => wav.write_sample(word >> (32 - bits)).unwrap(),
            }
        }
        wav.finalize().unwrap();
        folder.write_identity(channels.into());
        folder.run("transform -m identity.json in.wav -o out.wav --force");
        let expected: Vec<f64> = folder
            .read_wav("in.wav")
            .concat()
            .iter()
            .map(|&x| f64::from(x as f32))
            .collect();
        assert!(
            folder.read_wav("out.wav").concat() == expected,
            "{bits} bits"
        );
    }
}

#[test]
fn integer_output_is_exact_and_belongs_to_no_loudspeaker() {
    let folder = Folder::new();
    folder.write_mixture("in.wav", 3, 1001);
    folder.write_identity(3);
    for bits in [16, 24] {
        folder.run(&format!(
            "transform -m identity.json in.wav -o out.wav --force --bits {bits}"
        ));
        assert_eq!(
            WavReader::open(folder.path("out.wav"))
                .unwrap()
                .spec()
                .bits_per_sample,
            bits
        );
        assert!(folder.read_wav("out.wav") == folder.read_wav("in.wav"));
        let bytes = folder.read("out.wav");
        assert_eq!(bytes[76..80], [0; 4], "the channel mask");
        assert_eq!(bytes[4..8], (bytes.len() as u32 - 8).to_le_bytes());
        assert_eq!(bytes.len() % 2, 0);
    }
}

#[test]
fn raw_audio_goes_in_and_out() {
    let folder = Folder::new();
    folder.write_identity(2);
    let frames = [16384i16, -8192, 1, -32768].map(i16::to_le_bytes).concat();
    let expected = [0.5f32, -0.25, 1.0 / 32768.0, -1.0]
        .map(f32::to_le_bytes)
        .concat();
    let mut command = folder.ica("transform -m identity.json - --raw s16le:2");
    command
        .write_stdin(frames.clone())
        .assert()
        .success()
        .stdout(expected);
    folder.write("in.pcm", frames);
    folder.fails(
        "transform -m identity.json in.pcm --raw s16le:2 -o out.wav",
        1,
        &["--rate"],
    );
}

#[test]
fn new_data_past_full_scale_draws_a_warning() {
    let folder = Folder::new();
    folder.write_identity(2);
    folder.write("loud.raw", [0.5f32, 1.5].map(f32::to_le_bytes).concat());
    let run = "transform -m identity.json loud.raw --raw f32le:2 -o out.raw --bits 16 --strict";
    folder.fails(run, 3, &["full scale", "clipped"]);
    assert_eq!(
        folder.read("out.raw"),
        [16384, i16::MAX].map(i16::to_le_bytes).concat()
    );
}

#[test]
fn a_nan_or_an_absurd_value_in_audio_is_an_error_with_its_place() {
    let folder = Folder::new();
    for (value, fault) in [(f32::NAN, "NaN"), (f32::INFINITY, "inf"), (1e30, "limit")] {
        let mut samples: Vec<f32> = (0..80_000).map(|index| (index as f32).sin()).collect();
        samples[2 * 33_333 + 1] = value;
        folder.write(
            "in.raw",
            samples
                .iter()
                .flat_map(|x| x.to_le_bytes())
                .collect::<Vec<_>>(),
        );
        folder.fails(
            "separate in.raw --raw f32le:2 -o out/",
            1,
            &["in.raw", "channel_2 at sample 33334", fault],
        );
    }
    assert_eq!(folder.list("."), ["in.raw"]);
}

#[test]
fn compressed_audio_gets_the_pipe_that_decodes_it() {
    let folder = Folder::new();
    folder.write_mixture("in.wav", 2, 100);
    let mut adpcm = folder.read("in.wav");
    adpcm[20] = 2;
    for content in [&b"\x1A\x45\xDF\xA3\x01\0"[..], &adpcm] {
        folder.write("x", content);
        folder.fails("separate x -o out/", 1, &["ffmpeg -i", "| ica separate -"]);
    }
}

#[test]
fn a_file_cut_short_is_read_with_a_warning_from_a_pipe_too() {
    let folder = Folder::new();
    folder.write_mixture("in.wav", 2, 5000);
    folder.write("cut.wav", &folder.read("in.wav")[..44 + 4 * 3000 + 3]);
    folder.write_identity(2);
    folder.fails(
        "transform -m identity.json cut.wav -o file.wav --strict",
        3,
        &["3000 of the 5000"],
    );
    let mut piped = folder.ica("transform -m identity.json - -o pipe.wav --strict");
    piped.write_stdin(folder.read("cut.wav")).assert().code(3);
    assert_eq!(folder.read_wav("file.wav")[0].len(), 3000);
    assert!(folder.read("file.wav") == folder.read("pipe.wav"));
}

#[test]
fn samples_that_go_on_past_the_stated_size_are_read_but_an_appended_tag_is_not() {
    let folder = Folder::new();
    folder.write_mixture("in.wav", 2, 1000);
    folder.write_identity(2);
    for (start, frames) in [(b"\0\0\0\0", 301_001), (b"ID3\x04", 1000)] {
        folder.write(
            "long.wav",
            [&folder.read("in.wav")[..], start, &[0; 1_200_000]].concat(),
        );
        for input in ["long.wav", "-"] {
            let mut command = folder.ica(&format!(
                "transform -m identity.json {input} -o out.wav --force"
            ));
            command
                .write_stdin(folder.read("long.wav"))
                .assert()
                .success();
            assert_eq!(folder.read_wav("out.wav")[0].len(), frames);
        }
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn every_sample_of_the_wav_variants_reads_to_its_published_values() {
    let folder = Folder::new();
    let mut table = csv::ReaderBuilder::new()
        .delimiter(b'\t')
        .from_path(real("wav-formats/expected.tsv"))
        .unwrap();
    for row in table.records().map(Result::unwrap) {
        let (name, status) = (&row[0], &row[9]);
        folder.take(&real(&format!("wav-formats/{name}")));
        folder.write_identity(row[4].parse().unwrap_or(1));
        let run = format!("transform -m identity.json {name} -o out.wav --force");
        if status == "error" {
            folder.fails(&run, 1, &[name, "damaged"]);
            continue;
        }
        let said = folder.run(&run);
        assert_eq!(
            said.contains("cut short") || said.contains("header gives"),
            status == "damaged",
            "{name}"
        );
        let rows = folder.read_wav("out.wav");
        assert_eq!(rows[0].len().to_string(), &row[6], "{name}");
        let close = |value: f64, expected: &str| {
            let expected: f64 = expected.parse().unwrap();
            assert!(
                (value - expected).abs() <= 1e-6 * expected.abs(),
                "{name}: {value} for {expected}"
            );
        };
        for (index, expected) in row[7].split(' ').enumerate() {
            close(rows[index % rows.len()][index / rows.len()], expected);
        }
        close(rows.concat().iter().map(|value| value.abs()).sum(), &row[8]);
    }
}
