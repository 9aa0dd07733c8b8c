"""What `tfhpc workshop plan` first says of the file that instructors/workshop.md shows."""

import re
import tempfile
import textwrap
from pathlib import Path

from tfhpc.lesson import workshop_file
from tfhpc.lesson.markup import code_block
from tfhpc.paths import ROOT
from tfhpc.sites import Site
from tfhpc.workshop import plan
from tfhpc.workshop.demand import with_example_class


def render(site: Site) -> str:
    page = (ROOT / "instructors/workshop.md").read_text(encoding="utf-8")
    example = re.findall(r"(?s)```toml\n(.*?)```", page)[0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "workshop.toml")
        path.write_text(example, encoding="utf-8")
        whole_plan = plan.plan(with_example_class(workshop_file.load(path)), site)
    opening = whole_plan.partition("## Schedule")[0].strip()
    wrapped = [textwrap.fill(line, 90, subsequent_indent="  ") for line in opening.splitlines()]
    return code_block("\n".join(wrapped), "text")
