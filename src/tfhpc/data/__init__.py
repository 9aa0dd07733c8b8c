"""Loading image data. Nothing here downloads: `tfhpc fetch` does that, on a login node."""

import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np

from tfhpc.data.catalogue import DATA_SETS, KEYS
from tfhpc.data.staging import folder
from tfhpc.errors import UserError, refuse_newer

__all__ = ["NAMES", "class_names", "folder", "is_staged", "load"]

Split = tuple[np.ndarray, np.ndarray]
FORMAT = 1
SAMPLE = "fashion-sample"
NAMES = (SAMPLE, *DATA_SETS)


def staged_path(name: str) -> Path:
    """Return where a data set's file is, or will be. The sample comes with the package."""
    home = Path(__file__).parent if name == SAMPLE else folder()
    return home / f"{name}.npz"


def is_staged(name: str) -> bool:
    return staged_path(name).is_file()


def class_names(name: str | Path = SAMPLE) -> list[str]:
    """Return the names of the classes. Those of a user's own file are its labels, as text."""
    if name == SAMPLE:
        name = "fashion-mnist"
    if name in DATA_SETS:
        return list(DATA_SETS[str(name)].classes)
    (_, y_train), (_, y_test) = _read(name)
    highest = max(y_train.max(), y_test.max())
    return [str(label) for label in range(highest + 1)]


def load(name: str | Path = SAMPLE) -> tuple[Split, Split]:
    """Return (x_train, y_train), (x_test, y_test): uint8 images (N, H, W, C) and int64 labels.

    `name` is one of NAMES, an .npz file with those four arrays, or a folder with one such file.
    """
    (x_train, y_train), (x_test, y_test) = _read(name)
    unseen = np.setdiff1d(y_test, y_train).tolist()
    if unseen:
        print(
            f"Note: in {name}, classes {unseen} occur only in y_test, so no model can learn them. "
            "If the images were sorted by class, shuffle them before you split.",
            file=sys.stderr,
        )
    return (x_train, y_train), (x_test, y_test)


def _read(name: str | Path) -> tuple[Split, Split]:
    path = _locate(str(name))
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            refuse_newer(path, int(archive.get("format", FORMAT)), FORMAT)
            missing = [key for key in KEYS if key not in archive]
            if missing:
                raise UserError(f"{path} has no array called {' or '.join(missing)}.")
            return _split(archive, "train", path), _split(archive, "test", path)
    except MemoryError as error:
        raise UserError(f"Out of memory while loading {path}. Ask for more with --mem.") from error
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        fix = f" Delete it and run: tfhpc fetch {name}" if name in DATA_SETS else ""
        raise UserError(f"{path} is damaged, or is not an .npz file of numbers.{fix}") from error


def _locate(name: str) -> Path:
    if name in NAMES:
        if not is_staged(name):
            raise UserError(
                f"{name} is not staged in {folder()}, and training never downloads. "
                f"On a login node, run: tfhpc fetch {name}"
            )
        return staged_path(name)
    path = Path(name).expanduser()
    if not path.exists():
        raise UserError(f"{name!r} is neither a path nor one of: {', '.join(NAMES)}.")
    found = sorted(path.glob("[!.]*.npz")) if path.is_dir() else [path]
    if len(found) != 1:
        raise UserError(
            f"{path} holds {len(found)} .npz files, and this program needs exactly one. "
            "For folders of images, use slurm/transfer.sbatch."
        )
    return found[0]


def _split(archive: np.lib.npyio.NpzFile, split: str, path: Path) -> Split:
    """Read and check the images and labels of "train" or "test"."""
    images = archive[f"x_{split}"]
    labels = archive[f"y_{split}"].ravel()
    if images.dtype != np.uint8 or images.ndim not in (3, 4):
        raise UserError(
            f"x_{split} in {path} is {images.dtype} with shape {images.shape}. It must be uint8 "
            "pixels from 0 to 255, shaped (images, height, width) or with channels after those."
        )
    if len(images) == 0 or len(images) != len(labels) or not _are_class_numbers(labels):
        raise UserError(f"y_{split} in {path} must hold one class number, from 0, for each image.")
    if images.ndim == 3:
        images = images[..., np.newaxis]  # grey images get a channel axis too
    return images, labels.astype(np.int64)


def _are_class_numbers(labels: np.ndarray) -> bool:
    if labels.dtype.kind not in "iuf":
        return False
    return bool((labels >= 0).all() and (labels % 1 == 0).all())
