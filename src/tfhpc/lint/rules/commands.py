"""Commands and variables that work in a terminal, and not in a batch job."""

import difflib
import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, error
from tfhpc.lint.job import Job

_VARIABLES = """
    ARRAY_JOB_ID ARRAY_TASK_COUNT ARRAY_TASK_ID ARRAY_TASK_MAX ARRAY_TASK_MIN ARRAY_TASK_STEP
    CLUSTER_NAME CPUS_ON_NODE CPUS_PER_GPU CPUS_PER_TASK GPUS GPUS_ON_NODE GPUS_PER_NODE
    GPUS_PER_SOCKET GPUS_PER_TASK GTIDS JOB_ACCOUNT JOB_CPUS_PER_NODE JOB_END_TIME JOB_GID JOB_GPUS
    JOB_ID JOB_NAME JOB_NODELIST JOB_NUM_NODES JOB_PARTITION JOB_QOS JOB_START_TIME JOB_UID JOB_USER
    JOBID LOCALID MEM_PER_CPU MEM_PER_GPU MEM_PER_NODE NNODES NODEID NODELIST NPROCS NTASKS
    NTASKS_PER_CORE NTASKS_PER_GPU NTASKS_PER_NODE NTASKS_PER_SOCKET PROCID RESTART_COUNT STEP_GPUS
    STEP_ID STEP_NODELIST STEP_NUM_NODES STEP_NUM_TASKS STEP_TASKS_PER_NODE STEPID SUBMIT_DIR
    SUBMIT_HOST TASK_PID TASKS_PER_NODE THREADS_PER_CORE TRES_PER_TASK
"""
_SET_BY_SLURM = _VARIABLES.split()
MISTAKEN = {
    "SLURM_TASK_ID": "SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_ID": "SLURM_ARRAY_TASK_ID",
    "SLURM_ARRAYID": "SLURM_ARRAY_TASK_ID", "PBS_ARRAYID": "SLURM_ARRAY_TASK_ID",
    "PBS_ARRAY_INDEX": "SLURM_ARRAY_TASK_ID", "SGE_TASK_ID": "SLURM_ARRAY_TASK_ID",
    "LSB_JOBINDEX": "SLURM_ARRAY_TASK_ID", "PBS_O_WORKDIR": "SLURM_SUBMIT_DIR",
    "PBS_JOBID": "SLURM_JOB_ID", "NSLOTS": "SLURM_NTASKS", "PBS_NP": "SLURM_NTASKS",
}  # fmt: skip
_CONTAINER_OPTION = r" (--nv(?!\S)|--cleanenv|--no-home|--bind(?=[= ][/$~.])|-B(?= /\S*:/))"
SET_BY_OPTION = {
    "SLURM_CPUS_PER_TASK": ("cpus-per-task", "cpus-per-gpu"),
    "SLURM_NTASKS": ("ntasks", "ntasks-per-node", "ntasks-per-gpu", "nodes"),
    "SLURM_NTASKS_PER_NODE": ("ntasks-per-node",),
    "SLURM_GPUS": ("gpus",),
    "SLURM_GPUS_PER_NODE": ("gpus-per-node",),
}


def _meant(name: str) -> str | None:
    """Return the variable of Slurm's that a name is a slip for, if it is one."""
    if name in MISTAKEN:
        return MISTAKEN[name]
    if sorted(name[:5].upper()) != sorted("SLURM"):  # in any order, so that SLRUM counts
        return None
    if name.removeprefix("SLURM_") in _SET_BY_SLURM:
        return None
    near = difflib.get_close_matches(name[5:].upper().lstrip("_"), _SET_BY_SLURM, 1, 0.88)
    return f"SLURM_{near[0]}" if near else None


def variables(job: Job) -> Iterator[Fault]:
    if not job.is_countable:
        return
    guarded = {use.name for use in job.script.uses if use.guarded}
    strict = job.mentions(r"\bset -\w*u")
    for use in job.script.uses:
        if use.name in guarded or job.script.assigned(use.name):
            continue
        line = job.source_line(use.line)
        matters = strict or not line.startswith(("echo", "printf"))
        needs = SET_BY_OPTION.get(use.name)
        if meant := _meant(use.name):
            message = f"Slurm sets no {use.name}, so it is empty."
            # Centres that came from PBS often keep its variables alive.
            sure = matters and (not use.name.startswith(("PBS", "NSLOTS")) or "ARRAY" in meant)
            yield error(
                use.line, "unset-variable", message, line.replace(use.name, meant), sure=sure
            )
        elif needs and matters and not job.asked.find(*needs):
            message = f"Slurm sets {use.name} only in a job that has --{needs[0]}."
            is_argument = any(use.name in run.command.text for run in job.work)
            fix = f"#SBATCH --{needs[0]}=1"
            yield error(use.line, "unset-variable", message, fix, sure=strict or is_argument)


def braces(job: Job) -> Iterator[Fault]:
    for number, line in enumerate(job.code.split("\n"), 1):
        pattern = r"(?<![$\\])\{\$([A-Za-z_]\w*)\}"
        found = re.search(pattern, line)
        if found and any(use.line == number and use.name == found[1] for use in job.script.uses):
            message = "The braces stay in the value, because the $ belongs before them."
            fix = re.sub(pattern, r"${\1}", line.strip())
            sure = not re.search(r"\b(echo|printf|awk|sed)\b", line)
            yield error(number, "braces", message, fix, sure=sure)


