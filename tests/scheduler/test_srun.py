import pytest

from tfhpc.scheduler import srun


@pytest.mark.parametrize(
    ("call", "options", "command"),
    [
        ("python -u train.py", "", "python -u train.py"),
        ("-n 2 -c4 python -n", "--ntasks=2 --cpus-per-task=4", "python -n"),
        ("-lu -K -K0 ./a", "--label --unbuffered --kill-on-bad-exit=0", "./a"),
        ("--mpi pmix --exact --out x.log ./a", "--mpi=pmix --exact --output=x.log", "./a"),
        ("--exclusive --wait 5 -- -a", "--exclusive --wait=5", "-a"),
        ("--version", "--version", ""),
    ],
)
def test_the_options_are_told_from_the_command(call, options, command):
    found, words = srun.read_call(call.split())
    assert (srun.written(found), words) == (options.split(), command.split())
