"""The Keras side of frameworks.py. It imports no backend, so KERAS_BACKEND chooses one."""

import sys
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers


def build_model(image_shape: tuple[int, ...], classes: int) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input(image_shape),  # rows, columns, channels
            layers.Rescaling(1 / 255),
            layers.Conv2D(8, 3, strides=2, activation="relu", name="conv"),
            layers.Flatten(),
            layers.Dense(64, activation="relu", name="hidden"),
            layers.Dense(classes, name="logits"),
        ]
    )


def train(model: keras.Model, x: np.ndarray, y: np.ndarray, epochs: int) -> list[float]:
    model.compile(
        optimizer=keras.optimizers.SGD(learning_rate=0.005, momentum=0.9),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    history = model.fit(x, y, batch_size=100, epochs=epochs, shuffle=False, verbose=0)
    return history.history["loss"]


def run(folder: Path) -> dict[str, Any]:
    """Train start.keras on problem.npz, and save it under the backend's name."""
    problem = np.load(folder / "problem.npz")
    backend = keras.backend.backend()
    model = keras.models.load_model(folder / "start.keras")
    x, y = problem["x_train"], problem["y_train"]
    started = time.perf_counter()
    losses = train(model, x, y, int(problem["epochs"]))
    seconds = time.perf_counter() - started
    model.save(folder / f"{backend}.keras")
    return {
        "backend": backend,
        "losses": losses,
        "seconds": seconds,
        "test_logits": model.predict(problem["x_test"], batch_size=500, verbose=0),
    }


if __name__ == "__main__":
    np.savez(Path(sys.argv[1]) / "answer.npz", **run(Path(sys.argv[1])))
