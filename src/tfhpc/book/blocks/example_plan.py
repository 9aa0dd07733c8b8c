"""What `tfhpc workshop plan` first says of the file that instructors/workshop.md shows."""

import re
import tempfile
import textwrap
from pathlib import Path

from tfhpc import lesson, sites
from tfhpc.lesson import workshop_file
from tfhpc.lesson.markup import code_block
from tfhpc.workshop import plan
from tfhpc.workshop.demand import example_class


def render(site: sites.Site) -> str:
    page = (lesson.ROOT / "instructors/workshop.md").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "workshop.toml")
        path.write_text(re.findall(r"(?s)```toml\n(.*?)```", page)[0], encoding="utf-8")
        whole = plan.plan(example_class(workshop_file.load(path), ""), site, None, None)
    lines = whole.partition("## Schedule")[0].strip().splitlines()
    wrapped = (textwrap.fill(line, 90, subsequent_indent="  ") for line in lines)
    return code_block("\n".join(wrapped), "text")
