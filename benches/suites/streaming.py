"""Reading and writing: transform beside sox and a plain copy, pipes, batches, memory and scaling."""

import json
import shutil
import subprocess
from collections.abc import Iterator

import numpy as np
import soundfile as sf

from harness import Bench, Table, seconds
from judge.linear import easy

RATE = 48_000


def write_mixture(bench: Bench, name: str, channels: int, frames: int, subtype: str = "PCM_16", times: int = 1) -> None:
    """A WAV file that holds one mixture `times` over."""
    mixtures, _ = easy(0, channels, frames)
    mixtures *= 0.9 / np.abs(mixtures).max()
    with sf.SoundFile(bench.scratch / name, "w", RATE, channels, subtype) as file:
        for _ in range(times):
            file.write(mixtures)


def shell(bench: Bench, script: str) -> str:
    """Runs a script in the scratch folder, with ica as $1, and returns its standard output."""
    command = ["bash", "-o", "pipefail", "-c", script, "bash", str(bench.binary)]
    return subprocess.run(command, cwd=bench.scratch, check=True, capture_output=True, text=True).stdout


def milliseconds(bench: Bench, script: str, repeats: int = 9) -> float:
    """The median time of a script that writes into an empty `out/`, less the shell's own."""

    def empty() -> None:
        shutil.rmtree(bench.scratch / "out", ignore_errors=True)
        (bench.scratch / "out").mkdir()

    return 1e3 * (seconds(lambda: shell(bench, script), repeats, empty) - seconds(lambda: shell(bench, ":"), 9))


def transform(bench: Bench) -> Table:
    title = "transform to float WAV in ms, beside sox remix with the same matrix and cp of the output."
    table = Table(title, ["input", "ica", "ica, pipe to pipe", "sox", "cp", "sox / ica", "ica / cp"])
    for channels, frames, subtype in [(4, 4_000_000, "PCM_16"), (7, 2_000_000, "PCM_24"), (31, 500_000, "FLOAT")]:
        write_mixture(bench, "in.wav", channels, frames, subtype)
        bench.ica("fit", "in.wav", "-o", "model.json", "--method", "fastica", "--force")
        bench.ica("transform", "-m", "model.json", "in.wav", "-o", "sources.wav", "--force")
        rows = json.loads((bench.scratch / "model.json").read_text())["unmixing"]
        remix = " ".join(",".join(f"{c}v{weight:.8f}" for c, weight in enumerate(row, 1)) for row in rows)
        ours = milliseconds(bench, '"$1" transform -m model.json in.wav -o out/x.wav')
        piped = milliseconds(bench, 'cat in.wav | "$1" transform -m model.json - | cat > /dev/null')
        sox = milliseconds(bench, f"sox in.wav -e float -b 32 out/x.wav remix -m {remix}", 3)
        copy = milliseconds(bench, "cp --reflink=never sources.wav out/x.wav")
        times = [f"{time:.1f}" for time in (ours, piped, sox, copy)]
        table.add(f"{channels} x {frames:,} {subtype}", *times, f"**{sox / ours:.1f}**", f"**{ours / copy:.2f}**")
    return table


def small_files(bench: Bench) -> Table:
    (bench.scratch / "takes").mkdir()
    write_mixture(bench, "take.wav", 2, 1_000)
    for number in range(1_000):
        shutil.copy(bench.scratch / "take.wav", bench.scratch / "takes" / f"{number}.wav")
    batch = '"$1" separate takes/*.wav --method fastica -o'
    shell(bench, f"{batch} written/")
    table = Table("separate --method fastica on WAV files of 2 x 1,000, in ms.", ["run", "time"])
    for name, script, repeats in [
        ("one file", '"$1" separate take.wav --method fastica -o out/', 51),
        ("1,000 files as a batch", f"{batch} out/", 3),
        ("cp of the 3,000 files that the batch writes", "cp -r written out/", 3),
    ]:
        table.add(name, f"{milliseconds(bench, script, repeats):.1f}")
    return table


def scaling(bench: Bench) -> Table:
    table = Table(
        "8-channel 16-bit WAV to float WAV, in ms.", ["command", "1,000,000 frames", "ten times that", "ratio"]
    )
    write_mixture(bench, "usual.wav", 8, 1_000_000)
    write_mixture(bench, "long.wav", 8, 1_000_000, times=10)
    bench.ica("fit", "usual.wav", "-o", "model.json", "--force")
    for command in ["separate", "separate --method fastica", "transform -m model.json"]:
        usual, long = (milliseconds(bench, f'"$1" {command} {name}.wav -o out/x.wav', 3) for name in ("usual", "long"))
        table.add(command, f"{usual:.0f}", f"{long:.0f}", f"{long / usual:.1f}")
    return table


def memory(bench: Bench) -> Table:
    table = Table("4-channel 24-bit WAV. Every frame must come out.", ["run", "seconds", "peak memory, MB"])
    write_mixture(bench, "short.wav", 4, 1_000_000, "PCM_24")
    bench.ica("fit", "short.wav", "-o", "model.json", "--force")
    shell(bench, "sox short.wav huge.wav repeat 166")
    measured = '/usr/bin/time -f "%e %M" -o usage "$1"'
    for name, script, frames in [
        (
            "transform, 3 GB from a sox pipe",
            f"sox short.wav -t wav - repeat 249 | {measured} transform -m model.json -",
            250e6,
        ),
        ("separate --max-memory 64M, a 2 GB file", f"{measured} separate huge.wav --max-memory 64M", 167e6),
        ("separate --max-memory 64M, a 2 GB pipe", f"cat huge.wav | {measured} separate - --max-memory 64M", 167e6),
    ]:
        written = int(shell(bench, f"{script} --format raw | wc -c"))
        if written != frames * 16:
            raise RuntimeError(f"{name}: {written} bytes came out")
        time, kibibytes = (bench.scratch / "usage").read_text().split()
        table.add(name, time, f"{int(kibibytes) * 1024 / 1e6:.0f}")
    return table


def run(bench: Bench) -> Iterator[Table]:
    for measure in (transform, small_files, scaling, memory):
        yield measure(bench)
