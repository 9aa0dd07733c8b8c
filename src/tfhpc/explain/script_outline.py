"""The part of a job script that a request for help may show.

A secret can stand anywhere in a script, so nothing is copied from it as it is. The outline is
built from what is known to be harmless and useful: the request to Slurm, the modules and the
environment, and each program with the names of its options.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from tfhpc.explain.redaction import HIDDEN, PATTERNS, redacted_word
from tfhpc.scheduler import directives, options

_SHEBANG = re.compile(r"#! ?(/usr)?/bin/(env )?(ba|z|k|da|t?c)?sh( -[a-z]{1,4}| --login)?")
# Options of sbatch and srun whose values say only how large a job is, and where it runs.
_RESOURCES = re.compile(
    r"account|array|constraint|(cpus|gpus|mem|ntasks)(-per-\w+)?|exclude|exclusive|gres|mail-type"
    r"|nodelist|nodes|open-mode|partition|qos|reservation|signal|time|time-min|tmp"
)
_RESOURCE_VALUE = re.compile(r"(?!.*\w{21})[\w.:,%@&|*+\[\]-]{0,60}", re.ASCII)
_STEP_SIZE = re.compile(rf"(-[NncG] ?|--({_RESOURCES.pattern})[= ])(gpu:)?\d{{1,4}}[MG]?")
_FILE_OPTIONS = ("output", "error", "chdir")
_SETTINGS = re.compile(
    r"\w{2,12}_NUM_THREADS|CUDA_VISIBLE_DEVICES|KERAS_BACKEND|PYTHON(UNBUFFERED|NOUSERSITE)"
    r"|TF_(CPP_MIN_LOG_LEVEL|FORCE_GPU_ALLOW_GROWTH|USE_LEGACY_KERAS|ENABLE_ONEDNN_OPTS)"
    r"|NCCL_(DEBUG|IB_DISABLE|P2P_DISABLE)|SLURMFIT_TRUSTED_NETWORK"
    r"|PATH|PYTHONPATH|LD_LIBRARY_PATH|CUDA_HOME"
)
_VARIABLE = re.compile(r"\$\{?(@|SLURM_[A-Z_]+|HOME|USER|PWD|SCRATCH|TMPDIR|[A-Z_]*PATH)\b\}?|\$@")
_MODULE_COMMANDS = ("module", "ml")
_MODULE = re.compile(r"-{0,2}[A-Za-z][\w+-]{0,24}(/[\w.+-]{1,40}){0,3}", re.ASCII)
_ACTIVATION = re.compile(r"(conda|mamba|micromamba|source) activate [\w.-]{1,24}", re.ASCII)
_SET_UP = re.compile(r"set|cd|ulimit|wait|nvidia-smi|(conda|mamba|micromamba|source) activate")
# These start another program, so the words after them may name one.
_LAUNCHERS = re.compile(
    r"srun|mpirun|mpiexec|ibrun|torchrun|accelerate|deepspeed|horovodrun|apptainer|singularity"
    r"|exec|run|launch|time|env|nohup|bash|sh|source|\.|uv|conda|tfhpc|measure|launch\.sh"
)
_INTERPRETERS = re.compile(r"python[\d.]{0,5}|Rscript|julia|jupyter|papermill")
_PROGRAM_FILE = re.compile(r"[\w.+-]{1,40}\.(py|ipynb|sh|R|jl)|activate", re.ASCII)
_OPTION = re.compile(r"-[A-Za-z]|--[a-z][a-z_-]{0,30}|--")
_TAKES_A_SECRET = re.compile(r"(?i)-.*(pass|pw|secret|token(?!i)|key|auth|cred)[a-z_-]*")
# Bash runs the commands inside these. Any other text, such as a here-document, is only data.
_HOLDS_COMMANDS = {
    *("program", "list", "pipeline", "redirected_statement", "compound_statement", "subshell"),
    *("if_statement", "elif_clause", "else_clause", "case_statement", "case_item"),
    *("for_statement", "c_style_for_statement", "while_statement", "do_group"),
    *("function_definition", "negated_command", "declaration_command"),
}


@dataclass(frozen=True)
class Outline:
    lines: list[str]  # each begins with its number in the script
    left_out: int  # lines that are not blank, and of which nothing is shown


def outline(script: str, most_lines: int) -> Outline:
    """Return the harmless part of a script, in at most so many lines."""
    script = script.removeprefix("\ufeff").replace("\r\n", "\n")
    root = Parser(Language(tree_sitter_bash.language())).parse(script.encode()).root_node
    lines: list[str] = []
    rows_shown: set[int] = set()
    for node in _statements(root):
        summary = _summary(node)
        if summary and len(lines) < most_lines:
            first_row, last_row = node.start_point[0], node.end_point[0]
            lines.append(f"{first_row + 1}: {summary}")
            rows_shown.update(range(first_row, last_row + 1))
    rows = {row for row, text in enumerate(script.split("\n")) if text.strip()}
    return Outline(lines, len(rows - rows_shown))


def _statements(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _HOLDS_COMMANDS or node.is_error:
            waiting += reversed(node.named_children)
        else:
            yield node


def _summary(node: Node) -> str:
    """Return what may be shown of one statement, which is usually nothing."""
    if node.type == "comment":
        return _comment(_text(node), is_indented=node.start_point[1] > 0)
    if node.type == "variable_assignment":
        is_exported = _text(node.parent).startswith("export ")
        return _assignment(_text(node), "export " if is_exported else "")
    if node.type == "command":
        name = node.child_by_field_name("name")
        words = [name, *node.children_by_field_name("argument")]
        return _command([_text(word).strip("\"'") for word in words])
    return ""


def _comment(text: str, is_indented: bool) -> str:
    if _SHEBANG.fullmatch(text.rstrip()):
        return text.rstrip()
    if not text.startswith("#SBATCH"):
        return ""
    arguments, _ = directives.read_arguments(text.removeprefix("#SBATCH"))
    shown = [_slurm_option(one) for one in arguments if one.name in options.NAMES]
    indent = "  " if is_indented else ""  # which makes Slurm ignore the line
    return f"{indent}#SBATCH {' '.join(shown)}" if shown else ""


def _slurm_option(argument: directives.Argument) -> str:
    name, value = argument.name, argument.value
    if value is None:
        return f"--{name}"
    if name in _FILE_OPTIONS:
        value = _path(value)
    elif name == "export":
        value = value if value in ("ALL", "NONE") else HIDDEN
    elif not (_RESOURCES.fullmatch(name) and _RESOURCE_VALUE.fullmatch(value)):
        value = HIDDEN
    return f"--{name}={value}"


def _assignment(text: str, keyword: str) -> str:
    name, _, value = text.partition("=")
    if not _SETTINGS.fullmatch(name):
        return ""
    paths = [_path(path) for path in value.strip("\"'").split(":")]
    return f"{keyword}{name}={':'.join(paths)}"


def _command(words: list[str]) -> str:
    program = words[0].rpartition("/")[2]
    if program in _MODULE_COMMANDS:
        return " ".join([program, *(w if _MODULE.fullmatch(w) else HIDDEN for w in words[1:])])
    if _ACTIVATION.fullmatch(" ".join(words)):
        return " ".join(words)
    if _SET_UP.fullmatch(words[0]) or _SET_UP.fullmatch(" ".join(words[:2])):
        arguments = [w if re.fullmatch(r"-[a-z]{1,4}", w) else _path(w) for w in words[1:]]
        return " ".join([words[0], *arguments])
    if _is_program(program):
        return re.sub(r"\*\*\*( \*\*\*)+", HIDDEN, " ".join(_program_and_options(words)))
    return ""


def _program_and_options(words: list[str]) -> Iterator[str]:
    """Yield the launchers, the program and the names of options, and *** for almost any value."""
    program = ""  # the last one that was named
    previous = ""
    for word in words:
        name = word.rpartition("/")[2]
        may_start_another = not program or _LAUNCHERS.fullmatch(program)
        is_in_interpreter = _INTERPRETERS.fullmatch(program)
        if _TAKES_A_SECRET.fullmatch(previous):
            yield HIDDEN
        elif (may_start_another and _is_program(name)) or (
            is_in_interpreter and _PROGRAM_FILE.fullmatch(name)
        ):
            program = name
            yield _path(word.removesuffix(name)) + name
        elif is_in_interpreter and previous == "-m" and re.fullmatch(r"[a-z_.]{1,40}", word):
            program = word
            yield word
        else:
            yield _argument(word, previous, is_for_slurm=program == "srun")
        previous = word


def _argument(word: str, previous: str, is_for_slurm: bool) -> str:
    if _OPTION.fullmatch(word) or _VARIABLE.fullmatch(word):
        return word
    has_own_name = word.startswith("-")
    setting = word if has_own_name else f"{previous} {word}"
    if PATTERNS["setting"].fullmatch(setting):
        return word
    if is_for_slurm and _STEP_SIZE.fullmatch(setting):
        return word
    name, equals, _ = word.partition("=")
    return f"{name}={HIDDEN}" if equals and _OPTION.fullmatch(name) else HIDDEN


def _is_program(name: str) -> bool:
    return any(kind.fullmatch(name) for kind in (_LAUNCHERS, _INTERPRETERS, _PROGRAM_FILE))


def _path(path: str) -> str:
    """Return a path with *** for each folder or file whose name is not known to be harmless."""
    if not re.fullmatch(r"[\w./~%${}+,-]*", path, re.ASCII):
        return HIDDEN
    names = []
    for name in path.split("/"):
        plain = re.sub(r"%[A-Za-z]", "", _VARIABLE.sub("", name))  # as in $HOME or %x-%j.out
        names.append(name if redacted_word(plain) == plain else HIDDEN)
    return "/".join(names)


def _text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""
