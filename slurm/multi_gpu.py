"""Train on every GPU of one node, or on logical CPU devices where there is none.

At one global batch size, any number of replicas makes the same updates, to within rounding.
"""

import argparse
from pathlib import Path

import keras
import tensorflow as tf

import slurmfit
from slurmfit.devices import granted_gpus
from tfhpc.data import load
from training import job, networks, sets

BASE_BATCH = 64  # --learning-rate is the rate for a batch of this size
PRECISIONS = ["auto", "float32", "mixed_bfloat16"]


def with_format1_split(examples: sets.Examples, data: sets.Sets, batch: int) -> sets.Sets:
    """Hold out the images that a run with a checkpoint of format 1 was validated on."""
    images, labels = examples
    held_out = max(len(labels) // 10 // batch, 1) * batch
    train = (images[:-held_out], labels[:-held_out])
    validation = (images[-held_out:], labels[-held_out:])
    return data._replace(train=train, validation=validation)


def optimizer(rate: float, batch: int, steps: int, epochs: int) -> keras.Optimizer:
    """Warms up for an epoch of `steps` batches, to a rate that grows with the global batch."""
    warm_up = min(steps, steps * epochs // 2)
    schedule = keras.optimizers.schedules.CosineDecay(
        initial_learning_rate=0.0,
        warmup_target=rate * batch / BASE_BATCH,
        warmup_steps=warm_up,
        decay_steps=steps * epochs - warm_up,
    )
    return keras.optimizers.SGD(schedule, momentum=0.9)


def train(args: argparse.Namespace, out: Path, replicas: int | None = None) -> None:
    examples, test = load(args.data)
    data = sets.divide(examples, test)
    settings = {"data": args.data, "seed": args.seed, "learning_rate": args.learning_rate}
    with slurmfit.Run(
        out,
        args.seed,
        settings,
        replicas=replicas,
        precision=args.precision,
        checkpoint_seconds=args.checkpoint_seconds,
    ) as run:
        batch = args.batch_size or BASE_BATCH * run.replicas
        if run.first_format == 1:  # begun before slurmfit, with other validation images
            data = with_format1_split(examples, data, batch)
        steps = len(data.train[0]) // batch  # whole batches, so that replicas get equal parts
        if not steps:
            raise slurmfit.Refused(f"There are too few images for a --batch-size of {batch}.")
        run.settings |= {"batch_size": batch, "steps": steps}
        if run.chief:
            print(f"Replicas: {run.replicas}. Global batch: {batch}. Folder: {out}")

        network = networks.synchronised(data.shape, data.classes)
        model = networks.compiled(network, optimizer(args.learning_rate, batch, steps, args.epochs))
        history = run.fit(
            model,
            *data.train,
            batch_size=batch,
            epochs=args.epochs,
            steps_per_epoch=steps,
            validation_data=data.validation,
        )
        run.finish(
            model,
            test_accuracy=run.evaluate(model, *data.test, batch_size=batch)["accuracy"],
            global_batch=batch,
            precision=run.precision,
            resumed_after_epoch=run.resumed_after,
            history=history.history,
            arguments=vars(args),
        )


def parser(description: str | None) -> argparse.ArgumentParser:
    options = job.parser(description, epochs=5)
    add = options.add_argument
    add("--batch-size", type=job.positive, help=f"global batch (default: {BASE_BATCH} a replica)")
    add("--learning-rate", type=job.above_zero, default=0.02, help=f"for a batch of {BASE_BATCH}")
    add("--precision", choices=PRECISIONS, default="auto", help="auto: the quickest that is safe")
    add("--checkpoint-seconds", type=job.seconds, default=120, help="time between checkpoints")
    return options


def main() -> None:
    options = parser(__doc__)
    default = "every GPU, or else two logical CPU devices"
    options.add_argument("--replicas", type=job.positive, help=f"(default: {default})")
    args = options.parse_args()
    has_gpus = granted_gpus() or tf.config.list_physical_devices("GPU")
    out = args.out or job.new_folder("multi-gpu", resumes=True)
    train(args, out, args.replicas or (None if has_gpus else 2))


if __name__ == "__main__":
    job.run(main)
