"""`--method room` beside pyroomacoustics: quality, speed, counting, and the choice of method."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile as sf
from scipy import signal

from harness import Bench, Table, seconds
from judge import random_rooms, rooms
from judge.rooms import RATE, Case

HELD_OUT_CASES = 24
COUNTING_CASES = 40
CLIPS = 240

# Each peer's window at 16 kHz and its call. They are told the number of sources, which ica is not.
PEERS: dict[str, tuple[int, Callable[[np.ndarray, int], np.ndarray]]] = {
    "AuxIVA": (4096, lambda spectra, sources: pra.bss.auxiva(spectra, sources, n_iter=50)),
    "ILRMA": (4096, lambda spectra, _: pra.bss.ilrma(spectra, n_iter=50)),
    "FastMNMF2": (4096, lambda spectra, sources: pra.bss.fastmnmf2(spectra, sources, n_iter=50)),
}


def peer(name: str, case: Case) -> tuple[float, float]:
    """A peer's SDR improvement, and its seconds without the transforms or any file."""
    _, rate, mixture, images = case
    window, separate = PEERS[name]
    window = 2 ** round(np.log2(window * rate / RATE))
    spectra = signal.stft(mixture.T, nperseg=window, noverlap=window * 3 // 4)[2].T.copy()
    np.random.seed(0)
    started = time.perf_counter()
    try:
        separated = separate(spectra * window, images.shape[1])
    except np.linalg.LinAlgError:
        return np.nan, np.nan
    taken = time.perf_counter() - started
    if not np.isfinite(separated).all():
        return np.nan, np.nan
    estimates = signal.istft(separated.T, nperseg=window, noverlap=window * 3 // 4)[1].T
    return random_rooms.improvement(estimates[: len(mixture)], case), taken
