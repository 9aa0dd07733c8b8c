"""Run the solved notebooks and the project's steps, and write a report that names the hardware."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import slurmfit
from slurmfit import files
from tfhpc import hardware
from tfhpc.errors import UserError
from tfhpc.lesson import project_steps
from tfhpc.paths import ROOT
from training import job


def choose(folder: Path, episodes: list[str]) -> list[Path]:
    """Return the notebooks for names such as 02, 2 or 02-keras, or all of them for no names."""
    notebooks = sorted(folder.glob("*.ipynb"))
    if not notebooks:
        raise UserError(f"There are no notebooks in {folder}.")
    known = {name: path for path in notebooks for name in (path.stem, path.stem.split("-")[0])}
    names = [Path(episode).stem.lower().zfill(2) for episode in episodes]
    if unknown := [name for name in names if name not in known]:
        choices = ", ".join(path.stem for path in notebooks)
        raise UserError(f"There is no episode {unknown[0]!r}. Choose from: {choices}.")
    return sorted({known[name] for name in names}) or notebooks


def step_tests(notebooks: list[Path]) -> list[str]:
    """Return the tests of the project's steps that these notebooks' episodes add."""
    tests = notebooks[0].with_name("test_project_steps.py")
    if not tests.is_file():
        return []
    episodes = [path.stem.split("-")[0] for path in notebooks]
    steps = [step for step in project_steps.STEPS if step in episodes]
    return [f"{tests.name}::test_the_step_trains[step{step}]" for step in steps]


def run_nbval(notebooks: list[Path], report: Path) -> int:
    """Run the notebooks, compare their outputs, and return pytest's exit status."""
    # The stored outputs were made outside any job, so the notebooks are not told of this one.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    if hardware.pretend_gpus():
        env["CUDA_VISIBLE_DEVICES"] = ""
    env["PYTHONDONTWRITEBYTECODE"] = "1"
    folder = notebooks[0].parent
    pytest = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env"]
    pytest += ["--nbval-cell-timeout=600", f"--junitxml={report}", "--color=no"]
    # Jupyter's usual ports are open to the other users of this node.
    pytest += ["-p", "tfhpc.private.kernels"]
    # The lesson may be read-only, and settings in the folders above it are not ours.
    pytest += ["-p", "no:cacheprovider", "-c", os.devnull]
    pytest += [f"--rootdir={folder}", f"--confcutdir={folder}"]
    names = [path.name for path in notebooks] + step_tests(notebooks)
    return subprocess.run([*pytest, *names], cwd=folder, env=env).returncode


def label(report: Path, machine: dict[str, Any]) -> dict[str, int]:
    """Add the device, hardware and versions to the report, and return its counts."""
    tree = ElementTree.parse(report)
    suite = tree.getroot()[0]
    properties = ElementTree.Element("properties")
    facts = {"device": machine["device"], **machine["hardware"], **machine["versions"]}
    facts["driver"] = hardware.driver_gpus()[0]
    for name, value in facts.items():
        ElementTree.SubElement(properties, "property", name=name, value=str(value))
    suite.insert(0, properties)
    with files.replacing(report) as partial:
        tree.write(partial, encoding="utf-8", xml_declaration=True)
    counts = {key: int(suite.attrib[key]) for key in ("tests", "failures", "errors")}
    return {"cells": counts["tests"], "failed": counts["failures"] + counts["errors"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", nargs="*", help="such as 02 or 02-keras (default: all)")
    parser.add_argument("--out", type=Path, help="folder for the report (default: a new one)")
    parser.add_argument("--allow-cpu", action="store_true", help="run even without a GPU")
    parser.add_argument("--solutions", type=Path, help="folder of notebooks (default: the book's)")
    args = parser.parse_args()
    started = time.time()
    notebooks = choose((args.solutions or ROOT / "solutions").resolve(), args.episodes)
    devices = job.devices()  # this lists the GPU without opening it, so the kernels still can
    if not ("GPU" in devices[0] or hardware.pretend_gpus() or args.allow_cpu):
        raise UserError(
            "TensorFlow has no GPU here, so a pass would say nothing about GPUs. Submit this with"
            " sbatch and a GPU request, or add --allow-cpu."
        )
    out = slurmfit.claim(args.out, "regression")
    report = out.resolve() / "junit.xml"
    status = run_nbval(notebooks, report)
    if not report.exists():
        raise UserError("pytest stopped before it wrote a report. Its message is above.")
    counts = label(report, job.describe(devices))
    steps = len(step_tests(notebooks))
    counts = {**counts, "cells": counts["cells"] - steps, "project_steps": steps}
    verdict = "failed" if status else "passed"
    job.finish(out, args, started, devices, verdict=verdict, notebooks=len(notebooks), **counts)
    return 1 if status else 0


if __name__ == "__main__":
    job.run(main)
