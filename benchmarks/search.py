"""Compare slurmfit's adaptive search with random search, at the same number of epochs.

The problem is small enough to repeat many times: a network with one hidden layer, written in
NumPy, on 1,000 of the shipped garments at 7 by 7 pixels. To renew the record, in about a minute:

    python -m benchmarks.search
"""

import argparse
import importlib.metadata
import json
import math
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from slurmfit.sweep.space import Range
from slurmfit.sweep.study import Method, Study
from tfhpc import data, programs
from tfhpc.paths import ROOT

RECORD = ROOT / "recorded/search.json"
SOURCES = [ROOT / "benchmarks/search.py", ROOT / "slurm/slurmfit/sweep/study.py"]
EPOCHS = 10  # of a trial that is not pruned
BUDGET = 300  # epochs, for each search
SPACE = {
    "learning_rate": Range("log-float", 0.0001, 1),
    "momentum": Range("float", 0, 0.99),
    "weight_decay": Range("log-float", 0.000001, 0.1),
    "width": Range("log-int", 4, 64),
}
METHODS = {
    "random": {"is_random": True, "prunes": False},
    "adaptive": {"is_random": False, "prunes": False},
    "adaptive with pruning": {"is_random": False, "prunes": True},
}

Examples = tuple[np.ndarray, np.ndarray]


class Network:
    """A classifier with one hidden layer, trained by gradient descent with momentum."""

    def __init__(self, settings: dict[str, str], seed: list[int]) -> None:
        self.rate = float(settings["learning_rate"])
        self.momentum = float(settings["momentum"])
        self.decay = float(settings["weight_decay"])
        self.chance = np.random.default_rng(seed)
        width = int(settings["width"])
        first = self.chance.normal(0, math.sqrt(2 / 49), (49, width))
        second = self.chance.normal(0, math.sqrt(1 / width), (width, 10))
        self.weights = [first, np.zeros(width), second, np.zeros(10)]
        self.speeds = [np.zeros_like(weight) for weight in self.weights]

    def train_epoch(self, x: np.ndarray, y: np.ndarray) -> None:
        for rows in self.chance.permutation(len(x)).reshape(-1, 100):
            gradients = self._gradients(x[rows], y[rows])
            for weight, speed, gradient in zip(self.weights, self.speeds, gradients, strict=True):
                speed *= self.momentum
                speed -= self.rate * (gradient + self.decay * weight)
                weight += speed

    def accuracy(self, x: np.ndarray, y: np.ndarray) -> float:
        _, logits = self._forward(x)
        return float(np.mean(logits.argmax(axis=1) == y))

    def _forward(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, first_bias, second, second_bias = self.weights
        hidden = np.maximum(x @ first + first_bias, 0)
        return hidden, hidden @ second + second_bias

    def _gradients(self, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        """Return the gradients of the cross-entropy, in the order of `weights`."""
        hidden, logits = self._forward(x)
        errors = np.exp(logits - logits.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(y)), y] -= 1
        errors /= len(y)
        inner = (errors @ self.weights[2].T) * (hidden > 0)
        return [x.T @ inner, inner.sum(axis=0), hidden.T @ errors, errors.sum(axis=0)]


def examples() -> tuple[Examples, Examples, Examples]:
    """Return the training, validation and test sets."""
    (images, labels), (test_images, test_labels) = data.load()

    def small(batch: np.ndarray) -> np.ndarray:
        return batch.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49) / 255 - 0.3

    chosen = np.random.default_rng(0).permutation(len(labels))[:2000]
    x, y = small(images[chosen]), labels[chosen]
    return (x[:1000], y[:1000]), (x[1000:], y[1000:]), (small(test_images), test_labels)


def finished_trials(
    study: Study, training: Examples, validation: Examples
) -> Iterator[tuple[float, Network]]:
    """Spend the budget. A trial that it cuts short has no score."""
    spent = 0
    while True:
        number = study.add_trial(BUDGET)
        assert number is not None
        trial = study.open(number, task=1)
        assert trial is not None
        network = Network(trial.settings, [study.method.seed, number])
        curve: list[float] = []
        while len(curve) < EPOCHS:
            if spent == BUDGET:
                return
            network.train_epoch(*training)
            spent += 1
            curve.append(network.accuracy(*validation))
            if trial.report(curve) and len(curve) < EPOCHS:
                trial.prune()
                break
        else:
            trial.complete(curve[-1])
            yield curve[-1], network


def search(method: Method, sets: tuple[Examples, Examples, Examples]) -> dict[str, float]:
    """Choose a network by its validation accuracy, and score that one on the test set."""
    training, validation, test = sets
    study = Study(None, SPACE, lowest=False, method=method)
    with np.errstate(all="ignore"):  # Some settings diverge, and then score as guessing does.
        score, best = max(finished_trials(study, training, validation), key=lambda pair: pair[0])
    counts = study.counts(BUDGET)
    trials = counts["finished"] + counts["pruned"]
    return {"trials": trials, "validation": score, "test": best.accuracy(*test)}


def summarise(searches: list[dict[str, float]], random: list[dict[str, float]]) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    for name in searches[0]:
        values = [one[name] for one in searches]
        summary[name] = {"mean": fmean(values), "sd": stdev(values), "values": values}
    gains = [one["test"] - other["test"] for one, other in zip(searches, random, strict=True)]
    summary["test_gain_over_random"] = {
        "mean": fmean(gains),
        "standard_error": stdev(gains) / math.sqrt(len(gains)),
        "wins": sum(gain > 0 for gain in gains),
    }
    return summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="searches by each method")
    parser.add_argument("--out", type=Path, default=RECORD)
    args = parser.parse_args()
    if args.seeds < 2:
        parser.error("a spread needs two seeds or more")

    sets = examples()
    searches = {}
    summaries = {}
    for name, how in METHODS.items():
        searches[name] = [search(Method(seed, **how), sets) for seed in range(args.seeds)]
        summaries[name] = summarise(searches[name], searches["random"])
        test = summaries[name]["test"]
        print(f"{name}: test accuracy {test['mean']:.1%}, sd {100 * test['sd']:.1f}", flush=True)

    record = {
        "format": 1,
        "command": f"python -m benchmarks.search --seeds {args.seeds}",
        "date": str(date.today()),
        "versions": {name: importlib.metadata.version(name) for name in ("numpy", "optuna")},
        "programs": programs.checksums(SOURCES),
        "epochs_of_a_trial": EPOCHS,
        "epochs_of_a_search": BUDGET,
        "methods": summaries,
    }
    args.out.write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main()
