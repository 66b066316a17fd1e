"""Sparse, distorted and noisy mixtures: quality, time and counting, on and off the generators' assumptions."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import soundfile as sf

from harness import Bench, Table
from judge import scores
from judge.sparse_noisy import noisy, sparse_pnl, square_pnl

SEEDS = range(10)
RATE = 16_000
SPARSE_CASES = [(channels, sources, snr) for channels, sources in [(2, 3), (2, 4), (3, 4)] for snr in (20, 30)]
COLUMNS = ["Median SI-SDR, dB", "Counted right", "Median seconds", "Most seconds"]

Problem = Callable[[int], tuple[np.ndarray, np.ndarray]]


def measure(separate: Callable[[np.ndarray], np.ndarray], problem: Problem) -> list[str]:
    """The cells of `COLUMNS`, over all seeds. A refusal scores nothing and counts wrong."""
    decibels, right, times = [], 0, []
    for seed in SEEDS:
        mixtures, sources = problem(seed)
        started = time.perf_counter()
        try:
            estimates = separate(mixtures)
        except RuntimeError:
            estimates = mixtures[:, :1]
        times.append(time.perf_counter() - started)
        decibels.append(scores.si_sdr(estimates, sources).mean())
        right += estimates.shape[1] == sources.shape[1]
    return [
        f"{statistics.median(decibels):.1f}",
        f"{right} of {len(SEEDS)}",
        f"{statistics.median(times):.2f}",
        f"{max(times):.2f}",
    ]


def varied(
    seed: int,
    activity: float = 0.1,
    samples: int = 2500,
    laplace: bool = False,
    response: Callable[[np.ndarray], np.ndarray] = np.tanh,
) -> tuple[np.ndarray, np.ndarray]:
    """Three sparse sources on two sensors at 25 dB SNR, with offsets and unequal units."""
    rng = np.random.default_rng([4, seed])
    angles = rng.uniform(0, np.pi) + np.radians([0, 60, 120] + rng.uniform(-15, 15, 3))
    amplitudes = rng.laplace(0, 0.5**0.5, (samples, 3)) if laplace else rng.standard_normal((samples, 3))
    sources = amplitudes * (rng.random((samples, 3)) < activity)
    readings = response(1.25 * sources @ np.column_stack([np.cos(angles), np.sin(angles)]))
    readings += rng.normal(0, readings.std() * 10 ** (-25 / 20), readings.shape)
    return readings * [1e-3, 200] + [0.5, -1e4], sources


VARIATIONS: dict[str, Problem] = {
    "tanh": varied,
    "Laplace amplitudes": partial(varied, laplace=True),
    "Active 2% of the time": partial(varied, activity=0.02),
    "Active 30% of the time": partial(varied, activity=0.3),
    "Cubic expansion": partial(varied, response=lambda u: u + 0.2 * u**3),
    "Hard clipping": partial(varied, response=lambda u: np.clip(u, -1.5, 1.2)),
    "No distortion": partial(varied, response=lambda u: u),
    "250,000 samples": partial(varied, samples=250_000),
}


def panned(voices: list[np.ndarray], count: int, drive: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Voices of equal power spread across a stereo mix, which saturates if `drive` is above 0."""
    rng = np.random.default_rng([5, seed])
    sources = np.column_stack([voices[index] for index in rng.permutation(len(voices))[:count]])
    angles = np.radians(np.linspace(10, 80, count) + rng.uniform(-4, 4, count))
    mix = sources / sources.std(0) @ np.column_stack([np.cos(angles), np.sin(angles)])
    return (np.tanh(drive * mix / mix.std()) if drive else mix), sources


def run(bench: Bench) -> Iterator[Table]:
    def method(*options: str) -> Callable[[np.ndarray], np.ndarray]:
        return lambda mixtures: bench.separate(mixtures, *options)

    curved = method("--method", "sparse", "--post-nonlinear")
    for title, separate, distorted in [
        ("`sparse --post-nonlinear` on `sparse_pnl`", curved, True),
        ("`sparse` on undistorted `sparse_pnl`", method("--method", "sparse"), False),
        ("`cluster-mlp` on `sparse_pnl`", method("--method", "cluster-mlp"), True),
    ]:
        table = Table(title, ["Channels", "Sources", "SNR, dB", *COLUMNS])
        for channels, sources, snr in SPARSE_CASES:
            problem = partial(sparse_pnl, mixtures=channels, sources=sources, snr_db=snr, nonlinear=distorted)
            table.add(channels, sources, snr, *measure(separate, problem))
        yield table

    table = Table("`sparse --post-nonlinear` on other data", ["Data", *COLUMNS])
    for name, variation in VARIATIONS.items():
        table.add(name, *measure(curved, variation))
    yield table

    table = Table("`square_pnl`", ["Channels", "Options", *COLUMNS])
    for channels in (2, 3):
        for option in ("--method=fastica", "--post-nonlinear"):
            table.add(channels, f"`{option}`", *measure(method(option), partial(square_pnl, channels=channels)))
    yield table

    table = Table("`noisy` on 8 sensors", ["Sources", "SNR, dB", *COLUMNS])
    for sources in (3, 4):
        for snr in (0, 5, 10):
            problem = partial(noisy, sensors=8, sources=sources, snr_db=snr)
            table.add(sources, snr, *measure(method("--method", "noisy"), problem))
    yield table

    def of_sound(options: list[str], mix: np.ndarray) -> np.ndarray:
        sf.write(bench.scratch / "in.wav", 0.9 * mix / np.abs(mix).max(), RATE, "PCM_16")
        bench.ica("separate", "in.wav", "-o", "out.npy", "--force", "--method", "sparse", *options)
        return np.load(bench.scratch / "out.npy")

    voices = [sf.read(path)[0][: 9 * RATE] for path in sorted(bench.data.glob("speech/libri_*.wav"))]
    voices = [voice[: min(map(len, voices))] for voice in voices]
    table = Table("`sparse` on real voices panned in stereo", ["Voices", "Mix", *COLUMNS])
    for count, drive, options in [(3, 0, []), (4, 0, []), (5, 0, []), (3, 0.5, ["--post-nonlinear"])]:
        mix = "saturated, with `--post-nonlinear`" if drive else "clean"
        table.add(count, mix, *measure(partial(of_sound, options), partial(panned, voices, count, drive)))
    yield table
