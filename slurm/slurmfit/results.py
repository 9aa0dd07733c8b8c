"""model.keras and result.json, which every finished run leaves (Episodes 3 and 12)."""

import csv
import io
import json
import shutil
from pathlib import Path
from typing import Any

from . import files, models
from .messages import Refused

FORMAT = 1


def plain(value: Any) -> Any:
    """Return a value as JSON holds it: arrays become lists, paths text, and NaN null."""

    def convert(item: Any) -> Any:
        if hasattr(item, "numpy"):  # a tensor or a variable
            item = item.numpy()
        return item.tolist() if hasattr(item, "tolist") else str(item)

    text = json.dumps(_with_plain_keys(value), default=convert)
    return json.loads(text, parse_constant=lambda _: None)


def write(out: Path, model: Any, facts: dict[str, Any], results: dict[str, Any]) -> dict[str, Any]:
    """Save and summarise a run. result.json comes last, so a folder that has it is complete."""
    if model is not None:
        names = models.save(model, out)
        if names != [models.WHOLE]:
            facts = facts | {"model_files": names}
    record = plain({"format": FORMAT, **facts, **results})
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
        for path in [*models.saved(out), *out.glob("history.csv")]:
            shutil.copy(path, earlier)
        # Up to this line, a kill leaves the run finished and whole.
        (out / "result.json").rename(earlier / "result.json")
    except OSError as error:
        shutil.rmtree(earlier, ignore_errors=True)
        raise Refused(f"Cannot write {earlier}: {error.strerror}. Check your quota.") from error
    for path in models.saved(out):
        path.unlink()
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


def _with_plain_keys(value: Any) -> Any:
    """JSON refuses a key that is a tuple or one of NumPy's numbers, such as a class's label."""
    if isinstance(value, dict):
        return {_plain_key(key): _with_plain_keys(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_plain_keys(item) for item in value]
    return value


def _plain_key(key: Any) -> Any:
    return key if key is None or isinstance(key, str | int | float) else str(key)
