"""The sets that every training program uses."""

import numpy as np

from training import sets


def test_data_sorted_by_class_gives_every_class_its_share_of_validation():
    labels = np.repeat(np.arange(10), 120)
    images = np.arange(1200).reshape(-1, 1, 1, 1)
    data = sets.divide((images, labels), (images[:5], labels[:5]))
    assert np.bincount(data.validation[1]).tolist() == [12] * 10
    assert sorted([*data.train[0].ravel(), *data.validation[0].ravel()]) == list(range(1200))
    for rows, their_labels in (data.train, data.validation):
        np.testing.assert_array_equal(labels[rows.ravel()], their_labels)
