"""How long an episode's core takes, and that the minutes which it states are no fewer."""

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

WORDS_A_MINUTE, LINES_A_MINUTE, SECONDS_A_PLAYGROUND = 60, 4, 120
_MARKDOWN = MarkdownIt("commonmark").enable("table")


@dataclass
class Load:
    words: int = 0
    lines: int = 0
    seconds: float = 0

    @property
    def minutes(self) -> float:
        return self.words / WORDS_A_MINUTE + self.lines / LINES_A_MINUTE + self.seconds / 60

    def add_code(self, code: str) -> None:
        self.lines += sum(bool(line.strip()) for line in code.splitlines())

    def add_markdown(self, text: str) -> None:
        for token in _MARKDOWN.parse(text):
            if token.type == "fence":
                self.add_code(token.content)
            read = [t.content for t in token.children or [] if t.type in ("text", "code_inline")]
            self.words += len(re.findall(r"\S*\w\S*", " ".join(read)))


def core_load(page: Path) -> dict[str, Load]:
    """What is taught live, as "teaching" and "exercises". The same for every site."""
    site = sites.load()
    plain, cells = Plain(page, site), source.read_cells(page, site)
    run_times = iter(outputs.seconds(page.parents[1] / "solutions" / f"{page.stem}.ipynb"))
    teaching, exercises = Load(), Load()
    current = teaching
    for cell in _core(cells):
        if cell.cell_type == "code":
            seconds = next(run_times, 0)
            if "remove-cell" not in source.tags(cell):
                current.seconds += seconds
                if "hide-input" not in source.tags(cell):
                    current.add_code(solution_code(cell.source))
            continue
        for piece in pieces(cell.source):
            name, text = ("", piece) if isinstance(piece, str) else (piece.name, piece.source)
            if name in ("exercise", "solution-end"):
                current = exercises if name == "exercise" else teaching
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
