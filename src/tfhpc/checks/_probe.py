"""Runs a learner's program, and writes down what it asks Keras to do.

    python _probe.py PLAN.json SEEN.json

The plan is a `_trial.Plan`. This runs in a process of its own, in a copy of the project.
"""

import json
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

Seen = dict[str, Any]
_MOST_BATCHES = 200  # A pipeline may repeat without end.


class Killed(BaseException):
    """Stands for Slurm ending the job, which a program cannot catch as an Exception."""


class Meddler(keras.callbacks.Callback):
    """Counts the epochs of one `fit`, and spoils or ends it where the plan says so."""

    def __init__(self, run: Seen, fit: Seen) -> None:
        super().__init__()
        self.run = run
        self.fit = fit
        self.epoch = 0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if epoch == self.run["kill_at"]:
            raise Killed
        self.epoch = epoch
        self.fit["epochs_run"].append(epoch)

    def on_test_begin(self, logs: Any = None) -> None:
        if self.run["spoil_from"] is not None and self.epoch >= self.run["spoil_from"]:
            # The model now gives one answer, with more confidence in each epoch.
            bias = self.model.trainable_weights[-1]
            spoilt = np.zeros(bias.shape, "float32")
            spoilt.flat[0] = 1000 * (self.epoch + 1)
            bias.assign(spoilt)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.fit["logs"].append({name: float(value) for name, value in logs.items()})


class Watcher:
    """Takes the place of `Model.fit`."""

    def __init__(self) -> None:
        self.real_fit = keras.Model.fit
        self.tiles = _standardised(np.load("data/images.npy"))
        self.run: Seen = {}

    def fit(self, model: keras.Model, x: Any = None, y: Any = None, **options: Any) -> Any:
        seen = _describe(model) | self._describe_data(model, x, y, options)
        callbacks = list(options.get("callbacks") or [])
        seen["callbacks"] = [type(callback).__name__ for callback in callbacks]
        seen |= {"epochs_run": [], "logs": [], "verbose": options.get("verbose", "auto")}
        self.run["fits"].append(seen)
        options["callbacks"] = [Meddler(self.run, seen), *callbacks]
        return self.real_fit(model, x, y, **options)

    def _describe_data(self, model: keras.Model, x: Any, y: Any, options: Seen) -> Seen:
        images, labels = _examples(x, y)
        seen: Seen = {"is_pipeline": isinstance(x, tf.data.Dataset), "labels": labels.tolist()}
        seen["rows"] = self._recognise(images)
        seen["labels_again"] = _examples(x, y)[1].tolist()
        seen["validation_split"] = options.get("validation_split", 0)
        seen["validation_rows"] = None
        if (validation := options.get("validation_data")) is not None:
            parts = validation[:2] if isinstance(validation, tuple | list) else (validation, None)
            seen["validation_rows"] = self._recognise(_examples(*parts)[0])
        outputs = model(images[:8])
        seen["output_dtype"] = keras.backend.standardize_dtype(outputs.dtype)
        seen["output_size"] = int(outputs.shape[-1])
        outputs = np.asarray(outputs, "float32")
        sums_to_one = np.allclose(outputs.sum(axis=-1), 1, atol=0.02)
        seen["gives_probabilities"] = bool(sums_to_one and outputs.min() >= 0)
        return seen | _backbone_input(model, images[:64])

    def _recognise(self, images: np.ndarray) -> list[int]:
        """Return which tile each image is, however it was scaled. Others are left out."""
        if images[0].size != self.tiles.shape[1]:
            return []
        likeness = _standardised(images) @ self.tiles.T
        return likeness.argmax(axis=1)[likeness.max(axis=1) > 0.9999].tolist()


