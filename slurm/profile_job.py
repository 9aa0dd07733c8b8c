"""Profile some steps, train while watching the hardware, and say what holds the job back.

The default pipeline is slow on purpose.
"""

import argparse
import time
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from PIL import Image, ImageFilter

from slurmfit.profiler import Profiler
from tfhpc import data, measure
from timing import profile_plot
from training import job, networks
from training.pipelines import without_tuner

KINDS = {"waiting for input": "input-bound", "GPU idle": "idle devices"}


def denoise(image: np.ndarray) -> np.ndarray:
    picture = Image.fromarray(image.squeeze())
    smooth = picture.filter(ImageFilter.MedianFilter(5))
    return np.asarray(smooth).reshape(image.shape)


def slow_pipeline(images: np.ndarray, labels: np.ndarray, batch_size: int) -> tf.data.Dataset:
    def examples() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for row in np.random.permutation(len(images)):
            yield denoise(images[row]), labels[row]

    signature = (tf.TensorSpec(images.shape[1:], tf.uint8), tf.TensorSpec((), tf.int64))
    rows = tf.data.Dataset.from_generator(examples, output_signature=signature)
    rows = rows.apply(tf.data.experimental.assert_cardinality(len(images)))
    return rows.batch(batch_size).prefetch(tf.data.AUTOTUNE)


def tuned_pipeline(images: np.ndarray, labels: np.ndarray, batch_size: int) -> tf.data.Dataset:
    clean = np.stack([denoise(image) for image in images])  # once, not in every epoch
    rows = tf.data.Dataset.from_tensor_slices((clean, labels))
    return without_tuner(rows.shuffle(len(clean)).batch(batch_size).prefetch(tf.data.AUTOTUNE))


PIPELINES = {"slow": slow_pipeline, "tuned": tuned_pipeline}


def arguments() -> argparse.Namespace:
    options = job.parser(__doc__, epochs=2)
    add = options.add_argument
    add("--pipeline", choices=PIPELINES, default="slow", help="default: %(default)s")
    add("--width", type=job.positive, default=8, help="first layer's filters (default: 8)")
    add("--batch-size", type=job.positive, default=64, help="default: %(default)s")
    add("--steps-per-execution", type=job.positive, default=1, help="default: %(default)s")
    add("--xla", action="store_true", help="compile each step with XLA")
    policies = ["float32", "mixed_float16", "mixed_bfloat16"]
    add("--precision", choices=policies, default="float32", help="default: %(default)s")
    return options.parse_args()


def main() -> None:
    args = arguments()
    started, devices, held = time.time(), job.devices(), measure.Allocation.current()
    (train, test), out = data.load(args.data), job.output_folder(args.out, "profile")
    keras.utils.set_random_seed(args.seed)
    keras.config.set_dtype_policy(args.precision)
    batches = PIPELINES[args.pipeline](*train, args.batch_size)
    options = {"steps_per_execution": args.steps_per_execution, "jit_compile": args.xla}
    shape, classes = train[0].shape[1:], int(max(train[1].max(), test[1].max())) + 1
    model = networks.compiled(networks.pooled(shape, classes, args.width), **options)

    # Tracing slows the steps a little, so the profile has a short fit of its own.
    profiler, steps = Profiler(out / "profile"), max(42, 6 * args.steps_per_execution)
    model.fit(
        batches.repeat(), steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[profiler]
    )
    assert profiler.profile
    with measure.Sampler(held) as sampler:
        model.fit(batches, epochs=args.epochs, shuffle=False, verbose=2)
    _, accuracy = model.evaluate(tuned_pipeline(*test, args.batch_size), verbose=0)

    usage, share = sampler.usage, profiler.profile.input_share
    seconds = time.time() - started
    verdict = measure.judge(usage, held, input_share=share, gpus_used=1, whole_seconds=seconds)
    if "GPU" in devices[0]:
        peak = tf.config.experimental.get_memory_info(devices[0])["peak"] / 2**20
        print(f"GPU memory that tensors needed: {peak:.0f} MiB")
    print(measure.report(usage, held, verdict))
    measure.Store(out, held, ["profile_job.py"]).save(usage, verdict, 0)
    figure = Figure(figsize=(11, 3.5), layout="constrained")
    profile_plot.draw_steps(figure.add_subplot(1, 2, 1), profiler.profile)
    profile_plot.draw_operations(figure.add_subplot(1, 2, 2), profiler.profile)
    figure.savefig(out / "profile.png", dpi=100)
    kinds = [KINDS[found.name] for found in verdict.findings if found.name in KINDS]
    job.finish(
        *(out, args, started, devices[:1], model),
        test_accuracy=accuracy,
        images_per_second=round(args.epochs * len(train[0]) / usage.seconds),
        parameters=model.count_params(),
        input_share=round(share, 3),
        gpu_busy_percent=usage.gpu_busy,
        verdict=kinds[0] if kinds else "compute-bound",
        next_request=" ".join(verdict.request),
        plot=str(out / "profile.png"),
    )


if __name__ == "__main__":
    job.run(main)
