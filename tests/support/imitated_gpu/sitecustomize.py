"""With this folder on PYTHONPATH, every Python meets three habits of a GPU, on its CPU.

- Keras compiles with XLA wherever it would on a GPU.
- Products and convolutions round their float32 inputs to TF32, forwards and backwards.
- Only one process at a time may start TensorFlow, as in exclusive-process mode. $IMITATED_GPU
  names the file that it locks, in which each process that is refused leaves its command line.

A process that hides the GPU meets none of them. It still lists no GPU, and runs no CUDA code.
"""

import fcntl
import inspect
import os
import sys
import traceback
from types import SimpleNamespace
from unittest import mock

import wrapt

ROUNDED = {  # TensorFlow's operations, and their arguments that a GPU rounds
    "gen_math_ops.mat_mul": ("a", "b"),
    "gen_math_ops.batch_mat_mul_v2": ("x", "y"),
    "gen_math_ops.batch_mat_mul_v3": ("x", "y"),
    "gen_linalg_ops.einsum": ("inputs",),
    "gen_nn_ops.conv2d": ("input", "filter"),
    "gen_nn_ops.conv2d_backprop_input": ("filter", "out_backprop"),
    "gen_nn_ops.conv2d_backprop_filter": ("input", "out_backprop"),
}
CONTEXT = "tensorflow.python.eager.context"
process = SimpleNamespace(hid_the_gpu=False, lock=None)


def patch(module, name):
    """Wraps a function once its module is imported, so that other programs start as quickly."""
    return lambda wrapper: wrapt.register_post_import_hook(
        lambda imported: wrapt.wrap_function_wrapper(imported, name, wrapper), module
    )


def sees_the_gpu():
    return not process.hid_the_gpu and os.getenv("CUDA_VISIBLE_DEVICES") not in ("", "-1")


class Found(list):
    """The GPUs that a program found. Keeping them is not hiding them, although there are none."""


for listing in ("Context.list_physical_devices", "Context.get_visible_devices"):
    patch(CONTEXT, listing)(lambda original, _, args, kwargs: Found(original(*args, **kwargs)))


@patch(CONTEXT, "Context.set_visible_devices")
def hide(original, _, args, kwargs):
    given = inspect.signature(original).bind(*args, **kwargs).arguments
    if given.get("device_type") == "GPU":
        process.hid_the_gpu = not isinstance(given["devices"], Found)
    return original(*args, **kwargs)


@patch(CONTEXT, "Context.ensure_initialized")
def admit_one_process(original, *_):
    if process.lock is None and sees_the_gpu():
        process.lock = open(os.environ["IMITATED_GPU"], "a")  # noqa: SIM115
        try:
            fcntl.flock(process.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(*sys.orig_argv, file=process.lock, flush=True)
            raise RuntimeError("CUDA-capable device(s) is/are busy or unavailable") from None
    return original()


@patch("keras.src.trainers.trainer", "Trainer._resolve_auto_jit_compile")
def choose_xla(original, *_):
    devices = [SimpleNamespace(device_type="GPU" if sees_the_gpu() else "CPU")]
    with mock.patch("tensorflow.config.list_physical_devices", return_value=devices):
        return original()


def rounds_here():
    import tensorflow as tf

    # A GPU rounds as it runs, so an exported graph must hold no trace of this.
    frames = [] if tf.executing_eagerly() else traceback.walk_stack(None)
    files = [frame.f_code.co_filename for frame, _ in frames]
    exporting = any("/keras/src/export/" in file or "/saved_model/" in file for file in files)
    on_cpu = "CPU" in sys.modules[CONTEXT].context().device_name
    allowed = tf.config.experimental.tensor_float_32_execution_enabled()
    return sees_the_gpu() and allowed and not (exporting or on_cpu)


def to_tf32(value):
    import tensorflow as tf

    if getattr(value, "dtype", None) != tf.float32:
        return value
    value = tf.convert_to_tensor(value)
    bits = tf.bitwise.bitwise_and(tf.bitcast(value, tf.int32) + (1 << 12), -1 << 13)
    return value + tf.stop_gradient(tf.bitcast(bits, tf.float32) - value)


def rounding(names):
    def wrapper(original, _, args, kwargs):
        call = inspect.signature(original).bind(*args, **kwargs)
        for name in names if rounds_here() else ():
            value = call.arguments[name]
            call.arguments[name] = [*map(to_tf32, value)] if name == "inputs" else to_tf32(value)
        return original(*call.args, **call.kwargs)

    return wrapper


for operation, names in ROUNDED.items():
    module, function = operation.split(".")
    patch(f"tensorflow.python.ops.{module}", function)(rounding(names))
