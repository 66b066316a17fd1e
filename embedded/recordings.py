"""Mixes test signals, has the desktop separate them, and writes both as C for the firmware.

Usage: recordings.py ICA FOLDER
"""

import csv
import math
import random
import subprocess
import sys
from pathlib import Path

# Channels, samples and offset. The last leaves every kernel a remainder, near the top of a 24-bit converter.
SHAPES = [(2, 512, 0), (8, 4096, 0), (5, 1001, 8_000_000)]


def mixture(channels: int, samples: int, offset: int) -> list[list[int]]:
    """Frames of Laplace and uniform sources in turn, mixed at random and rounded as by a converter."""
    uniform = random.Random(channels).uniform
    mixing = [[uniform(-1000, 1000) for _ in range(channels)] for _ in range(channels)]
    frames = []
    for _ in range(samples):
        draws = [uniform(-1, 1) for _ in range(channels)]
        sources = [2 * u if j % 2 else math.copysign(math.log(1 - abs(u)), u) for j, u in enumerate(draws)]
        frames.append([offset + round(sum(a * s for a, s in zip(row, sources, strict=True))) for row in mixing])
    return frames


def c_array(name: str, table: Path) -> str:
    """A CSV file's columns, one after another."""
    _, *frames = csv.reader(table.read_text().splitlines())
    values = ",".join(value for column in zip(*frames, strict=True) for value in column)
    return f"static const float {name}[] = {{{values}}};"


def main(ica: str, folder: Path) -> None:
    lines, entries = ['#include "recordings.h"'], []
    for channels, samples, offset in SHAPES:
        name = f"mix{channels}"
        with (folder / f"{name}.csv").open("w", newline="") as table:
            csv.writer(table).writerow(f"sensor_{i}" for i in range(channels))
            csv.writer(table).writerows(mixture(channels, samples, offset))
        for command in (
            f"separate {name}.csv --method fastica -o ./",
            f"export -m {name}_model.json --name {name} -o {name}.h",
        ):
            subprocess.run([ica, *command.split(), "--quiet", "--force"], cwd=folder, check=True)
        lines += [
            f'#include "{name}.h"',
            c_array(f"{name}_mixed", folder / f"{name}.csv"),
            c_array(f"{name}_desktop", folder / f"{name}_sources.csv"),
        ]
        title = f"{channels} x {samples}" + (f", offset {offset}" if offset else "")
        entries.append(f'{{"{title}", {channels}, {samples}, {name}_mixed, {name}_desktop, {name}_transform}},')
    lines += ["const struct recording recordings[] = {", *entries, "{0, 0, 0, 0, 0, 0}};", ""]
    (folder / "recordings.c").write_text("\n".join(lines))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
