"""Moving talkers and drifting sensors, with scores for them. Signals are samples by channels."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy import linalg, ndimage, optimize, signal

from .rooms import RATE, sdr
from .talk import Voices, around, play, speak

SENSOR_RATE = 250


def moving(
    seed: int, voices: Voices, kind: Literal["still", "jump", "swap", "walk"], talkers: int = 2,
    seconds: int = 60, rt60: float = 0.3,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The mixture at a 10 cm ring of 4 microphones, the images at the first, and the dry voices.

    Half way, the first talker jumps 30 cm, or swaps seats with the second in a 2 s hush; or they
    walk 1.3 m over the middle third. Each talks three quarters of the time.
    """
    rng = np.random.default_rng(seed)
    time = np.arange(seconds * RATE) / RATE
    seats = rng.uniform(0, 360) + np.array([0, 140, 240]) + rng.uniform(-20, 20, 3)
    mics, heard, dry = around(0.05, np.arange(4) * 90.0, 1.0), [], []
    for i, voice in enumerate(rng.permutation(len(voices))[:talkers]):
        edges = np.cumsum(rng.uniform([3, 0.5], [8, 3], (seconds, 2))) - rng.uniform(0, 3)
        talking = np.searchsorted(edges, time) % 2 == 0
        degrees = seats[[i]]
        step: np.ndarray | float = 0.0
        if kind == "jump" and i == 0:
            degrees, step = seats[0] + np.array([0, 14.4]), 1.0 * (time >= seconds / 2)
        elif kind == "swap" and i < 2:
            degrees, step = seats[[i, 1 - i]], 1.0 * (time >= seconds / 2)
            talking &= np.abs(time - seconds / 2) > 1
        elif kind == "walk" and i == 0:
            degrees, step = seats[0] + np.arange(63), 62 * np.clip(3 * time / seconds - 1, 0, 1)
        dry.append(speak(rng, voices[voice], talking))
        heard.append(play(dry[-1], around(1.2, degrees, 1.3), step, mics, rt60))
    images = np.array([image / image[:, 0].std() for image in heard])
    mixture = images.sum(axis=0) + 10 ** (-35 / 20) * rng.standard_normal(images.shape[1:])
    gain = 0.9 / np.abs(mixture).max()
    return mixture * gain, images[:, :, 0].T * gain, np.transpose(dry)


def drifting_mix(seed: int, kind: Literal["still", "turn", "jump"]) -> tuple[np.ndarray, ...]:
    """Mixture and sources: 4 minutes of 6 sensors, which turn by 90 degrees or jump by 45."""
    rng, n = np.random.default_rng(seed), 240 * SENSOR_RATE
    time, noise = np.arange(n) / SENSOR_RATE, rng.standard_normal((3, n))
    swell = np.exp(ndimage.gaussian_filter1d(rng.standard_normal((2, n)), 100) * 14)
    beats = np.diff(np.cumsum(rng.normal(1.2, 0.5, n)) // SENSOR_RATE, prepend=0)
    sources = np.transpose([
        np.convolve(rng.random(n) < 0.4 / SENSOR_RATE, np.hanning(75), "same"),  # Blinks
        np.convolve(beats, np.diff(np.hanning(16), 2), "same"),  # Heart
        signal.lfilter(*signal.butter(2, [8, 12], "band", fs=SENSOR_RATE), noise[0]) * swell[0],
        np.diff(noise[1], prepend=0) * swell[1],  # Muscle, after alpha
        np.sin(2 * np.pi * rng.uniform(49.9, 50.1) * time),  # Mains
        signal.lfilter([1], [1, -0.9], noise[2]),  # Gaussian background
    ])  # fmt: skip
    sources = (sources - sources.mean(axis=0)) / sources.std(axis=0)
    left, _, right = linalg.svd(rng.standard_normal((6, 6)))
    spin = np.triu(rng.standard_normal((6, 6)), 1)
    rates, axes = linalg.eigh(1j * (spin - spin.T))
    angle = np.pi * {"still": 0 * time, "turn": time / 480, "jump": (time >= 120) / 4}[kind]
    fixed = sources @ (left * np.geomspace(1, 0.2, 6)) @ right
    turned = (fixed @ axes * np.exp(1j * np.outer(angle, rates / rates.max()))) @ axes.conj().T
    return turned.real + 0.01 * rng.standard_normal((n, 6)), sources


def scaled_snr(estimate: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Like `rooms.sdr` for one column each, but forgiving only a gain and an offset."""
    y, s = estimate - estimate.mean(), source - source.mean()
    share = np.clip((y * s).sum(0) ** 2 / max((y**2).sum() * (s**2).sum(), 1e-99), 1e-12, 1 - 1e-12)
    return 10 * np.log10(share / (1 - share))


def stretches(
    estimates: np.ndarray, truth: np.ndarray, size: int = 5 * RATE, parts: int = 1,
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray] = sdr,
) -> np.ndarray:  # fmt: skip
    """Scores by stretch and source, NaN where a source is 10 dB under its usual level.

    One assignment holds throughout; `parts=2` allows another from half way, forgiving a swap.
    A gain is this less the same for the first channel repeated (for sensors, all the channels).
    """
    if len(estimates) != len(truth) or estimates.shape[1] < truth.shape[1]:
        raise ValueError(f"cannot score {estimates.shape} against {truth.shape}")
    found, known = (x.reshape(-1, size, x.shape[1]).swapaxes(1, 2) for x in (estimates, truth))
    pairs = zip(found[..., None], known[..., None], strict=True)
    table = np.array([[[measure(y, s)[0] for y in ys] for s in ss] for ys, ss in pairs])
    table[known.var(axis=2) < 0.1 * truth.var(axis=0)] = np.nan
    assign = optimize.linear_sum_assignment
    return np.vstack([p[:, *assign(np.nansum(p, 0), True)] for p in np.split(table, parts)])
