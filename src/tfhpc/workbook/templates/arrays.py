"""Train one model. Put your data in load_data() and your model in build_model()."""

import argparse

import keras
import numpy as np

import slurmfit


def load_data() -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A made-up example: tomorrow's river flow, from 14 days of rain and 3 facts about the site."""
    rng = np.random.default_rng(0)  # a fixed seed, since every job must see the same data
    rain = rng.exponential(size=(4000, 14, 1)).astype("float32")
    site = rng.uniform(size=(4000, 3)).astype("float32")
    fading = 0.7 ** np.arange(14)[::-1]  # older rain counts for less
    flow = (rain[:, :, 0] @ fading) * site[:, 0] + site[:, 1]
    return {"rain": rain, "site": site}, rng.normal(flow, 0.1).astype("float32")


def build_model(width: int, learning_rate: float) -> keras.Model:
    rain = keras.Input((14, 1), name="rain")
    site = keras.Input((3,), name="site")
    recent_rain = keras.layers.GRU(width)(rain)
    both = keras.layers.Concatenate()([recent_rain, site])
    hidden = keras.layers.Dense(width, activation="relu")(both)
    flow = keras.layers.Dense(1)(hidden)

    model = keras.Model({"rain": rain, "site": site}, flow)
    model.compile(keras.optimizers.Adam(learning_rate), loss="mse", metrics=["mae"])
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)  # any option can be a column of sweep.csv
    parser.add_argument("--out", help="the folder of this run (default: one under runs/)")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--batch-size", type=int, default=64, help="over all devices together")
    parser.add_argument("--learning-rate", type=float, default=0.003)
    parser.add_argument("--width", type=int, default=32)
    args = parser.parse_args()

    with slurmfit.Run(args.out, args.seed, settings=vars(args)) as run:
        x, y = load_data()
        # Random rows are held out. If rows share a patient, a place or a day, split by that.
        train_rows, validation_rows = slurmfit.split(len(y), fraction=0.2)
        x_train = {name: array[train_rows] for name, array in x.items()}
        x_validation = {name: array[validation_rows] for name, array in x.items()}
        validation = (x_validation, y[validation_rows])

        model = build_model(args.width, args.learning_rate)
        fitted = run.fit(
            model, x_train, y[train_rows], args.batch_size, args.epochs, validation_data=validation
        )
        scores = run.evaluate(model, *validation)
        run.finish(model, val_mae=scores["mae"], history=fitted.history)


if __name__ == "__main__":
    main()
