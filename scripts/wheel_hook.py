"""Puts the lesson into the wheel, as tfhpc/_lesson. An editable install reads the clone instead."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The site's archive holds the same, so a site built from a wheel can offer one that installs.
SHIPPED = "src/tfhpc/lesson/shipped.txt"


class IncludeLesson(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            for name in Path(self.root, SHIPPED).read_text(encoding="utf-8").split():
                build_data["force_include"][str(Path(self.root, name))] = f"tfhpc/_lesson/{name}"
