//! Things that a user should be told, as data: only `cli` prints, and only it names flags.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Times;
use crate::wording::{counted, list, numbered};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A decision taken for the user, such as a channel left out.
    Note,
    /// A reason to doubt the result.
    Warning,
}

/// Declares [`Finding`] from rows of `severity "code" Variant { facts } => message`.
macro_rules! findings {
    ($($severity:ident $code:literal $name:ident $({ $($fact:ident: $type:ty),+ })?
        => $text:literal $(, $argument:expr)*;)+) => {
        /// A note or a warning about a recording or a fit. Indices count from 0.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(from = "Record", into = "Record")]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "each variant's message explains its fields")]
        pub enum Finding {
            $(#[doc = concat!(stringify!($severity), " `", $code, "`: `", $text, "`")]
            $name $({ $($fact: $type),+ })?,)+
            /// A finding about the recording `name`, one of several.
            Of { name: String, finding: Box<Finding> },
            /// A finding that is already in words, as those of a model's file are.
            Recorded(Record),
        }

        impl Finding {
            /// How much it matters, and its stable name for scripts.
            fn class(&self) -> (Severity, &str) {
                match self {
                    $(Self::$name { .. } => (Severity::$severity, $code),)+
                    Self::Of { finding, .. } => finding.class(),
                    Self::Recorded(record) => (record.severity, &record.code),
                }
            }
        }

        impl fmt::Display for Finding {
            #[allow(unused_variables, reason = "some facts are only for advice")]
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                match self {
                    $(Self::$name $({ $($fact),+ })? => write!(out, $text $(, $argument)*),)+
                    Self::Of { name, finding } => write!(out, "{name}: {finding}"),
                    Self::Recorded(record) => out.write_str(&record.message),
                }
            }
        }
    };
}

