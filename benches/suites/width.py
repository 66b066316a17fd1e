"""Every command and method on a tiny, a usual and a ten times usual input, beside copying that input."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile as sf

from harness import Bench, Table, seconds
from judge.linear import easy
from judge.sparse_noisy import noisy, sparse_pnl, square_pnl

FIXTURES = Path(__file__).parent.parent.parent / "fixtures"
LENGTHS = [10_000, 200_000, 2_000_000]
LINEAR = ["entropy", "fastica", "infomax", "jade", "sobi"]

# Samples by channels, which are cut to each length, and the commands to run on them.
GROUPS: list[tuple[Callable[[], np.ndarray], list[str]]] = [
    (
        lambda: easy(11, 11, LENGTHS[-1])[0],
        [f"separate IN -o OUT --method {method}" for method in LINEAR]
        + [
            "separate IN -o OUT --approach deflation",
            "fit IN -o model.json --force",
            "fit IN -o model.json --force --report page.html",
            "transform IN -m model.json -o OUT",
            "clean IN --remove 1 -o OUT",
            "inspect IN",
            "entropy IN",
            "landscape IN --channels 1,2",
        ],
    ),
    (lambda: noisy(11, 7, 3, 10, LENGTHS[-1])[0], ["separate IN -o OUT --method noisy"]),
    (lambda: square_pnl(11, 3, LENGTHS[-1])[0], ["separate IN -o OUT --post-nonlinear"]),
    (lambda: sparse_pnl(11, 2, 3, 30, False, LENGTHS[-1])[0], ["separate IN -o OUT -n 3"]),
    (
        lambda: sparse_pnl(11, 2, 3, 30, True, LENGTHS[-1])[0],
        [f"separate IN -o OUT -n 3 {options}" for options in ("--post-nonlinear", "--method cluster-mlp")],
    ),
]
AUDIO = [("room.wav", "separate IN -o OUT"), ("song.wav", "separate IN -o OUT -n 3")]


def add_rows(bench: Bench, table: Table, samples: np.ndarray, extension: str, commands: list[str]) -> None:
    source, target = (bench.scratch / f"{name}.{extension}" for name in ("in", "out"))

    def clear(command: str) -> None:
        """Replacing a file would wait for the disk."""
        for name in ["model.json", "page.html"] if command.startswith("fit") else [target.name]:
            (bench.scratch / name).unlink(missing_ok=True)

    times: dict[str, list[float]] = {name: [] for name in [*commands, "cp"]}
    for length in LENGTHS:
        repeated = np.resize(samples, (length, samples.shape[1]))
        if extension == "wav":
            sf.write(source, repeated, 16_000, subtype="PCM_16")
        else:
            np.save(source, repeated.astype("f4"))
        for command in commands:
            arguments = command.replace("IN", source.name).replace("OUT", target.name).split()
            times[command].append(seconds(partial(bench.ica, *arguments), 3, partial(clear, command)))
        times["cp"].append(seconds(partial(shutil.copyfile, source, target), 3, partial(clear, "cp")))
    for name, row in times.items():
        shown = name.replace(" IN", "").replace(" -o OUT", "").replace(" -o model.json --force", "")
        table.add(f"`{shown}`", f"{samples.shape[1]}, {extension.upper()}", *(f"{1000 * time:.1f}" for time in row))


def run(bench: Bench) -> Iterator[Table]:
    table = Table("Milliseconds by length in samples.", ["command", "channels", *(f"{n:,}" for n in LENGTHS)])
    for make, commands in GROUPS:
        add_rows(bench, table, make(), "npy", commands)
    for name, command in AUDIO:
        add_rows(bench, table, sf.read(FIXTURES / name)[0], "wav", [command])
    yield table
