"""Finding a student's name in the name that they, or their instructor, gave to a file or folder."""

import re
from dataclasses import dataclass

_SEPARATORS = r"[\s_.,-]"
_ENDINGS = re.compile(r"(?:\.(?:ipynb|txt|json|zip|html?|pdf|py|docx?|tar|t?gz|7z|rar))+$", re.I)
# What Jupyter, browsers, `tfhpc start --fresh` and people add to tell two versions apart.
_VERSION = (
    rf"{_SEPARATORS}*(?:\(\d+\)|(?:old|copy|final|draft|checkpoint)(?: ?\d+)?|v\d+|(?<=-)\d)"
    r"(?![^\W_])"
)


@dataclass(frozen=True)
class Student:
    """Whose a file is. Students of one name are different people if `number` differs."""

    name: str
    number: str = ""

    @property
    def key(self) -> tuple[str, str]:
        """What stays the same when the name is written in another way, as Ada Li and ada_li."""
        return " ".join(words(self.name)) or self.name, self.number


def words(name: str) -> list[str]:
    """Split a name into its words, in lower case."""
    return re.sub(_SEPARATORS, " ", name.casefold()).split()


def without_endings(file_name: str) -> str:
    """Remove endings such as .ipynb.txt. Other dots may belong to a name, as in ada.li."""
    return _ENDINGS.sub("", file_name)


def name_in(file_name: str, episode_names: list[str]) -> str:
    """Return what is left of a file's name without the episode's name and any mark of a version."""
    name = without_endings(file_name)
    for episode in sorted(episode_names, key=len, reverse=True):
        spelling = f"{_SEPARATORS}?".join(map(re.escape, episode.split("-")))
        pattern = rf"{_SEPARATORS}*{spelling}(?:{_VERSION})*{_SEPARATORS}*"
        name = re.sub(pattern, " ", name, flags=re.IGNORECASE)
    return name.strip()
