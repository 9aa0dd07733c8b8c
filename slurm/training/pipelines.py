"""A setting for tf.data pipelines whose epochs are short."""

import tensorflow as tf


def without_tuner(batches: tf.data.Dataset) -> tf.data.Dataset:
    """Turn off the thread that tunes AUTOTUNE. It can delay an epoch's end by a second or two."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return batches.with_options(options)
