"""A folder holds one experiment: what counts as another one, and what becomes of it."""

import json
from pathlib import Path

import cases
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import slurmfit
from slurmfit import reading

X = np.random.default_rng(0).normal(size=(4000, 3)).astype("float32")
Y = X.sum(axis=1)
CLASSES = (Y > 0).astype(int)
OWN_CODE = '''
import keras

WEIGHT = 2.0


class Gate(keras.layers.Layer):
    """Its configuration says nothing of what it does."""

    def __init__(self, sharpness=1):
        super().__init__()
        self.factor = float(sharpness)

    def get_config(self):
        return {}

    def call(self, x):
        return x * keras.ops.sigmoid(x * self.factor)


class Stepper(keras.Sequential):
    def train_step(self, data):
        x, y = data
        return super().train_step((x + 0.5, y))


class Constant(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return 0.0001


def error(true, predicted):
    return keras.ops.square(true - predicted[:, 0])


def loss(true, predicted):
    return WEIGHT * error(true, predicted)


def build():
    shift = keras.layers.Lambda(lambda x: x + 1)
    hidden = keras.layers.Dense(2, activation=lambda x: x * 3)
    model = Stepper([keras.Input((3,)), shift, hidden, Gate(1), keras.layers.Dense(1)])
    gap = keras.metrics.MeanMetricWrapper(lambda true, predicted: predicted - 7, name="gap")
    model.compile(keras.optimizers.SGD(Constant(), momentum=0.5), loss, metrics=[gap])
    return model
'''


def network(activation="relu", dropout=0.1, loss="mse", metric="mae", rate=0.01, join="add"):
    inputs = keras.Input((3,))
    first = layers.Dense(3, activation)(inputs)
    second = layers.Dropout(dropout)(first)
    joined = {"add": second + inputs, "subtract": second - inputs, "rewire": second + first}[join]
    model = keras.Model(inputs, layers.Dense(1)(joined))
    model.compile(keras.optimizers.SGD(rate), loss, metrics=[metric])
    return model


def train(out, build=network, x=X, y=Y, run_options=(), finish=None, **options):
    with slurmfit.Run(out, **{"name": "trial", **dict(run_options)}) as run:
        model = build()
        run.fit(model, x, y, **{"batch_size": 1000, "verbose": 0, **options})
        run.finish(model, **(finish or {}))
    return run


