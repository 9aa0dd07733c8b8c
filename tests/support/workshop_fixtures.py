"""Workshop files, as the instructors' pages show them."""

import re

from tfhpc.lesson.markup import Fence, pieces
from tfhpc.paths import ROOT


def shown(page, language):
    text = (ROOT / "instructors" / f"{page}.md").read_text()
    return [p.body for p in pieces(text) if isinstance(p, Fence) and p.argument == language]


def write_workshop(folder, programme='["01"]', more=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "workshop.toml").write_text(f"format = 1\nprogramme = {programme}\n{more}\n")
    return str(folder / "workshop.toml")


def write_own_episode(folder):
    text = (ROOT / "instructors/own-episode.md").read_text()
    for name, _, content in re.findall(r"(?ms)^`(\S+)`\n\n(`{3,})\w+\n(.*?)^\2$", text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
