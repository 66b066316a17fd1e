"""The C library on this host: its speed beside a textbook loop and scikit-learn, and its nonlinearities."""

import ctypes
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from harness import Bench, Table, seconds

ROOT = Path(__file__).parents[2]
BUILD = "cargo rustc --quiet --locked --release --lib --crate-type staticlib --no-default-features --features ffi"
SHAPES = [(2, 512), (4, 2_000), (8, 4_096), (2, 1_000_000), (8, 250_000), (32, 50_000), (64, 50_000)]
NONLINEARITIES = ["tanh", "exp", "cube"]
NOT_CONVERGED = 9

Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]
SOURCES: dict[str, Draw] = {
    "Binary (sub-Gaussian)": lambda rng, shape: rng.choice([-1.0, 1.0], shape) + 0.3 * rng.normal(size=shape),
    "Uniform (sub-Gaussian)": lambda rng, shape: rng.uniform(-1, 1, shape),
    "Laplace (super-Gaussian)": lambda rng, shape: rng.laplace(size=shape),
    "Student's t, 3 degrees (super-Gaussian)": lambda rng, shape: rng.standard_t(3, shape),
    "Bursts (super-Gaussian)": lambda rng, shape: rng.normal(size=shape) * (0.1 + (rng.random(shape) < 0.2)),
}


class Library:
    """The static library and the textbook loop, linked into something that Python can load."""

    def __init__(self, scratch: Path) -> None:
        subprocess.run(BUILD.split(), cwd=ROOT, check=True)
        link = "cc -O3 -shared -fPIC -u tiny_ica_separate_f32 embedded/firmware/textbook.c target/release/libica.a -lm"
        subprocess.run([*link.split(), "-o", scratch / "ica.so"], cwd=ROOT, check=True)
        self.c = ctypes.CDLL(str(scratch / "ica.so"))
        pointer, count, real = ctypes.c_void_p, ctypes.c_int, ctypes.c_float
        self.c.tiny_ica_separate_f32.argtypes = [pointer, count, count, count, pointer, count, count, count, real]
        self.c.textbook_fastica.argtypes = [pointer, count, count, pointer, pointer, count, real]

    def separate(self, mixed: np.ndarray, found: np.ndarray, nonlinearity: int = 0) -> None:
        channels, samples = mixed.shape
        status = self.c.tiny_ica_separate_f32(
            mixed.ctypes.data, channels, samples, channels, found.ctypes.data, 0, nonlinearity, 100, 1e-4
        )
        if status not in (0, NOT_CONVERGED):
            raise RuntimeError(f"tiny_ica_separate_f32 returned {status}")

    def textbook(self, mixed: np.ndarray, found: np.ndarray) -> None:
        channels, samples = mixed.shape
        workspace = np.empty(channels * (samples + 5 * channels), np.float32)
        self.c.textbook_fastica(
            mixed.ctypes.data, channels, samples, found.ctypes.data, workspace.ctypes.data, 100, 1e-4
        )


def scikit_learn(mixed: np.ndarray, found: np.ndarray) -> None:
    """At its fastest: float32, and whitening by the covariance."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        found[:] = FastICA(whiten_solver="eigh", max_iter=100, tol=1e-4, random_state=0).fit_transform(mixed.T).T


def mix(rng: np.random.Generator, sources: np.ndarray) -> np.ndarray:
    """A random blend with a condition number of 10, which float32 peers can whiten."""
    size = len(sources)
    left, _, right = np.linalg.svd(rng.normal(size=(size, size)))
    return ((left * np.geomspace(1, 10, size)) @ right @ sources).astype(np.float32)


def decibels(found: np.ndarray, sources: np.ndarray) -> float:
    """The mean over sources of the signal-to-distortion ratio in the best estimate."""
    shared = np.square(np.corrcoef(sources, found)[: len(sources), len(sources) :]).max(axis=1)
    return float(np.mean(10 * np.log10(shared / (1 - shared))))


def speed(library: Library) -> Table:
    table = Table(
        "Fit and transform of Laplace and uniform sources, in ms (SI-SDR in dB)",
        ["Channels x samples", "tiny_ica_separate_f32", "Textbook C", "scikit-learn", "Speed-up over the faster"],
    )
    for channels, samples in SHAPES:
        rng = np.random.default_rng(channels)
        half = (channels // 2, samples)
        sources = np.vstack([rng.laplace(size=half), rng.uniform(-2, 2, half)])
        mixed = mix(rng, sources)
        found = np.zeros_like(mixed)
        times, cells = [], []
        for method in (library.separate, library.textbook, scikit_learn):
            time.sleep(0.3)  # BLAS threads spin for a while after a product, and would slow what follows.
            times.append(seconds(partial(method, mixed, found), repeats=51 if mixed.size < 100_000 else 3))
            cells.append(f"{1000 * times[-1]:.4g} ({decibels(found, sources):.1f})")
        table.add(f"{channels} x {samples:,}", *cells, f"{min(times[1:]) / times[0]:.1f}")
    return table


def nonlinearities(library: Library) -> Table:
    table = Table("SI-SDR in dB for 4 x 4,096, mean of 100 mixtures", ["Sources", *NONLINEARITIES])
    for name, draw in SOURCES.items():
        scores = np.zeros((100, len(NONLINEARITIES)))
        for seed, row in enumerate(scores):
            rng = np.random.default_rng(seed)
            sources = draw(rng, (4, 4096))
            mixed = mix(rng, sources)
            found = np.zeros_like(mixed)
            for nonlinearity in range(len(NONLINEARITIES)):
                library.separate(mixed, found, nonlinearity)
                row[nonlinearity] = decibels(found, sources)
        table.add(name, *(f"{score:.1f}" for score in scores.mean(axis=0)))
    return table


def run(bench: Bench) -> Iterator[Table]:
    library = Library(bench.scratch)
    yield speed(library)
    yield nonlinearities(library)
