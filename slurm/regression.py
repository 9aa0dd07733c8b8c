"""Run the solved notebooks, the project's steps and the GPU tests, and write one report."""

import argparse
import os
import subprocess
import sys
import tempfile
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
from tfhpc.record import node_report
from training import job

# What these print on a real GPU goes into the report, under these names.
COMMANDS = {
    "doctor": "tfhpc doctor",
    "train": "tfhpc measure -- python slurm/train.py --epochs 2",
}
COMMANDS_FOR_SEVERAL_GPUS = {
    "multi-gpu": "python slurm/multi_gpu.py --epochs 2",
    "scaling": "python slurm/scaling.py",
}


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
    if not notebooks:
        return []
    tests = notebooks[0].with_name("test_project_steps.py")
    if not tests.is_file():
        return []
    episodes = [path.stem.split("-")[0] for path in notebooks]
    steps = [step for step in project_steps.STEPS if step in episodes]
    return [f"{tests.name}::test_the_step_trains[step{step}]" for step in steps]


def run_nbval(
    notebooks: list[Path], report: Path, gpu_tests: Path | None = None, has_gpu: bool = False
) -> int:
    """Run the notebooks and any tests, compare the outputs, and return pytest's exit status."""
    # The stored outputs were made outside any job, so the notebooks are not told of this one.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    if hardware.pretend_gpus():
        env["CUDA_VISIBLE_DEVICES"] = ""
    env["PYTHONDONTWRITEBYTECODE"] = "1"
    folder = (gpu_tests or notebooks[0]).parent
    pytest = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env"]
    pytest += ["--nbval-cell-timeout=600", f"--junitxml={report}", "--color=no"]
    # Jupyter's usual ports are open to the other users of this node.
    pytest += ["-p", "tfhpc.private.kernels"]
    # The lesson may be read-only, and settings in the folders above it are not ours.
    pytest += ["-p", "no:cacheprovider", "-c", os.devnull]
    pytest += [f"--rootdir={folder}", f"--confcutdir={folder}"]
    names = [path.name for path in notebooks] + step_tests(notebooks)
    if gpu_tests:
        names.insert(0, gpu_tests.name)
        # Each of these tests has one form for GPUs, and one for logical CPU devices.
        pytest += ["-k", "not logical"] if has_gpu else ["-m", "not gpu"]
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


def transcripts(
    devices: int, has_gpu: bool, folder: Path
) -> tuple[dict[str, str], dict[str, bool]]:
    """Return each command's transcript by its file's name, and whether each command succeeded."""
    (folder / "slurm").symlink_to(Path(__file__).resolve().parent)
    commands = COMMANDS | (COMMANDS_FOR_SEVERAL_GPUS if devices > 1 else {})
    texts, outcomes = {}, {}
    for name, command in commands.items():
        print(f"Recording: {command}")
        text, outcomes[command] = node_report.transcribe(command, folder)
        texts[f"transcripts/{name}.txt"] = f"{node_report.heading(has_gpu)}\n{text}"
    return texts, outcomes


def count_cases(report: Path, prefix: str) -> int:
    cases = ElementTree.parse(report).iter("testcase")
    return sum(case.get("classname", "").startswith(prefix) for case in cases)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", nargs="*", help="such as 02, 02-keras or gpu (default: all)")
    parser.add_argument("--out", type=Path, help="folder for the report (default: a new one)")
    parser.add_argument("--allow-cpu", action="store_true", help="run even without a GPU")
    parser.add_argument("--solutions", type=Path, help="folder of notebooks (default: the book's)")
    args = parser.parse_args()
    started = time.time()
    solutions = (args.solutions or ROOT / "solutions").resolve()
    episodes = [name for name in args.episodes if name != "gpu"]
    notebooks = choose(solutions, episodes) if episodes or not args.episodes else []
    gpu_tests = None
    if "gpu" in args.episodes or not (episodes or args.solutions):
        gpu_tests = solutions / "test_gpu.py"
    devices = job.devices()  # this lists the GPU without opening it, so the kernels still can
    has_gpu = "GPU" in devices[0]
    if not (has_gpu or hardware.pretend_gpus() or args.allow_cpu):
        raise UserError(
            "TensorFlow has no GPU here, so a pass would say nothing about GPUs. Submit this with"
            " sbatch and a GPU request, or add --allow-cpu."
        )
    out = slurmfit.claim(args.out, "regression")
    report = out.resolve() / "junit.xml"
    status = run_nbval(notebooks, report, gpu_tests, has_gpu)
    if not report.exists():
        raise UserError("pytest stopped before it wrote a report. Its message is above.")
    counts = label(report, job.describe(devices))
    counts["project_steps"] = len(step_tests(notebooks))
    counts["gpu_tests"] = count_cases(report, "test_gpu")
    counts["cells"] -= counts["project_steps"] + counts["gpu_tests"]

    with tempfile.TemporaryDirectory(dir=out) as name:
        scratch = Path(name).resolve()
        texts, outcomes = transcripts(len(devices), has_gpu, scratch) if gpu_tests else ({}, {})
    counts["failed"] += list(outcomes.values()).count(False)
    verdict = "failed" if status or counts["failed"] else "passed"
    summary = node_report.summary(report, outcomes, has_gpu)
    texts["summary.txt"] = f"{summary}verdict: {verdict}\n"
    texts["junit.xml"] = report.read_text(encoding="utf-8")
    with files.replacing(out / "report.zip") as partial:
        node_report.pack(partial, texts, [scratch, Path.cwd()])

    print(summary)
    job.finish(out, args, started, devices, verdict=verdict, notebooks=len(notebooks), **counts)
    print(f"The report to send back is {out / 'report.zip'}. Read it before you send it.")
    return 0 if verdict == "passed" else 1


if __name__ == "__main__":
    job.run(main)
