//! Which source of one fit is which of the next: the one in the same place, unless it sounds like
//! another.

use std::ops::{AddAssign, Sub};

use itertools::Itertools;
use nalgebra::{DMatrix, DVector, SMatrix, SVector};

use crate::dsp::stft::{Complex32, Stft, Workspace};
use crate::model::Kind;
use crate::model::room::{Bands, Room};
use crate::numeric::lanes::{LANES, Phasors};
use crate::recording::Block;

/// The bands whose levels, against the last, describe a frame.
const BANDS: usize = 17;
const FEATURES: usize = BANDS - 1;
/// A voice is told by frames of this length, and by frequencies up to this.
const VOICE_SECONDS: f64 = 0.032;
pub const VOICE_HERTZ: f64 = 4000.0;
/// Any other source is told by frames of this many samples.
pub const SENSOR_FRAME: usize = 128;
/// A timbre starts as so many frames of unit variance, which a few real ones cannot overfit.
const PRIOR_FRAMES: f64 = 8.0;
/// The nats that an exchange of like sources can gain: by chance, and for each frame as what they
/// say changes.
const CHANCE: f64 = 60.0;
const CONTENT: f64 = 0.1;
/// Places are compared at this many frequencies.
const FREQUENCIES: usize = 96;

/// How a source sounds, whatever its level: a Gaussian of its frames' log band powers.
#[derive(Clone, Copy, Default)]
pub struct Timbre {
    pub frames: f64,
    sum: SVector<f64, FEATURES>,
    products: SMatrix<f64, FEATURES, FEATURES>,
}

impl Timbre {
    /// The transform whose frames describe sound at `rate`, or sensors if there is none.
    pub fn stft(rate: Option<f64>) -> Stft {
        let voice = |rate| Stft::fast_length(VOICE_SECONDS * rate).max(SENSOR_FRAME);
        let length = rate.map_or(SENSOR_FRAME, voice);
        Stft::with_hop(length, length / 2)
    }

    /// Adds a frame with these `powers`, from 0 Hz up. There are at least 64.
    pub fn add(&mut self, powers: &[f32]) {
        let edge = |band: usize| 1 + band + (powers.len() - 1 - BANDS) * band * band / BANDS.pow(2);
        let bands: [f32; BANDS] =
            std::array::from_fn(|band| powers[edge(band)..edge(band + 1)].iter().sum());
        // Far under the peak there is only what other sources leak.
        let floor = 1e-4 * bands.iter().sum::<f32>() + f32::MIN_POSITIVE;
        let levels = bands.map(|power| f64::from((power + floor).ln()));
        let features = SVector::from_fn(|band, _| levels[band] - levels[FEATURES]);
        self.frames += 1.0;
        self.sum += features;
        self.products.syger(1.0, &features, &features, 1.0);
    }

    /// Adds to each of `timbres` the frames of its row in which that source stands out.
    /// `floors` gives, for a frame's start, the power that counts as silence.
    pub fn listen(
        timbres: &mut [Self],
        rows: &[&[f32]],
        stft: &Stft,
        bins: usize,
        floor: impl Fn(usize) -> f32,
    ) {
        let mut work = Workspace::default();
        let mut powers = vec![Vec::new(); rows.len()];
        for start in (0..(rows[0].len() + 1).saturating_sub(stft.length())).step_by(stft.hop()) {
            for (row, powers) in rows.iter().zip(&mut powers) {
                let spectrum = stft.spectrum(row, start as isize, &mut work);
                powers.clear();
                powers.extend(spectrum[..bins].iter().map(Complex32::norm_sqr));
            }
            let mean = |powers: &Vec<f32>| powers.iter().sum::<f32>() / bins as f32;
            let least = (0.1 * powers.iter().map(mean).fold(0.0, f32::max)).max(floor(start));
            for (timbre, powers) in timbres.iter_mut().zip(&powers) {
                if mean(powers) > least {
                    timbre.add(powers);
                }
            }
        }
    }

    /// The timbre of each row of `voices`, which are sound at `rate`.
    pub fn of_voices(voices: &Block, rate: f64) -> Vec<Self> {
        let (stft, rows) = (Self::stft(Some(rate)), voices.rows().collect_vec());
        let bins = (VOICE_HERTZ / rate * stft.length() as f64) as usize;
        let squares = rows.iter().flat_map(|row| row.iter().map(|y| y * y));
        let floor = 0.03 * squares.sum::<f32>() / (rows.len() * voices.frames()) as f32;
        let mut timbres = vec![Self::default(); rows.len()];
        Self::listen(
            &mut timbres,
            &rows,
            &stft,
            bins.clamp(64, stft.bins()),
            |_| floor,
        );
        timbres
    }