findings! {
    // Reading.
    Note "rate_ignored" RateIgnored { stated: f64 }
        => "the file states {stated} Hz, so the given rate is not used";
    Warning "truncated_input" Truncated { read: u64, stated: u64 }
        => "the data is cut short: {read} of the {stated} samples that the header states were read";
    Warning "truncated_input" PartialFrame { read: u64, spare: u64 }
        => "the data is cut short: {spare} bytes after the first {read} samples were left out";
    Warning "inconsistent_header" Overlong { read: u64, stated: u64 }
        => "the header states {stated} samples, but they go on: all {read} were read";
    Warning "inconsistent_header" FrameSize { stated: u64, channels: u64, bits: u64, used: u64 }
        => "the header gives {stated} bytes a frame for {channels} channels of {bits} bits; read \
            as {used} bytes a frame";
    Note "renamed_channels" RenamedChannels { own: Vec<String>, taken_for: Vec<String> }
        => "{} are taken for {}", list(own), list(taken_for);
    Note "skipped_channels" SkippedChannels { channels: Vec<(String, String)> }
        => "not used as signals: {}",
            list(channels.iter().map(|(name, reason)| format!("{name} ({reason})")));
    Note "not_in_montage" NotInMontage { missing: Vec<String> }
        => "the montage has no position for {}", list(missing);
    Note "epochs" Epochs { count: u64, channels: u64, samples: u64 }
        => "read as {count} epochs of {channels} channels and {samples} samples";
    Warning "truncated_input" Unfinished { read: u64 }
        => "the file is cut short: the {read} samples in its whole buffers were read";
    Warning "missing_markers" NoMarkerFile { name: String }
        => "the marker file {name} is not beside the header, so there are no events";
    Note "dropped_values" DroppedValues { classes: Vec<String> }
        => "a copy of this MATLAB 7.3 file has empty arrays for its values of class {}", list(classes);
    Note "not_carried" NotCarried { format: String, lost: Vec<String> }
        => "the .{format} output has no place for {}", list(lost);
    Warning "missing_values" MostlyMissing { worst: String, lacks: u64 }
        => "most rows have missing values. {worst} lacks {lacks} values";
    Note "sampled" Sampled { used: usize, of: u64, blocks: usize }
        => "to keep under the memory limit, the fit uses {used} of {of} samples, in {blocks} \
            blocks spread over the whole recording";
    Note "aligned" Aligned { name: String, start: f64, drift: Option<f64>, rates: Option<[f64; 2]> }
        => "{name} starts {:.3} s {} the first file{}{}", start.abs(),
            if *start < 0.0 { "before" } else { "after" },
            drift.map_or(", and is not resampled".into(), |ppm| format!(", and its clock runs {:.1} ppm {}",
                ppm.abs(), if ppm < 0.0 { "slow" } else { "fast" })),
            rates.map_or(String::new(), |[from, to]| format!("; it goes from {from} Hz to {to} Hz"));
    Note "off_the_timeline" OffTheTimeline { name: String, seconds: f64 }
        => "{seconds:.1} s of {name} lie before or after the first file, and are left out";
    Note "unrelated" Unrelated { name: String, other: String }
        => "no sound was found that {name} shares with {other}. They have one length, so they are \
            taken to start together";

    // Screening.
    Note "not_running" NotRunning { at: Times }
        => "not every recorder runs at {at}, which stays out of the fit";
    Note "muted_microphone" Muted { name: String, at: Times }
        => "{name} is muted or at its limit at {at}, which stays out of the fit";
    Note "flat_channels" FlatChannels { names: Vec<String> }
        => "flat, and left out of the fit: {}", list(names);
    Warning "dead_channels" DeadChannels { names: Vec<String> }
        => "stuck for most of the recording, and left out of the fit: {}", list(names);
    Note "dependent_channels" LowRank { rank: usize, names: Vec<String> }
        => "the {} channels have rank {rank}. Copies or combinations of earlier ones: {}",
            rank + names.len(), list(names);
    Note "dead_microphone" DeadMicrophone { name: String }
        => "{name} is silent or adds only hiss, and stays out of the fit";
    Note "copied_microphone" CopiedMicrophone { name: String }
        => "{name} only repeats earlier channels, and stays out of the fit";
    Note "missing_values" MissingValues { rows: u64, of: u64, at: Times }
        => "{rows} of {of} rows have missing values, and stay out of the fit, at {at}";
    Note "dropouts" Dropouts { at: Times }
        => "all channels are zero or frozen at {at}, which stays out of the fit";
    Warning "stuck_channel" Stuck { name: String, at: Times }
        => "{name} is dead or at its limit at {at}. That stays out of the fit, and the sources do \
            not hold there";
    Note "glitches" Glitches { frames: Vec<u64>, at: Times }
        => "{} left out of the fit, at {} (counting from 0){}",
            match frames.len() { 1 => "1 glitch was".into(), n => format!("{n} glitches were") },
            numbered("sample", frames.iter().copied()),
            if at.in_seconds { format!(", or {at}") } else { String::new() };
    Note "marked_bad" MarkedBad { at: Times }
        => "the file marks {at} as bad, which stays out of the fit";
    Note "skipped_spans" Skipped { at: Times } => "skipped in the fit: {at}";
    Note "silence" Silence { at: Times }
        => "no source is active at {at}, which counts only as noise in the fit";
    Note "segments" Segments { count: usize, at: Times }
        => "the recording breaks at {at}: the fit centres and filters each of the {count} segments \
            on its own";
    Note "highpass" Highpassed { cutoff: f64, sample_rate: Option<f64>, drift: bool }
        => "{}the fit used a copy high-passed at {}; the outputs are not filtered",
            if *drift { "the channels drift, so " } else { "" },
            match sample_rate {
                Some(rate) => format!("{} Hz", (cutoff * rate * 1e4).round() / 1e4),
                None => format!("1/{:.0} of the sample rate", cutoff.recip()),
            };

    // Fitting.
    Note "method" ChoseSparse => "auto chose sparse, because there are more sources than channels";
    Note "method" ChoseRoom => "auto chose room, because the channels differ by delays or echoes";
    Note "method" ChoseEntropy
        => "auto chose entropy, the most accurate for channels that mix without delay";
        Note "wide" Wide { channels: usize, frames: usize }
        => "{frames} samples of {channels} channels were fitted in their strongest components";
    Note "tracked" Moved { at: Times, stretches: usize }
        => "the sources are followed through {stretches} stretches, with moves at {at}";
    Warning "other_recording" OtherRecording { tracked: u64 }
        => "the model follows the moves in another recording, of {tracked} samples, and makes \
            them at the same times here";
    Note "warm_up" WarmUp { frames: u64, sample_rate: Option<f64> }
        => "the first {} passed unchanged, until the first fit took over", match sample_rate {
            Some(rate) => format!("{:.1} s", *frames as f64 / rate),
            None => format!("{frames} samples"),
        };
    Warning "never_fitted" NeverFitted { reason: String }
        => "no fit took over, so the channels passed unchanged: {reason}";
    Note "counted" Counted { sources: usize } => "counted {}", counted(sources, "source");
    Note "source_count" AboveNoise { sources: usize, rank: usize }
        => "{sources} of the {rank} dimensions stand out from noise as sources";
    Note "source_count" Heard { sources: usize, microphones: usize }
        => "{microphones} microphones hear {}", counted(sources, "source");
    Note "close_microphones" CloseMicrophones { sources: usize }
        => "{sources} microphones have a talker of their own, so the sources are in their order";
    Note "unowned_microphone" Unowned { name: String }
        => "nobody is close to {name}, so it has no source, and is left as it is";
    Note "latency" Latency { seconds: f64 }
        => "the filters are {:.0} ms long, so a live stream lags by that much", 1000.0 * seconds;
    Note "noise" Noise { levels: Vec<(String, f64, f64)> }
        => "noise, as a standard deviation and against its channel: {}",
            list(levels.iter().map(|(name, level, db)| format!("{name} {level:.2e} ({db:.0} dB)")));
    Note "activity" Activity { shares: Vec<f64> } => "the sources are active {} of the time",
        list(shares.iter().map(|share| format!("{:.1}%", 100.0 * share)));
    Note "clusters" NoClusters
        => "spectral clustering did not find two opposite clusters for each source, so frames \
            went to the nearest curve of the likelihood model";
    Note "undistorted" Undistorted => "the sensors show no distortion, so the model has no curves";
    Note "nothing_mixed" NothingMixed
        => "the channels were independent already, so each source is one of them. If they record \
            the same scene, check that they start at the same instant";
    Note "headroom" Headroom { decibels: f64 }
        => "all sources are turned down by {decibels:.1} dB so that none clips";
    Warning "same_spectrum" SameSpectrum { sources: Vec<usize> }
        => "{} have much the same spectrum, so sobi may have left them mixed", named(sources);
    Warning "gaussian" Gaussian { sources: Vec<usize>, spectra_differ: bool }
        => "{} cannot be told from Gaussian, so any blend of them fits as well", named(sources);
    Warning "dependent" Dependent { sources: Vec<usize>, nats: f64 }
        => "{} still depend on one another (by up to {nats:.2} nats): they may be parts of one \
            source, or the channels hold more sources than this, or are not mixed linearly",
            named(sources);
    Warning "not_converged" Unsettled { sources: Vec<usize>, iterations: usize, hopeless: bool }
        => "{} had not converged after iteration {iterations}{}", named(sources),
            if *hopeless { "; nothing in the data holds them in place" } else { "" };
    Warning "not_converged" NotConverged => "the fit had not converged when it was stopped";
    Warning "too_few_samples" FewSamples
        { sources: Vec<usize>, frames: usize, fitted: usize, needed: usize }
        => "{frames} samples are too few to trust: {fitted} sources need about {needed}";
        Warning "poorly_separated" PoorlySeparated { sources: Vec<usize>, decibels: f64 }
        => "the data decide {} to under {decibels} dB; a longer recording would do better",
            named(sources);
    Warning "more_sources" SharedSound { fitted: usize }
        => "some sound is left in several sources: there seem to be more than {fitted} sounds, or \
            loud noise";
    Warning "more_sources" MoreFactors { fitted: usize, most: usize }
        => "the channels share more sources than the {fitted} fitted, and the rest will leak in";
    Warning "more_sources" MoreLines { fitted: usize, found: usize, may_distort: bool }
        => "there seem to be {found} sources, and the other {} will leak into these",
            found - fitted;
    Warning "distorted" Distorted { sources: usize, lines: usize }
        => "the sensors seem to distort, which makes {sources} sources look like {lines}";
    Warning "not_sparse" Crowded { active: f64, channels: usize }
        => "the sources are hardly sparse enough: {active:.1} are active at once on average, so \
            {channels} channels can part them only in part; record more channels";
    Warning "overlapping" Overlapping { microphones: usize }
        => "the sources still overlap, so they are only partly separated. There may be more sounds \
            than {microphones} microphones can part, or too much echo; use more microphones, or \
            closer ones";

    // Cleaning.
    Note "bleed" BleedRemoved { names: Vec<String> }
        => "the other talkers' bleed is taken out of {}", list(names);
    Note "bleed" FeedRemoved { feeds: Vec<(String, f64)> }
        => "the other channels lose their bleed from {}",
            list(feeds.iter().map(|(name, lag)| format!("{name} (lag {:.0} ms)", 1000.0 * lag)));
    Warning "no_source_follows" NoSourceFollows
        { channel: String, closest: usize, correlation: f64, kurtosis: f64, brain: bool }
        => "no source follows {channel} as an artefact would, so none is removed for it. The \
            closest is source {} (correlation {correlation:.2}, kurtosis {kurtosis:.1}){}",
            closest + 1, if *brain { ", which looks like brain" } else { "" };
    Warning "no_heartbeat" NoHeartbeat { channel: Option<String> }
        => "no heartbeat shows in {}, so none is removed",
            channel.as_deref().unwrap_or("any source or ECG lead");
    Warning "rows_not_cleaned" RowsNotCleaned { rows: u64 }
        => "left as they were, since a missing value hides the sources there: {}",
            counted(rows, "row");

    // Writing.
    Note "removed_outputs" RemovedOutputs { files: Vec<String> }
        => "removed the earlier run's {}", files.join(", ");
    Note "missing_sources" MissingSources { rows: u64 }
        => "the sources are missing where an input value is: {}", counted(rows, "row");
    Note "channels_not_written" OnlySignals { format: String, lost: Vec<String> }
        => "{format} holds only signals, so the output lacks {}", list(lost);
    Note "channels_not_written" OnlyNumbers { lost: Vec<String> }
        => "EDF signals are numbers, so the output lacks {}", list(lost);
    Note "shortened_names" ShortenedNames { names: Vec<(String, String)> }
        => "EDF labels have 16 characters, so it has {}",
            list(names.iter().map(|(name, label)| format!("{name} as {label}")));
    Note "widened_range" WidenedRange { labels: Vec<String> }
        => "so that nothing clips, the header gives a wider range to {}", labels.join(", ");
    Warning "coarse_output" FewSteps { channel: String, steps: u64 }
        => "the range of {channel} holds its glitches, which leaves its signal {steps} steps. NPY \
            and tables keep every digit";
    Warning "clipped_output" ClippedToRange { samples: u64 }
        => "{samples} samples were clipped to the range in the EDF header: they are \
            far louder than what the model was fitted on. NPY and tables hold them";
    Warning "missing_as_zero" MissingAsZero { samples: u64 }
        => "EDF cannot mark a sample as missing, so {samples} are zero, or mid-range where zero is \
            out of range. NPY and tables can";
    Note "padded_output" Padded { samples: u64 }
        => "the last EDF record is filled up with {samples} samples of zero";
    Note "written_as_floats" WrittenAsFloats { bits: usize }
        => "the input's sample type cannot hold the cleaned values, so they are {bits}-bit floats";
    Warning "past_full_scale" PastFullScale { clipped: bool }
        => "some samples of the sources pass full scale: {}", if *clipped { "they were clipped" }
            else { "the floats keep their values, but players will clip them" };
    Note "past_full_scale" PastUnity
        => "the sources pass ±1: the floats keep their values, but players will clip them";
    Note "missing_as_silence" MissingAsSilence
        => "audio cannot mark missing values, so those rows are written as silence";
}

