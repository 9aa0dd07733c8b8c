"""slurmfit.split holds out as many rows as were asked for, whatever the labels are."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slurmfit

RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.permutation(np.repeat([0, 1, 2], [700, 250, 50]))
PRESSURES = RANDOM.normal(1013, 8, 1000)
NAMES = np.array(["oak", "ash", "yew"])[CLASSES]
RARE = np.concatenate([np.zeros(600, int), np.arange(1, 401)])


def with_gaps(labels, gap):
    labels = labels.copy()
    labels[::9] = gap
    return labels


LABELS = {
    "a count": 1000,
    "measurements": PRESSURES,
    "a column of measurements": PRESSURES[:, None].astype("float32"),
    "rounded measurements": PRESSURES.round(1),
    "measurements with NaN": with_gaps(PRESSURES, np.nan),
    "only NaN": np.full(1000, np.nan),
    "whole numbers that seldom repeat": RANDOM.integers(0, 5000, 1000),
    "dates": np.datetime64("2001-01-01") + np.arange(1000),
    "several targets": RANDOM.normal(size=(1000, 3)),
    "several labels": RANDOM.integers(0, 2, (1000, 4)),
    "images": RANDOM.integers(0, 2, (1000, 3, 3)),
    "classes with NaN": with_gaps(CLASSES.astype(float), np.nan),
    "names with NaN": with_gaps(NAMES.astype(object), np.nan),
    "names with None": with_gaps(NAMES.astype(object), None).tolist(),
    "a name each": [f"sample {number}" for number in range(1000)],
    "rare classes": RARE,
    "truth values": CLASSES == 0,
}


@pytest.mark.parametrize("kind", LABELS)
def test_a_fifth_is_a_fifth(kind):
    kept, held = slurmfit.split(LABELS[kind], 0.2)
    assert len(held) == 200
    assert sorted([*kept, *held]) == list(range(1000))
    assert held.tolist() == slurmfit.split(LABELS[kind], 0.2)[1].tolist()
    assert held.tolist() != slurmfit.split(LABELS[kind], 0.2, seed=1)[1].tolist()


@pytest.mark.parametrize(
    "labels",
    [NAMES, NAMES.tolist(), np.eye(3)[CLASSES], CLASSES[:, None] * 1.0, np.ma.array(CLASSES)],
    ids=["names", "a list", "one-hot", "a column of floats", "nothing masked"],
)
def test_classes_give_equal_shares_however_they_are_written(labels):
    _, held = slurmfit.split(labels, 0.2)
    assert np.bincount(CLASSES[held]).tolist() == [140, 50, 10]


def test_rare_classes_keep_a_row_to_train_on():
    kept, _ = slurmfit.split(RARE, 0.2)
    assert set(RARE[kept]) == set(RARE)


def test_a_measurement_that_occurs_once_can_be_held_out():
    rain = np.where(np.arange(1000) < 700, 0.0, PRESSURES)
    _, held = slurmfit.split(rain, 0.2)
    assert 0.2 < np.mean(rain[held] > 0) < 0.4


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.integers(2, 60), max_size=6), st.sampled_from([0.1, 0.2, 0.5]), st.integers(0, 9)
)
def test_every_class_gives_its_share(sizes, fraction, seed):
    sizes = np.array([*sizes, 40])
    labels = np.repeat(np.arange(len(sizes)), sizes)
    kept, held = slurmfit.split(labels, fraction, seed)
    assert set(labels[kept]) == set(labels)
    shares = np.bincount(labels[held], minlength=len(sizes))
    assert np.abs(shares - fraction * sizes).max() <= 1


def test_the_rows_that_stored_runs_held_out_are_still_drawn():
    assert slurmfit.split(20, 0.2, 3)[1].tolist() == [1, 3, 14, 19]
    assert slurmfit.split([2, 0, 1] * 7, 0.2)[1].tolist() == [8, 9, 13, 18]


@pytest.mark.parametrize(
    ("labels", "fraction", "cause"),
    [
        (np.ma.masked_equal([1, 2, -999] * 10, -999), 0.2, "masked array"),
        (100, 20, "between 0 and 1"),
        (4, 0.2, "too few"),
        ([], 0.2, "too few"),
        ({"flow": PRESSURES}, 0.2, "one array of labels"),
    ],
)
def test_what_cannot_be_split_is_refused(labels, fraction, cause):
    with pytest.raises(slurmfit.Refused, match=cause):
        slurmfit.split(labels, fraction)


@pytest.mark.parametrize("kind", LABELS)
def test_folds_hold_out_every_row_once(kind):
    parts = [slurmfit.split(LABELS[kind], fold=fold) for fold in range(5)]
    everything = sorted(np.concatenate(parts[0]))
    assert everything == list(range(len(everything)))
    assert sorted(np.concatenate([held for _, held in parts])) == everything
    assert all(sorted([*kept, *held]) == everything for kept, held in parts)
    assert np.ptp([len(held) for _, held in parts]) <= 1
    assert parts[0][1].tolist() != slurmfit.split(LABELS[kind], seed=1, fold=0)[1].tolist()


def test_every_fold_has_its_share_of_a_rare_class():
    labels = np.repeat(["common", "rare"], [990, 10])
    for fold in range(5):
        assert (labels[slurmfit.split(labels, fold=fold)[1]] == "rare").sum() == 2


@given(st.lists(st.integers(1, 40), min_size=5, max_size=30), st.integers(0, 9))
def test_no_group_is_on_both_sides_and_no_side_is_empty(sizes, seed):
    chance = np.random.default_rng(seed)
    groups = chance.permutation(np.repeat([f"patient {n}" for n in range(len(sizes))], sizes))
    labels = chance.integers(0, 2, len(groups))
    folds = [slurmfit.split(labels, seed=seed, groups=groups, fold=fold) for fold in range(5)]
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(groups)))
    for kept, held in [*folds, slurmfit.split(labels, 0.1, seed, groups=groups)]:
        assert len(kept) and len(held) and len(kept) + len(held) == len(groups)
        assert set(groups[kept]).isdisjoint(groups[held])


def test_groups_give_each_class_about_its_share():
    chance = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), chance.integers(5, 30, 200))
    labels = (groups < 40).astype(int)  # a patient is ill in all of their rows
    splits = [slurmfit.split(labels, groups=groups, fold=fold) for fold in range(5)]
    for _, held in [*splits, slurmfit.split(labels, 0.2, groups=groups)]:
        assert np.bincount(labels[held]) / np.bincount(labels) == pytest.approx(0.2, abs=0.02)
    assert set(slurmfit.split(labels, seed=1, groups=groups, fold=0)[1]) != set(splits[0][1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fold": 5}, "numbered 0 to 4"),
        ({"fold": -1}, "numbered 0 to 4"),
        ({"fold": 0, "folds": 1}, "from 2 up"),
        ({"fold": 0, "folds": 13}, "too few for 13 folds"),
        ({"fold": 0, "groups": [1, 2, 3] * 4}, "needs 5 groups or more, and has 3"),
        ({"groups": ["a"] * 12}, "needs 2 groups or more"),
        ({"groups": [1, 2]}, "for each of the 12 rows"),
    ],
)
def test_impossible_folds_and_groups_are_refused(options, cause):
    with pytest.raises(slurmfit.Refused, match=cause):
        slurmfit.split(12, **options)
