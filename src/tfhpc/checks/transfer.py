"""Checks for the episode on transfer learning."""

import contextlib
import io
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfhpc import data
from tfhpc.checks import ToDo, attempted, require
from tfhpc.checks._jobs import commands_of
from tfhpc.checks._trial import Plan, Run, Trial, own_file, trial
from tfhpc.checks.project_training import require_first_stage
from tfhpc.data import weights

_CIFAR_LIMIT = 16


def check_two_stages(train_in_two_stages: Callable) -> None:
    import keras
    from keras import layers

    convolution, batch_norm = layers.Conv2D(4, 3, use_bias=False), layers.BatchNormalization()
    backbone = keras.Sequential([keras.Input((6, 6, 3)), convolution, batch_norm])
    head = layers.Dense(2)
    fits = []

    class Watched(keras.Sequential):
        """Notes the settings of each call of `fit`."""

        def compile(self, *arguments: Any, **options: Any) -> None:
            super().compile(*arguments, **options)
            self.is_fresh = True

        def fit(self, *arguments: Any, **options: Any) -> Any:
            require(self.compiled, "compile the model before you call fit.")
            fits.append(
                _Stage(
                    is_compiled_anew=self.is_fresh and int(self.optimizer.iterations) == 0,
                    trains_convolution=convolution.trainable,
                    trains_batch_norm=batch_norm.trainable,
                    trains_head=head.trainable,
                    from_logits=getattr(self.loss, "from_logits", False),
                    rate=_highest_rate(self.optimizer),
                    is_sgd=isinstance(self.optimizer, keras.optimizers.SGD),
                )
            )
            self.is_fresh = False
            _require_sound_stage(fits[-1], is_first=len(fits) == 1)
            if convolution.trainable:  # Keras's own error about a stale optimizer would come first.
                _require_second_stage(fits[-1])
            self.run_eagerly = True  # or repeated checks draw retracing warnings
            return super().fit(*arguments, **options)

    model = Watched([backbone, layers.GlobalAveragePooling2D(), head])
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*shuffle=True")
        train_in_two_stages(model, backbone, _one_batch())
    if not fits:
        raise ToDo("freeze the backbone, compile the model, and call fit.")
    require(len(fits) > 1, "there is only one stage. Unfreeze the backbone, compile and fit again.")
    _require_second_stage(fits[-1])


class _Stage(NamedTuple):
    is_compiled_anew: bool
    trains_convolution: bool
    trains_batch_norm: bool
    trains_head: bool
    from_logits: bool
    rate: float
    is_sgd: bool


def _one_batch() -> Any:
    import tensorflow as tf

    images = np.random.default_rng(0).normal(1, 1, (8, 6, 6, 3)).astype("float32")
    return tf.data.Dataset.from_tensor_slices((images, np.arange(8) % 2)).batch(8)


def _highest_rate(optimizer: Any) -> float:
    """Return the highest of a few steps' learning rates, which may follow a schedule."""
    steps_done = int(optimizer.iterations)
    rates = []
    for step in (0, 10, 100, 1000):
        optimizer.iterations.assign(step)
        rates.append(float(np.asarray(optimizer.learning_rate)))
    optimizer.iterations.assign(steps_done)
    return max(rates)


def _is_small_rate(rate: float, is_sgd: bool) -> bool:
    # SGD's usual rates are about ten times those of Adam and its relatives.
    return rate < (3e-3 if is_sgd else 3e-4)


def _require_sound_stage(stage: _Stage, is_first: bool) -> None:
    require(stage.trains_head, "the head is frozen. Freeze only the backbone.")
    require(
        stage.from_logits,
        "the head gives logits, so the loss needs from_logits=True. Use compile_model.",
    )
    if is_first:
        require(
            not stage.trains_convolution and not stage.trains_batch_norm,
            "stage 1 trains the backbone too. Set backbone.trainable = False before you compile.",
        )


def _require_second_stage(last: _Stage) -> None:
    require(
        last.trains_convolution,
        "the backbone is still frozen in stage 2. Set backbone.trainable = True.",
    )
    require(
        not last.trains_batch_norm,
        "batch normalisation trains in stage 2. Freeze those layers of backbone.layers, after you "
        "unfreeze the backbone.",
    )
    require(
        last.is_compiled_anew,
        "stage 2 has the training step or the optimizer of stage 1. Compile again after you "
        "unfreeze the backbone, with a new optimizer.",
    )
    require(last.rate > 0, "the learning rate of stage 2 is zero, so nothing learns.")
    require(
        _is_small_rate(last.rate, last.is_sgd),
        f"at a learning rate of {last.rate:.2g}, stage 2 moves the pretrained weights too far. "
        "Use 0.0001 or less.",
    )


