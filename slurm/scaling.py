"""Time training on 1, 2, 4 ... of this job's GPUs, and recommend how many to ask for.

Each GPU gets the same batch of random images from memory, so the input pipeline is not measured.
XLA is off throughout, because Keras cannot use it with several replicas.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import multi_gpu
import scaling_report
import slurmfit
from slurmfit import devices, precision, workers
from tfhpc.errors import UserError
from training import job, networks

REPEATS = 3


def counts_up_to(available: int) -> list[int]:
    """Return 1, 2, 4 and so on, ending with all the GPUs that are available."""
    counts = []
    count = 1
    while count < available:
        counts.append(count)
        count *= 2
    return [*counts, available]


def build(name: str) -> keras.Model:
    """Return the model that --model names."""
    if name == "resnet50":
        return keras.applications.ResNet50(weights=None)
    if name == "small":
        return networks.synchronised((28, 28, 1), 10)
    return load(name)


def load(path: str) -> keras.Model:
    """Return a saved model, provided that we can make up inputs for it."""
    try:
        model = keras.saving.load_model(path, compile=False)
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(f"Cannot load {path}: {str(error).splitlines()[0]}") from None

    for shape in (getattr(model, "input_shape", None), getattr(model, "output_shape", None)):
        if not isinstance(shape, tuple) or None in shape[1:]:
            raise UserError(f"{path} must have one input and one output, both of a fixed shape.")

    # A saved layer names its own policy. Give it Keras's again, so that --precision applies.
    for layer in model._flatten_layers():
        if layer.dtype_policy.name == "float32":
            layer.dtype_policy = keras.config.dtype_policy()
    return model


def same_batch_for_ever(model: keras.Model, size: int) -> tf.data.Dataset:
    x = np.random.rand(size, *model.input_shape[1:]).astype("float32")
    y = np.zeros((size, *model.output_shape[1:]), "float32")
    return tf.data.Dataset.from_tensors((x, y)).repeat().prefetch(tf.data.AUTOTUNE)


def measure(device_names: list[str], args: argparse.Namespace) -> list[float]:
    """Return the images a second in each repeat. The first epoch, which traces, is left out."""
    devices.set_up(logical=len(device_names))
    policy = precision.start(args.precision)
    strategy = workers.on_one_node(device_names)
    with strategy.scope():
        model = build(args.model)
        # Only the cost of a step matters here, so any loss that fits every model will do.
        model.compile(keras.optimizers.SGD(1e-6, momentum=0.9), "mse", jit_compile=False)
    batches = same_batch_for_ever(model, args.batch_per_gpu)

    epoch_ends = []
    clock = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: epoch_ends.append(time.perf_counter())
    )
    try:
        with strategy.scope(), precision.applied(model, policy, batches.element_spec):
            model.fit(
                strategy.distribute_datasets_from_function(lambda _: batches),
                steps_per_epoch=args.steps,
                epochs=1 + REPEATS,
                callbacks=[clock],
                shuffle=False,
                verbose=0,
            )
    except tf.errors.ResourceExhaustedError:
        raise UserError("The GPU ran out of memory. Choose a smaller --batch-per-gpu.") from None

    images_in_an_epoch = args.steps * args.batch_per_gpu * len(device_names)
    seconds = np.diff(epoch_ends)
    return (images_in_an_epoch / seconds).tolist()


def measure_in_a_new_process(device_names: list[str], args: argparse.Namespace) -> list[float]:
    """Start each measurement afresh, because TensorFlow never gives GPU memory back."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(measure, device_names, args).result()
        except BrokenProcessPool:
            raise UserError("A measurement was killed. Does the job need more --mem?") from None


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, help="folder for the results (default: a new one under runs/)")
    add("--model", help="resnet50 (the default on GPUs), small, or a .keras file of your own")
    add("--batch-per-gpu", type=job.positive, default=64, help="(default: %(default)s)")
    add("--steps", type=job.positive, default=50, help="in each repeat (default: %(default)s)")
    add("--precision", choices=multi_gpu.PRECISIONS, default="auto")
    scaling_report.add_options(parser)
    args = parser.parse_args()
    if args.model not in (None, "resnet50", "small") and not Path(args.model).is_file():
        parser.error(f"--model needs resnet50, small or a .keras file, and {args.model} is none")
    return args


def main() -> None:
    args = arguments()
    started = time.time()
    device_names = devices.set_up(logical=2)
    if args.model is None:
        args.model = "resnet50" if "GPU" in device_names[0] else "small"
    out = slurmfit.claim(args.out, "scaling")

    timings = []
    for count in counts_up_to(len(device_names)):
        print(f"Timing {args.model} on {count} of {len(device_names)} devices.")
        speeds = measure_in_a_new_process(device_names[:count], args)
        timings.append({"gpus": count, "images_per_second": speeds})

    device = devices.describe(device_names)["device"]
    best = scaling_report.report(out, timings, device, args)
    job.finish(
        out,
        args,
        started,
        device_names,
        recommended_gpus=best,
        precision=devices.policy_for(args.precision),
        xla=False,
        timings=timings,
    )


if __name__ == "__main__":
    job.run(main)
