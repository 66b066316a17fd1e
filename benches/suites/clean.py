"""`ica clean` on real EEG against MNE and ICLabel, and the foetal heartbeat that it uncovers."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import edfio
import mne
import numpy as np
from mne_icalabel import label_components
from scipy.signal import butter, find_peaks, sosfiltfilt
from sklearn.decomposition import FastICA

from harness import Bench, Table, seconds
from judge import eeg as judge
from judge.artefacts import error_left, with_blinks

# The seconds at which the subject of the EEGLAB recording blinks.
OWN_BLINKS = [4.1, 24.9, 42.8, 73.1, 92.1, 135.5, 162.5, 165.9, 168.2, 171.2, 179.5, 183.4, 208.2, 224.0]
SEEDS = range(3)
WARM_SECONDS = 21
# The scores of judge/eeg.py that are shown, and whether the worst case is too.
SCORES = {
    "blink left": False,
    "ERP kept, frontal": False,
    "alpha kept, frontal": False,
    "eye error": False,
    "muscle error": False,
    "change to clean EEG": True,
    "R-locked average": True,
    "Muse ERP, clean trials": False,
    "Muse t, all trials": False,
}

Cleaner = Callable[[Path, Path], object]


def read_edf(path: Path) -> tuple[np.ndarray, list[str], float]:
    signals = edfio.read_edf(path).signals
    return np.array([s.data for s in signals]).T, [s.label for s in signals], signals[0].sampling_frequency


def write_edf(path: Path, values: np.ndarray, names: list[str], rate: float) -> None:
    pairs = zip(values.T, names, strict=True)
    edfio.Edf([edfio.EdfSignal(x, rate, label=name, physical_dimension="uV") for x, name in pairs]).write(path)


def backgrounds(bench: Bench) -> Iterator[tuple[str, np.ndarray, list[str], float]]:
    """Real EEG with no blinks, in whole seconds. The first channel is the one nearest the eyes."""
    eeg, names, rate = read_edf(bench.data / "eeg/eeglab_32ch.edf")
    time = np.arange(len(eeg)) / rate
    eeg = eeg[np.all([abs(time - blink) > 1 for blink in OWN_BLINKS], axis=0)]
    eeg = eeg[: len(eeg) - len(eeg) % int(rate)]
    yield "EEGLAB, 32 channels", eeg, names, rate
    few = [names.index(name) for name in ["FPz", "F3", "Fz", "F4", "C3", "Cz", "Pz", "Oz"]]
    yield "EEGLAB, 8 channels", eeg[:, few], [names[index] for index in few], rate
    quiet = np.load(bench.data / "eeg/meegkit_8ch.npy").T[:15_000]
    yield "MEEGkit, 8 channels", quiet, ["Fp1", "Fp2", "F3", "F4", "C3", "C4", "O1", "O2"], 250


def mne_clean(source: Path, target: Path, like: str) -> None:
    """MNE's steps, with FastICA, its fastest method. It is told that exactly one source is the blinks."""
    with mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
        raw = mne.io.read_raw_edf(source, preload=True)
        filtered = raw.copy().filter(1.0, None)
        ica = mne.preprocessing.ICA(method="fastica", random_state=0).fit(filtered)
        ica.exclude = [int(np.abs(ica.score_sources(filtered, target=like)).argmax())]
        ica.apply(raw).export(target, physical_range="channelwise", overwrite=True)


def blinks(bench: Bench) -> Table:
    columns = ["EEG", "error left: MNE", "ica", "ratio", "ica --whole", "means moved, µV: MNE", "ica"]
    table = Table(f"Known blinks on real EEG: mean error and largest move over {len(SEEDS)} seeds.", columns)
    for title, eeg, names, rate in backgrounds(bench):
        errors, moves = [], []
        for seed in SEEDS:
            recording, truth = with_blinks(seed, eeg, names, rate)
            write_edf(bench.scratch / "in.edf", recording, names, rate)
            mne_clean(bench.scratch / "in.edf", bench.scratch / "mne.edf", names[0])
            bench.ica("clean", "in.edf", "--like", names[0], "-fo", "ours.edf")
            bench.ica("clean", "in.edf", "--like", names[0], "-fo", "whole.edf", "--whole")
            outputs = [read_edf(bench.scratch / f"{name}.edf")[0] for name in ("mne", "ours", "whole")]
            errors.append([error_left(output, recording, truth, rate) for output in outputs])
            moves.append([np.abs((output - recording).mean(0)).max() for output in outputs[:2]])
        peer, ours, whole = np.mean(errors, axis=0)
        moved = (f"{move:.1f}" for move in np.max(moves, axis=0))
        table.add(title, f"{peer:.3f}", f"{ours:.3f}", f"{ours / peer:.2f}", f"{whole:.3f}", *moved)
    return table


