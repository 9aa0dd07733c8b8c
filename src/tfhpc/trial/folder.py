"""A trial's own folder, through which the command and the job's nodes talk to each other."""

import json
import os
import shutil
import tempfile
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

KEPT_DAYS = 14


@dataclass(frozen=True)
class Plan:
    """What the nodes must do."""

    script: str  # as the user named it
    arguments: list[str]
    seconds: float
    is_local: bool  # there is no Slurm
    is_confined: bool
    folder: str  # where the job starts
    variables: dict[str, str] = field(default_factory=dict)  # Slurm's, as the real job has them


@dataclass(frozen=True)
class TrialFolder:
    """It is the only real folder that the job can write to."""

    path: Path

    @classmethod
    def create(cls) -> "TrialFolder":
        """Make a folder that only the user can open, and delete those of old trials."""
        cache = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache")
        trials = cache.resolve() / "tfhpc/trials"
        trials.mkdir(parents=True, exist_ok=True)
        for old in trials.glob("trial-*"):
            if old.stat().st_mtime < time.time() - KEPT_DAYS * 24 * 3600:
                shutil.rmtree(old, ignore_errors=True)
        folder = cls(Path(tempfile.mkdtemp(prefix="trial-", dir=trials)))
        for name in ("bin", "events", "nodes", "relay", "spool", "steps", "tasks"):
            (folder.path / name).mkdir()
        return folder

    @property
    def log(self) -> Path:
        return self.path / "trial.log"

    @property
    def script(self) -> Path:
        """The copy that runs. It has the name that Slurm gives its own copy."""
        return self.path / "spool/slurm_script"

    @property
    def launcher(self) -> Path:
        """Starts `tfhpc.trial.node` in tfhpc's own Python, whatever the job has activated."""
        return self.path / "launch"

    @property
    def hooks(self) -> Path:
        """The copy of `inside/`, which goes on the PYTHONPATH of the job's programs."""
        return self.path / "hooks"

    @property
    def stand_ins(self) -> Path:
        return self.path / "bin"

    def plan(self) -> Plan:
        return Plan(**self.read("plan"))

    def write_plan(self, plan: Plan) -> None:
        self.write("plan", asdict(plan))

    def write(self, name: str, value: Any) -> None:
        """Write NAME.json, so that a reader never sees a part of it."""
        path = self.path / f"{name}.json"
        partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
        partial.write_text(json.dumps(value))
        partial.replace(path)

    def read(self, name: str) -> Any:
        """Return what NAME.json holds, or None if it has not been written."""
        path = self.path / f"{name}.json"
        try:
            # NFS remembers for a minute that a name was missing, unless the folder is listed.
            if path.name in os.listdir(path.parent):
                return json.loads(path.read_text())
        except OSError:
            pass
        return None

    def read_all(self, subfolder: str) -> list[Any]:
        names = sorted(path.stem for path in (self.path / subfolder).glob("[!.]*.json"))
        values = [self.read(f"{subfolder}/{name}") for name in names]
        return [value for value in values if value is not None]

    def add_event(self, kind: str, **details: Any) -> None:
        """Record something, in the form that the hooks in the job's Python also use."""
        event = {"kind": kind, "time": time.time(), **details}
        self.write(f"events/{os.urandom(8).hex()}", event)

    def remove_all_but_the_log(self) -> None:
        for path in self.path.iterdir():
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif path != self.log:
                path.unlink(missing_ok=True)
