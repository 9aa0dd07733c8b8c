"""slurm/multi_node.sbatch: through a warning, to the weights of one process."""

import json
import os
import re

import pytest

from distributed_support import (
    TINY,
    assert_requeued_once,
    assert_same_training,
    one_process,
    private_network,
    python,
    result,
    write_tiny,
)
from slurm_fixtures import require_slurm


def trial(name, workdir):
    if not private_network() and os.getenv("SLURMFIT_TRUSTED_NETWORK") != "1":
        pytest.skip("workers need a private network (unshare --net), or SLURMFIT_TRUSTED_NETWORK=1")
    write_tiny(workdir)
    done = python("-m", "multi_node_trials", name, cwd=workdir, prefix=private_network())
    logs = "".join(log.read_text() for log in workdir.glob("*.out"))
    assert done.returncode == 0, done.stderr + logs
    return json.loads(done.stdout.splitlines()[-1])


def addresses(log):
    return json.loads(re.search(r"TF_CONFIG=(.*)", log)[1])["cluster"]["worker"]


@pytest.mark.slurm
@pytest.mark.tensorflow
def test_two_nodes_requeue_and_end_with_the_weights_of_one_process(workdir, tmp_path_factory):
    require_slurm()
    job = trial("warned", workdir)
    assert job["returncode"] == 0, job["log"]
    assert_requeued_once(job["log"])
    (run,) = workdir.glob("runs/multi-*")
    assert result(run)["hardware"]["node"] == "gpu01"
    assert_same_training(run, one_process(tmp_path_factory.getbasetemp()))


@pytest.mark.full
@pytest.mark.tensorflow
def test_callbacks_work_and_keras_still_needs_the_workaround(workdir):
    first, second = trial("fit_with_and_without_the_workaround", workdir)
    assert first["history"] == second["history"] and first["ranks"] == [0, 1]
    # The workers' losses are 1 and 9. Both must see the mean, cut the rate and stop together.
    assert first["history"]["val_loss"] == pytest.approx([5, 5, 5])
    assert first["history"]["learning_rate"] == pytest.approx([1e-9, 1e-9, 5e-10], abs=1e-12)
    assert first["stock_error"], (
        "Keras's fit now runs on the stock MultiWorkerMirroredStrategy. Correct "
        "KerasReduce in slurm/slurmfit/workers.py, and its paragraph in episodes/10-multi-gpu.md."
    )
    assert first["listens_on"] in (["0.0.0.0"], ["::"]), (
        "A worker that was given 127.0.0.1 no longer listens on every interface. Review "
        "require_trusted_network in slurm/slurmfit/tasks.py, and docs/distributed.md."
    )
    assert re.search("PerReplica|Invalid reduction dimension", first["stock_error"])


@pytest.mark.full
@pytest.mark.slurm
@pytest.mark.tensorflow
def test_two_jobs_share_the_nodes_but_no_port(workdir, tmp_path_factory):
    require_slurm()
    jobs = trial("two_jobs_at_once", workdir)
    assert [job["returncode"] for job in jobs] == [0, 0], jobs
    runs = list(workdir.glob("runs/multi-node-*"))
    assert len(runs) == 2
    for run in runs:
        assert_same_training(run, one_process(tmp_path_factory.getbasetemp()))
    assert len({address for job in jobs for address in addresses(job["log"])}) == 4


@pytest.mark.full
@pytest.mark.tensorflow
def test_with_one_node_or_none_it_trains_alone(run_job, workdir):
    write_tiny(workdir)
    job = run_job("multi_node", *TINY, "--out", "run", sbatch=["--nodes=1"])
    assert job.returncode == 0 and "TF_CONFIG" not in job.log, job.log
    assert result(workdir / "run")["test_accuracy"] > 0.3
