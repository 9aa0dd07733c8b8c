"""slurm/multi_gpu.sbatch, and the rate that it shares with multi_node."""

import pytest

from distributed_support import (
    TINY,
    assert_requeued_once,
    assert_same_training,
    one_process,
    python,
    result,
    warn_and_finish,
    write_tiny,
)

pytestmark = pytest.mark.tensorflow


@pytest.mark.slurm
def test_two_replicas_requeue_and_end_with_the_weights_of_one(cluster, workdir, tmp_path_factory):
    write_tiny(workdir)
    job = warn_and_finish(cluster, workdir, "multi_gpu")
    assert job.returncode == 0, job.log
    assert_requeued_once(job.log)
    assert "Replicas: 2. Global batch: 32." in job.log
    assert "UserWarning" not in job.log and "\b" not in job.log
    (run,) = workdir.glob("runs/multi-*")
    assert_same_training(run, one_process(tmp_path_factory.getbasetemp()))


@pytest.mark.full
def test_bfloat16_trains_on_three_replicas(workdir):
    write_tiny(workdir)
    options = ["--replicas", "3", "--batch-size", "30", "--precision", "mixed_bfloat16"]
    done = python("slurm/multi_gpu.py", *TINY, *options, "--out", "run", cwd=workdir)
    assert done.returncode == 0, done.stderr
    record = result(workdir / "run")
    assert (record["replicas"], record["precision"]) == (3, "mixed_bfloat16")
    assert record["test_accuracy"] > 0.3


def test_the_rate_warms_up_to_one_scaled_with_the_batch():
    import multi_gpu

    optimizer, rates = multi_gpu.optimizer(0.02, batch=256, steps=10, epochs=5), []
    for step in (5, 10, 50):
        optimizer.iterations.assign(step)
        rates.append(float(optimizer.learning_rate))
    assert rates == pytest.approx([0.04, 0.08, 0], abs=1e-6)


@pytest.mark.full
@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--batch-size=33", "batch size of 34"),
        ("--batch-size=8192", "too few images"),
        ("--learning-rate=1e30", "lower learning rate"),
    ],
)
def test_a_run_that_cannot_work_says_why_and_leaves_no_model(workdir, option, words):
    write_tiny(workdir)
    done = python("slurm/multi_gpu.py", *TINY, option, cwd=workdir)
    assert done.returncode == 1 and words in done.stderr and "Traceback" not in done.stderr
    assert not list(workdir.glob("runs/*/model.keras"))
