"""`clean` on close microphones, separate recorders and a loudspeaker's bleed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import soundfile as sf
from scipy import signal

from harness import Bench, Table, seconds
from judge import rooms, talk
from judge.rooms import RATE

# The defaults were chosen on seeds under 100.
SEEDS = range(100, 102)
KINDS: dict[str, list[dict[str, Any]]] = {
    "Hosts, 2 to 4": [{"people": people} for people in (2, 3, 4)],
    "The rare guest": [{"people": people, "guest": True} for people in (3, 4)],
    "Separate recorders": [{"people": people, "recorders": True} for people in (2, 3)],
}
STUDIO_RATE = 48_000


def voices(bench: Bench) -> list[np.ndarray]:
    return [sf.read(path)[0] for path in sorted((bench.data / "voices").glob("*.flac"))]


def write(bench: Bench, files: Sequence[np.ndarray], rate: int) -> list[str]:
    names = [f"mic{number}" for number in range(len(files))]
    for name, samples in zip(names, files, strict=True):
        sf.write(bench.scratch / f"{name}.wav", samples, rate, "PCM_24")
    return names


def clean(bench: Bench, files: Sequence[np.ndarray], rate: int = RATE, *options: str) -> np.ndarray:
    """The cleaned tracks, as samples by microphones."""
    names = write(bench, files, rate)
    bench.ica("clean", *(f"{name}.wav" for name in names), "-o", "out/", "--force", *options)
    return np.transpose([sf.read(bench.scratch / f"out/{name}_clean.wav")[0] for name in names])


def snr(tracks: np.ndarray, own: np.ndarray) -> float:
    return float(np.mean(10 * np.log10(np.sum(own**2, axis=0) / np.sum((tracks - own) ** 2, axis=0))))


def around_a_table(bench: Bench) -> Table:
    table = Table("SNR in dB, overall / in overlapped speech", ["Case", "Cases", "ica", "Worst, overall"])
    for name, shapes in KINDS.items():
        scores = []
        for seed in SEEDS:
            for index, shape in enumerate(shapes):
                case = talk.podcast(10 * seed + index, voices(bench), **shape)
                people = talk.podcast_snr(clean(bench, case.files), case)
                scores.append(people[:, -1] if "guest" in shape else people.mean(axis=1))
        overall, overlapped = np.transpose(scores)
        table.add(name, len(scores), f"{overall.mean():.1f} / {overlapped.mean():.1f}", f"{overall.min():.1f}")
    return table


def echo(bench: Bench, sound: np.ndarray, place: int, microphone: int) -> np.ndarray:
    """`sound` through a measured response of an office, at its own level."""
    response = rooms.read(bench.data / "rooms", f"office_rir_src{place}")[:, microphone]
    heard: np.ndarray = signal.fftconvolve(sound, response)[: len(sound)]
    return heard * float(sound.std() / heard.std())


def office(bench: Bench, dry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The microphones of two `dry` voices, with bleed 12 dB down, and each voice in its own."""
    own = np.array([voice + 0.2 * echo(bench, voice, 1 + 4 * n, 3) for n, voice in enumerate(dry)])
    bleed = np.array([0.25 * echo(bench, voice, 3 + 4 * n, 5) for n, voice in enumerate(dry)])[::-1]
    hiss = 10 ** (-45 / 20) * np.random.default_rng(0).standard_normal(own.shape)
    return (own + bleed + hiss).T / 100, own.T / 100


def in_turns(bench: Bench, both: bool = False) -> np.ndarray:
    """A minute of two voices, in turns of 5 s unless `both` talk throughout."""
    rng, turn = np.random.default_rng(1), np.arange(60 * RATE) // (5 * RATE) % 2
    return np.array([talk.speak(rng, voice, both | (turn == n)) for n, voice in enumerate(voices(bench)[:2])])


def measured(bench: Bench) -> Table:
    table = Table("SNR in dB, with the measured responses of an office", ["Case", "Untouched", "ica", "`--live`"])

    def add(name: str, mixture: np.ndarray, own: np.ndarray, rate: int = RATE) -> None:
        whole, live = (clean(bench, list(mixture.T), rate, *options) for options in ((), ("--live",)))
        table.add(name, *(f"{snr(tracks, own):.1f}" for tracks in (mixture, whole, live)))

    mixture, own = office(bench, in_turns(bench))
    add("Turns", mixture, own)
    add("At 48 kHz", signal.resample_poly(mixture, 3, 1), signal.resample_poly(own, 3, 1), STUDIO_RATE)
    add("Both talk for a minute", *office(bench, in_turns(bench, both=True)))

    time, noise = np.arange(2 * RATE) / RATE, np.random.default_rng(2).standard_normal(2 * RATE)
    breath = signal.lfilter([0.3], [1, -0.9], noise)
    laughing = in_turns(bench)
    laughing[1, 21 * RATE : 23 * RATE] += 4 * np.sin(5 * np.pi * time) ** 4 * (signal.sawtooth(1900 * time) + breath)
    add("A loud laugh over the other", *office(bench, laughing))
    cough = np.pad(0.01 * breath * np.exp(-8 * time), (31 * RATE, 27 * RATE))
    add("A cough away from both", mixture + np.transpose([echo(bench, cough, 5, m) for m in (0, 7)]), own)
    return table


def loudspeaker(bench: Bench) -> Table:
    table = Table("`--like 2`: the dB by which a loudspeaker's bleed falls", ["Lag", "In turns", "Both talking"])
    for lag in (0, 0.1, 0.5):
        falls = []
        for near, far in (in_turns(bench) / 100, in_turns(bench, both=True) / 100):
            microphone = near + echo(bench, np.pad(far, (int(lag * RATE), 0))[: len(far)], 3, 2)
            sf.write(bench.scratch / "call.wav", np.transpose([microphone, far]), RATE, "PCM_24")
            bench.ica("clean", "call.wav", "--like", "2", "-o", "out.wav", "--force")
            falls.append(snr(sf.read(bench.scratch / "out.wav")[0][:, 0], near) - snr(microphone, near))
        table.add(f"{lag} s", *(f"{fall:.1f}" for fall in falls))
    return table


def speed(bench: Bench) -> Table:
    table = Table("Seconds for an hour of four 24-bit tracks at 48 kHz", ["Recorders", "ica"])
    case = talk.podcast(1000, voices(bench), people=4)
    tracks, length = [signal.resample_poly(track, 3, 1) for track in case.files], 10 * STUDIO_RATE
    # Stretches in a random order, so that only one offset fits.
    starts = np.random.default_rng(3).integers(0, len(tracks[0]) - length, 360)
    names = [f"mic{number}.wav" for number in range(4)]
    for title, late in (("One", 0), ("Four, up to 3 s apart", STUDIO_RATE)):
        for number, (name, track) in enumerate(zip(names, tracks, strict=True)):
            with sf.SoundFile(bench.scratch / name, "w", STUDIO_RATE, 1, "PCM_24") as file:
                for index, start in enumerate(starts):
                    file.write(track[start + (index == 0) * number * late : start + length])
        table.add(title, f"{seconds(lambda: bench.ica('clean', *names, '-o', 'out/', '--force'), repeats=1):.1f}")
    return table


def run(bench: Bench) -> Iterator[Table]:
    yield around_a_table(bench)
    yield measured(bench)
    yield loudspeaker(bench)
    yield speed(bench)
