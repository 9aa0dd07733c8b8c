"""Run the research project's jobs on a practice cluster: python scripts/record_project.py [STEP...]

Their logs and results go into recorded/project/STEP/, where the episodes and solutions read them.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tfhpc import cluster, programs, project, scheduler, sites
from tfhpc.lesson import copies, project_steps
from tfhpc.paths import ROOT
from tfhpc.record.transcript import neutralise

KEPT = ("result.json", "history.csv", "map.npy", "map.png", "report.md")


class Recording:
    """A project at one step, and the cluster that runs its jobs."""

    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        self.folder = folder
        self.env = env
        # Taken before any job runs, so that a later edit makes the record stale.
        self.checksums = {
            step: programs.checksums((ROOT / project_steps.SOLUTIONS / step).glob("*.*"))
            for step in project_steps.STEPS
        }

    def run(self, *command: str) -> str:
        return scheduler.run(*command, env=self.env, cwd=self.folder).strip()

    def submit(self, *arguments: str) -> str:
        return self.run("sbatch", "--parsable", *arguments)

    def wait(self, job: str) -> None:
        while self.run("squeue", "--noheader", f"--jobs={job}"):
            time.sleep(1)

    def keep(self, step: str) -> None:
        target = ROOT / project.RECORDED / step
        shutil.rmtree(target, ignore_errors=True)
        names = {self.folder.parent: "/home/you/workbook", Path(sys.prefix): "/home/you/env"}
        names[Path(sys.prefix).resolve()] = "/home/you/env"
        files = {}
        for log in self.folder.glob("*.out"):
            files[log.name] = neutralise(log.read_text(encoding="utf-8"), names).encode()
        for path in self.folder.glob("runs/**/*"):
            if path.name in KEPT:
                content = path.read_bytes()
                if path.suffix == ".csv":  # Git stores LF, and checksums must hold in a clone.
                    content = content.replace(b"\r\n", b"\n")
                files[path.relative_to(self.folder).as_posix()] = content
        copies.write(files, target)
        used = self.checksums[step]
        target.with_suffix(".checksums").write_text(json.dumps(used, indent=1) + "\n")


def one_job(recording: Recording) -> None:
    recording.wait(recording.submit("job.sbatch"))


def warned_job(recording: Recording) -> None:
    """Send the warning signal by hand, as Episode 8 has the learner do."""
    job = recording.submit("job.sbatch")
    while not list(recording.folder.glob("runs/*/epoch-*.keras")):
        time.sleep(0.2)
    recording.run("scancel", "--batch", "--signal=USR1", job)
    recording.wait(job)


def map_of_the_earth(recording: Recording) -> None:
    throttle = "--array=0-4%1"  # The practice cluster's nodes all share one machine's cores.
    job = recording.submit(throttle, "job.sbatch")
    recording.wait(job)
    recording.keep("11")
    recording.wait(recording.submit(throttle, "predict.sbatch", f"runs/{job}"))
    subprocess.run([sys.executable, "report.py", f"runs/{job}"], cwd=recording.folder, check=True)


# Step 13 trains with the files of step 11, so it records both.
RECIPES: dict[str, Callable[[Recording], None]] = {
    "03": one_job,
    "08": warned_job,
    "09": one_job,
    "13": map_of_the_earth,
}


def record(step: str) -> None:
    site = sites.load()
    with tempfile.TemporaryDirectory() as top, cluster.running(site, ["FirstJobId=1001"]) as slurm:
        Path(top, ".venv").symlink_to(sys.prefix)
        recording = Recording(project.prepare(Path(top)), slurm.env)
        project.catch_up(step, recording.folder)
        RECIPES[step](recording)
        recording.keep(step)


if __name__ == "__main__":
    if set(sys.argv[1:]) - set(RECIPES):
        sys.exit(f"{__doc__}\nThe steps are {', '.join(RECIPES)}.")
    for chosen in sys.argv[1:] or RECIPES:
        record(chosen)