def result(folder):
    return json.loads((folder / "result.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def changed(array, rows, by):
    array = array.copy()
    array[rows] += by
    return array


def pretrained():
    model = network()
    model.set_weights([weight + 0.5 for weight in model.get_weights()])
    return model


def frozen():
    model = network()
    model.layers[1].trainable = False
    return model


def test_every_other_experiment_is_refused_with_what_changed(tmp_path, capsys):
    def stopper(patience):
        return [keras.callbacks.EarlyStopping(patience=patience)]

    first = {"validation_data": (X[:50], Y[:50]), "callbacks": stopper(3)}
    train(tmp_path, run_options={"settings": {"width": 1}}, **first)
    before = contents(tmp_path)

    def attempt(run_options=(), **change):
        run_options = {"settings": {"width": 1}, **dict(run_options)}
        train(tmp_path, run_options=run_options, **(first | {"callbacks": stopper(3)} | change))

    for change, cause in [
        ({"build": lambda: network(activation="tanh")}, "activation was relu and is now tanh"),
        ({"build": lambda: network(dropout=0.2)}, r"\(Dropout\), rate was 0.1 and is now 0.2"),
        ({"build": lambda: network(loss="mae")}, "loss was mse and is now mae"),
        ({"build": lambda: network(metric="mape")}, "metrics, item 1 was mae and is now mape"),
        ({"build": lambda: network(rate=0.5)}, "learning_rate was 0.01 and is now 0.5"),
        ({"build": lambda: network(join="subtract")}, "was Add and is now Subtract"),
        ({"build": lambda: network(join="rewire")}, "connections"),
        ({"build": frozen}, "trainable was True and is now False"),
        ({"build": pretrained}, "starting weights"),
        ({"y": -Y}, "training data, labels: the values have changed"),
        ({"y": changed(Y, 1234, 0.001)}, "training data, labels"),
        ({"x": changed(X, 3001, 0.001)}, "training data, inputs"),
        ({"x": X[1:], "y": Y[1:]}, r"the shape was \[4000, 3\] and is now \[3999, 3\]"),
        ({"validation_data": (X[:50], -Y[:50])}, "validation data, labels"),
        ({"sample_weight": np.ones(4000)}, "training data, weights"),
        ({"batch_size": 500}, "batch_size was 1000 and is now 500"),
        ({"shuffle": False}, "shuffle was True"),
        ({"callbacks": stopper(9)}, "patience was 3 and is now 9"),
        ({"run_options": {"seed": 1}}, "seed was 0 and is now 1"),
        ({"run_options": {"settings": {"width": 2}}}, "width was 1 and is now 2"),
        ({"run_options": {"precision": "auto"}}, "precision was float32 and is now auto"),
    ]:
        for epochs in (1, 2):
            with pytest.raises(slurmfit.Refused, match=cause):
                attempt(epochs=epochs, **change)

    # Keras has given the layers other names by now. Rounding and loggers do not count either.
    logger = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: print("an epoch"))
    attempt(x=np.nextafter(X, 9), y=Y.astype("float64"), callbacks=[logger, *stopper(3)])
    assert "already finished" in capsys.readouterr().out
    assert contents(tmp_path) == before


def test_edits_to_own_code_are_refused_but_comments_are_not(tmp_path, capsys):
    def attempt(old="", new=""):
        assert old in OWN_CODE
        source = tmp_path / "mine.py"
        source.write_text(OWN_CODE.replace(old, new))
        module = {"__name__": "mine"}
        exec(compile(source.read_text(), source, "exec"), module)
        with slurmfit.Run(tmp_path / "run") as run:
            run.fit(module["build"](), X, Y, 2000, verbose=0)

    attempt()
    for old, new, cause in [
        ("sigmoid", "tanh", "Gate.call: the code has been edited"),
        ("Gate(1)", "Gate(2)", "factor was 1 and is now 2"),
        ("x + 0.5", "x + 0.6", "Stepper.train_step: the code"),
        ("WEIGHT = 2.0", "WEIGHT = 3.0", "WEIGHT was 2 and is now 3"),
        ("ops.square", "ops.abs", "loss, uses, error: the code"),
        ("x + 1", "x + 2", r"\(Lambda\)"),
        ("x * 3", "x * 4", "activation"),
        ("predicted - 7", "predicted - 8", "metrics"),
        ("0.0001", "0.0002", "schedule"),
        ("momentum=0.5", "momentum=0.9", "momentum was 0.5"),
    ]:
        with pytest.raises(slurmfit.Refused, match=cause):
            attempt(old, new)
    attempt("def error(true, predicted):", '\n# Why.\ndef error(true, predicted):\n    """What."""')
    assert "Resuming after 1 epoch" in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["function", "augmented", "Dataset", "PyDataset"])
def test_one_label_in_a_pipeline_is_refused(tmp_path, capsys, kind):
    """The labels come from a file, so only reading the pipeline can show that they changed."""

    def source(labels, batch=1000):
        path = tmp_path / f"staged-{len(list(tmp_path.iterdir()))}.npy"  # Another in each job.
        np.save(path, labels)
        count = len(labels)

        def rows(seed):
            data = tf.data.Dataset.from_tensor_slices((X[:count], np.load(path)))
            return data.shuffle(4000, seed=seed).batch(batch)

        class Rows(keras.utils.PyDataset):
            def __len__(self):
                return count // batch

            def __getitem__(self, index):
                part = slice(index * batch, (index + 1) * batch)
                return X[part], np.load(path)[part]

        return {
            "function": lambda: rows,
            "augmented": lambda: lambda seed: rows(seed).map(add_noise),
            "Dataset": lambda: rows(None),
            "PyDataset": Rows,
        }[kind]

    def attempt(*arguments):
        make = source(*arguments)
        with slurmfit.Run(tmp_path / "run") as run:
            run.fit(network(), make(), verbose=0)

    attempt(CLASSES)
    with pytest.raises(slurmfit.Refused, match="the labels have changed"):
        attempt(changed(CLASSES, 3777, 1))
    with pytest.raises(slurmfit.Refused, match="training data, batches"):
        attempt(CLASSES[:3000])
    if kind != "augmented":
        with pytest.raises(slurmfit.Refused, match="training data, batches"):
            attempt(CLASSES, 500)
    attempt(CLASSES)
    assert "Resuming after 1 epoch" in capsys.readouterr().out


