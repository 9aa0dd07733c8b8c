"""Profile some steps, train while watching the hardware, and say what holds the job back.

The default pipeline is slow on purpose.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from PIL import Image, ImageFilter

import slurmfit
from slurmfit.profiler import Profile, Profiler
from tfhpc import data, measure
from timing import profile_plot
from training import job, networks, sets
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


def profile_some_steps(model: keras.Model, batches: tf.data.Dataset, folder: Path) -> Profile:
    """Profile a short fit of its own, because profiling slows the steps a little."""
    profiler = Profiler(folder)
    steps = max(42, 6 * model.steps_per_execution)
    model.fit(
        batches.repeat(), steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[profiler]
    )
    assert profiler.profile
    return profiler.profile


def draw(profile: Profile, path: Path) -> None:
    figure = Figure(figsize=(11, 3.5), layout="constrained")
    profile_plot.draw_steps(figure.add_subplot(1, 2, 1), profile)
    profile_plot.draw_operations(figure.add_subplot(1, 2, 2), profile)
    figure.savefig(path, dpi=100)


def main() -> None:
    args = arguments()
    started = time.time()
    devices = job.devices()[:1]
    allocation = measure.Allocation.current()
    train, test = data.load(args.data)
    out = slurmfit.claim(args.out, "profile")
    keras.utils.set_random_seed(args.seed)
    keras.config.set_dtype_policy(args.precision)

    images, labels = train
    batches = PIPELINES[args.pipeline](images, labels, args.batch_size)
    network = networks.pooled(images.shape[1:], sets.count_classes(train, test), args.width)
    model = networks.compiled(
        network, steps_per_execution=args.steps_per_execution, jit_compile=args.xla
    )
    profile = profile_some_steps(model, batches, out / "profile")
    draw(profile, out / "profile.png")

    with measure.Sampler(allocation) as sampler:
        model.fit(batches, epochs=args.epochs, shuffle=False, verbose=2)
    _, accuracy = model.evaluate(tuned_pipeline(*test, args.batch_size), verbose=0)

    usage = sampler.usage
    verdict = measure.judge(
        usage,
        allocation,
        input_share=profile.input_share,
        gpus_used=1,
        whole_seconds=time.time() - started,
    )
    if "GPU" in devices[0]:
        peak = tf.config.experimental.get_memory_info(devices[0])["peak"] / 2**20
        print(f"GPU memory that tensors needed: {peak:.0f} MiB")
    print(measure.report(usage, allocation, verdict))
    measure.Store(out, allocation, ["profile_job.py"]).save(usage, verdict, 0)
    kinds = [KINDS[found.name] for found in verdict.findings if found.name in KINDS]
    job.finish(
        out,
        args,
        started,
        devices,
        model,
        test_accuracy=accuracy,
        images_per_second=round(args.epochs * len(images) / usage.seconds),
        parameters=model.count_params(),
        input_share=round(profile.input_share, 3),
        gpu_busy_percent=usage.gpu_busy,
        verdict=kinds[0] if kinds else "compute-bound",
        next_request=" ".join(verdict.request),
        plot=str(out / "profile.png"),
    )


if __name__ == "__main__":
    job.run(main)
