//! What to do about the library's errors and findings, in terms of flags and subcommands.

use std::error::Error;
use std::mem::take;

use crate::methods::{FitError, OptionError, Setting};
use crate::model::{Model, ModelError};
use crate::recording::{Finding, Record, Remedy};

/// `finding` in words, with its remedy.
pub fn advised(finding: &Finding) -> Record {
    let mut record = Record::from(finding.clone());
    record.message += &remedy(finding);
    record
}

/// Adds `more` findings to `model`, and gives all their remedies, for its file and its report.
pub fn advise(model: &mut Model, more: Vec<Finding>) {
    let all = [take(&mut model.notes), take(&mut model.warnings), more].concat();
    model.add_findings(all.iter().map(|finding| advised(finding).into()));
}

/// `error` and its causes in words, with their remedies.
pub fn explained(error: &anyhow::Error) -> String {
    let mut text = String::new();
    for cause in error.chain() {
        if let Some(&remedy) = cause.downcast_ref() {
            text += flags(remedy);
            continue;
        }
        text += if text.is_empty() { "" } else { ": " };
        text += &match (
            option_error(cause),
            cause.downcast_ref(),
            cause.downcast_ref(),
        ) {
            (Some(error), ..) => misuse(error),
            (_, Some(error), _) => format!("{error}{}", way_out(error)),
            (.., Some(ModelError::NotAModel)) => {
                format!("{cause}. `ica fit RECORDING -o MODEL.json` makes one")
            }
            (.., Some(ModelError::Damaged(_))) => format!("{cause} with `ica fit`"),
            _ => cause.to_string(),
        };
    }
    text
}

/// The fault in the options that `error` is, if it is one.
pub fn option_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a OptionError> {
    match error.downcast_ref() {
        Some(FitError::Options(error)) => Some(error),
        _ => error.downcast_ref(),
    }
}

fn remedy(finding: &Finding) -> String {
    use Finding::*;
    match finding {
        Of { finding, .. } => return remedy(finding),
        RateIgnored { .. } => "; leave out --rate",
        MostlyMissing { .. } => "; --channels can leave it out",
        OffTheTimeline { .. } => "; name it first to keep them",
        Sampled { .. } => "; --max-memory sets the limit",
        Moved { .. } => "; --track off fits one model",
        OtherRecording { .. } => ". Fit this one, or fit with --track off",
        Counted { .. } => "; --sources sets another number",
        Heard { .. } => "; --sources sets another count",
        Latency { .. } => " in `ica transform`",
        SameSpectrum { .. } => "; try the default method",
        Wide { channels, frames } if frames < channels => {
            "; if each row is a channel, use --transpose"
        }
        Gaussian { spectra_differ, .. } => match spectra_differ {
            true => "; their spectra differ, so try --method sobi",
            false => "; if they are noise, --sources auto drops them",
        },
        Unsettled { hopeless, .. } if !hopeless => "; raise --max-iter",
        NotConverged => "; raise --max-iter",
        FewSamples { .. } => "; record for longer, or ask for fewer --sources",
        SharedSound { .. } => ". For more sounds than channels, try --method sparse",
        MoreFactors { fitted, most } if fitted == most => {
            "; these channels can identify no more above noise, so try --method entropy"
        }
        MoreLines { may_distort, .. } if *may_distort => {
            "; try --sources auto, or --post-nonlinear if the sensors distort"
        }
        MoreFactors { .. } | MoreLines { .. } => "; try --sources auto",
        Distorted { .. } => "; add --post-nonlinear",
        NoSourceFollows { closest, .. } => {
            return format!("; --remove {} takes it anyway", closest + 1);
        }
        PastFullScale { clipped: true } => {
            ". Leave out --bits to write floats in WAV, which keep them"
        }
        _ => "",
    }
    .to_owned()
}

