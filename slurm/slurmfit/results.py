"""model.keras and result.json, which every finished run leaves (Episodes 3 and 12)."""

import csv
import io
import json
import shutil
from pathlib import Path
from typing import Any

from . import files
from .messages import Refused

FORMAT = 1


def plain(value: Any) -> Any:
    """Return a value as JSON holds it: arrays become lists, paths text, and NaN null."""

    def convert(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else str(item)

    text = json.dumps(value, default=convert)
    return json.loads(text, parse_constant=lambda _: None)


def write(out: Path, model: Any, facts: dict[str, Any], results: dict[str, Any]) -> dict[str, Any]:
    """Save and summarise a run. result.json comes last, so a folder that has it is complete."""
    record = plain({"format": FORMAT, **facts, **results})
    if model is not None:
        with files.replacing(out / "model.keras") as partial:
            model.save(partial)
    files.write_text(out / "result.json", json.dumps(record, indent=2) + "\n")

    print("Summary")
    for name in dict.fromkeys([*results, "device", "replicas", "seconds"]):
        value = record[name]
        if isinstance(value, float):
            print(f"  {name}: {value:.6g}")
        elif isinstance(value, int | str):
            print(f"  {name}: {value}")
    print(f"  results: {out}", flush=True)
    return record


def read(out: Path) -> dict[str, Any]:
    """Return the contents of a run's result.json."""
    path = out / "result.json"
    try:
        record = json.loads(path.read_bytes())
        files.require_format(record, FORMAT, path)
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(f"{path} is damaged. Delete it, and run the job again.") from error
    return record


def set_aside(out: Path) -> Path:
    """Keep a result in a new folder, earlier-N. The run then counts as unfinished."""
    number = 1
    while (out / f"earlier-{number}").exists():
        number += 1
    earlier = out / f"earlier-{number}"
    try:
        earlier.mkdir()
        for name in ("model.keras", "history.csv"):
            if (out / name).exists():
                shutil.copy(out / name, earlier)
        # Up to this line, a kill leaves the run finished and whole.
        (out / "result.json").rename(earlier / "result.json")
    except OSError as error:
        shutil.rmtree(earlier, ignore_errors=True)
        raise Refused(f"Cannot write {earlier}: {error.strerror}. Check your quota.") from error
    (out / "model.keras").unlink(missing_ok=True)
    print(f"The earlier result and its model are kept in {earlier}.", flush=True)
    return earlier


def write_history(folder: Path, rows: list[dict[str, Any]]) -> None:
    """Write history.csv anew. Appending would repeat any epochs that are trained again."""
    if not rows:
        return
    columns = dict.fromkeys(name for row in rows for name in row)
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    files.write_text(folder / "history.csv", text.getvalue())
