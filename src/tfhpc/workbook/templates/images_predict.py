"""Classify every image in a folder, at any depth, with the model of a finished run."""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np

import slurmfit
from pictures import decoding, depth, images
from pictures.folders.survey import Survey
from slurmfit import devices


def read(path: str, size: int, scale: depth.Scale) -> tuple[np.ndarray, str]:
    """Return an image's pixels, and the problem with it, which is usually empty."""
    try:
        return images.read(path, size, scale), ""
    except decoding.Unreadable as problem:
        return np.zeros((size, size, 3), np.uint8), str(problem)


def classify(model: keras.Model, pixels: np.ndarray, classes: list[str]) -> dict[str, Any]:
    """Return the columns of the table: the likeliest class, and each class's probability."""
    probabilities = keras.ops.softmax(model.predict_on_batch(pixels)).numpy()
    columns = {"predicted": np.array(classes)[probabilities.argmax(axis=1)]}
    for number, name in enumerate(classes):
        columns[f"p_{name}"] = np.char.mod("%.4f", probabilities[:, number])
    return columns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the folder that holds model.keras")
    parser.add_argument("--data", type=Path, default="example", help="a folder of images")
    parser.add_argument("--out", type=Path, help="a folder (default: RUN/predictions-DATA)")
    parser.add_argument("--batch-size", type=int, default=256)
    args = parser.parse_args()

    survey = Survey()
    paths = list(survey.files(str(args.data)))
    survey.report()
    if not paths:
        raise slurmfit.Refused(f"There are no files in {args.data}.")
    # With the sizes, a later job notices a file that has been replaced.
    files = {"path": np.array(paths, object), "size": np.array(list(map(os.path.getsize, paths)))}

    model_file = args.run / "model.keras"
    out = args.out or args.run / f"predictions-{args.data.resolve().name}"
    with slurmfit.Predictions(out, model_file) as predictions:
        model = keras.saving.load_model(model_file, compile=False)
        trained = json.loads((args.run / "result.json").read_bytes())
        read_one = partial(read, size=model.input_shape[1], scale=trained["scale"])

        with ThreadPoolExecutor(devices.cores()) as pool:
            for batch in predictions.batches(files, args.batch_size):
                pixels, problems = zip(*pool.map(read_one, batch["path"]), strict=True)
                columns = classify(model, np.stack(pixels), trained["classes"])
                # A file that is not an image keeps its line, with the problem and no answer.
                is_image = np.array(problems) == ""
                answers = {name: np.where(is_image, cells, "") for name, cells in columns.items()}
                predictions.add_table({"file": batch["path"], **answers, "problem": problems})


if __name__ == "__main__":
    main()
