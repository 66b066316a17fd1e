"""`--method room` beside pyroomacoustics: quality, speed, counting, and the choice of method."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile as sf
from scipy import signal

from harness import Bench, Table, seconds
from judge import random_rooms, rooms
from judge.rooms import RATE, Case

HELD_OUT_CASES = 24
COUNTING_CASES = 200
CROWDED_CASES = 16
CLIPS = 180

# Each peer's window at 16 kHz and its call. They are told the number of sources, which ica is not.
PEERS: dict[str, tuple[int, Callable[[np.ndarray, int], np.ndarray]]] = {
    "AuxIVA": (4096, lambda spectra, sources: pra.bss.auxiva(spectra, sources, n_iter=50)),
    "ILRMA": (4096, lambda spectra, _: pra.bss.ilrma(spectra, n_iter=50)),
    "FastMNMF2": (4096, lambda spectra, sources: pra.bss.fastmnmf2(spectra, sources, n_iter=50)),
}


def peer(name: str, case: Case) -> tuple[float, float]:
    """A peer's SDR improvement, and its seconds without the transforms or any file."""
    _, rate, mixture, images = case
    window, separate = PEERS[name]
    window = 2 ** round(np.log2(window * rate / RATE))
    spectra = signal.stft(mixture.T, nperseg=window, noverlap=window * 3 // 4)[2].T.copy()
    np.random.seed(0)
    started = time.perf_counter()
    try:
        separated = separate(spectra * window, images.shape[1])
    except np.linalg.LinAlgError:
        return np.nan, np.nan
    taken = time.perf_counter() - started
    if not np.isfinite(separated).all():
        return np.nan, np.nan
    estimates = signal.istft(separated.T, nperseg=window, noverlap=window * 3 // 4)[1].T
    return random_rooms.improvement(estimates[: len(mixture)], case), taken


def write(bench: Bench, rate: int, mixture: np.ndarray) -> Path:
    path = bench.scratch / "in.wav"
    sf.write(path, mixture * min(1, 0.9 / np.abs(mixture).max()), rate, "PCM_16")
    return path


def separate(bench: Bench, case: Case) -> np.ndarray:
    bench.ica("separate", write(bench, *case[1:3]), "-o", "out.wav", "--force")
    return sf.read(bench.scratch / "out.wav", always_2d=True)[0]


def quality(bench: Bench, title: str, cases: Iterable[Case]) -> Table:
    table = Table(f"SDR improvement in dB, {title}. A peer that breaks down scores 0.", ["Case", *PEERS, "ica"])
    scores = []
    for case in cases:
        ours = random_rooms.improvement(separate(bench, case), case)
        scores.append(np.nan_to_num([*(peer(name, case)[0] for name in PEERS), ours]))
        table.add(case[0], *(f"{score:.1f}" for score in scores[-1]))
    table.add("Mean", *(f"{score:.1f}" for score in np.mean(scores, axis=0)))
    return table


def speed(bench: Bench) -> Table:
    table = Table(
        "Seconds: the whole ica command, and the peers' iterations alone",
        ["Case", "ica", "AuxIVA", "Ratio", "FastMNMF2", "Ratio"],
    )
    for case in rooms.cases(bench.data):
        write(bench, *case[1:3])
        ours = seconds(lambda: bench.ica("separate", "in.wav", "-o", "out.wav", "--force"))
        theirs = [peer(name, case)[1] for name in ("AuxIVA", "FastMNMF2")]
        table.add(
            case[0], f"{ours:.3f}", *(cell for taken in theirs for cell in (f"{taken:.2f}", f"{taken / ours:.0f}x"))
        )
    return table


def counting(bench: Bench) -> Table:
    table = Table("Sources counted, with up to 8 microphones", ["Talkers", "Too few", "Right", "Too many"])
    cases = random_rooms.counting_cases(bench.data, COUNTING_CASES, held_out=True)
    errors = np.sign([separate(bench, case).shape[1] - case[3].shape[1] for case in cases])
    for name, part in (("Equally loud", errors[::2]), ("One 15 dB quieter", errors[1::2])):
        table.add(name, *(np.sum(part == sign) for sign in (-1, 0, 1)))
    return table


def crowding(bench: Bench) -> Table:
    table = Table(
        f"Warnings that sources overlap, in {CROWDED_CASES} simulated rooms", ["Talkers", "Microphones", "Warned"]
    )
    for talkers, mics in ((6, 4), (4, 4), (3, 3)):
        warned = 0
        for index in range(CROWDED_CASES):
            rng = np.random.default_rng([index, talkers, 3])
            names = rng.choice(random_rooms.TUNING_VOICES + random_rooms.HELD_OUT_VOICES, talkers, replace=False)
            played = [random_rooms.clip(rng, bench.data, name, 10 * RATE) for name in names]
            mixture = rooms.build("", played, random_rooms.shoebox(rng, talkers, mics)[1])[2]
            warned += "overlap" in bench.ica("fit", write(bench, RATE, mixture), "-fo", "model.json", "--json")
        table.add(talkers, mics, warned)
    return table


CLIP_KINDS = [
    "Panned",
    "Mixed, with noise",
    "Echoing, then mixed",
    "Delayed up to 1 ms",
    "Delayed up to 6 ms",
    "Office",
]


def clips(data: Path, count: int) -> Iterator[tuple[int, int, np.ndarray]]:
    """The kind, rate and samples of clips of 1 to 5 seconds. The first three kinds are instantaneous."""
    names = random_rooms.TUNING_VOICES + random_rooms.TUNING_OTHERS + random_rooms.HELD_OUT_VOICES
    for index in range(count):
        rng, kind = np.random.default_rng([index, 2]), index % len(CLIP_KINDS)
        channels = 2 if kind == 0 else int(rng.choice([2, 2, 2, 3, 4, 6, 8]))
        voices = rng.choice(names + random_rooms.HELD_OUT_OTHERS, rng.integers(2, max(channels, 3) + 1), replace=False)
        length = int(RATE * rng.choice([1, 1, 2, 5]))
        sources = np.array([random_rooms.clip(rng, data, name, length) for name in voices[: 4 if kind == 5 else None]])
        sources /= sources.std(axis=1, keepdims=True)
        mixing = rng.uniform(0.3, 1, (channels, len(sources))) * rng.choice([-1, 1], (channels, len(sources)))
        if kind == 0:
            angles = rng.uniform(0, np.pi / 2, len(sources))
            mixing = np.array([np.cos(angles), np.sin(angles)])
        if kind == 2:
            echoes = rng.standard_normal((len(sources), 4000)) * np.exp(-np.arange(4000) / 800)
            sources = signal.fftconvolve(sources, echoes, axes=1)[:, :length]
        if kind == 5:
            responses = random_rooms.office(rng, data, len(sources), channels)[1]
            mixture = rooms.build("", list(sources), responses)[2]
        elif kind >= 3:
            most = RATE // 1000 * (1 if kind == 3 else 6)
            delays = rng.integers(1, most + 1, mixing.shape) * rng.choice([-1, 1], mixing.shape)
            delays[0] = 0
            late = np.array([[np.roll(*pair) for pair in zip(sources, row, strict=True)] for row in delays])
            mixture = np.einsum("cs,cst->tc", np.abs(mixing), late)
        else:
            mixture = (mixing @ sources).T
        if kind == 1:
            mixture += rng.standard_normal(mixture.shape) * mixture.std() * 10 ** -rng.uniform(0.5, 2)
        rate = int(rng.choice([8000, RATE, RATE, 44_100, 96_000]))
        yield kind, rate, signal.resample_poly(mixture, rate, RATE)


def choice(bench: Bench) -> Table:
    table = Table("The method that auto chooses", ["Clips", "Linear", "Room"])
    chosen = np.zeros((len(CLIP_KINDS), 2), int)
    for kind, rate, mixture in clips(bench.data, CLIPS):
        summary = json.loads(bench.ica("fit", write(bench, rate, mixture), "-o", "model.json", "--force", "--json"))
        chosen[kind, int(summary["method"] == "room")] += 1
    for name, counts in zip(CLIP_KINDS, chosen, strict=True):
        table.add(name, *counts)
    return table


def run(bench: Bench) -> Iterator[Table]:
    yield quality(bench, "on the development cases", rooms.cases(bench.data))
    yield quality(bench, "on held-out cases", random_rooms.cases(bench.data, HELD_OUT_CASES, held_out=True))
    yield speed(bench)
    yield counting(bench)
    yield crowding(bench)
    yield choice(bench)
