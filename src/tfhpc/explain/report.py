"""Say what was found, for a terminal or as JSON."""

import re
import shlex
import textwrap
from dataclasses import asdict
from typing import Any

from tfhpc.explain import memory
from tfhpc.explain.cases import Case
from tfhpc.explain.diagnosis import Diagnosis, Event
from tfhpc.explain.findings import Finding, examine
from tfhpc.explain.request import draft
from tfhpc.explain.table import CHECKS, WORDING, Entry
from tfhpc.scheduler import Job, clock
from tfhpc.text import printable

PAGE = "learners/troubleshooting.html"
NOTEBOOK = "notebooks/reference/troubleshooting.ipynb"
_ASK_SLURM = f"{WORDING['ask_slurm']}\n\n    {WORDING['ask_slurm_command']}"


def report(found: Diagnosis) -> str:
    return describe(Case(found))


def describe(case: Case, ask: bool = False) -> str:
    """`ask` adds the request for help, which otherwise comes only when the cause is not known."""
    found = case.found
    warnings = [note for note in found.notes if note.kind != "harmless"]
    harmless = [note for note in found.notes if note.kind == "harmless"]
    parts = [_job(case)]
    if found.first:
        parts += [_explain(found.first, case, examine(case))]
        parts.append(_list(WORDING["later"], found.failures[1:]))
        parts.append(_list(WORDING["related"], [*found.outlived, *warnings]))
    else:
        parts += _without_failure(case)
        parts += [_wrap(" ".join(note.particulars)) for note in harmless]
        if warnings:
            parts.append(WORDING["attention"])
        parts += [_explain(warning, case) for warning in warnings]
        parts.append(_list(WORDING["outlived"], found.outlived))
    parts.append(_list(WORDING["harmless"], harmless))
    if harmless and not (found.first or warnings):
        parts.append(_links("messages-that-you-can-ignore"))
    if ask or _needs_help(case):
        parts += [WORDING["request"], _indent(draft(case))]
    text = "\n\n".join(filter(None, parts))
    return "\n".join(printable(line, instead=" ") for line in text.split("\n"))


def as_data(case: Case, ask: bool = False) -> dict[str, Any]:
    """What `--json` prints for one case. reference/explain.md lists the keys."""
    found = case.found

    def data(event: Event, finding: Finding | None = None) -> dict[str, Any]:
        entry = event.entry if _is_known(event) else None
        seen: dict[str, Any] = {"line": event.number or None, "text": "\n".join(event.lines)}
        seen |= {"place": event.place or None, "particulars": event.particulars}
        if not entry:
            return {"id": None, "headline": WORDING["unknown"], "certain": False} | seen
        settled = finding.title if finding else ""
        seen |= {
            "headline": settled or event.headline,
            "certain": bool(settled or event.is_certain),
        }
        seen["found"] = "\n".join([finding.says, finding.fix]).strip() if finding else None
        check = None if seen["certain"] else CHECKS.get(entry.check)
        seen["check"] = _filled(check["bash"], event, case) if check else None
        advice = {"means": entry.means, "fix": entry.fix, "bash": _filled(entry.bash, event, case)}
        advice |= {"python": entry.python, "page": f"{PAGE}#{entry.anchor}"}
        return {"id": entry.name, "title": entry.title} | seen | advice

    return {
        "verdict": case.verdict,
        "log": case.log or None,
        "job": asdict(case.job) | {"alike": case.alike} if case.job else None,
        "cause": data(found.first, examine(case)) if found.first else None,
        "later": [data(one) for one in found.failures[1:]],
        "warnings": [
            data(one) for one in (*found.outlived, *found.notes) if one.kind != "harmless"
        ],
        "harmless": [data(one) for one in found.notes if one.kind == "harmless"],
        "success": found.success.text if found.success and case.verdict == "succeeded" else None,
        "request": draft(case) if ask or _needs_help(case) else None,
    }


def _is_known(event: Event) -> bool:
    return event.kind not in ("unknown", "echo")


def _needs_help(case: Case) -> bool:
    if case.found.first:
        return not _is_known(case.found.first)
    return case.verdict == "undecided" and bool(case.found.doubts)


def _job(case: Case) -> str:
    """Return what Slurm knows of the job, or nothing if only a log was given."""
    job = case.job
    if not job:
        return ""
    heading = f"Job {job.id} ({job.name}): {job.state}"
    if case.verdict == "waiting":
        rows = [f"{heading} ({job.reason})"]
    elif case.verdict == "running":
        rows = [heading, *_usage(job, case.log)]
    else:
        rows = [f"{heading}, exit code {job.exit_code}:{job.signal}", *_usage(job, case.log)]
    if case.alike:
        more = f" and {len(case.alike) - 10} more" if len(case.alike) > 10 else ""
        rows.append(f"Alike:  {' '.join(case.alike[:10])}{more}")
    if job.state == "COMPLETED" and case.found.first:
        rows.append(
            "Slurm sees only how the script's last command ended. `set -e` stops at the first."
        )
    return "\n".join(rows)


