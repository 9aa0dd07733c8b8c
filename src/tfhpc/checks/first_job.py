"""Episode 03."""

import math
import re
from collections.abc import Callable

from tfhpc import scheduler
from tfhpc.checks import NotYet, attempted, require
from tfhpc.lint import Fault, lint
from tfhpc.scheduler.request import gpu_option

_REFUSED = ("directive-syntax", "unknown-option", "bad-value", "conflict", "placeholder")
_FATAL = ("first-line", "file-format", "not-expanded")


def _not_yet(fault: Fault) -> NotYet:
    example = f" For example: {fault.fix}" if fault.fix else ""
    return NotYet(f"look at line {fault.line}. {fault.message}{example}")


def _require_that_sbatch_reads_it(faults: list[Fault]) -> None:
    for fault in faults:
        if fault.rule in _FATAL and fault.level == "error":
            raise _not_yet(fault)
    for fault in faults:
        if fault.rule in _REFUSED:
            raise _not_yet(fault)


def _require_a_plain_count(script: str) -> None:
    """A linter must allow for any cluster's types of GPU, but "one" and "1G" are not among them."""
    option = gpu_option(scheduler.read_directives(script))
    for item in option.value.split(",") if option else []:
        last = item.rpartition(":")[2]
        require(
            re.fullmatch(r"\d*|gpu|[A-Za-z]+\d[\w.-]*", last),
            f"sbatch would not read {last!r} as one GPU. End the request with a plain 1.",
        )


def check_mend_script(script: str) -> None:
    require(script.startswith("#!"), "a job script must begin with its #!/bin/bash line.")
    faults = lint(script)
    _require_that_sbatch_reads_it(faults)
    asked = scheduler.read_request(script)
    gpus = asked.gpus_per_node * asked.nodes
    where = ""
    if any(fault.rule == "ignored-directive" for fault in faults):
        where = " Slurm reads only lines that start with #SBATCH, above the first command."
    require(asked.megabytes, f"Slurm finds no amount of memory.{where}")
    require(asked.minutes, f"Slurm finds no time limit.{where}")
    memory = f"this asks for {asked.megabytes:.0f} MB of memory"
    require(asked.megabytes >= 16_000, f"{memory}. Look at the unit, which goes as in --mem=8G.")
    # The episode advises a margin, so up to half as much again is right too.
    require(asked.megabytes <= 24 * 1024, f"{memory}, which is far more than 16 GB.")
    time = f"this asks for {asked.minutes} minutes"
    require(asked.minutes >= 360, f"{time}, not six hours. Write hours:minutes:seconds.")
    require(asked.minutes <= 540, f"{time}, which is far more than six hours.")
    require(gpus, f"this job gets no GPU.{where}")
    _require_a_plain_count(script)
    require(gpus == 1, f"this asks for {gpus} GPUs, and the program uses one.")
    commands, program, _ = re.sub(r"#.*", "", script).partition("train.py")
    require(program, "the script no longer runs train.py.")
    require(".venv" in commands, "keep the export line above python: it selects the environment.")


def check_gpu_gain(speed_up: Callable[[float, float, float], float]) -> None:
    for fixed, arithmetic, factor in [(30, 90, 10), (20, 10, 50), (0, 60, 4), (7, 5000, 1)]:
        given = speed_up(fixed, arithmetic, factor)
        attempted(given, hint="return the job's time on the CPU, divided by its time on the GPU.")
        before, after = fixed + arithmetic, fixed + arithmetic / factor
        if math.isclose(given, before / after, rel_tol=0.01):
            continue
        mistakes = {
            factor: "only the arithmetic gets faster. The fixed costs stay as they are.",
            after: "that is the new time in seconds. Divide the old time by it.",
            after / before: "the ratio is upside down: a faster job has a speed-up above 1.",
            arithmetic / after: "the job on the CPU pays the fixed costs too.",
        }
        hint = next((h for wrong, h in mistakes.items() if math.isclose(given, wrong)), None)
        case = f"speed_up({fixed}, {arithmetic}, {factor})"
        wanted = f"It should divide {before:g} s by {after:g} s. Check the brackets too."
        raise NotYet(hint or f"{case} gives {float(given):.3g}. {wanted}")
