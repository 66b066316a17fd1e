//! Why no model could be fitted.

use super::OptionError;
use crate::recording::ReadError;
use crate::wording::{counted, list};

/// Why no model could be fitted, or a model cannot do as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it")]
pub enum FitError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Options(#[from] OptionError),
    #[error(
        "it has one channel, and separating needs at least two; give a multichannel recording, \
         or several mono files"
    )]
    OneChannel,
    #[error(
        "{channel} is the only channel at its sample rate, and separating needs two at the same rate"
    )]
    AloneAtRate { channel: String },
    #[error("it has {channels} channels, and a fit takes at most {most}")]
    TooManyChannels { channels: usize, most: usize },
    #[error(
        "this method takes {least} to {most} channels that vary and differ, and there are {live}"
    )]
    LiveChannels {
        live: usize,
        least: usize,
        most: usize,
    },
    #[error("too few samples: it has {frames}, and {channels} channels need at least {needed}")]
    TooFewSamples {
        frames: usize,
        channels: usize,
        needed: usize,
    },
    #[error(
        "this method needs at least {needed} samples of each channel, and there are {frames}: \
         use a longer recording"
    )]
    TooShort { frames: usize, needed: usize },
    #[error("{}, so there is nothing to separate; it takes two channels that differ", match live {
        0 => "every channel is flat".to_owned(),
        1 => format!("only one channel varies (flat: {})", list(flat)),
        _ => "the channels are all copies of one signal".to_owned(),
    })]
    NothingToSeparate { live: usize, flat: Vec<String> },
    #[error(
        "there is nothing to separate: {}. Record with two or more microphones in different places",
        faults.join(" and ")
    )]
    OneMicrophone { faults: Vec<String> },
    #[error("{needed_by} needs the sample rate, which the recording does not give")]
    NoSampleRate { needed_by: &'static str },
    #[error("the high-pass cutoff must be under half the sample rate, {nyquist} Hz")]
    CutoffTooHigh { nyquist: f64 },
    #[error("{asked} sources were asked for, but the channels have rank {rank}")]
    AboveRank { asked: usize, rank: usize },
    #[error("jade takes at most {most} sources, and there are {sources}")]
    TooManyForJade { sources: usize, most: usize },
    #[error("this fit needs about {} MiB of memory, and the limit is {} MiB", needed.div_ceil(1 << 20), allowed >> 20)]
    Memory { needed: u64, allowed: u64 },
    #[error(
        "there is nothing to separate: every direction is Gaussian noise with the same spectrum"
    )]
    OnlyNoise,
    #[error("two outputs became the same signal")]
    Collapsed { post_nonlinear: bool },
    #[error("the {method} fit broke down on this recording")]
    BrokeDown { method: String },
    #[error("a post-nonlinear fit takes as many sources as channels, here {channels}")]
    NotSquare { channels: usize },
    #[error("the room method takes 2 to {most} microphones, not {channels}")]
    MicrophoneCount { channels: usize, most: usize },
    #[error(
        "the room method needs at least {needed} samples at this rate, not {frames}. Record for longer"
    )]
    TooShortForRoom { frames: usize, needed: usize },
    #[error(
        "{microphones} microphones in a room can part at most {microphones} sources, not {asked}"
    )]
    AboveMicrophones { asked: usize, microphones: usize },
    #[error(
        "{asked} sources were asked for, but {channels} channels can tell at most {most} from noise of unknown levels"
    )]
    AboveFactors {
        asked: usize,
        channels: usize,
        most: usize,
    },
    #[error("the channels have nothing in common, so no source stands out of their noise")]
    NothingInCommon,
    #[error("{asked} sources were asked for, but only {found} can be identified above the noise")]
    UnderNoise { asked: usize, found: usize },
    #[error(
        "{asked} sources were asked for, but only {found} can be identified: any others are too \
         weak, never active alone, or mixed in the same proportions as these"
    )]
    Unidentified { asked: usize, found: usize },
    #[error(
        "the channels differ by delays or echoes, and such sound can be parted into no more \
         sources than microphones"
    )]
    Convolutive,
    #[error(
        "the sources are not sparse enough: this method needs each to be active alone for some of the time"
    )]
    NotSparse,
    #[error("sparse separation handles at most {most} sources")]
    TooManyForSparse { most: usize },
    #[error(
        "the model's sensors distort, so its sources do not add up to the channels and cannot be \
         subtracted"
    )]
    NotAdditive,
    #[error("the model follows sources that move, and cleaning takes one that holds throughout")]
    TrackedModel,
    #[error("its sources cannot be tracked, because {0}")]
    CannotTrack(&'static str),
    #[error("a live run cannot take {0}")]
    NotLive(&'static str),
    #[error("there is no source {}: the model has {}", index.saturating_add(1), counted(count, "source"))]
    NoSuchSource { index: usize, count: usize },
    #[error(
        "its sources cannot be labelled, which takes EEG from four or more electrodes whose places \
         are known, at 50 Hz or more"
    )]
    NothingToRecognise,
    #[error("the microphones do not have a talker each, so nothing in them counts as bleed")]
    NoCloseMicrophones,
    #[error("the channels to follow are silent, or all the others are")]
    SilentFeed,
    #[error("every sample is skipped, marked as bad or missing, so nothing is left to fit")]
    NothingValid,
    #[error("it has no sample in which every channel of the model has a value")]
    NoCompleteFrame,
}
