"""Reading the lesson's files, and writing them somewhere else."""

import os

from tfhpc import sites
from tfhpc.lesson import copies


def test_a_copy_leaves_out_hidden_files_and_caches(tmp_path):
    names = ["slurm/a.py", "slurm/.secret", "slurm/.git/b", "slurm/__pycache__/a.pyc", "other/c"]
    root = tmp_path / ".a hidden home"
    copies.write(dict.fromkeys(names, b"x"), root)
    assert copies.read("slurm", "absent", root=root) == {"slurm/a.py": b"x"}


def test_a_copy_of_a_read_only_lesson_can_be_edited_and_its_scripts_run(tmp_path):
    copies.write({"bin/tool": b"#!/bin/sh\n", "notes.txt": b"text"}, tmp_path / "lesson")
    for name in ("bin/tool", "notes.txt"):
        (tmp_path / "lesson" / name).chmod(0o444)

    copies.write(copies.read("bin", "notes.txt", root=tmp_path / "lesson"), tmp_path / "copy")

    assert (tmp_path / "copy/notes.txt").stat().st_mode & 0o700 == 0o600
    assert (tmp_path / "copy/bin/tool").stat().st_mode & 0o700 == 0o700


def test_a_trial_copy_has_the_sites_job_scripts_and_this_environment(tmp_path):
    copy = copies.trial_copy(tmp_path / "trial", sites.load("della", account="ours"))
    assert "#SBATCH --account=ours" in (copy / "slurm/train.sbatch").read_text()
    assert (copy / "slurm/train.py").read_bytes() == copies.read("slurm")["slurm/train.py"]
    assert os.access(copy / ".venv/bin/python", os.X_OK)
