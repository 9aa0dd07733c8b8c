"""Checksums that tell whether a learner has changed a file since it was handed out."""

import hashlib
import json
from pathlib import Path
from typing import Any

import nbformat

from tfhpc.lesson.notebooks import to_text
from tfhpc.workbook.kernel import KERNELSPEC

_NOT_A_NOTEBOOK = (ValueError, TypeError, KeyError, AttributeError)


def of(name: str, content: bytes) -> str:
    """Return the checksum to record for a file.

    For a notebook it covers only what a learner can lose, so that opening the notebook, or folding
    and unfolding it, is not a change.
    """
    if name.endswith(".ipynb"):
        content = _work_in(content)
    return _sha256(content)


def possible(path: Path) -> set[str]:
    """Return every checksum under which this file may have been recorded, in any format."""
    if not path.exists():
        return set()
    content = path.read_bytes()
    found = {of(path.name, content)}
    if path.suffix == ".ipynb":  # Format 1 recorded a notebook whole.
        found.add(_sha256(content))
        found.add(_sha256(_before_opening(content)))
    return found


def _work_in(notebook: bytes) -> bytes:
    try:
        cells = json.loads(notebook)["cells"]
        return json.dumps([_work_in_cell(cell) for cell in cells]).encode()
    except _NOT_A_NOTEBOOK:
        return notebook


def _work_in_cell(cell: dict[str, Any]) -> list[object]:
    source = "".join(cell["source"])
    tags = cell["metadata"].get("tags") or None
    results = [cell.get(key) or None for key in ("execution_count", "outputs", "attachments")]
    return [cell["cell_type"], source, tags, *results]


def _before_opening(content: bytes) -> bytes:
    """Return the notebook without what Jupyter adds when it opens one."""
    try:
        notebook = json.loads(content)
        notebook["metadata"] = {"kernelspec": KERNELSPEC, "language_info": {"name": "python"}}
        for cell in notebook["cells"]:
            metadata = cell["metadata"]
            cell["metadata"] = {
                key: metadata[key] for key in ("jupyter", "tags") if metadata.get(key)
            }
            cell["source"] = "".join(cell["source"])
        return to_text(nbformat.from_dict(notebook)).encode()
    except _NOT_A_NOTEBOOK:
        return content


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