def check_project_cifar(project: Path) -> None:
    """Episode 6's challenge: cifar.py trains a head on a frozen ResNet-50."""
    program = own_file(project, "cifar.py").read_text(encoding="utf-8", errors="replace")
    # A machine with no GPU never makes this call, so it is looked for in the text.
    require(
        "set_memory_growth" in commands_of(program),
        "cifar.py does not turn on memory growth. Call tf.config.experimental.set_memory_growth "
        "for each GPU, before the first tensor.",
    )
    with trial(project, "cifar.py") as tried:
        _imitate_cifar(tried)
        [run] = tried.run(Plan([Run(["--limit", str(_CIFAR_LIMIT)])], program="cifar.py"))
    require(run["fits"], "cifar.py ended without calling model.fit().")
    fit = run["fits"][0]
    require(fit["is_pipeline"], "fit() gets arrays. Give it a tf.data.Dataset.")
    require(
        len(fit["labels"]) <= _CIFAR_LIMIT,
        f"with --limit {_CIFAR_LIMIT} it trained on {len(fit['labels'])} images.",
    )
    require(
        fit["labels"] != fit["labels_again"],
        "every epoch has the images in the same order. Add shuffle() to the pipeline.",
    )
    require(fit["weights"] > 2e7, 'the model has no ResNet-50 in it. Load "weights/resnet50".')
    require_first_stage(fit)
    require(fit["output_size"] == 10, f"the head has {fit['output_size']} outputs for 10 classes.")
    require(len(fit["epochs_run"]) == 5, f"it trained for {len(fit['epochs_run'])} epochs, not 5.")


def _imitate_cifar(tried: Trial) -> None:
    """Give the trial a small cifar10.npz that is made of tiles, so the real one is not needed."""
    folder = tried.folder / "weights"
    folder.unlink()
    folder.mkdir()
    (folder / "resnet50").symlink_to(weights.path("resnet50"))
    (folder / "resnet18").symlink_to(data.folder() / "resnet18")
    images = np.random.default_rng(0).permutation(np.load(tried.folder / "data/images.npy"))[:64]
    labels = np.arange(len(images)) % 10
    np.savez(folder / "cifar10.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)


# The exercises of the checks below are in notebooks that learners have kept.


def check_stage_two(start_stage_two: Callable) -> None:
    import keras
    from keras import layers

    convolution, batch_norm = layers.Conv2D(4, 3, use_bias=False), layers.BatchNormalization()
    backbone = keras.Sequential([keras.Input((6, 6, 3)), convolution, batch_norm])
    head = layers.Dense(2)
    model = keras.Sequential([backbone, layers.GlobalAveragePooling2D(), head])
    images = np.random.default_rng(0).normal(1, 1, (8, 6, 6, 3)).astype("float32")
    labels = np.arange(8) % 2
    backbone.trainable = False
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss, run_eagerly=True)  # or repeated checks draw retracing warnings
    model.train_on_batch(images, labels)

    first_optimizer = model.optimizer
    start_stage_two(model, backbone)
    require(convolution.trainable, "the convolutions are still frozen. Set backbone.trainable.")
    require(
        model.optimizer is not first_optimizer,
        "`model` still has the training step and the optimizer of stage 1. Compile it again, "
        "with a new optimizer.",
    )
    require(head.trainable, "the head is frozen. It goes on learning in stage 2.")
    logits = keras.ops.convert_to_tensor([[2.0, -1.0]] * len(labels))
    targets = keras.ops.convert_to_tensor(labels)
    require(
        np.isclose(model.compute_loss(y=targets, y_pred=logits), loss(targets, logits)),
        "the head gives logits, so compile with `loss`, which has from_logits=True.",
    )
    model.run_eagerly = True
    kernel, statistics = convolution.kernel.numpy(), batch_norm.moving_mean.numpy()
    for _ in range(2):  # a rate that warms up is zero in the first step
        model.train_on_batch(images, labels)
    require(
        np.array_equal(statistics, batch_norm.moving_mean.numpy()),
        "BatchNorm's statistics moved. Freeze those layers, after you unfreeze the backbone. "
        "They are in backbone.layers.",
    )
    require(
        not np.array_equal(kernel, convolution.kernel.numpy()),
        "the convolutions did not move. Is the learning rate zero?",
    )
    is_sgd = isinstance(model.optimizer, keras.optimizers.SGD)
    require(
        _is_small_rate(_highest_rate(model.optimizer), is_sgd),
        "at that learning rate, each step moves the weights too far. Try 1e-4 or less.",
    )


def check_cifar_challenge(path: str | Path) -> None:
    attempted(path)
    require(isinstance(path, str | Path), "give the path of your result.json, in quotes.")
    file = Path(path) / "result.json" if Path(path).is_dir() else Path(path)
    require(
        file.is_file(),
        f"there is no {file}. It appears when the job ends, and the last line of the log names "
        "its folder. From this notebook, the path starts with ../runs/.",
    )
    require(file.suffix == ".json", f"{file.name} is not the result.json in the run's folder.")
    result = json.loads(file.read_text(encoding="utf-8"))
    options = result.get("arguments", {})
    require(
        result.get("classes") == data.class_names("cifar10"),
        "that run was not transfer.py on CIFAR-10. Pass --data cifar10.",
    )
    require("resnet50" in options["backbone"], "that run did not use --backbone resnet50.")
    require(not options["fine_tune"], "that run's backbone was not frozen. Leave out --fine-tune.")
    require(result["epochs"] == 5, f"that run had {result['epochs']} epochs, not five.")
    target = 0.6 if options["limit"] else 0.8
    require(
        result["test_accuracy"] >= target,
        f"{result['test_accuracy']:.1%} is short of {target:.0%}. Try a larger --size.",
    )