fn named(sources: &[usize]) -> String {
    numbered("source", sources.iter().map(|source| source + 1))
}

/// A finding as JSON holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// How much it matters.
    pub severity: Severity,
    /// A stable name in snake case, for scripts.
    pub code: String,
    /// What happened, in English.
    pub message: String,
    /// The sources in doubt, counted from 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<usize>,
    /// The frames concerned, in order and counted from 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<u64>,
}

impl From<Record> for Finding {
    fn from(record: Record) -> Self {
        Self::Recorded(record)
    }
}

impl From<Finding> for Record {
    fn from(finding: Finding) -> Self {
        Self {
            severity: finding.severity(),
            code: finding.code().to_owned(),
            message: finding.to_string(),
            sources: finding.doubted().iter().map(|index| index + 1).collect(),
            frames: finding.frames().to_vec(),
        }
    }
}

impl Finding {
    /// How much it matters.
    pub fn severity(&self) -> Severity {
        self.class().0
    }

    /// A stable name in snake case, which a model's file keeps.
    pub fn code(&self) -> &str {
        self.class().1
    }

    /// The indices of the sources that it casts doubt on.
    pub fn doubted(&self) -> Vec<usize> {
        match self {
            Self::SameSpectrum { sources }
            | Self::PoorlySeparated { sources, .. }
            | Self::Gaussian { sources, .. }
            | Self::Dependent { sources, .. }
            | Self::Unsettled { sources, .. }
            | Self::FewSamples { sources, .. } => sources.clone(),
            Self::Of { finding, .. } => finding.doubted(),
            Self::Recorded(Record { sources, .. }) => {
                sources.iter().filter_map(|n| n.checked_sub(1)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn frames(&self) -> &[u64] {
        match self {
            Self::Glitches { frames, .. } | Self::Recorded(Record { frames, .. }) => frames,
            _ => &[],
        }
    }

    /// A note in the words of whoever presents it.
    pub(crate) fn note(code: &str, message: impl Into<String>) -> Self {
        Self::Recorded(Record {
            severity: Severity::Note,
            code: code.to_owned(),
            message: message.into(),
            sources: Vec::new(),
            frames: Vec::new(),
        })
    }

    /// The same finding, with the name of the recording that it concerns.
    pub(crate) fn of(self, name: &str) -> Self {
        let (name, finding) = (name.to_owned(), Box::new(self));
        Self::Of { name, finding }
    }
}
