"""Staging a public data set, from its usual source or from files that the user has."""

import gzip
import hashlib
import zlib
from pathlib import Path

import numpy as np
import requests
from tqdm import tqdm

from tfhpc import data
from tfhpc.data.catalogue import DATA_SETS, Download
from tfhpc.data.staging import require_readable, staged
from tfhpc.errors import UserError


def fetch(name: str, source: Path | None = None) -> Path:
    """Stage one data set as a single .npz file, and return its path."""
    data_set = DATA_SETS[name]
    target = data.staged_path(name)
    with staged(target) as partial:
        if partial is None:
            return target
        files = []
        for wanted in data_set.downloads:
            if source:
                file = require_readable(_find(wanted, source))
                _verify(file, wanted, origin=str(file))
            else:
                file = _download(wanted, partial.parent, name)
                _verify(file, wanted, origin=wanted.url)
            files.append(file)
        arrays = data_set.read(files)
        np.savez(partial, allow_pickle=False, format=data.FORMAT, **arrays)
    return target


def _find(wanted: Download, source: Path) -> Path:
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    if source.is_file() and not wanted.hash_unzipped:
        return source  # a one-file data set, under whatever name the browser gave it
    folder = source if source.is_dir() else source.parent
    file = folder / wanted.name
    if not file.is_file():
        raise UserError(f"There is no {wanted.name} in {file.parent}. It comes from {wanted.url}")
    return file


def _download(wanted: Download, folder: Path, name: str) -> Path:
    file = folder / f"download-{wanted.name}"
    try:
        with requests.get(wanted.url, stream=True, timeout=30) as response, file.open("wb") as out:
            response.raise_for_status()
            size = int(response.headers.get("Content-Length", 0)) or None
            with tqdm(desc=wanted.name, total=size, unit="B", unit_scale=True, disable=None) as bar:
                for chunk in response.iter_content(chunk_size=65536):
                    out.write(chunk)
                    bar.update(len(chunk))
    except requests.RequestException as error:
        answer = error.response
        cause = type(error).__name__ if answer is None else f"HTTP {answer.status_code}"
        raise UserError(
            f"Could not download {wanted.url} ({cause}). Compute nodes often have no internet: "
            "run this on a login node, or copy the file over and use: "
            f"tfhpc fetch {name} --from FOLDER"
        ) from error
    return file


def _verify(file: Path, wanted: Download, origin: str) -> None:
    try:
        with gzip.open(file) if wanted.hash_unzipped else file.open("rb") as stream:
            intact = hashlib.sha256(stream.read()).hexdigest() == wanted.sha256
    except (gzip.BadGzipFile, EOFError, zlib.error):
        intact = False
    if not intact:
        raise UserError(
            f"{origin} has the wrong checksum for {wanted.name}: it is damaged, incomplete or "
            "another file. Nothing was staged. Download it again."
        )
