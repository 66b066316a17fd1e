"""Talkers and sensors that move: tracking and `--live`. Also `--dereverb`, in the same room."""

import time
from collections.abc import Iterator

import numpy as np
import soundfile as sf

from harness import Bench, Table
from judge import moving
from judge.rooms import RATE, improvement

SEEDS = (10, 11)
MODES = {"--track off": ("--track", "off"), "default": (), "--live": ("--live",)}


def separated(bench: Bench, *options: object) -> tuple[np.ndarray, float]:
    """The sources of `in.wav`, and the seconds that they took."""
    started = time.perf_counter()
    bench.ica("separate", "in.wav", "-o", "out.wav", "--force", *options)
    taken = time.perf_counter() - started
    return sf.read(bench.scratch / "out.wav")[0], taken


def cells(results: list[list[tuple[float, float]]], seconds: int) -> list[str]:
    """For each mode, the mean over the seeds of its score and its speed."""
    return [f"{score:.1f} ({seconds / taken:.0f}x)" for score, taken in np.mean(results, axis=0)]


def sensors(bench: Bench) -> Table:
    table = Table("Six sensors for 240 s: SNR in dB, and times real time.", ["case", *MODES])
    for kind in ("still", "turn", "jump"):
        results = []
        for seed in (4, 5):
            mixture, truth = moving.drifting_mix(seed, kind)
            sf.write(bench.scratch / "in.wav", mixture / 16, moving.SENSOR_RATE, "FLOAT")
            row = []
            for options in MODES.values():
                sources, taken = separated(bench, *options)
                scores = moving.stretches(sources, truth, 5 * moving.SENSOR_RATE, measure=moving.scaled_snr)
                row.append((float(np.nanmean(scores)), taken))
            results.append(row)
        table.add(kind, *cells(results, 240))
    return table


def talkers(bench: Bench, voices: list[np.ndarray]) -> Table:
    table = Table("Four microphones for 60 s: SDR gained in dB, and times real time.", ["case", *MODES])
    for kind in ("still", "jump", "swap", "walk"):
        count, results = 3 if kind == "jump" else 2, []
        for seed in SEEDS:
            mixture, truth, _ = moving.moving(seed, voices, kind, count)
            sf.write(bench.scratch / "in.wav", mixture, RATE, "PCM_16")
            unseparated = moving.stretches(np.repeat(mixture[:, :1], count, axis=1), truth)
            row = []
            for options in MODES.values():
                sources, taken = separated(bench, "-n", count, *options)
                row.append((float(np.nanmean(moving.stretches(sources, truth) - unseparated)), taken))
            results.append(row)
        table.add(f"{kind}, {count} talkers", *cells(results, 60))
    return table


def dry(bench: Bench, voices: list[np.ndarray]) -> Table:
    table = Table(
        "Four microphones for 20 s, 0.6 s of echo: SDR gained against the dry voices in dB, and times real time.",
        ["talkers", "default", "--dereverb"],
    )
    for count in (1, 2):
        results = []
        for seed in range(10, 16):
            mixture, _, truth = moving.moving(seed, voices, "still", count, seconds=20, rt60=0.6)
            sf.write(bench.scratch / "in.wav", mixture, RATE, "PCM_16")
            runs = (separated(bench, "-n", count, *options) for options in ((), ("--dereverb",)))
            results.append([(improvement(y.reshape(truth.shape), mixture, truth), taken) for y, taken in runs])
        table.add(count, *cells(results, 20))
    return table


def run(bench: Bench) -> Iterator[Table]:
    yield sensors(bench)
    voices = [sf.read(path)[0] for path in sorted((bench.data / "voices").glob("*.flac"))]
    yield talkers(bench, voices)
    yield dry(bench, voices)
