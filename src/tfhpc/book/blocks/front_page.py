"""A workshop's front page, which takes the place of the workbook's."""

import shlex
import sys
from pathlib import Path

from tfhpc import sites, templates
from tfhpc.lesson import welcome
from tfhpc.lesson.markup import code_block
from tfhpc.lesson.workshop_file import Workshop

_LINK = "episodes/{}.md"


def render(site: sites.Site, workshop: Workshop) -> str:
    reservation = ""
    if workshop.reservation:
        reservation = code_block(f"--reservation={shlex.quote(workshop.reservation)}", "text")
    return templates.render(
        Path(__file__).with_name("front_page.md.in"),
        heading=welcome.heading(workshop),
        assumed=welcome.assumed(workshop, _LINK),
        login=code_block(sites.prose(site)["login"], "bash"),
        lacks_address=not site.login,
        commands=code_block(_commands(site, workshop), "bash"),
        reservation=reservation,
        timetables=welcome.timetables(workshop, _LINK),
        privacy=welcome.privacy(workshop),
    )


def _commands(site: sites.Site, workshop: Workshop) -> str:
    """Return the lines that make a learner's copy and send its first job."""
    program = shlex.quote(str(Path(sys.prefix).resolve() / "bin" / "tfhpc"))
    start = f"{program} start ~/workbook --workshop {shlex.quote(workshop.reference)}"
    if not workshop.site:
        start += f" --site {shlex.quote(site.reference or site.name)}"
    first_job = ["cd ~/workbook", "sbatch --wait slurm/gpu_check.sbatch", "cat gpu_check-*.out"]
    return "\n".join([*site.job().setup, start, *first_job])
