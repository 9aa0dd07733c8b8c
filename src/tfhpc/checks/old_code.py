"""Checks for the episode on Keras 2."""

from collections.abc import Callable

import numpy as np

from tfhpc.checks import NotYet, attempted, require
from tfhpc.paths import ROOT

OLD = ROOT / "recorded" / "keras2"


def check_faithful_port(port: Callable) -> None:
    import tensorflow as tf

    with np.load(OLD / "reference.npz") as reference, tf.device("CPU:0"):
        attempted(model := port(), hint="return the model.")
        try:
            model.load_weights(OLD / "garments.h5")
        except ValueError:
            raise NotYet("the old weights do not fit. Keep the layers that have weights.") from None
        images, old = reference["images"].astype("float32"), reference["outputs"]
        gap, if_divided = (
            np.abs(model(x, training=False) - old).max() for x in (images, images / 255)
        )
    require(
        gap <= if_divided,
        "the old model got pixels from 0 to 1. Divide by 255 in the model, with a Rescaling layer.",
    )
    require(
        gap < 1e-4,
        f"its probabilities differ from the old ones by up to {gap:.3f}. The pixels need dividing "
        "once, and both LeakyReLU layers need the old slope.",
    )
