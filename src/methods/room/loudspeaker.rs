//! A loudspeaker's bleed, where its feed is recorded too: acoustic echo cancellation.
//!
//! Once the feed is delayed to meet its echo, this is the case of close microphones in which the
//! bleed goes only one way.

use nalgebra::{DMatrix, DVector};

use super::excerpt::Excerpt;
use super::microphones::Microphones;
use super::{MOST_CLOSE_SECONDS, bytes_a_frame, close, least_frames};
use crate::dsp::delay::peak_delay;
use crate::dsp::stft::{Complex32, Stft};
use crate::methods::FitError;
use crate::model::room::Room;
use crate::recording::{Block, Spans, Stream};

/// The most that the echo may lag its feed, or lead it: half a second, and a margin.
const MOST_LAG_SECONDS: f64 = 0.6;
/// Passages are many times that long, as their first moments echo what is not in them.
const PASSAGE_SECONDS: f64 = 15.0;

/// The frames in a passage, and in all passages, for a fit that has `memory` bytes.
pub fn lengths(channels: usize, rate: f64, memory: u64) -> [usize; 2] {
    let affordable = (memory / 2 / bytes_a_frame(channels) as u64) as usize;
    let most = affordable
        .min((MOST_CLOSE_SECONDS * rate) as usize)
        .max(4 * least_frames(rate));
    [most.min((PASSAGE_SECONDS * rate) as usize), most]
}

/// How some feeds reach the other channels.
pub struct Loudspeakers {
    /// For each channel, the frames by which its echo comes after it.
    pub lags: Vec<isize>,
    feeds: Vec<usize>,
    room: Room,
}

/// Fits `samples`, which are these `runs` of a recording, and whose rows `feeds` were played.
pub fn fit(
    samples: Block,
    runs: &Spans,
    rate: f64,
    feeds: &[usize],
) -> Result<Loudspeakers, FitError> {
    let (channels, frames, needed) = (samples.channels(), samples.frames(), least_frames(rate));
    if frames < needed {
        return Err(FitError::TooShortForRoom { frames, needed });
    }
    let level =
        |row: &[f32]| (row.iter().map(|&x| f64::from(x * x)).sum::<f64>() / frames as f64).sqrt();
    let levels = DVector::from_iterator(channels, samples.rows().map(level));
    let live = Vec::from_iter((0..channels).filter(|&channel| levels[channel] > 0.0));
    if !live.iter().any(|c| feeds.contains(c)) || live.iter().all(|c| feeds.contains(c)) {
        return Err(FitError::SilentFeed);
    }
    let lag = |channel: usize| {
        if feeds.contains(&channel) {
            lag(&samples, channel, feeds, rate)
        } else {
            0
        }
    };
    let lags = Vec::from_iter((0..channels).map(lag));
    let (mut shift, mut pieces) = (Shift::new(&lags), <[Block; 2]>::default());
    shift.push(&samples, &mut pieces[0]);
    shift.finish(&mut pieces[1]);
    let microphones = Microphones {
        blends: DMatrix::identity(channels, channels).select_rows(&live),
        live: live.clone(),
        spare: Vec::new(),
        levels,
        findings: Vec::new(),
    };
    let excerpt = Excerpt::new(Block::joined(&pieces), runs, rate, microphones);
    drop((samples, shift, pieces));
    let bleeds = |from: usize, to: usize| feeds.contains(&from) && !feeds.contains(&to);
    let mut room = close::fit(&excerpt, &live, bleeds);
    excerpt.unscale(&mut room);
    Ok(Loudspeakers {
        lags,
        room,
        feeds: feeds.into(),
    })
}

impl Loudspeakers {
    /// The stream that gives the bleed in each channel.
    pub fn bleed(&self) -> Box<dyn Stream> {
        let shift: Box<dyn Stream> = Box::new(Shift::new(&self.lags));
        shift.then(
            self.room
                .bleed_but(&self.feeds)
                .expect("the model has a post-filter"),
        )
    }
}

/// The frames by which the channels that are not `feeds` echo `feed`, by the phase transform.
fn lag(samples: &Block, feed: usize, feeds: &[usize], rate: f64) -> isize {
    let length = Stft::fast_length(6.0 * MOST_LAG_SECONDS * rate);
    let stft = Stft::with_hop(length, length / 2);
    let (mut played, mut work) = (vec![Complex32::ZERO; stft.bins()], Default::default());
    let (mut heard, mut best) = (played.clone(), (0.0, 0.0));
    for channel in (0..samples.channels()).filter(|channel| !feeds.contains(channel)) {
        let mut cross =
            vec![Complex32::ZERO; stft.bins().min((4000.0 / rate * length as f64) as usize)];
        for start in (0..stft.frames(samples.frames())).map(|frame| stft.start(frame)) {
            stft.analyse_frame(samples.row(feed), start, &mut played, &mut work);
            stft.analyse_frame(samples.row(channel), start, &mut heard, &mut work);
            for (sum, (played, heard)) in cross.iter_mut().zip(played.iter().zip(&heard)) {
                let product = heard * played.conj();
                *sum += product / (product.norm_sqr().sqrt() + 1e-18);
            }
        }
        let found = peak_delay(&cross, MOST_LAG_SECONDS * rate / length as f64);
        best = if found.1 > best.1 { found } else { best };
    }
    (best.0 * length as f64).round() as isize
}

/// Delays each channel by its own number of frames, or brings it forward.
struct Shift {
    waiting: Vec<Vec<f32>>,
    /// The frames that each channel has yet to lose from its start.
    early: Vec<usize>,
    owed: usize,
}

impl Shift {
    fn new(lags: &[isize]) -> Self {
        Self {
            waiting: lags
                .iter()
                .map(|&lag| vec![0.0; lag.max(0) as usize])
                .collect(),
            early: lags.iter().map(|&lag| (-lag).max(0) as usize).collect(),
            owed: 0,
        }
    }

    fn release(&mut self, output: &mut Block) {
        let frames = self
            .waiting
            .iter()
            .map(Vec::len)
            .fold(self.owed, usize::min);
        output.reshape(self.waiting.len(), frames);
        for (row, waiting) in output.rows_mut().zip(&mut self.waiting) {
            row.copy_from_slice(waiting.drain(..frames).as_slice());
        }
        self.owed -= frames;
    }
}

impl Stream for Shift {
    fn push(&mut self, input: &Block, output: &mut Block) {
        for ((waiting, early), row) in self
            .waiting
            .iter_mut()
            .zip(&mut self.early)
            .zip(input.rows())
        {
            let lost = row.len().min(*early);
            waiting.extend_from_slice(&row[lost..]);
            *early -= lost;
        }
        self.owed += input.frames();
        self.release(output);
    }

    fn finish(&mut self, output: &mut Block) {
        (self.waiting.iter_mut()).for_each(|waiting| waiting.resize(self.owed, 0.0));
        self.release(output);
    }
}
