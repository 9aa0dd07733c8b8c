"""Reads a Python program and the user's own modules beside it, for what would stop it."""

import ast
import os
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pyflakes import checker, messages

from tfhpc.lint import names
from tfhpc.lint.machine import trees
from tfhpc.lint.machine.interpreter import Python, modules_in
from tfhpc.lint.programs import read_small_file

_MOST_FILES = 12  # so that a large project does not make lint slow
_MOST_FINDINGS = 8
# Forms that a newer Python than ours may accept.
_NEWER_SYNTAX = r"""\b[ft]r?["']|^\s*(type|lazy) \w|(def|class) \w+\[|except\*|except \w+,"""
_MAKES_NAMES = r"\b(exec|globals|locals|vars)\(\)?|builtins|import \*|__getattr__"
_CHANGES_IMPORTS = (
    r"sys\.(path|modules|meta_path)|addsitedir|pip.{1,6}install|rootutils|pyrootutils"
)


@dataclass(frozen=True)
class Finding:
    rule: str
    message: str
    sure: bool = True


@dataclass
class Source:
    path: Path
    text: str
    tree: ast.Module
    certain: list[ast.AST]  # the nodes that every run reaches


class Program:
    """The file that is run, and those beside it that it always imports."""

    def __init__(self, path: Path, python: Python | None, folder: Path | None) -> None:
        self.beside = Path(os.path.realpath(path)).parent
        self.python = python
        self.folder = folder
        self.sources: list[Source] = []
        self.unreadable: list[Finding] = []
        waiting, seen = [path], {path}
        while waiting and len(self.sources) < _MOST_FILES:
            source = self._read(waiting.pop(0), is_main=len(seen) == 1)
            if source:
                self.sources.append(source)
                new = [one for one in self._own_imports(source) if one not in seen]
                waiting += dict.fromkeys(new)
                seen |= set(new)
        self.main = self.sources[0] if self.sources else None
        self.text = "\n".join(source.text for source in self.sources)

    def findings(self) -> list[Finding]:
        found = list(self.unreadable)
        for source in self.sources:
            found += self._missing_imports(source)
            found += self._undefined_names(source)
        return sorted(found, key=lambda finding: not finding.sure)[:_MOST_FINDINGS]

    def place(self, path: Path, line: int) -> str:
        is_inside = self.folder and path.is_relative_to(self.folder)
        return (
            f"{path.relative_to(self.folder) if self.folder and is_inside else path}, line {line}"
        )

    def _read(self, path: Path, is_main: bool) -> Source | None:
        text = read_small_file(path)
        if text is None or "\0" in text:
            return None
        text = text.removeprefix("\ufeff")
        tree, fault = _parse(text)
        sure = True
        if self.python and self.python.version != sys.version_info[:2]:
            fault = self.python.syntax_fault(text)
            sure = self.python.is_sure or not tree
        elif fault and not (self.python and self.python.is_sure):
            lines = text.split("\n")[max(fault[0] - 1, 0) : fault[0]]
            sure = not re.search(_NEWER_SYNTAX, "".join(lines))
        if fault:
            version = " {}.{}".format(*self.python.version) if self.python and tree else ""
            message = f"Python{version} cannot read {self.place(path, fault[0])}: {fault[1]}"
            ending = "" if message.endswith((".", "?")) else "."
            self.unreadable.append(Finding("python-syntax", message + ending, sure))
        if fault or not tree:
            return None
        return Source(path, text, tree, list(trees.always_run(tree, is_main)))

    def _own_imports(self, source: Source) -> Iterator[Path]:
        for node in source.certain:
            if isinstance(node, ast.Import):
                modules = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
            else:
                continue
            yield from filter(None, map(self._own_file, modules))

    def _own_file(self, module: str) -> Path | None:
        if module in sys.builtin_module_names:
            return None
        stem = self.beside / module.replace(".", "/")
        files = [stem / "__init__.py", stem.with_suffix(".py")]
        return next((file for file in files if os.path.isfile(file)), None)

    def _missing_imports(self, source: Source) -> Iterator[Finding]:
        if re.search(_CHANGES_IMPORTS, self.text):
            return
        for node in source.certain:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from self._missing_package(source, node.lineno, alias.name)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield from self._missing_package(source, node.lineno, node.module)
                yield from self._missing_members(source, node, node.module)

    def _missing_package(self, source: Source, line: int, module: str) -> Iterator[Finding]:
        package = module.partition(".")[0]
        if not self.python or package == "__main__" or self.python.has(package, self.beside):
            return
        message = (
            f"{self.place(source.path, line)}, imports {package}, which is not installed for "
            f"{self.python.program}."
        )
        if meant := names.nearest(package, self.python.modules | modules_in(self.beside)):
            message += f" There is a module called {meant}."
        yield Finding("missing-package", message, self.python.is_sure)

    def _missing_members(
        self, source: Source, node: ast.ImportFrom, module: str
    ) -> Iterator[Finding]:
        file = self._own_file(module)
        text = read_small_file(file) if file and file.name != "__init__.py" else None
        if not file or text is None or re.search(_MAKES_NAMES, text):
            return
        for alias in node.names:
            if alias.name != "*" and not re.search(rf"\b{alias.name}\b", text):
                place = self.place(source.path, node.lineno)
                message = f"{place}, imports {alias.name}, which {file.name} does not define."
                yield Finding("undefined-name", message)

    def _undefined_names(self, source: Source) -> Iterator[Finding]:
        try:
            reports = checker.Checker(source.tree, str(source.path), withDoctest=False).messages
        except RecursionError:
            return
        seen = set()
        for report in sorted(reports, key=lambda report: report.lineno):
            if type(report) is not messages.UndefinedName or report.message_args[0] in seen:
                continue
            name = report.message_args[0]
            seen.add(name)
            if re.search(rf"(?m)^del .*\b{name}\b", source.text):
                continue  # Pyflakes supposes that functions run only after the file has ended
            place = self.place(source.path, report.lineno)
            sure = self._is_reached(source, report.lineno, name)
            sure = sure and not re.search(_MAKES_NAMES, source.text)
            yield Finding("undefined-name", f"{place}, uses {name}, which is not defined.", sure)

    def _is_reached(self, source: Source, line: int, name: str) -> bool:
        """A name does no harm in an annotation, a test of the version or an unused function."""
        for node in ast.walk(source.tree):
            start, end = getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)
            if not start <= line <= end:
                continue
            for field in ("annotation", "returns"):
                annotation = getattr(node, field, None)
                if annotation and name in ast.unparse(annotation):
                    return any(annotation is one for one in source.certain) and not re.search(
                        r"__future__ import.*annotations", source.text
                    )
            if isinstance(node, ast.Try) and line < min([h.lineno for h in node.handlers] or [0]):
                return False
            test = ast.unparse(node.test) if isinstance(node, ast.If) else ""
            if re.search("version|PY2", test) or ("__name__" in test and source is not self.main):
                return False
            is_outermost = node in source.tree.body
            if is_outermost and isinstance(node, (ast.FunctionDef, ast.ClassDef)):
                is_used = len(re.findall(rf"\b{node.name}\b", self.text)) > 1
                if not is_used and not node.decorator_list:
                    return False
        return True


def _parse(text: str) -> tuple[ast.Module | None, tuple[int, str] | None]:
    """Return the syntax tree, or else the line and the words of the fault."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
            compile(tree, "program", "exec", dont_inherit=True)  # finds a misplaced return
    except SyntaxError as fault:
        return None, (fault.lineno or 1, fault.msg)
    except (ValueError, RecursionError, MemoryError):
        return None, None
    return tree, None
