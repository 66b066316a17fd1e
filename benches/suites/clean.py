"""`ica clean` against MNE on known blinks, and the foetal heartbeat that `ica separate` finds."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import edfio
import mne
import numpy as np
from scipy.signal import butter, find_peaks, sosfiltfilt
from sklearn.decomposition import FastICA

from harness import Bench, Table, seconds
from judge.artefacts import error_left, with_blinks

# The seconds at which the subject of the EEGLAB recording blinks.
OWN_BLINKS = [4.1, 24.9, 42.8, 73.1, 92.1, 135.5, 162.5, 165.9, 168.2, 171.2, 179.5, 183.4, 208.2, 224.0]
SEEDS = range(3)
# A fit that looks at the QRS complexes alone.
SHARP = ["--method", "fastica", "--highpass", "8"]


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
    columns = ["recording", "best channel", "scikit-learn on a band-passed copy", "ica separate", " ".join(SHARP)]
    table = Table("F1 of the foetal beats in four abdominal leads.", columns)
    for name in ("a04", "a12"):
        path = bench.data / f"ecg/cinc2013_{name}.edf"
        (leads, _, rate), beats = read_edf(path), np.loadtxt(path.with_suffix(".fqrs.txt"))
        peer = FastICA(random_state=0).fit_transform(band_pass(leads, rate))
        found = [band_pass(leads, rate), peer]
        for options in ([], SHARP):
            bench.ica("separate", path, "-fo", "sources.npy", *options)
            found.append(band_pass(np.load(bench.scratch / "sources.npy"), rate))
        table.add(name, *(f"{best_f1(signals, beats, rate):.3f}" for signals in found))
    return table


def run(bench: Bench) -> Iterator[Table]:
    yield blinks(bench)
    yield foetal(bench)
    yield speed(bench)
