"""Deciding whose each file is. Where the folders could mean two things, the instructor is asked."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from tfhpc.errors import UserError
from tfhpc.lesson import Episode
from tfhpc.lesson.exercises import check_names
from tfhpc.workshop.marking import exports
from tfhpc.workshop.marking.hand_ins import HandIn
from tfhpc.workshop.marking.names import Student, name_in, without_endings, words

# A folder with one of these words in its name may hold the whole class.
_CLASS_WORDS = re.compile(r"\b(?:submissions?|exports?|downloads?|gradebook|hand(?:ed)? ?ins?)\b")
# These words say what a file or folder holds, and not whose it is.
_COMMON_WORDS = re.compile(
    r"\b(?:(?:week|day|lab|part|episode|attempt|version|v|hw|homework|assignment|session) ?\d+"
    r"|(?:untitled|copy|old|new|final|draft|backup)\d*|homework|assignment|answers|solutions?"
    r"|notebooks?|more|reference|work|workbook)\b|\(\d+\)"
)
# Files beside the hand-ins that belong to no student. Brightspace adds index.html.
_CLASS_FILES = re.compile(r"index\.html|readme.*|.*\.(?:csv|toml|xlsx)|.*\.out", re.IGNORECASE)


@dataclass
class Row:
    """One student, and all that they handed in."""

    name: str
    hand_ins: list[HandIn]
    notes: list[str]


def rows(hand_ins: list[HandIn], episodes: list[Episode], folder_each: bool = False) -> list[Row]:
    """Sort the files by student. With `folder_each`, every folder at the top is one student's."""
    visible = [hand_in for hand_in in hand_ins if not hand_in.is_hidden]
    owners = exports.students(visible, [episode.name for episode in episodes])
    others = [hand_in for hand_in in visible if hand_in not in owners]
    owners |= _Sorter(episodes, folder_each).owners(others, depth=0)

    by_student = defaultdict(list)
    for hand_in in visible:
        if hand_in in owners:
            by_student[owners[hand_in].key].append(hand_in)
    namesakes = Counter(name for name, _ in by_student)
    found = []
    for (name, number), own in sorted(by_student.items()):
        spellings = sorted({owners[hand_in].name for hand_in in own})
        label = spellings[0]
        if number and (namesakes[name] > 1 or name in ("anon", "participant")):
            label = f"{label} ({number})"
        notes = [f"also named {', '.join(spellings[1:])}"] if len(spellings) > 1 else []
        found.append(Row(label, own, notes))
    return found


def _is_named_for_a_class(folder: str) -> bool:
    return bool(_CLASS_WORDS.search(" ".join(words(folder))))


