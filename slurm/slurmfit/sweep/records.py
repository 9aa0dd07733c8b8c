"""What the folder of each row says: what was run there, and how it ended.

sweep.json is written before the row starts. The program writes result.json last, and the sweep
writes failed.txt if the program ends without one. A search writes pruned.txt if it stops a trial.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .. import files, folders, locks, results
from ..messages import Refused
from . import cells
from .table import Settings

FORMAT = 2  # of sweep.json. Format 1 has no version of the program.


@dataclass(frozen=True)
class Record:
    """The contents of sweep.json."""

    row: Settings
    shared: Settings
    version: str | None = None
    files: dict[str, str] = field(default_factory=dict)  # a checksum of the code in each
    copy: str | None = None  # where that code is kept, from the sweep's folder
    format: int = FORMAT

    def edited_files(self, other: "Record") -> list[str]:
        names = self.files.keys() | other.files.keys()
        return sorted(name for name in names if self.files.get(name) != other.files.get(name))


def read_record(folder: Path) -> Record | None:
    path = folder / "sweep.json"
    stored = _read_json(path, FORMAT)
    if stored is None:
        return None
    try:
        return Record(**stored)
    except TypeError as error:
        raise _damaged(path) from error


def read_result(folder: Path) -> dict[str, Any] | None:
    return _read_json(folder / "result.json", results.FORMAT)


def version_in(folder: Path) -> str | None:
    """Return the version of the program that ran in a folder, or None if it was not recorded."""
    if record := read_record(folder):
        return record.version
    version = (read_result(folder) or {}).get("program")  # a run that was moved here has its own
    return version if isinstance(version, str) else None


def has_failed(folder: Path) -> bool:
    return (folder / "failed.txt").exists() and not folders.is_finished(folder)


def record_failure(folder: Path, reason: str) -> None:
    files.write_text(folder / "failed.txt", f"{reason}\n")


def record_pruning(folder: Path, when: str) -> None:
    files.write_text(folder / "pruned.txt", f"{when}\n")


def why_missing(folder: Path) -> str:
    if has_failed(folder):
        return "failed with " + (folder / "failed.txt").read_text(encoding="utf-8").strip()
    if folder.exists():
        return "started but has not finished (still running, cancelled, or killed at a limit)"
    return "never started"


def require_same_settings(
    folder: Path,
    row: Settings,
    shared: Settings | None = None,
    takes_text: Callable[[str], bool] = lambda column: False,
) -> None:
    """Refuse a folder whose work, finished or not, would pass for that of other settings."""
    if has_failed(folder):
        return
    change = _first_change(folder, row, shared, takes_text)
    if change:
        raise Refused(
            f"{folder} was trained with {change}. Give a changed row a new name, choose another"
            " --out, or delete that folder."
        )


def begin(folder: Path, wanted: Record) -> None:
    """Get a row's folder ready. Earlier work that this run must not build on is moved aside."""
    if reason := _reason_to_start_afresh(folder, wanted):
        replaced = folder.parent / ".replaced"
        replaced.mkdir(exist_ok=True)
        new_place = folder.rename(replaced / f"{folder.name}-{folder.stat().st_mtime_ns}")
        print(f"{folder.name} starts afresh, as {reason}. Its folder is now {new_place}.")
    folder.mkdir(exist_ok=True)
    if not (folder / "sweep.json").exists():
        files.write_text(folder / "sweep.json", json.dumps(asdict(wanted), indent=2) + "\n")
    (folder / "failed.txt").unlink(missing_ok=True)
    (folder / "pruned.txt").unlink(missing_ok=True)


def _reason_to_start_afresh(folder: Path, wanted: Record) -> str | None:
    record = read_record(folder)
    if folders.is_finished(folder):
        return "its result is from another version of the program"
    if record is None:
        return None
    if record.version not in (None, wanted.version):
        return "the program has changed"
    if has_failed(folder):
        if record.version is None:
            return "the program may have changed"
        if (record.row, record.shared) != (wanted.row, wanted.shared):
            return "its settings have changed"
    # A program that uses slurmfit.claim cannot resume, and would refuse its own leftovers.
    if locks.last_holder(folder) and not any(folder.glob("checkpoint-*.npz")):
        try:
            folders.require_free(folder)
        except Refused:
            return "it left no checkpoint"
    return None


def _first_change(
    folder: Path, row: Settings, shared: Settings | None, takes_text: Callable[[str], bool]
) -> str | None:
    """Describe a setting that differs from the folder's. Without `shared`, only the row counts."""
    if record := read_record(folder):
        before = record.shared | record.row
        now = (record.shared if shared is None else shared) | row
        if record.format == 1:  # it did not record positional or repeated arguments
            now = {name: setting for name, setting in now.items() if " " not in name}
    elif (result := read_result(folder)) is not None:
        # Something other than a sweep made this run, so its result must show each setting.
        now = (shared or {}) | row
        stored = settings_in(result, "arguments") | settings_in(result, "settings")
        before = {name: stored.get(name) for name in now}
    else:
        return None

    for name in before | now:
        old, new = before.get(name), now.get(name)
        if str(old) == str(new):
            continue
        is_respelt = _meaning(old) == _meaning(new)
        if not is_respelt or (not str(new).isalpha() and takes_text(name)):
            return f"{name} {before.get(name, 'unset')}, not {now.get(name, 'unset')}"
    return None


def settings_in(result: dict[str, Any], name: str) -> Settings:
    """Return a dictionary of result.json, to which another program may have given any shape."""
    settings = result.get(name)
    return settings if isinstance(settings, dict) else {}


def _meaning(setting: Any) -> Any:
    """Saving a table again may turn 0.0001 into 1.00E-04, and yes into TRUE."""
    if not isinstance(setting, str):
        return setting
    if (truth := cells.truth(setting)) is not None:
        return truth
    for decimal_commas in (True, False):
        with suppress(ValueError):
            return cells.value(setting, decimal_commas)
    return setting


def _read_json(path: Path, newest_format: int) -> dict[str, Any] | None:
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise _damaged(path) from error
    if not isinstance(stored, dict):
        raise Refused(f'{path} must hold named values, as in {{"val_loss": 0.25}}.')
    if isinstance(stored.get("format"), int):
        files.require_format(stored, newest_format, path)
    return stored


def _damaged(path: Path) -> Refused:
    return Refused(f"{path} is damaged. Delete its folder to run that row again.")
