"""Transfer learning: a new head on a pretrained ResNet, for a data set or your class folders."""

import argparse
import re
import resource
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import slurmfit
from pictures import class_names, evidence, examples
from tfhpc.data import weights
from tfhpc.errors import UserError
from training import job

SMALLEST_SIZE = 32  # a ResNet halves the image five times
LARGEST_SIZE = 1024


def arguments() -> argparse.Namespace:
    parser = job.parser(__doc__, epochs=5)
    parser.add_argument(
        "--backbone", default="resnet18", help="resnet18 (default), resnet50, or a weights folder"
    )
    parser.add_argument(
        "--size", type=job.positive, default=128, help="image side in pixels (default: 128)"
    )
    parser.add_argument(
        "--fine-tune", type=int, default=0, metavar="EPOCHS", help="then train the backbone too"
    )
    parser.add_argument(
        "--limit", type=job.positive, metavar="N", help="try it small: N images of each split"
    )
    args = parser.parse_args()
    if not SMALLEST_SIZE <= args.size <= LARGEST_SIZE:
        parser.error(f"--size must be from {SMALLEST_SIZE} to {LARGEST_SIZE}")
    if args.fine_tune < 0:
        parser.error("--fine-tune must be 0 or more")
    return args


def load_task(args: argparse.Namespace) -> examples.Task:
    task = examples.load(args.data, args.seed)
    if args.limit:
        if args.limit < len(task.classes):
            raise UserError(f"--limit {args.limit} is fewer than the {len(task.classes)} classes.")
        for split, images in task.splits.items():
            task.splits[split] = images.sample(args.limit, args.seed)
    return task


def require_no_files_of_the_user(out: Path) -> None:
    """Stop if a file that this program writes is there already, and is not its own."""
    if (out / "model.keras").exists():
        return  # `claim` allows that only if this job was requeued while it wrote its results
    for name in evidence.FILES:
        if (out / name).exists():
            raise UserError(f"{out} already has a {name}. Move it away, or choose another --out.")


def train(
    task: examples.Task, weights_folder: Path, args: argparse.Namespace
) -> tuple[Any, np.ndarray, dict[str, Any]]:
    """Return the model, its probabilities for the test images, and figures for result.json."""
    import keras

    from pictures.stages import Transfer

    keras.utils.set_random_seed(args.seed)
    began = time.time()
    # The features wait in the run's folder and not in /tmp, which on many nodes is main memory.
    transfer = Transfer(task, weights_folder, args.size, scratch=args.out)
    last_stage = transfer.train_head(args.epochs)
    results: dict[str, Any] = {
        "images_per_second": transfer.features.count / transfer.extraction_seconds,
        "history": {"head": last_stage},
        "train_seconds": round(time.time() - began, 2),
    }
    logits = transfer.head_logits()

    if args.fine_tune:
        is_right = logits.argmax(axis=1) == task.splits["test"].labels
        results["head_test_accuracy"] = is_right.mean()
        last_stage, logits = transfer.fine_tune(args.fine_tune)
        results["history"]["fine_tune"] = last_stage
    if "validation" in task.splits:
        results["val_accuracy"] = last_stage["val_accuracy"][-1]

    probabilities = np.asarray(keras.ops.softmax(logits))
    return transfer.model_to_save(), probabilities, results


def facts_about(task: examples.Task) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for split, images in task.splits.items():
        facts[f"{split}_images"] = len(images)
    facts["classes"] = task.classes
    facts["scale"] = task.splits["test"].scale
    facts["skipped"] = task.skipped
    facts["skipped_files"] = len(task.skipped)
    return facts


def peak_megabytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform == "darwin":
        return peak // 10**6  # a Mac counts bytes, and Linux kilobytes
    return peak // 10**3


def main() -> None:
    started = time.time()
    args = arguments()

    # Everything that can be refused is tried before TensorFlow starts.
    weights_folder = weights.path(args.backbone)
    task = load_task(args)
    out = slurmfit.claim(args.out, "transfer")
    require_no_files_of_the_user(out)
    args.out = out

    devices = job.devices()[:1]  # also turns memory growth on
    import tensorflow as tf

    try:
        model, probabilities, results = train(task, weights_folder, args)
    except tf.errors.UnknownError as error:
        # tf.data wraps an error of the image reader in a long one of its own.
        cause = re.search(r"(?:Refused|OSError): (.*)", error.message)
        if cause:
            raise UserError(cause[1]) from None
        raise

    test = task.splits["test"]
    class_names.save_model(model, task.classes, out / "model.keras", test.scale)
    results.update(evidence.write(out, test, task.classes, probabilities))
    results.update(facts_about(task))
    results["cpu_seconds"] = round(time.process_time(), 1)
    results["peak_mb"] = peak_megabytes()
    job.finish(out, args, started, devices, **results)


if __name__ == "__main__":
    job.run(main)
