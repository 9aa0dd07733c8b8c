"""The tables that come with the lesson: hourly weather, and labelled sentences from reviews."""

import csv
import gzip
from pathlib import Path

import numpy as np

from tfhpc.errors import UserError

WEATHER = Path(__file__).with_name("weather.csv.gz")
REVIEWS = Path(__file__).with_name("reviews.csv.gz")


def sentences(name: str = "reviews") -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the texts, the class number of each, and the names of the classes."""
    if name != "reviews":
        raise UserError(
            f"The lesson has no sentences called {str(name)!r}, only 'reviews'. For a file of your"
            " own, use sbatch slurm/sentences.sbatch --data FILE.csv or, in a program in slurm/,"
            " texts.sentence_table.read(path)."
        )
    with gzip.open(REVIEWS, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    texts = np.array([row["text"] for row in rows], dtype=object)
    classes, labels = np.unique([row["label"] for row in rows], return_inverse=True)
    return texts, labels, classes.tolist()
