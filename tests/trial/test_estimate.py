"""The arithmetic of the estimate, with steps whose times are known."""

from types import SimpleNamespace

import pytest

from tfhpc.trial.estimate import Unknown, estimate
from tfhpc.trial.inside.tfhpc_trial import shortening


def passes(monkeypatch, length, steps_of_each_pass, seconds):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(shortening, "time", SimpleNamespace(monotonic=lambda: clock.now))
    counted = shortening.Passes()
    counted.length = length
    for steps in steps_of_each_pass:
        counted.begin()
        for _ in range(steps):
            clock.now += seconds
            counted.step(1)
        if not counted.is_at_its_end():
            counted.cut_short()
        counted.end()
    return counted.summary()


def trial_of_ten_epochs(monkeypatch, length):
    """It ran three, with 21 steps of 2 s and 3 validations of 5 steps of 1 s."""
    fit = {
        "task": "only",
        "is_fit": True,
        "epochs_left_out": 7,
        "seconds_between_epochs": 2 + 1,  # the first step of an epoch, and of its validation
        "training": passes(monkeypatch, length, [10, 10, 1], seconds=2),
        "validation": passes(monkeypatch, 5, [5, 5, 5], seconds=1),
        "may_stop_early": False,
    }
    return SimpleNamespace(tasks=[], events=lambda kind: [fit], seconds=30 + 21 * 2 + 15)


def test_it_is_the_start_and_every_step_of_the_real_job(monkeypatch):
    whole = estimate(trial_of_ten_epochs(monkeypatch, length=100))
    assert whole.seconds == pytest.approx(30 + 10 * (100 * 2 + 5 * 1))
    assert "10 epochs of 100 steps, at the 2000.0 ms that 17 timed steps" in whole.basis


def test_there_is_none_for_data_of_unknown_length(monkeypatch):
    with pytest.raises(Unknown, match="how many batches"):
        estimate(trial_of_ten_epochs(monkeypatch, length=None))
