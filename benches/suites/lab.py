"""Reading the formats of EEG and MEG, against MNE reading the same files."""

import json
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import mne
import numpy as np
import pybv
from scipy.io import loadmat, savemat

from harness import Bench, Table, seconds

RATE = 500
Write = Callable[[mne.io.RawArray, Path], object]


def brainvision(raw: mne.io.RawArray, path: Path, sample: str) -> None:
    options = {"fname_base": path.stem, "folder_out": path.parent, "fmt": sample}
    pybv.write_brainvision(data=raw.get_data(), sfreq=RATE, ch_names=raw.ch_names, **options)


def eeglab(raw: mne.io.RawArray, path: Path, fdt: bool = False, compressed: bool = False) -> None:
    raw.export(path)
    fields = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
    fields["data"] = fields["data"].astype("f4")
    if fdt:
        fields["data"].T.tofile(path.with_suffix(".fdt"))
        fields["data"] = path.with_suffix(".fdt").name
    savemat(path, fields, appendmat=False, do_compression=compressed)


FORMATS: list[tuple[str, str, Write]] = [
    ("BrainVision, 16 bits", "short.vhdr", partial(brainvision, sample="binary_int16")),
    ("BrainVision, floats", "float.vhdr", partial(brainvision, sample="binary_float32")),
    ("EEGLAB with .fdt", "two.set", partial(eeglab, fdt=True)),
    ("EEGLAB, one file", "one.set", eeglab),
    ("EEGLAB, compressed", "packed.set", partial(eeglab, compressed=True)),
    ("FIF", "float_raw.fif", lambda raw, path: raw.save(path)),
    ("FIF, split", "split_raw.fif", lambda raw, path: raw.save(path, split_size="20MB")),
    ("EDF", "plain.edf", lambda raw, path: raw.export(path)),
]


def run(bench: Bench) -> Iterator[Table]:
    channels, samples = 64, 20 * 60 * RATE
    title = (
        f"{channels} x {samples:,}, in ms: `ica inspect`, which reads every sample, and `read_raw(preload=True)` once"
        " MNE is imported. The error is the largest in a channel's standard deviation, relative to MNE's."
    )
    table = Table(title, ["format", "MNE", "ica", "speed-up", "error"])
    volts = 20e-6 * np.random.default_rng(0).laplace(size=(channels, samples))
    with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
        raw = mne.io.RawArray(volts, mne.create_info(channels, RATE, "eeg"))
        for name, file, write in FORMATS:
            path = bench.scratch / file
            write(raw, path)
            theirs, ours = partial(mne.io.read_raw, path, preload=True), partial(bench.ica, "inspect", path, "--json")
            listed = json.loads(ours())["channels"][:channels]
            levels = np.array([own["std"] * (1 if own["unit"] == "V" else 1e-6) for own in listed])
            error = np.abs(levels / theirs().get_data().std(axis=1) - 1).max()
            peer, own = seconds(theirs, 3), seconds(ours)
            table.add(name, f"{1000 * peer:.0f}", f"{1000 * own:.0f}", f"{peer / own:.1f}", f"{error:.0e}")
    yield table
