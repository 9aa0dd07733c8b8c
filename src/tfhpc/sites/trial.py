"""A throwaway copy of the lesson to submit jobs from, with no kernel and no saved settings."""

import shutil
import sys
from pathlib import Path

from tfhpc.paths import ROOT
from tfhpc.sites.profile import Site
from tfhpc.sites.scripts import fill


def trial_copy(copy: Path, site: Site, also: tuple[str, ...] = ()) -> Path:
    for name in ("slurm", "containers", *also):
        for source in (ROOT / name).rglob("*"):
            if source.is_file() and "__pycache__" not in source.parts:
                target = copy / source.relative_to(ROOT)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)  # not its mode: the lesson may be read-only
                if source.parent.name == "bin":
                    target.chmod(0o755)
    for script in copy.glob("slurm/*.sbatch"):
        script.write_text(fill(script.read_text(encoding="utf-8"), site), encoding="utf-8")
    (copy / ".venv").symlink_to(sys.prefix)
    return copy
