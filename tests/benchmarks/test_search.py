"""The comparison of searches: its record is today's, Episode 11 quotes it, and it is fair."""

import json

import numpy as np
import pytest

from benchmarks import search
from slurmfit.sweep.study import Method
from tfhpc import programs
from tfhpc.paths import ROOT

RECORD = json.loads(search.RECORD.read_text())


def test_the_record_is_that_of_todays_code():
    assert not programs.changed(RECORD["programs"]), "run python -m benchmarks.search"


def test_episode_11_quotes_the_record():
    page = " ".join((ROOT / "episodes/11-sweeps.md").read_text().split())
    for name, method in RECORD["methods"].items():
        trials, test = method["trials"]["mean"], method["test"]
        assert f"| {name} | {trials:.0f} | {test['mean']:.1%} | {100 * test['sd']:.1f} |" in page
    adaptive = RECORD["methods"]["adaptive"]
    gain = adaptive["test_gain_over_random"]
    assert f"{gain['wins']} of the {len(adaptive['test']['values'])} seeds" in page
    assert round(100 * gain["mean"]) == 2 and "about two points" in page


@pytest.mark.parametrize("name", search.METHODS)
def test_every_method_spends_the_same_number_of_epochs(name, monkeypatch):
    epochs = []
    train_epoch = search.Network.train_epoch
    monkeypatch.setattr(search, "BUDGET", 95)
    monkeypatch.setattr(search.Network, "train_epoch", lambda *a: epochs.append(train_epoch(*a)))
    found = search.search(Method(0, **search.METHODS[name]), search.examples())
    assert len(epochs) == 95 and found["test"] > 0.3
    assert found["trials"] >= 9 if "pruning" in name else found["trials"] == 9


def test_the_networks_gradient_is_that_of_its_loss():
    settings = {"learning_rate": 1, "momentum": 0, "weight_decay": 0, "width": 5}
    network = search.Network(settings, [0])
    (x, y), _, _ = search.examples()

    def loss():
        _, logits = network._forward(x)
        return np.mean(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(y)), y])

    for weight, gradient in zip(network.weights, network._gradients(x, y), strict=True):
        before = loss()
        weight.flat[3] += 1e-7
        assert (loss() - before) / 1e-7 == pytest.approx(gradient.flat[3], abs=1e-4)
