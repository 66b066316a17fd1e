//! What to do about the library's errors and findings, in terms of flags and subcommands.

use std::error::Error;

use crate::methods::{FitError, OptionError, Setting};
use crate::model::Model;
use crate::recording::{Finding, Record};

/// `finding` in words, with its remedy.
pub fn advised(finding: &Finding) -> Record {
    let mut record = Record::from(finding.clone());
    record.message += &remedy(finding);
    record
}

/// Adds the remedies to `model`'s findings, for its file and its report.
pub fn advise(model: &mut Model) {
    for finding in model.notes.iter_mut().chain(&mut model.warnings) {
        *finding = advised(finding).into();
    }
}

/// `error` and its causes in words, with their remedies.
pub fn explained(error: &anyhow::Error) -> String {
    let explain = |cause: &(dyn Error + 'static)| match (option_error(cause), cause.downcast_ref())
    {
        (Some(error), _) => misuse(error),
        (_, Some(error)) => format!("{error}{}", way_out(error)),
        _ => cause.to_string(),
    };
    Vec::from_iter(error.chain().map(explain)).join(": ")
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
        Sampled { .. } => "; --max-memory sets the limit",
        Counted { .. } => "; --sources sets another number",
        Heard { .. } => "; --sources sets another count",
        Latency { .. } => " in `ica transform`",
        SameSpectrum { .. } => "; try the default method",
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
        PastFullScale { clipped: true } => ". Leave out --bits to write floats, which keep them",
        _ => "",
    }
    .to_owned()
}

fn way_out(error: &FitError) -> String {
    use FitError::*;
    match error {
        AloneAtRate { .. } => ". `ica inspect` shows each channel's",
        TooManyChannels { .. } => "; pick some with --channels",
        LiveChannels { .. } => "; pick others with --channels, or use another --method",
        TooFewSamples { .. } => "; record for longer, or pick fewer --channels",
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
        NotAdditive => {
            ". Fit a model without sensor curves, or write the sources with `ica separate`"
        }
        _ => "",
    }
    .to_owned()
}

/// `error`, with each option called by its flag.
fn misuse(error: &OptionError) -> String {
    error.worded(|setting| match setting {
        Setting::Sources => "--sources",
        Setting::PostNonlinear => "--post-nonlinear",
        Setting::Deflation => "--approach deflation",
        Setting::Nonlinearity => "--nonlinearity",
        Setting::Highpass => "--highpass",
        Setting::Skip => "--skip",
        Setting::MaxIterations => "--max-iter",
        Setting::Tolerance => "--tolerance",
    })
}
