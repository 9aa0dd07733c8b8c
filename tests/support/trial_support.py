"""Runs `tfhpc try` as a user does, and checks each time that it has changed nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

TRY = [sys.executable, "-m", "tfhpc", "try"]


def snapshot(folder):
    """Every name below the folder, with its content, permissions and time."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            status = path.lstat()
            content = path.read_bytes() if path.is_file() and not path.is_symlink() else None
            found[path] = (content, status.st_mode, status.st_mtime_ns)
    return found


class Project:
    """A folder to submit from. `top` holds it, the home folder and whatever else a test adds."""

    def __init__(self, tmp_path, environment):
        self.top = tmp_path / "files"
        self.folder = self.top / "my project"
        self.home = self.top / "home"
        self.folder.mkdir(parents=True)
        self.home.mkdir()
        self.environment = dict(environment) | {
            "HOME": str(self.home),
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
            "PATH": f"{Path(sys.executable).parent}:{environment['PATH']}",
        }

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def script(self, *lines):
        """Write job.sbatch. The first of `lines` is its line 2."""
        self.write("job.sbatch", "\n".join(["#!/bin/bash", *lines, ""]))

    def run(self, *arguments, script="job.sbatch", **options):
        before = snapshot(self.top)
        done = subprocess.run(
            [*TRY, script, *arguments],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            **options,
        )
        if "--unconfined" not in arguments:
            assert snapshot(self.top) == before
        return done

    def verdict(self, *arguments, **options):
        """Return the JSON, with the exit status and the text of the log."""
        done = self.run("--json", *arguments, **options)
        assert done.stdout.startswith("{"), done.stderr
        verdict = json.loads(done.stdout)
        verdict["status"] = done.returncode
        verdict["output"] = Path(verdict["log"]).read_text() if verdict["log"] else ""
        print(json.dumps(verdict | {"output": None}, indent=1), verdict["output"][-5000:])
        return verdict


def cause(verdict):
    assert (verdict["verdict"], verdict["status"]) == ("failed", 1)
    return verdict["cause"]["kind"], verdict["cause"]["file"], verdict["cause"]["line"]
