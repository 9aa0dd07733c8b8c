"""The research project's finished steps, which are all made from the files in episodes/project/."""

import difflib
from pathlib import Path

from tfhpc import sites, templates
from tfhpc.lesson import copies
from tfhpc.lesson.copies import Files
from tfhpc.lesson.markup import code_block
from tfhpc.paths import ROOT

STEPS = ("03", "05", "06", "07", "08", "09", "10", "11", "13")  # the episodes that add one
SOURCE = "episodes/project"
SOLUTIONS = "solutions/project"
_FIRST_STEP = {
    "train.py": "03",
    "job.sbatch": "03",
    "summarise.py": "11",
    "predict.py": "13",
    "predict.sbatch": "13",
    "report.py": "13",
    "limitations.md": "13",
}
_LANGUAGES = {".py": "python", ".sbatch": "bash", ".md": "text"}


def after_episode(episode: str, site: sites.Site, root: Path = ROOT) -> Files:
    """Return the project's files as they are after an episode, such as "07", for one cluster."""
    files = {}
    for name, first_step in _FIRST_STEP.items():
        if first_step <= episode:
            text = templates.render(root / SOURCE / f"{name}.in", step=int(latest(episode)))
            files[name] = text.encode()
    return copies.for_site(files, site)


def has_file(episode: str, name: str) -> bool:
    """Tell whether the project has a file of this name after an episode."""
    return name in _FIRST_STEP and _FIRST_STEP[name] <= episode


def latest(episode: str) -> str:
    """Return the last step that is done by the end of an episode, or "" before the first."""
    return max((step for step in STEPS if step <= episode), default="")


def shown(step: str, name: str, site: sites.Site) -> str:
    """Return MyST that shows what a step changes in one file, and offers the finished file."""
    text = after_episode(step, site)[name].decode()
    download = f"{{download}}`{name} <../{SOLUTIONS}/{step}/{name}>`"
    earlier = after_episode(f"{int(step) - 1:02}", site).get(name)
    if earlier is None:
        return f"The finished {download}:\n\n{code_block(text, _LANGUAGES[Path(name).suffix])}"
    difference = difflib.unified_diff(earlier.decode().splitlines(), text.splitlines(), n=1)
    # The first three lines name the files and the first place. Line numbers would match nobody's.
    lines = ["  ..." if line.startswith("@@") else line.rstrip() for line in difference][3:]
    introduction = f"In {download}, lines with `+` are new and lines with `-` are removed:"
    return introduction + "\n\n" + code_block("\n".join(lines), "diff")


def files_by_step() -> list[tuple[str, str]]:
    """Return each step with the name of each file that it has."""
    return [(step, name) for step in STEPS for name, first in _FIRST_STEP.items() if first <= step]
