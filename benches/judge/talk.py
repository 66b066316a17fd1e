"""Podcasts around a table, with a score for them.

Signals are samples by channels. Voices are mono at 16 kHz; one that runs out starts again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyroomacoustics as pra
from numpy.random import Generator
from scipy import fft, linalg, ndimage, signal

from .rooms import RATE

Voices = Sequence[np.ndarray]
MAX_LAG = RATE // 200  # 5 ms: a little more than sound takes to cross the table.


class Podcast(NamedTuple):
    files: list[np.ndarray]  # A mono recording for each person.
    own: np.ndarray  # Each person on their own microphone, on the first file's timeline.
    talking: np.ndarray  # Whose turn it is, on that timeline.
    span: slice  # Where every recorder runs. Only this is scored.
    clocks: np.ndarray  # Sample n of the first file is sample a + b * n of each, as rows (a, b).


def around(radius: float, degrees: np.ndarray, height: float) -> np.ndarray:
    """Points on a circle about the table."""
    x, y = radius * np.cos(np.radians(degrees)), radius * np.sin(np.radians(degrees))
    return np.stack([2.9 + x, 2.2 + y, np.full_like(x, height)], axis=-1)


def speak(rng: Generator, voice: np.ndarray, talking: np.ndarray) -> np.ndarray:
    """The voice at unit level and free of rumble, carrying on from turn to turn."""
    voice = signal.sosfilt(signal.butter(4, 70, "high", fs=RATE, output="sos"), voice)
    dry = np.zeros(len(talking))
    dry[talking] = np.resize(np.roll(voice, rng.integers(len(voice))), talking.sum())
    return dry / dry[talking].std() * (2 * ndimage.uniform_filter1d(talking * 1.0, 320) - 1)


def play(dry: np.ndarray, path: np.ndarray, step: np.ndarray | float, mics: np.ndarray, rt60: float) -> np.ndarray:
    """What the microphones hear from the point of `path` with the fractional index `step`."""
    size, image = [6.0, 5.0, 2.8], np.zeros((len(dry) + RATE, len(mics)))
    absorption, order = pra.inverse_sabine(rt60, size)
    for index, place in enumerate(path):
        part = dry * np.maximum(1 - np.abs(step - index), 0)
        if len(heard := np.flatnonzero(part)):
            room = pra.ShoeBox(size, fs=RATE, materials=pra.Material(absorption), max_order=order)
            room.add_source(place).add_microphone_array(mics.T).compute_rir()
            response = np.stack([mic[0][: int(rt60 * RATE)] for mic in room.rir], axis=1)
            sound = signal.oaconvolve(part[heard[0] : heard[-1] + 1, None], response, axes=0)
            image[heard[0] : heard[0] + len(sound)] += sound
    return image[: len(dry)]


def podcast(seed: int, voices: Voices, people: int = 2, guest: bool = False, recorders: bool = False) -> Podcast:
    """Turns around a table, 30 s a person, each 15 cm from a microphone. A guest is the last."""
    rng = np.random.default_rng(seed)
    seconds, hosts = 30 * (people + recorders), people - guest
    time = np.arange(seconds * RATE) / RATE
    talking, start, end, who = np.zeros((len(time), people), bool), 0.5, 0.0, 0
    visits = list(rng.uniform([0.4, 0.65], [0.5, 0.75]) * seconds) if guest else []
    while start < seconds:
        visit = bool(visits) and start > visits[0] and bool(visits.pop(0))
        who = who if visit else (who + int(rng.integers(1, max(hosts, 2)))) % hosts
        start = end - 0.6 if visit else start  # A guest butts in.
        end = start + (0.015 * seconds if visit else rng.uniform(2, 7))
        talking[int(start * RATE) : int(end * RATE), -1 if visit else who] = True
        start = end + (0.1 if visit else rng.uniform(-1.5, 0.4))
    seats = 360 * np.arange(people) / people + rng.uniform(0, 360) + rng.uniform(-15, 15, people)
    mics, rt60 = around(0.6, seats, 1.12), rng.uniform(0.2, 0.35)
    mixture, own = 10 ** (-45 / 20) * rng.standard_normal(talking.shape), np.zeros(talking.shape)
    for i, voice in enumerate(rng.permutation(len(voices))[:people]):
        sway = rng.standard_normal(3)  # The head wanders within 2 cm of its place.
        path = around(0.73, seats[i], 1.2) + np.outer(range(-2, 3), sway / linalg.norm(sway) / 100)
        step = np.interp(time, np.arange(0, seconds + 3, 3), rng.uniform(0, 4, seconds // 3 + 1))
        image = play(speak(rng, voices[voice], talking[:, i]), path, step, mics, rt60)
        level = np.where(np.arange(people) == i, 0, -rng.uniform(8, 20, people))
        image *= 10 ** (level / 20) / image[talking[:, i]].std(axis=0)
        mixture, own[:, i] = mixture + image, image[:, i]
    gains = 10 ** (rng.uniform(-20, 0, people) / 20)
    gains *= 0.9 / np.abs(mixture * gains).max()
    files, own, clocks = list((mixture * gains).T), own * gains, np.tile([0.0, 1.0], (people, 1))
    if not recorders:
        return Podcast(files, own, talking, slice(0, len(time)), clocks)
    starts, ends = rng.uniform(0, 30 * RATE, people), len(time) - rng.integers(0, 5 * RATE, people)
    starts[0] = first = int(starts[0])
    clocks[1:, 1] += rng.uniform(-1e-4, 1e-4, people - 1)
    clocks[:, 0] = (first - starts) * clocks[:, 1]
    for i, speed in enumerate(clocks[:, 1]):
        ticks = [2 * np.arange(starts[i], ends[i] - 0.5, 1 / speed)]
        files[i] = ndimage.map_coordinates(signal.resample(files[i], 2 * len(time)), ticks, order=5)
    span = slice(int(starts.max()) - first + RATE // 10, ends.min() - first - RATE // 10)
    return Podcast(files, own[first : ends[0]], talking[first : ends[0]], span, clocks)


def podcast_snr(tracks: np.ndarray, case: Podcast) -> np.ndarray:
    """Each person's plain SNR in dB: a row overall, and a row while they and another both talk.

    Order, level and tone all count. Each track is forgiven one lag of up to 5 ms.
    """
    if tracks.shape != case.own.shape:
        raise ValueError(f"cannot score {tracks.shape} against {case.own.shape}")
    size, scores = fft.next_fast_len(len(tracks) + 512, real=True), []
    for track, own, talking in zip(tracks.T, case.own.T, case.talking.T, strict=True):
        spectrum = fft.rfft(track.astype(np.float64), size)
        cross = np.roll(fft.irfft(spectrum * fft.rfft(own, size).conj(), size), 256)[:512]
        fine = signal.resample(cross, 512 * 128)[(256 - MAX_LAG) * 128 : (256 + MAX_LAG) * 128]
        turn = np.exp(2j * np.pi * fft.rfftfreq(size) * (fine.argmax() / 128 - MAX_LAG))
        error = (fft.irfft(spectrum * turn, size)[: len(own)] - own)[case.span]
        both = (talking & (case.talking.sum(axis=1) > 1))[case.span]
        scores.append([np.sum(own[case.span][k] ** 2) / np.sum(error[k] ** 2) for k in (..., both)])
    return 10 * np.log10(scores).T
