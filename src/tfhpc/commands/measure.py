"""tfhpc measure [--out DIR] -- COMMAND"""

import argparse
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from tfhpc.errors import UserError
from tfhpc.measure import Allocation, Sampler, Store, Usage, findings, judge, report
from tfhpc.measure.units import duration
from tfhpc.measure.wrapper import Command, end_like

EXAMPLE = "tfhpc measure -- python train.py"
NOT_FOUND, NOT_EXECUTABLE = 127, 126  # the statuses that a shell gives


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--out DIR] -- COMMAND [ARGUMENT ...]"
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="folder for the samples, summary and plot (default: measure-JOBID)",
    )
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="COMMAND", help="such as: python train.py"
    )


def run(args: argparse.Namespace) -> int:
    words = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not words:
        raise UserError(f"Name a command to measure, as in: {EXAMPLE}")
    if sys.platform != "linux":
        raise UserError("measure reads Linux's /proc. Run it on the cluster.")
    held = Allocation.current()
    store = Store(args.out or _default_folder(held), held, words)
    sampler = Sampler(held, _SaveAndWarn(store), wrapper=True)
    usage = sampler.usage
    if Path(words[0]).name == "srun":
        usage.used_srun = True
        _say(f"tfhpc measure: {findings.NOT_MEASURED}")  # now, and not hours later

    try:
        command = Command(words, sampler.tree.ignored)
    except OSError as error:
        _say(_why_it_cannot_run(words[0], error))
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
    with sampler:
        status = command.wait()

    usage.peak_memory_mib = max(usage.peak_memory_mib, command.peak_memory_mib)
    verdict = judge(usage, held, status)
    store.save(usage, verdict, status)
    _say("", _headline(usage, held, status), report(usage, held, verdict), _where_saved(store))
    return end_like(status)


class _SaveAndWarn:
    """Saves each sample, and says at once when memory runs short.

    A job that runs out of memory may be killed whole, with no chance of a report.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._has_warned = False

    def __call__(self, usage: Usage) -> None:
        warning = findings.memory_near_the_limit(usage, self._store.held)
        is_news = warning is not None and not self._has_warned
        self._store.on_sample(usage, urgent=is_news)
        if is_news:
            self._has_warned = True
            _say(f"tfhpc measure: {warning}")


def _default_folder(held: Allocation) -> Path:
    """All the jobs of an array share one folder."""
    job_or_array, _, _ = (held.job or "local").partition("_")
    return Path(f"measure-{job_or_array}")


def _why_it_cannot_run(program: str, error: OSError) -> str:
    # The word may be TOKEN=..., or a whole command in quotes, so only its start is shown.
    name = re.split(r"[^\w./+-]", program)[0]
    advice = f"Give a program and its arguments, as in: {EXAMPLE}"
    if program in ("source", "."):
        advice = f"Put measure after the script, as in: source slurmfit/launch.sh {EXAMPLE}"
    elif program.startswith(f"{name}="):
        advice = f"Set the variable before measure, as in: {name}=... {EXAMPLE}"
    shown = name if name == program else f"{name}..."
    return f"tfhpc: cannot run {shown!r}: {error.strerror}. {advice}"


def _headline(usage: Usage, held: Allocation, status: int) -> str:
    who = "the command" if held.task is None else f"task {held.task}"
    how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    return f"tfhpc measure: {who} {how} after {duration(usage.seconds)}"


def _where_saved(store: Store) -> str:
    if store.error:
        return f"Not saved in {store.folder}: {store.error.strerror}"
    return f"Plot: {store.path('.svg')}"


def _say(*lines: str) -> None:
    """Write all at once, so that tasks' reports do not mix. A full log must not be an error."""
    with suppress(OSError):
        os.write(2, os.fsencode("\n".join([*lines, ""])))
