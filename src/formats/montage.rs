//! Files of electrode positions: EEGLAB's `.locs`, BESA's `.sfp`, ASA's `.elc` and BIDS's
//! `electrodes.tsv`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use nalgebra::{Matrix3, Vector2, Vector3};

use super::invalid;
use crate::recording::electrodes::{self, HEAD_RADIUS, from_nose_first, to_metres};

/// A digitised head shape of 100,000 points takes half of this.
const MAX_BYTES: u64 = 8 << 20;

/// The names of the nasion, and of the points before the left and the right ear.
const FIDUCIALS: [&[&str]; 3] = [
    &["nasion", "nas", "fidnz", "nz"],
    &["lpa", "fidt9"],
    &["rpa", "fidt10"],
];

/// Named positions, as in [`Sensor::position`](crate::recording::Sensor::position).
pub type Montage = Vec<(String, Vector3<f64>)>;

/// Reads the montage at `path`, whose extension tells its format.
pub fn read(path: &Path) -> io::Result<Montage> {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let mut montage = parse(&extension.to_lowercase(), &text(path)?)?;
    if !align_to_fiducials(&mut montage) && is_nose_first(path) {
        (montage.iter_mut()).for_each(|(_, at)| *at = from_nose_first(*at));
    }
    to_metres(montage.iter_mut().map(|(_, at)| at).collect());
    Ok(montage)
}

fn text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    (File::open(path)?.take(MAX_BYTES + 1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        let most = MAX_BYTES >> 20;
        return Err(invalid(format!("a montage may take at most {most} MiB")));
    }
    Ok(String::from_utf8_lossy(&bytes).replace('\u{feff}', ""))
}

/// The positions in `text`, on its own axes and in its own unit.
pub fn parse(extension: &str, text: &str) -> io::Result<Montage> {
    let lines = (1..).zip(text.lines().map(str::trim));
    let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', '%']));
    let lines: Vec<Line> = lines.map(|(number, text)| Line { number, text }).collect();
    let mut montage = match extension {
        "locs" | "loc" => lines.iter().map(polar).collect(),
        "sfp" => lines.iter().map(cartesian).collect(),
        "elc" => asa(&lines),
        "tsv" => bids(&lines),
        _ => Err(invalid(
            "a montage's name ends in .locs, .sfp, .elc or, for BIDS electrodes, .tsv",
        )),
    }?;
    montage.retain(|(_, at)| at.norm().is_normal());
    Ok(montage)
}

struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl Line<'_> {
    /// The numbers in `cells`, where the line should have the `form` named.
    fn numbers<const N: usize>(&self, cells: Option<&[&str]>, form: &str) -> io::Result<[f64; N]> {
        let numbers = cells.and_then(|cells| {
            let numbers = cells.iter().map(|cell| cell.trim().parse().ok());
            numbers.collect::<Option<Vec<f64>>>()?.try_into().ok()
        });
        let number = self.number;
        numbers.ok_or_else(|| invalid(format!("line {number} is not `{form}`. Correct it")))
    }

    fn words(&self) -> Vec<&str> {
        self.text.split_whitespace().collect()
    }
}

/// Degrees to the right of the nose, and a radius that is 0.5 at the equator.
fn polar(line: &Line) -> io::Result<(String, Vector3<f64>)> {
    let words = line.words();
    let [angle, radius] = line.numbers(words.get(1..3), "number angle radius name")?;
    let (x, y) = angle.to_radians().sin_cos();
    let at = electrodes::on_sphere(Vector2::new(x, y) * 2.0 * radius);
    Ok((words[3..].join(" "), at * HEAD_RADIUS))
}

fn cartesian(line: &Line) -> io::Result<(String, Vector3<f64>)> {
    let words = line.words();
    let (name, numbers) = words.split_at(words.len().saturating_sub(3).max(1));
    let at = line.numbers::<3>(Some(numbers), "name x y z")?;
    Ok((name.join(" "), at.into()))
}

/// Lines of `x y z` or `name : x y z` under `Positions`, and then the names under `Labels`.
fn asa(lines: &[Line]) -> io::Result<Montage> {
    let is_heading = |line: &Line, word: &str| line.text.starts_with(word);
    let section = |word: &'static str| {
        let rest = lines.iter().skip_while(move |line| !is_heading(line, word));
        let ends = ["Labels", "Number", "Unit", "HeadShape", "Positions"];
        (rest.skip(1)).take_while(move |line| !ends.iter().any(|end| is_heading(line, end)))
    };
    let mut labels = section("Labels").flat_map(Line::words);
    let position = |line: &Line| {
        let (name, numbers) = match line.text.rsplit_once(':') {
            Some((name, numbers)) => (Some(name.trim()), numbers),
            None => (labels.next(), line.text),
        };
        let numbers = Vec::from_iter(numbers.split_whitespace());
        let at = line.numbers::<3>(Some(&numbers), "x y z")?;
        let name = name.ok_or_else(|| invalid("there are more positions than labels"))?;
        Ok((name.to_owned(), at.into()))
    };
    section("Positions").map(position).collect()
}

fn bids(lines: &[Line]) -> io::Result<Montage> {
    let heading = lines.first().map_or("", |line| line.text);
    let column = |name| heading.split('\t').position(|cell| cell.trim() == name);
    let [Some(name), Some(x), Some(y), Some(z)] = ["name", "x", "y", "z"].map(column) else {
        return Err(invalid(
            "the first line must name the columns name, x, y and z",
        ));
    };
    let position = |line: &Line| {
        let cells = Vec::from_iter(line.text.split('\t'));
        let cell = |column: usize| cells.get(column).copied().unwrap_or_default();
        let numbers = [x, y, z].map(|axis| {
            if cell(axis) == "n/a" {
                "NaN"
            } else {
                cell(axis)
            }
        });
        let at = line.numbers::<3>(Some(&numbers), "name x y z, between tabs")?;
        Ok((cell(name).to_owned(), at.into()))
    };
    lines[1..].iter().map(position).collect()
}

/// Whether the `coordsystem.json` beside BIDS electrodes names a system with x towards the nose.
fn is_nose_first(path: &Path) -> bool {
    let system = || {
        let start = path.file_name()?.to_str()?.strip_suffix("electrodes.tsv")?;
        let sidecar = path.with_file_name(format!("{start}coordsystem.json"));
        let text = text(Some(&*sidecar).filter(|path| path.is_file())?).ok()?;
        let json: serde_json::Value = serde_json::from_str(&text).ok()?;
        Some(json["EEGCoordinateSystem"].as_str()?.to_owned())
    };
    let nose_first = ["CTF", "EEGLAB", "EEGLAB-HJ", "4DBti", "KitYokogawa"];
    system().is_some_and(|system| nose_first.contains(&&*system))
}

/// Puts the ears on the x axis and the nasion on the y axis, if the montage has all three.
fn align_to_fiducials(montage: &mut Montage) -> bool {
    let frame = || {
        let [nasion, left, right] = FIDUCIALS.map(|names| {
            let named = |name: &&str| montage.iter().find(|own| own.0.eq_ignore_ascii_case(name));
            names.iter().find_map(named).map(|(_, at)| *at)
        });
        let x = (right? - left?).try_normalize(0.0)?;
        let origin = left? + x * (nasion? - left?).dot(&x);
        let y = (nasion? - origin).try_normalize(0.0)?;
        Some((origin, Matrix3::from_columns(&[x, y, x.cross(&y)])))
    };
    let Some((origin, axes)) = frame() else {
        return false;
    };
    (montage.iter_mut()).for_each(|(_, at)| *at = axes.tr_mul(&(*at - origin)));
    true
}
