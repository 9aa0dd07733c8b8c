"""Turns the evidence of a trial into its one verdict."""

import os
import re
from pathlib import Path

from tfhpc import scheduler
from tfhpc.explain.cases import Case
from tfhpc.explain.report import as_data
from tfhpc.explain.scan import scan
from tfhpc.measure import next_request
from tfhpc.measure.units import duration, size
from tfhpc.trial import failures, waste
from tfhpc.trial.estimate import Estimate, Unknown, estimate
from tfhpc.trial.evidence import Evidence, source_of
from tfhpc.trial.submitting import array_tasks
from tfhpc.trial.verdict import Problem, Verdict

SURELY_TOO_LONG = 1.5  # times the script's --time
# The errors that the view gives where the real file system would not.
_LIMIT_OF_THE_VIEW = re.compile(
    r"Value too large for defined data type|Invalid cross-device link|Read-only file system"
    r"|Too many levels of symbolic links"
)
_UNCONFINED = (
    "Nothing was run, because node {node} cannot give the job a throwaway view of your files:"
    " {reason}. A trial needs Linux 5.11 or later, with user namespaces allowed. To run it all the"
    " same, add --unconfined. It then really writes what the job writes, so first send the job's"
    " output to a new folder."
)


def judge(evidence: Evidence) -> Verdict:
    if refusals := evidence.events("unconfined"):
        return Verdict("undecided", _UNCONFINED.format_map(refusals[0]))
    memory = waste.memory(evidence)
    if not evidence.began and not memory:
        return Verdict("undecided", _why_it_did_not_begin(evidence))
    problems = failures.find(evidence)
    if evidence.state in ("CANCELLED", "PREEMPTED", "NODE_FAIL") and not (evidence.ended or memory):
        return Verdict("undecided", f"The trial was stopped from outside: {evidence.state}.")
    if problems and (limit := _limit_that_was_met(problems[0], evidence)):
        return Verdict("undecided", limit, problems)
    if problems:
        _add_advice(problems[0], evidence)
    problems += memory
    if not problems:  # After a failure, idle hardware is only its consequence.
        problems = [*waste.hang(evidence), *waste.idle_nodes(evidence)]
        problems += [*waste.repeated_work(evidence), *waste.idle_gpus(evidence)]
    problems.sort(key=lambda problem: problem.time)

    if problems:
        verdict = Verdict("failed", problems=problems)
        verdict.notes += _doubt_from_shortening(problems[0], evidence)
    elif evidence.was_stopped:
        verdict = _unfinished(evidence)
    else:
        verdict = _ready(evidence)
    if not problems:
        verdict.notes += _errors_that_were_outlived(evidence)
    verdict.notes += _what_was_different(evidence)
    return verdict


def _why_it_did_not_begin(evidence: Evidence) -> str:
    words = "\n".join(evidence.log().strip().splitlines()[-5:])
    return (
        f"The trial could not start your script ({evidence.state}). The nodes must be able to run"
        f" this tfhpc, and to write in {evidence.folder.path.parent}. XDG_CACHE_HOME moves that"
        f" folder.\n{words}"
    )


def _limit_that_was_met(problem: Problem, evidence: Evidence) -> str:
    """Return why the first failure is the trial's own doing, or nothing if it is the job's."""
    for event in evidence.events("impossible"):
        if event["time"] <= problem.time:
            return f"{event['reason']} So it could not test the rest of the job."
    error = _LIMIT_OF_THE_VIEW.search(problem.message)
    if not error or not evidence.plan.is_confined or _would_fail_outside(error[0], problem):
        return ""
    return (
        "The throwaway view could not imitate this change to a file, so the real job may not have"
        ' this error. See "Limits" on the page about tfhpc try.'
    )


def _would_fail_outside(error: str, problem: Problem) -> bool:
    paths = re.findall(r"""(?<![^\s'"‘])/[^\s'"’:;]+""", problem.message)
    if not paths or not error.startswith("Read-only"):
        return False
    path = Path(paths[-1])
    existing = next(place for place in (path, *path.parents) if os.path.exists(place))
    return not os.access(existing, os.W_OK)


def _add_advice(problem: Problem, evidence: Evidence) -> None:
    """Add what `tfhpc explain` knows of this error."""
    with evidence.folder.log.open("rb") as log:
        case = Case(scan(log), str(evidence.folder.log), script=evidence.plan.script)
    case.folder = evidence.plan.folder
    cause = as_data(case)["cause"]
    if not cause or not cause["id"]:
        return
    lines = cause["text"].replace(str(evidence.folder.script), evidence.plan.script).split("\n")
    if any(line.strip()[-40:] in problem.message for line in lines if line.strip()):
        headline = cause.get("headline") or cause["title"]
        parts = [f"{headline.rstrip('.')}.", cause.get("found"), cause["fix"], problem.advice]
        problem.advice = " ".join(dict.fromkeys(filter(None, parts)))


