//! A scratch folder to run `ica` in, test signals, and scores. Signals are a `Vec` a channel.

use std::path::{Path, PathBuf};

use assert_cmd::Command;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::Value;

pub type Rows = Vec<Vec<f64>>;

/// A temporary working directory.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `ica` with these space-separated arguments, to be run in this folder.
    pub fn ica(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ica"));
        command
            .current_dir(&self.0)
            .args(arguments.split_whitespace());
        command
    }

    /// Runs `ica`, which must succeed, and returns its standard error.
    pub fn run(&self, arguments: &str) -> String {
        let done = self.ica(arguments).assert().success();
        String::from_utf8_lossy(&done.get_output().stderr).into_owned()
    }

    /// Runs `ica --json`, which must succeed, and parses what it prints.
    pub fn json(&self, arguments: &str) -> Value {
        let done = self.ica(arguments).arg("--json").assert().success();
        serde_json::from_slice(&done.get_output().stdout).unwrap()
    }

    /// Runs `ica`, which must exit with `status` and say each of `phrases`.
    pub fn fails(&self, arguments: &str, status: i32, phrases: &[&str]) {
        let done = self.ica(arguments).assert().code(status);
        let message = String::from_utf8_lossy(&done.get_output().stderr);
        for phrase in phrases {
            assert!(message.contains(phrase), "no {phrase:?} in: {message}");
        }
    }

    /// Copies a file into this folder under its own name.
    pub fn take(&self, file: &Path) {
        let name = file.file_name().unwrap().to_str().unwrap();
        self.write(name, std::fs::read(file).unwrap());
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The names in one of this folder's folders, sorted.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// A shell script to be run in this folder, with `ica` on its path.
    pub fn shell(&self, script: &str) -> std::process::Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_ica")).parent().unwrap();
        let mut command = std::process::Command::new("sh");
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        command
            .current_dir(&self.0)
            .env("PATH", path)
            .args(["-c", script]);
        command
    }

    /// Writes an 8 kHz mixture of easy sources, and returns the sources.
    pub fn write_mixture(&self, name: &str, channels: usize, frames: usize) -> Rows {
        let mut rng = rng(frames as u64);
        let sources = easy_sources(&mut rng, channels, frames);
        self.write_wav(name, &mix(&mut rng, &sources, channels), 8000);
        sources
    }

    /// Writes `identity.json`, a model whose sources are its channels.
    pub fn write_identity(&self, channels: usize) {
        let rows: Vec<Vec<u8>> = (0..channels)
            .map(|i| (0..channels).map(|j| u8::from(i == j)).collect())
            .collect();
        let source = serde_json::json!({"variance_share": 0, "kurtosis": 0, "peak": 1, "strongest_channels": []});
        let model = serde_json::json!({
            "format_version": 1, "kind": "linear", "method": "fastica", "converged": true, "iterations": 1,
            "channels": vec!["x"; channels], "named_channels": false, "sources": vec![source; channels],
            "warnings": [], "notes": [], "outputs": [],
            "mean": vec![0; channels], "unmixing": rows, "mixing": rows,
        });
        self.write("identity.json", model.to_string());
    }

    /// Writes a CSV file with the columns `a1`, `a2`, ...
    pub fn write_csv(&self, name: &str, rows: &Rows) {
        let mut table = csv::Writer::from_path(self.path(name)).unwrap();
        table
            .write_record((1..=rows.len()).map(|n| format!("a{n}")))
            .unwrap();
        for frame in 0..rows[0].len() {
            table
                .write_record(rows.iter().map(|row| row[frame].to_string()))
                .unwrap();
        }
    }

    /// The `source_N` columns of a CSV file.
    pub fn read_sources(&self, name: &str) -> Rows {
        let columns = self.read_csv(name).into_iter();
        columns
            .filter(|(name, _)| name.starts_with("source_"))
            .map(|(_, values)| values)
            .collect()
    }

    /// Each column of a CSV file with its name. Cells that are not numbers become NaN.
    pub fn read_csv(&self, name: &str) -> Vec<(String, Vec<f64>)> {
        let mut table = csv::Reader::from_path(self.path(name)).unwrap();
        let names = table.headers().unwrap().iter();
        let mut columns: Vec<_> = names.map(|name| (name.to_owned(), Vec::new())).collect();
        for record in table.records() {
            for ((_, values), cell) in columns.iter_mut().zip(&record.unwrap()) {
                values.push(cell.parse().unwrap_or(f64::NAN));
            }
        }
        columns
    }

    /// Writes a 16-bit WAV file that peaks at 0.9.
    pub fn write_wav(&self, name: &str, rows: &Rows, sample_rate: u32) {
        let spec = hound::WavSpec {
            channels: rows.len() as u16,
            sample_rate,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        };
        let gain = 0.9 * 32768.0 / peak(&rows.concat()).max(f64::MIN_POSITIVE);
        let mut wav = hound::WavWriter::create(self.path(name), spec).unwrap();
        for frame in 0..rows[0].len() {
            for row in rows {
                wav.write_sample((row[frame] * gain).round() as i16)
                    .unwrap();
            }
        }
    }

    pub fn read_wav(&self, name: &str) -> Rows {
        read_wav(&self.path(name))
    }
}

