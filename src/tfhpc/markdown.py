"""Writing Markdown: tables, and other people's text that must not be read as markup."""

import re
from collections.abc import Sequence

# Each character that can begin markup in CommonMark, MyST or JupyterLab. Inside a word, an
# underscore cannot.
_MARKUP = re.compile(r"[<>&`*\[\]\\|{}$~#]|\b_|_\b")


def as_text(text: str) -> str:
    """Return Markdown that shows exactly this text, in a sentence, a heading or a table."""
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", text)


def table(header: Sequence[str], rows: Sequence[Sequence[object]], numbers: int = 0) -> str:
    """Return a table that reads well in a terminal too.

    The last `numbers` columns are aligned on the right. Each cell is Markdown, written as given.
    """
    from tabulate import tabulate  # here, so that commands which write no table start sooner

    alignment = ["left"] * (len(header) - numbers) + ["right"] * numbers
    cells = [[str(cell) for cell in row] for row in rows]
    if not cells:
        return tabulate([], header, tablefmt="github")
    return tabulate(cells, header, tablefmt="pipe", colalign=alignment, disable_numparse=True)
