"""The cluttered scenes on which Episode 6 shows transfer learning."""

import numpy as np
import pytest

from tfhpc import data
from tfhpc.data import scenes
from tfhpc.errors import UserError

GARMENTS = data.load()[0][0][:40]


def test_a_seed_gives_the_same_scenes_however_many_are_made():
    pictures, masks = scenes.make(GARMENTS, seed=3)
    assert (pictures.shape, pictures.dtype) == ((40, 64, 64, 3), np.uint8)
    assert (masks.shape, masks.dtype) == ((40, 64, 64), bool)
    fewer, their_masks = scenes.make(GARMENTS[:5], seed=3)
    assert np.array_equal(fewer, pictures[:5]) and np.array_equal(their_masks, masks[:5])
    assert not np.array_equal(scenes.make(GARMENTS[:5], seed=4)[0], fewer)


def test_a_mask_marks_where_the_garment_covers_the_background():
    pictures, masks = scenes.make(GARMENTS)
    backgrounds, nothing = scenes.make(np.zeros_like(GARMENTS))
    changed = (pictures != backgrounds).any(axis=-1)
    assert not nothing.any() and masks.any(axis=(1, 2)).all()
    assert changed[masks].mean() > 0.99 and changed[~masks].mean() < 0.1
    assert backgrounds.std(axis=(1, 2)).min() > 5


def test_one_image_gets_many_places_sizes_angles_and_tints():
    bar = np.zeros((60, 28, 28, 1), np.uint8)
    bar[:, 4:24, 12:16] = 255
    pictures, masks = scenes.make(bar)
    points = [np.argwhere(mask) for mask in masks]
    centres, areas = [p.mean(axis=0) for p in points], [len(p) for p in points]
    slants = [np.polyfit(*p.T, 1)[0] for p in points]
    tints = [
        np.median(picture[mask], axis=0) for picture, mask in zip(pictures, masks, strict=True)
    ]
    assert np.ptp(centres, axis=0).min() > 15 and max(areas) > 1.8 * min(areas)
    assert min(slants) < -0.3 and max(slants) > 0.3 and np.ptp(tints, axis=0).min() > 80


@pytest.mark.parametrize("images", [GARMENTS / 255, GARMENTS[..., 0], GARMENTS.repeat(3, axis=-1)])
def test_other_arrays_are_refused(images):
    with pytest.raises(UserError, match="uint8 grey images"):
        scenes.make(images)