/// The channels of a WAV file as hound reads them, with integers scaled to ±1.
pub fn read_wav(path: &Path) -> Rows {
    let wav = hound::WavReader::open(path).unwrap();
    let spec = wav.spec();
    let full_scale = 2f64.powi(i32::from(spec.bits_per_sample) - 1);
    let samples: Vec<f64> = match spec.sample_format {
        hound::SampleFormat::Float => wav
            .into_samples::<f32>()
            .map(|x| x.unwrap().into())
            .collect(),
        hound::SampleFormat::Int => wav
            .into_samples::<i32>()
            .map(|x| f64::from(x.unwrap()) / full_scale)
            .collect(),
    };
    let channels = usize::from(spec.channels);
    let channel = |first| {
        samples
            .iter()
            .skip(first)
            .step_by(channels)
            .copied()
            .collect()
    };
    (0..channels).map(channel).collect()
}

/// A file in `fixtures/`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(name)
}

/// A file in the folder of real recordings.
pub fn real(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("ICA_DATA").expect("ICA_DATA names the real recordings")).join(name)
}

pub fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

/// Laplace and uniform sources in turn, of unit variance.
pub fn easy_sources(rng: &mut Xoshiro256PlusPlus, count: usize, frames: usize) -> Rows {
    let mut draw = |source: usize| {
        let uniform: f64 = rng.random_range(-1.0..1.0);
        match source % 2 {
            0 => (1.0 - uniform.abs()).ln().copysign(uniform) / 2f64.sqrt(),
            _ => uniform * 3f64.sqrt(),
        }
    };
    (0..count)
        .map(|source| (0..frames).map(|_| draw(source)).collect())
        .collect()
}

/// `channels` random, well-conditioned blends of `sources`.
pub fn mix(rng: &mut Xoshiro256PlusPlus, sources: &Rows, channels: usize) -> Rows {
    let random =
        nalgebra::DMatrix::from_fn(channels, sources.len(), |_, _| rng.random_range(-1.0..1.0));
    let mut svd = random.svd(true, true);
    svd.singular_values
        .apply(|value| *value = rng.random_range(1.0..2.0));
    let mixing = svd.recompose().unwrap();
    let sample = |channel, frame: usize| {
        sources
            .iter()
            .enumerate()
            .map(|(k, source)| mixing[(channel, k)] * source[frame])
            .sum()
    };
    (0..channels)
        .map(|channel| {
            (0..sources[0].len())
                .map(|frame| sample(channel, frame))
                .collect()
        })
        .collect()
}

