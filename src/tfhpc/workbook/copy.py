"""Making and updating a learner's copy. A file that they changed is never overwritten."""

import hashlib
import itertools
import json
import re
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from filelock import FileLock

from tfhpc import sites
from tfhpc.errors import UserError, refuse_newer
from tfhpc.files import write
from tfhpc.lesson.edition import edition
from tfhpc.lesson.notebooks import learner_notebooks, to_text
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.workbook.arrangement import MORE, arrange
from tfhpc.workbook.kernel import KERNELSPEC

FORMAT = 2  # only for a workshop's copy, so that any other still opens in the first release
RECORD = ".tfhpc.json"
_UNDER_WAY = ".tfhpc-under-way"  # "CHECKSUM NAME" of all that an unfinished update may write
_FOLDERS = ("slurm", "figures", "recorded", "containers", "checks")


@dataclass
class Record:
    """What a copy was made with, and the checksum of each file as it was handed out."""

    format: int = 1
    site: str = "generic"
    account: str | None = None  # None leaves the choice to the profile
    reservation: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    workshop: str = ""
    class_folder: str | None = None  # where checks leave their verdicts
    shares: bool = True  # unless the learner has declined


def top_of(folder: Path) -> Path:
    """The copy or clone that `folder` is a part of, as notebooks/ is, or else `folder` itself."""
    if not (folder / RECORD).exists():
        for part in (folder, *folder.parents):
            marks = (part.parent / RECORD, part.parent / "_toc.yml")
            if part.name in ("notebooks", MORE, "runs", *_FOLDERS) and any(map(Path.exists, marks)):
                return part.parent
    return folder