def _doubt_from_shortening(problem: Problem, evidence: Evidence) -> list[str]:
    shortened = [fit for fit in evidence.fits if fit["training"]["cut"] or fit["epochs_left_out"]]
    is_later = any(fit["state"] == "ended" and fit["time"] < problem.time for fit in shortened)
    if not is_later or not re.search("Assert|NotFound|No such file", problem.message):
        return []
    return [
        "This came after a training that the trial had shortened. If the line needs a good score,"
        " or a file from a late epoch, the real job may pass it."
    ]


def _unfinished(evidence: Evidence) -> Verdict:
    summary = f"No fault showed in {duration(evidence.seconds)}, but the job's end was not reached."
    if places := waste.where_it_stopped(evidence):
        summary += f" It was at {places[0]}."
    verdict = Verdict("unfinished", summary)
    if not waste.is_a_server(evidence):
        verdict.notes.append(
            "A trial shortens only Keras's fit and evaluate, and slurmfit's. To reach the end, give"
            " it more --minutes, or make the job smaller with arguments after --."
        )
    _add_memory(verdict, evidence, "so far")
    _compare_with_the_limit(Estimate(evidence.seconds, "", False), verdict, evidence)
    return verdict


def _ready(evidence: Evidence) -> Verdict:
    verdict = Verdict("ready", f"{evidence.plan.script} ran to its end, and no fault showed.")
    was_cut = any(fit["training"]["cut"] for fit in evidence.fits)
    _add_memory(verdict, evidence, "in epochs that were cut short" if was_cut else "")
    if was_cut and _uses_a_cache(evidence):
        verdict.notes.append("A cache() that is still filling needs more memory than a trial sees.")
    try:
        whole = estimate(evidence)
    except Unknown as reason:
        verdict.notes.append(f"There is no estimate of --time, because {reason}.")
        return verdict
    verdict.request[next_request.time_option(whole.seconds)] = whole.basis
    if whole.may_stop_early:
        verdict.notes.append("The time allows for every epoch. EarlyStopping may need fewer.")
    _compare_with_the_limit(whole, verdict, evidence)
    return verdict


def _uses_a_cache(evidence: Evidence) -> bool:
    """Then later epochs are quicker than those of the trial, and need more memory."""
    files = {place["file"] for fit in evidence.fits for place in fit["places"]}
    return any(".cache(" in source_of(file) for file in files)


def _add_memory(verdict: Verdict, evidence: Evidence, when: str) -> None:
    if node := waste.fullest_node(evidence):
        basis = f"the peak was {size(node.usage.peak_memory_mib)} {when}".strip()
        verdict.request[waste.memory_to_ask_for(node)] = basis


def _compare_with_the_limit(whole: Estimate, verdict: Verdict, evidence: Evidence) -> None:
    limit = 60 * evidence.request.minutes
    if not limit or whole.seconds <= limit:
        return
    message = f"The job needs {duration(whole.seconds)} or so, and asks for {duration(limit)}."
    carries_on = scheduler.read_directives(evidence.script).find("requeue", "signal")
    is_doubtful = whole.may_stop_early or _uses_a_cache(evidence) or evidence.plan.is_local
    if carries_on or is_doubtful or whole.seconds < SURELY_TOO_LONG * limit:
        verdict.notes.append(message)
        return
    advice = f"Ask for {next_request.time_option(whole.seconds)}, or train less."
    places = [*filter(None, [evidence.directive("time")])]
    verdict.problems.append(Problem("time", message, places, advice))
    verdict.outcome, verdict.summary = "failed", ""


def _errors_that_were_outlived(evidence: Evidence) -> list[str]:
    first_at: dict[str, str] = {}
    for event in evidence.events("printed-error"):
        for place in evidence.places(event)[:1]:
            first_at.setdefault(str(place), event["message"].partition("\n")[0][:200])
    return [f"The program caught an error in {place}: {text}" for place, text in first_at.items()]


def _what_was_different(evidence: Evidence) -> list[str]:
    notes = []
    if tasks := array_tasks(evidence.script):
        notes.append(f"Of the array, only task {tasks[-1]} was tried.")
    if skipped := dict.fromkeys(event["command"] for event in evidence.events("skipped")):
        notes.append(f"The trial did not run: {', '.join(skipped)}.")
    notes += dict.fromkeys(event["reason"] for event in evidence.events("impossible"))
    if evidence.plan.is_local:
        notes.append("With no Slurm, it ran as one task on this machine. A cluster's times differ.")
    elif any(task.held.pretend for task in evidence.tasks):
        notes.append("The practice cluster's GPUs are pretend, so the CPU did the work.")
    if not evidence.plan.is_confined:
        notes.append("The trial was not confined. Delete what it wrote before you submit the job.")
    return notes
