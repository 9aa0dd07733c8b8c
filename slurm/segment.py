"""Train a U-Net to outline garments in clutter, and report the memory that it needed."""

import argparse
import os

import keras
import numpy as np

import slurmfit
from memory import budget
from memory.unet import LOSS, overlap, unet
from tfhpc import data
from tfhpc.data import scenes
from training import job

PRECISIONS = ["float32", "auto", "mixed_float16", "mixed_bfloat16"]


def arguments() -> argparse.Namespace:
    parser = job.parser(__doc__, epochs=3)
    add = parser.add_argument
    add("--scenes", type=job.positive, default=2000, help="to train on (default: %(default)s)")
    add("--width", type=job.positive, default=8, help="first layer's filters (default: 8)")
    add("--batch-size", type=job.positive, default=16, help="scenes at once (default: 16)")
    add("--accumulate", type=job.positive, default=1, metavar="N", help="batches to an update")
    add("--recompute", action="store_true", help="compute activations again, and keep fewer")
    add("--precision", choices=PRECISIONS, default="float32", help="default: %(default)s")
    return parser.parse_args()


def examples(garments: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a cluttered scene for each garment, and its mask, with one channel like the output."""
    pictures, masks = scenes.make(garments, seed)
    return pictures, masks[..., None].astype(np.uint8)


def build_model(args: argparse.Namespace) -> keras.Model:
    model = unet(scenes.SIZE, args.width, args.recompute)
    accumulate = args.accumulate if args.accumulate > 1 else None  # Keras refuses 1
    optimizer = keras.optimizers.Adam(0.003, gradient_accumulation_steps=accumulate)
    model.compile(optimizer, LOSS, metrics=[overlap(), keras.metrics.BinaryAccuracy(threshold=0)])
    return model


def main() -> None:
    args = arguments()
    os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"  # makes a CPU count its tensors, as a GPU does
    (garments, _), (test_garments, _) = data.load(args.data)
    train = examples(garments[: args.scenes], seed=0)
    test = examples(test_garments[: args.scenes // 4 + 1], seed=1)

    settings = {"width": args.width, "recompute": args.recompute}
    with slurmfit.Run(
        args.out, args.seed, settings, name="segment", replicas=1, precision=args.precision
    ) as run:
        plain = unet(scenes.SIZE, args.width)  # with no recomputation
        estimate = budget.estimate(plain, args.batch_size)
        parts = [f"{part} {megabytes:.1f}" for part, megabytes in estimate.items()]
        print("Estimate for float32, MB:", ", ".join(parts))

        model = build_model(args)
        run.fit(model, *train, batch_size=args.batch_size, epochs=args.epochs)
        if run.finished:
            return  # an earlier job trained the model, so this one has no peak to report
        peak = budget.tensors()["peak"]
        scores = run.evaluate(model, *test, batch_size=args.batch_size)

        plain.set_weights(model.get_weights())  # so that loading it needs no class of ours
        run.finish(
            plain,
            test_accuracy=scores["binary_accuracy"],  # of pixels
            test_overlap=scores["overlap"],
            estimated_mb=round(sum(estimate.values())),
            peak_mb=round(peak),
            arguments=vars(args),
        )


if __name__ == "__main__":
    job.run(main)
