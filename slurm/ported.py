"""Move a model from Keras 2, prove that its predictions are unchanged, and train it further."""

import argparse
from pathlib import Path

import keras

import slurmfit
from keras2 import port
from tfhpc.errors import UserError
from training import job, sets


def arguments() -> argparse.Namespace:
    parser = job.parser(__doc__, epochs=2)
    where = "folder with garments.h5 and reference.npz (default: %(default)s)"
    parser.add_argument("--old", type=Path, default=Path("recorded/keras2"), help=where)
    return parser.parse_args()


def load_old_model(old: Path) -> tuple[keras.Model, float]:
    """Return the old model in Keras 3, and how far its predictions are from the old ones."""
    model = port.network()
    try:
        model.load_weights(old / "garments.h5")
        difference = port.largest_difference(model, old / "reference.npz")
    except (OSError, ValueError, KeyError) as error:
        raise UserError(f"{old} does not hold what garments_2021.py saves: {error}") from None
    print(f"Largest difference from the old predictions: {difference:.1e}")
    if not difference < port.TOLERANCE:
        raise UserError("That is not the old model. Compare the preprocessing, and each layer.")
    return model, difference


def main() -> None:
    args = arguments()
    data = sets.load(args.data)
    if data.shape != (28, 28, 1) or data.classes > 10:
        raise UserError("The old model takes grey images of 28 by 28 pixels, in up to ten classes.")
    with slurmfit.Run(args.out, args.seed, {"old": args.old}, name="ported") as run:
        model, difference = load_old_model(args.old)
        # The old optimizer's state is lost, so go on at a small rate.
        loss = "sparse_categorical_crossentropy"
        model.compile(keras.optimizers.Adam(0.001), loss, metrics=["accuracy"])
        before = run.evaluate(model, *data.test, batch_size=256)["accuracy"]
        run.fit(model, *data.train, batch_size=128, epochs=args.epochs)
        after = run.evaluate(model, *data.test, batch_size=256)["accuracy"]
        run.finish(
            model,
            largest_difference=difference,
            old_test_accuracy=before,
            test_accuracy=after,
            arguments=vars(args),
        )


if __name__ == "__main__":
    job.run(main)
