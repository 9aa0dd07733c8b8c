"""Train on every GPU of one node, or on logical CPU devices where there is none.

At one global batch size, any number of replicas makes the same updates, to within rounding.
"""

import argparse

import keras
import tensorflow as tf

import slurmfit
from slurmfit.devices import granted_gpus
from tfhpc.data import load
from training import job, networks, sets

BASE_BATCH = 64  # --learning-rate is the rate for a batch of this size
PRECISIONS = ["auto", "float32", "mixed_bfloat16"]


def optimizer(rate: float, batch: int, steps: int, epochs: int) -> keras.Optimizer:
    """Return SGD that warms up for an epoch of `steps` batches, to a rate scaled with the batch."""
    total_steps = steps * epochs
    warm_up_steps = min(steps, total_steps // 2)
    schedule = keras.optimizers.schedules.CosineDecay(
        initial_learning_rate=0.0,
        warmup_target=rate * batch / BASE_BATCH,
        warmup_steps=warm_up_steps,
        decay_steps=total_steps - warm_up_steps,
    )
    return keras.optimizers.SGD(schedule, momentum=0.9)


def with_format1_split(examples: sets.Examples, data: sets.Sets, batch: int) -> sets.Sets:
    """Hold out the images that a run with a checkpoint of format 1 was validated on.

    Those are the last tenth, in whole batches. Any other choice would validate such a run on
    images that it has trained on.
    """
    images, labels = examples
    held_batches = max(len(labels) // 10 // batch, 1)
    held = held_batches * batch
    training = (images[:-held], labels[:-held])
    validation = (images[-held:], labels[-held:])
    return data._replace(train=training, validation=validation)


def train(args: argparse.Namespace, name: str, replicas: int | None = None) -> None:
    """Train, or carry on training, in `args.out` or else in a folder called runs/NAME-JOBID."""
    examples, test = load(args.data)
    data = sets.divide(examples, test)
    settings = {"data": args.data, "seed": args.seed, "learning_rate": args.learning_rate}

    with slurmfit.Run(
        args.out,
        args.seed,
        settings,
        name=name,
        replicas=replicas,
        precision=args.precision,
        checkpoint_seconds=args.checkpoint_seconds,
    ) as run:
        batch = args.batch_size or BASE_BATCH * run.replicas
        if run.first_format == 1:
            data = with_format1_split(examples, data, batch)
        images, labels = data.train
        steps = len(images) // batch  # whole batches only, so that the replicas get equal parts
        if steps == 0:
            raise slurmfit.Refused(f"There are too few images for a --batch-size of {batch}.")
        run.settings.update(batch_size=batch, steps=steps)
        if run.chief:
            print(f"Replicas: {run.replicas}. Global batch: {batch}.")

        network = networks.synchronised(data.shape, data.classes)
        model = networks.compiled(network, optimizer(args.learning_rate, batch, steps, args.epochs))
        history = run.fit(
            model,
            images,
            labels,
            batch_size=batch,
            epochs=args.epochs,
            steps_per_epoch=steps,
            validation_data=data.validation,
        )
        if run.finished:
            return  # an earlier job wrote the results

        scores = run.evaluate(model, *data.test, batch_size=batch)
        run.finish(
            model,
            test_accuracy=scores["accuracy"],
            global_batch=batch,
            resumed_after_epoch=run.resumed_after,
            history=history.history,
            arguments=vars(args),
        )


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that this program shares with multi_node.py."""
    options = job.parser(description, epochs=5)
    add = options.add_argument
    add("--batch-size", type=job.positive, help=f"global batch (default: {BASE_BATCH} a replica)")
    add("--learning-rate", type=job.above_zero, default=0.02, help=f"for a batch of {BASE_BATCH}")
    add("--precision", choices=PRECISIONS, default="auto", help="auto: bfloat16 from the A100 on")
    add("--checkpoint-seconds", type=job.seconds, default=120, help="time between checkpoints")
    return options


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--replicas", type=job.positive, help="(default: every GPU, or two logical CPU devices)"
    )
    args = options.parse_args()

    replicas = args.replicas
    has_gpus = granted_gpus() or tf.config.list_physical_devices("GPU")
    if replicas is None and not has_gpus:
        replicas = 2
    train(args, "multi-gpu", replicas)


if __name__ == "__main__":
    job.run(main)
