"""The workbook as one file that installs, for a reader who has only the site."""

import gzip
import io
import re
import shlex
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

import tfhpc
from tfhpc import files
from tfhpc.lesson.markup import code_block

FOLDER = "tensorflow-on-hpc"
NAME = f"{FOLDER}.tar.gz"
PLACE = ":::{workbook}\n:::"  # where a page offers it


def stage(book: Path, root: Path, clone_url: str, profile: Path | None) -> str:
    """Write the archive among the site's sources, and return the text that offers it."""
    content, notes = workbook(root), []
    if profile:
        name = re.sub(r"[^a-z0-9]+", "-", profile.stem.lower()).strip("-") or "ours"
        content[f"sites/{name}.toml"] = profile.read_bytes()
        notes.append(f"It holds this cluster's profile: where you give `--site`, `{name}` will do.")
    if clone_url:
        notes.append("Or use git, in place of downloading, copying and unpacking the archive:")
        notes.append(code_block(shlex.join(["git", "clone", clone_url, FOLDER]), "bash"))
    packed = pack(content)
    files.write(book / "downloads" / NAME, packed)
    link = f"{{download}}`Download {NAME} </downloads/{NAME}>` ({len(packed) / 1e6:.0f} MB)."
    return "\n\n".join([link, *notes])


def workbook(root: Path) -> dict[str, bytes]:
    """A clone without its history and tests. It is the same from a clone and from a wheel."""
    source = Path(tfhpc.__file__).parents[1]
    code = {f"src/{name}": text for name, text in read(source, "tfhpc")}
    return lesson_files(root) | code


def lesson_files(root: Path) -> dict[str, bytes]:
    shipped = Path(__file__).with_name("shipped.txt").read_text(encoding="utf-8").split()
    return {name: content for top in shipped for name, content in read(root, top)}


def read(root: Path, top: str) -> Iterator[tuple[str, bytes]]:
    """The files at or under root/top, without hidden ones and what Python or a wheel added."""
    for path in sorted([root / top, *(root / top).rglob("*")]):
        name = path.relative_to(root)
        added = any(part[0] == "." or part in ("__pycache__", "_lesson") for part in name.parts)
        if path.is_file() and not added:
            yield name.as_posix(), path.read_bytes()


def pack(contents: dict[str, bytes]) -> bytes:
    """A .tar.gz that says nothing of who built it."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in contents.items():
            member = tarfile.TarInfo(f"{FOLDER}/{name}")
            member.size, member.mtime = len(content), int(time.time())
            member.mode = 0o755 if content.startswith(b"#!") else 0o644
            tar.addfile(member, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), compresslevel=6)