class _Sorter:
    """Finds the students among files and folders that people named.

    Its methods take the files of one folder, and `depth`, the number of parts in its path.
    """

    def __init__(self, episodes: list[Episode], folder_each: bool) -> None:
        self.episode_names = [episode.name for episode in episodes]
        self.episode_numbers = {
            exercise: episode.number
            for episode in episodes
            for exercise in check_names(episode.path)
        }
        self.folder_each = folder_each

    def owners(self, hand_ins: list[HandIn], depth: int) -> dict[HandIn, Student]:
        """Name the owner of each file in a folder that holds several students' work."""
        loose = []
        subfolders = defaultdict(list)
        for hand_in in hand_ins:
            if len(hand_in.parts) > depth + 1:
                subfolders[hand_in.parts[depth]].append(hand_in)
            elif hand_in.cells or not _CLASS_FILES.fullmatch(hand_in.parts[depth]):
                loose.append(hand_in)
        with_notebooks = {without_endings(one.parts[depth]) for one in hand_ins if one.cells}

        found = self._owners_by_file_name(loose)
        for name, inside in subfolders.items():
            # The only folder is more likely a class than one student, unless it is in export/.
            is_alone = with_notebooks == {without_endings(name)} and not any(
                map(_is_named_for_a_class, inside[0].parts[:depth])
            )
            if self._holds_several_students(inside, depth + 1, is_alone):
                found |= self.owners(inside, depth + 1)
            else:
                found |= dict.fromkeys(inside, self._student(inside[0], depth))
        return found

    def _owners_by_file_name(self, hand_ins: list[HandIn]) -> dict[HandIn, Student]:
        found = {hand_in: self._student(hand_in, len(hand_in.parts) - 1) for hand_in in hand_ins}
        # The number in ada_03 is an episode's and the one in student_03 is not. All files must
        # agree with the first reading, or it could put two students into one row.
        numbered = {}
        for hand_in, student in found.items():
            match = re.fullmatch(r"(\D.*?)[ _.-]+(\d\d)", student.name)
            if match and hand_in.cells:
                numbered[hand_in] = match
        if all(match[2] in self._episodes_of(one) for one, match in numbered.items()):
            found |= {hand_in: Student(match[1]) for hand_in, match in numbered.items()}
        return found

    def _student(self, hand_in: HandIn, depth: int) -> Student:
        """A file or folder with no student's name in it is a student by itself, under its path."""
        name = name_in(hand_in.parts[depth], self.episode_names)
        is_file = len(hand_in.parts) == depth + 1
        if name and not (is_file and re.match(r"untitled\b|untitled\d", name, re.IGNORECASE)):
            return Student(name)
        path = "/".join(hand_in.parts[: depth + 1])
        return Student(path, number=path)

    def _holds_several_students(self, hand_ins: list[HandIn], depth: int, is_alone: bool) -> bool:
        """Tell a folder such as export/ from one student's folder."""
        if self.folder_each:
            return False
        folder = hand_ins[0].parts[depth - 1]
        notebooks = [hand_in for hand_in in hand_ins if hand_in.cells]
        by_name = defaultdict(list)
        for notebook in notebooks:
            by_name[self._names_below(notebook, depth)].append(notebook)
        nameless = by_name.pop((), [])

        names_nobody = not _CLASS_WORDS.sub("", " ".join(self._own_words(folder))).strip()
        if names_nobody and (by_name or self._repeats(nameless)):
            return True
        if len(by_name) < 2:
            return False
        if is_alone or _is_named_for_a_class(folder):
            return True
        named = [notebook for notebook in notebooks if notebook not in nameless]
        if self._are_renamed_episodes(named):
            return False
        first, second, *_ = (own[0].path for own in by_name.values())
        raise UserError(
            f"It is not clear whether {first} and {second} are one student's or two. If"
            f" {'/'.join(hand_ins[0].parts[:depth])} holds several students, mark it by itself or"
            " move them out of it. If each folder is one student, add --folder-per-student."
        )

    def _names_below(self, notebook: HandIn, depth: int) -> tuple[str, ...]:
        """Return the parts of a path below the folder that might name somebody other than it."""
        known = {*self._own_words(notebook.parts[depth - 1]), *self._episodes_of(notebook)}
        names = []
        for part in notebook.parts[depth:]:
            own = self._own_words(part)
            if not known.issuperset(own):
                names.append(" ".join(own))
        return tuple(names)

    def _own_words(self, part: str) -> list[str]:
        text = " ".join(words(name_in(part, self.episode_names)))
        return _COMMON_WORDS.sub("", text).split()

    def _are_renamed_episodes(self, notebooks: list[HandIn]) -> bool:
        """Whether they lie side by side, one for each episode, under names such as "my job"."""
        folders = {notebook.parts[:-1] for notebook in notebooks}
        names = [without_endings(notebook.parts[-1]) for notebook in notebooks]
        name_an_episode = any(name_in(name, self.episode_names) != name for name in names)
        return len(folders) == 1 and not name_an_episode and not self._repeats(notebooks)

    def _repeats(self, notebooks: list[HandIn]) -> bool:
        """Whether two of the notebooks are of one episode."""
        numbers = [number for notebook in notebooks for number in self._episodes_of(notebook)]
        return len(numbers) > len(set(numbers))

    def _episodes_of(self, notebook: HandIn) -> set[str]:
        known = notebook.exercises & self.episode_numbers.keys()
        return {self.episode_numbers[exercise] for exercise in known}
