"""The logs in tests/logs. Up to its first dot, a log's name is the expected diagnosis."""

import io
from pathlib import Path

import tomllib

from tfhpc.explain.scan import scan
from tfhpc.explain.table import entries

FOLDER = Path(__file__).parents[1] / "logs"


def toml(name):
    return tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))


def read(log):
    return scan(io.BytesIO(log))


REAL = {path.stem: path.read_bytes() for path in sorted(FOLDER.glob("real/*.log"))}
LOGS = REAL | {f"{name}.quoted": text.encode() for name, text in toml("quoted").items()}
TABLE = {entry.name: entry for entry in entries()}
