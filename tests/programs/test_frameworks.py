"""slurm/frameworks.sbatch with real PyTorch, and the recorded result that the lesson reads."""

import json
import os
import subprocess
import sys

import pytest

from tfhpc.lesson import ROOT

TORCH_PYTHON = os.environ.get("TFHPC_TORCH_PYTHON") or str(ROOT / ".venv-torch/bin/python")
RECORDED = ROOT / "recorded/results/frameworks.json"


def assert_frameworks_agree(result):
    assert result["backends"] == ["tensorflow", "torch"]
    assert result["first_loss_torch"] == pytest.approx(result["first_loss_tensorflow"], abs=1e-5)
    assert len(result["gradients"]) == 6
    for name, row in result["gradients"].items():
        assert row["difference"] < 1e-3 * row["largest"], name
    assert result["reloaded_logit_difference"] < 1e-3
    reference = result["training"]["Keras on TensorFlow"]
    for name in ("Keras on PyTorch", "PyTorch"):
        assert result["training"][name]["losses"] == pytest.approx(reference["losses"], abs=0.02)


def releases(result):
    return {
        name: result["versions"][name].split("+")[0] for name in ("tensorflow", "keras", "torch")
    }


def run_program(workdir, torch_python, *arguments):
    return subprocess.run(
        [sys.executable, "slurm/frameworks.py", *arguments],
        cwd=workdir,
        env=os.environ | {"TFHPC_TORCH_PYTHON": str(torch_python)},
        capture_output=True,
        text=True,
    )


def test_the_recorded_run_shows_agreement():
    assert_frameworks_agree(json.loads(RECORDED.read_text()))


@pytest.mark.tensorflow
def test_a_fresh_job_reproduces_the_recorded_run(run_job, workdir):
    recorded = json.loads(RECORDED.read_text())
    job = run_job("frameworks", "--out", "my run", env={"TFHPC_TORCH_PYTHON": TORCH_PYTHON})
    assert job.returncode == 0, job.log
    fresh = json.loads((workdir / "my run/result.json").read_text())

    assert_frameworks_agree(fresh)
    assert releases(fresh) == releases(recorded), "run scripts/record_results.py"
    assert fresh["first_loss_torch"] == pytest.approx(recorded["first_loss_torch"], abs=1e-4)
    for name, row in recorded["gradients"].items():
        assert fresh["gradients"][name]["largest"] == pytest.approx(row["largest"], rel=1e-2)
    for name, scores in recorded["training"].items():
        again = fresh["training"][name]
        assert again["losses"] == pytest.approx(scores["losses"], abs=0.02)
        assert again["test_accuracy"] == pytest.approx(scores["test_accuracy"], abs=0.025)
        assert again["test_accuracy"] > 0.7
    left = {path.name for path in (workdir / "my run").glob("[!.]*")}
    assert left == {"model.keras", "result.json"}


@pytest.mark.full
@pytest.mark.tensorflow
def test_the_comparison_notices_a_wrong_translation(workdir):
    program = workdir / "slurm/comparison/frameworks_torch.py"
    program.write_text(program.read_text().replace("x.permute(0, 2, 3, 1).flatten", "x.flatten"))
    done = run_program(workdir, TORCH_PYTHON, "--epochs", "1", "--out", "run")
    assert done.returncode == 0, done.stderr
    result = json.loads((workdir / "run/result.json").read_text())
    row = result["gradients"]["hidden.weight"]
    assert row["difference"] > 0.1 * row["largest"]


@pytest.mark.parametrize("has_python", [False, True])
def test_missing_pytorch_gets_the_install_commands(workdir, has_python):
    if has_python:
        subprocess.run(
            [sys.executable, "-m", "venv", "--without-pip", workdir / "bare"], check=True
        )
    done = run_program(workdir, workdir / "bare/bin/python")
    assert done.returncode == 1
    assert ("lacks torch" if has_python else "no PyTorch environment") in done.stderr
    assert "Traceback" not in done.stderr
    assert not (workdir / "runs").exists()

    pins = (ROOT / "requirements/torch.txt").read_text().splitlines()
    wanted = " ".join(sorted((p for p in pins if p.startswith(("torch=", "keras="))), reverse=True))
    assert f"pip install {wanted}" in done.stderr
    assert f"pip install {wanted}" in (ROOT / "episodes/14-framework-choice.md").read_text()
