"""Classify images with a model that transfer.py trained, and write the answers as a CSV file."""

import argparse
import csv
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pictures import class_names, depth, images
from pictures.csv_files import path_cell, write_csv
from pictures.folders.survey import Survey
from slurmfit import devices
from tfhpc.errors import UserError
from tfhpc.text import printable
from training import job

BATCH_SIZE = 32
COLUMNS = ["file", "predicted", "confidence"]  # and then p_CLASS for each class


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "paths", nargs="+", metavar="IMAGE_OR_FOLDER", help="folders are searched to any depth"
    )
    parser.add_argument(
        "--model", type=Path, required=True, help="a model.keras, or the folder that holds it"
    )
    parser.add_argument(
        "--out", type=Path, default="predictions.csv", help="CSV file (default: %(default)s)"
    )
    return parser.parse_args()


def only_predictions(out: Path) -> bool:
    """Say whether a file is as this program wrote it, with no label added or corrected."""
    with out.open(newline="", encoding="utf-8", errors="replace") as file:
        rows = csv.reader(file)
        try:
            header = next(rows, COLUMNS)
            return header[:3] == COLUMNS and all(is_untouched(row, header) for row in rows)
        except csv.Error:
            return False


def is_untouched(row: list[str], header: list[str]) -> bool:
    """Say whether a row holds only probabilities, and names the class that they favour."""
    if len(row) != len(header) or len(row) <= len(COLUMNS):
        return False
    _, predicted, confidence, *probabilities = row
    if not all(re.fullmatch(r"[01]\.\d{4}", cell) for cell in [confidence, *probabilities]):
        return False
    # write_csv puts an apostrophe before a name that looks like a formula.
    classes = [name.removeprefix("p_").lstrip("'") for name in header[3:]]
    probability_of = dict(zip(classes, probabilities, strict=True))
    return probability_of.get(predicted.lstrip("'")) == confidence


def writable(out: Path) -> Path:
    """Return the CSV file to write. Untouched predictions may be replaced, but nothing else."""
    if out.is_dir():
        out = out / "predictions.csv"
    if out.exists() and not (out.is_file() and only_predictions(out)):
        raise UserError(f"{out} was edited, or does not hold predictions. Choose another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise UserError(f"You cannot write to {out.parent}. Choose another --out.")
    return out


def find_images(places: list[str], survey: Survey) -> list[str]:
    """Return every readable image in these files and folders, once each."""
    files: list[str] = []
    for place in places:
        if not os.path.lexists(place):
            raise UserError(f"There is no file or folder {printable(place)}.")
        files += survey.files(place)
    paths = survey.readable(list(dict.fromkeys(files)))
    survey.report()
    if not paths:
        raise UserError("None of that is an image that can be read.")
    return paths


def scale_for(paths: list[str], survey: Survey, stored: depth.Scale | None) -> depth.Scale | None:
    """Return the model's scale, completed for any kind of deep image that training had none of."""
    if stored is not None:
        return survey.scale(paths, recorded=stored)
    if any(survey.examined[path].range for path in paths):
        print("This model has no scale for deep images, so they may look black. Train it again.")
    return None


def predictions(
    model: Any, paths: list[str], classes: list[str], scale: depth.Scale | None
) -> Iterator[list]:
    """Yield one row of the table for each image."""
    size = model.get_layer("features").get_layer("resize").height
    read = partial(images.read_again, size=size, scale=scale)
    with ThreadPoolExecutor(devices.cores()) as pool:
        for start in range(0, len(paths), BATCH_SIZE):
            batch = paths[start : start + BATCH_SIZE]
            pixels = np.stack(list(pool.map(read, batch)))
            for path, probabilities in zip(batch, model.predict_on_batch(pixels), strict=True):
                name = path_cell(printable(path))
                best = probabilities.argmax()
                yield [name, classes[best], probabilities[best], *probabilities]


def main() -> None:
    args = arguments()
    model_path = args.model / "model.keras" if args.model.is_dir() else args.model
    classes, stored_scale = class_names.read_with_scale(model_path)
    out = writable(args.out)

    survey = Survey()
    paths = find_images(args.paths, survey)
    scale = scale_for(paths, survey, stored_scale)

    job.devices()
    import keras

    model = keras.saving.load_model(model_path)

    def rows() -> Iterator[list]:
        yield from predictions(model, paths, classes, scale)
        writable(out)  # checked again, since it may have been edited while the job ran

    header = [*COLUMNS, *(f"p_{name}" for name in classes)]
    write_csv(out, header, rows())
    print(f"Wrote {len(paths)} predictions to {out}. Files skipped: {len(survey.skipped)}.")


if __name__ == "__main__":
    job.run(main)
