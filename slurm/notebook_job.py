"""Run a notebook from top to bottom, and save a copy with its outputs. The original is kept."""

import argparse
import time
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

import slurmfit
from slurmfit import files
from tfhpc import hardware
from tfhpc.errors import UserError
from tfhpc.private.kernels import use_private_sockets
from training import job


def read(path: Path) -> nbformat.NotebookNode:
    """Read a notebook without its old outputs, which could be mistaken for this run's."""
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise UserError(f"{path} is not a Jupyter notebook (.ipynb), or is damaged.") from error
    for cell in cells:
        cell.outputs, cell.execution_count = [], None
    return notebook


def execute(notebook: nbformat.NotebookNode, folder: Path, copy: Path) -> int:
    """Run the cells in `folder`, as Jupyter would, and return how many there were."""
    total = sum(cell.cell_type == "code" and bool(cell.source.strip()) for cell in notebook.cells)
    number = 0

    def announce(cell: nbformat.NotebookNode, **_: Any) -> None:
        nonlocal number
        number += 1
        print(f"Cell {number} of {total}: {cell.source.strip().splitlines()[0][:70]}")

    def save(**_: Any) -> None:  # after every cell, so that a time limit loses only one
        with files.replacing(copy) as partial:
            nbformat.write(notebook, partial)

    use_private_sockets()  # Jupyter's usual ports are open to the other users of this node.
    # With no folders to search, the kernel is this Python, whichever one the notebook names.
    kernels = KernelSpecManager(kernel_dirs=[])
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=kernels)
    client = NotebookClient(
        notebook, km=manager, timeout=None, on_cell_execute=announce, on_cell_executed=save
    )
    try:
        client.execute(cwd=str(folder), cleanup_kc=True)
    except CellExecutionError as error:
        cause = f"{error.ename}: {error.evalue}"
        raise UserError(f"Cell {number} failed with {cause}\nThe traceback is in {copy}") from None
    except DeadKernelError:
        raise UserError(
            f"The kernel died in cell {number}. The usual cause is too little memory: raise"
            f" --mem.\nThe earlier outputs are in {copy}"
        ) from None
    finally:
        save()
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebook", type=Path, nargs="?", default="notebooks/02-keras.ipynb")
    parser.add_argument("--out", type=Path, help="folder for the copy (default: a new one)")
    args = parser.parse_args()
    started = time.time()
    notebook = read(args.notebook)
    if hardware.granted_gpus():
        job.devices()  # stops here if TensorFlow cannot use them
    copy = slurmfit.claim(args.out, "notebook") / args.notebook.name
    if copy.exists():
        raise UserError(f"{copy} exists already. Choose another --out, or delete that file.")
    cells = execute(notebook, args.notebook.parent, copy)
    seconds = time.time() - started
    note = f" ({hardware.NO_REAL_GPU})" if hardware.pretend_gpus() else ""
    print(f"Summary: {cells} of {cells} cells ran in {seconds:.0f} s{note}")
    print(f"Results: {copy}")


if __name__ == "__main__":
    job.run(main)
