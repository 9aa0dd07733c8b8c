"""Checks for the episode on the learner's own images."""

from collections.abc import Callable

import numpy as np

from tfhpc.checks import attempted, require
from tfhpc.checks._new_process import repeats


def check_split_by_group(split_files: Callable) -> None:
    # p1 begins p10 and p100, and patients differ in their number of scans.
    names = [f"p{n}_scan{scan}.png" for scan in range(6) for n in range(1, 101) if scan < 3 + n % 4]

    def split(seed: int) -> tuple[list[str], list[str]]:
        try:
            sides = split_files(list(names), seed)
        except (TypeError, ValueError) as error:
            given_a_set = ("array of dimension 0", "must be a sequence", "'set' object")
            require(
                not any(words in str(error) for words in given_a_set),
                "a set has no order to draw from. Make it a list with sorted().",
            )
            raise
        attempted(sides)
        return sorted(sides[0]), sorted(sides[1])

    train, test = split(0)
    require(set(train + test) <= set(names), "return file names in both lists, not patients.")
    require(sorted(train + test) == sorted(names), "every file must be in exactly one of the sets.")
    seen, held_out = ({name.split("_")[0] for name in side} for side in (train, test))
    require(
        not seen & held_out,
        f"{len(seen & held_out)} patients have files in both sets. Draw patients, not files, "
        "and compare the whole of the part before the underscore.",
    )
    require(
        10 <= len(held_out) <= 30,
        f"{len(held_out)} of 100 patients are in the test set. Aim for a fifth.",
    )
    require(split(0)[1] == test, "the same seed gave two different splits. Draw with rng.")
    require(split(1)[1] != test, "every seed gives the same split. Draw the patients with rng.")
    require(
        repeats(lambda: sorted(split_files(list(names), 0)[1])),
        "the same seed gave another split in a new Python process. The order of a set of strings "
        "changes between processes, as does hash(). Draw from the sorted() patients.",
    )


def check_judge_classes(judge: Callable) -> None:
    three_classes = np.array([[6, 3, 1], [7, 50, 3], [0, 21, 9]])
    two_classes = np.array([[178, 2], [12, 8]])
    for confusion in (three_classes, two_classes):
        _require_judgement(judge(confusion.copy()), confusion)


def _require_judgement(answer: tuple, confusion: np.ndarray) -> None:
    attempted(answer)
    require(
        isinstance(answer, tuple | list) and len(answer) == 3,
        "return three things: the recalls, the balanced accuracy and the majority baseline.",
    )
    recalls, balanced_accuracy, majority_baseline = answer
    found = confusion.diagonal()
    images_per_class = confusion.sum(axis=1)
    true_recalls = found / images_per_class

    def close(given: np.ndarray | float, expected: np.ndarray | float) -> bool:
        return np.shape(given) == np.shape(expected) and np.allclose(given, expected, atol=0.006)

    require(
        np.shape(recalls) == found.shape,
        f"for {len(found)} classes, the first result must be an array of {len(found)} recalls.",
    )
    require(not close(recalls, 100 * true_recalls), "give shares from 0 to 1, not percentages.")
    require(
        not close(recalls, found / confusion.sum(axis=0)),
        "those are the precisions. A class's images are in its row, so sum with axis=1.",
    )
    require(
        close(recalls, true_recalls),
        "a class's recall is its number on the diagonal, divided by the sum of its row.",
    )
    require(
        not close(balanced_accuracy, found.sum() / confusion.sum()),
        "the second result is the ordinary accuracy. Take the mean of the recalls.",
    )
    require(
        close(balanced_accuracy, true_recalls.mean()),
        "the recalls are right. The balanced accuracy is their mean.",
    )
    require(
        close(majority_baseline, images_per_class.max() / confusion.sum()),
        "for the majority baseline, find the row with the largest sum. What share of all the "
        "images does it hold?",
    )


def check_second_opinion(doubtful_files: Callable) -> None:
    confidences = {"a.jpg": "0.6900", "b.jpg": "0.9900", "c.jpg": "0.4100", "d.jpg": "0.5500"}
    rows = [{"file": f, "predicted": "bag", "confidence": c} for f, c in confidences.items()]
    for threshold, expected in [(0.7, ["c.jpg", "d.jpg", "a.jpg"]), (0.55, ["c.jpg"])]:
        try:
            files = doubtful_files([dict(row) for row in rows], threshold)
        except TypeError as error:
            require("'str'" not in str(error), "a CSV file holds text. Convert it with float().")
            raise
        attempted(files)
        files = list(files)
        require(all(isinstance(file, str) for file in files), "return file names, not whole rows.")
        require(set(files) <= confidences.keys(), 'return what is in the "file" column.')
        require(
            sorted(files) == sorted(expected),
            f"with confidences {confidences} and a threshold of {threshold}, you returned {files}. "
            "Keep only those below the threshold.",
        )
        require(files == expected, "the files are right. Now put the least confident first.")
    tied = [row | {"confidence": "0.5000"} for row in rows]
    require(
        sorted(doubtful_files(tied, 0.7)) == sorted(confidences),
        "two files can have the same confidence. Keep them both.",
    )
