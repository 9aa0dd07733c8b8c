"""Puts the lesson into the wheel, as tfhpc/_lesson. An editable install reads the clone instead."""

import runpy
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LESSON_PACKAGE = "src/tfhpc/lesson"


class IncludeLesson(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root = Path(self.root)
        included = build_data["force_include"]
        # The site's archive holds the same, so a site built from a wheel can offer one too.
        for name in (root / LESSON_PACKAGE / "shipped.txt").read_text(encoding="utf-8").split():
            included[str(root / name)] = f"tfhpc/_lesson/{name}"

        # Such a site must leave out what a user had put in the clone, as any other does.
        manifest = runpy.run_path(str(root / LESSON_PACKAGE / "manifest.py"))
        with suppress(OSError):  # installing must not need git
            if own_files := manifest["read"](root):
                self.scratch = tempfile.TemporaryDirectory()  # lasts as long as the build
                listed = Path(self.scratch.name, manifest["NAME"])
                listed.write_bytes(manifest["content"](own_files))
                included[str(listed)] = f"tfhpc/_lesson/{listed.name}"
