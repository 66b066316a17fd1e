"""The default on sources with memory, and on real EEG that it has not seen."""

import json
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
from picard import picard
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import FastICA

from harness import Bench, Table
from judge import memory
from judge.artefacts import highpass
from judge.scores import mutual_information_reduction

SEEDS, HELD_OUT = range(20), range(200, 240)
EEG = {"eeglab_32ch.edf": 32, "eegmmidb_S088R10.edf": 64}


def fit(bench: Bench, mixtures: np.ndarray, *options: object) -> dict:
    np.save(bench.scratch / "in.npy", mixtures)
    return json.loads(bench.ica("fit", "in.npy", *options))


def figure_errors(model: dict, problem: memory.Problem) -> np.ndarray:
    """Each source's `separation`, less its true SIR."""
    count = len(model["sources"])
    fits = np.corrcoef(model["unmixing"] @ problem[1].T, problem[2].T)[:count, count:] ** 2
    true = 10 * np.log10(fits / (1 - fits))
    return np.array([source["separation"] for source in model["sources"]]) - true[linear_sum_assignment(-true)]


def sources_with_memory(bench: Bench) -> Table:
    recorded = partial(memory.recorded, pool=memory.recordings(bench.data))
    problems: dict[str, Callable[[int], memory.Problem]] = {
        "`recorded`, 4 channels": partial(recorded, channels=4),
        "`recorded`, 8 channels": partial(recorded, channels=8),
        "`recorded` 4, condition 10, noise 0.01": partial(recorded, channels=4, condition=10, noise=0.01),
        "The same, noise 0.1": partial(recorded, channels=4, condition=10, noise=0.1),
        "`resonances` 4 x 3,000": partial(memory.resonances, channels=4, samples=3000),
        "`walks` 4 x 1,500": partial(memory.walks, channels=4, samples=1500),
    }
    columns = ["problem", "scikit-learn", "sobi", "default", "default, held-out seeds", "`separation` within 5 dB"]
    table = Table(f"Mean SIR in dB over {len(SEEDS)} seeds, and over {len(HELD_OUT)} others.", columns)
    for name, make in problems.items():
        cases, others = [make(seed) for seed in SEEDS], [make(seed) for seed in HELD_OUT]
        models = [fit(bench, case[0]) for case in cases + others]
        ours = [
            memory.sir(np.array(m["unmixing"]), case).mean() for m, case in zip(models, cases + others, strict=True)
        ]
        peer = [memory.sir(FastICA(random_state=0).fit(case[0]).components_, case).mean() for case in cases]
        sobi = [memory.sir(np.array(fit(bench, c[0], "--method", "sobi")["unmixing"]), c).mean() for c in cases]
        errors = np.concatenate([figure_errors(*pair) for pair in zip(models, cases + others, strict=True)])
        means = (f"{np.mean(scores):.1f}" for scores in (peer, sobi, ours[: len(cases)], ours[len(cases) :]))
        table.add(name, *means, f"{np.mean(abs(errors) < 5):.0%}")
    return table


def held_out_eeg(bench: Bench) -> Table:
    title = "Real EEG, high-passed at 1 Hz: nats removed from one half by a fit on the other, both ways."
    table = Table(title, ["recording", "Picard", "default", "gain", "sources that keep their number under SSE2"])
    for name, channels in EEG.items():
        path = bench.data / "eeg" / name
        halves = np.array_split(highpass(memory.edf(path, channels), 128), 2)
        peer, ours = [], []
        for seen, unseen in (halves, halves[::-1]):
            whitening, rotation, _ = picard(seen.T, ortho=False, extended=False, random_state=0)
            peer.append(mutual_information_reduction(unseen @ (rotation @ whitening).T, unseen))
            ours.append(mutual_information_reduction(unseen @ np.transpose(fit(bench, seen)["unmixing"]), unseen))

        def sources(env: Mapping[str, str], path: object = path) -> np.ndarray:
            bench.ica("separate", path, "-fo", "out.npy", env=env)
            return np.load(bench.scratch / "out.npy").T

        same = sum(
            np.corrcoef(a, b)[0, 1] > 0.99 for a, b in zip(sources({}), sources({"ICA_SIMD": "sse2"}), strict=True)
        )
        gain = np.mean(ours) - np.mean(peer)
        table.add(name, f"{np.mean(peer):.2f}", f"{np.mean(ours):.2f}", f"{gain:+.2f}", f"{same} of {channels}")
    return table


def run(bench: Bench) -> Iterator[Table]:
    with warnings.catch_warnings(action="ignore"):
        yield sources_with_memory(bench)
        yield held_out_eeg(bench)
