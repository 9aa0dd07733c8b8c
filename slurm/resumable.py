"""Train so that no work is lost: run the same command again, and it carries on where it was."""

import argparse
import hashlib
import os
from pathlib import Path
from typing import Any

import keras
import numpy as np

import slurmfit
from tfhpc.data import load
from training import job, networks, sets


def main() -> None:
    args = arguments()
    warn_if_temporary(args.out or Path("runs"))
    examples, test = load(args.data)
    data = sets.divide(examples, test)
    settings = {
        "data": fingerprint(examples),
        "seed": args.seed,
        "patience": args.patience,
        "batch-size": args.batch_size,
        "learning-rate": args.learning_rate,
    }

    with slurmfit.Run(
        args.out,
        args.seed,
        settings,
        name="resumable",
        checkpoint_seconds=args.checkpoint_seconds,
        replicas=1,
    ) as run:
        if run.first_format == 1:
            data = with_format1_split(examples, data)
        network = networks.strided(data.shape, data.classes, width=64, dropout=0.3, padding="valid")
        model = networks.compiled(network, keras.optimizers.Adam(args.learning_rate))
        last_weights = LastWeights()
        history = run.fit(
            model,
            *data.train,
            batch_size=args.batch_size,
            epochs=args.epochs,
            validation_data=data.validation,
            validation_batch_size=256,
            callbacks=[
                last_weights,
                keras.callbacks.ReduceLROnPlateau(factor=0.3, patience=args.patience // 2),
                keras.callbacks.EarlyStopping(patience=args.patience, restore_best_weights=True),
            ],
        )
        if run.finished:  # by an earlier job, whose results stand
            return
        run.finish(
            model,
            test_accuracy=run.evaluate(model, *data.test, batch_size=256)["accuracy"],
            epochs=len(history.epoch),
            best_epoch=np.argmin(history.history["val_loss"]) + 1,
            last_weights=last_weights.fingerprint,
            arguments=vars(args),
        )


class LastWeights(keras.callbacks.Callback):
    """Note the weights at the end, before EarlyStopping goes back to the best ones."""

    def on_train_end(self, logs: Any = None) -> None:
        self.fingerprint = fingerprint(self.model.get_weights())


def arguments() -> argparse.Namespace:
    parser = job.parser(__doc__, epochs=20)
    add = parser.add_argument
    add("--batch-size", type=job.positive, default=64)
    add("--learning-rate", type=job.above_zero, default=0.002)
    add("--patience", type=job.positive, default=4, help="epochs without progress before stopping")
    add("--checkpoint-seconds", type=job.seconds, default=120, help="time between checkpoints")
    return parser.parse_args()


def fingerprint(arrays: Any) -> str:
    """Return a short text that changes if any bit of the arrays does."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def with_format1_split(examples: sets.Examples, data: sets.Sets) -> sets.Sets:
    """Hold out the images that a run with a checkpoint of format 1 was validated on."""
    images, labels = examples
    order = np.random.default_rng(0).permutation(len(labels))
    held_out = order[: len(order) // 10]
    rest = order[len(order) // 10 :]
    train = (images[rest], labels[rest])
    validation = (images[held_out], labels[held_out])
    return data._replace(train=train, validation=validation)


def warn_if_temporary(out: Path) -> None:
    scratch = os.environ.get("TFHPC_SCRATCH")
    if scratch and out.resolve().is_relative_to(Path(scratch).resolve()):
        print(f"Warning: {out} is in scratch space. If that is wiped, the checkpoints go with it.")


if __name__ == "__main__":
    job.run(main)
