"""What a classifier got right and wrong, as tables and pictures."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from pictures.csv_files import path_cell, write_csv
from pictures.examples import Examples

FILES = ("per_class.csv", "confusion.csv", "confusion.png", "mistakes.csv", "mistakes.png")
MISTAKES_SHOWN = 20
MISTAKES_IN_A_ROW = 5
MISTAKE_PIXELS = 160
MOST_LABELLED_CLASSES = 30  # more names than this do not fit along an axis


class Mistake(NamedTuple):
    """One row of mistakes.csv."""

    file: str
    actual: str
    predicted: str
    confidence: float


def write(
    out: Path, test: Examples, classes: list[str], probabilities: np.ndarray
) -> dict[str, Any]:
    """Write the tables and pictures, and return the figures that belong in result.json."""
    # One row for each true class, and one column for each predicted class.
    confusion = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(confusion, (test.labels, probabilities.argmax(axis=1)), 1)
    counts = [[name, *row] for name, row in zip(classes, confusion, strict=True)]
    write_csv(out / "confusion.csv", ["actual \\ predicted", *classes], counts)
    _draw_confusion(confusion, classes).savefig(out / "confusion.png")

    per_class = _per_class(confusion, classes)
    header = list(per_class[0])
    write_csv(out / "per_class.csv", header, [list(row.values()) for row in per_class])
    _write_mistakes(out, test, classes, probabilities)

    recalls = [row["recall"] for row in per_class if row["images"]]
    return {
        "test_accuracy": confusion.trace() / len(test),
        "balanced_accuracy": np.mean(recalls),
        "majority_baseline": confusion.sum(axis=1).max() / len(test),
        "per_class": per_class,
    }


def _per_class(confusion: np.ndarray, classes: list[str]) -> list[dict[str, Any]]:
    rows = []
    for label, name in enumerate(classes):
        right = confusion[label, label]
        actual = confusion[label].sum()
        claimed = confusion[:, label].sum()
        recall = right / actual if actual else None
        precision = right / claimed if claimed else None
        rows.append({"class": name, "images": actual, "recall": recall, "precision": precision})
    return rows


def _write_mistakes(
    out: Path, test: Examples, classes: list[str], probabilities: np.ndarray
) -> None:
    """List every wrong image, and draw those about which the model was the most confident."""
    predicted = probabilities.argmax(axis=1)
    confidence = probabilities.max(axis=1)
    wrong = np.flatnonzero(predicted != test.labels)
    wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]
    mistakes = [
        Mistake(
            file=path_cell(test.names[row]),
            actual=classes[test.labels[row]],
            predicted=classes[predicted[row]],
            confidence=confidence[row],
        )
        for row in wrong.tolist()
    ]
    write_csv(out / "mistakes.csv", Mistake._fields, mistakes)

    pictures = list(test.pixels(wrong[:MISTAKES_SHOWN], MISTAKE_PIXELS)) if mistakes else []
    _draw_mistakes(pictures, mistakes[:MISTAKES_SHOWN]).savefig(out / "mistakes.png")


def _draw_confusion(confusion: np.ndarray, classes: list[str]) -> Figure:
    inches = 3.5 + 0.3 * min(len(classes), MOST_LABELLED_CLASSES)
    figure = Figure(figsize=(inches + 1, inches), layout="constrained")
    axes = figure.subplots()
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    picture = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(picture, label="Share of the true class", shrink=0.7)
    axes.set(xlabel="Predicted class", ylabel="True class")
    if len(classes) > MOST_LABELLED_CLASSES:
        return figure

    # parse_math=False keeps a $ in a name from being read as a formula.
    names = [_shortened(name) for name in classes]
    axes.set_xticks(range(len(classes)), names, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(classes)), names, parse_math=False)
    for row, column in np.argwhere(confusion):
        colour = "white" if shares[row, column] > 0.6 else "black"
        count = str(confusion[row, column])
        axes.text(column, row, count, ha="center", va="center", color=colour, size=8)
    return figure


def _draw_mistakes(pictures: list[np.ndarray], mistakes: list[Mistake]) -> Figure:
    rows = max(1, math.ceil(len(mistakes) / MISTAKES_IN_A_ROW))
    figure = Figure(figsize=(10, 0.5 + 2.1 * rows), layout="constrained")
    figure.suptitle("The most confident mistakes" if mistakes else "No mistakes on the test set")
    for place, (picture, mistake) in enumerate(zip(pictures, mistakes, strict=True), start=1):
        axes = figure.add_subplot(rows, MISTAKES_IN_A_ROW, place)
        axes.imshow(picture)
        axes.set_axis_off()
        lines = [
            _shortened(mistake.file, 30),
            f"filed as {_shortened(mistake.actual)}",
            f"{mistake.confidence:.0%} {_shortened(mistake.predicted)}",
        ]
        axes.set_title("\n".join(lines), size=8, parse_math=False)
    return figure


def _shortened(text: str, most: int = 20) -> str:
    """Cut a long text at its start, since names tend to differ at the end."""
    if len(text) <= most:
        return text
    return "…" + text[-(most - 1) :]
