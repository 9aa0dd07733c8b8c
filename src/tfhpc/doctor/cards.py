"""Whether this node's card and driver are ones that the installed libraries were built for."""

import re
from dataclasses import replace

from tfhpc import hardware
from tfhpc.doctor.gpu import UNUSABLE
from tfhpc.doctor.observation import Observation

# Compute capabilities, NVIDIA's numbers for the generations of card.
OLDEST, NEWEST = 6.0, 9.0  # of those that TensorFlow's wheel is built for
CUDNN_WITHOUT_OLD_CARDS, OLDEST_FOR_THAT_CUDNN = (9, 11), 7.5
OLDEST_DRIVER = 525  # for CUDA 12

_ANOTHER = "ask for another type of GPU. To see them: sinfo --format='%P %G %f'"
_RESTORE = "at the top of the clone, run: python -m pip install -r requirements/cuda.txt"


def misfit(cudnn: str | None) -> Observation | None:
    """A warning about the first card that is too old or too new. `cudnn` is the wheel's version."""
    release = tuple(map(int, re.findall(r"\d+", cudnn or "")))
    for name, capability in _numbers("compute_cap", r"\d\d?\.\d"):
        card = f"{name} (compute capability {capability})"
        if capability < OLDEST:
            return _warning(f"{card} is too old: TensorFlow needs {OLDEST} or more", _ANOTHER)
        if capability > NEWEST:
            detail = f"{card} may be too new: TensorFlow is built for up to {NEWEST}"
            return _warning(detail, f"if training fails, {_ANOTHER}")
        if capability < OLDEST_FOR_THAT_CUDNN and release >= CUDNN_WITHOUT_OLD_CARDS:
            return _warning(f"{card} is too old for the installed cuDNN, {cudnn}", _RESTORE)
    # The drivers of the oldest cards, such as the K80, do not know the field compute_cap.
    for name, driver in _numbers("driver_version", r"\d+"):
        if driver < OLDEST_DRIVER:
            detail = f"{name} has driver {driver:.0f}, too old: CUDA 12 needs {OLDEST_DRIVER}"
            return _warning(detail, _ANOTHER)
    return None


def blame(observations: list[Observation], card: Observation | None) -> list[Observation]:
    """Add what is wrong with the card. Where a GPU has failed, that replaces other guesses."""
    if card is None:
        return observations
    blamed = []
    for observation in observations:
        is_about_a_gpu = observation.check.startswith("GPU:") or UNUSABLE in observation.detail
        if is_about_a_gpu and observation.status == "FAILED":
            observation = replace(observation, fix="see card, below")
            card = replace(card, status="FAILED")
        blamed.append(observation)
    return [*blamed, card]


def _numbers(field: str, pattern: str) -> list[tuple[str, float]]:
    rows = [re.match(rf"(.+), ({pattern})\b", row) for row in hardware.ask_driver(field)[0]]
    return [(row[1], float(row[2])) for row in rows if row]


def _warning(detail: str, fix: str) -> Observation:
    return Observation("card", "warning", detail, fix)
