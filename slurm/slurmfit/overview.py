"""Finding the runs under a folder, and reading what each one is, without changing any of them."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import folders, histories, locks, sources
from .messages import Refused
from .sweep import records
from .sweep.scores import curves, is_number

SIGNS_OF_A_RUN = ("result.json", "history.csv", "sweep.json", "jobs.json", "checkpoint-*.npz")
# The numbers of result.json that describe the run, and are not scores.
FACTS = {
    "format",
    "seed",
    "epochs",
    "replicas",
    "seconds",
    "job_seconds",
    "gpu_hours",
    "core_hours",
}


@dataclass
class Overview:
    """One run. Until it has finished, its scores are those of its last epoch."""

    folder: Path
    state: str
    settings: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, list[Any]] = field(default_factory=dict)
    version: str | None = None
    problem: str | None = None

    @property
    def epochs(self) -> int:
        return max(map(len, self.curves.values()), default=0)


def find(top: Path) -> list[Path]:
    """Return the folders of runs at any depth. Hidden folders and links are passed over."""
    found = []
    for name, below, _ in os.walk(top):
        folder = Path(name)
        below[:] = sorted(child for child in below if not child.startswith("."))
        if any(any(folder.glob(sign)) for sign in SIGNS_OF_A_RUN):
            found.append(folder)
            below[:] = [child for child in below if not child.startswith(("fit-", "earlier-"))]
    return found


def read(folder: Path) -> Overview:
    """Describe a run. One that cannot be read is described as such, so it hides no other."""
    try:
        return _read(folder)
    except (Refused, OSError) as error:
        return Overview(folder, "unreadable", problem=str(error))


def _read(folder: Path) -> Overview:
    run = Overview(folder, _state(folder), curves=histories.read(folder))
    run.version = records.version_in(folder)
    result = records.read_result(folder)
    if result is None:
        run.settings = _settings_of_checkpoint(folder)
        if run.version is None and (copies := sources.copies(folder)):
            run.version = sources.read_copy(copies[-1]).version
    else:
        run.settings = records.settings_in(result, "arguments")
        run.settings |= records.settings_in(result, "settings")
        if "seed" in result:
            run.settings.setdefault("seed", result["seed"])
        run.curves = run.curves or curves(result.get("history"))

    if record := records.read_record(folder):
        # What the program says that it got comes before what the sweep gave it.
        run.settings = record.shared | record.row | run.settings
        run.settings.pop("program", None)
    run.settings.pop("out", None)

    last_epoch = {name: values[-1] for name, values in run.curves.items() if values}
    stated = {name: value for name, value in (result or {}).items() if name not in FACTS}
    run.scores = {name: value for name, value in last_epoch.items() if name.startswith("val_")}
    run.scores |= {name: value for name, value in stated.items() if _is_score(name, value, run)}
    if run.state == "failed":
        run.problem = records.why_missing(folder)
    return run


def _is_score(name: str, value: Any, run: Overview) -> bool:
    """A score of NaN is stored as null, and must not give way to the last epoch's."""
    return is_number(value) or name in run.scores


def _state(folder: Path) -> str:
    if records.has_failed(folder):
        return "failed"
    if folders.is_finished(folder):
        return "finished"
    if (folder / "pruned.txt").exists():
        return "pruned"
    if locks.is_held(folder) or locks.is_held(folder.parent / ".locks" / folder.name):
        return "running"
    return "stopped"


def _settings_of_checkpoint(folder: Path) -> dict[str, Any]:
    if not any(folder.glob("checkpoint-*.npz")):
        return {}
    try:
        from . import checkpoints
    except ImportError:  # This Python has no NumPy, and the other runs can be listed without it.
        return {}
    record = checkpoints.newest_record(folder)
    return dict(record.settings) if record else {}
