"""Reusing the outputs stored in solutions/, and knowing when they are out of date."""

import json
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from tfhpc import programs


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def restore(notebook: NotebookNode, solution: Path) -> bool:
    """Copy in the solution's outputs, if its code is the same. Prose and tags may differ."""
    if not solution.exists():
        return False
    cells = code_cells(notebook)
    executed = code_cells(nbformat.read(solution, as_version=4))
    if [cell.source for cell in cells] != [cell.source for cell in executed]:
        return False
    for cell, stored in zip(cells, executed, strict=True):
        cell.outputs = stored.outputs
        cell.execution_count = stored.execution_count
    return True


def seconds(solution: Path) -> list[float]:
    """Return how long each code cell took when the solution was executed."""
    return _our_metadata(solution).get("seconds", [])


def stored_inputs(solution: Path) -> dict[str, str]:
    """Return what `inputs` gave when the solution was executed."""
    return _our_metadata(solution).get("inputs", {})


def inputs(notebook: NotebookNode, root: Path) -> dict[str, str]:
    """Return checksums of the lock, and of the programs and records that the code uses."""
    code = "\n".join(cell.source for cell in code_cells(notebook))
    return programs.checksums({root / "requirements/lock.txt", *programs.used_by(code, root)}, root)


def _our_metadata(solution: Path) -> dict[str, Any]:
    if not solution.exists():
        return {}
    return json.loads(solution.read_bytes())["metadata"].get("tfhpc", {})
