"""Conda, modules and virtual environments, and installing inside the job."""

import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, error
from tfhpc.lint.job import Job
from tfhpc.lint.shell import Command

_CONDAS = r"(?i)conda|mamba|forge"
_PYTHONS = r"(?i)(cray-|intel-?)?python[\d.]*|\w*(conda|mamba|miniforge)\w*"
_FRAMEWORKS = r"(?i)(py-|python-)?(tensorflow|pytorch|keras)(-gpu)?"


def _activates(command: Command) -> bool:
    words = command.words
    by_source = command.name in ("source", ".") and re.search(
        r"(^|/)activate$", "".join(words[1:2])
    )
    by_conda = re.fullmatch("conda|(micro)?mamba", command.name) and words[1:2] == ["activate"]
    return bool(by_source or by_conda)


def _module_commands(job: Job) -> Iterator[tuple[Command, str, list[str]]]:
    for command in job.script.named("module", "ml"):
        words = [word for word in command.words[1:] if not word.startswith("-")]
        if command.name == "ml" and words[:1] not in (["load"], ["purge"], ["unload"], ["list"]):
            words.insert(0, "load")
        if words:
            yield command, "load" if words[0] == "add" else words[0], words[1:]


def conda(job: Job) -> Iterator[Fault]:
    for command in job.script.named("conda", "mamba", "micromamba"):
        if not _activates(command):
            continue
        before = [other for other in job.script.commands if other.line <= command.line]
        sourced = [c.text for c in before if c.name in ("source", ".", "eval")]
        modules = [c.text for c in before if c.name in ("module", "ml")]
        if any("bashrc" not in text for text in sourced):
            return
        hook = "shell hook --shell bash" if command.name == "micromamba" else "shell.bash hook"
        tool = "micromamba" if command.name == "micromamba" else "conda"
        fix = f'eval "$({tool} {hook})"; {command.text}'
        stays = "the job goes on with the wrong Python"
        if modules or sourced or re.match(r"#!.* -\w*[li]|#!.*--login", job.lines[0]):
            where = "a module" if modules else "your ~/.bashrc"
            message = f"Unless {where} sets conda up in a batch shell, this fails and {stays}."
            if not (job.site and any(re.search(_CONDAS, line) for line in job.site.setup)):
                yield advice(command.line, "conda-hook", message, fix)
        else:
            message = f"A batch shell has not set {command.name} up, so this fails and {stays}."
            unknown = any(run.line < command.line and not run.is_interpreted for run in job.work)
            yield error(command.line, "conda-hook", message, fix, sure=not unknown)
        return


def lost_settings(job: Job) -> Iterator[Fault]:
    for run in job.runs:
        words = run.words[1:] if run.name in ("bash", "sh") else run.words
        if words and words[0].endswith(("bin/activate", "profile.d/conda.sh")):
            message = "Run like this, it changes a new shell and not the job's. Source it."
            yield error(run.line, "activation", message, f"source {words[0]}")
        elif (
            run.launcher
            and (run.name in ("cd", "export", "source", "module") or run.words[1:2] == ["activate"])
            and "bash" not in run.wrappers
        ):
            message = f"{run.launcher} starts a process, which cannot change the job's shell."
            yield error(run.line, "activation", message, " ".join(run.words))
    for setting in job.script.assigned("PATH"):
        if not re.search(r"\$|(^|:)(/usr)?/bin/?(:|$)", setting.value) and not setting.prefix:
            message = "This replaces PATH, so that no other command can be found."
            fix = f'export PATH="{setting.value}:$PATH"'
            yield error(setting.line, "activation", message, fix)
    export = job.asked.find("export")
    if export and "ALL" not in export.value.upper() and "SLURM_EXPORT_ENV" not in job.code:
        steps = [r for r in job.work if r.launcher == "srun" and "export" not in r.settings]
        if steps:
            message = f"srun inherits --export (line {export.line}), and drops what the job set up."
            yield advice(steps[0].line, "activation", message, "export SLURM_EXPORT_ENV=ALL")


def wrong_python(job: Job) -> Iterator[Fault]:
    active = next((c for c in job.script.commands if _activates(c) and not c.conditional), None)
    later = [run for run in job.work if active and run.line > active.line and run.is_python]
    if not active or not later:
        return
    chosen = f"the environment of line {active.line}"
    for run in later:
        if run.words[0].startswith(("/usr/bin/python", "/bin/python")) and not run.wrappers:
            message = f"This is the system's Python, and not {chosen}."
            fix = job.source_line(run.line).replace(run.words[0], "python")
            yield error(run.line, "wrong-python", message, fix)
    for command, action, names in _module_commands(job):
        between = [c for c in job.script.commands if command.line < c.line < later[0].line]
        if not active.line < command.line < later[0].line or any(map(_activates, between)):
            continue
        if action != "load":
            continue
        for name in names:
            is_python = re.fullmatch(_PYTHONS, _family(name))
            if is_python or re.fullmatch(_FRAMEWORKS, _family(name)):
                message = f"{name} puts its own Python ahead of {chosen}. Load modules first."
                fix = f"{command.text}; {active.text}"
                yield error(command.line, "wrong-python", message, fix, sure=is_python)


def _family(module: str) -> str:
    """python for python/3.11, and for apps/python/3.11."""
    parts = [part for part in module.split("/") if not part[:1].isdigit()] or [module]
    return next((part for part in parts if re.search(_CONDAS, part)), parts[-1])


