"""Which of a user's folders are splits, and which are classes."""

import os
import re
from dataclasses import dataclass

from slurmfit import Refused

from . import names
from .survey import Survey

EXPECTED = "Expected one folder of images for each class, as in photos/cats and photos/dogs."

ClassFolders = dict[str, list[str]]  # the folders of each class: one, or one for each spelling


@dataclass(eq=False, slots=True)
class File:
    """A file, and what its place says about it."""

    path: str
    split: str
    class_name: str
    subfolder: str | None


@dataclass
class Layout:
    classes: list[str]
    splits: list[str]  # only "train", where the folder gives no split
    files: list[File]


def read(top: str, survey: Survey) -> Layout:
    """List every file below `top`, with its split and its class."""
    splits = _class_folders_by_split(top, survey)
    splits = _spelled_as_in_train(splits, top)
    _require_two_classes(splits, top, survey)

    files = []
    for split, classes in splits.items():
        for class_name, folders in classes.items():
            for folder in folders:
                above = (os.path.realpath(top), os.path.realpath(os.path.dirname(folder)))
                for path in survey.files(folder, above):
                    subfolder = names.subfolder_of(path, folder, class_name)
                    files.append(File(path, split, class_name, subfolder))
    return Layout(sorted(splits["train"]), list(splits), files)


def _class_folders_by_split(top: str, survey: Survey) -> dict[str, ClassFolders]:
    split_folders = _split_folders(top, survey)
    if not split_folders:
        classes = _class_folders(top, survey)
        _refuse_folds_and_masks(list(classes), top)
        return _splits_inside_classes(classes, survey) or {"train": classes}

    _skip_all_but(list(split_folders.values()), top, survey)
    splits = {}
    for split, folder in split_folders.items():
        inside = survey.subfolders(folder)
        if len(inside) == 1 and names.name_of(inside[0]) == names.name_of(folder):
            _skip_all_but(inside, folder, survey)
            folder = inside[0]  # train/train/cats, as unzipping leaves it
        splits[split] = _class_folders(folder, survey)
    return splits


def _skip_all_but(wanted: list[str], folder: str, survey: Survey) -> None:
    for path in survey.children(folder):
        if path not in wanted:
            survey.skipped[path] = "not inside a train, val or test folder"


def _split_folders(top: str, survey: Survey) -> dict[str, str]:
    """Return the folder of each split, or nothing if the folders of `top` are classes.

    A folder called train or test may be either. What lies in it and beside it tells which.
    """
    folders = survey.subfolders(top)
    candidates = names.splits_among(folders)
    if not candidates:
        return {}
    others = [path for path in folders if path not in candidates and survey.has_images(path)]
    nested = [path for path in candidates if _holds_folders_of_its_own(path, survey)]
    has_train = "train" in candidates.values()

    if others and len({candidates[path] for path in nested}) < 2:
        _require_classes_beyond_doubt(candidates, nested, others, survey)
        return {}
    if not has_train and len(nested) < 2:
        return {}

    found: dict[str, str] = {}
    for path, split in candidates.items():
        if split in found:
            raise Refused(
                f"{found[split]} and {path} are both {split} folders. "
                "Merge them, or move one of them away."
            )
        found[split] = path
    if not has_train:
        raise Refused(f"{top} has a {' and a '.join(found)} folder, but no train folder.")
    return found


def _holds_folders_of_its_own(folder: str, survey: Survey) -> bool:
    inside = survey.subfolders(folder)
    if len(inside) == 1 and names.name_of(inside[0]) == names.name_of(folder):
        inside = survey.subfolders(inside[0])
    return len(inside) > 1


def _require_classes_beyond_doubt(
    candidates: dict[str, str], nested: list[str], others: list[str], survey: Survey
) -> None:
    """Stop where folders that would become classes could as well be splits."""
    train = [path for path, split in candidates.items() if split == "train"]
    held_out = [path for path in candidates if path not in train]
    if train and held_out:
        first, second = train[0], held_out[0]
    elif nested and len(others) == 1:
        first, second = nested[0], others[0]
    elif nested and train and not _is_sorted_by_year(train[0], survey):
        first, second = train[0], others[0]
    else:
        return
    message = (
        f"Are {first} and {second} two classes, or two splits? If classes, rename the first, as "
        f"in {first}_class. If splits, call them train and test, with class folders inside both."
    )
    if first in nested:
        message += f" To use only the classes inside {first}, give that folder."
    raise Refused(message)


