"""Put the usual advice on transfer learning to the test, changing one thing at a time."""

import time
from collections.abc import Callable
from typing import NamedTuple

import keras
import keras_hub
import numpy as np

import slurmfit
from pictures import backbones, examples
from tfhpc.data import weights
from training import job

SIZE = 64
TRAIN_IMAGES = 600
TEST_IMAGES = 500
MEAN = np.array([0.485, 0.456, 0.406], dtype="float32")
STD = np.array([0.229, 0.224, 0.225], dtype="float32")
PREPROCESSING: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "its own": lambda pixels: (pixels / 255 - MEAN) / STD,
    "none": lambda pixels: pixels,
    "divided twice": lambda pixels: (pixels / 255 / 255 - MEAN) / STD,
}


class Recipe(NamedTuple):
    """One way to train the whole network."""

    rate: float
    head_first: bool = False
    pretrained: bool = True  # BatchNorm is frozen only where it was pretrained


RECIPES = {
    "head first, small rate": Recipe(3e-5, head_first=True),
    "no first stage, small rate": Recipe(3e-5),
    "no first stage, default rate": Recipe(1e-3),
    "from random weights": Recipe(1e-3, pretrained=False),
}


class Data(NamedTuple):
    """Inputs and labels to train on, and to score on."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    def transformed(self, function: Callable[[np.ndarray], np.ndarray]) -> "Data":
        return Data(function(self.x_train), self.y_train, function(self.x_test), self.y_test)


def images(task: examples.Task, size: int = SIZE, preprocessing: str = "its own") -> Data:
    train, test = task.splits["train"], task.splits["test"]
    x_train = train.pixels(np.arange(len(train)), size).astype("float32")
    x_test = test.pixels(np.arange(len(test)), size).astype("float32")
    pixels = Data(x_train, train.labels, x_test, test.labels)
    return pixels.transformed(PREPROCESSING[preprocessing])


def extractor(pretrained: bool) -> keras.Model:
    folder = str(weights.path("resnet18"))
    backbone = keras_hub.models.Backbone.from_preset(folder, load_weights=pretrained)
    return keras.Model(backbone.input, keras.layers.GlobalAveragePooling2D()(backbone.output))


def fit(model: keras.Model, data: Data, rate: float, epochs: int) -> list[float]:
    """Train a model, and return its held-out accuracy after each epoch."""
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rate), loss, metrics=["accuracy"])
    training = examples.batches(lambda rows: data.x_train[rows], data.y_train, 32, shuffle=True)
    held_out = (data.x_test, data.y_test)
    run = model.fit(training, validation_data=held_out, epochs=epochs, shuffle=False, verbose=0)
    return run.history["val_accuracy"]


def train_head(body: keras.Model | None, data: Data, classes: int) -> tuple[keras.Model, float]:
    """Train a head on a frozen body, or on the pixels if there is none. Return its accuracy too."""
    if body is None:
        features = data.transformed(lambda x: x.reshape(len(x), -1))
    else:
        features = data.transformed(lambda x: body.predict(x, batch_size=50, verbose=0))
    head = backbones.head(features.x_train, classes)
    accuracies = fit(head, features, rate=1e-3, epochs=5)
    return head, accuracies[-1]


def fine_tune(
    recipe: Recipe, trained_head: keras.Model, task: examples.Task, epochs: int
) -> list[float]:
    """Return the held-out accuracy before any fine-tuning, and after each epoch of it."""
    body = extractor(recipe.pretrained)
    for layer in body.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = not recipe.pretrained
    head = trained_head if recipe.head_first else keras.layers.Dense(len(task.classes))
    model = keras.Sequential([body, head])

    data = images(task)
    predicted = model.predict(data.x_test, batch_size=50, verbose=0).argmax(axis=1)
    before = np.mean(predicted == data.y_test)
    return [before, *fit(model, data, recipe.rate, epochs)]


def main() -> None:
    started = time.time()
    args = job.parser(__doc__, epochs=2).parse_args()
    task = examples.load(args.data, args.seed)
    task.splits["train"] = task.splits["train"].sample(TRAIN_IMAGES, args.seed)
    task.splits["test"] = task.splits["test"].sample(TEST_IMAGES, args.seed)
    out = slurmfit.claim(args.out, "transfer-experiments")
    devices = job.devices()[:1]
    keras.utils.set_random_seed(args.seed)

    def head_accuracy(body: keras.Model | None, data: Data) -> float:
        _, accuracy = train_head(body, data, len(task.classes))
        return accuracy

    pretrained = extractor(pretrained=True)
    head, usual_accuracy = train_head(pretrained, images(task), len(task.classes))
    frozen = {
        "pixels": head_accuracy(None, images(task, size=32)),
        "random": head_accuracy(extractor(pretrained=False), images(task)),
        "pretrained": usual_accuracy,
    }
    for name in ("none", "divided twice"):
        frozen[name] = head_accuracy(pretrained, images(task, preprocessing=name))
    print(f"Frozen: {frozen}")

    sizes = {}
    for size in (32, 64, 96, 128):
        if size == SIZE:
            sizes[size] = usual_accuracy
        else:
            sizes[size] = head_accuracy(pretrained, images(task, size))
    print(f"By size: {sizes}")

    curves = {}
    for name, recipe in RECIPES.items():
        curves[name] = fine_tune(recipe, head, task, args.epochs)
        print(f"{name}: {np.round(curves[name], 3)}")

    job.finish(
        out,
        args,
        started,
        devices,
        frozen=frozen,
        sizes=sizes,
        curves=curves,
        train_images=len(task.splits["train"]),
        test_images=len(task.splits["test"]),
        size=SIZE,
    )


if __name__ == "__main__":
    job.run(main)
