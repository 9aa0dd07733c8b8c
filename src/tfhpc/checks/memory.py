"""Checks for the episode on memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfhpc.checks import attempted, require


def check_accumulate(settings: Callable) -> None:
    import keras
    import tensorflow as tf

    attempted(answer := settings(), hint="return the optimizer and the batch size.")
    optimizer, size = answer
    require(isinstance(optimizer, keras.optimizers.Adam), "the paper's optimizer is Adam.")
    require(
        not optimizer.weight_decay,
        "the paper's optimizer is plain Adam. AdamW, or weight_decay, also shrinks the weights.",
    )
    require(size <= 12, f"fit would put {size} examples on the card at once, and only 12 fit.")
    parts = optimizer.gradient_accumulation_steps
    require(parts, f"that updates after every {size} examples. Set gradient_accumulation_steps.")
    require(parts * size == 48, f"{parts} batches of {size} make {parts * size}, and not 48.")

    # A few updates cannot show the effect of every setting, so compare the settings too.
    given = optimizer.get_config()
    for name, default in keras.optimizers.Adam().get_config().items():
        if name not in ("name", "learning_rate", "gradient_accumulation_steps"):
            require(given.get(name) == default, f"the paper left {name} at its default.")

    rows = np.random.default_rng(0).normal(size=(96, 4)).astype("float32")

    def trained(optimizer: keras.Optimizer, size: int) -> np.ndarray:
        with tf.device("CPU:0"):
            model = keras.Sequential([keras.layers.Dense(1, kernel_initializer="ones")])
            model.compile(optimizer, "mse", run_eagerly=True)
            for start in range(0, len(rows), size):
                model.train_on_batch(rows[start : start + size, 1:], rows[start : start + size, 0])
        return model.get_weights()[0]

    require(
        np.allclose(trained(optimizer, size), trained(keras.optimizers.Adam(), 48), atol=1e-5),
        "the updates differ from the paper's. Keras averages the parts, so keep the default rate.",
    )


def check_random_patch(random_patch: Callable[..., Any]) -> None:
    """Each pixel holds its own row and column, so a patch tells where it was cut."""
    height, width = 24, 60
    rows, columns = np.indices((height, width))
    image = np.stack([rows, columns, rows], axis=-1).astype("uint8")
    mask = (rows * width + columns)[..., None].astype("int32")

    for side in (16, 20):
        corners = []
        for _ in range(1000):
            answer = random_patch(image, mask, side)
            attempted(answer, hint="return the patch of the image and the patch of the mask.")
            require(
                isinstance(answer, tuple | list) and len(answer) == 2,
                "return two arrays: the patch of the image, and the patch of the mask.",
            )
            patch, patch_mask = map(np.asarray, answer)
            require(
                patch.shape == (side, side, 3) and patch_mask.shape == (side, side, 1),
                f"with side={side}, an image of {height} by {width} gave shapes {patch.shape} and "
                f"{patch_mask.shape}. Choose a corner from which a whole patch is in the image.",
            )
            top, left = int(patch[0, 0, 0]), int(patch[0, 0, 1])
            place = np.s_[top : top + side, left : left + side]
            require(np.array_equal(patch, image[place]), "return the pixels as they are.")
            require(
                np.array_equal(patch_mask, mask[place]),
                "the mask's patch comes from another place than the image's. Choose one corner, "
                "and use it for both.",
            )
            corners.append((top, left))

        tops, lefts = np.transpose(corners)
        require(len(set(corners)) > 1, "every patch is the same. Choose the corner at random.")
        require(
            max(tops.min(), lefts.min()) <= 1
            and tops.max() >= height - side - 1
            and lefts.max() >= width - side - 1,
            "a part of the image is never in a patch. The corner's row depends on the image's "
            "height, and its column on the width.",
        )