def _brings(module: str) -> dict[str, str]:
    """What a module's name says that it puts on the paths. Two answers for one thing clash."""
    found = {}
    family = _family(module)
    if re.fullmatch(_PYTHONS, family):
        version = re.search(r"\d\.\d+", module)
        is_conda = re.search(_CONDAS, module)
        found["Python"] = family.lower() if is_conda else version[0] if version else "python"
    if cuda := re.search(r"(?i)cuda(?:toolkit|core)?[/_-]?(\d\d?)\.\d", module):
        found["CUDA"] = cuda[1]
    if toolchain := re.search(r"-(?:foss|intel|fosscuda|gompi|gfbf)-(20\d\d[ab])", module):
        found["toolchain"] = toolchain[1]
    if compiler := re.search(r"-GCC(?:core)?-(\d+\.\d+)", module):
        found["compiler"] = compiler[1]
    if mpi := re.fullmatch(r"(?i)(openmpi|mpich|impi|intel-?mpi|mvapich)\d?", family):
        found["MPI"] = mpi[1].lower().replace("intel-", "i").replace("intel", "i")
    return found


def modules(job: Job) -> Iterator[Fault]:
    loaded: dict[str, Command] = {}
    for command, action, names in _module_commands(job):
        since = max((other.line for other in loaded.values()), default=command.line)
        used = any(since < run.line < command.line for run in job.work)
        if action == "purge" and loaded and not used and not command.conditional:
            later = [c for c, verb, _ in _module_commands(job) if verb != "list" and c.line > since]
            message = f"This unloads {', '.join(loaded)} before anything has used it. Purge first."
            fix = f"module purge; module load {' '.join(loaded)}"
            yield error(
                command.line, "module-clash", message, fix, sure=len(later) == 1 and job.work
            )
        if used or action in ("purge", "reset", "restore", "unload", "rm", "swap", "switch"):
            loaded = {}
        if action != "load" or command.conditional:
            continue
        for name in names:
            if clashes := list(_clashes(name, command, loaded)):
                yield next((clash for clash in clashes if clash.level == "error"), clashes[0])
            loaded[name] = command


def _clashes(name: str, command: Command, loaded: dict[str, Command]) -> Iterator[Fault]:
    for other in loaded:
        mine, theirs = _brings(name), _brings(other)
        things = [thing for thing in mine if theirs.get(thing, mine[thing]) != mine[thing]]
        pair = [_family(name), _family(other)]
        framework = any(re.fullmatch(_FRAMEWORKS, family) for family in pair)
        if things or (framework and re.search(_CONDAS, " ".join(pair))):
            thing = things[0] if things else "Python"
            message = f"{other} and {name} each bring their own {thing}, and one hides the other."
            # Lmod swaps two versions of one module, and some centres build on another's Python.
            sure = things and thing != "compiler" and not (pair[0] == pair[1] and thing == "Python")
            rest = [word for word in command.words if word != name]
            fix = " ".join(rest) if len(rest) > 2 else f"# {command.text}"
            yield error(
                command.line,
                "module-clash",
                f"{message} Load one, or two that match.",
                fix,
                sure=sure,
            )


def installing(job: Job) -> Iterator[Fault]:
    for run in job.runs:
        text = " ".join([run.name, *run.words[1:]])
        if re.match(r"(sudo|apt(-get)? install|yum install)\b", text) and not run.wrappers:
            message = "A job has no administrator's rights. Use a module, conda or a container."
            yield error(run.line, "install-in-job", message, sure=not run.command.conditional)
        installs = r"(\S*python\S* -m |uv )?pip[\d.]* install|(conda|mamba) (env )?(install|create)"
        if not re.match(installs, text):
            continue
        user = "--user" in run.words
        fix = text.replace(" --user", "") + "  # once, on the login node, in an environment"
        if "tensorflow-gpu" in run.words and "pip" in text:
            message = "The package tensorflow-gpu is retired, and pip fails on it."
            fix = fix.replace("tensorflow-gpu", "'tensorflow[and-cuda]' 'nvidia-cudnn-cu12<9.11'")
            yield error(run.line, "install-in-job", message, fix, sure="--no-index" not in text)
        elif user and "PYTHONUSERBASE" not in job.code:
            message = (
                "This installs into ~/.local, which then shadows your conda environments. "
                "Many compute nodes also have no network."
            )
            yield error(run.line, "install-in-job", message, fix, sure=job.work)
        elif "--no-index" not in run.words and job.work:
            message = "The job waits while this installs, and many compute nodes have no network."
            yield advice(run.line, "install-in-job", message, fix)


def too_late(job: Job) -> Iterator[Fault]:
    last = job.work[-1] if job.work else None
    if not last or "function_definition" in last.command.within:
        return
    loads = [command for command, action, _ in _module_commands(job) if action == "load"]
    set_up = sorted([*loads, *filter(_activates, job.script.commands)], key=lambda c: c.line)
    if set_up and set_up[0].line > last.line and set_up[-1] is job.script.commands[-1]:
        message = f"This comes after the program (line {last.line}). Move it above."
        yield error(set_up[0].line, "activation", message, set_up[0].text)


RULES = [conda, lost_settings, wrong_python, modules, installing, too_late]
