//! Separates a recording with the library.
//!
//! `cargo run --example separate` mixes three signals and recovers them.
//! `cargo run --example separate -- mix.wav sources.wav` does a file.

use ica::{Error, Options, Recording};

fn main() -> Result<(), Error> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let mut recording = match paths.first() {
        Some(path) => Recording::open(path)?,
        None => Recording::from_channels(&mixture(), Some(500.0))?,
    };

    let model = ica::fit(&mut recording, &Options::default())?;
    for finding in model.notes.iter().chain(&model.warnings) {
        println!("{:?}: {finding}", finding.severity());
    }

    if let Some(path) = paths.get(1) {
        for finding in model.transform_to(&mut recording, path)? {
            println!("{:?}: {finding}", finding.severity());
        }
        return Ok(());
    }
    for (source, samples) in model.sources.iter().zip(model.transform(&mut recording)?) {
        println!(
            "strongest in {}: kurtosis {:.2}, entropy {:.2} nats",
            source.strongest_channels[0],
            source.kurtosis,
            ica::entropy(&samples)?
        );
    }
    Ok(())
}

/// Three sensors, which each hear a tone, a sawtooth and a train of pulses.
fn mixture() -> [Vec<f64>; 3] {
    [[1.0, 0.6, 0.3], [0.5, 2.0, 0.4], [0.2, 0.7, 3.0]].map(|[tone, saw, pulses]| {
        let hear = |t: f64| {
            tone * (0.31 * t).sin()
                + saw * (0.0371 * t).fract()
                + pulses * (0.053 * t).sin().powi(15)
        };
        (0..10_000).map(f64::from).map(hear).collect()
    })
}