def _standardised(images: np.ndarray) -> np.ndarray:
    rows = images.reshape(len(images), -1).astype("float64")
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def _examples(x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the images and labels of one pass over arrays, a pipeline or a PyDataset."""
    if y is not None:
        images, labels = np.asarray(x), np.asarray(y)
    else:
        if isinstance(x, tf.data.Dataset):
            batches = list(x.take(_MOST_BATCHES).as_numpy_iterator())
        else:
            batches = [x[index] for index in range(len(x))]
        if not batches:
            raise ValueError("the data that fit() was given holds no images")
        if np.ndim(batches[0][1]) == 0:
            raise ValueError("the pipeline gives single images, and fit() needs batch()")
        images = np.concatenate([batch[0] for batch in batches])
        labels = np.concatenate([batch[1] for batch in batches])
    is_one_hot = labels.ndim == 2 and labels.shape[1] > 1
    return images, labels.argmax(axis=1) if is_one_hot else labels.ravel()


def _describe(model: keras.Model) -> Seen:
    optimizer = getattr(model, "optimizer", None)
    if optimizer is None:
        raise ValueError("the model must be compiled before fit()")
    layers = list(model._flatten_layers())
    norms = [layer for layer in layers if isinstance(layer, keras.layers.BatchNormalization)]
    return {
        "from_logits": bool(getattr(model.loss, "from_logits", False)),
        "learning_rate": float(np.asarray(optimizer.learning_rate)),
        "steps_before": int(np.asarray(optimizer.iterations)),
        "weights": sum(int(np.prod(weight.shape)) for weight in model.weights),
        "trainable": sum(int(np.prod(weight.shape)) for weight in model.trainable_weights),
        "trains_batch_norm": any(layer.trainable for layer in norms),
        "compute_dtypes": sorted({layer.compute_dtype for layer in layers if layer.weights}),
        "replicas": model.distribute_strategy.num_replicas_in_sync,
    }


def _backbone_input(model: keras.Model, images: np.ndarray) -> Seen:
    """Find the range of the values that a pretrained backbone inside the model receives."""
    backbones = [layer for layer in model.layers if type(layer).__name__.endswith("Backbone")]
    if not backbones:
        return {"backbone_input": None}
    values = tf.cast(images, "float32")
    for layer in model.layers[: model.layers.index(backbones[0])]:
        if not isinstance(layer, keras.layers.InputLayer):
            values = layer(values)
    return {"backbone_input": [float(np.min(values)), float(np.max(values))]}


def _pretend_two_devices() -> None:
    """Split the CPU in two, and let MirroredStrategy() find the halves as it would find GPUs."""
    halves = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
    real = tf.distribute.MirroredStrategy

    def on_two_devices(devices: Any = None, **options: Any) -> Any:
        return real(devices or ["CPU:0", "CPU:1"], **options)

    tf.distribute.MirroredStrategy = on_two_devices


def _save_marked_models(run: Path) -> None:
    """Save for each fold a model that always answers with the fold's number."""
    for fold in range(5):
        head = keras.layers.Dense(9, kernel_initializer="zeros")
        pool = keras.layers.GlobalAveragePooling2D()
        model = keras.Sequential([keras.Input((32, 32, 3)), pool, head])
        head.bias.assign(np.eye(9)[fold])
        (run / f"fold-{fold}").mkdir(parents=True)
        model.save(run / f"fold-{fold}/model.keras")


def _is_spoilt(path: Path) -> bool:
    model = keras.models.load_model(path, compile=False)
    return float(np.max(model.trainable_weights[-1].numpy())) > 500


def _execute(program: str, run: Seen) -> None:
    sys.argv = [program, *run["arguments"]]
    try:
        runpy.run_path(program, run_name="__main__")
    except Killed:
        run["was_killed"] = True
    except SystemExit as stop:
        if stop.code:
            run["error"] = "" if isinstance(stop.code, int) else str(stop.code)
    except Exception as error:  # The learner's program may raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == program]
        place = f", on line {lines[-1]}" if lines else ""
        run["error"] = f"{type(error).__name__}{place}: {str(error).strip()[:600]}"


def main() -> None:
    plan = json.loads(Path(sys.argv[1]).read_bytes())
    report = Path(sys.argv[2])
    sys.path[0] = str(Path.cwd())
    if plan["two_devices"]:
        _pretend_two_devices()
    if plan["marked_models"]:
        _save_marked_models(Path(plan["marked_models"]))
    watcher = Watcher()

    def fit(model: keras.Model, x: Any = None, y: Any = None, *more: Any, **options: Any) -> Any:
        names = ("batch_size", "epochs", "verbose", "callbacks")
        return watcher.fit(model, x, y, **dict(zip(names, more, strict=False)), **options)

    keras.Model.fit = fit
    for run in plan["runs"]:
        watcher.run = run
        run |= {"fits": [], "error": None, "was_killed": False}
        _execute(plan["program"], run)
        if run["error"] is not None:
            break
        if run["spoil_from"] is not None:
            run["spoilt"] = [_is_spoilt(path) for path in Path("runs").rglob("model.keras")]
        keras.backend.clear_session()
    report.write_text(json.dumps(plan["runs"]), encoding="utf-8")


if __name__ == "__main__":
    main()