def speed(bench: Bench) -> Table:
    title = "From EDF to cleaned EDF: the whole ica process, and MNE once it is imported."
    table = Table(title, ["EEG", "MNE, ms", "ica, ms", "speed-up"])
    for name, eeg, names, rate in backgrounds(bench):
        write_edf(bench.scratch / "in.edf", with_blinks(0, eeg, names, rate)[0], names, rate)
        ours = seconds(partial(bench.ica, "clean", "in.edf", "--like", names[0], "-fo", "ours.edf"))
        peer = seconds(partial(mne_clean, bench.scratch / "in.edf", bench.scratch / "mne.edf", names[0]), 3)
        table.add(name, f"{1000 * peer:.0f}", f"{1000 * ours:.0f}", f"{peer / ours:.1f}")
    return table


def band_pass(signals: np.ndarray, rate: float) -> np.ndarray:
    return sosfiltfilt(butter(4, [3, 100], "bandpass", fs=rate, output="sos"), signals, axis=0)


def best_f1(signals: np.ndarray, beats: np.ndarray, rate: float) -> float:
    """The best F1, within 50 ms, of the peaks of any signal of either sign."""
    scores = []
    for signal in [*signals.T, *-signals.T]:
        peaks = find_peaks(signal, distance=0.3 * rate, height=signal.std())[0]
        hits = sum(np.abs(peaks - beat).min() <= 0.05 * rate for beat in beats)
        scores.append(2 * hits / (len(peaks) + len(beats)))
    return max(scores)


def foetal(bench: Bench) -> Table:
    columns = ["recording", "best channel", "scikit-learn on a band-passed copy", "ica separate", "after clean"]
    table, rows = Table("F1 of the foetal beats in four abdominal leads.", columns), []
    for path in sorted(bench.data.glob("ecg/cinc2013_*.edf")):
        (leads, _, rate), beats = read_edf(path), np.loadtxt(path.with_suffix(".fqrs.txt"))
        with warnings.catch_warnings(action="ignore"):
            found = [band_pass(leads, rate), FastICA(random_state=0).fit_transform(band_pass(leads, rate))]
        bench.ica("clean", path, "--remove", "heart", "-fo", "rest.edf")
        for source in (path, "rest.edf"):
            bench.ica("separate", source, "-fo", "sources.npy")
            found.append(band_pass(np.load(bench.scratch / "sources.npy"), rate))
        rows.append([best_f1(signals, beats, rate) for signals in found])
        table.add(path.stem.removeprefix("cinc2013_"), *(f"{score:.3f}" for score in rows[-1]))
    table.add("mean", *(f"{score:.3f}" for score in np.mean(rows, axis=0)))
    return table


def automatic(bench: Bench, source: Path, target: Path) -> None:
    bench.ica("clean", source, "-fo", target)


def like_the_eyes(bench: Bench, source: Path, target: Path) -> None:
    """`--like` the electrode that shows blinks best, of those that the recording has."""
    names = " ".join(read_edf(source)[1]).lower()
    bench.ica("clean", source, "--like", next(name for name in ("fp1", "fpz", "tp9") if name in names), "-fo", target)


def iclabel(source: Path, target: Path, least: float) -> None:
    """MNE's recipe: extended Picard on an average-referenced copy from 1 to 100 Hz, less the artefacts that ICLabel
    is at `least` so sure of. What that takes out is taken off the recording in its own reference."""
    with mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
        recording = judge.read(source, 0)
        scalp = recording.scalp()
        info = mne.create_info(list(scalp), recording.rate, "eeg")
        values = recording.values[:, list(scalp.values())]
        raw = mne.io.RawArray(values.T * 1e-6, info).set_montage("colin27_1005", match_case=False)
        filtered = raw.copy().filter(1, 100 if recording.rate > 200 else None).set_eeg_reference()
        options = {"ortho": False, "extended": True}
        ica = mne.preprocessing.ICA(len(scalp) - 1, method="picard", fit_params=options, random_state=0).fit(filtered)
        found = label_components(filtered, ica, "iclabel")
        kept = np.isin(found["labels"], ["brain", "other"]) | (found["y_pred_proba"] < least)
        sources = ica.get_sources(raw.copy().set_eeg_reference()).get_data()[~kept]
        # Regression gives each source's pattern in the recording's reference.
        fitted = ica.get_sources(filtered).get_data()
        patterns = np.linalg.lstsq(fitted.T, raw.copy().filter(1, filtered.info["lowpass"] - 1).get_data().T)[0]
        recording.values[:, list(scalp.values())] -= 1e6 * (sources.T - sources.mean(1)) @ patterns[~kept]
        write_edf(target, recording.values, recording.labels, recording.rate)


