"""Who the students are, and whether they can read a folder."""

import grp
import os
import pwd
import stat
from pathlib import Path

from tfhpc.errors import UserError
from tfhpc.lesson.workshop_file import Workshop


def user_id(name: str) -> int | None:
    """Return the number of a user, or None if they have no account on this machine."""
    try:
        return pwd.getpwnam(name).pw_uid
    except KeyError:
        return None


def group_id(name: str | None) -> int | None:
    """Return the number of a Unix group, or None if no group is named."""
    if not name:
        return None
    try:
        return grp.getgrnam(name).gr_gid
    except KeyError:
        raise UserError(f"There is no group {name!r}. `id -Gn` lists yours.") from None


def members(group: str) -> set[str]:
    """Return the user names in a Unix group, or none if no group is named."""
    number = group_id(group)
    if number is None:
        return set()
    # A group's own list leaves out those for whom it is the primary group.
    primary = {user.pw_name for user in pwd.getpwall() if user.pw_gid == number}
    return primary | set(grp.getgrgid(number).gr_mem)


def roll(workshop: Workshop) -> list[str]:
    """Return the user names of the class, as far as the workshop file gives them."""
    return sorted(members(workshop.group).union(workshop.learners))


def first_closed(top: Path, group: int | None = None) -> Path | None:
    """Find the first path above or inside `top` that is closed to a user who owns none of it.

    The user belongs to `group` only. Access control lists are not looked at.
    """
    real = top.resolve()
    for parent in (*reversed(top.absolute().parents), *reversed(real.parents)):
        if not _allows(parent, stat.S_IXOTH, group):
            return parent
    if not real.is_dir():
        return None if _allows(real, stat.S_IROTH, group) else real
    for folder, subfolders, files in os.walk(real):
        if not _allows(folder, stat.S_IROTH | stat.S_IXOTH, group):
            return Path(folder)
        # Python does without a cache that it cannot read, and nobody reads locks and dot folders.
        subfolders[:] = [name for name in subfolders if name != "__pycache__" and name[0] != "."]
        for name in files:
            if not name.endswith(".lock") and not _allows(f"{folder}/{name}", stat.S_IROTH, group):
                return Path(folder, name)
    return None


def _allows(path: str | Path, wanted: int, group: int | None) -> bool:
    """`wanted` is given as the permission bits of other users."""
    info = os.lstat(path)
    is_program = stat.S_ISREG(info.st_mode) and info.st_mode & stat.S_IXUSR and "/bin/" in str(path)
    if is_program:
        wanted |= stat.S_IXOTH
    granted = info.st_mode >> 3 if info.st_gid == group else info.st_mode
    return granted & wanted == wanted
