"""The models and the staged data that released versions wrote still open, and mean the same.

Each CSV file is what that version's predict.py wrote for the model and the images beside it.
"""

import csv
import zipfile
from pathlib import Path

import numpy as np
import pytest

import predict
from pictures import class_names
from pictures.folders.survey import Survey
from slurmfit import Refused
from tfhpc import data
from tfhpc.data.fetch import fetch

HERE = Path(__file__).parent


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    "release, model, answers, stored_scale",
    [
        ("2b3a6da", "model.keras", "predictions.csv", None),
        ("0131ffb", "format-1.keras", "format-1.csv", {}),
        ("0131ffb", "format-2.keras", "format-2.csv", {"integer": [0, 4095], "float": [0, 2]}),
    ],
)
def test_a_stored_model_predicts_as_it_did(monkeypatch, release, model, answers, stored_scale):
    import keras

    monkeypatch.chdir(HERE / release / "predictions")
    classes, scale = class_names.read_with_scale(Path(model))
    assert (classes, scale) == (["dark", "light"], stored_scale)

    survey = Survey()
    paths = predict.find_images(["images"], survey)
    scale = predict.scale_for(paths, survey, scale)
    now = list(predict.predictions(keras.saving.load_model(model), paths, classes, scale))
    _, *then = csv.reader(Path(answers).read_text(encoding="utf-8").splitlines())
    assert [row[:2] for row in now] == [row[:2] for row in then]
    np.testing.assert_allclose(
        [row[2:] for row in now], np.float32([row[2:] for row in then]), atol=2e-3
    )
    assert predict.only_predictions(Path(answers))


def test_a_model_from_a_newer_version_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.keras", "w") as archive:
        archive.writestr("classes.json", '{"format": 3}')
    with pytest.raises(Refused, match="has format 3"):
        class_names.read_with_scale(tmp_path / "model.keras")


def test_staged_data_of_version_1_loads_and_is_not_fetched_again(monkeypatch):
    # That version's `fetch` staged this from a source of six small images.
    staged = HERE / "2b3a6da/staged"
    monkeypatch.setenv("TFHPC_DATA", str(staged))
    assert fetch("mnist", source=staged / "no such source") == staged / "mnist.npz"
    (x_train, y_train), (x_test, y_test) = data.load("mnist")
    pixels = np.concatenate([x_train, x_test])
    np.testing.assert_array_equal(pixels, np.arange(96).reshape(6, 4, 4, 1))
    assert (y_train.tolist(), y_test.tolist()) == ([0, 1, 2, 3], [1, 2])
