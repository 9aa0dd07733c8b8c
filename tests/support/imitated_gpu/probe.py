"""Prints, as JSON, which habits of a GPU this process meets."""

import json
import os
import subprocess
import sys
import tempfile

import keras
import numpy as np
import tensorflow as tf

NEARLY_ONE = np.float32(1 + 2**-12)  # which TF32 cannot tell from 1


def rounds(layer, shape):
    """Whether the output, and the gradients of the input and the kernel, were each rounded."""
    x = tf.fill(shape, NEARLY_ONE)
    layer.build(shape)
    layer.kernel.assign(tf.fill(layer.kernel.shape, NEARLY_ONE))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x)
    return [value.numpy().item() == 1 for value in (y, *tape.gradient(y, [x, layer.kernel]))]


def second_process_starts(**variables):
    command = [sys.executable, "-c", "import tensorflow as tf; tf.constant(1)"]
    return subprocess.run(command, env=os.environ | variables).returncode == 0


tf.config.set_visible_devices(tf.config.get_visible_devices("GPU"), "GPU")  # which hides nothing
model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones")])
model.compile("sgd", "mse")
seen = {
    "xla": model.jit_compile,
    "compiled": model.predict(np.full((1, 1), NEARLY_ONE), verbose=0).item() == 1,
    "dense": rounds(keras.layers.Dense(1), (1, 1)),
    "convolution": rounds(keras.layers.Conv2D(1, 1), (1, 1, 1, 1)),
}
with tf.device("CPU:0"):
    seen["on the cpu"] = rounds(keras.layers.Dense(1), (1, 1))
with tempfile.TemporaryDirectory() as folder:
    model.export(folder, verbose=False)
    exported = tf.saved_model.load(folder)
    seen["exported"] = exported.serve([[NEARLY_ONE]]).numpy().item() == 1
seen["second process"] = second_process_starts()
seen["second process on the cpu"] = second_process_starts(CUDA_VISIBLE_DEVICES="")
print(json.dumps(seen))
