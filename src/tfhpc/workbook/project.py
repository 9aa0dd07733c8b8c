"""A project of the learner's own, which runs where tfhpc is not installed."""

import importlib.metadata
import io
import random
import sys
from dataclasses import dataclass, replace
from os.path import lexists
from pathlib import Path

import h5py
import numpy as np
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image, ImageDraw

from tfhpc import sites
from tfhpc.errors import UserError
from tfhpc.files import write
from tfhpc.lesson import copies
from tfhpc.markdown import as_text
from tfhpc.paths import ROOT
from tfhpc.templates import render
from tfhpc.workbook import job_script

_SOURCES = Path(__file__).parent / "templates"


@dataclass(frozen=True)
class Template:
    """What one kind of train.py needs: packages to install, and files or folders of slurm/."""

    packages: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    best: str = "--lowest val_mae"  # how its runs are ranked


@dataclass(frozen=True)
class _Job:
    purpose: str
    nodes: int
    gpus: int  # on each node


TEMPLATES = {
    "arrays": Template(),
    "images": Template(
        packages=("pillow", "pi-heif", "tifffile", "imagecodecs"),
        modules=(
            "pictures/__init__.py",
            "pictures/decoding.py",
            "pictures/depth.py",
            "pictures/folders",
            "pictures/images.py",
            "pictures/tiffs.py",
        ),
        best="--highest val_accuracy",
    ),
}
_JOBS = {
    "train": _Job("Train on one GPU.", 1, 1),
    "multi_gpu": _Job("Train on several GPUs of one node. One task drives them all.", 1, 2),
    "multi_node": _Job("Train on several nodes. One task on each drives that node's GPUs.", 2, 2),
    "sweep": _Job("Train once for each unfinished row of sweep.csv, sharing out the rows.", 1, 1),
    "search": _Job("Search for the best settings within search.csv. The tasks share it.", 1, 1),
    "predict": _Job("Predict with the model of a finished run, on one GPU.", 1, 1),
}
_SWEEP = """-m slurmfit.sweep run --program train.py \\
    --task "${SLURM_ARRAY_TASK_ID:-1}" --of "${SLURM_ARRAY_TASK_MAX:-1}\""""
_SEARCH = """-m slurmfit.sweep search --program train.py BEST \\
    --task "${SLURM_ARRAY_TASK_ID:-1}\""""
_SPACE = """\
name,kind,low,high,choices
learning_rate,log-float,0.0001,0.1,
width,log-int,8,128,
batch_size,choice,,,32 64 128
"""
_TABLE = """\
name,learning_rate,width
slow,0.0001,16
medium,0.003,16
wide,0.003,64
fast,0.1,16
"""
_FOLDS = "name,fold\n" + "".join(f"fold-{fold},{fold}\n" for fold in range(5))


def material(title: str, site: sites.Site, template: str) -> copies.Files:
    """Return every file of a new project, by its path in the project."""
    needs = TEMPLATES[template]
    texts = {
        "README.md": _readme(title, site, template),
        "environment.sh": _environment(site.job(gpus=1)),
        "sweep.csv": _TABLE,
        "search.csv": _SPACE,
        "requirements.txt": _pins("tensorflow", "optuna", *needs.packages),
        ".gitignore": ".venv\n__pycache__/\nruns/\n*.out\n.slurmfit-*\n",
    }
    for name in _JOBS:
        texts[f"{name}.sbatch"] = _job_script(name, site, needs)

    files = {name: text.encode() for name, text in texts.items()}
    files["train.py"] = (_SOURCES / f"{template}.py").read_bytes()
    files["predict.py"] = (_SOURCES / f"{template}_predict.py").read_bytes()
    files["requirements-cuda.txt"] = (ROOT / "requirements/cuda.txt").read_bytes()
    for name, content in copies.read("slurmfit", *needs.modules, root=ROOT / "slurm").items():
        if name.endswith((".py", ".sh")):
            files[name] = content
    if site.image:
        files |= copies.read("containers/bin/python")
    if template == "images":
        files |= _example_images()
    else:
        files |= {"example.h5": _example_table(), "folds.csv": _FOLDS.encode()}
    return files