def judged(bench: Bench, cleaners: dict[str, Cleaner]) -> Table:
    table = Table("Real EEG: the mean of each score, and in brackets the worst case.", ["score", *cleaners])
    cases: dict[tuple[str, str], list[float]] = defaultdict(list)
    for name, cleaner in cleaners.items():
        for score, _, value in judge.scores(bench.data / "cleaning", partial(judge.through, cleaner)):
            cases[name, score.removesuffix(", 19 channels").removesuffix(", 64 channels")].append(value)
    for score, worst in SCORES.items():
        columns = (cases[name, score] for name in cleaners)
        table.add(score, *(f"{np.mean(v):.3f}" + (f" ({max(v):.3f})" if worst else "") for v in columns))
    return table


def live(bench: Bench) -> Table:
    columns = ["recording", "blink left", "frontal ERP kept", "frontal alpha kept"]
    table = Table("`--live`, after its warm-up.", columns)

    def clean(recording: judge.Recording) -> judge.Recording:
        """The last seconds also come first, as the warm-up, and are not scored there."""
        lead = recording.values[-WARM_SECONDS * recording.rate :]
        longer = replace(recording, values=np.vstack([lead, recording.values]))
        cleaned = judge.through(lambda source, target: bench.ica("clean", source, "--live", "-fo", target), longer)
        return replace(recording, values=cleaned.values[len(lead) :])

    for path in sorted(bench.data.glob("cleaning/blinks*.edf")):
        recording = judge.read(path)
        table.add(recording.name, *(f"{value:.2f}" for *_, value in list(judge.real_blinks(recording, clean))[:3]))
    return table


def wandering_hum(recording: judge.Recording, rng: np.random.Generator) -> np.ndarray:
    """About 30 µV at 50 Hz, give or take 0.1 Hz and 30%, with a level and a phase for each electrode."""
    frames, electrodes = len(recording.values), len(recording.scalp())
    knots = np.arange(0, frames + 10 * recording.rate, 10 * recording.rate)
    hertz, level = (np.interp(np.arange(frames), knots, rng.uniform(-1, 1, len(knots))) for _ in range(2))
    phase = 2 * np.pi * np.cumsum(50 + 0.1 * hertz) / recording.rate
    waves = np.sin(phase[:, None] + rng.uniform(0, 1, electrodes)) * rng.uniform(10, 50, electrodes)
    return waves * (1 + 0.3 * level[:, None])


def electrode_noise(recording: judge.Recording, rng: np.random.Generator) -> np.ndarray:
    """Noise at C3 from 1 to 40 Hz, five times as large as the EEG there."""
    added = np.zeros((len(recording.values), len(recording.scalp())))
    noise = judge.band(rng.standard_normal(len(added)), recording.rate, 1, 40)
    added[:, list(recording.scalp()).index("c3")] = noise * 5 * recording.band(1, 40, "c3").std() / noise.std()
    return added


def faults(bench: Bench) -> Table:
    title = "Added faults: how far the cleaned recording is from the one cleaned without them, as a share of the fault."
    table, clean = Table(title, ["recording", "hum", "a noisy C3"]), partial(judge.through, partial(automatic, bench))
    for name in ("clean_Subject04_2", "clean_Subject16_2", "closed_S001R02", "blinks_eeglab"):
        recording, left = judge.read(bench.data / f"cleaning/{name}.edf"), []
        goal = clean(recording)
        # Each is scored where it is: hum in its band, and the noise at its electrode.
        for fault, (low, high, site) in ((wandering_hum, (45, 55, "")), (electrode_noise, (1, 40, "c3"))):
            faulty = recording.plus(fault(recording, np.random.default_rng(0)))
            after, wanted, before, bare = (r.band(low, high, site) for r in (clean(faulty), goal, faulty, recording))
            left.append(np.linalg.norm(after - wanted) / np.linalg.norm(before - bare))
        table.add(name, *(f"{share:.3f}" for share in left))
    return table


def speed_with_labels(bench: Bench) -> Table:
    title = "From EDF to cleaned EDF with no options: the whole ica process, and Picard with ICLabel once imported."
    table = Table(title, ["EEG", "Picard and ICLabel, s", "ica, s", "speed-up"])
    for name in ("clean_Subject02_1", "blinks_eeglab", "blinks_S001R05"):
        files = bench.data / f"cleaning/{name}.edf", bench.scratch / "out.edf"
        ours, peer = seconds(partial(automatic, bench, *files)), seconds(partial(iclabel, *files, 0.8), 1)
        table.add(name, f"{peer:.1f}", f"{ours:.2f}", f"{peer / ours:.0f}")
    return table


def run(bench: Bench) -> Iterator[Table]:
    yield judged(bench, {"ica": partial(automatic, bench), "ica --like": partial(like_the_eyes, bench)})
    yield live(bench)
    yield faults(bench)
    yield blinks(bench)
    yield foetal(bench)
    yield speed(bench)
    yield speed_with_labels(bench)
    yield judged(bench, {"ICLabel over 0.8": partial(iclabel, least=0.8), "top class": partial(iclabel, least=0)})
