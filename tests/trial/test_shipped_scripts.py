"""A trial finds no fault in a job script that the workbook ships, and changes none of its files."""

import subprocess
import sys

import pytest

from distributed_support import TINY, private_network, python, write_tiny
from slurm_fixtures import finish, submit
from tfhpc import sites
from tfhpc.data import climates
from tfhpc.lesson import copies, project_steps
from tfhpc.paths import ROOT
from trial_support import TRY, snapshot

pytestmark = [pytest.mark.full, pytest.mark.tensorflow]

# container.sbatch needs an image, which tests/install/test_containers.py builds.
APART = {"container", "multi_node"}
SCRIPTS = sorted({path.stem for path in (ROOT / "slurm").glob("*.sbatch")} - APART)
# These serve for ever, or time many trainings, so one minute shows all that a trial can.
NEVER_END_IN_A_TRIAL = ("tensorboard", "bench", "scaling", "regression")


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_of_the_lesson(project, cluster, name):
    copies.trial_copy(project.folder, sites.load(), also=("notebooks", "solutions"))
    (project.folder / "runs").mkdir()
    if name == "sweep_collect":
        sweep = submit(cluster, project.folder, "slurm/sweep.sbatch")
        assert finish(cluster, project.folder, sweep).returncode == 0
    may_not_end = name in NEVER_END_IN_A_TRIAL
    minutes = "1" if may_not_end else "10"
    verdict = project.verdict("--minutes", minutes, script=f"slurm/{name}.sbatch")
    assert verdict["status"] == 0
    assert verdict["verdict"] == "ready" or may_not_end


def test_the_script_for_several_nodes(workdir, tmp_path):
    """Its workers open ports, so the whole cluster runs in a network of its own."""
    if not private_network():
        pytest.skip("workers need a private network (unshare --net)")
    write_tiny(workdir)
    before = snapshot(workdir)
    trial = [*TRY, "slurm/multi_node.sbatch", "--minutes", "10", "--", *TINY]
    prefix = [*private_network(), "env", f"XDG_CACHE_HOME={tmp_path / 'cache'}"]
    done = python("-m", "tfhpc", "cluster", "run", "--", *trial, cwd=workdir, prefix=prefix)
    assert done.stdout.startswith("Ready."), done.stdout + done.stderr
    assert snapshot(workdir) == before


@pytest.fixture
def research(project):
    def after(step):
        copies.write(project_steps.after_episode(step, sites.load()), project.folder)
        (project.folder / ".venv").symlink_to(sys.prefix)
        (project.folder / "data").symlink_to(climates.folder())
        return project

    return after


@pytest.mark.parametrize("step", project_steps.STEPS)
def test_a_step_of_the_research_project(research, step):
    assert research(step).verdict("--minutes", "10")["verdict"] == "ready"


def test_the_predictions_of_the_research_project(research):
    project = research("13")
    train = [sys.executable, "train.py", "--out=runs/1", "--fold=4", "--epochs=1", "--limit=64"]
    subprocess.run(train, cwd=project.folder, check=True)
    verdict = project.verdict("--minutes", "10", "--", "runs/1", script="predict.sbatch")
    assert verdict["verdict"] == "ready"
