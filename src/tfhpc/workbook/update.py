"""Bringing a learner's copy up to date. Nothing that they changed, wrote or still need is lost."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from tfhpc.files import write
from tfhpc.lesson import copies
from tfhpc.workbook import checksums, copy, keeping, needs

# This file has a line "CHECKSUM NAME" for everything that an unfinished update may have written.
_UNDER_WAY = ".tfhpc-under-way"
# Other folders may hold a whole data set, so they are not searched to any depth.
_PLACES_OF_CODE = ("*", "*/*", "slurm/**/*", "notebooks/**/*", "more/**/*")


@dataclass
class Outcome:
    """What an update did. Files are named by their paths from the top of the copy."""

    written: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # These stay, although ours are newer.
    moved: list[str] = field(default_factory=list)  # These keep the old modules: see keeping.py.
    outdated: list[str] = field(default_factory=list)  # Even so, these cannot run.
    retired: dict[str, str] = field(default_factory=dict)  # These stay, each for its reason.
    has_own_environment: bool = False


def update(top: Path, files: copies.Files, record: copy.Record) -> Outcome:
    """Make the copy at `top` hold `files`, and save its record."""
    outcome = Outcome()
    outcome.has_own_environment = not _link_environment(top, record)
    copy.save_record(top, record)
    newest = {name: checksums.of(name, content) for name, content in files.items()}
    handed_out = _begin(top, newest, record)

    present = {name: checksums.possible(top / name) for name in {*files, *record.files}}
    untouched = {
        name
        for name, possible in present.items()
        if any(f"{checksum} {name}" in handed_out for checksum in possible)
    }
    changing = {name for name in untouched & files.keys() if newest[name] not in present[name]}
    theirs = _code_files(top) - untouched
    retiring = record.files.keys() - files.keys()

    users = _users(top, theirs, retiring)
    outcome.moved = keeping.keep(top, theirs | users.keys(), untouched, changing, files)
    outcome.outdated = [name for name in outcome.moved if keeping.needs_the_old_reader(top, name)]

    for name, content in files.items():
        if present[name] and name not in untouched:
            if record.files.get(name) != newest[name]:
                outcome.edited.append(name)
            continue
        if newest[name] not in present[name]:
            write(top / name, content)
            outcome.written.append(name)
        if copies.is_executable(content):
            copies.make_executable(top / name)
        record.files[name] = newest[name]

    # An old module that nobody needs is deleted, since it would invite edits that nothing reads.
    users = _users(top, theirs, retiring)
    for name in sorted(retiring):
        if present[name] and name not in untouched:
            outcome.retired[name] = f"you changed it, and {_fate(name, files)}"
        elif present[name] and name in users:
            outcome.retired[name] = f"your {users[name]} needs it, although {_fate(name, files)}"
        else:
            (top / name).unlink(missing_ok=True)
            del record.files[name]

    copy.save_record(top, record)
    (top / _UNDER_WAY).unlink()
    return outcome


def _begin(top: Path, newest: dict[str, str], record: copy.Record) -> set[str]:
    """Note what may be written now, and return "CHECKSUM NAME" for all that we have handed out.

    Without the note, the files of an interrupted update would later look like the learner's edits.
    """
    journal = top / _UNDER_WAY
    lines = {f"{checksum} {name}" for name, checksum in newest.items()}
    if journal.exists():
        lines.update(journal.read_text(encoding="utf-8").splitlines())
    write(journal, "\n".join(sorted(lines)).encode())
    return lines | {f"{checksum} {name}" for name, checksum in record.files.items()}


def _code_files(top: Path) -> set[str]:
    """Return the names of the copy's programs, scripts and notebooks."""
    names = set()
    for pattern in _PLACES_OF_CODE:
        for path in top.glob(pattern):
            name = path.relative_to(top).as_posix()
            is_hidden = "/." in f"/{name}"
            if path.suffix in needs.CODE_SUFFIXES and not is_hidden and path.is_file():
                names.add(name)
    return {name for name in names if not keeping.is_in_kept_folder(name)}


def _users(top: Path, theirs: set[str], retiring: set[str]) -> dict[str, str]:
    """For each retiring file that is needed, even through others, name a file of theirs that does.

    A program in a kept folder has its modules beside it, unless another file imports it.
    """
    users: dict[str, str] = {}
    if not retiring:
        return users
    for user in sorted(name for name in theirs if not keeping.has_been_kept(top, name)):
        seen, unread = {user}, [user]
        while unread:
            name = unread.pop()
            imported = needs.imported(top, name) & (theirs | retiring)
            for needed in (imported | needs.named(top, name, retiring)) - seen:
                seen.add(needed)
                unread.append(needed)
                if needed in retiring:
                    users.setdefault(needed, user)
    return users


def _fate(name: str, files: copies.Files) -> str:
    if name.endswith(".ipynb"):
        for new in files:
            if Path(new).name == Path(name).name:
                return f"this workshop keeps a new one at {new}"
    return "the lesson no longer uses it"


def _link_environment(top: Path, record: copy.Record) -> bool:
    """Point .venv at this environment, unless it is the learner's own. Say whether it now does."""
    link = top / ".venv"
    environment = Path(sys.prefix).resolve()  # We may be running through that link.
    if link.is_symlink() and _is_our_link(link, record):
        if link.readlink() != environment:
            link.unlink()
            link.symlink_to(environment)
        record.environment = str(environment)
    elif not link.is_symlink() and not link.exists():
        link.symlink_to(environment)
        record.environment = str(environment)
    return link.resolve() == environment


def _is_our_link(link: Path, record: copy.Record) -> bool:
    if record.format >= 3:
        return str(link.readlink()) == record.environment
    # Formats 1 and 2 do not say, but their link was always made just before the record was saved.
    record_file = link.with_name(copy.RECORD)
    is_older = link.lstat().st_mtime <= record_file.stat().st_mtime
    return is_older and (not link.exists() or (link / "bin/tfhpc").exists())
