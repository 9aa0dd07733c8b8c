"""Generated parts of the pages that become notebooks. `{{ block NAME }}` stands for one.

The blocks that only the site shows are in `tfhpc.book.blocks`.
"""

from collections.abc import Callable

from tfhpc.lesson.blocks import profiles, troubleshooting
from tfhpc.sites import Site

Block = Callable[[Site], str]
"""A function that writes a part of a page for one cluster, as MyST."""

BLOCKS: dict[str, Block] = {
    "profiles": profiles.render,
    "troubleshooting": troubleshooting.render,
}
