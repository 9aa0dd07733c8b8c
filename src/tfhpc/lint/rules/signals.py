"""Warnings of the time limit that cannot reach the program."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, error
from tfhpc.lint.job import Job
from tfhpc.lint.shell import Command
from tfhpc.scheduler.values import minutes_of, signal_name, warning_signal


def _traps(job: Job, signal: str) -> list[Command]:
    traps = job.script.named("trap")
    return [trap for trap in traps if signal in map(signal_name, trap.words[2:])]


def delivery(job: Job) -> Iterator[Fault]:
    option = job.asked.find("signal")
    warning = warning_signal(option.value) if option else None
    if not option or not warning or not job.work:
        return
    to_shell, signal, seconds = warning
    traps, run = _traps(job, signal), job.work[-1]
    limit = minutes_of(job.asked.get("time"))
    if limit and seconds >= limit * 60:
        message = f"A warning {seconds} s before the limit comes as soon as the job has started."
        yield advice(option.line, "signal", message)
    if not to_shell:
        fix = job.rewritten(option, "signal", f"B:{signal}@{seconds}")
        if traps:
            message = f"Without B: the signal skips the script and its trap (line {traps[0].line})."
            stepless = not job.mentions(r"\bsrun\b") and not job.hands_over
            yield error(option.line, "signal", message, fix, sure=stepless or signal != "TERM")
        elif not job.mentions(r"\b(srun|mpirun|mpiexec)\b") and not job.hands_over:
            message = f"Only what srun has started gets {signal}, so this program never does."
            if "exec" in run.wrappers:
                yield error(option.line, "signal", message, fix)
            else:
                yield error(run.line, "signal", message, f"srun {run.command.one_line}")
    elif any("exec" in run.wrappers or run.name in ("source", ".") for run in job.work):
        return
    elif not traps:
        message = f"B: sends {signal} to this script, which has no trap and dies of it."
        elsewhere = any("activate" not in c.text for c in job.script.named("source", "."))
        fix = f"exec {run.command.one_line}"
        if not (elsewhere and job.hands_over):  # or else what it sources may set the trap
            yield error(run.line, "signal", message, fix)
    elif not any(run.command.background for run in job.runs):
        message = f"Bash runs the trap (line {traps[0].line}) only when this has ended: too late."
        fix = f"{run.command.one_line} & wait; wait"
        yield error(run.line, "signal", message, fix, sure=not run.command.repeated)
    else:
        yield from _forwarding(job, traps[0])


def _forwarding(job: Job, trap: Command) -> Iterator[Fault]:
    action = trap.words[1] + job.script.functions.get(trap.words[1].partition(" ")[0], "")
    waits = job.script.named("wait")
    if (
        re.search(r"\bkill\b", action)
        and not re.search(r"\b(wait|sleep)\b", action)
        and len(waits) == 1
        and not waits[0].repeated
    ):
        message = "The signal ends this wait, and the job ends before the program has saved."
        yield error(waits[0].line, "signal", message, f"{waits[0].text}; {waits[0].text}")


def never_sent(job: Job) -> Iterator[Fault]:
    if job.asked.options and "--signal" not in job.text:
        for trap in _traps(job, "USR1"):
            message = "Slurm sends no USR1 unless the job asks for it."
            yield advice(trap.line, "signal", message, "#SBATCH --signal=B:USR1@120")
    refusal = job.asked.find("no-requeue", "requeue")
    if refusal and refusal.name == "no-requeue" and job.mentions(r"\bscontrol +requeue"):
        message = "With --no-requeue, Slurm refuses the script's own scontrol requeue."
        yield error(refusal.line, "conflict", message, job.rewritten(refusal, "requeue", ""))


RULES = [delivery, never_sent]
