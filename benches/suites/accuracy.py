"""How well each linear method separates, beside scikit-learn, Picard and RADICAL."""

import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import mlpack
import mne
import numpy as np
import soundfile as sf
from picard import picard
from scipy.signal import lfilter
from sklearn.decomposition import FastICA

from harness import Bench, Table, seconds
from judge.artefacts import highpass
from judge.linear import mixed, multimodal, suite
from judge.scores import amari, mutual_information_reduction, si_sdr

Separator = Callable[[np.ndarray], np.ndarray]
Generator = Callable[[int, int, int], tuple[np.ndarray, np.ndarray]]

METHODS = ["entropy", "fastica", "infomax", "jade", "sobi"]
# A fit that leaves any source under this SI-SDR has settled on a mixture.
SPURIOUS_DB = 10.0


def scikit_learn(mixtures: np.ndarray) -> np.ndarray:
    return FastICA(random_state=0).fit_transform(mixtures)


def with_picard(mixtures: np.ndarray, seed: int = 0, **settings: object) -> np.ndarray:
    return picard(mixtures.T, random_state=seed, **settings)[2].T


def radical(mixtures: np.ndarray) -> np.ndarray:
    return mlpack.radical(input_=np.array(mixtures), seed=1)["output_ic"]


def contenders(bench: Bench) -> dict[str, Separator]:
    def ours(method: str) -> Separator:
        return lambda mixtures: bench.separate(mixtures, "--method", method)

    return {"scikit-learn": scikit_learn, "Picard": with_picard} | {method: ours(method) for method in METHODS}


def coloured(seed: int, channels: int, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian sources that differ only in their spectra."""
    rng = np.random.default_rng(seed)
    poles = np.linspace(-0.6, 0.9, channels)
    return mixed(rng, [lfilter([1], [1, -pole], rng.standard_normal(samples)) for pole in poles])


def synthetic(bench: Bench) -> Table:
    separators = contenders(bench)
    title = "Mean Amari error x 100 (fits that left a source under 10 dB). RADICAL runs on the first seeds only."
    table = Table(title, ["problem", "seeds", *separators, "scikit-learn / entropy", "RADICAL, entropy (seeds)"])
    problems: list[tuple[Generator, int, int, int, int]] = [
        (suite, 2, 1_000, 200, 60),
        (suite, 4, 4_000, 60, 0),
        (suite, 8, 20_000, 20, 0),
        (multimodal, 2, 2_000, 500, 20),
        (multimodal, 5, 5_000, 100, 0),
        (coloured, 4, 20_000, 5, 0),
    ]
    for generator, channels, samples, seeds, radical_seeds in problems:
        cases = [generator(seed, channels, samples) for seed in range(seeds)]
        errors, cells = {}, []
        for name, separate in separators.items():
            fits = [(separate(mixtures), sources) for mixtures, sources in cases]
            errors[name] = [amari(*fit) for fit in fits]
            cells.append(f"{np.mean(errors[name]):.2f} ({sum(si_sdr(*fit).min() < SPURIOUS_DB for fit in fits)})")
        ratio = np.mean(errors["scikit-learn"]) / np.mean(errors["entropy"])
        against = ""
        if radical_seeds:
            theirs = np.mean([amari(radical(mixtures), sources) for mixtures, sources in cases[:radical_seeds]])
            against = f"{theirs:.2f}, {np.mean(errors['entropy'][:radical_seeds]):.2f} ({radical_seeds})"
        table.add(f"{generator.__name__} {channels} x {samples:,}", seeds, *cells, f"**{ratio:.1f}**", against)
    return table


def speech(bench: Bench) -> Table:
    clips = [sf.read(path)[0] for path in sorted((bench.data / "speech").glob("*.wav"))]
    separators = contenders(bench)
    table = Table("Real speech and music, mixed at random: mean SI-SDR in dB over 10 draws.", ["sources", *separators])
    for count in (2, 4, 8):
        cases = []
        for seed in range(10):
            rng = np.random.default_rng(seed)
            chosen = [clips[index] for index in rng.choice(len(clips), count, replace=False)]
            cases.append(mixed(rng, [clip[: min(map(len, chosen))] for clip in chosen]))
        scores = (statistics.mean(si_sdr(run(x), s).mean() for x, s in cases) for run in separators.values())
        table.add(count, *(f"{score:.1f}" for score in scores))
    return table


def eeg(bench: Bench) -> Table:
    columns = ["recording", "method", "nats removed", "seconds", "speed-up", "median match with Picard, extended"]
    table = Table("Real EEG, high-passed at 1 Hz. Picard runs with ortho=False; ica is the whole process.", columns)
    for name in ("eeglab_32ch.edf", "eegmmidb_S088R10.edf"):
        raw = mne.io.read_raw_edf(bench.data / "eeg" / name, verbose="error")
        mixtures = np.ascontiguousarray(highpass(raw.get_data().T * 1e6, raw.info["sfreq"]))
        label, peers = f"{mixtures.shape[1]} x {len(mixtures):,}", {}
        for extended in (False, True):
            started = time.perf_counter()
            sources = with_picard(mixtures, ortho=False, extended=extended)
            peers[extended] = (time.perf_counter() - started, sources)
            removed = mutual_information_reduction(sources, mixtures)
            table.add(label, "Picard" + ", extended" * extended, f"{removed:.3f}", f"{peers[extended][0]:.2f}", "", "")
        again = with_picard(mixtures, 1, ortho=False, extended=True)
        removed, match = mutual_information_reduction(again, mixtures), np.median(si_sdr(again, peers[True][1]))
        table.add(label, "Picard, extended, next seed", f"{removed:.3f}", "", "", f"{match:.0f} dB")
        # OpenBLAS's threads spin for a while after their last call.
        time.sleep(1)
        for method in METHODS:
            sources = bench.separate(mixtures, "--method", method)
            command = ["separate", "in.npy", "-o", "out.npy", "--force", "--method", method]
            ours = seconds(partial(bench.ica, *command), 3)
            removed, match = mutual_information_reduction(sources, mixtures), np.median(si_sdr(sources, peers[True][1]))
            ratio = peers[method == "infomax"][0] / ours
            table.add(label, method, f"{removed:.3f}", f"{ours:.2f}", f"{ratio:.1f}", f"{match:.0f} dB")
        # Whether infomax ended on an optimum of Picard's, if not on the one that its seed found.
        start = bench.separate(mixtures, "--method", "infomax", "--scale", "unit").astype(float)
        onward = with_picard(start, ortho=False, extended=True, whiten=False, w_init=np.eye(start.shape[1]))
        removed, match = mutual_information_reduction(onward, mixtures), np.median(si_sdr(onward, start))
        table.add(label, "Picard, extended, from infomax's end", f"{removed:.3f}", "", "", f"{match:.0f} dB with that")
    return table


def run(bench: Bench) -> Iterator[Table]:
    with warnings.catch_warnings(action="ignore"):
        yield synthetic(bench)
        yield speech(bench)
        yield eeg(bench)