pub fn peak(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |peak, value| value.abs().max(peak))
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn covariance(a: &[f64], b: &[f64]) -> f64 {
    let (mean_a, mean_b) = (mean(a), mean(b));
    a.iter()
        .zip(b)
        .map(|(a, b)| (a - mean_a) * (b - mean_b))
        .sum::<f64>()
        / a.len() as f64
}

pub fn correlation(a: &[f64], b: &[f64]) -> f64 {
    covariance(a, b) / (covariance(a, a) * covariance(b, b)).sqrt()
}

/// For each source, the scale-invariant signal-to-distortion ratio of its best estimate, in dB.
pub fn si_sdr(estimates: &Rows, sources: &Rows) -> Vec<f64> {
    let best = |source: &Vec<f64>| {
        let fits = estimates
            .iter()
            .map(|estimate| correlation(estimate, source).powi(2));
        let fit = fits.fold(0.0, f64::max).min(1.0 - 1e-15);
        10.0 * (fit / (1.0 - fit)).log10()
    };
    sources.iter().map(best).collect()
}

/// Asserts that every source has an estimate above `decibels`.
#[track_caller]
pub fn assert_separated(estimates: &Rows, sources: &Rows, decibels: f64) {
    let scores = si_sdr(estimates, sources);
    assert!(
        scores.iter().all(|&score| score > decibels),
        "{scores:.1?} dB"
    );
}

/// One `field` of each channel in what `ica inspect --json` printed.
pub fn column<'a>(report: &'a Value, field: &'a str) -> impl Iterator<Item = &'a Value> {
    let channels = report["channels"].as_array().unwrap();
    channels.iter().map(move |channel| &channel[field])
}

/// Gaussian sources that differ only in their spectra: one first-order filter for each pole.
pub fn coloured(rng: &mut Xoshiro256PlusPlus, poles: &[f64], frames: usize) -> Rows {
    let mut source = |pole: &f64| {
        let mut state = 0.0;
        let mut next = |_| {
            state = pole * state + rng.sample::<f64, _>(rand_distr::StandardNormal);
            state
        };
        (0..frames).map(&mut next).collect()
    };
    poles.iter().map(&mut source).collect()
}

/// The first of a summary's `warnings` or `notes` with this code.
pub fn finding<'a>(summary: &'a Value, code: &str) -> Option<&'a Value> {
    let lists = ["warnings", "notes"].map(|list| summary[list].as_array().unwrap());
    lists
        .into_iter()
        .flatten()
        .find(|finding| finding["code"] == code)
}

/// `rows` with `change` of each channel's index and each of its values.
pub fn changed(rows: &Rows, mut change: impl FnMut(usize, f64) -> f64) -> Rows {
    let row = |(index, row): (usize, &Vec<f64>)| row.iter().map(|&x| change(index, x)).collect();
    rows.iter().enumerate().map(row).collect()
}

/// `rows` with Gaussian noise whose standard deviation is `level` of each channel's index.
pub fn with_noise(rng: &mut Xoshiro256PlusPlus, rows: &Rows, level: impl Fn(usize) -> f64) -> Rows {
    changed(rows, |channel, x| {
        x + level(channel) * rng.sample::<f64, _>(rand_distr::StandardNormal)
    })
}

impl Folder {
    /// Separates `rows` with these options, and returns the sources and the model. Asserts that
    /// nothing is warned of, and that the saved model gives the same sources on one thread.
    pub fn round_trip(&self, rows: &Rows, options: &str) -> (Rows, Value) {
        self.write_csv("in.csv", rows);
        self.run(&format!(
            "separate in.csv -o out/ --force --strict {options}"
        ));
        self.run("transform -m out/in_model.json in.csv -o again.csv --force --threads 1");
        assert!(self.read("again.csv") == self.read("out/in_sources.csv"));
        let model = serde_json::from_slice(&self.read("out/in_model.json")).unwrap();
        (self.read_sources("again.csv"), model)
    }
}