def own_folder(job: Job) -> Iterator[Fault]:
    pattern = r"dirname\b.*(\$\{?0\b|BASH_SOURCE)|\$\{(0|BASH_SOURCE(\[0\])?)%"
    found = re.search(pattern, job.code)
    if found and job.asked.options and not job.mentions("SLURM_SUBMIT_DIR|scontrol show job"):
        line = job.code.count("\n", 0, found.start()) + 1
        message = "Slurm runs a copy of the script from its spool folder, so this is not yours."
        name = re.match(r"(export )?\w+=", job.source_line(line))
        fix = f'{name[0] if name else "cd "}"$SLURM_SUBMIT_DIR"'
        yield error(line, "script-folder", message, fix, sure=not job.script.named("sbatch"))


def background(job: Job) -> Iterator[Fault]:
    if not job.work or job.script.named("wait", "sleep", "tail", "read"):
        return
    run = job.work[-1]
    if run.command.background and not job.mentions(r"\bwait"):
        message = "The job ends when the script does, which kills what is in the background."
        sure = "function_definition" not in run.command.within
        yield error(run.line, "no-wait", f"{message} End the script with wait.", "wait", sure=sure)


def needs_a_terminal(job: Job) -> Iterator[Fault]:
    for run in job.runs:
        if "stdin" in run.command.within or job.asked.find("input"):
            continue
        alone = len(run.words) == 1 and re.fullmatch(r"i?python[\d.]*|bash|R", run.name)
        if re.match(r"(apptainer|singularity) shell", f"{run.name} {run.arguments}"):
            message = "This shell has no keyboard and ends at once. Later lines run outside it."
            fix = run.command.text.replace(" shell", " exec", 1) + " COMMAND"
            yield error(run.line, "interactive", message, fix)
        elif alone and not run.command.captured:
            message = f"With no program and no keyboard, {run.name} does nothing for the job."
            yield error(run.line, "interactive", message, f"{run.name} PROGRAM")
        elif run.name == "salloc" and job.asked.options:
            message = (
                "salloc asks for a second allocation. The #SBATCH lines have made one already."
            )
            yield error(run.line, "interactive", message)


def wrong_interpreter(job: Job) -> Iterator[Fault]:
    for run in job.work:
        file = run.words[1] if len(run.words) > 1 else ""
        if run.name in ("bash", "sh") and file.endswith(".py"):
            fix = f"python {run.arguments}"
        elif run.name.startswith("python") and file.endswith(".ipynb"):
            fix = f"jupyter nbconvert --to notebook --execute {file}"
        elif run.name.startswith("python") and file.endswith(".sh"):
            fix = f"bash {run.arguments}"
        else:
            continue
        yield error(run.line, "wrong-interpreter", f"{run.name} cannot run {file}.", fix)


def nothing_to_run(job: Job) -> Iterator[Fault]:
    if job.is_shell and job.asked.options and not job.code.strip():
        yield advice(job.top, "no-command", "The script asks for an allocation, and runs nothing.")


def pasted(job: Job) -> Iterator[Fault]:
    dash = r"(?<!\S)-?[\u2010-\u2015\u2212]+-?(?=[A-Za-z](\w)?)"
    for run in job.runs:
        unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "", run.command.one_line)
        if run.name not in ("echo", "printf") and re.search(dash, unquoted):
            message = "A dash from a web page or a document does not begin an option. Retype it."
            fix = re.sub(dash, lambda found: "--" if found[1] else "-", run.command.one_line)
            yield error(run.line, "pasted", message, fix)
        elif run.name not in ("echo", "printf") and "\u00a0" in unquoted.strip():
            message = "A no-break space, from a web page, does not separate words. Retype it."
            yield error(run.line, "pasted", message, run.command.one_line.replace("\u00a0", " "))


def broken_lines(job: Job) -> Iterator[Fault]:
    """Find a command that ends before its last line, so that its options run as a command."""
    starts = [(command.line, command.text) for command in job.script.commands]
    # The grammar takes --name=value at the start of a line for an assignment.
    starts += [(setting.line, setting.name) for setting in job.script.assignments]
    for line in sorted({line for line, text in starts if re.match(r"--?[A-Za-z]", text)}):
        number = line - 1
        above = job.lines[number - 1]
        is_continued = above.endswith("\\") and "#" not in above
        if not number or is_continued:
            continue
        if re.search(r"\\[ \t]+(#.*)?$", above):
            message = "Nothing may follow a \\, not even a space. The command ends here."
            fix = re.sub(r"\\[ \t]+(#.*)?$", r"\\", above)
        elif above.strip() and not above.lstrip().startswith("#"):
            message = "This line has no \\ at its end, so the command ends here."
            fix = "" if "#" in above else f"{above.rstrip()} \\"
        else:
            message, fix = "A comment or an empty line ends the command here.", ""
        message += f" The option on line {line} is then run as a command."
        yield error(number, "broken-line", message, fix.strip())


def container_options(job: Job) -> Iterator[Fault]:
    """Find an option of Apptainer's after the image, where it belongs to the program."""
    for command in job.script.commands:
        words = " ".join(command.words)
        found = re.search(r"\b(apptainer|singularity) (exec|run) .*?\.(sif|simg|img)( .*)", words)
        late = found and re.search(_CONTAINER_OPTION, found[4])
        if found and late:
            message = (
                f"After the image, {late[1]} goes to the program and not to {found[1]}. "
                "Put it before the image."
            )
            yield error(command.line, "container-option", message)


RULES = [
    broken_lines,
    container_options,
    variables,
    braces,
    own_folder,
    background,
    needs_a_terminal,
    wrong_interpreter,
    nothing_to_run,
    pasted,
]
