"""Job arrays whose tasks do not get their own number, or get one that is out of range."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, error
from tfhpc.lint.job import Job
from tfhpc.scheduler.values import array_ranges

INDEX = "SLURM_ARRAY_TASK_ID"


def unused(job: Job) -> Iterator[Fault]:
    option = job.asked.find("array")
    uses = [use for use in job.script.uses if use.name == INDEX]
    if not option:
        told = re.search(r"sbatch.* (--array|-a)", job.text) or job.script.assigned(INDEX)
        if uses and not told and not any(use.guarded for use in uses):
            message = f"{INDEX} is empty unless you submit with --array."
            yield advice(uses[0].line, "array-index", message, "#SBATCH --array=0-9")
        return
    varies = job.mentions(r"(?i)array|task_?id|SLURM_JOB_?ID|RANDOM") or option.value.endswith("%1")
    if varies or not job.work or job.hands_over or option.value.isdigit():
        return
    reads = [job.program_has(run, "SLURM_") for run in job.work]
    if not any(reads):
        message = f"Every task runs the same command, unless the program reads {INDEX} itself."
        run = job.work[-1]
        fix = f'{run.command.one_line} "${INDEX}"'
        yield error(run.line, "array-index", message, fix, sure=None not in reads)


def not_expanded(job: Job) -> Iterator[Fault]:
    for run in job.work:
        if run.is_python and "-c" not in run.words and "bash" not in run.wrappers:
            for word in run.words[1:]:
                if re.search(rf"\\\$\{{?{INDEX}|^(--[\w-]+=)?[{{%]?{INDEX}\}}?$", word):
                    message = f"The program gets the name {INDEX}, and not the task's number."
                    fix = re.sub(rf"'?\\?\$?\{{?{INDEX}\}}?'?", f'"${INDEX}"', run.command.text)
                    yield error(run.line, "array-index", message, fix)


def out_of_range(job: Job) -> Iterator[Fault]:
    option = job.asked.find("array")
    ranges = array_ranges(option.value) if option else None
    if not option or not ranges:
        return
    first, last = min(r[0] for r in ranges), max(r[-1] for r in ranges)
    if last > 1000:
        message = "Unless your cluster has raised MaxArraySize, sbatch refuses numbers above 1000."
        yield advice(option.line, "array-range", message)
    if job.script.assigned(INDEX):
        return
    index = rf"\$?\{{?{INDEX}\}}?"
    if first == 0 and job.mentions(rf"""sed +(-n +)?["']?{index}["']? ?(p|q;d)|NR ?== ?{index}"""):
        message = "The lines of a file are numbered from 1, so task 0 gets none."
        fix = job.rewritten(option, "array", f"1-{last + 1}")
        yield error(option.line, "array-range", message, fix)
    for name in dict.fromkeys(re.findall(rf"\$\{{(\w+)\[{index}\]", job.code)):
        lists = job.script.assigned(name)
        if len(lists) == 1 and lists[0].items and last >= lists[0].items:
            count = lists[0].items
            message = f"{name} is numbered from 0 to {count - 1}, so task {last} gets nothing."
            fix = job.rewritten(option, "array", f"0-{count - 1}")
            yield error(option.line, "array-range", message, fix)


RULES = [unused, not_expanded, out_of_range]
