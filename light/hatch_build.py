"""Chooses the files of the light install from the workbook's own source."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Below src/tfhpc. A test compares this with what `lint`, `measure` and `explain` import.
SOURCE = (
    "__init__.py",
    "__main__.py",
    "cli.py",
    "commands/__init__.py",
    "commands/explain.py",
    "commands/lint.py",
    "commands/measure.py",
    "errors.py",
    "explain",
    "files.py",
    "hardware.py",
    "installation.py",
    "lint",
    "markdown.py",
    "measure",
    "paths.py",
    "scheduler",
    "sites",
    "text.py",
)
LESSON = ("sites", "LICENSE.md")
# A source distribution cannot reach the folder above it, so it carries its own copy here.
IN_SDIST = "workbook"


class ChooseFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        workbook = Path(self.root, IN_SDIST)
        if not workbook.is_dir():
            workbook = Path(self.root).parent
        places_in_wheel = {f"src/tfhpc/{name}": f"tfhpc/{name}" for name in SOURCE}
        places_in_wheel |= {name: f"tfhpc/_lesson/{name}" for name in LESSON}
        for name, place_in_wheel in places_in_wheel.items():
            place = place_in_wheel if self.target_name == "wheel" else f"{IN_SDIST}/{name}"
            build_data["force_include"][str(workbook / name)] = place