def _is_sorted_by_year(folder: str, survey: Survey) -> bool:
    inside = [names.name_of(path) for path in survey.subfolders(folder)]
    return all(re.match(r"(19|20)\d\d", name) for name in inside)


def _class_folders(folder: str, survey: Survey) -> ClassFolders:
    subfolders = survey.subfolders(folder)
    if not subfolders:
        raise Refused(f"{folder} has no class folders, so no images to learn from. {EXPECTED}")
    classes: ClassFolders = {}
    for path in survey.children(folder):
        if os.path.isdir(path):
            classes.setdefault(names.name_of(path), []).append(path)
        else:
            survey.skipped[path] = "not inside a class folder"

    spellings: dict[str, str] = {}
    for name in classes:
        other = spellings.setdefault(names.class_key(name), name)
        if other != name:
            raise Refused(
                f"In {folder}, the names {other} and {name} differ only in their capitals. If "
                "they are one class, merge the two folders. If they are two, rename one of them."
            )
    return classes


def _refuse_folds_and_masks(class_names: list[str], top: str) -> None:
    """Stop at two common layouts whose folders are neither classes nor splits."""
    keys = {name.casefold() for name in class_names}
    if len(keys) > 1 and all(re.fullmatch(r"(fold|split)[-_ ]?\d+", key) for key in keys):
        raise Refused(
            f"The folders in {top}, such as {class_names[0]}, look like folds and not classes. "
            "Give one of them, or arrange them as train and test, with class folders inside both."
        )
    if keys & names.CONTAINERS and keys & {"annotations", "labels", "masks"}:
        raise Refused(
            f"The folders in {top} ({', '.join(class_names)}) look like images and their "
            f"annotations, and not like classes. {EXPECTED}"
        )


def _splits_inside_classes(classes: ClassFolders, survey: Survey) -> dict[str, ClassFolders]:
    """Read cats/train and cats/test as train/cats and test/cats, if every class is like that."""
    folders = [(name, folder) for name in classes for folder in classes[name]]
    inside = {folder: names.splits_among(survey.subfolders(folder)) for _, folder in folders}
    if not all("train" in its_splits.values() for its_splits in inside.values()):
        return {}

    splits: dict[str, ClassFolders] = {}
    for name, folder in folders:
        _skip_all_but(list(inside[folder]), folder, survey)
        for path, split in inside[folder].items():
            splits.setdefault(split, {}).setdefault(name, []).append(path)
    return splits


def _spelled_as_in_train(splits: dict[str, ClassFolders], top: str) -> dict[str, ClassFolders]:
    """Give every split the class names of train, and stop if it has other classes."""
    spelling = {names.class_key(name): name for name in splits["train"]}
    renamed = {}
    for split, classes in splits.items():
        renamed[split] = {
            spelling.get(names.class_key(name), name): folders for name, folders in classes.items()
        }
        differences = []
        if missing := splits["train"].keys() - renamed[split].keys():
            differences.append(f"only train has {', '.join(sorted(missing))}")
        if extra := renamed[split].keys() - splits["train"].keys():
            differences.append(f"only {split} has {', '.join(sorted(extra))}")
        if differences:
            raise Refused(
                f"The classes in {top} differ between train and {split}: "
                f"{'; '.join(differences)}. Both need the same folder names."
            )
    return renamed


def _require_two_classes(splits: dict[str, ClassFolders], top: str, survey: Survey) -> None:
    if len(splits["train"]) > 1:
        return
    [name] = splits["train"]
    inside = survey.subfolders(top)
    hint = EXPECTED
    if len(inside) == 1 and len(survey.subfolders(inside[0])) > 1:
        hint = f"Did you mean the folder inside it, {inside[0]}?"
    raise Refused(f"{top} has only one class, {name}, and a classifier needs two or more. {hint}")
