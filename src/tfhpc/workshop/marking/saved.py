"""The results so far, kept in a file so that marking can carry on after it was stopped."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from tfhpc import checks
from tfhpc.errors import UserError, refuse_newer
from tfhpc.lesson import copies
from tfhpc.workshop.marking.confined import Result, Setting

FORMAT = 1


class Saved:
    """Each notebook's result, found by its code. A result of other checks or limits is not used."""

    def __init__(self, path: Path, setting: Setting) -> None:
        self.path = path
        self._conditions = _fingerprint(setting)
        self._results: dict[str, Result] = {}
        lines = path.read_bytes().splitlines() if path.exists() else []
        for line in lines:
            with suppress(ValueError):  # The last line may have been cut short.
                entry = json.loads(line)
                refuse_newer(path, entry["format"], FORMAT)
                self._results[entry["notebook"]] = Result(**entry["result"])

    def get(self, cells: tuple[str, ...]) -> Result | None:
        return self._results.get(self._key(cells))

    def add(self, cells: tuple[str, ...], result: Result) -> None:
        key = self._key(cells)
        self._results[key] = result
        entry = {"format": FORMAT, "notebook": key, "result": asdict(result)}
        self._append("\n" + json.dumps(entry))

    def create(self) -> None:
        """Make the file, so that a folder which cannot be written is found before the work."""
        self._append("")

    def _append(self, text: str) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            with open(descriptor, "w") as file:
                file.write(text)
                file.flush()
                os.fsync(descriptor)
        except OSError as error:
            raise UserError(
                f"Cannot write in {self.path.parent}: {error.strerror}. Check your quota and the"
                " folder, then run the same command again."
            ) from error

    def _key(self, cells: tuple[str, ...]) -> str:
        return hashlib.sha256(json.dumps([self._conditions, cells]).encode()).hexdigest()


def _fingerprint(setting: Setting) -> str:
    """Sum up what else a result depends on: the lesson, its checks and the limits."""
    package = Path(checks.__file__).parents[1]
    files = setting.lesson_files | copies.read("checks", root=package)
    digest = hashlib.sha256(f"{setting.seconds} {setting.gigabytes}".encode())
    for name, content in sorted(files.items()):
        digest.update(os.fsencode(name) + content)
    return digest.hexdigest()