def add_noise(x, y):
    noise = tf.numpy_function(lambda: np.float32(np.random.default_rng().normal()), [], "float32")
    return x + tf.reshape(noise, ()), y


def test_a_slow_pipeline_is_compared_as_far_as_it_was_read(tmp_path, capsys, monkeypatch):
    def attempt(labels):
        with slurmfit.Run(tmp_path) as run:
            run.fit(network(), tf.data.Dataset.from_tensor_slices((X, labels)).batch(1000))

    attempt(Y)
    monkeypatch.setattr(reading, "MOST_SECONDS", 0)
    with pytest.raises(slurmfit.Refused, match="labels have changed"):
        attempt(changed(Y, 5, 1))
    attempt(Y)
    assert "only its start is compared" in capsys.readouterr().out


def test_without_a_folder_each_experiment_gets_its_own(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def submit(job, restarts=0, stop_at=None, epochs=2, y=Y, **model_options):
        monkeypatch.setenv("SLURM_JOB_ID", str(job))
        monkeypatch.setenv("SLURM_RESTART_COUNT", str(restarts))
        with slurmfit.Run(name="trial") as run:
            (run.out / "notes.txt").write_text("the same in every job")
            logger = keras.callbacks.CSVLogger(run.out / "log.csv")
            model = network(**model_options)
            run.fit(model, X, y, 1000, epochs, 0, [logger, cases.at_step(stop_at)])
            run.finish(model, mae=run.evaluate(model, X, y, 4000)["mae"])
        return run.out

    with pytest.raises(SystemExit, match="75"):
        submit(1, stop_at=6)
    with pytest.raises(slurmfit.Refused, match="runs/trial-1 holds another experiment"):
        submit(1, restarts=1, y=-Y)  # The data was changed while the job waited.
    first = submit(1, restarts=2)
    assert first == Path("runs/trial-1") and "after 1 epoch and 2 steps" in capsys.readouterr().out
    before = contents(first)

    second = submit(2, loss="mae")
    assert second == Path("runs/trial-2") and contents(first) == before
    assert "Compared with runs/trial-1: loss was mse and is now mae" in capsys.readouterr().out

    assert submit(3, epochs=3) == first and result(first)["epochs"] == 3
    assert len((first / "log.csv").read_text().splitlines()) == 4
    for name in ("result.json", "model.keras", "history.csv"):
        assert (first / "earlier-1" / name).read_bytes() == before[first / name]
    assert sorted(Path("runs").iterdir()) == [first, second]


def test_a_corrected_result_replaces_the_first_which_is_kept(tmp_path, capsys):
    train(tmp_path, finish={"depth": 10})
    first = result(tmp_path)
    train(tmp_path, finish={"depth": 12})
    assert "depth was 10 and is now 12" in capsys.readouterr().out
    second = result(tmp_path)
    changed = {key for key in first | second if first.get(key) != second.get(key)}
    assert changed == {"depth", "jobs", "job_seconds", "core_hours"}  # The second job costs too.
    assert second["depth"] == 12 and result(tmp_path / "earlier-1") == first
    assert (tmp_path / "model.keras").exists()


def test_a_schedule_may_only_be_lengthened_with_the_epochs(tmp_path):
    def attempt(epochs, rate):
        schedule = keras.optimizers.schedules.CosineDecay(rate, decay_steps=4 * epochs)
        train(tmp_path, lambda: network(rate=schedule), epochs=epochs)

    attempt(1, 0.1)
    with pytest.raises(slurmfit.Refused, match=r"initial_learning_rate was 0\.1 and is now 0\.2"):
        attempt(2, 0.2)
    attempt(2, 0.1)
    assert result(tmp_path)["epochs"] == 2


def test_the_result_holds_the_saved_models_score(tmp_path):
    held = (X[:500], -Y[:500])  # Every epoch of training makes this score worse.
    with slurmfit.Run(tmp_path) as run:
        model = network()
        stopper = keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)
        history = run.fit(model, X, Y, 200, 9, 0, [stopper], validation_data=held).history
        run.finish(model, val_mae=history["val_mae"][-1])
    predicted = keras.saving.load_model(tmp_path / "model.keras")(held[0]).numpy().ravel()
    assert result(tmp_path)["val_mae"] == pytest.approx(np.abs(predicted - held[1]).mean())
    assert result(tmp_path)["last_epoch_val_mae"] == history["val_mae"][-1]
    assert history["val_mae"][-1] > 1.05 * result(tmp_path)["val_mae"]