fn way_out(error: &FitError) -> String {
    use FitError::*;
    match error {
        AloneAtRate { .. } => ". `ica inspect` shows each channel's",
        TooManyChannels { .. } => "; pick some with --channels, or ask for a few --sources. If each row is a channel, use --transpose",
        LiveChannels { .. } => "; pick others with --channels, or use another --method",
        TooFewSamples { frames, channels, .. } if frames < channels => ". If each row is a channel, use --transpose; if not, ask for a few --sources",
TooFewSamples { .. } => "; record for longer, or ask for fewer --sources or --channels",
OnlyNoise => "; record the sources more strongly, or for longer",
        NoSampleRate { .. } => "; add --rate HZ",
        CutoffTooHigh { .. } => "; lower --highpass",
        AboveRank { rank, .. } => {
            return format!("; ask for at most {rank}, or try --method sparse");
        }
        TooManyForJade { most, .. } => {
            return format!("; add --sources {most} or use the default method");
        }
        Collapsed { post_nonlinear } if *post_nonlinear => "; pick fewer --channels",
        Collapsed { .. } | TooManyForSparse { .. } => "; ask for fewer --sources",
        Memory { needed, .. } => {
            let mebibytes = needed.div_ceil(1 << 20);
            return format!("; add --max-memory {mebibytes}M, or pick fewer --channels");
        }
        BrokeDown { .. } => "; try another --method or fewer --sources",
        NotSquare { .. } => {
            "; leave out --sources, pick fewer --channels, or use --method sparse if the sources \
             are sparse"
        }
        MicrophoneCount { .. } => ". --channels picks among them",
        AboveMicrophones { .. } => ". Lower --sources, or record with more microphones",
        AboveFactors { .. } => "; ask for fewer, or use --method entropy",
        NothingInCommon => "; use --method entropy if they are not noisy",
        UnderNoise { found, .. } | Unidentified { found, .. } => {
            return format!("; ask for {found}, or use --sources auto");
        }
        Convolutive => "; use --method room, or record with more microphones",
        NotSparse => {
            "; ask for no more --sources than there are channels, with --method entropy, or record \
             more channels"
        }
        NoCloseMicrophones => ". Give --like CHANNEL, --remove LIST or --keep LIST",
        NothingToRecognise => ". For EEG, give the places with --montage. Otherwise choose sources with --like CHANNEL, --remove NUMBERS or --keep NUMBERS, or give --remove heart or --remove line",
        NotLive(_) => "; leave that out, or leave out --live",
        CannotTrack(_) => "; leave out --track on",
        TrackedModel => ". Fit one with --track off, or write the sources with `ica separate`",
        NotAdditive => {
            ". Fit a model without sensor curves, or write the sources with `ica separate`"
        }
        _ => "",
    }
    .to_owned()
}

fn flags(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::Transpose => ". If each row is a channel, use --transpose",
        Remedy::DoNotTranspose => ". If each column is a channel, leave out --transpose",
        Remedy::Replace => ". Add --force to replace it, or choose another name",
        Remedy::StateRate => ". Add --rate HZ",
        Remedy::StateDecimal => {
            ". Name the decimal mark with --decimal point or --decimal comma: the other mark \
             then groups thousands"
        }
        Remedy::LeaveChannelOut => ". Repair it, or leave the channel out with --channels",
        Remedy::SelectChannels => ". Choose the right ones, in order, with --channels",
        Remedy::Inspect => ". `ica inspect` shows how the channels are read and numbered",
        Remedy::WriteFloats => ". Leave out --bits to write floats, in WAV",
    }
}

/// `error`, with each option called by its flag.
fn misuse(error: &OptionError) -> String {
    error.worded(|setting| match setting {
        Setting::Sources => "--sources",
        Setting::PostNonlinear => "--post-nonlinear",
        Setting::Dereverb => "--dereverb",
        Setting::Deflation => "--approach deflation",
        Setting::Nonlinearity => "--nonlinearity",
        Setting::Highpass => "--highpass",
        Setting::Skip => "--skip",
        Setting::Track => "--track on",
        Setting::MaxIterations => "--max-iter",
        Setting::Tolerance => "--tolerance",
    })
}
