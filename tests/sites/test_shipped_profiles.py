"""Each shipped profile's scripts, on a practice cluster that has that site's names and rules."""

import shutil
import subprocess
from pathlib import Path

import pytest

from centre_fixtures import CENTRES, imitating
from slurm_fixtures import finish, submit
from tfhpc import sites
from tfhpc.lesson.copies import trial_copy
from tfhpc.workbook import project

pytestmark = pytest.mark.slurm

# Runs what follows the image on the host. tests/install/test_containers.py is about real images.
APPTAINER = """#!/bin/bash
while [[ $1 != *.sif ]]; do shift; done
echo "in the image $1"
shift
PATH=$PWD/.venv/bin:$PATH exec "$@"
"""

# Each of these starts a cluster. test_kinds_of_job.py checks the centres' scripts without one.
SLOW = set(CENTRES) - {"perlmutter"}
NAMES = [pytest.param(n, marks=[pytest.mark.full] * (n in SLOW)) for n in sites.shipped()]


@pytest.fixture(scope="module", params=NAMES)
def site(request):
    return sites.load(request.param, account="class")


@pytest.fixture(scope="module")
def imitation(site):
    with imitating(site) as cluster:
        yield cluster


@pytest.fixture
def copy(site, tmp_path):
    return trial_copy(tmp_path / "my workbook", site)


def test_shellcheck_passes(copy):
    if not shutil.which("shellcheck"):
        pytest.skip("shellcheck is not installed")
    done = subprocess.run(
        ["shellcheck", "-x", *copy.glob("slurm/*.sbatch")], cwd=copy, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode()


def test_the_scheduler_accepts_every_script(imitation, copy):
    for script in copy.glob("slurm/*.sbatch"):
        done = imitation.run("sbatch", "--test-only", script, cwd=copy)
        assert done.returncode == 0, f"{script.name}: {done.stderr}"


def test_the_scheduler_accepts_jupyter_and_a_new_project(site, imitation, tmp_path):
    project.create(tmp_path, project.material("mine", site, "arrays"))
    requests = [[script] for script in tmp_path.glob("*.sbatch")]
    for request in [*requests, [*sites.jupyter_options(site, 240), "--wrap=true"]]:
        done = imitation.run("sbatch", "--test-only", *request)
        assert done.returncode == 0, f"{request}: {done.stderr}"


def test_the_scheduler_refuses_what_the_site_does(site, imitation, copy):
    forbidden = {
        "frontera": ["--mem=8G", "--gres=gpu:1", "--array=1-2"],
        "sagehen": ["--partition=amd", "--gres=gpu:v100:1"],
        "perlmutter": ["--cpus-per-task=4", "--constraint=cpu", "--nodes=2"],
        "narval": ["--time=1", "--gpus=1"],
        "snellius": ["--cpus-per-task=4", "--partition=rome"],
        "roihu": ["--gres=gpu:a100:1", "--gres=none"],
        "anvil": ["--account=class", "--partition=shared", "--time=3-0"],
    }
    for option in forbidden.get(site.name, ["--constraint=v100", "--partition=rtx"]):
        done = imitation.run("sbatch", "--test-only", option, "slurm/train.sbatch", cwd=copy)
        assert done.returncode == 1, option


def test_a_real_job_loads_the_modules_and_finds_its_gpu(site, imitation, copy, tmp_path):
    if site.setup and not Path("/usr/share/lmod").is_dir():
        pytest.skip("Lmod is not installed")
    if site.image:
        (tmp_path / "tfhpc.sif").touch()
        (tmp_path / "apptainer").write_text(APPTAINER)
        (tmp_path / "apptainer").chmod(0o755)
        module = imitation.folder / "modules" / "tacc-apptainer.lua"
        module.write_text(f'prepend_path("PATH", "{tmp_path}")')
    with (copy / "slurm" / "gpu_check.sbatch").open("a") as script:
        script.write('echo "loaded: ${LOADEDMODULES:-}"\n')

    environment = {"WORK": str(tmp_path), "HOME": str(tmp_path)}
    job = finish(
        imitation, copy, submit(imitation, copy, "slurm/gpu_check.sbatch", env=environment)
    )
    assert job.returncode == 0, job.log
    assert "no real GPU was used" in job.log
    loads = [line.split()[2:] for line in site.setup if line.startswith("module load")]
    assert f"loaded: {':'.join(name for names in loads for name in names)}" in job.log
    assert ("in the image" in job.log) == bool(site.image)
