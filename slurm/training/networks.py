"""The lesson's small convolutional networks. Each takes pixels from 0 to 255 and gives logits.

The last layer stays in float32 under mixed precision, because the loss needs every digit.
"""

from typing import Any

import keras
from keras import layers

Shape = tuple[int, ...]


def strided(
    shape: Shape, classes: int, width: int = 128, dropout: float = 0.2, padding: str = "same"
) -> keras.Model:
    """Build the network of the first job."""
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.Rescaling(1 / 255),
            layers.Conv2D(16, 3, strides=2, padding=padding, activation="relu"),
            layers.Conv2D(32, 3, strides=2, padding=padding, activation="relu"),
            layers.Flatten(),
            layers.Dense(width, activation="relu"),
            layers.Dropout(dropout),
            layers.Dense(classes, dtype="float32"),
        ]
    )


def pooled(shape: Shape, classes: int, width: int = 32) -> keras.Model:
    """Build a network for timing, whose arithmetic grows with `width` (Episodes 5 and 9)."""
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.Rescaling(1 / 255),
            layers.Conv2D(width, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(2 * width, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(4 * width, activation="relu"),
            layers.Dense(classes, dtype="float32"),
        ]
    )


def synchronised(shape: Shape, classes: int) -> keras.Model:
    """Build a network that makes the same updates on any number of replicas (Episode 10)."""
    stack = [keras.Input(shape), layers.Rescaling(1 / 255)]
    for filters in (16, 32):
        stack += [
            layers.Conv2D(filters, 3, strides=2, padding="same", use_bias=False),
            # Without `synchronized`, each replica would normalise by its own part of the batch.
            layers.BatchNormalization(momentum=0.9, synchronized=True),
            # ReLU's gradient jumps at zero, where rounding alone can send two runs apart.
            layers.Activation("silu"),
        ]
    stack += [layers.Flatten(), layers.Dense(classes, dtype="float32")]
    return keras.Sequential(stack)


def compiled(model: keras.Model, optimizer: Any = "adam", **options: Any) -> keras.Model:
    """Compile the model as a classifier, and return it. `options` go to `model.compile`."""
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, metrics=["accuracy"], **options)
    return model
