"""What a search and `python -m slurmfit runs` see of a run that has not finished."""

import keras
import pytest
from cases import BATCH, at_step, data, regression

import slurmfit
from slurmfit import histories, overview


def test_a_search_sees_each_epoch_and_the_list_sees_the_state(tmp_path, monkeypatch):
    monkeypatch.setenv(histories.EVERY_EPOCH, "1")
    seen = []

    class Look(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            looked = overview.read(tmp_path)
            seen.append((looked.state, looked.epochs))

    with pytest.raises(SystemExit), slurmfit.Run(tmp_path, settings={"width": 3}) as run:
        callbacks = [Look(), at_step(16)]
        run.fit(regression(), *data(), BATCH, 5, 0, callbacks, validation_data=data(seed=1))
    assert seen == [("running", 0), ("running", 1), ("running", 2)]

    stopped = overview.read(tmp_path)
    assert (stopped.state, stopped.settings) == ("stopped", {"width": 3})
    assert stopped.scores["val_mae"] == stopped.curves["val_mae"][1]
