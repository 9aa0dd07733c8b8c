"""How long an episode's core takes, and that the minutes which it states are no fewer."""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from nbformat import NotebookNode

from tfhpc import lesson, sites
from tfhpc.book import outputs
from tfhpc.errors import UserError
from tfhpc.lesson import source
from tfhpc.lesson.exercises import solution_code
from tfhpc.lesson.markup import pieces
from tfhpc.lesson.plain import Plain
from tfhpc.markdown import table

WORDS_A_MINUTE = 60
LINES_A_MINUTE = 4
SECONDS_A_PLAYGROUND = 120
_MODELLING = re.compile(r"\b(keras|tf|layers|slurmfit|subprocess)\.|\.(fit|predict|evaluate)\(")
_MARKDOWN = MarkdownIt("commonmark").enable("table")


@dataclass
class Load:
    """What a class has to read, and to wait for."""

    words: int = 0
    lines: int = 0
    seconds: float = 0

    @property
    def minutes(self) -> float:
        return self.words / WORDS_A_MINUTE + self.lines / LINES_A_MINUTE + self.seconds / 60

    def add_code(self, code: str) -> None:
        self.lines += sum(bool(line.strip()) for line in code.splitlines())

    def add_cell(self, cell: NotebookNode, seconds: float) -> None:
        if "remove-cell" in source.tags(cell):
            return
        self.seconds += seconds
        if not ("hide-input" in source.tags(cell) and may_be_folded(cell.source)):
            self.add_code(solution_code(cell.source))

    def add_markdown(self, text: str) -> None:
        for token in _MARKDOWN.parse(text):
            if token.type == "fence":
                self.add_code(token.content)
            parts = token.children or []
            texts = [part.content for part in parts if part.type in ("text", "code_inline")]
            self.words += len(re.findall(r"\S*\w\S*", " ".join(texts)))


def may_be_folded(code: str) -> bool:
    """Tell whether a cell only imports, or only plots. All other code is taught, and counted."""
    try:
        statements = ast.parse(code).body
    except SyntaxError:  # It has a line for IPython, such as %time.
        return False
    imports = [line for line in statements if isinstance(line, ast.Import | ast.ImportFrom)]
    if len(imports) == len(statements):
        return True
    return "plt." in code and not _MODELLING.search(code)


def core_cells(page: Path) -> list[NotebookNode]:
    """Return the cells above "Going further"."""
    return list(_core(source.read_cells(page, sites.load())))


def core_load(page: Path) -> dict[str, Load]:
    """Count what is taught live, as "teaching" and "exercises". It is the same for every site."""
    site = sites.load()
    plain = Plain(page, site)
    run_times = iter(outputs.seconds(page.parents[1] / "solutions" / f"{page.stem}.ipynb"))
    teaching, exercises = Load(), Load()
    current = teaching
    for cell in core_cells(page):
        if cell.cell_type == "code":
            current.add_cell(cell, seconds=next(run_times, 0))
            continue
        for piece in pieces(cell.source):
            name, text = ("", piece) if isinstance(piece, str) else (piece.name, piece.source)
            if name == "exercise":
                current = exercises
            elif name == "solution-end":
                current = teaching
            if name == "playground":
                current.seconds += SECONDS_A_PLAYGROUND
            else:
                with source.located(page):
                    current.add_markdown(plain(text))
    return {"teaching": teaching, "exercises": exercises}


def report(episodes: list[lesson.Episode]) -> str:
    rows = []
    for episode in episodes:
        for part, load in core_load(episode.path).items():
            measured = [load.words, load.lines, f"{load.seconds:.0f}", f"{load.minutes:.1f}"]
            rows.append([episode.name, part, *measured, getattr(episode, part)])
    header = ["Episode", "Part", "Words", "Lines", "Seconds", "Minutes", "Stated"]
    return table(header, rows, numbers=5)


def refuse_too_few(episode: lesson.Episode) -> None:
    for part, load in core_load(episode.path).items():
        if (stated := getattr(episode, part)) < load.minutes:
            raise UserError(
                f"{episode.path.name} states {stated} minutes of {part}, and its core needs"
                f" {math.ceil(load.minutes)}: {load.words} words, {load.lines} lines of code and"
                f" {load.seconds:.0f} s of running. State more, or move something below"
                f' "## {source.FURTHER}".'
            )


def _core(cells: list[NotebookNode]) -> Iterator[NotebookNode]:
    for cell in cells:
        if cell.cell_type == "markdown":
            core, heading, _ = f"\n{cell.source}\n".partition(f"\n## {source.FURTHER}\n")
            if heading:
                yield NotebookNode(cell_type="markdown", source=core)
                return
        yield cell
