//! Compressed audio in, FLAC out, and Broadcast WAV. `fixtures/codecs/make` writes the inputs.

use std::f64::consts::TAU;

use crate::support::*;

fn with_tones(extension: &str) -> Folder {
    let folder = Folder::new();
    folder.take(&fixture(&format!("codecs/tones{extension}")));
    folder
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn every_container_gives_its_tones_with_nothing_added_from_a_file_or_a_pipe() {
    let lossless = [".flac", "_alac.m4a", ".aiff", ".caf"].map(|name| (name, 2e-5));
    let lossy = [".mp3", ".m4a", ".ogg"].map(|name| (name, 0.03));
    for (name, tolerance) in lossless.into_iter().chain(lossy) {
        let folder = with_tones(name);
        folder.run(&format!("clean tones{name} --remove none -o file.wav"));
        let rows = folder.read_wav("file.wav");
        for (row, (level, hertz)) in rows.iter().zip([(0.5, 310.0), (0.25, 730.0)]) {
            assert_eq!(row.len(), 1201, "{name}");
            let error = |t: usize| row[t] - level * (TAU * hertz * t as f64 / 8000.0).sin();
            let power = mean(&Vec::from_iter((0..1201).map(|t| error(t).powi(2))));
            assert!(power.sqrt() < tolerance, "{name}: {}", power.sqrt());
        }
        folder.write_identity(2);
        let piped = format!("cat tones{name} | ica transform -m identity.json - -o pipe.wav");
        assert!(folder.shell(&piped).output().unwrap().status.success());
        assert_eq!(folder.read_wav("pipe.wav"), rows, "{name}");
    }
}

#[test]
fn audio_that_is_only_read_comes_out_as_wav() {
    let folder = with_tones(".aac");
    folder.run("clean tones.aac --remove none -o out/");
    assert_eq!(folder.list("out"), ["tones_clean.wav"]);
    assert!(folder.read_wav("out/tones_clean.wav")[1].len() >= 1201);
    folder.fails("clean tones.aac --remove none -o x.aac", 2, &[".flac"]);
    with_tones(".opus").fails("inspect tones.opus", 1, &["ffmpeg -i tones.opus"]);
}

#[test]
fn flac_keeps_every_sample_at_any_rate_and_a_copy_its_depth_and_comments() {
    let folder = with_tones(".flac");
    folder.run("clean tones.flac --remove none -o copy.flac");
    let [original, copy] = ["tones.flac", "copy.flac"].map(|name| folder.read(name));
    assert_eq!(copy[18..42], original[18..42], "the shape and the MD5");
    assert!(holds(&copy, b"title=Tones"));

    for (channels, frames, rate) in [(1, 5, 8000), (3, 50_001, 192_000)] {
        folder.write_wav("in.wav", &easy_sources(&mut rng(1), channels, frames), rate);
        folder.run("clean in.wav --remove none -fo out.flac");
        folder.run("clean out.flac --remove none -fo back.wav");
        assert_eq!(folder.read_wav("back.wav"), folder.read_wav("in.wav"));
        assert_eq!(folder.json("inspect out.flac")["sample_rate"], rate as f64);
    }
    folder.write_mixture("nine.wav", 9, 100);
    folder.fails("clean nine.wav --remove none -o x.flac", 1, &["at most 8"]);
}

#[test]
fn loud_noise_clicks_and_silence_in_24_bits_come_back_from_flac_and_never_grow() {
    use rand::RngExt;
    let (folder, mut rng) = (Folder::new(), rng(3));
    // Past block 127, a block's number takes two bytes.
    let sample = |t: usize| match t / 4096 {
        0..3 => rng.random_range(-(1 << 23)..1 << 23),
        3 => rng.random_range(-(1 << 15)..1 << 15) << 8,
        4 | 130 => i32::from(t % 1000 == 7) * 8_388_607,
        _ => -5,
    };
    let samples = (0..131 * 4096 + 2).map(sample);
    let raw = Vec::from_iter(samples.flat_map(|x| x.to_le_bytes().into_iter().take(3)));
    folder.write("in.raw", &raw);
    folder.run("clean in.raw --raw s24le:1 --rate 100001 --remove none -o out.flac");
    assert!(folder.read("out.flac").len() < 4096 * 3 * 5);
    folder.run("clean out.flac --remove none --bits 24 -o back.raw");
    assert!(folder.read("back.raw") == raw);
}

#[test]
fn flac_separates_into_flac_with_the_sources_of_the_same_wav() {
    let folder = Folder::new();
    folder.write_mixture("in.wav", 2, 3000);
    folder.run("clean in.wav --remove none --bits 24 -o in.flac");
    folder.run("separate in.wav --method fastica --bits 24 -o wav/");
    folder.run("separate in.flac --method fastica -o flac/");
    folder.run("clean flac/in_source_1.flac flac/in_source_2.flac --remove none -o both.wav");
    let expected = [1, 2].map(|n| folder.read_wav(&format!("wav/in_source_{n}.wav")));
    assert_eq!(folder.read_wav("both.wav"), expected.concat());
}

#[test]
fn flac_that_cleaning_takes_past_full_scale_goes_to_a_folder_as_floats() {
    let folder = Folder::new();
    folder.write_mixture("in.wav", 2, 300);
    folder.run("clean in.wav --remove none -o in.flac");
    folder.write_identity(2);
    let mut model: serde_json::Value =
        serde_json::from_slice(&folder.read("identity.json")).unwrap();
    model["mixing"] = serde_json::json!([[-50, 0], [0, 1]]);
    folder.write("louder.json", model.to_string());
    folder.fails(
        "clean in.flac -m louder.json --remove 1 -o x.flac",
        1,
        &["WAV"],
    );
    folder.run("clean in.flac -m louder.json --remove 1 -o out/");
    assert!(peak(&folder.read_wav("out/in_clean.wav")[0]) > 1.0);
}

#[test]
fn flac_that_is_cut_short_is_read_and_flac_with_a_hole_is_refused() {
    let folder = with_tones(".flac");
    let mut bytes = folder.read("tones.flac");
    let middle = bytes.len() / 2;
    folder.write("short.flac", &bytes[..middle]);
    let summary = folder.json("clean short.flac --remove none -o short.wav");
    assert!(finding(&summary, "truncated_input").is_some());
    bytes[middle] ^= 0xFF;
    folder.write("hole.flac", bytes);
    let convert = "clean hole.flac --remove none -o hole.wav";
    folder.fails(convert, 1, &["hole.flac", "damaged"]);
    assert!(!folder.path("hole.wav").exists());
}

#[test]
fn timecode_reaches_every_wav_and_track_names_name_the_channels() {
    let folder = Folder::new();
    folder.write_mixture("plain.wav", 2, 500);
    let timecode = 2_191_661_476u64.to_le_bytes();
    let bext = [&[0; 338][..], &timecode, &[0; 256]].concat();
    let ixml = "<BWFXML><SCENE>12A</SCENE><TRACK_LIST>\
        <TRACK><INTERLEAVE_INDEX>2</INTERLEAVE_INDEX><NAME>Q&amp;A</NAME></TRACK>\
        <TRACK><INTERLEAVE_INDEX>1</INTERLEAVE_INDEX><NAME>Boom</NAME></TRACK></TRACK_LIST></BWFXML>";
    let chunk = |id: &[u8], data: &[u8]| [id, &(data.len() as u32).to_le_bytes(), data].concat();
    let plain = folder.read("plain.wav");
    let (before, after) = (chunk(b"bext", &bext), chunk(b"iXML", ixml.as_bytes()));
    let content = [b"WAVE", &before[..], &plain[12..], &after].concat();
    folder.write("take.wav", chunk(b"RIFF", &content));

    let summary = folder.json("inspect take.wav");
    let names = Vec::from_iter(summary["channels"].as_array().unwrap().iter());
    assert_eq!([&names[0]["name"], &names[1]["name"]], ["Boom", "Q&A"]);
    folder.write_identity(2);
    folder.run("transform -m identity.json take.wav -o out/");
    folder.run("clean take.wav --remove none --bits 24 -o deep.wav");
    for name in ["out/take_source_1.wav", "out/take_source_2.wav", "deep.wav"] {
        let bytes = folder.read(name);
        assert!(holds(&bytes, &before) && holds(&bytes, b"<SCENE>12A<"));
        assert_eq!(folder.read_wav(name)[0].len(), 500);
    }
    assert!(holds(&folder.read("deep.wav"), b"<NAME>Q&amp;A</NAME>"));
}

#[test]
fn a_wav_whose_data_size_is_zero_is_read_to_its_end() {
    let folder = Folder::new();
    folder.write_mixture("in.wav", 2, 300);
    let mut bytes = folder.read("in.wav");
    bytes[40..44].fill(0);
    folder.write("zero.wav", bytes);
    folder.run("clean zero.wav --remove none -o back.wav");
    assert_eq!(folder.read("back.wav"), folder.read("in.wav"));
}

#[test]
fn flat_short_and_mono_files_convert_but_not_to_a_wrong_rate() {
    let folder = Folder::new();
    folder.write("flat.csv", "a\n0.5\n0.5\n");
    folder.run("clean flat.csv --remove none --rate 12 -o flat.wav");
    assert_eq!(folder.read_wav("flat.wav"), [[0.5, 0.5]]);
    let convert = "clean flat.csv --remove none --rate 12.5 -o x.wav";
    folder.fails(convert, 1, &["12.5 Hz"]);
    folder.write("bare.csv", "time\n0\n1\n2\n3\n");
    folder.fails("clean bare.csv --remove none -o x.wav", 1, &["no signals"]);
}
