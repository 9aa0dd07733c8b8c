"""What the name of a folder says about it."""

import os
import re
import unicodedata

from slurmfit.text import printable

SPLITS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validate": "validation",
    "validation": "validation",
    "dev": "validation",
    "eval": "validation",
    "evaluation": "validation",
    "test": "test",
    "testing": "test",
    "holdout": "test",
    "heldout": "test",
}
_SPLIT_WORD = re.compile("|".join(sorted(SPLITS, key=len, reverse=True)))
# What may stand beside a split's word without changing its meaning, as in "Test Set" or "val2017".
_FILLER = re.compile(r"[-_ .()]|v?\d+|sets?|data|images?|imgs?|photos|split|seg")
# A subfolder with such a name does not say that its images belong together.
CONTAINERS = {"data", "files", "image", "images", "img", "imgs", "photos", "pictures"}
CONTAINERS |= {"jpeg", "jpg", "png", "tif", "tiff"}


def name_of(path: str) -> str:
    """Return a folder's name, spelled the same whichever system wrote it."""
    name = " ".join(os.path.basename(path).split())
    # macOS stores an accent apart from its letter, and other systems store the two as one.
    return printable(unicodedata.normalize("NFC", name))


def split_of(path: str) -> str | None:
    """Return the split that a name stands for, as "Training", "test_set" or "val2017" does."""
    return SPLITS.get(_FILLER.sub("", name_of(path).casefold()))


def splits_among(paths: list[str]) -> dict[str, str]:
    """Return the split of each path that is named like one.

    A name such as "leaves_train" counts only beside one such as "leaves_test", because
    "freight_train" on its own is a class.
    """
    found = {}
    by_rest_of_name: dict[str, dict[str, str]] = {}
    for path in paths:
        name = name_of(path).casefold()
        if split := split_of(path):
            found[path] = split
            continue
        for word in _SPLIT_WORD.finditer(name):
            rest = _FILLER.sub("", name[: word.start()] + name[word.end() :])
            by_rest_of_name.setdefault(rest, {})[path] = SPLITS[word[0]]
    for family in by_rest_of_name.values():
        if "train" in family.values() and len(set(family.values())) > 1:
            found.update(family)
    return dict(sorted(found.items()))


def class_key(name: str) -> str:
    """Return what two spellings of one class have in common.

    Capitals count in the shortest names, so that "A" and "a" can be two letters to recognise.
    """
    return name if len(name) <= 2 else name.casefold()


def subfolder_key(name: str) -> tuple[str | int, ...]:
    """Return what "Patient 07" and "patient_7" have in common."""
    parts = re.findall(r"\d+|[^\d\s_.-]+", name.casefold())
    return tuple(int(part) if part.isdecimal() else part for part in parts)


def subfolder_of(file: str, class_folder: str, class_name: str) -> str | None:
    """Return the name of the subfolder, such as a patient, that a class keeps a file in."""
    folders = os.path.relpath(file, class_folder).split(os.sep)[:-1]
    for folder in folders:
        name = name_of(folder)
        # Unzipping often puts a class inside a second folder of the same name.
        if name.casefold() not in CONTAINERS and class_key(name) != class_key(class_name):
            return name
    return None
