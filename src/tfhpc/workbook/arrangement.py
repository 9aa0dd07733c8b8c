"""A workshop's copy has its own notebooks in notebooks/, after a welcome, and the rest in more/."""

import re
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from tfhpc.lesson import welcome
from tfhpc.lesson.notebooks import assemble
from tfhpc.lesson.workshop_file import Workshop

MORE = "more"  # beside notebooks/, since cells read ../slurm
WELCOME = Path("notebooks/00-welcome.ipynb")
_LINK = re.compile(r"\]\((?:\.\./)?((?:reference/)?[\w-]+\.ipynb)")


def arrange(notebooks: dict[Path, NotebookNode], workshop: Workshop) -> dict[Path, NotebookNode]:
    """Return the notebooks by their places in this workshop's copy, with their links mended."""
    taught = {episode.name for episode in workshop.episodes}
    moved = {p.name for p in notebooks if p.parent.name == "notebooks" and p.stem not in taught}
    arranged = {WELCOME: _welcome(workshop, has_more=bool(moved))}
    for path, notebook in notebooks.items():
        place = Path(MORE, path.name) if path.name in moved else path
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _relink(cell.source, place, moved)
        arranged[place] = notebook
    return arranged


def _relink(text: str, place: Path, moved: set[str]) -> str:
    """Mend the links of the notebook at `place` that now lead to the other folder."""

    def follow(link: re.Match[str]) -> str:
        if (link[1] in moved) == (place.parent.name == MORE):
            return link[0]
        folder = MORE if link[1] in moved else "notebooks"
        return f"]({'../' * (len(place.parts) - 1)}{folder}/{link[1]}"

    return _LINK.sub(follow, text)


def _welcome(workshop: Workshop, has_more: bool) -> NotebookNode:
    parts = [
        welcome.heading(workshop),
        welcome.timetables(workshop, "{}.ipynb"),
        welcome.assumed(workshop, f"../{MORE}/{{}}.ipynb"),
    ]
    if has_more:
        parts.append(
            f"The workbook's other episodes are in your copy's `{MORE}/` folder, for later."
        )
    parts.append(welcome.privacy(workshop))
    return assemble([new_markdown_cell(part) for part in parts if part])
