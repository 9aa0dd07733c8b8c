"""Chooses the files of the light install from the workbook's own source."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Below src/tfhpc. A test compares this with what the four commands import.
SOURCE = (
    "__init__.py",
    "__main__.py",
    "cli.py",
    "commands/__init__.py",
    "commands/explain.py",
    "commands/lint.py",
    "commands/measure.py",
    "commands/try.py",
    "errors.py",
    "explain",
    "hardware.py",
    "installation.py",
    "lint",
    "markdown.py",
    "measure",
    "paths.py",
    "scheduler",
    "sites",
    "text.py",
    "trial",
)
# Parts of those packages that only the site and `tfhpc site detect` use.
LEFT_OUT = ("explain/javascript.py", "scheduler/survey.py", "sites/detect")
LESSON = ("sites", "LICENSE.md")
# A source distribution cannot reach the folder above it, so it carries its own copy here.
IN_SDIST = "workbook"


class ChooseFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        workbook = Path(self.root, IN_SDIST)
        if not workbook.is_dir():
            workbook = Path(self.root).parent
        package = workbook / "src/tfhpc"
        left_out = [package / name for name in LEFT_OUT]
        places_in_wheel = {}
        for path in _files(package, SOURCE):
            if not any(map(path.is_relative_to, left_out)):
                places_in_wheel[path] = Path("tfhpc", path.relative_to(package))
        for path in _files(workbook, LESSON):
            places_in_wheel[path] = Path("tfhpc/_lesson", path.relative_to(workbook))

        for path, place in places_in_wheel.items():
            if self.target_name == "sdist":
                place = Path(IN_SDIST, path.relative_to(workbook))
            build_data["force_include"][str(path)] = place.as_posix()


def _files(top: Path, names: tuple[str, ...]) -> list[Path]:
    paths = [path for name in names for path in (top / name, *(top / name).rglob("*"))]
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
