"""A trial on a machine that has no Slurm, and as a user who has no privileges."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import tfhpc
from other_user import AS_ROOT, account
from trial_support import TRY, Project, snapshot

pytestmark = pytest.mark.tensorflow  # Each takes seconds.
TOOLS = ("bash", "cat", "cp", "mkdir", "mv", "rm", "sh", "touch")


def without_slurm(top):
    tools = top / "tools"
    tools.mkdir()
    for name in TOOLS:
        (tools / name).symlink_to(shutil.which(name))
    return Project(top, {"PATH": str(tools), "PYTHONDONTWRITEBYTECODE": "1"})


@pytest.fixture
def laptop(tmp_path):
    return without_slurm(tmp_path)


def test_it_runs_here_with_the_variables_of_a_job(laptop):
    laptop.script("#SBATCH --array=0-2", "set -eu", "srun touch new", "echo $SLURM_ARRAY_TASK_ID")
    verdict = laptop.verdict()
    assert (verdict["verdict"], verdict["job"], verdict["output"]) == ("ready", None, "2\n")


def test_it_does_not_run_on_a_login_node(laptop):
    laptop.environment |= {"LMOD_CMD": "lmod", "SSH_CONNECTION": "somewhere"}
    laptop.script("touch new")
    done = laptop.run()
    assert done.returncode == 1
    assert "login node" in done.stderr


def test_where_it_cannot_be_confined_it_runs_only_if_asked(laptop):
    laptop.script("touch new")
    # The limit belongs to the new namespace, so nothing else on the machine notices it.
    forbid = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    command = [shutil.which("unshare"), "--map-root-user", "sh", "-c", forbid, "sh", *TRY]

    def run(*options):
        arguments = [*command, "job.sbatch", *options]
        where = {"cwd": laptop.folder, "env": laptop.environment}
        return subprocess.run(arguments, capture_output=True, text=True, **where)

    refused = run()
    assert refused.returncode == 2
    assert "user namespaces are not allowed" in " ".join(refused.stdout.split())
    assert not (laptop.folder / "new").exists()

    asked = run("--unconfined")
    assert asked.returncode == 0
    assert "not confined" in asked.stdout
    assert (laptop.folder / "new").exists()


@pytest.mark.parametrize("minutes", ["0", "-1", "nan", "soon"])
def test_bad_minutes(laptop, minutes):
    done = laptop.run(f"--minutes={minutes}")
    assert done.returncode == 2
    assert "needs a number above 0" in done.stderr


def python_for(as_user):
    """Our own Python may be in a home folder that others cannot open."""
    for python in (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}"):
        test = [*as_user, python, "-c", "import tfhpc.trial.rehearsal"]
        if subprocess.run(test, cwd="/").returncode == 0:
            return python
    pytest.skip("another user cannot run this Python")


def test_an_ordinary_user_in_the_folder_of_a_group():
    """As on a cluster: root owns the folders above the user's, and the group is not their own."""
    group = 54321
    packages = [str(Path(module.__file__).parents[1]) for module in (tfhpc, psutil)]
    with account() as user:
        top = Path(tempfile.mkdtemp())
        try:
            top.chmod(0o755)
            project = without_slurm(top)
            (top / "cache").mkdir()
            (project.top / "closed").mkdir()
            project.write("runs/model.keras", "last week\n")
            project.script(
                "set -e",
                "echo new >runs/model.keras",
                "mkdir runs/2 ~/.keras",
                "mv runs/model.keras runs/2",
                "cat runs/2/model.keras",
                "touch ../closed/file",
            )
            own = [project.folder, project.home, top / "cache"]
            subprocess.run([*AS_ROOT, "chown", "-R", f"{user}:{group}", *own], check=True)
            before = snapshot(project.top)
            become = ["setpriv", f"--reuid={user}", f"--regid={user}", f"--groups={group}"]
            variables = [f"{name}={value}" for name, value in project.environment.items()]
            variables.append(f"PYTHONPATH={os.pathsep.join(packages)}")
            as_user = [*AS_ROOT, *become, "/usr/bin/env", "-i", *variables]
            command = [*as_user, python_for(as_user), *TRY[1:], "job.sbatch", "--json"]
            done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
            assert snapshot(project.top) == before
        finally:
            subprocess.run([*AS_ROOT, "rm", "-rf", os.fspath(top)], check=True)
    assert done.stdout, done.stderr
    cause = json.loads(done.stdout)["cause"]
    assert cause, done.stdout
    assert cause["line"] == 7, cause
    assert "new\ntouch: cannot touch '../closed/file': Permission denied" in cause["message"]
