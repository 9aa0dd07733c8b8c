"""Try each device as training would use it, and print a line of JSON before and after each try.

This runs as a process of its own, because broken GPU libraries often abort instead of raising.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

PREFIX = "tfhpc-probe "
A100 = (8, 0)  # the compute capability from which NVIDIA's cards have bfloat16


def say(**message: Any) -> None:
    print(PREFIX + json.dumps(message), flush=True)


def losses(device: str, xla: bool) -> list[float]:
    """The loss before and after one step of gradient descent."""
    import numpy as np
    import tensorflow as tf

    random = np.random.default_rng(0)
    with tf.device(device):
        images = tf.constant(random.normal(size=(8, 28, 28, 8)), tf.float32)
        filters = tf.Variable(random.normal(size=(3, 3, 8, 8)) / 4, dtype=tf.float32)

        @tf.function(jit_compile=xla, autograph=False)
        def step() -> Any:
            with tf.GradientTape() as tape:
                # The convolution needs cuDNN. Under XLA, log1p needs CUDA's libdevice.
                loss = tf.reduce_mean(tf.math.log1p(tf.nn.conv2d(images, filters, 1, "SAME") ** 2))
            filters.assign_sub(tape.gradient(loss, filters))
            return loss

        return [float(step()), float(step())]


def error_in_16_bits(device: str, dtype: str) -> float:
    """The relative error of a matrix product in 16 bits, against NumPy's in 64."""
    import numpy as np
    import tensorflow as tf

    left, right = np.random.default_rng(0).normal(size=(2, 64, 64)).astype("float32")
    with tf.device(device):
        product = tf.matmul(tf.cast(left, dtype), tf.cast(right, dtype))
        found = tf.cast(product, tf.float32).numpy()
    exact = left.astype("float64") @ right
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


def all_reduce_sums(devices: list[str]) -> list[list[float]]:
    """Each replica's lowest and highest value, after they add up arrays of 1, of 2 and so on."""
    import tensorflow as tf

    strategy = tf.distribute.MirroredStrategy(devices)  # with the all-reduce that training gets

    def add_up() -> Any:
        replica = tf.distribute.get_replica_context()
        mine = tf.cast(replica.replica_id_in_sync_group, tf.float32) + 1
        # There are two arrays, because TensorFlow may not give a single one to NCCL.
        arrays = [mine * tf.ones(100_000), mine * tf.ones(10)]
        return tf.concat(replica.all_reduce("SUM", arrays), axis=0)

    totals = tf.function(lambda: strategy.run(add_up), autograph=False)()
    copies = [total.numpy() for total in strategy.experimental_local_results(totals)]
    return [[float(copy.min()), float(copy.max())] for copy in copies]


def attempt(answer: str, action: Callable[[], Any], **about: Any) -> None:
    """Say what is about to be tried, so that a crash or a hang can be put down to it."""
    import tensorflow as tf

    say(**about)
    try:
        say(**about, **{answer: action()})
    except tf.errors.OpError as error:
        say(**about, error=error.message.strip())


def main() -> None:
    import tensorflow as tf

    gpus = tf.config.list_physical_devices("GPU")
    for gpu in gpus:
        tf.config.experimental.set_memory_growth(gpu, True)
    cards = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
    say(gpus=[card.get("device_name") or "unnamed GPU" for card in cards])
    names = [f"GPU:{index}" for index in range(len(gpus))]
    if not gpus:  # Two logical devices go through the same steps, as Episode 10's do.
        (cpu,) = tf.config.list_physical_devices("CPU")
        halves = [tf.config.LogicalDeviceConfiguration() for _ in range(2)]
        tf.config.set_logical_device_configuration(cpu, halves)

    tf.config.set_soft_device_placement(False)  # no quiet retreat to the CPU
    for device in ["CPU:0", *names]:
        for xla in (False, True):
            attempt("losses", partial(losses, device, xla), device=device, xla=xla)

    for place, device in enumerate(names or ["CPU:0"]):
        is_old_card = gpus and cards[place].get("compute_capability", (0, 0)) < A100
        for dtype in ["float16"] if is_old_card else ["float16", "bfloat16"]:
            multiply = partial(error_in_16_bits, device, dtype)
            attempt("relative_error", multiply, check="16 bits", on=[device], dtype=dtype)

    tf.config.set_soft_device_placement(True)  # A strategy keeps a few operations on the CPU.
    replicas = names or ["CPU:0", "CPU:1"]
    if len(replicas) > 1:  # This is last, because a broken all-reduce hangs.
        attempt("sums", partial(all_reduce_sums, replicas), check="all-reduce", on=replicas)


if __name__ == "__main__":
    main()
