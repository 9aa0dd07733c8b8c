"""The devices and threads of a job, and no silent fall back to the CPU (Episodes 1, 3 and 9).

TensorFlow is imported inside the functions, because it reads the number of threads as it starts.
"""

import contextlib
import os
import platform
import re
from pathlib import Path
from typing import Any

from .messages import Refused

NO_REAL_GPU = "pretend GPUs on the practice cluster: no real GPU was used"
TOO_EARLY = "Make datasets, tensors and models inside `with slurmfit.Run(...)`, not before it."
A100 = (8, 0)  # the compute capability from which NVIDIA's cards have bfloat16 and TF32


def granted_gpus() -> list[str]:
    """Return the GPUs that Slurm gave this job: numbers, or the UUIDs of cards or MIG slices."""
    listed = os.getenv("CUDA_VISIBLE_DEVICES", "").split(",")
    names = [name.strip() for name in listed]
    return [name for name in names if name.isdecimal() or name.startswith(("GPU-", "MIG-"))]


def pretend_gpus() -> int:
    """Count the GPUs that a practice cluster granted. Logical CPU devices stand in for them."""
    if os.getenv("TFHPC_PRETEND_GPUS") == "1":
        return len(granted_gpus())
    return 0


def cores() -> int:
    """Count the CPU cores that this job may use."""
    if hasattr(os, "sched_getaffinity"):
        usable = len(os.sched_getaffinity(0))
    else:
        usable = os.cpu_count() or 1
    # Not every cluster confines a job to the cores that it asked for.
    requested = int(os.getenv("SLURM_CPUS_PER_TASK") or usable)
    return min(usable, requested)


def set_up(logical: int = 1) -> list[str]:
    """Prepare the job's devices, and return their names, such as ["GPU:0"].

    Call this before any other use of TensorFlow. Where there is no GPU, and none was granted, the
    CPU is split into `logical` devices.
    """
    _limit_threads()
    import tensorflow as tf

    if pretend_gpus():
        gpus = []
    else:
        gpus = tf.config.get_visible_devices("GPU")
        require_granted_gpus(gpus)
        _require_whole_gpus()

    with contextlib.suppress(RuntimeError):  # TensorFlow has started already, as in a notebook
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)
        tf.config.set_visible_devices(gpus, "GPU")

    if gpus:
        names = [f"GPU:{index}" for index in range(len(gpus))]
    else:
        names = _split_cpu(pretend_gpus() or logical)

    remark = f" ({NO_REAL_GPU})" if pretend_gpus() else ""
    print(f"Devices: {', '.join(names)}{remark}. CPU cores: {cores()}.", flush=True)
    return names


def require_granted_gpus(found: list[Any]) -> None:
    """Stop if Slurm granted a GPU and TensorFlow found none."""
    granted = granted_gpus()
    if granted and not found:
        # Left alone, TensorFlow would train on the CPU and hold the GPU idle for hours.
        raise Refused(
            f"This job was given a GPU (CUDA_VISIBLE_DEVICES={','.join(granted)}), but TensorFlow"
            " cannot use it.\nIf nvidia-smi fails in the job, report the node, or start your"
            " container with --nv. If it works, unload any cuda module, and pip install"
            ' "tensorflow[and-cuda]" "nvidia-cudnn-cu12<9.11".'
            "\nTo train on the CPU: unset CUDA_VISIBLE_DEVICES"
        )


def policy_for(precision: str) -> str:
    """Return the name of the Keras policy that `precision` stands for on this job's GPUs.

    "auto" is bfloat16 from the A100 on, and otherwise float32. It is never float16, which turns
    any number above 65,504 into infinity, and which needs an optimizer of another kind.
    """
    if precision != "auto":
        return precision
    capabilities = _compute_capabilities()
    if capabilities and min(capabilities) >= A100:
        return "mixed_bfloat16"
    return "float32"


def set_precision(precision: str = "auto") -> str:
    """Set Keras's global policy, for a program that calls `model.fit`, and return its name.

    Every layer that is made afterwards follows it, so give the last one `dtype="float32"`.
    `slurmfit.Run` chooses the layers for you instead: see precision.py.
    """
    import keras

    policy = policy_for(precision)
    keras.config.set_dtype_policy(policy)
    return policy


def uses_tf32() -> bool:
    """Say whether a GPU rounds the inputs of float32 matrix products to TF32 (Episode 12)."""
    import tensorflow as tf

    has_tf32 = any(capability >= A100 for capability in _compute_capabilities())
    return has_tf32 and tf.config.experimental.tensor_float_32_execution_enabled()


def describe(devices: list[str]) -> dict[str, Any]:
    """Return what a run ran on, as it appears in result.json."""
    import keras
    import tensorflow as tf

    gpu_names = []
    if any("GPU" in name for name in devices):
        device = "GPU"
        gpu_names = [card.get("device_name") for card in _cards()]
    elif pretend_gpus():
        device = f"CPU ({NO_REAL_GPU})"
    else:
        device = "CPU"

    return {
        "device": device,
        "replicas": len(devices),
        "precision": keras.config.dtype_policy().name,
        "tf32": uses_tf32(),
        "versions": {
            "python": platform.python_version(),
            "tensorflow": tf.__version__,
            "keras": keras.__version__,
        },
        "hardware": {
            "cpu": _cpu_name(),
            "cores": cores(),
            "gpus": gpu_names,
            "node": os.getenv("SLURMD_NODENAME"),
        },
    }


def _limit_threads() -> None:
    """Size TensorFlow's thread pools for the job's cores, where it has only part of a node."""
    if cores() < (os.cpu_count() or 1):
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(cores()))
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(max(cores(), 2)))


def _require_whole_gpus() -> None:
    """Stop if TensorFlow can use only some of the granted GPUs, as with several MIG slices."""
    import tensorflow as tf

    granted = granted_gpus()
    usable = tf.config.list_physical_devices("GPU")
    slices = [name for name in granted if name.startswith("MIG-")]
    if len(usable) < len(granted) or len(slices) > 1:
        raise Refused(
            f"This job was given {len(granted)} GPUs, but TensorFlow cannot use them all. MIG"
            " slices cannot train together: ask for whole GPUs, or for a single slice."
        )


def _split_cpu(count: int) -> list[str]:
    """Split the CPU into logical devices, and return their names."""
    import tensorflow as tf

    if count > 1:
        cpu = tf.config.list_physical_devices("CPU")[0]
        parts = [tf.config.LogicalDeviceConfiguration() for _ in range(count)]
        # This fails once TensorFlow has started, but an earlier call may have made enough parts.
        with contextlib.suppress(RuntimeError):
            tf.config.set_logical_device_configuration(cpu, parts)
        made = tf.config.get_logical_device_configuration(cpu) or []
        if len(made) < count:
            raise Refused(f"TensorFlow started before its {count} devices were set up. {TOO_EARLY}")
    return [f"CPU:{index}" for index in range(count)]


def _cards() -> list[dict[str, Any]]:
    """Return what TensorFlow knows of each GPU that it may use."""
    import tensorflow as tf

    gpus = tf.config.get_visible_devices("GPU")
    return [tf.config.experimental.get_device_details(gpu) for gpu in gpus]


def _compute_capabilities() -> list[tuple[int, int]]:
    return [card.get("compute_capability", (0, 0)) for card in _cards()]


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    if info.exists():
        found = re.search(r"model name\s*: (.+)", info.read_text())
        if found:
            return found[1]
    return platform.machine()
