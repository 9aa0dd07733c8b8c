"""The words after a Python program's name: the options that it takes, and the data they name."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from tfhpc.lint import names
from tfhpc.lint.faults import Fault, error
from tfhpc.lint.machine import options, trees
from tfhpc.lint.machine.options import Declared
from tfhpc.lint.machine.session import Session
from tfhpc.lint.machine.sources import Program, Source
from tfhpc.lint.programs import Run

_OPTION = r"--?[A-Za-z][\w.-]*(=.*)?"
_INPUT = (
    r"(?i)(train(ing)?|val(id(ation)?)?|test)?[-_]?"
    r"(data(set)?|inputs?|images|labels|config|csv|(?=[-_]?(dir|file|path)))"
    r"[-_]?(dir|file|path|folder|root)?"
)
_LOOKS_LIKE_PATH = r"^[/~$.]|/$|\.(csv|tsv|txt|np[yz]|h5|hdf5|nc|json|ya?ml|toml|parquet|pkl|tar)$"
_READERS = (
    r"(np|numpy)\.(load|loadtxt|genfromtxt)|(pd|pandas)\.read_(csv|table|parquet|excel|pickle|hdf)"
    r"|.*\b(load_model|load_weights|\w+_dataset_from_directory)|os\.listdir|torch\.load"
    r"|(xr|xarray)\.open_dataset"
)
_OPENERS = r"open|h5py\.File|gzip\.open"
_FETCHES = r"(?i)download|urlretrieve|get_file|tfds|load_dataset|extractall|subprocess|os\.system"
_WRITES = (
    r"(?i)save|dump|to_(csv|parquet|pickle|hdf)|makedirs|mkdir|Checkpoint|copy|write|'[wax]b?\+?'"
)


def faults(session: Session, run: Run, program: Program, words: list[str]) -> Iterator[Fault]:
    if not program.main:
        return
    words, is_whole = _with_scripts_arguments(session, words)
    declared = options.declared_in(program.main)
    given = _values(words)
    if declared:
        for problem in _refused(declared, words, is_whole):
            yield error(run.line, "program-option", f"{program.main.path.name} {problem}")
    if session.has_worked or "chdir" in program.text:
        return
    reads = dict(_reads(program.main, declared or [], given, words, is_whole))
    for flag, value in given.items():
        is_path = re.search(_LOOKS_LIKE_PATH, value) or _begins_in_a_folder(session, value)
        names_a_path = is_path or re.search("dir|file|path|folder", flag)
        if names_a_path and re.fullmatch(_INPUT, flag.lstrip("-")):
            reads.setdefault(value, "")
    is_fetched = re.search(_FETCHES, program.text)
    for value, place in reads.items():
        if "," in value or "%" in value:  # a list, or a pattern
            continue
        sure = not is_fetched and (place or not _may_make(program, given, value))
        for fault in session.missing(
            run.line, "missing-data", "file or folder", value, run.command.text, sure=sure
        ):
            message = f"{fault.message} {place}" if place else fault.message
            yield Fault(fault.line, fault.rule, fault.level, message, fault.fix)


def _with_scripts_arguments(session: Session, words: list[str]) -> tuple[list[str], bool]:
    """Put the script's own arguments in the place of "$@". Also say whether all are known."""
    found: list[str] = []
    is_whole = True
    for word in words:
        if word in ("$@", "${@}", "$*"):
            found += session.arguments or []
            is_whole &= session.arguments is not None
        else:
            found.append(word)
            is_whole &= not re.match(r"[$`]|.*[*?]", word)
    return found, is_whole


def _values(words: list[str]) -> dict[str, str]:
    """Return the value that follows each option."""
    found = {}
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        flag, equals, value = word.partition("=")
        if re.fullmatch(_OPTION, word) and (equals or not following.startswith("-")):
            found[flag] = value if equals else following
    return found


def _option_for(flag: str, declared: list[Declared]) -> Declared | None:
    """argparse also takes the beginning of a name, and a short option joined to its value."""
    exact = [option for option in declared if flag in option.flags]
    begun = [option for option in declared if any(one.startswith(flag) for one in option.flags)]
    joined = [option for option in declared if flag[:2] in option.flags]
    return next(iter(exact or begun or joined), None)


def _refused(declared: list[Declared], words: list[str], is_whole: bool) -> Iterator[str]:
    """Yield the end of a sentence for each thing that argparse would refuse."""
    words = words[: words.index("--")] if "--" in words else words
    flags = [word.partition("=")[0] for word in words if re.fullmatch(_OPTION, word)]
    used = [_option_for(flag, declared) for flag in flags]
    known = [flag for option in declared for flag in option.flags]
    for flag, option in zip(flags, used, strict=True):
        if not option:
            meant = names.nearest(flag, known)
            listed = ", ".join([one for one in known if one.startswith("--")][:12])
            hint = f"Did you mean {meant}?" if meant else f"Its options include {listed}."
            yield f"has no option {flag}. {hint}"
    for flag, value in _values(words).items():
        option = _option_for(flag, declared)
        if option and flag in option.flags and not re.search(r"[$`*?{\\]", value):
            yield from _refused_value(option, flag, value, declared)
    if is_whole and all(used):
        for option in declared:
            is_needed = option.is_certain and option.settings.get("required") is True
            if is_needed and not any(option is one for one in used):
                yield f"needs the option {option.flags[-1]}."
            if option.is_positional and option.is_certain and option.takes_one_value and not words:
                yield f"needs an argument for {option.flags[0]}."


