"""Checks for the episode on transfer learning."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tfhpc import data
from tfhpc.checks import attempted, require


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
    # SGD's usual rates are about ten times those of Adam and its relatives.
    limit = 3e-3 if isinstance(model.optimizer, keras.optimizers.SGD) else 3e-4
    for step in (0, 10, 100, 1000):  # the rate may follow a schedule
        model.optimizer.iterations.assign(step)
        require(
            float(keras.ops.convert_to_numpy(model.optimizer.learning_rate)) < limit,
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
