"""The reader of image folders: from a user's folder to labelled splits that do not leak.

`scan` takes these steps, each with a module of its own:

1. layouts.py decides which folders are splits and which are classes.
2. survey.py decodes every file, and notes those that are not images.
3. groups.py finds the images that belong together: copies, and the images of one subfolder.
4. splitting.py holds out whole groups, where the folder does not give the split itself.

Nothing here starts TensorFlow.
"""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from slurmfit import Refused, devices
from slurmfit.messages import table

from .. import depth, images
from . import groups, layouts, splitting
from .layouts import EXPECTED, File, Layout
from .survey import Survey, some_of

SPLITS = ("train", "validation", "test")


@dataclass
class Folder:
    """A folder's usable images, by split and by class."""

    classes: list[str]
    splits: dict[str, dict[str, list[str]]]  # splits["train"]["cats"] is a list of paths
    skipped: list[dict[str, str]]  # each has "file" and "reason"
    scale: depth.Scale  # for images of more than 8 bits

    def paths(self, split: str) -> list[str]:
        return [path for name in self.classes for path in self.splits[split][name]]

    def labels(self, split: str) -> np.ndarray:
        """Return the class number of each of `paths(split)`."""
        counts = [len(self.splits[split][name]) for name in self.classes]
        return np.repeat(np.arange(len(counts)), counts)

    def load(self, split: str, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a split's pixels and labels. Each image takes size x size x 3 bytes of memory."""
        paths = self.paths(split)
        pixels = np.empty((len(paths), size, size, 3), np.uint8)

        def read(row: int) -> None:
            pixels[row] = images.read_again(paths[row], size, self.scale)

        with ThreadPoolExecutor(devices.cores()) as pool:
            list(pool.map(read, range(len(paths))))
        return pixels, self.labels(split)


def scan(top: str | os.PathLike[str], seed: int = 0, hold_out: str = "test") -> Folder:
    """Try every file, split the images, and print what was found and what was left out.

    The result always has the splits "train" and `hold_out`, which is "test" or "validation". It
    has the third one only if the folder gives it. `seed` chooses the images that are held out.
    """
    top = os.path.expanduser(top)
    if not os.path.isdir(top):
        raise Refused(f"{top} is not a folder. If it is an archive, unpack it. {EXPECTED}")
    survey = Survey()
    layout = layouts.read(top, survey)
    try:
        together = _usable_groups(layout, survey, top)
    finally:
        skipped = survey.report(top)  # also before a refusal, which the skipped files may explain

    if hold_out not in layout.splits:
        _make_split(hold_out, layout, together, survey, seed)
    _report_groups(together, survey)

    usable = [file for file in layout.files if file.path not in survey.skipped]
    splits = _by_split_and_class(usable, layout.classes)
    rows = [[name, *(len(split[name]) for split in splits.values())] for name in layout.classes]
    print(table(["class", *splits], rows))
    scale = survey.scale([file.path for file in usable], recorded={})
    return Folder(layout.classes, splits, skipped, scale)


def _usable_groups(layout: Layout, survey: Survey, top: str) -> list[groups.Group]:
    """Leave out the files that cannot be read, contradict each other, or would leak."""
    print(f"Trying {len(layout.files)} files", flush=True)
    if not survey.readable([file.path for file in layout.files]):
        raise Refused(f"{top} holds no images that can be read. {EXPECTED}")
    files = [file for file in layout.files if file.path in survey.examined]
    files = groups.skip_contradictions(files, survey)
    fix = "Add images to each empty class, or move its folder away."
    _require_every_class(files, layout, top, fix)

    together = groups.skip_leaks(groups.find(files, survey), survey, top)
    cause_and_fix = (
        "Each one is a copy of a held-out image, or shares its subfolder with one. Keep each "
        "subfolder in one split only. If its images do not belong together, move them up into "
        "the class's own folder."
    )
    _require_every_class([file for group in together for file in group], layout, top, cause_and_fix)
    return together


def _require_every_class(files: list[File], layout: Layout, top: str, advice: str) -> None:
    counts = Counter((file.split, file.class_name) for file in files)
    for split in layout.splits:
        empty = [name for name in layout.classes if counts[split, name] == 0]
        if empty:
            where = f" in its {split} folder" if len(layout.splits) > 1 else ""
            raise Refused(
                f"{top} has no usable images{where} for the class {', '.join(empty)}. {advice}"
            )


def _make_split(
    wanted: str, layout: Layout, together: list[groups.Group], survey: Survey, seed: int
) -> None:
    """Move whole groups into a split that the folder does not have."""
    if wanted == "test" and "validation" in layout.splits:
        print("There is no test folder, so the validation folder is the test set.")
        moved = [group for group in together if group[0].split == "validation"]
    else:
        # A test folder never serves for validation: choices made on it would flatter its score.
        training = [group for group in together if group[0].split == "train"]
        moved = splitting.hold_out(training, survey, seed)
    for group in moved:
        for file in group:
            file.split = wanted


def _report_groups(together: list[groups.Group], survey: Survey) -> None:
    exact_copies = 0
    near_copies = 0
    for group in together:
        distinct = len({survey.examined[file.path].pixel_digest for file in group})
        exact_copies += len(group) - distinct
        if not groups.subfolders([group]):
            near_copies += distinct - 1
    if exact_copies:
        print(f"Exact copies: {exact_copies}, each on the same side of the split as its original.")
    if near_copies:
        print(f"Resized or recompressed copies: {near_copies}, each on the side of its original.")
    subfolders = groups.subfolders(together)
    if subfolders:
        print(
            f"Subfolders: {len(subfolders)}, each on one side of the split: {some_of(subfolders)}"
        )


def _by_split_and_class(files: list[File], classes: list[str]) -> dict[str, dict[str, list[str]]]:
    present = {file.split for file in files}
    splits: dict[str, dict[str, list[str]]] = {
        split: {name: [] for name in classes} for split in SPLITS if split in present
    }
    for file in files:
        splits[file.split][file.class_name].append(file.path)
    return splits
