"""The troubleshooting page, from the table that `tfhpc explain` uses."""

from itertools import groupby

from tfhpc.explain.table import Entry, entries
from tfhpc.lesson.markup import code_block
from tfhpc.paths import ROOT
from tfhpc.sites import Site


def render(site: Site) -> str:
    parts = []
    for group, members in groupby(entries(), key=lambda entry: entry.group):
        parts += [f"## {group}", *map(_section, members)]
    return "\n\n".join(parts) + "\n"


def _section(entry: Entry) -> str:
    parts = [f"### {entry.title}", code_block(entry.message, "text")]
    parts.append(f"{entry.means}{_source(entry)}")
    if entry.fix:
        parts.append(f"**What to do.** {entry.fix}")
    if entry.bash:
        parts.append(code_block(entry.bash, "bash"))
    if entry.python:
        parts.append(code_block(entry.python, "python"))
    if entry.read:
        parts.append(f"More in {_link(entry)}.")
    return "\n\n".join(parts)


def _source(entry: Entry) -> str:
    name = f"[a public report]({entry.source})" if "://" in entry.source else entry.source
    return f" *(Quoted from {name}.)*" if entry.quoted else ""


def _link(entry: Entry) -> str:
    page = f"{entry.page}.md"
    lines = (ROOT / page).read_text(encoding="utf-8").splitlines()
    return f"[{next(line[2:] for line in lines if line.startswith('# '))}](../{page})"
