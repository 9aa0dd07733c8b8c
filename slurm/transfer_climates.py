"""Compare the project's small network with a frozen ResNet-18, with few labels and with many."""

import argparse
import time
from pathlib import Path

import keras
import keras_hub
import numpy as np
import tensorflow as tf
from keras import layers

import slurmfit
from tfhpc.data import climates, weights
from training import job

SEEDS = (0, 1, 2)
FEW_LABELS = 600
EPOCHS_WITH_FEW = 40  # An epoch of so few tiles is only ten steps.
EPOCHS_WITH_ALL = 8
CLASSES = 9


def small_network() -> keras.Model:
    """Build the network of the project's train.py."""
    return keras.Sequential(
        [
            layers.Rescaling(1 / 64, offset=-1),
            layers.Conv2D(16, 3, strides=2, activation="relu"),
            layers.Conv2D(32, 3, strides=2, activation="relu"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(64, activation="relu"),
            layers.Dense(CLASSES),
        ]
    )


def head() -> keras.Model:
    return keras.Sequential([layers.Dense(CLASSES)])


def frozen_features(images: np.ndarray) -> np.ndarray:
    backbone = keras_hub.models.ResNetBackbone.from_preset(str(weights.path("resnet18")))
    extractor = keras.Sequential(
        [
            keras.Input((32, 32, 3)),
            layers.Resizing(64, 64),
            layers.Rescaling(1 / 255),
            layers.Normalization(mean=[0.485, 0.456, 0.406], variance=[0.052, 0.050, 0.051]),
            backbone,
            layers.GlobalAveragePooling2D(),
        ]
    )
    return extractor.predict(images, batch_size=128, verbose=0)


def fit(model: keras.Model, inputs: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.003), loss)
    batches = tf.data.Dataset.from_tensor_slices((inputs, labels)).shuffle(len(labels)).batch(64)
    model.fit(batches.repeat(epochs), shuffle=False, verbose=0)


def main() -> None:
    started = time.time()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="folder for the results")
    args = parser.parse_args()
    out = slurmfit.claim(args.out, "transfer-climates")
    devices = job.devices()[:1]

    images = np.load(climates.folder() / "images.npy").astype("float32")
    labels = np.load(climates.folder() / "labels.npy")
    held_out = np.load(climates.folder() / "regions.npy") % 5 == 0
    training_rows = np.flatnonzero(~held_out)
    methods = {
        "Small network": (small_network, images),
        "Frozen ResNet-18": (head, frozen_features(images)),
    }
    epochs_by_count = {FEW_LABELS: EPOCHS_WITH_FEW, len(training_rows): EPOCHS_WITH_ALL}

    accuracies: dict[str, dict[int, list[float]]] = {}
    for name, (build, inputs) in methods.items():
        accuracies[name] = {count: [] for count in epochs_by_count}
        for count, epochs in epochs_by_count.items():
            for seed in SEEDS:
                keras.utils.set_random_seed(seed)
                rows = np.random.permutation(training_rows)[:count]
                model = build()
                fit(model, inputs[rows], labels[rows], epochs)
                predicted = np.argmax(model(inputs[held_out]), axis=1)
                accuracies[name][count].append(float(np.mean(predicted == labels[held_out])))
            print(f"{name}, {count} labels: {np.round(accuracies[name][count], 3)}")

    job.finish(out, args, started, devices, val_accuracies=accuracies)


if __name__ == "__main__":
    job.run(main)
