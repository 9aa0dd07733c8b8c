"""The Profiler works under `run.fit`, which saves nothing of it."""

from cases import data, regression

import slurmfit
from slurmfit.profiler import Profiler


def test_run_fit_takes_the_profiler(tmp_path, capsys):
    with slurmfit.Run(tmp_path) as run:
        run.fit(regression(), *data(), 4, epochs=2, verbose=0, callbacks=[Profiler()])
    printed = capsys.readouterr().out
    assert "ms per step" in printed and "Note:" not in printed
