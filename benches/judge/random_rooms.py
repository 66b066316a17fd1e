"""Seeded room mixtures that vary in voices, positions, rooms, rates, lengths, levels and noise."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
from scipy import signal

from . import rooms
from .rooms import RATE, Case

TUNING_VOICES = ["libri_1688", "libri_1998", "libri_2033", "libri_2414", "libri_3080", "libri_533"]
TUNING_OTHERS = ["music_vibe", "music_trumpet"]
# The defaults were chosen without hearing these.
HELD_OUT_VOICES = ["arctic_aew", "arctic_axb"]
HELD_OUT_OTHERS = ["music_strings", "noise_dishes"]

# Sources and microphones, taken in turn.
SHAPES = [(2, 2), (2, 3), (2, 2), (3, 3), (2, 2), (2, 4), (2, 2), (3, 4), (2, 2), (2, 6), (2, 2), (4, 4)]


def clip(rng: np.random.Generator, data: Path, name: str, length: int) -> np.ndarray:
    """`length` samples of a voice from a random point. Each repeat has another speed, so none is a copy."""
    folder = data / "speech"
    whole = np.concatenate([rooms.read(folder, path.stem) for path in sorted(folder.glob(f"{name}*"))])
    parts = [whole[rng.integers(len(whole) // 2) :]]
    while sum(map(len, parts)) < length:
        parts.append(signal.resample_poly(whole, rng.choice([44, 46, 47, 48, 52, 53, 54, 56]), 50))
    return np.concatenate(parts)[:length]


def office(rng: np.random.Generator, data: Path, sources: int, mics: int) -> tuple[str, list[np.ndarray]]:
    """Measured responses, from random places to a random run of the line of microphones."""
    step = rng.integers(1, 3) if mics <= 4 else 1
    chosen = rng.integers(8 - step * (mics - 1)) + step * np.arange(mics)
    places = rng.choice([1, 3, 5, 7], sources, replace=False)
    return "office", [rooms.read(data / "rooms", f"office_rir_src{place}")[:, chosen] for place in places]


def shoebox(rng: np.random.Generator, sources: int, mics: int) -> tuple[str, list[np.ndarray]]:
    """Simulated responses of a random room, to a line or a ring of microphones 4 to 25 cm apart."""
    size, rt60 = rng.uniform([5, 5, 2.5], [8, 7, 3.2]), rng.uniform(0.15, 0.45)
    absorption, order = pra.inverse_sabine(rt60, size)
    room = pra.ShoeBox(size, fs=RATE, materials=pra.Material(absorption), max_order=order)
    centre = np.append(size[:2] / 2 + rng.uniform(-0.4, 0.4, 2), 1.3)
    sector, turn = np.pi / sources, rng.uniform(0, 2 * np.pi)
    for angle in turn + sector * (np.arange(sources) + rng.uniform(0.2, 0.8, sources)):
        offset = rng.uniform(0.8, 2.0) * np.array([np.cos(angle), np.sin(angle)])
        room.add_source(centre + np.append(offset, rng.uniform(-0.1, 0.4)))
    spacing = np.exp(rng.uniform(np.log(0.04), np.log(0.25)))
    if mics > 2 and rng.random() < 0.5:
        places = pra.circular_2D_array(centre[:2], mics, turn, spacing / (2 * np.sin(np.pi / mics)))
    else:
        places = pra.linear_2D_array(centre[:2], mics, turn, min(spacing, 0.8 / mics))
    room.add_microphone_array(np.vstack([places, np.full(mics, centre[2])]))
    room.compute_rir()
    taps = min(len(response) for mic in room.rir for response in mic)
    return f"box{rt60 * 1000:.0f}", [np.stack([mic[s][:taps] for mic in room.rir], axis=1) for s in range(sources)]


def draw(rng: np.random.Generator, data: Path, names: Sequence[str], mics: int, quieter: float = 0) -> Case:
    """The clips `names` in a random room, the last of them `quieter` dB down."""
    seconds = rng.choice([3, 5, 8, 10, 20], p=[0.1, 0.2, 0.3, 0.3, 0.1])
    rate = int(rng.choice([8000, RATE, 44_100, 48_000], p=[0.1, 0.74, 0.08, 0.08]))
    snr = rng.choice([np.inf, 40, 30, 20], p=[0.5, 0.15, 0.2, 0.15])
    place, responses = office(rng, data, len(names), mics) if rng.random() < 0.4 else shoebox(rng, len(names), mics)
    levels = np.append(rng.uniform(-2, 2, len(names) - 1), -quieter)
    images = []
    for name, response, level in zip(names, responses, levels, strict=True):
        played = clip(rng, data, name, seconds * RATE)
        image = signal.fftconvolve(played[:, None], response, axes=0)[: len(played)]
        images.append(image / image[:, 0].std() * 10 ** (level / 20))
    noise = rng.standard_normal(images[0].shape) * np.sum(images, axis=0).std() * 10 ** (-snr / 20)
    name = f"{place}_{seconds}s_{rate // 1000}k{f'_snr{snr:.0f}' if snr < np.inf else ''}_{len(names)}x{mics}"
    _, _, mixture, first = rooms.from_images(name, [signal.resample_poly(x, rate, RATE) for x in [*images, noise]])
    return name, rate, mixture, first[:, :-1]


def cases(data: Path, count: int, held_out: bool) -> Iterator[Case]:
    """Cases of the set that the defaults were tuned on, or of the one that they were not."""
    for index in range(count):
        rng = np.random.default_rng([index, held_out])
        sources, mics = SHAPES[index % len(SHAPES)]
        names = list(rng.choice(TUNING_VOICES, sources, replace=False))
        if held_out:
            names[0] = rng.choice(HELD_OUT_VOICES)
        if rng.random() < 0.2:
            names[-1] = rng.choice(HELD_OUT_OTHERS if held_out else TUNING_OTHERS)
        yield draw(rng, data, names, mics)


def counting_cases(data: Path, count: int, held_out: bool) -> Iterator[Case]:
    """One to three talkers at up to 8 microphones. In every other case one talker is 15 dB quieter."""
    for index in range(count):
        rng = np.random.default_rng([index, held_out, 1])
        quiet = index % 2
        sources = int(rng.choice([2, 2, 3] if quiet else [1, 2, 2, 3]))
        mics = sources + int(rng.choice([0, 1, 1, 2, 3, 5] if quiet else [1, 1, 2, 3, 5]))
        voices = TUNING_VOICES + (HELD_OUT_VOICES if held_out else [])
        yield draw(rng, data, list(rng.choice(voices, sources, replace=False)), mics, 15 * quiet)


def improvement(estimates: np.ndarray, case: Case) -> float:
    """As `rooms.improvement`, at no more than 16 kHz. The first microphone stands in for a lost source."""
    _, rate, mixture, images = case
    lost = max(images.shape[1] - estimates.shape[1], 0)
    signals = [np.hstack([estimates, np.repeat(mixture[:, :1], lost, axis=1)]), mixture[:, :1], images]
    return rooms.improvement(*(signal.resample_poly(x, min(rate, RATE), rate) for x in signals))