def _refused_value(
    option: Declared, flag: str, value: str, declared: list[Declared]
) -> Iterator[str]:
    if option.takes_no_value and not any(one.is_positional for one in declared):
        yield f"takes no value after {flag}, and is given {value}."
    kind = option.code.get("type", "str")
    convert = {"int": int, "float": float, "str": str}.get(kind)
    if not option.takes_one_value or not convert:
        return
    try:
        converted = convert(value)
    except ValueError:
        wanted = "a whole number" if kind == "int" else "a number"
        yield f"needs {wanted} for {flag}, and is given {value!r}."
        return
    choices = option.settings.get("choices")
    if isinstance(choices, list | tuple) and converted not in choices:
        yield f"takes one of {', '.join(map(str, choices))} for {flag}, and is given {value}."


def _reads(
    source: Source,
    declared: list[Declared],
    given: dict[str, str],
    words: list[str],
    is_whole: bool,
) -> Iterator[tuple[str, str]]:
    """Yield each path that every run of the program reads, with a sentence that says where."""
    values = _constants(source)
    for option in declared:
        written = [value for flag, value in given.items() if flag in option.flags]
        is_used = any(
            _option_for(word.partition("=")[0], [option]) for word in words if word[:1] == "-"
        )
        if written and option.takes_one_value:
            values[f"args.{option.name}"] = written[-1]
        elif is_whole and not is_used and not option.is_positional:
            with suppress(KeyError):
                values[f"args.{option.name}"] = option.settings["default"]
    positionals = [option for option in declared if option.is_positional]
    if words and not words[0].startswith("-"):
        values["sys.argv[1]"] = words[0]
        if positionals and positionals[0].takes_one_value:
            values[f"args.{positionals[0].name}"] = words[0]
    for node in source.certain:
        if isinstance(node, ast.Call) and node.args and _is_reading(node):
            code = ast.unparse(node.args[0])
            path = trees.text_of(node.args[0]) or values.get(code)
            if isinstance(path, str) and not _is_prepared(source, node, code, path):
                yield path, f"{source.path.name} reads it on line {node.lineno}."


def _constants(source: Source) -> dict[str, object]:
    """Return the names that are given a text at the top of the file, and never another value."""
    nodes = list(ast.walk(source.tree))
    stored = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    stored += [node.arg for node in nodes if isinstance(node, ast.arg)]
    found: dict[str, object] = {}
    for node in source.tree.body:
        if isinstance(node, ast.Assign) and stored.count(ast.unparse(node.targets[0])) == 1:
            found[ast.unparse(node.targets[0])] = trees.text_of(node.value)
    return found


def _is_reading(call: ast.Call) -> bool:
    if re.fullmatch(_OPENERS, trees.called(call)):
        modes = [*call.args[1:2], *(one.value for one in call.keywords if one.arg == "mode")]
        return all(trees.text_of(mode) in ("r", "rb", "rt") for mode in modes)
    return bool(re.fullmatch(_READERS, trees.called(call)))


def _is_prepared(source: Source, reading: ast.Call, code: str, path: str) -> bool:
    """Say whether the program may write the file, or change the path, before it reads it."""
    parts = [part.partition(".")[0] for part in path.split("/")]
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Assign) and "." in code and code in map(ast.unparse, node.targets):
            return True
        if not isinstance(node, ast.Call) or _is_reading(node) or reading in ast.walk(node):
            continue
        if re.search(r"print|add_argument", trees.called(node)):
            continue
        text = ast.unparse(node)
        is_given_the_path = code in text
        may_write_it = re.search(_WRITES, text) and any(part and part in text for part in parts)
        if is_given_the_path or may_write_it:
            return True
    return False


def _begins_in_a_folder(session: Session, value: str) -> bool:
    """Without a folder of its first name, a/b may be a data set on a hub and not a path."""
    top = session.path(value.partition("/")[0])
    return "/" in value and top is not None and not names.is_missing(top)


def _may_make(program: Program, given: dict[str, str], value: str) -> bool:
    """Say whether the program tests for the path, or makes it."""
    for flag in (flag for flag in given if given[flag] == value):
        name = flag.lstrip("-").replace("-", "_")
        lines = re.findall(rf"(?m)^.*\.{re.escape(name)}\b.*", program.text)
        if re.search(r"exists|makedirs|mkdir|save|dump|to_csv|['\"]wb?['\"]", "\n".join(lines)):
            return True
    return False
