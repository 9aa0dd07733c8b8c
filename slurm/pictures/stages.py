"""The two stages of transfer learning: first a new head, and then perhaps the backbone too."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pictures import backbones, examples
from pictures.features import Features

HEAD_RATE = 1e-3
FINE_TUNE_RATE = 3e-5
BATCH_SIZE = 32

History = dict[str, list[float]]


class Transfer:
    """A pretrained backbone and the head that is trained on it for one task."""

    def __init__(self, task: examples.Task, weights: Path, size: int, scratch: Path) -> None:
        self.task = task
        self.size = size
        self.extractor = backbones.extractor(weights, size)
        self.features = Features(self.extractor, scratch)
        self.feature_rows: dict[str, np.ndarray] = {}  # for each split that has been extracted
        self.extraction_seconds = 0.0

    def train_head(self, epochs: int) -> History:
        """Stage 1. The backbone is frozen, so each image has to go through it only once."""
        training = self.feature_batches("train", shuffle=True)
        validation = None
        if "validation" in self.task.splits:
            validation = self.feature_batches("validation")

        print("Stage 1: the head, on cached features")
        rows = self.feature_rows["train"]
        sample = self.features.read(rows[:: 1 + len(rows) // 1000])
        self.head = backbones.head(sample, len(self.task.classes))
        return fit(self.head, training, validation, epochs, HEAD_RATE)

    def head_logits(self) -> np.ndarray:
        """Return the head's scores for the test images."""
        return self.head.predict(self.feature_batches("test"), verbose=0)

    def fine_tune(self, epochs: int) -> tuple[History, np.ndarray]:
        """Stage 2. Return its history, and the new scores for the test images."""
        print("Stage 2: the backbone too, at a small rate")
        whole = keras.Sequential([keras.Input((None, None, 3)), self.extractor, self.head])
        backbones.unfreeze(self.extractor)
        validation = None
        if "validation" in self.task.splits:
            validation = self.pixel_batches("validation")
        training = self.pixel_batches("train", shuffle=True)
        history = fit(whole, training, validation, epochs, FINE_TUNE_RATE)
        return history, whole.predict(self.pixel_batches("test"), verbose=0)

    def model_to_save(self) -> keras.Model:
        """Return a model from pixels to probabilities.

        It is never compiled, so it is saved without an optimiser, at a third of the size.
        """
        layers = [keras.Input((None, None, 3)), self.extractor, self.head, keras.layers.Softmax()]
        return keras.Sequential(layers)

    def pixel_batches(self, split: str, shuffle: bool = False) -> tf.data.Dataset:
        images = self.task.splits[split]
        load = partial(images.pixels, size=self.size)
        return examples.batches(load, images.labels, BATCH_SIZE, shuffle)

    def feature_batches(self, split: str, shuffle: bool = False) -> tf.data.Dataset:
        """Run a split through the backbone, and return batches that are read from the cache."""
        labels = self.task.splits[split].labels
        print(f"Features of {len(labels)} {split} images, at {self.size} pixels")
        began = time.time()
        rows = self.features.add(self.pixel_batches(split), len(labels))
        self.extraction_seconds += time.time() - began
        self.feature_rows[split] = rows

        def load(numbers: np.ndarray) -> np.ndarray:
            return self.features.read(rows[numbers])

        # About 50 steps an epoch, so that one rate suits both 500 images and 50,000.
        batch_size = int(np.clip(len(self.task.splits["train"]) // 50, 4, 128))
        return examples.batches(load, labels, batch_size, shuffle)


def fit(model: keras.Model, training: Any, validation: Any, epochs: int, rate: float) -> History:
    """Train one stage. It compiles afresh, or a change to `trainable` would do nothing."""
    schedule = keras.optimizers.schedules.CosineDecay(rate, epochs * len(training))
    model.compile(
        keras.optimizers.Adam(schedule),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
    )
    run = model.fit(training, validation_data=validation, epochs=epochs, shuffle=False, verbose=2)
    return run.history
