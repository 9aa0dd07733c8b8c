"""Finding the student in the file names of Canvas, Blackboard, Brightspace and Moodle."""

import re
from collections import defaultdict
from dataclasses import dataclass

from tfhpc.workshop.marking.hand_ins import HandIn, Parts
from tfhpc.workshop.marking.names import Student, name_in

# liada_LATE_4711_90210_notebook.ipynb, or liada_4711_text.html, or anon_Xy3Zq_90210_notebook.ipynb.
# The first number is the user's, and the second is the file's.
_CANVAS = re.compile(
    r"(?P<name>anon|.+?)(?:_(?:LATE|late))?_(?P<id>(?<=^anon_)[^\W_]+|\d+)"
    r"_(?:(?P<file>\d{3,})_(?P<original>.+)|(?:text|link)\.html)"
)
# Homework 1_ali_attempt_2027-03-15-09-30-00_notebook.ipynb. The word "attempt" is translated.
_BLACKBOARD = re.compile(r"(?P<start>.+?_.+?)_[^\W\d_]+_\d{4}(?:-\d\d){5}(?:$|[_.])")
# 4711-90210 - Ada Li - Mar 15, 2027 930 AM. The first number is the user's.
_BRIGHTSPACE = re.compile(r"(?P<id>\d+)-\d+ - (?P<name>.+?) ?- .*?\b20\d\d\b")
# Ada Li_4711_assignsubmission_file. The number is another one in each assignment.
_MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_")


@dataclass(frozen=True)
class _Match:
    hand_in: HandIn
    folder: Parts  # the folder that holds the name which matched
    fields: re.Match[str]


def students(hand_ins: list[HandIn], episode_names: list[str]) -> dict[HandIn, Student]:
    """Name the student of each file that one of these systems exported."""
    matches = defaultdict(list)
    for hand_in in hand_ins:
        if match := _outermost_match(hand_in):
            matches[match.fields.re].append(match)
    return {
        **_from_moodle(matches[_MOODLE]),
        **_from_blackboard(matches[_BLACKBOARD]),
        **_from_brightspace(matches[_BRIGHTSPACE]),
        **_from_canvas(matches[_CANVAS], episode_names),
    }


def _outermost_match(hand_in: HandIn) -> _Match | None:
    """The system chose the outermost name. A student could have chosen any inside it."""
    for depth, part in enumerate(hand_in.parts):
        # Canvas puts this word before "anon", and otherwise after the name.
        part = re.sub(r"^LATE_(?=anon_)", "", part)
        for pattern in (_MOODLE, _BLACKBOARD, _BRIGHTSPACE, _CANVAS):
            if fields := pattern.match(part):
                return _Match(hand_in, hand_in.parts[:depth], fields)
    return None


def _from_brightspace(matches: list[_Match]) -> dict[HandIn, Student]:
    return {match.hand_in: Student(match.fields["name"], match.fields["id"]) for match in matches}


def _from_canvas(matches: list[_Match], episode_names: list[str]) -> dict[HandIn, Student]:
    """Leave out names that only look like Canvas's, such as ml_101_2027_ada and ml_101_2027_bo."""
    originals = defaultdict(set)
    for match in matches:
        if match.fields["file"]:
            original = name_in(match.fields["original"], episode_names)
            originals[match.fields["id"], match.fields["file"]].add(original)
    return {
        match.hand_in: Student(match.fields["name"], match.fields["id"])
        for match in matches
        if len(originals[match.fields["id"], match.fields["file"]]) <= 1
    }


def _from_moodle(matches: list[_Match]) -> dict[HandIn, Student]:
    """Join assignments by the student's name, unless one assignment has two of that name."""
    numbers = defaultdict(set)
    for match in matches:
        numbers[match.folder, match.fields["name"].casefold()].add(match.fields["id"])
    shared_names = {name for (_, name), found in numbers.items() if len(found) > 1}
    found = {}
    for match in matches:
        name = match.fields["name"]
        is_shared = name.casefold() in shared_names or name == "Participant"
        found[match.hand_in] = Student(name, (match.fields["id"] or "") if is_shared else "")
    return found


def _from_blackboard(matches: list[_Match]) -> dict[HandIn, Student]:
    """Split ASSIGNMENT_USERNAME, although each of the two may have underscores in it.

    Blackboard adds a receipt to each attempt, which gives the user name. Without it, the
    assignment is taken to be the part that all names in the folder begin with.
    """
    starts = defaultdict(set)
    from_receipts = {}
    for match in matches:
        start = match.fields["start"]
        starts[match.folder].add(start)
        is_receipt = match.hand_in.parts[-1] == f"{match.fields[0]}txt"
        user = re.search(r"\(([^()]+)\)\s*$", match.hand_in.first_line)
        if is_receipt and user and start.endswith(f"_{user[1]}"):
            from_receipts[start] = user[1]
    found = {}
    for match in matches:
        words = match.fields["start"].split("_")
        user_name = "_".join(words[_words_of_assignment(starts[match.folder]) :])
        found[match.hand_in] = Student(from_receipts.get(match.fields["start"], user_name))
    return found


def _words_of_assignment(starts: set[str]) -> int:
    """Count the words that all of these begin with. Each has at least one, and keeps its last."""
    count = 0
    for column in zip(*(start.split("_")[:-1] for start in starts), strict=False):
        if len(set(column)) > 1:
            break
        count += 1
    return max(count, 1)
