//! `--method noisy`.

use crate::support::*;

fn level(channel: usize) -> f64 {
    0.15 * 1.4f64.powi(channel as i32)
}

fn recording(sources: usize, channels: usize) -> (Rows, Rows) {
    let rng = &mut rng(1);
    let sources = easy_sources(rng, sources, 5000);
    let clean = mix(rng, &sources, channels);
    (with_noise(rng, &clean, level), sources)
}

#[test]
fn sources_are_counted_and_each_channels_noise_is_measured() {
    let (folder, (channels, sources)) = (Folder::new(), recording(3, 8));
    let channels = changed(&channels, |channel, x| {
        x * 10f64.powi(channel as i32) + 100.0
    });
    let (found, model) = folder.round_trip(&channels, "--method noisy");
    assert_eq!(found.len(), 3);
    for channel in 2..8 {
        let noise = model["noise"][channel].as_f64().unwrap() / 10f64.powi(channel as i32);
        assert!(
            (noise / level(channel) - 1.0).abs() < 0.15,
            "{channel}: {noise}"
        );
    }
    folder.run("separate in.csv -n 3 -o linear.csv");
    let score = |found: &Rows| mean(&si_sdr(found, &sources));
    assert!(score(&found) > score(&folder.read_sources("linear.csv")) + 1.0);
}

#[test]
fn data_with_no_noise_is_still_separated() {
    let sources = easy_sources(&mut rng(2), 2, 5000);
    let (found, _) = Folder::new().round_trip(&mix(&mut rng(2), &sources, 6), "--method noisy");
    assert_eq!(found.len(), 2);
    assert_separated(&found, &sources, 25.0);
}

#[test]
fn more_sources_than_can_be_identified_get_a_message() {
    let folder = Folder::new();
    folder.write_csv("two.csv", &recording(2, 8).0);
    folder.fails(
        "fit two.csv --method noisy -n 3",
        1,
        &["only 2 can be identified"],
    );
    folder.fails(
        "fit two.csv --method noisy -n 5",
        1,
        &["8 channels can tell at most 4"],
    );
    folder.fails(
        "fit two.csv --method noisy -n 1 --strict",
        3,
        &["--sources auto"],
    );
    folder.write_csv("none.csv", &easy_sources(&mut rng(3), 5, 2000));
    folder.fails("fit none.csv --method noisy", 1, &["nothing in common"]);
}

#[test]
fn cleaning_every_source_out_leaves_the_noise() {
    let folder = Folder::new();
    folder.write_csv("in.csv", &recording(2, 8).0);
    folder.run("clean in.csv --method noisy --remove 1,2 -o rest.csv");
    let (_, rest) = &folder.read_csv("rest.csv")[4];
    assert!((covariance(rest, rest).sqrt() / level(4) - 1.0).abs() < 0.15);
}