    /// The timbre of each row of `sources`, whose levels cannot be compared.
    pub fn of_sensors(sources: &Block) -> Vec<Self> {
        let stft = Self::stft(None);
        let timbre = |row: &[f32]| {
            let floor = 0.15 * row.iter().map(|y| y * y).sum::<f32>() / row.len() as f32;
            let mut timbre = [Self::default()];
            Self::listen(&mut timbre, &[row], &stft, stft.bins(), |_| floor);
            timbre[0]
        };
        sources.rows().map(timbre).collect()
    }

    /// The same frames, each counting `weight` times.
    pub fn scaled(&self, weight: f64) -> Self {
        Self {
            frames: self.frames * weight,
            sum: self.sum * weight,
            products: self.products * weight,
        }
    }

    /// The nats that its frames take to describe, less a constant for each.
    pub fn cost(&self) -> f64 {
        let mut scatter = self.products + SMatrix::identity() * PRIOR_FRAMES;
        scatter.syger(-1.0 / self.frames.max(1e-9), &self.sum, &self.sum, 1.0);
        let frames = self.frames + PRIOR_FRAMES;
        (scatter / frames).cholesky().map_or(0.0, |root| {
            frames * root.l_dirty().diagonal().product().ln()
        })
    }

    /// By how many nats, beyond what chance and changing content give, two sources are better
    /// described if the `parts` of them that are not the `rests` change over.
    pub fn exchange_gain(rests: [&Self; 2], parts: [&Self; 2]) -> f64 {
        let cost = |rest: usize, part: usize| {
            let mut both = *rests[rest];
            both += parts[part];
            both.cost()
        };
        let frames = |pair: [&Self; 2]| pair[0].frames + pair[1].frames;
        let [rest, part] = [rests, parts].map(frames);
        let allowance = CHANCE + CONTENT * rest * part / (rest + part + 1.0);
        cost(0, 0) + cost(1, 1) - cost(0, 1) - cost(1, 0) - allowance
    }
}

impl AddAssign<&Self> for Timbre {
    fn add_assign(&mut self, other: &Self) {
        self.frames += other.frames;
        self.sum += other.sum;
        self.products += other.products;
    }
}

impl Sub for &Timbre {
    type Output = Timbre;

    fn sub(self, other: Self) -> Timbre {
        let mut rest = *self;
        rest += &other.scaled(-1.0);
        rest
    }
}

/// Where a model's sources are: at each frequency, its unmixing and its mixing, a row a source.
struct Position(Vec<[DMatrix<Complex32>; 2]>);

impl Position {
    fn of(kind: &Kind, rate: f64) -> Self {
        let at = |index: usize| match kind {
            Kind::Room(room) => {
                let hertz = VOICE_HERTZ.min(rate / 2.0) * (index + 6) as f64 / 128.0;
                let bin = (hertz / rate * room.window as f64).round() as usize;
                [&room.unmixing, &room.mixing].map(|bands| sources_at(room, bands, bin))
            }
            Kind::Linear(linear) => [linear.unmixing.0.clone(), linear.mixing.transpose()]
                .map(|matrix| matrix.map(|weight| Complex32::from(weight as f32))),
            _ => unreachable!("only linear and room models are followed"),
        };
        let is_room = matches!(kind, Kind::Room(_));
        Self((0..if is_room { FREQUENCIES } else { 1 }).map(at).collect())
    }

    /// The share of each of these sources (a row) that each `earlier` one (a column) makes up.
    /// The product of the two ways round does not depend on their scales.
    fn shares(&self, earlier: &Self) -> DMatrix<f32> {
        let pairs = self.0.iter().cycle().zip(earlier.0.iter().cycle());
        let share = |([unmixing, mixing], [old_unmixing, old_mixing]): (&[_; 2], &[_; 2])| {
            let product = |a: &DMatrix<Complex32>, b: &DMatrix<Complex32>| a * b.transpose();
            let both = product(unmixing, old_mixing).component_mul(&product(mixing, old_unmixing));
            both.map(|share| share.re.clamp(0.0, 1.0))
        };
        let count = self.0.len().max(earlier.0.len());
        pairs.take(count).map(share).sum::<DMatrix<f32>>() / count as f32
    }
}

/// The sources' rows of `bands` at `bin`. Above the last band they are zero.
fn sources_at(room: &Room, bands: &Bands<Phasors>, bin: usize) -> DMatrix<Complex32> {
    DMatrix::from_fn(room.gains.len(), room.mean.len(), |source, channel| {
        let band = bands.get(bin / LANES);
        band.map_or(Complex32::ZERO, |band| {
            band[source][channel].lane(bin % LANES)
        })
    })
}

