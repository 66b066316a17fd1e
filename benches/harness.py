"""What every suite needs: running ica, timing, and tables."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


class NeedsData(Exception):
    """A table needs real recordings, and no folder of them was given."""


@dataclass
class Bench:
    binary: Path
    scratch: Path
    recordings: Path | None

    @property
    def data(self) -> Path:
        """The folder of real recordings. A suite yields the tables that need none first."""
        if self.recordings is None:
            raise NeedsData
        return self.recordings

    def ica(self, *arguments: object, env: Mapping[str, str] | None = None) -> str:
        """Runs ica in the scratch folder and returns its standard output."""
        command = [str(self.binary), *map(str, arguments)]
        done = subprocess.run(command, cwd=self.scratch, env={**os.environ, **(env or {})}, capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(command)}\n{done.stderr.decode()}")
        return done.stdout.decode()

    def separate(self, mixtures: np.ndarray, *options: object) -> np.ndarray:
        """The sources that `ica separate` finds in an array of samples by channels."""
        np.save(self.scratch / "in.npy", mixtures)
        self.ica("separate", "in.npy", "-o", "out.npy", "--force", *options)
        return np.load(self.scratch / "out.npy")


def seconds(work: Callable[[], object], repeats: int = 5, prepare: Callable[[], object] = lambda: None) -> float:
    """The median wall time of `work`. `prepare` runs before each repeat, off the clock."""
    times = []
    for _ in range(repeats):
        prepare()
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


@dataclass
class Table:
    title: str
    columns: Sequence[str]
    rows: list[Sequence[object]] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        self.rows.append(cells)

    def __str__(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        return f"{self.title}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
