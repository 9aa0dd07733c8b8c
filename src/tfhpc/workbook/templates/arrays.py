"""Train one model on arrays in an HDF5 file. Edit load_data() and build_model()."""

import argparse
from typing import Any

import h5py
import keras
import numpy as np

import slurmfit


def load_data(path: str) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """Return the inputs, the targets, and each row's group, such as its patient, place or day."""
    if not h5py.is_hdf5(path):
        raise slurmfit.Refused(f"{path} is missing, or is not an HDF5 file.")
    file = h5py.File(path, "r")
    if "x" not in file or "y" not in file:
        raise slurmfit.Refused(f"{path} holds {list(file)}, and load_data() expects x and y.")
    x = file["x"]  # Without [:], it stays in the file, and is read one batch at a time.
    y = file["y"][:]
    groups = file["groups"][:] if "groups" in file else None
    return x, y, groups


def build_model(x_train: Any, outputs: int, width: int, learning_rate: float) -> keras.Model:
    # Scale each column by its mean and variance in about 1,000 training rows.
    sample = x_train[:: max(len(x_train) // 1000, 1)]
    sample = sample.reshape(len(sample), -1).astype("float64")
    is_constant = sample.min(axis=0) == sample.max(axis=0)
    variance = np.where(is_constant, 1, sample.var(axis=0))

    model = keras.Sequential(
        [
            keras.Input(x_train.shape[1:]),
            keras.layers.Flatten(),
            keras.layers.Normalization(mean=sample.mean(axis=0), variance=variance),
            keras.layers.Dense(width, activation="relu"),
            keras.layers.Dense(width, activation="relu"),
            keras.layers.Dense(outputs),
        ]
    )
    model.compile(keras.optimizers.Adam(learning_rate), loss="mse", metrics=["mae"])
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)  # any option can be a column of sweep.csv
    parser.add_argument("--out", help="the folder of this run (default: one under runs/)")
    parser.add_argument("--data", default="example.h5", help="holds x, y and perhaps groups")
    parser.add_argument("--fold", type=int, default=0, help="the part to hold out, counted from 0")
    parser.add_argument("--folds", type=int, default=5, help="the number of parts")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--patience", type=int, default=10, help="epochs to wait for a better one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--batch-size", type=int, default=64, help="over all devices together")
    parser.add_argument("--learning-rate", type=float, default=0.003)
    parser.add_argument("--width", type=int, default=32)
    args = parser.parse_args()

    with slurmfit.Run(args.out, args.seed, settings=vars(args)) as run:
        x, y, groups = load_data(args.data)
        # The folds are the same for every seed. If y holds classes, give y in place of len(y).
        train_rows, validation_rows = slurmfit.split(
            len(y), groups=groups, fold=args.fold, folds=args.folds
        )
        x_train, y_train = slurmfit.take((x, y), train_rows)
        x_val, y_val = slurmfit.take((x, y), validation_rows)

        model = build_model(x_train, y[0].size, args.width, args.learning_rate)
        keep_best = keras.callbacks.EarlyStopping(patience=args.patience, restore_best_weights=True)
        fitted = run.fit(
            model,
            x_train,
            y_train,
            batch_size=args.batch_size,
            epochs=args.epochs,
            validation_data=(x_val, y_val),
            callbacks=[keep_best],
        )

        scores = run.evaluate(model, x_val, y_val, batch_size=args.batch_size)
        best_epoch = keep_best.best_epoch + 1
        run.finish(model, val_mae=scores["mae"], best_epoch=best_epoch, history=fitted.history)


if __name__ == "__main__":
    main()
