"""What the tests of several replicas share: tiny data, saved weights and a private network."""

import functools
import io
import json
import os
import subprocess
import sys
import zipfile

import h5py
import numpy as np

from slurm_fixtures import finish, submit, wait_until
from tfhpc import data
from tfhpc.paths import ROOT

# Of 360 images, sorted by class, 36 are held out. The rest would leave a last batch of four.
TINY = ["--data", "tiny.npz", "--epochs", "3", "--batch-size", "32", "--precision", "float32"]
# getaddrinfo ignores IPv4 unless some address other than 127.0.0.1 exists.
# Nobody else can reach this network, so here, and only here, the tests call it trusted.
_SET_UP_NETWORK = """
PATH=$PATH:/usr/sbin
export SLURMFIT_TRUSTED_NETWORK=1
ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec "$@"
"""


def write_tiny(folder):
    (x, y), (x_test, y_test) = data.load()
    rows = np.argsort(y[:360], kind="stable")
    np.savez(
        folder / "tiny.npz",
        x_train=x[rows],
        y_train=y[rows],
        x_test=x_test[:300],
        y_test=y_test[:300],
    )


def python(*arguments, cwd, prefix=()):
    """Runs Python on the CPU, outside any job, with slurm/ and tests/ to import from."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    env |= {"PYTHONPATH": f"{ROOT / 'slurm'}:{ROOT / 'tests/support'}", "CUDA_VISIBLE_DEVICES": ""}
    command = [*prefix, sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=900)


@functools.cache
def private_network():
    """The words that give a command a network of its own, or none where that is not allowed.

    A TensorFlow worker listens on every interface, whatever address it is given. With no private
    network, slurmfit starts workers only if whoever runs the tests has called their own trusted.
    """
    for options in (["--net"], ["--net", "--map-current-user", "--keep-caps"]):
        prefix = ["unshare", *options, "sh", "-c", _SET_UP_NETWORK, "sh"]
        if subprocess.run(["env", *prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    return []


def result(run):
    return json.loads((run / "result.json").read_text())


def weights(run):
    with zipfile.ZipFile(run / "model.keras") as archive:
        stored = io.BytesIO(archive.read("model.weights.h5"))
    with h5py.File(stored) as file:
        names = []
        file["layers"].visit(names.append)
        items = [file["layers"][name] for name in names]
        return np.concatenate(
            [item[()].ravel() for item in items if isinstance(item, h5py.Dataset)]
        )


@functools.cache
def one_process(scratch):
    """The folder of a run on one device, made once, to compare the others with."""
    folder = scratch / "one-process"
    folder.mkdir()
    write_tiny(folder)
    done = python(ROOT / "slurm/multi_gpu.py", *TINY, "--replicas", "1", "--out", "run", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "run"


def warn_and_finish(cluster, folder, name):
    """Submits slurm/NAME.sbatch, sends Slurm's warning as training begins, and waits."""
    job_id = submit(cluster, folder, f"slurm/{name}.sbatch", *TINY)
    log = folder / f"{name.replace('_', '-')}-{job_id}.out"
    wait_until(lambda: log.exists() and "Replicas: " in log.read_text(), "the program")
    cluster.run("scancel", "--batch", "--signal=USR1", job_id)
    return finish(cluster, folder, job_id)


def assert_requeued_once(log):
    said = ["Saved after", "Requeueing: restart 1", "Resuming after", "Summary"]
    assert [words for words in sorted(said, key=log.find) if log.count(words) == 1] == said, log


def assert_same_training(run, reference):
    np.testing.assert_allclose(weights(run), weights(reference), atol=1e-5, rtol=0, equal_nan=False)
    ours, theirs = result(run), result(reference)
    assert (ours["replicas"], theirs["replicas"]) == (2, 1)
    for curve in ("loss", "val_loss"):
        assert len(ours["history"][curve]) == 3
        np.testing.assert_allclose(ours["history"][curve], theirs["history"][curve], atol=1e-4)
    assert ours["test_accuracy"] > 0.3
    assert ours["history"]["val_accuracy"][-1] > 0.3  # though the file is sorted by class
