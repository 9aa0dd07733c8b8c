"""The two halves of a transferred model: pixels to features, and features to classes."""

from pathlib import Path

import keras
import keras_hub
import numpy as np
from safetensors import SafetensorError

from tfhpc.data import weights
from tfhpc.errors import UserError


def extractor(folder: Path, size: int) -> keras.Model:
    """Return a frozen model that turns RGB pixels, from 0 to 255, into a row of features."""
    mean, deviation = weights.pixel_statistics(folder)
    try:
        resnet = keras_hub.models.ResNetBackbone.from_preset(str(folder))
    except (SafetensorError, ValueError) as error:
        raise UserError(f"{folder} does not hold the weights of a timm ResNet: {error}") from None
    # The last stage is specialised for ImageNet's classes. The one before carries over better.
    stages = [resnet.pyramid_outputs["P4"], resnet.pyramid_outputs["P5"]]
    backbone = keras.Model(resnet.input, stages, name="backbone")
    backbone.trainable = False

    pixels = keras.Input((None, None, 3))
    x = keras.layers.Resizing(size, size, name="resize")(pixels)
    x = keras.layers.Rescaling(1 / 255)(x)
    x = keras.layers.Normalization(mean=mean, variance=np.square(deviation).tolist())(x)
    pooled = [keras.layers.GlobalAveragePooling2D()(maps) for maps in backbone(x)]
    features = keras.layers.Concatenate()(pooled)
    return keras.Model(pixels, features, name="features")


def head(features: np.ndarray, classes: int) -> keras.Model:
    """Return a linear classifier, behind a fixed layer that puts these features on one scale."""
    step = 1 + len(features) // 2000
    sample = features[::step].astype(np.float32)
    mean = sample.mean(axis=0)
    variance = sample.var(axis=0)
    # The added term keeps a feature that is nearly always zero from being magnified.
    variance = variance + 0.1 * variance.mean()

    standardise = keras.layers.Normalization(mean=mean.tolist(), variance=variance.tolist())
    classify = keras.layers.Dense(classes, kernel_initializer="zeros")
    return keras.Sequential([keras.Input(features.shape[1:]), standardise, classify], name="head")


def unfreeze(extractor: keras.Model) -> None:
    """Let the backbone's convolutions train, and keep its BatchNorm layers frozen."""
    # Set on the backbone itself: on the extractor it is True already, so nothing would change.
    backbone = extractor.get_layer("backbone")
    backbone.trainable = True
    for layer in backbone.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False  # calling it with training=False is not enough under `fit`
