"""Leaving each verdict in a workshop's class folder. See docs/class-view.md."""

import json
import os
import secrets
import stat
import struct
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

FORMAT = 2
JOB_FAILED = "job failed"  # in place of a verdict
WHAT_IS_SHARED = (
    "In this workshop, each check tells your instructor your user name, the exercise, the verdict,"
    " which hint you got, and the time. If a job from your copy fails, they are told its number and"
    " the kind of error. None of your code or logs is sent, and classmates cannot see any of this."
)
NOTICE = f"{WHAT_IS_SHARED} To stop this, run tfhpc start on your copy with --no-sharing."
ACCESS_LIST = "system.posix_acl_access"  # the attribute in which Linux keeps a file's list
READ, WRITE, ENTER = 4, 2, 1
_RECORD = ".tfhpc.json"
_PATIENCE_SECONDS = 2  # A file server that hangs must not hold up the notebook.


def top_of_copy() -> Path:
    """Return the top of the learner's copy, for a notebook that is there or one folder down."""
    return Path() if os.path.exists(_RECORD) else Path("..")


def class_folder(top: Path) -> Path | None:
    """Return the class folder of the copy at `top`, if it has one and the learner shares."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((top / _RECORD).read_bytes())
        return Path(record["class_folder"]) if record["shares"] else None
    return None


@cache
def tell_once() -> None:
    """Tell the learner what is shared, at the first check of a notebook."""
    print(f"({NOTICE})")


def leave(folder: Path, exercise: str, verdict: str, diagnosis: str = "", job: str = "") -> None:
    """Add a verdict to this process's file in the class folder. A failure is not reported."""
    entry = {
        "format": FORMAT,
        "time": round(time.time()),
        "exercise": exercise,
        "verdict": verdict,
        "diagnosis": diagnosis,
        "job": job,
    }
    writer = threading.Thread(target=_append, args=(folder, json.dumps(entry)), daemon=True)
    writer.start()
    writer.join(_PATIENCE_SECONDS)


def keeps_files_private(folder: Path) -> bool:
    """Say whether only the folder's owner can list it, or remove other people's files from it."""
    mode = folder.stat().st_mode
    is_sticky = bool(mode & stat.S_ISVTX)
    can_be_listed = bool(mode & (stat.S_IRGRP | stat.S_IROTH))
    return is_sticky and not can_be_listed


def access_list(owner: int, users: dict[int, int], group: int = 0) -> bytes:
    """Pack an access control list as Linux stores it. Users who are not in it get no access.

    `owner` and `group` are the permissions of the file's owner and of its group. `users` gives
    the permissions of further users, by their numbers.
    """
    # The version and the tags are those of linux/posix_acl_xattr.h and linux/posix_acl.h.
    version, no_id = 2, 2**32 - 1
    owner_tag, user_tag, group_tag, mask_tag, others_tag = 1, 2, 4, 16, 32
    mask = group
    entries = [(owner_tag, owner, no_id)]
    for user, permissions in sorted(users.items()):
        entries.append((user_tag, permissions, user))
        mask |= permissions
    entries += [(group_tag, group, no_id), (mask_tag, mask, no_id), (others_tag, 0, no_id)]
    return struct.pack("<I", version) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def _append(folder: Path, line: str) -> None:
    with suppress(OSError):
        if not keeps_files_private(folder):
            return
        path = folder / _secret_name(os.getpid())
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        with open(os.open(path, flags, 0o600), "w") as file:
            _let_read(folder.stat().st_uid, file.fileno())
            # The line end comes first, because a full disk may have cut the last line short.
            file.write(f"\n{line}")


@cache
def _secret_name(process: int) -> str:
    """Make up a file name that nobody can guess, once for each process."""
    return f"{secrets.token_hex(16)}.jsonl"


def _let_read(instructor: int, descriptor: int) -> None:
    try:
        os.setxattr(descriptor, ACCESS_LIST, access_list(READ | WRITE, {instructor: READ}))
    except (OSError, AttributeError):
        # This file system has no such lists. Still, only the instructor can find the file's name.
        os.fchmod(descriptor, 0o644)
