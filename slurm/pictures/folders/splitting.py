"""Holding out about a fifth of each class, without dividing any group."""

from collections import Counter, defaultdict

import numpy as np

import slurmfit
from slurmfit import Refused

from .groups import Group, subfolders
from .survey import Survey, some_of

HELD_OUT_SHARE = 0.2
ATTEMPTS = 100  # groups that span classes can lead a random order into a dead end


def hold_out(groups: list[Group], survey: Survey, seed: int) -> list[Group]:
    """Return the groups to hold out. Every class keeps images on both sides."""

    def content(group: Group) -> bytes:
        return min(survey.examined[file.path].file_digest for file in group)

    # Ordered by content, so that renaming a file does not change the draw.
    groups = sorted(groups, key=content)
    groups_of: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        for name in _counts(group):
            groups_of[name].append(group)

    held = []
    uneven_classes = set()
    for name, its_groups in sorted(groups_of.items()):
        _require_two_groups(name, its_groups)
        if all(_is_one_image(group) for group in its_groups):
            held += _draw_images(its_groups, seed)
        else:
            uneven_classes.add(name)
    uneven = [group for group in groups if group[0].class_name in uneven_classes]
    return held + _draw_groups(uneven, seed)


def _counts(group: Group) -> Counter[str]:
    return Counter(file.class_name for file in group)


def _is_one_image(group: Group) -> bool:
    """Say whether a group is only an image of one class, with any copies of it."""
    return len(_counts(group)) == 1 and not subfolders([group])


def _require_two_groups(name: str, groups: list[Group]) -> None:
    if len(groups) > 1:
        return
    folders = subfolders(groups)
    if not folders:
        raise Refused(
            f"The class {name} has only one image, not counting copies. It needs at least two, "
            "one to train on and one to hold out. Add more, or move its folder away."
        )
    if len(folders) == 1:
        cause = f"are in the subfolder {some_of(folders)}"
        fix = "Add images in a second subfolder"
    else:
        cause = f"are in subfolders that share a name or a copy of an image ({some_of(folders)})"
        fix = "Remove the shared copies, or add images in another subfolder"
    raise Refused(
        f"All the images of the class {name} {cause}. Such images stay on one side of the split, "
        f"so the class cannot be both trained on and scored. {fix}. If the images do not belong "
        "together, move them up into the class's own folder."
    )


def _draw_images(groups: list[Group], seed: int) -> list[Group]:
    """Draw a fifth of one class's distinct images, and at least one."""
    count = max(1, round(HELD_OUT_SHARE * len(groups)))
    _, rows = slurmfit.split(len(groups), count / len(groups), seed)
    return [groups[row] for row in rows]


def _draw_groups(groups: list[Group], seed: int) -> list[Group]:
    """Draw from groups that differ in size and may span classes."""
    counts = [_counts(group) for group in groups]
    random = np.random.default_rng(seed)
    for _ in range(ATTEMPTS):
        rows = _choose(counts, random.permutation(len(groups)).tolist())
        if rows is not None:
            return [groups[row] for row in rows]
    shared = [group for group in groups if len(_counts(group)) > 1]
    raise Refused(
        "Found no split that gives every class images on both sides, because each subfolder stays "
        f"on one side and these appear in several classes: {some_of(subfolders(shared))}. Add "
        "images in further subfolders. If two subfolders share only their name, rename one."
    )


def _choose(counts: list[Counter[str]], order: list[int]) -> set[int] | None:
    """Go through the groups in one order. Return those to hold out, or None at a dead end."""
    totals: Counter[str] = Counter()
    for count in counts:
        totals.update(count)
    held: Counter[str] = Counter()
    chosen: set[int] = set()

    def leaves_images_to_train_on(row: int) -> bool:
        return all(held[name] + size < totals[name] for name, size in counts[row].items())

    def gain(row: int) -> float:
        """Return how much nearer this group would bring its classes to the wanted share."""
        total = 0.0
        for name, size in counts[row].items():
            error_before = held[name] / totals[name] - HELD_OUT_SHARE
            error_after = error_before + size / totals[name]
            total += error_before**2 - error_after**2
        return total

    for row in order:
        if gain(row) > 0 and leaves_images_to_train_on(row):
            chosen.add(row)
            held.update(counts[row])

    # A class whose groups are all large has none yet, and takes the one that overshoots least.
    for name in sorted(totals):
        if held[name] == 0:
            possible = [r for r in order if name in counts[r] and leaves_images_to_train_on(r)]
            if not possible:
                return None
            best = max(possible, key=gain)
            chosen.add(best)
            held.update(counts[best])
    return chosen
