"""What `tfhpc measure -- sleep 1` wrote at 0131ffb, in format 1."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

STORED = Path(__file__).parent / "0131ffb/measure"


def shape(value):
    """Return every key of nested dictionaries, as a path."""
    if not isinstance(value, dict):
        return {()}
    return {(key, *path) for key in value for path in shape(value[key])}


def test_old_files_are_kept_and_new_ones_have_all_their_keys_and_columns(tmp_path):
    out = shutil.copytree(STORED, tmp_path / "out")
    command = [sys.executable, "-m", "tfhpc", "measure", "--out", out, "--", "true"]
    subprocess.run(command, check=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    for path in STORED.iterdir():
        assert (out / path.name).read_bytes() == path.read_bytes()

    old, new = (json.loads((out / name).read_text()) for name in ("usage.json", "usage-2.json"))
    assert old["format"] == new["format"] == 1
    assert shape(old) <= shape(new) and shape(old["verdict"][0]) == shape(new["verdict"][0])
    old_columns, new_columns = (
        (out / name).read_text().splitlines()[0] for name in ("usage.csv", "usage-2.csv")
    )
    assert old_columns == new_columns
