"""The options that the programs of slurm/ share, and the GPUs that they are granted."""

import pytest

from tfhpc import hardware
from training import job


@pytest.mark.parametrize(
    ("value", "count"),
    [("", 0), ("-1", 0), ("NoDevFiles", 0), ("0", 1), ("2,3", 2), ("GPU-8f6c,MIG-11d2", 2)],
)
def test_granted_gpus(monkeypatch, value, count):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    monkeypatch.delenv("TFHPC_PRETEND_GPUS", raising=False)
    assert (len(hardware.granted_gpus()), hardware.pretend_gpus()) == (count, 0)
    monkeypatch.setenv("TFHPC_PRETEND_GPUS", "1")
    assert hardware.pretend_gpus() == count


@pytest.mark.parametrize("option", ["--epochs=0", "--epochs=2.5", "--seed=-1", "--seed=9999999999"])
def test_bad_numbers_are_refused(option, capsys):
    with pytest.raises(SystemExit):
        job.parser("").parse_args([option])
    assert "needs a whole number" in capsys.readouterr().err
