"""Class names and the images' scale inside a .keras file, so that a model can be copied alone.

A .keras file is a zip archive, and Keras ignores members that it does not know.
"""

import json
import zipfile
from pathlib import Path
from typing import Any

from pictures.depth import Scale
from slurmfit import Refused, files

MEMBER = "classes.json"
FORMAT = 2


def save_model(model: Any, classes: list[str], path: Path, scale: Scale) -> None:
    """Save a model, with the names of its classes and the scale of its deep images."""
    # A reader of format 1 knows no scale, and must refuse a model that needs one.
    record = {"format": FORMAT if scale else 1, "classes": classes, "scale": scale}
    with files.replacing(path) as partial:
        model.save(partial)
        with zipfile.ZipFile(partial, "a") as archive:
            archive.writestr(MEMBER, json.dumps(record))


def read_with_scale(path: Path) -> tuple[list[str], Scale | None]:
    """Return a saved model's class names, and its scale or None if it stores none."""
    if not path.is_file():
        raise Refused(f"There is no file {path}. Give the model.keras that transfer.py wrote.")
    try:
        with zipfile.ZipFile(path) as archive:
            record = json.loads(archive.read(MEMBER))
    except zipfile.BadZipFile:
        raise Refused(f"{path} is not a .keras file, or was cut short in copying.") from None
    except KeyError:
        raise Refused(f"{path} has no class names. Only transfer.py saves those.") from None
    files.require_format(record, FORMAT, path)
    return record["classes"], record.get("scale")
