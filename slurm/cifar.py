"""Train a head on a frozen ResNet-50, to classify the photographs of CIFAR-10."""

import argparse

import keras
import keras_hub
import numpy as np
import tensorflow as tf
from keras import layers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--limit", type=int, help="use this many images of each set")
limit = parser.parse_args().limit
for gpu in tf.config.list_physical_devices("GPU"):
    tf.config.experimental.set_memory_growth(gpu, True)

cifar = np.load("weights/cifar10.npz")
train = tf.data.Dataset.from_tensor_slices((cifar["x_train"][:limit], cifar["y_train"][:limit]))
train = train.shuffle(len(train)).batch(64).prefetch(tf.data.AUTOTUNE)
test = tf.data.Dataset.from_tensor_slices((cifar["x_test"][:limit], cifar["y_test"][:limit]))

backbone = keras_hub.models.ResNetBackbone.from_preset("weights/resnet50")
backbone.trainable = False
model = keras.Sequential(
    [
        keras.Input((32, 32, 3)),
        layers.Resizing(64, 64),
        layers.Rescaling(1 / 255),
        layers.Normalization(mean=[0.485, 0.456, 0.406], variance=[0.052, 0.050, 0.051]),
        backbone,
        layers.GlobalAveragePooling2D(),
        layers.Dense(10),
    ]
)
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(keras.optimizers.Adam(0.003), loss, metrics=["accuracy"])
model.fit(train, epochs=5, shuffle=False, verbose=2)
model.evaluate(test.batch(64), verbose=2)
