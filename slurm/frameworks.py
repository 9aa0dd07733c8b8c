"""Compare Keras on TensorFlow, Keras on PyTorch and plain PyTorch, from the same weights.

PyTorch runs in another process and another environment, and arrays pass between them as files.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import slurmfit
from tfhpc import data, hardware
from tfhpc.errors import UserError
from training import job, sets

INSTALL = (
    "From the top folder, on the login node, run:\n"
    "  .venv/bin/python -m venv .venv-torch\n"
    "  .venv-torch/bin/pip install torch==2.13.0 keras==3.15.1\n"
    "Or set TFHPC_TORCH_PYTHON to a Python that has both."
)


def find_torch_python() -> str:
    python = os.environ.get("TFHPC_TORCH_PYTHON") or ".venv-torch/bin/python"
    if not shutil.which(python):
        raise UserError(f"There is no PyTorch environment at {python}. {INSTALL}")
    probe = "from importlib.util import find_spec; assert find_spec('torch') and find_spec('keras')"
    if subprocess.run([python, "-c", probe], capture_output=True).returncode:
        raise UserError(f"{python} lacks torch or keras. {INSTALL}")
    return python


def in_torch_environment(python: str, program: str, folder: Path) -> dict[str, Any]:
    """Run one of the programs in comparison/, and return the arrays that it saved."""
    settings = {"KERAS_BACKEND": "torch", "OMP_NUM_THREADS": str(hardware.allocated_cores())}
    command = [python, str(Path(__file__).with_name("comparison") / program), str(folder)]
    status = subprocess.run(command, env=os.environ | settings).returncode
    if status != 0:
        raise UserError(f"{program} stopped with status {status} under {python}. See above.")
    with np.load(folder / "answer.npz") as answer:
        return dict(answer)


def loss_and_gradients(model: Any, x: np.ndarray, y: np.ndarray) -> tuple[float, list[np.ndarray]]:
    import keras
    import tensorflow as tf

    loss_function = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    with tf.GradientTape() as tape:
        loss = loss_function(y, model(x))
    gradients = tape.gradient(loss, model.weights)
    return float(loss), [gradient.numpy() for gradient in gradients]


def weights_by_torch_name(model: Any) -> dict[str, np.ndarray]:
    weights = {}
    for layer in ("conv", "hidden", "logits"):
        kernel, bias = model.get_layer(layer).get_weights()
        weights[f"{layer}.weight"] = kernel
        weights[f"{layer}.bias"] = bias
    return weights


def accuracy(logits: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(logits.argmax(axis=1) == labels))


def main() -> None:
    args = job.parser(__doc__, epochs=4).parse_args()
    started = time.time()
    torch_python = find_torch_python()
    (x, y), (x_test, y_test) = data.load(args.data)
    out = slurmfit.claim(args.out, "frameworks")
    # A GPU may round float32 more coarsely, which would hide how closely the frameworks agree.
    os.environ.update(CUDA_VISIBLE_DEVICES="-1", KERAS_BACKEND="tensorflow")
    devices = job.devices()
    import keras

    from comparison import frameworks_keras

    keras.utils.set_random_seed(args.seed)
    classes = sets.count_classes((x, y), (x_test, y_test))
    model = frameworks_keras.build_model(x.shape[1:], classes)
    start = weights_by_torch_name(model)
    first_loss, gradients = loss_and_gradients(model, x[:100], y[:100])

    with tempfile.TemporaryDirectory(dir=out) as exchange:
        folder = Path(exchange)
        np.savez(folder / "problem.npz", x_train=x, y_train=y, x_test=x_test, epochs=args.epochs)
        np.savez(folder / "start.npz", **start)  # type: ignore[arg-type]
        model.save(folder / "start.keras")
        print("Training with Keras on TensorFlow")
        on_tensorflow = frameworks_keras.run(folder)
        print("Training with Keras on PyTorch")
        on_torch = in_torch_environment(torch_python, "frameworks_keras.py", folder)
        print("Training with plain PyTorch")
        plain = in_torch_environment(torch_python, "frameworks_torch.py", folder)
        model = keras.models.load_model(folder / "torch.keras", compile=False)

    runs = {"Keras on TensorFlow": on_tensorflow, "Keras on PyTorch": on_torch, "PyTorch": plain}
    training = {
        name: {
            "losses": run["losses"],
            "test_accuracy": accuracy(run["test_logits"], y_test),
            "seconds": round(float(run["seconds"]), 2),
        }
        for name, run in runs.items()
    }
    compared = {
        name: {"largest": np.abs(ours).max(), "difference": np.abs(ours - plain[name]).max()}
        for name, ours in zip(start, gradients, strict=True)
    }
    for name, scores in training.items():
        print(f"{name}: test accuracy {scores['test_accuracy']:.1%} in {scores['seconds']} s")
    reloaded_logits = model.predict(x_test, batch_size=500, verbose=0)
    job.finish(
        out,
        args,
        started,
        devices,
        model,
        test_accuracy=accuracy(reloaded_logits, y_test),
        first_loss_tensorflow=first_loss,
        first_loss_torch=plain["first_loss"],
        largest_gradient_difference=max(row["difference"] for row in compared.values()),
        reloaded_logit_difference=np.abs(reloaded_logits - on_torch["test_logits"]).max(),
        command=shlex.join(["python", *sys.argv]),
        gradients=compared,
        training=training,
        backends=[on_tensorflow["backend"], on_torch["backend"]],
        versions=job.describe(devices)["versions"] | {"torch": plain["version"]},
    )


if __name__ == "__main__":
    job.run(main)