/// Keeps each source on its output from one fit to the next.
pub struct Identities {
    /// How each output has sounded.
    timbres: Vec<Timbre>,
    /// The last fit, and the output of each of its sources.
    last: Option<(Position, Vec<usize>)>,
    /// For linear models, the channels' deviations at first, and each output's last weights.
    weights: Option<(DVector<f64>, DMatrix<f64>)>,
}

impl Identities {
    pub fn new(outputs: usize) -> Self {
        Self {
            timbres: vec![Timbre::default(); outputs],
            last: None,
            weights: None,
        }
    }

    /// Begins from a model whose sources have their `places` already.
    pub fn start(&mut self, kind: &Kind, rate: f64, places: &[usize]) {
        self.last = Some((Position::of(kind, rate), places.to_vec()));
        if let Kind::Linear(linear) = kind {
            let deviations = linear.mixing.row_iter().map(|channel| channel.norm());
            let deviations = DVector::from_iterator(linear.mean.len(), deviations);
            self.level(&mut kind.clone(), places, &deviations);
        }
    }

    /// The output for each source of the next model, fitted at `rate`, whose sources have these
    /// `timbres`. There are no more of them than outputs.
    pub fn place(&mut self, kind: &Kind, rate: f64, timbres: &[Timbre]) -> Vec<usize> {
        let (position, outputs) = (Position::of(kind, rate), self.timbres.len());
        let mut shares = DMatrix::zeros(timbres.len(), outputs);
        if let Some((earlier, places)) = &self.last {
            for (column, &place) in position.shares(earlier).column_iter().zip(places) {
                shares.set_column(place, &column);
            }
        }
        // The source of each output: the surest pairs first, and the first output among equals.
        let mut sources = vec![None; outputs];
        let pairs = (0..timbres.len()).cartesian_product(0..outputs);
        for (source, output) in pairs.sorted_by(|&a, &b| shares[b].total_cmp(&shares[a])) {
            if sources[output].is_none() && !sources.contains(&Some(source)) {
                sources[output] = Some(source);
            }
        }

        let nothing = Timbre::default();
        for _ in 0..outputs {
            let gain = |[a, b]: [usize; 2]| {
                let parts = [a, b].map(|output| sources[output].map_or(&nothing, |s| &timbres[s]));
                let rests = [a, b].map(|output| &self.timbres[output]);
                (Timbre::exchange_gain(rests, parts), a, b)
            };
            let gains = (0..outputs).array_combinations().map(gain);
            match gains.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((gain, a, b)) if gain > 0.0 => sources.swap(a, b),
                _ => break,
            }
        }
        let place = |source| sources.iter().position(|&own| own == Some(source));
        let places: Vec<usize> = (0..timbres.len()).filter_map(place).collect();
        self.last = Some((position, places.clone()));
        places
    }

    /// Lets what the outputs have sounded like fade to a share `kept`, and adds `timbres`.
    pub fn remember(&mut self, kept: f64, places: &[usize], timbres: &[Timbre]) {
        for (&place, timbre) in places.iter().zip(timbres) {
            self.timbres[place] = self.timbres[place].scaled(kept);
            self.timbres[place] += timbre;
        }
    }

    /// Gives each source of a linear model the sign and the gain that its output has had, and
    /// returns the factors.
    ///
    /// What is held is the length of its weights on standardised channels. Its level would not
    /// do, as a source may pause, and nor would its mixing, which is then unknown.
    pub fn level(
        &mut self,
        kind: &mut Kind,
        places: &[usize],
        deviations: &DVector<f64>,
    ) -> Vec<f64> {
        let Kind::Linear(linear) = kind else {
            return vec![1.0; places.len()];
        };
        let (deviations, weights) = self.weights.get_or_insert_with(|| {
            let none = DMatrix::zeros(self.timbres.len(), deviations.len());
            (deviations.clone(), none)
        });
        let gain = |(source, &place): (usize, &usize)| {
            let (own, last) = (linear.unmixing.row(source), weights.row(place));
            let length = |row: DVector<f64>| row.component_mul(deviations).norm();
            let gain = length(last.transpose()) / length(own.transpose());
            let gain = gain.copysign(last.tr_dot(&linear.mixing.column(source)));
            let gain = if gain.is_normal() { gain } else { 1.0 };
            weights.set_row(place, &(own * gain));
            gain
        };
        let gains = places.iter().enumerate().map(gain).collect_vec();
        kind.separation_mut().amplify(&gains);
        gains
    }
}