def turn(folder: Path) -> FileLock:
    """Two updates of one copy take turns, as when two Jupyter sessions start together."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".tfhpc.lock")


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    if not path.exists():
        return Record()
    try:
        stored = json.loads(path.read_bytes())
        refuse_newer(folder, stored["format"], FORMAT)
        return Record(**stored)
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(
            f"{path} is damaged. Delete it and run tfhpc start again, with your --site, "
            "--account and --reservation. Your own changes will be kept."
        ) from error


def material(site: sites.Site, workshop: Workshop | None = None) -> dict[str, bytes]:
    """Every file of a new copy, by its path in the copy."""
    files = {}
    with edition(workshop) as root:
        notebooks = learner_notebooks(site, root)
        for path, notebook in (arrange(notebooks, workshop) if workshop else notebooks).items():
            notebook.metadata.kernelspec = KERNELSPEC
            files[path.as_posix()] = to_text(notebook).encode()
        for path in sorted(path for name in _FOLDERS for path in (root / name).rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                content = path.read_bytes()
                if path.suffix == ".sbatch":
                    content = sites.fill(content.decode(), site).encode()
                files[path.relative_to(root).as_posix()] = content
    return files


def update(folder: Path, files: dict[str, bytes], record: Record) -> tuple[list[str], list[str]]:
    """Return the files written, and the changed files that were kept though we have newer ones."""
    journal = folder / _UNDER_WAY
    ours = set(journal.read_text(encoding="utf-8").splitlines()) if journal.exists() else set()
    newest = {name: _checksum(_substance(name, content)) for name, content in files.items()}
    ours |= {f"{checksum} {name}" for name, checksum in newest.items()}
    _save(folder, record)
    write(journal, "\n".join(sorted(ours)).encode())
    ours |= {f"{checksum} {name}" for name, checksum in record.files.items()}

    written, kept = [], []
    for name, content in files.items():
        path = folder / name
        present = _checksums(path)
        if present and not any(f"{checksum} {name}" in ours for checksum in present):
            if record.files.get(name) != newest[name]:
                kept.append(name)
            continue
        if newest[name] not in present:
            write(path, content)
            written.append(name)
        if path.parent.name == "bin":
            path.chmod(0o755)
        record.files[name] = newest[name]
    _link_environment(folder / ".venv")
    _save(folder, record)
    journal.unlink()
    return written, kept


def retire(folder: Path, files: dict[str, bytes], record: Record) -> dict[str, str]:
    """Delete the untouched files that the lesson no longer has, and say why each other one stays.

    Left there, an old module would invite edits that no program reads. A learner's own program
    can still import it by name, through tfhpc_compat.
    """
    scripts = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for pattern in ("*", "slurm/**/*")
        for path in sorted(folder.glob(pattern))
        if path.suffix in (".sbatch", ".sh", ".py") and path.is_file()
    }
    theirs = {n: text for n, text in scripts.items() if _checksum(text) != record.files.get(n)}
    staying = {}
    for name in sorted(record.files.keys() - files.keys()):
        path = folder / name
        mention = re.compile(rb"\b%b\b" % re.escape(path.name.encode()))
        users = [user for user, text in theirs.items() if mention.search(text)]
        if path.exists() and record.files[name] not in _checksums(path):
            staying[name] = f"you changed it, and {_fate(name, files)}"
        elif path.exists() and users:  # it may be run by its path
            staying[name] = f"your {users[0]} names it, although {_fate(name, files)}"
        else:
            path.unlink(missing_ok=True)
            del record.files[name]
    _save(folder, record)
    return staying


def find(wanted: str, files: dict[str, bytes]) -> str:
    """The file meant by 02, 02-keras, train.sbatch, reference/glossary or a whole path."""
    typed = Path(wanted.zfill(2) if wanted.isdigit() else wanted).as_posix().lower()
    last = Path(typed).name
    paths = {name: Path("/", name.lower()) for name in files}
    near = [name for name in files if paths[name].parent.name in ("notebooks", MORE, "slurm")]
    rules: list[Callable[[Path], bool]] = [
        lambda path: f"/{typed}".endswith(str(path)),
        lambda path: any(str(p).endswith(f"/{typed}") for p in (path, path.with_suffix(""))),
        lambda path: path.name.startswith(last.zfill(2) if last.isdigit() else last),
    ]
    # A short name means a notebook or a job script before it means anything else.
    tries = ([n for n in names if rule(paths[n])] for rule in rules for names in (near, files))
    matches = next(filter(None, tries), [])
    if len(matches) == 1:
        return matches[0]
    choices = matches or [name for name in near if name.endswith(".ipynb")]
    shown = ", ".join(Path(name).name if name in near else name for name in choices)
    raise UserError(f"--fresh {wanted} must name exactly one file, such as one of: {shown}.")


def set_aside(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-old{number}") for number in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))


def drop_reservation(folder: Path, only: str = "") -> None:
    """Take the reservation out of the scripts that the learner edited or wrote, too."""
    for script in folder.glob("slurm/**/*.sbatch"):
        before = script.read_bytes()
        text = sites.without_reservation(before.decode(errors="surrogateescape"))
        is_meant = re.search(rb"--reservation[= ]'?%b" % re.escape(only.encode()), before)
        if is_meant and (after := text.encode(errors="surrogateescape")) != before:
            write(script, after)


def _fate(name: str, files: dict[str, bytes]) -> str:
    if moved := [
        new for new in files if name.endswith(".ipynb") and Path(new).name == Path(name).name
    ]:
        return f"this workshop keeps a new one at {moved[0]}"
    return "the lesson no longer uses it"


def _save(folder: Path, record: Record) -> None:
    stored = asdict(record) | {"format": FORMAT}
    if not record.workshop:
        stored = {key: stored[key] for key in ("format", "site", "account", "reservation", "files")}
        stored["format"] = 1
    write(folder / RECORD, json.dumps(stored, indent=1).encode())


def _link_environment(link: Path) -> None:
    environment = Path(sys.prefix).resolve()  # first, since we may be running through this link
    if link.is_symlink() and link.readlink() != environment:
        link.unlink()
    if not link.is_symlink() and not link.exists():
        link.symlink_to(environment)


def _checksums(path: Path) -> set[str]:
    """Of each form in which the file may have been recorded."""
    if not path.exists():
        return set()
    content = path.read_bytes()
    if path.suffix != ".ipynb":
        return {_checksum(content)}
    return set(map(_checksum, [content, _substance(path.name, content), _unopened(content)]))


def _substance(name: str, content: bytes) -> bytes:
    """What a learner can lose. Opening a notebook, or folding and unfolding it, changes none."""
    try:
        cells = json.loads(content)["cells"] if name.endswith(".ipynb") else None
        return content if cells is None else json.dumps([_cell(cell) for cell in cells]).encode()
    except (ValueError, TypeError, KeyError, AttributeError):
        return content


def _cell(cell: dict[str, Any]) -> list[object]:
    work = [cell.get(key) or None for key in ("execution_count", "outputs", "attachments")]
    return [cell["cell_type"], "".join(cell["source"]), cell["metadata"].get("tags") or None, *work]


def _unopened(content: bytes) -> bytes:
    """The first release recorded a notebook whole, so take out what Jupyter adds on opening it."""
    try:
        notebook = json.loads(content)
        notebook["metadata"] = {"kernelspec": KERNELSPEC, "language_info": {"name": "python"}}
        for cell in notebook["cells"]:
            cell["metadata"] = {
                key: value for key in ("jupyter", "tags") if (value := cell["metadata"].get(key))
            }
            cell["source"] = "".join(cell["source"])
        return to_text(nbformat.from_dict(notebook)).encode()
    except (ValueError, TypeError, KeyError, AttributeError):
        return content


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
