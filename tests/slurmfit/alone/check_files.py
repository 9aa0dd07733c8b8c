"""Data in files and in DataFrames trains as the same data in arrays does."""

import h5py
import keras
import numpy as np
import pytest
from cases import at_step

import slurmfit
from slurmfit import arrays, mixing, stored

X = np.random.default_rng(0).normal(size=(200, 3))
Y = X.sum(axis=1)
TRAINING, HELD_OUT = slurmfit.split(200, fold=0)


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(arrays, "MOST_BYTES_TO_LOAD", 0)
    monkeypatch.setattr(stored, "LEAST_BLOCK_BYTES", 1)
    monkeypatch.setattr(mixing, "WINDOW_BYTES", 1)
    monkeypatch.setattr(mixing, "LEAST_WINDOW", 4)


@pytest.fixture
def file(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as opened:
        yield opened


def line(*layers):
    model = keras.Sequential([*layers, keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.05), "mse")
    return model


def train(out, data, step=None, replicas=1, **options):
    with slurmfit.Run(out, replicas=replicas) as run:
        model = line(keras.Input((3,)))
        history = run.fit(model, *data, 16, 2, 0, [at_step(step)], **options)
        return model.get_weights()[0].tobytes(), history.history


def test_rows_of_a_file_equal_a_copy_of_them_and_are_the_same_experiment(tmp_path, file):
    file["x"], file["y"] = X, Y
    data = (file["x"], file["y"])
    copied = train(tmp_path / "a", (X[TRAINING], Y[TRAINING]), validation_split=0.25)
    with pytest.raises(SystemExit, match="75"):
        train(tmp_path / "b", slurmfit.take((X, Y), TRAINING), 3, validation_split=0.25)
    assert train(tmp_path / "b", slurmfit.take(data, TRAINING), validation_split=0.25) == copied
    with pytest.raises(slurmfit.Refused, match="values have changed"):
        train(tmp_path / "b", slurmfit.take(data, TRAINING[::-1]), validation_split=0.25)


@pytest.mark.parametrize(("library", "replicas"), [("h5py", 2), ("zarr", 1)])
def test_a_chunked_file_resumes_exactly(tmp_path, file, library, replicas):
    if library == "zarr":
        x = pytest.importorskip("zarr").create_array(tmp_path / "x", data=X, chunks=(10, 3))
    else:
        x = file.create_dataset("x", data=X, chunks=(10, 3), compression="gzip")
    data = slurmfit.take((x, Y), TRAINING)
    options = {"replicas": replicas, "validation_data": slurmfit.take((x, Y), HELD_OUT)}
    unbroken = train(tmp_path / "a", data, **options)
    with pytest.raises(SystemExit, match="75"):
        train(tmp_path / "b", data, 13, **options)
    assert train(tmp_path / "b", data, **options) == unbroken
    assert unbroken[1]["val_loss"][-1] < 0.1 * Y.var(), "each row kept its own target"


def test_a_gap_that_the_first_look_missed_is_refused_in_training(tmp_path, monkeypatch):
    netcdf = pytest.importorskip("netCDF4")
    monkeypatch.setattr("slurmfit.reading.PIECE", 30)
    monkeypatch.setattr("slurmfit.reading.MOST_FROM_DISK", 100)
    with netcdf.Dataset(tmp_path / "x.nc", "w") as file:
        file.createDimension("row", 200)
        file.createDimension("column", 3)
        x = file.createVariable("x", "f8", ("row", "column"), chunksizes=(10, 3))
        x[:] = np.ma.masked_equal(X, X[-1, 0])
        with pytest.raises(slurmfit.Refused, match="masked array"):
            train(tmp_path / "run", (x, Y))


def test_dataframes_train_as_under_plain_fit(tmp_path):
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b")})
    cases = {
        "dummies": pd.get_dummies(table),
        "whole numbers": table[["size"]].assign(count=np.arange(200) % 3),
        "one Series": table["size"],
    }
    options = {"y": pd.Series(Y), "verbose": 0, "shuffle": False, "validation_split": 0.2}
    for name, x in cases.items():
        keras.utils.set_random_seed(0)
        expected = line().fit(x, **options).history
        with slurmfit.Run(tmp_path / name) as run:
            ours = run.fit(line(), x, **options).history
        for curve, values in expected.items():
            assert ours[curve] == pytest.approx(values, rel=1e-5), name

    with slurmfit.Run(tmp_path / "text") as run:
        nullable = cases["dummies"].convert_dtypes()
        scores = run.evaluate(model := line(), *slurmfit.take((nullable, Y), HELD_OUT))
        assert scores == run.evaluate(model, cases["dummies"].iloc[HELD_OUT], Y[HELD_OUT])
        with pytest.raises(slurmfit.Refused, match="do not hold numbers: kind"):
            run.fit(line(), table, Y)


SEQUENCES = [np.ones(length) for length in (5, 5, 3, 7)]


@pytest.mark.parametrize(
    ("x", "advice"),
    [
        (SEQUENCES, "pad_sequences"),
        ({"words": [list(sequence) for sequence in SEQUENCES]}, "pad_sequences"),
        (np.array(SEQUENCES, object), "pad_sequences"),
        ([np.ones(4), np.ones(3)], "equally many rows"),
        ([[1, 2, 3]] * 4, "np.array"),
        (np.zeros(4, [("rain", "f4"), ("flow", "f4")]), "named columns rain, flow"),
    ],
)
def test_data_that_makes_no_batches_gets_its_fix(tmp_path, x, advice):
    with pytest.raises(slurmfit.Refused, match=advice), slurmfit.Run(tmp_path) as run:
        run.fit(line(), x, np.ones(4))
