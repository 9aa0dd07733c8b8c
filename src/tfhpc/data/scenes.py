"""Practice images that vary as photographs do: small grey objects, pasted into clutter."""

import numpy as np
from PIL import Image, ImageDraw

from tfhpc.errors import UserError

SIZE = 64
_WIDTHS = (34, 54)  # of an object, in pixels
_DEGREES = 25  # an object is turned by up to this much, either way
_OPAQUE_FROM = 48  # darker pixels fade into the background, which keeps an object's edge soft


def make(images: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Paste each image at a random place, size, angle and tint on a cluttered background.

    `images` are uint8, light on black and shaped (N, H, W, 1), as `load` gives the garments.
    Returns uint8 pictures (N, 64, 64, 3), and masks (N, 64, 64) that are True on the object.
    Picture number i depends only on image number i, on i and on the seed.
    """
    if images.dtype != np.uint8 or images.shape[3:] != (1,):
        raise UserError(
            f"These images are {images.dtype} with shape {images.shape}. Scenes are made from "
            "uint8 grey images, shaped (images, height, width, 1)."
        )
    pictures = np.empty((len(images), SIZE, SIZE, 3), np.uint8)
    masks = np.empty((len(images), SIZE, SIZE), bool)
    for number, image in enumerate(images):
        random = np.random.default_rng([seed, number])
        grey = _placed(image[..., 0], random)[..., None]
        opacity = np.minimum(grey / _OPAQUE_FROM, 1)
        tinted = (64 + 0.75 * grey) * random.uniform(0.5, 1, 3)
        pictures[number] = opacity * tinted + (1 - opacity) * _clutter(random)
        masks[number] = opacity[..., 0] >= 0.5
    return pictures, masks


def _placed(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return a black square with the image on it, at a random size, place and angle."""
    width = int(random.integers(*_WIDTHS))
    left, top = random.integers(SIZE - width + 1, size=2).tolist()
    canvas = Image.new("L", (SIZE, SIZE))
    canvas.paste(Image.fromarray(image).resize((width, width)), (left, top))
    angle = random.uniform(-_DEGREES, _DEGREES)
    centre = (left + width / 2, top + width / 2)
    return np.asarray(canvas.rotate(angle, Image.Resampling.BILINEAR, center=centre))


def _clutter(random: np.random.Generator) -> np.ndarray:
    """Return a wash of colour with a few discs, boxes and sticks on it."""
    wash = Image.fromarray(random.integers(0, 130, (3, 3, 3), np.uint8)).resize((SIZE, SIZE))
    draw = ImageDraw.Draw(wash)
    for shape in (draw.ellipse, draw.rectangle, draw.line) * 2:
        corner = random.integers(-4, SIZE - 4, 2)
        opposite_corner = corner + random.integers(4, 16, 2)
        colour = tuple(random.integers(0, 190, 3).tolist())
        shape([*corner.tolist(), *opposite_corner.tolist()], fill=colour)
    return np.asarray(wash)
