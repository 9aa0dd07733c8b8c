"""The rules of `tfhpc explain` as data: their form, their sources, and the page made from them."""

import mmap
import re
import string
import sysconfig
from pathlib import Path

import nbformat
import pytest
from docutils.nodes import make_id

from failure_logs import LOGS, REAL, TABLE, read
from tfhpc import sites
from tfhpc.book.blocks import versions
from tfhpc.explain.report import NOTEBOOK
from tfhpc.explain.table import CHECKS, KINDS, Pattern, entries, regex
from tfhpc.lesson.blocks import troubleshooting
from tfhpc.paths import ROOT

each_entry = pytest.mark.parametrize("entry", entries(), ids=lambda entry: entry.name)
PACKAGES = Path(sysconfig.get_path("purelib"))
# The sources that are installed here. docs/explain-rules.md says how the others were checked.
INSTALLED = {
    "TensorFlow": (PACKAGES, "tensorflow/libtensorflow_*.so.2", "tensorflow/python/framework/*.py"),
    "Keras": (PACKAGES, "keras/src/**/*.py"),
    "PyTorch": (ROOT, ".venv-torch/lib/*/site-packages/torch/**/*.[ps][yo]"),
    "Slurm": (Path("/usr"), "sbin/slurm*", "bin/s[br][au]*", "lib/*/slurm*/libslurmfull.so"),
    "Lmod": (Path("/usr/share/lmod"), "lmod/messageDir/en.lua"),
    "tfhpc": (ROOT, "slurm/**/*.py", "slurm/**/*.sh", "ondemand/**/*.erb"),
}


@each_entry
def test_an_entry_is_well_formed(entry):
    assert entry.kind in KINDS
    assert bool(entry.fix) == (entry.kind != "harmless")
    assert make_id(entry.title) == entry.anchor
    assert set(entry.explains) <= {*TABLE, "unknown"}
    assert entry.proves in ("", "title", "cause")
    needs_check = entry.proves != "cause" and entry.kind not in ("harmless", "hint")
    assert (entry.check in CHECKS) == needs_check, "say how to tell its causes apart"
    for text in entry.patterns:
        assert "|" not in re.sub(r"\(.*\)|\[.*\]|\\\|", "", text), "keep | inside brackets"
        assert not Pattern(text, entry).may_match(lambda word: False), f"{text} needs a fixed word"
    for pattern, says in entry.details:
        fields = {field for _, field, _, _ in string.Formatter().parse(says) if field}
        assert fields <= set(regex(pattern).groupindex)


@each_entry
def test_the_page_shows_real_wording_or_names_its_source(entry):
    assert entry.quoted == bool(entry.source)
    if entry.quoted:
        found = read(entry.message.encode())
        finding = found.first or found.notes[0]
        assert entry in (finding.entry, finding.hint)
    else:
        words = [part.strip().encode() for part in entry.message.split("...")]
        logs = [log for name, log in REAL.items() if name.split(".")[0] in (entry.name, "healthy")]
        assert any(all(part in log for part in words) for log in logs)


def test_the_quick_check_passes_every_pattern_that_matches():
    texts = [entry.message for entry in entries()] + [log.decode()[-900:] for log in LOGS.values()]
    text = "\n".join(texts)
    for pattern in (Pattern(rule, entry) for entry in entries() for rule in entry.patterns):
        if match := pattern.search(text):
            assert pattern.may_match(match[0].__contains__), pattern.text


@pytest.mark.full
@pytest.mark.parametrize("source", INSTALLED)
def test_a_quoted_message_is_in_the_software_that_prints_it(source):
    folder, *patterns = INSTALLED[source]
    paths = [path for pattern in patterns for path in folder.glob(pattern) if path.stat().st_size]
    missing = set()
    for entry in entries():
        if entry.source == source:
            # The longest run of words, since the software puts the rest of a message together.
            words = max(re.split(r"\.\.\.|: |\d+", entry.message), key=len)
            missing.add(words.strip(" ()").encode())
    assert missing
    for path in paths:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            text = re.sub(rb'"\s*\n\s*f?"', b"", data) if path.suffix == ".py" else data
            missing = {words for words in missing if text.find(words) < 0}
    assert not missing


def test_the_table_names_only_files_that_exist():
    assert len({entry.anchor for entry in entries()}) == len(TABLE) == len(entries())
    page = troubleshooting.render(sites.load())
    for path in set(re.findall(r"\b(?:slurm|requirements)/\w+\.\w+", page)):
        assert (ROOT / path).is_file()


def test_the_notebook_that_reports_name_holds_every_entry():
    text = "\n".join(cell.source for cell in nbformat.read(ROOT / NOTEBOOK, 4).cells)
    assert all(f"### {entry.title}\n" in text for entry in entries())


def test_versions_come_from_the_lock():
    locked = re.search(r"^keras==(\S+)", (ROOT / "requirements/lock.txt").read_text(), re.M)
    assert re.search(rf"\| `keras` +\| {locked[1]} ", versions.render(sites.load()))
