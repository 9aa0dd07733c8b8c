"""Train a network that tells a place's climate from a satellite picture of it."""

import argparse
import json
import sys
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="data")
    parser.add_argument("--out", type=Path, default=time.strftime("runs/%Y%m%d-%H%M%S"))
    parser.add_argument("--epochs", type=int, default=8)
    return parser.parse_args()


def build_model(class_count):
    model = keras.Sequential(
        [
            keras.Input((32, 32, 3)),
            layers.Rescaling(1 / 64, offset=-1),  # Most of the land is dark, near a value of 64.
            layers.Conv2D(16, 3, strides=2, activation="relu"),
            layers.Conv2D(32, 3, strides=2, activation="relu"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(64, activation="relu"),
            layers.Dense(class_count),
        ]
    )
    model.compile(
        optimizer=keras.optimizers.Adam(0.003),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
    )
    return model


def main():
    args = parse_arguments()
    out = args.out
    if (out / "model.keras").exists():
        sys.exit(f"{out} already holds a run. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
    gpus = tf.config.list_physical_devices("GPU")
    print("GPUs:", len(gpus))

    images = np.load(args.data / "images.npy")
    labels = np.load(args.data / "labels.npy")
    regions = np.load(args.data / "regions.npy")
    held_out = regions % 5 == 0
    commonest = np.bincount(labels[~held_out]).argmax()
    baseline = np.mean(labels[held_out] == commonest)

    model = build_model(class_count=9)
    history = model.fit(
        images[~held_out],
        labels[~held_out],
        validation_data=(images[held_out], labels[held_out]),
        batch_size=64,
        epochs=args.epochs,
        verbose=2,
    )

    model.save(out / "model.keras")
    result = {
        "val_accuracy": history.history["val_accuracy"][-1],
        "baseline": float(baseline),
        "gpus": len(gpus),
    }
    (out / "result.json").write_text(json.dumps(result, indent=2))
    print(f"Accuracy {result['val_accuracy']:.1%}, baseline {baseline:.1%}. Results are in {out}.")


if __name__ == "__main__":
    main()
