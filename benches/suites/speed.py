"""The whole `ica separate` process against scikit-learn reading, fitting and writing the same WAV."""

import json
import math
import os
import statistics
import subprocess
import sys
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile as sf
from scipy.io import wavfile
from sklearn.decomposition import FastICA

from harness import Bench, Table, seconds
from judge.linear import easy
from judge.scores import si_sdr

SIZES = [(2, 3_000_000), (4, 1_500_000), (8, 1_000_000), (16, 500_000), (32, 300_000), (64, 250_000), (128, 200_000)]
# Shapes that nothing was tuned on.
OTHER_SIZES = [(2, 1_000), (3, 50_000), (7, 900_000), (19, 80_000), (5, 12_000_000), (256, 200_000)]


def write_wav(path: Path, mixtures: np.ndarray, rate: int = 48_000) -> None:
    sf.write(path, mixtures * (0.9 / np.abs(mixtures).max()), rate, subtype="PCM_16")


def scikit_learn(source: Path, target: Path, tuned: bool) -> None:
    """SciPy's WAV functions are the fastest that Python has."""
    rate, samples = wavfile.read(source)
    settings: dict[str, Any] = {"whiten_solver": "eigh"} if tuned else {}
    with warnings.catch_warnings(action="ignore"):
        sources = FastICA(random_state=0, **settings).fit_transform(samples.astype("f4" if tuned else "f8"))
    wavfile.write(target, rate, np.ascontiguousarray(sources, dtype="f4"))


def peer_seconds(folder: Path, tuned: bool, env: Mapping[str, str]) -> float:
    """Times the peer in a process of its own, which picks its kernels on import and takes its busy threads with it."""
    command = [sys.executable, "-m", "suites.speed", str(folder), json.dumps(tuned)]
    return float(subprocess.check_output(command, cwd=Path(__file__).parent.parent, env={**os.environ, **env}))


def our_seconds(bench: Bench, *options: str, env: Mapping[str, str] | None = None) -> float:
    target = bench.scratch / "ours.wav"
    return seconds(
        lambda: bench.ica("separate", "mix.wav", "-o", target, *options, env=env),
        prepare=lambda: target.unlink(missing_ok=True),
    )


def peak_megabytes(bench: Bench, *options: str) -> float:
    command = ["time", "-f", "%M", str(bench.binary), "separate", "mix.wav", "-qo", "peak.wav", "--force", *options]
    return int(subprocess.run(command, cwd=bench.scratch, capture_output=True).stderr.split()[-1]) / 1000


def compare(bench: Bench, title: str, sizes: list[tuple[int, int]], avx2: bool = False) -> Table:
    ours_env, peer_env = ({"ICA_SIMD": "avx2"}, {"OPENBLAS_CORETYPE": "Haswell"}) if avx2 else ({}, {})
    columns = ["channels x samples", "scikit-learn defaults, ms", "tuned, ms", "dB"]
    columns += ["fastica, ms", "speed-up", "dB", "default, ms", "speed-up", "dB", "peak MB", "samples as f32, MB"]
    table = Table(title, columns)
    ratios: list[list[float]] = []
    for channels, samples in sizes:
        mixtures, sources = easy(channels, channels, samples)
        write_wav(bench.scratch / "mix.wav", mixtures)

        def quality(name: str, sources: np.ndarray = sources) -> str:
            return f"{si_sdr(sf.read(bench.scratch / name, dtype='float32')[0], sources).mean():.1f}"

        plain = math.inf if avx2 else peer_seconds(bench.scratch, False, peer_env)
        tuned = peer_seconds(bench.scratch, True, peer_env)
        shown = "" if avx2 else f"{1000 * plain:.0f}"
        row = [f"{channels} x {samples:,}", shown, f"{1000 * tuned:.1f}", quality("peer.wav")]
        ratios.append([])
        for method in ("fastica", "auto"):
            ours = our_seconds(bench, "--method", method, env=ours_env)
            ratios[-1].append(min(plain, tuned) / ours)
            row += [f"{1000 * ours:.1f}", f"{ratios[-1][-1]:.1f}", quality("ours.wav")]
        table.add(*row, f"{peak_megabytes(bench):.0f}", f"{4e-6 * channels * samples:.0f}")
    fastica, default = (f"**{statistics.geometric_mean(column):.1f}**" for column in zip(*ratios, strict=True))
    table.add("geometric mean", "", "", "", "", fastica, "", "", default, "", "", "")
    return table


def threads(bench: Bench) -> Table:
    table = Table("One thread against two, on long fits.", ["problem", "method", "one, s", "two, s", "speed-up"])
    for channels, samples, method in [(128, 1_000_000, "fastica"), (64, 1_500_000, "entropy"), (40, 300_000, "jade")]:
        write_wav(bench.scratch / "mix.wav", easy(1, channels, samples)[0])
        fit = ["fit", "mix.wav", "--method", method, "--threads"]
        one, two = (seconds(partial(bench.ica, *fit, count)) for count in "12")
        table.add(f"{channels} x {samples:,}", method, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}")
    return table


def run(bench: Bench) -> Iterator[Table]:
    yield compare(bench, "Laplace and uniform sources, 16-bit WAV to float WAV. dB is mean SI-SDR.", SIZES)
    yield compare(bench, "The same, with ica held to AVX2 and OpenBLAS to its Haswell kernels.", SIZES, avx2=True)
    yield compare(bench, "Other shapes.", OTHER_SIZES)
    yield threads(bench)


if __name__ == "__main__":
    folder, is_tuned = Path(sys.argv[1]), json.loads(sys.argv[2])
    output = folder / "peer.wav"
    print(
        seconds(
            lambda: scikit_learn(folder / "mix.wav", output, is_tuned),
            5 if is_tuned else 1,
            lambda: output.unlink(missing_ok=True),
        )
    )
