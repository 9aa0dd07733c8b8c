"""Which images belong together, and so must lie on the same side of every split."""

from collections import defaultdict
from collections.abc import Hashable

from . import copies, names
from .layouts import File
from .survey import Survey, shown_path

Group = list[File]
STAYS_FIRST = ("test", "validation", "train")  # where a group is in two splits, the first keeps it


def skip_contradictions(files: list[File], survey: Survey) -> list[File]:
    """Return the files without those images that are filed under more than one class."""
    classes_of: dict[bytes, set[str]] = defaultdict(set)
    for file in files:
        classes_of[survey.examined[file.path].pixel_digest].add(file.class_name)
    for file in files:
        classes = sorted(classes_of[survey.examined[file.path].pixel_digest])
        if len(classes) > 1:
            survey.skipped[file.path] = f"the same image is filed under {' and '.join(classes)}"
    return [file for file in files if file.path not in survey.skipped]


def find(files: list[File], survey: Survey) -> list[Group]:
    """Group the copies of each image, and the images of each subfolder.

    A subfolder's name counts across classes, since one patient may appear in several. Two groups
    that share an image become one.
    """
    leaders = _Leaders()
    first_with: dict[Hashable, str] = {}
    for file in files:
        shared: list[Hashable] = [survey.examined[file.path].pixel_digest]
        if file.subfolder:
            shared.append(names.subfolder_key(file.subfolder))
        for key in shared:
            leaders.join(file.path, first_with.setdefault(key, file.path))
    for path, other in copies.near_copies({f.path: survey.examined[f.path] for f in files}):
        leaders.join(path, other)

    groups: dict[str, Group] = defaultdict(list)
    for file in files:
        groups[leaders.of(file.path)].append(file)
    return list(groups.values())


def skip_leaks(groups: list[Group], survey: Survey, top: str) -> list[Group]:
    """Where the user's own split divides a group, keep only its held-out part."""
    kept_groups = []
    for group in groups:
        split = min({file.split for file in group}, key=STAYS_FIRST.index)
        kept = [file for file in group if file.split == split]
        kept_groups.append(kept)

        originals = {survey.examined[file.path].pixel_digest: file.path for file in kept}
        subfolders = {names.subfolder_key(file.subfolder) for file in kept if file.subfolder}
        for file in group:
            if file.split == split:
                continue
            original = originals.get(survey.examined[file.path].pixel_digest)
            if original:
                reason = f"an exact copy of {shown_path(original, top)}"
            elif file.subfolder and names.subfolder_key(file.subfolder) in subfolders:
                reason = f"the subfolder {file.subfolder} is in the {split} set too"
            elif file.subfolder or subfolders:
                reason = f"a copy of an image ties it to {shown_path(kept[0].path, top)}"
            else:
                reason = f"a resized or recompressed copy of {shown_path(kept[0].path, top)}"
            survey.skipped[file.path] = reason
    return kept_groups


def subfolders(groups: list[Group]) -> set[str]:
    """Return the names of the subfolders that these groups hold."""
    return {file.subfolder for group in groups for file in group if file.subfolder}


class _Leaders:
    """Sets of paths that can be merged (union-find). One path of each set stands for it."""

    def __init__(self) -> None:
        self._parent: dict[str, str] = {}

    def of(self, path: str) -> str:
        leader = path
        while leader in self._parent:
            leader = self._parent[leader]
        while path != leader:  # shorten the way for the next search
            parent = self._parent[path]
            self._parent[path] = leader
            path = parent
        return leader

    def join(self, path: str, other: str) -> None:
        leader, other_leader = self.of(path), self.of(other)
        if leader != other_leader:
            self._parent[leader] = other_leader
