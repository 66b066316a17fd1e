"""`ica separate` from each format to itself, against Python reading, fitting and writing the same files."""

import shutil
import subprocess
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import edfio
import numpy as np
import pandas as pd
import soundfile as sf
from scipy.signal import lfilter
from sklearn.decomposition import FastICA

from harness import Bench, Table, seconds
from judge.linear import easy
from judge.scores import si_sdr

RATE = 250


@dataclass
class Format:
    """A kind of file, and how Python reads and writes samples by channels in it."""

    name: str
    extension: str
    read: Callable[[Path], np.ndarray]
    write: Callable[[Path, np.ndarray], object]


def table_format(name: str, extension: str, timed: bool = False, sep: str = ",", decimal: str = ".") -> Format:
    def read(path: Path) -> np.ndarray:
        return pd.read_csv(path, index_col=0 if timed else None, sep=sep, decimal=decimal).to_numpy("f4")

    def write(path: Path, values: np.ndarray) -> None:
        index = pd.Index(np.arange(len(values)) / RATE, name="time")
        pd.DataFrame(values, index=index).add_prefix("c").to_csv(path, index=timed, sep=sep, decimal=decimal)

    return Format(name, extension, read, write)


def edf_format(name: str, read_file: Callable[..., Any], file: type[Any], signal: type[Any]) -> Format:
    def read(path: Path) -> np.ndarray:
        return np.array([channel.data for channel in read_file(path).signals], dtype="f4").T

    def write(path: Path, values: np.ndarray) -> None:
        file([signal(row, RATE, label=f"c{k}") for k, row in enumerate(values.T.astype("f8"))]).write(path)

    return Format(name, name.lower(), read, write)


FORMATS = [
    table_format("CSV", "csv"),
    table_format("TSV with a time column", "tsv", timed=True, sep="\t"),
    table_format("semicolons and decimal commas", "csv", sep=";", decimal=","),
    Format("NPY", "npy", np.load, np.save),
    edf_format("EDF", edfio.read_edf, edfio.Edf, edfio.EdfSignal),
    edf_format("BDF", edfio.read_bdf, edfio.Bdf, edfio.BdfSignal),
]


def python(kind: Format, source: Path, target: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        kind.write(target, FastICA(random_state=0, whiten_solver="eigh").fit_transform(kind.read(source)))


def compare(bench: Bench, channels: int, samples: int, formats: list[Format]) -> Table:
    title = f"{channels} x {samples:,}, default method, in ms. The peer is pandas, numpy or edfio with tuned"
    columns = ["format", "MB", "peer", "dB", "ica", "speed-up", "dB", "ica, pipe to pipe", "copy"]
    table = Table(f"{title} scikit-learn. dB is mean SI-SDR.", columns)
    mixtures, sources = easy(0, channels, samples)
    for kind in formats:
        source, target = (bench.scratch / f"{name}.{kind.extension}" for name in ("in", "out"))
        kind.write(source, mixtures.astype("f4"))
        timed = partial(seconds, prepare=partial(target.unlink, missing_ok=True))

        copy = timed(partial(shutil.copyfile, source, target))
        ours = timed(partial(bench.ica, "separate", source, "-o", target))
        script = f"cat {source} | {bench.binary} separate - -q | cat > {target}"
        piped = timed(partial(subprocess.run, script, shell=True, check=True))
        quality = si_sdr(kind.read(target), sources).mean()
        peer = timed(partial(python, kind, source, target), 3)
        table.add(
            kind.name,
            f"{source.stat().st_size / 1e6:.0f}",
            f"{1000 * peer:.0f}",
            f"{si_sdr(kind.read(target), sources).mean():.1f}",
            f"{1000 * ours:.0f}",
            f"{peer / ours:.1f}",
            f"{quality:.1f}",
            f"{1000 * piped:.0f}",
            f"{1000 * copy:.0f}",
        )
    return table


def flac(bench: Bench, channels: int, bits: int, samples: int = 48_000 * 120) -> list[list[str]]:
    """Rows that compare reading and writing FLAC with going through ffmpeg."""
    mixtures = lfilter([1], [1, -0.95], easy(0, channels, samples)[0], axis=0)
    for name in ("in.wav", "in.flac"):
        sf.write(bench.scratch / name, 0.9 * mixtures / np.abs(mixtures).max(), 48_000, f"PCM_{bits}")
    ffmpeg, separate = "ffmpeg -v error -i", '"$1" separate -q --method fastica'
    pcm = f"-c:a pcm_s{bits}le"
    jobs = {
        "to WAV": (f'"$1" clean -q in.flac --remove none --bits {bits} -o out.wav', f"{ffmpeg} in.flac {pcm} out.wav"),
        "from WAV": ('"$1" clean -q in.wav --remove none -o out.flac', f"{ffmpeg} in.wav out.flac"),
        "`separate`": (f"{separate} in.flac -o out.wav", f"{ffmpeg} in.flac {pcm} -f wav - | {separate} - -o out.wav"),
    }

    def clear() -> None:
        for path in bench.scratch.glob("out.*"):
            path.unlink()

    def timed(script: str) -> float:
        command = ["sh", "-c", script, "sh", str(bench.binary)]
        return seconds(partial(subprocess.run, command, cwd=bench.scratch, check=True), prepare=clear)

    times = {job: [timed(script) for script in scripts] for job, scripts in jobs.items()}
    return [
        [job, f"{channels} x {bits}", f"{1000 * peer:.0f}", f"{1000 * ours:.0f}", f"{peer / ours:.1f}"]
        for job, (ours, peer) in times.items()
    ]


def run(bench: Bench) -> Iterator[Table]:
    yield compare(bench, 14, 150_000, FORMATS)
    yield compare(bench, 3, 1_000_000, FORMATS[:1])
    yield compare(bench, 61, 40_000, FORMATS[:1])
    table = Table("Two minutes of FLAC at 48 kHz, in ms.", ["job", "channels x bits", "ffmpeg", "ica", "speed-up"])
    for row in flac(bench, 2, 16) + flac(bench, 4, 24):
        table.add(*row)
    yield table