def _usage(job: Job, log: str) -> list[str]:
    nodes = f", on {job.nodes}" if job.nodes else ""
    peak = f"{job.memory_peak / 2**20:,.0f} MB at its peak" if job.memory_peak else "not measured"
    asked = f", of {job.memory_asked / 2**20:,.0f} MB asked for" if job.memory_asked else ""
    no_log = f"none at {job.log}" if job.log else "none, as it wrote to a terminal"
    return [
        f"Time:   {job.used} of {job.limit}{nodes}",
        f"Memory: {peak}{asked}",
        f"GPU:    {'asked for' if job.has_gpu else 'none asked for'}",
        f"Log:    {log or no_log}",
    ]


def _without_failure(case: Case) -> list[str]:
    found = case.found
    if case.verdict == "waiting":
        return ["It has not started. `squeue --me --start` estimates when it will."]
    if case.verdict == "succeeded" and found.success:
        return [WORDING["succeeded"], _evidence(found.success)]
    if found.empty:
        advice = WORDING["empty"]
        return [_wrap(advice), "" if case.job else _ASK_SLURM, _links("the-job-left-no-log")]
    if case.verdict == "running":
        heading = "It is still running, and its log shows no error so far."
    else:
        heading = WORDING["doubtful" if found.doubts else "undecided"]
    shown = found.doubts[:5] or found.tail[-3:]
    rows = "\n".join(f"  line {one.number}: {one.text}" for one in shown)
    label = WORDING["doubts" if found.doubts else "tail"]
    return [heading, f"{label}:\n{rows}", "" if case.job else _ASK_SLURM]


def _explain(event: Event, case: Case, finding: Finding | None = None) -> str:
    entry, evidence = event.entry, _evidence(event)
    if not event.number and case.found.tail:
        last = "\n".join(one.text for one in case.found.tail[-4:])
        evidence += f"\nThe log ends with:\n{_indent(last)}"
    if entry is None:
        hint = event.hint
        advice = (
            " ".join([f"{hint.title}.", *event.particulars, hint.means, hint.fix])
            if hint
            else WORDING["unknown_advice"]
        )
        return "\n\n".join([WORDING["unknown"], evidence, _wrap(advice)])
    settled = finding.title if finding else ""
    parts = [settled or event.headline, evidence]
    keeps_advice = not settled or (finding and finding.keeps_advice)
    if keeps_advice:
        parts.append(_wrap(" ".join(event.particulars)))
    if finding:
        parts += [_wrap(f"{WORDING['found']} {finding.says}"), _indent(finding.fix)]
    if keeps_advice:
        parts += _advice(event, entry, case, is_certain=bool(settled) or event.is_certain)
    return "\n\n".join(filter(None, [*parts, _links(entry.anchor, entry.page)]))


def _advice(event: Event, entry: Entry, case: Case, is_certain: bool) -> list[str]:
    parts = [_wrap(f"{WORDING['means' if is_certain else 'usually_means']} {entry.means}")]
    if entry.check and not is_certain:
        check = CHECKS[entry.check]
        parts.append(_wrap(f"{WORDING['check']} {check['says']}"))
        parts.append(_indent(_filled(check["bash"], event, case)))
    parts.append(_wrap(f"{WORDING['fix']} {entry.fix}"))
    return [*parts, _indent(_filled(entry.bash, event, case)), _indent(entry.python)]


def _evidence(event: Event) -> str:
    if not event.number:
        return f"Slurm says: {event.text}"
    lines = event.lines
    where = WORDING["line" if lines[0] == event.text else "around_line"]
    place = [f"{WORDING['place']} {event.place}"] if event.place else []
    return "\n".join([where.format(number=event.number), _indent("\n".join(lines)), *place])


def _filled(commands: str, event: Event, case: Case) -> str:
    """Put what is known of the job in the place of the words in capitals."""
    known = {"SCRIPT": case.script, "LOG": case.log}
    sizes: list[float] = [*(memory.reached_and_allowed(event.text) or ())]
    if job := case.job:
        known |= {"JOBID": job.id, "NODE": job.nodes}
        if job.memory_asked:  # Slurm's record has a unit, which the log's figures lack
            sizes = [max(job.memory_asked, job.memory_peak or 0) / memory.MEGABYTE]
        if job.limit_seconds:
            known["MORE_TIME"] = clock(2 * job.limit_seconds // 60)
    if sizes:
        known["MORE_MEMORY"] = memory.next_request(max(sizes))
    return re.sub(r"\b[A-Z_]+\b", lambda word: shlex.quote(known.get(word[0]) or word[0]), commands)


def _list(heading: str, events: list[Event]) -> str:
    rows = []
    for one in events:
        what = one.entry.title if one.entry else one.text.splitlines()[0]
        rows.append(f"  {f'line {one.number}' if one.number else 'Slurm'}: {what}")
    return "\n".join([f"{heading}:", *rows]) if rows else ""


def _links(anchor: str, page: str = "") -> str:
    more = f"\nTaught in:    {page}.html" if page else ""
    return f"On the site:  {PAGE}#{anchor}\nIn your copy: {NOTEBOOK}{more}"


def _wrap(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 88, break_on_hyphens=False, break_long_words=False)


def _indent(text: str) -> str:
    return textwrap.indent(text.strip(), "    ")
