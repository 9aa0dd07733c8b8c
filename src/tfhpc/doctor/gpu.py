"""Why there is no GPU: none on this node, none requested, or one that TensorFlow cannot use."""

import os

from tfhpc import hardware
from tfhpc.doctor.observation import Observation, Status

UNUSABLE = "TensorFlow cannot use it"
_REQUEST = "ask for one, as the resources in slurm/gpu_check.sbatch do (usually --gres=gpu:1)"
_WHOLE = "ask for whole GPUs, or for a single MIG slice"


def diagnose(usable: list[str], required: bool) -> Observation:
    """`usable` names the GPUs that TensorFlow lists."""
    granted, in_job = hardware.granted_gpus(), "SLURM_JOB_ID" in os.environ
    if hardware.pretend_gpus():
        return Observation("gpu", "note", hardware.NO_REAL_GPU)
    if 0 < len(usable) < len(granted):
        detail = f"{len(granted)} were granted, but TensorFlow can use only {len(usable)}"
        return Observation("gpu", "FAILED", detail, _WHOLE)
    if len(usable) > 1 and any(name.startswith("MIG-") for name in granted):
        return Observation("gpu", "FAILED", "MIG slices cannot train together", _WHOLE)
    cards, complaint = hardware.driver_gpus()
    if usable:
        return Observation("gpu", "ok", "; ".join(usable) + _driver(cards))

    hidden = "CUDA_VISIBLE_DEVICES" in os.environ and not granted
    if granted or (cards and not hidden) or "mismatch" in (complaint or ""):
        cause, fix = hardware.why_unusable()
        detail = f"one {'was granted' if granted else 'is there'}, but {UNUSABLE}"
        status: Status = "FAILED" if granted or required else "warning"
        return Observation("gpu", status, f"{detail}: {cause}", fix)

    status = "FAILED" if required else "note"
    # Slurm hides a node's GPUs from jobs that asked for none, and the driver then finds none.
    node_has_gpus = cards or "No devices" in (complaint or "") or "TFHPC_PRETEND_GPUS" in os.environ
    if in_job and node_has_gpus:
        return Observation(
            "gpu", status, "none requested: this job did not ask for a GPU", _REQUEST
        )
    if cards:
        detail = "none requested: CUDA_VISIBLE_DEVICES hides this machine's GPUs"
        return Observation("gpu", status, detail, "unset CUDA_VISIBLE_DEVICES")
    elsewhere = "notebooks run without one. To test a GPU node: sbatch slurm/gpu_check.sbatch"
    fix = f"choose a partition with GPUs, and {_REQUEST}" if in_job else elsewhere
    return Observation("gpu", status, f"no GPU on this node: {complaint or 'none is listed'}", fix)


def _driver(cards: list[str]) -> str:
    return f" (driver {cards[0].rpartition(', ')[2]})" if cards else ""