def create(folder: Path, files: copies.Files) -> None:
    """Write the project, beside anything else in the folder. A second try finishes the first."""
    present = [name for name in files if lexists(folder / name)]
    clashes = [name for name in present if (folder / name).read_bytes() != files[name]]
    if ".gitignore" in clashes:  # A folder that is a repository already keeps its own.
        clashes.remove(".gitignore")
    if clashes:
        raise UserError(
            f"{folder} already has its own {', '.join(clashes[:5])}, so nothing was written. "
            "Name a new folder, and copy from it what you need."
        )
    for name, content in files.items():
        if name not in present:
            write(folder / name, content)
        if name.startswith("containers/bin/"):
            copies.make_executable(folder / name)


def _readme(title: str, site: sites.Site, template: str) -> str:
    return render(
        _SOURCES / "README.md.in",
        title=as_text(title),
        site=as_text(site.title),
        for_images=template == "images",
        in_container=bool(site.image),
        setup=site.job(gpus=1).setup,
        install=[line.replace("ENVIRONMENT", ".venv") for line in site.install],
    )


def _job_script(name: str, site: sites.Site, needs: Template) -> str:
    kind = _JOBS[name]
    choice = job_script.Choice(
        gpus=kind.gpus,
        nodes=kind.nodes,
        resumes=True,
        cores=4 * kind.gpus,
        memory=8 * kind.gpus,
        minutes=15,
    )
    options = "RUN [--data PATH]" if name == "predict" else "[--epochs N]"
    usage = f"Submit from this folder:  sbatch {name}.sbatch {options} [--out DIR]"
    job = job_script.Job(name=name, heading=(kind.purpose, usage), in_project=True)
    if name == "sweep":
        return job_script.script(site, choice, _SWEEP, replace(job, array="1-4%2"))
    if name == "search":
        command = _SEARCH.replace("BEST", needs.best)
        return job_script.script(site, choice, command, replace(job, array="1-2"))
    program = "predict.py" if name == "predict" else "train.py"
    return job_script.script(site, choice, [program], job)


def _environment(site: sites.Site) -> str:
    container_lines = []
    if site.image:  # The first line checks the folder, which the job scripts do themselves.
        container_lines = sites.setup_lines(replace(site, data="", job_scratch=""))[1:]
    return render(
        _SOURCES / "environment.sh.in",
        container_lines=container_lines,
        setup=site.setup,
        made_with=Path(sys.prefix).resolve() / "bin/python",
    )


def _pins(*wanted: str) -> str:
    """Return the lesson's locked versions of these packages, and of all that they need."""
    needed: set[str] = set()
    unread = list(wanted)
    while unread:
        name = canonicalize_name(unread.pop())
        if name not in needed:
            needed.add(name)
            unread += _needed_by(name)

    lock = (ROOT / "requirements/lock.txt").read_text(encoding="utf-8")
    pins = [line for line in lock.splitlines() if line[:1].isalnum()]
    return "".join(f"{pin}\n" for pin in pins if canonicalize_name(Requirement(pin).name) in needed)


def _needed_by(package: str) -> list[str]:
    try:
        needs = [Requirement(line) for line in importlib.metadata.requires(package) or []]
    except importlib.metadata.PackageNotFoundError:
        return []
    return [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]


def _example_table() -> bytes:
    """Make up a river's flow, from 14 days of rain and 3 facts about the river."""
    chance = np.random.default_rng(0)
    rivers = np.repeat(np.arange(200), 20)
    facts = chance.uniform(size=(200, 3))[rivers]
    rain = chance.exponential(size=(len(rivers), 14))
    fading = 0.7 ** np.arange(14)[::-1]  # Older rain counts for less.
    flow = (rain * fading).sum(axis=1) * facts[:, 0] + facts[:, 1]

    saved = io.BytesIO()
    with h5py.File(saved, "w") as file:
        file["x"] = np.hstack([rain, facts]).astype("float32")
        file["y"] = chance.normal(flow, 0.1).astype("float32")
        file["groups"] = rivers
    return saved.getvalue()


def _example_images() -> copies.Files:
    """Draw shapes of any colour, size and place."""
    chance = random.Random(0)
    files = {}
    for shape, corners in {"triangles": 3, "squares": 4, "circles": 40}.items():
        for number in range(80):
            circle = (chance.randint(20, 28), chance.randint(20, 28), chance.randint(12, 19))
            colour = tuple(chance.randint(100, 255) for _ in "RGB")
            image = Image.new("RGB", (48, 48), "black")
            ImageDraw.Draw(image).regular_polygon(circle, corners, fill=colour)
            saved = io.BytesIO()
            image.save(saved, "PNG")
            files[f"example/{shape}/{number:02}.png"] = saved.getvalue()
    return files
