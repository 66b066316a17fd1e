"""Entropy estimates against SciPy's: bias and spread, and the time of a scan."""

import json
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import integrate, special, stats

from harness import Bench, Table, seconds

SAMPLES, TRIALS = 2_000, 1_000
SCAN_SAMPLES, SCAN_ANGLES = 500_000, 180

# A law draws an array of a given shape, and has a known entropy.
Law = tuple[Callable[[np.random.Generator, tuple[int, int]], np.ndarray], float]


def known(law: stats.rv_continuous) -> Law:
    return lambda rng, shape: law.rvs(size=shape, random_state=rng), float(law.entropy())


def modes(means: list[float], weights: list[float], sigma: float) -> Law:
    y = np.linspace(min(means) - 8 * sigma, max(means) + 8 * sigma, 20_001)
    entropy = integrate.trapezoid(special.entr(stats.norm.pdf(y[:, None], means, sigma) @ weights), y)
    return lambda rng, shape: rng.normal(rng.choice(means, shape, p=weights), sigma), float(entropy)


LAWS = {
    "Gaussian": known(stats.norm()),
    "uniform": known(stats.uniform()),
    "triangular": known(stats.triang(0.5)),
    "beta(2, 5)": known(stats.beta(2, 5)),
    "exponential": known(stats.expon()),
    "log-normal": known(stats.lognorm(1)),
    "Laplace": known(stats.laplace()),
    "Student's t(3)": known(stats.t(3)),
    "Cauchy": known(stats.cauchy()),
    "two modes": modes([-1, 1], [0.5, 0.5], 0.2),
    "three modes": modes([0, 5, 10], [0.25, 0.5, 0.25], 1),
}


def entropies(bench: Bench, columns: np.ndarray) -> np.ndarray:
    np.save(bench.scratch / "in.npy", columns)
    return np.array(
        [channel["entropy"] for channel in json.loads(bench.ica("entropy", "in.npy", "--json"))["channels"]]
    )


def accuracy(bench: Bench, rng: np.random.Generator) -> Table:
    table = Table(
        f"Entropy from {SAMPLES:,} samples, over {TRIALS:,} trials (nats)",
        ["Law", "ica bias", "SciPy bias", "ica spread", "SciPy spread"],
    )
    rows = []
    for name, (draw, truth) in LAWS.items():
        columns = draw(rng, (SAMPLES, TRIALS))
        errors = np.stack([entropies(bench, columns), stats.differential_entropy(columns)]) - truth
        bias, spread = errors.mean(axis=1), errors.std(axis=1)
        table.add(name, *(f"{value:+.4f}" for value in bias), *(f"{value:.4f}" for value in spread))
        rows.append([*abs(bias), *spread])
    table.add("mean size", *(f"{value:.4f}" for value in np.mean(rows, axis=0)))
    return table


def rounding(bench: Bench, rng: np.random.Generator) -> Table:
    columns = rng.standard_normal((SAMPLES, TRIALS)).round(1)
    with np.errstate(divide="ignore"):
        theirs = stats.differential_entropy(columns)
    ours = entropies(bench, columns)
    table = Table("A unit Gaussian rounded to 0.1, whose entropy is 1.419", ["ica", "SciPy"])
    table.add(f"{ours.mean():.3f} ± {ours.std():.3f}", f"{theirs.mean():.3f}")
    return table


def scan_speed(bench: Bench, rng: np.random.Generator) -> Table:
    pair = np.stack([rng.laplace(size=SCAN_SAMPLES), rng.uniform(-1, 1, SCAN_SAMPLES)], axis=1)
    np.save(bench.scratch / "pair.npy", pair)
    first, second = np.ascontiguousarray((pair / pair.std(axis=0)).T)

    def with_scipy() -> list[float]:
        angles = np.linspace(0, np.pi, SCAN_ANGLES, endpoint=False)
        return [stats.differential_entropy(np.sin(theta) * first + np.cos(theta) * second) for theta in angles]

    ours = seconds(lambda: bench.ica("landscape", "pair.npy", "--steps", SCAN_ANGLES))
    theirs = seconds(with_scipy, repeats=3)
    table = Table(
        f"A scan of {SCAN_ANGLES} angles over {SCAN_SAMPLES:,} samples",
        ["ica, whole command", "SciPy, scan only", "Ratio"],
    )
    table.add(f"{ours * 1e3:.0f} ms", f"{theirs * 1e3:.0f} ms", f"{theirs / ours:.1f}x")
    return table


def stated_speed(bench: Bench, rng: np.random.Generator) -> Table:
    table = Table("The landscape of two stated densities of 16 modes, at a width of 0.05", ["Means", "Angles", "ms"])
    for name, means in (
        ("Evenly spaced", np.tile(np.linspace(-3, 3, 16), (2, 1))),
        ("Random", rng.uniform(-3, 3, (2, 16))),
    ):
        modes = ["--modes=" + ",".join(f"{mean:.3f}:1" for mean in source) for source in means]
        scan = partial(bench.ica, "landscape", *modes, "--sigma", 0.05)
        table.add(name, len(scan().splitlines()) - 1, f"{1e3 * seconds(scan, repeats=3):.0f}")
    return table


def run(bench: Bench) -> Iterator[Table]:
    for measure in (accuracy, rounding, scan_speed, stated_speed):
        yield measure(bench, np.random.default_rng(0))
