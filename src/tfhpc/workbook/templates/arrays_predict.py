"""Predict for every row of an HDF5 file, with the model of a finished run."""

import argparse
from pathlib import Path

import h5py
import keras

import slurmfit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the folder that holds model.keras")
    parser.add_argument("--data", type=Path, default="example.h5", help="an HDF5 file that holds x")
    parser.add_argument("--out", type=Path, help="a folder (default: RUN/predictions-DATA)")
    parser.add_argument("--batch-size", type=int, default=1024)
    args = parser.parse_args()

    if not h5py.is_hdf5(args.data):
        raise slurmfit.Refused(f"{args.data} is missing, or is not an HDF5 file.")
    file = h5py.File(args.data, "r")
    if "x" not in file:
        raise slurmfit.Refused(f"{args.data} holds {list(file)}, and predict.py expects x.")

    model_file = args.run / "model.keras"
    out = args.out or args.run / f"predictions-{args.data.stem}"
    with slurmfit.Predictions(out, model_file) as predictions:
        model = keras.saving.load_model(model_file, compile=False)
        for batch in predictions.batches(file["x"], args.batch_size):
            predictions.add_array(model.predict_on_batch(batch))


if __name__ == "__main__":
    main()
