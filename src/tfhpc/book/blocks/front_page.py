"""A workshop's front page, which takes the place of the workbook's."""

import shlex
import sys
from pathlib import Path

from tfhpc import sites
from tfhpc.lesson import welcome
from tfhpc.lesson.markup import code_block
from tfhpc.lesson.workshop_file import Workshop

_LINK = "episodes/{}.md"


def render(site: sites.Site, workshop: Workshop) -> str:
    start = [str(Path(sys.prefix).resolve() / "bin" / "tfhpc"), "start"]
    commands = [
        *site.job().setup,
        f"{shlex.join(start)} ~/workbook --workshop {shlex.quote(workshop.reference)}",
        "cd ~/workbook",
        "sbatch --wait slurm/gpu_check.sbatch",
        "cat gpu_check-*.out",
    ]
    options = "" if workshop.site else f" --site {shlex.quote(site.reference or site.name)}"
    commands[len(site.job().setup)] += options
    booking = ""
    if workshop.reservation:
        booking = "When you start Jupyter, give this {term}`reservation`:\n\n"
        booking += code_block(f"--reservation={shlex.quote(workshop.reservation)}", "text")
    return f"""\
{welcome.heading(workshop)}

This workshop takes you from a new account on a Slurm cluster to training well on its GPUs. You need
Python, NumPy and a little shell. A [ten-minute primer](learners/primer.md) covers the few ideas of
deep learning that we assume.

## Before you come

{welcome.assumed(workshop, _LINK)}

Take five minutes to check your account, since a forgotten password cannot be put right in the room.
Log in to the cluster, and type the lines below. They make your copy of the notebooks, and send a
test job to a GPU. The `sbatch` line waits until the job has had its turn.

{code_block(sites.prose(site)["login"], "bash")}

{code_block(chr(10).join(commands), "bash")}

Send your instructor what the last line prints, or any error.

## On the day

Run the `tfhpc start` line again, which brings your copy up to date. Then
[open the notebooks](learners/setup.md#open-the-notebooks). {booking}

Stuck on an error? Paste the job's log into [Explain a log](tools/explain.md), or look through
[troubleshooting](learners/troubleshooting.md).

## The schedule

{welcome.timetables(workshop, _LINK)}

{welcome.privacy(workshop)}
"""
