"""The memory of a training step: added up beforehand, and measured."""

import math

import keras
import tensorflow as tf


def estimate(model: keras.Model, batch_size: int) -> dict[str, float]:
    """Return the megabytes of each part, in float32 with Adam.

    The model must have a fixed input shape, and no models inside it.
    """
    trainable = sum(math.prod(weight.shape) for weight in model.trainable_weights)
    outputs = sum(math.prod(layer.output.shape[1:]) for layer in model.layers)
    numbers = {
        "weights": model.count_params(),
        "gradients": trainable,
        "optimizer": 2 * trainable,  # Adam keeps two running averages of each gradient
        "activations": batch_size * outputs,
    }
    return {part: 4 * count / 1e6 for part, count in numbers.items()}


def tensors() -> dict[str, float]:
    """Return the `current` and `peak` megabytes of tensors. The peak then starts afresh.

    A CPU keeps count only if TF_CPU_ALLOCATOR_USE_BFC=true was set before TensorFlow started.
    """
    device = "GPU:0" if tf.config.get_visible_devices("GPU") else "CPU:0"
    held = tf.config.experimental.get_memory_info(device)
    tf.config.experimental.reset_memory_stats(device)
    return {name: size / 1e6 for name, size in held.items()}
