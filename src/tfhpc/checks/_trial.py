"""Trying a learner's own program on a little data, in a copy of their project's folder."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tfhpc.checks import NotYet, ToDo, require
from tfhpc.data import climates, staging

Seen = dict[str, Any]
"""What _probe.py saw of one run, or of one call of `fit`."""

OUT = "runs/trial"
TILES_A_REGION = 3
PATIENCE_SECONDS = 300  # enough to import TensorFlow from a busy shared disk
_WHOLE_FILES = ("classes.txt", "regions.csv", "earth.jpg", "climate-map.npy", "region-map.npy")


@dataclass
class Run:
    """One start of the program. Epochs count from 0."""

    arguments: list[str]
    kill_at: int | None = None  # The program is ended as this epoch begins.
    spoil_from: int | None = None  # From this epoch on, the validation loss only gets worse.


@dataclass
class Plan:
    """What _probe.py does. The runs share one process, so TensorFlow starts only once."""

    runs: list[Run] = field(default_factory=list)
    program: str = "train.py"
    two_devices: bool = False
    marked_models: str = ""  # A run's folder to fill with models that answer with their fold.


def training(epochs: int, *options: str, out: str = OUT, **events: int) -> Run:
    return Run(["--epochs", str(epochs), "--out", out, *options], **events)


def own_file(project: Path, name: str) -> Path:
    path = Path(project, name)
    if not path.is_file() or not path.read_bytes().strip():
        raise ToDo(f"write project/{name} and save it. Then run this cell again.")
    return path


class Trial:
    """A throwaway project, with the learner's programs and a few tiles from each region."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.regions = np.load(folder / "data/regions.npy")
        self.labels = np.load(folder / "data/labels.npy")

    def run(self, plan: Plan, judge_first: Callable[[Seen], None] | None = None) -> list[Seen]:
        """Carry out the plan, and say "Not yet" if the program fails.

        `judge_first` sees the first run's `fit` before a failure of a later run is reported.
        """
        (self.folder / "plan.json").write_text(json.dumps(asdict(plan)), encoding="utf-8")
        probe = Path(__file__).with_name("_probe.py")
        command = [sys.executable, str(probe), "plan.json", "seen.json"]
        # The kernel may hold a GPU that admits only one process, and may itself be inside a job.
        variables = {name: value for name, value in os.environ.items() if "SLURM" not in name}
        variables |= {"CUDA_VISIBLE_DEVICES": "-1", "MPLBACKEND": "agg"}
        try:
            done = subprocess.run(
                command,
                cwd=self.folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise NotYet(
                f"{plan.program} did not end in {PATIENCE_SECONDS} s, on a few hundred tiles. Does "
                "it obey --epochs, and read its data from data/? Does a pipeline repeat for ever?"
            ) from None
        last_line = done.stderr.strip().rpartition("\n")[2]
        require(done.returncode == 0, f"{plan.program} crashed: {last_line}")
        runs = json.loads((self.folder / "seen.json").read_bytes())
        if judge_first and runs[0]["fits"]:
            judge_first(runs[0]["fits"][-1])
        for run in runs:
            if run["error"] is not None:
                typed = " ".join([plan.program, *run["arguments"]])
                raise NotYet(f"`python {typed}` stopped with: {run['error'] or last_line}")
        return runs

    def train(
        self,
        *runs: Run,
        two_devices: bool = False,
        judge_first: Callable[[Seen], None] | None = None,
    ) -> list[Seen]:
        """Run train.py, which must call `fit`."""
        seen = self.run(Plan(list(runs), two_devices=two_devices), judge_first)
        require(
            seen[0]["fits"],
            "train.py ended without calling model.fit(). If it has a main(), is that called?",
        )
        return seen

    def output(self, name: str, out: str = OUT) -> Path | None:
        """Find a file that the program wrote in its --out folder, or in a folder inside that."""
        return next(iter(sorted((self.folder / out).rglob(name))), None)

    def result(self, out: str = OUT) -> dict[str, Any]:
        path = self.output("result.json", out)
        if path is None:
            raise NotYet("train.py wrote no result.json in the folder that --out names.")
        return read_result(path)

    def require_honest_split(self, fit: Seen) -> None:
        require(
            fit["validation_rows"] is not None,
            "fit() got no validation_data. Hold out whole regions, and give them to fit() as that.",
        )
        shared = set(self.regions[fit["rows"]]) & set(self.regions[fit["validation_rows"]])
        require(
            not shared,
            f"{len(shared)} regions have tiles in both the training set and the validation set. "
            "Neighbouring tiles overlap, so that is data leakage. Hold out whole regions.",
        )


@contextmanager
def trial(project: Path, program: str = "train.py") -> Iterator[Trial]:
    """Copy the project's programs, so that trying them leaves the learner's own runs alone."""
    own_file(project, program)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path in Path(project).glob("*.py"):
            shutil.copyfile(path, folder / path.name)
        write_little_data(folder / "data")
        (folder / "weights").symlink_to(staging.folder())
        yield Trial(folder)


def read_result(path: Path) -> dict[str, Any]:
    try:
        result = json.loads(path.read_bytes())
    except ValueError:
        raise NotYet("result.json does not hold JSON. Write it with json.dumps().") from None
    accuracy = result.get("val_accuracy") if isinstance(result, dict) else None
    require(
        isinstance(accuracy, int | float) and 0 <= accuracy <= 1,
        'result.json needs the key "val_accuracy", with one number from 0 to 1.',
    )
    return result


def write_little_data(target: Path) -> None:
    """Make a folder like data/, with a few tiles from each region."""
    whole = climates.folder()
    regions = np.load(whole / "regions.npy")
    random = np.random.default_rng(0)
    chosen = [random.permutation(np.flatnonzero(regions == one)) for one in np.unique(regions)]
    rows = np.sort(np.concatenate([some[:TILES_A_REGION] for some in chosen]))
    target.mkdir()
    for name in ("images.npy", "labels.npy", "regions.npy", "places.npy"):
        np.save(target / name, np.load(whole / name, mmap_mode="r")[rows])
    climates.write_class_folders(target)
    for name in _WHOLE_FILES:
        (target / name).symlink_to(whole / name)
