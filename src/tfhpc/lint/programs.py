"""What a command runs, once its launcher and wrappers are taken off."""

import re
from dataclasses import dataclass
from pathlib import Path

from tfhpc.lint.shell import Command
from tfhpc.scheduler import options

_CHORES = """
    . : [ activate alias apt apt-get awk basename bc break cat cd chmod clear column conda continue
    cp curl cut date deactivate declare df diff dirname du echo egrep env exit export expr false
    find free getent getopts git grep gunzip gzip head hostname id ifconfig ip jobs kill ldd let
    ln local ls lscpu mail mamba mapfile micromamba mkdir mktemp ml module mv nproc nvcc nvidia-smi
    paste pip pip3 popd printenv printf ps pushd pwd read readarray readlink realpath return rm
    rmdir rocm-smi rsync sacct scancel scontrol scp sed seff seq set setenv shift shopt shuf sinfo
    sleep sort source squeue sstat sudo sync tail tar tee test touch tr trap true type ulimit umask
    uname uniq unset unzip uptime virtualenv wait wc wget whereis which whoami workon zcat zip
    SBATCH jobstats exec
"""
CHORES = frozenset(_CHORES.split())
LAUNCHERS = r"srun|mpirun|mpiexec(\.\w+)?|ibrun|aprun|orterun|mpprun"
THREAD_OPTIONS = r"(?:n|num_)?(?:threads|jobs|cores|cpus?|workers)|n_jobs|runThreadN|nproc"
_PYTHON = r"i?python[\d.]*"
_INTERPRETERS = rf"{_PYTHON}|Rscript|R|julia|matlab|perl|java|octave|papermill|jupyter(-\w+)?"
_TORCH = r"torchrun|accelerate|deepspeed|horovodrun"
_WRAPPERS = r"exec|time|nohup|env|timeout|stdbuf|nice|command|numactl|taskset|unbuffer|xvfb-run"
_RUNNERS = r"(conda|mamba|micromamba|uv|poetry|pixi|pipenv) run|(apptainer|singularity) exec"
_KNOWN = rf"{LAUNCHERS}|{_INTERPRETERS}|{_TORCH}|bash|sh"
_MPI_VALUES = r"-(n|np|N|c|x|H|f|ppn|host|-?(hostfile|machinefile|npernode|map-by|bind-to|np))"
_LARGEST_SOURCE = 300_000


@dataclass(frozen=True)
class Run:
    command: Command
    launcher: str  # srun, mpirun and their like, or ""
    settings: dict[str, str]  # the launcher's options, by sbatch's long names
    wrappers: tuple[str, ...]
    words: list[str]  # the program and its arguments

    @property
    def line(self) -> int:
        return self.command.line

    @property
    def name(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def is_python(self) -> bool:
        return bool(re.fullmatch(_PYTHON, self.name)) or self.name.endswith(".py")

    @property
    def is_interpreted(self) -> bool:
        return self.is_python or bool(re.fullmatch(_INTERPRETERS, self.name))

    @property
    def is_script(self) -> bool:
        return self.name in ("bash", "sh", "source", ".") or self.name.endswith((".sh", ".bash"))

    @property
    def is_chore(self) -> bool:
        """Set-up, house-keeping or a question, as opposed to the job's work."""
        if self.name in ("source", ".") and re.fullmatch(_KNOWN, "".join(self.words[2:3])):
            return False  # a wrapper, as in: source launch.sh python train.py
        asks = self.words[1:] in (["--version"], ["-V"], ["-v"], ["--help"])
        installs = self.words[1:3] in (["-m", "pip"], ["-m", "venv"]) or self.name == "uv"
        return not self.words or self.name in CHORES or asks or installs

    @property
    def spawner(self) -> str:
        """torchrun, accelerate or their like, which start a process for each GPU."""
        if self.is_python and re.search(r"-m torch\.distributed\.(run|launch)", self.arguments):
            return "torchrun"
        return self.name if re.fullmatch(_TORCH, self.name) else ""

    @property
    def arguments(self) -> str:
        return " ".join(self.words[1:])

    def flag(self, names: str) -> str | None:
        """The value after one of the program's options. `names` is a regular expression."""
        found = re.search(rf"(?<!\S)--?(?:{names.replace('_', '[-_]')})[= ]+(\S+)", self.arguments)
        return found[1] if found else None

    @property
    def file(self) -> str:
        """The Python file that it runs, if it names one."""
        return next((word for word in self.words if word.endswith(".py")), "")


def unwrap(command: Command) -> Run:
    words, launcher, wrappers = list(command.words), "", []
    settings: dict[str, str] = {}
    while words:
        name = words[0].rpartition("/")[2]
        if re.fullmatch(LAUNCHERS, name) and not launcher:
            launcher = name
            settings, words = _launcher_options(name, words[1:])
            continue
        if name == "tfhpc" and words[1:2] == ["measure"] and "--" in words:
            words = words[words.index("--") + 1 :]
        elif name in ("bash", "sh") and words[1:2] in (["-c"], ["-lc"]) and len(words) > 2:
            inner = words[2].replace("\\\n", " ").strip()
            if re.search(r"[;&|\n]", inner):
                break
            words = inner.split()
        elif re.fullmatch(_WRAPPERS, name) and words[1:2] != ["-v"]:
            words = _from_program(words[1:], r"-.*|\w+=.*|[\d.,-]+[smhd]?")
        elif re.fullmatch(_RUNNERS, " ".join([name, *words[1:2]])):
            words = _from_program(words[2:], r"-.*|.*\.(sif|simg|img)")
        else:
            break
        wrappers.append(name)
    return Run(command, launcher, settings, tuple(wrappers), words)


def _from_program(words: list[str], skipped: str) -> list[str]:
    """From the first program that we know, or else from the first word that could be one."""
    for index, word in enumerate(words):
        if re.fullmatch(_KNOWN, word.rpartition("/")[2]):
            return words[index:]
        if word.endswith(".sh"):
            return words[index:]
    return next((words[i:] for i, w in enumerate(words) if not re.fullmatch(skipped, w)), [])


def _launcher_options(launcher: str, words: list[str]) -> tuple[dict[str, str], list[str]]:
    settings = {}
    while words and words[0].startswith("-"):
        word, *words = words
        name, equals, value = word.lstrip("-").partition("=")
        if launcher == "srun":
            if not word.startswith("--") and word[1:2] in options.SHORT:
                name, value = options.SHORT[word[1]], word[2:]
            name = options.SYNONYMS.get(name, name)
            takes_value = name in options.WITH_VALUE or name in ("mpi", "cpu-bind", "jobid")
        else:
            takes_value = bool(re.fullmatch(_MPI_VALUES, word))
            name = "ntasks" if name in ("n", "np") else name
            words = words[2:] if name in ("mca", "genv", "env") else words
        if takes_value and not (value or equals) and words:
            value, *words = words
        settings[name] = value
    return settings, words


def source_of(run: Run, folder: Path | None) -> str | None:
    """The text of the Python program, if it can be found from the folder of submission."""
    if folder is None or not run.file:
        return None
    return read_small_file(folder / run.file)


def read_small_file(path: Path) -> str | None:
    """Return the text of a file that a script names, or None if it cannot be read."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_SOURCE:
            return None
        return path.read_text(encoding="utf-8", errors="replace")
    except (OSError, ValueError):
        return None
