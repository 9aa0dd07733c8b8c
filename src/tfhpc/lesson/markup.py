"""Finding fenced blocks and directives in MyST text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from textwrap import indent

from markdown_it import MarkdownIt
from mdit_py_plugins.colon_fence import colon_fence_plugin

_PARSER = MarkdownIt("commonmark", {"html": False}).use(colon_fence_plugin).disable("inline")


class MarkupError(Exception):
    """A fault in a page. `text` is a piece of the faulty line, by which it can be found."""

    def __init__(self, message: str, text: str) -> None:
        super().__init__(message)
        self.text = text


@dataclass(frozen=True)
class Fence:
    """A directive, or with no name an ordinary block of code."""

    name: str
    argument: str
    options: dict[str, str]
    body: str
    source: str


@lru_cache(maxsize=4096)  # a build reads each page for its web page, its notebook and the handout
def pieces(text: str) -> tuple[str | Fence, ...]:
    """Split text into its outermost fences and the prose between them."""
    lines = text.splitlines(keepends=True)
    found: list[str | Fence] = []
    done = 0
    for token in _PARSER.parse(text):
        if token.type in ("fence", "colon_fence") and token.map:
            start, end = token.map
            found.append("".join(lines[done:start]))
            found.append(_fence(token.info.strip(), token.content, "".join(lines[start:end])))
            done = end
    found.append("".join(lines[done:]))
    return tuple(found)


def directives(text: str) -> Iterator[Fence]:
    """Yield every directive, nested ones too."""
    for piece in pieces(text):
        if isinstance(piece, Fence) and piece.name:
            yield piece
            if piece.name != "code-cell":
                yield from directives(piece.body)


def rewrite(text: str, directive: Callable[[Fence], str], prose: Callable[[str], str] = str) -> str:
    """Replace each outermost directive and each stretch of prose. Code is left as it is."""

    def one(piece: str | Fence) -> str:
        if isinstance(piece, str):
            return prose(piece)
        if not piece.name:
            return piece.source
        margin = piece.source[: len(piece.source) - len(piece.source.lstrip(" "))]
        return indent(directive(piece).strip("\n") + "\n", margin)

    return "".join(map(one, pieces(text)))


def code_block(code: str, language: str) -> str:
    """Fence some code, with more backticks than any run of them inside it."""
    longest_run = max(map(len, re.findall("`+", code)), default=0)
    ticks = "`" * max(3, longest_run + 1)
    return f"{ticks}{language}\n{code.rstrip()}\n{ticks}"


def _fence(info: str, content: str, source: str) -> Fence:
    named = re.fullmatch(r"\{([^}]*)\}\s*(.*)", info)
    if not named:
        return Fence("", info, {}, content, source)
    options = {}
    while option := re.match(r":([\w-]+):(.*(?:\n +\S.*)*)\n?", content):
        options[option[1]] = re.sub(r"\n +", " ", option[2]).strip()
        content = content[option.end() :]
    return Fence(named[1], named[2], options, content.strip("\n"), source)
