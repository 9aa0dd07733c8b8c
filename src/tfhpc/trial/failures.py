"""Finds what failed in a trial, whether or not the script's exit status shows it."""

import linecache
import math
import os
import re
import signal
from dataclasses import replace

from tfhpc.trial.evidence import Event, Evidence, FailedCommand, Place
from tfhpc.trial.inside.tfhpc_trial.events import is_own
from tfhpc.trial.verdict import Problem

# These often give a status other than 0 in a script that works. With `set -e` they still count.
_OFTEN_FAILS = re.compile(
    r"""(\w+=[$]\()?(\(\(|\[|let\s|test\s|(e|p)?grep\s|diff\s|cmp\s|which\s|type\s|command\ -v
    |read\s|mkdir\s|rm\s|rmdir\s|p?kill\s|nvidia-smi|nvcc\s|ulimit\s|module\ (purge|unload|list)
    |(conda\ |source\ )?deactivate|(source|[.])\s+\S*(bashrc|profile)\b)""",
    re.VERBOSE,
)
_BROKEN_PIPE = 128 + signal.SIGPIPE
_CALLS = ("fit", "save", "save_weights", "finish")
_WRONG_ARGUMENTS = re.compile(r": error: (unrecognized arguments|argument |the following arg)")
_NOISE = re.compile(r"\s*$|\++ |srun: |tfhpc try: |[IW]0000 |\S+ \S+: [IW] ")


def find(evidence: Evidence) -> list[Problem]:
    """Return the failures in the order in which they happened."""
    in_python = [_ending(event, evidence) for event in _endings(evidence)]
    in_shell = []
    for command in evidence.failed_commands:
        line = evidence.in_script(command.line)
        inside = [one for one in in_python if command.began <= one.time <= command.ended]
        inside = [one for one in inside if not _has_script_line(one, evidence)]
        for problem in inside:
            is_about_arguments = _WRONG_ARGUMENTS.search(problem.message)
            problem.places.insert(0 if is_about_arguments else len(problem.places), line)
        if not inside and _matters(command, line, evidence):
            in_shell.append(_failed_command(command, line, evidence))

    problems = [*in_python, *in_shell, *_caught_errors(evidence), *_faults(evidence)]
    for event in evidence.events("cannot-start"):
        place = evidence.last_line or evidence.in_script(1)
        problems = [one for one in problems if one.places[:1] != [place]]
        problems.append(Problem("command", event["message"], [place], time=event["time"]))
    complaints = _complaint_of_the_shell(evidence)
    if not (in_python or in_shell):
        problems += complaints or _bad_ending(evidence)
    for complaint in complaints:
        # The hooks see neither sh nor another script, so that failure would come first.
        if not evidence.last_line or complaint.places[-1].file != evidence.plan.script:
            problems.append(replace(complaint, time=0))
    problems.sort(key=lambda problem: problem.time)
    distinct: dict[tuple[str, ...], Problem] = {}  # Each task of an srun reports the same.
    for problem in problems:
        distinct.setdefault(tuple(map(str, problem.places[:1])) or (problem.message,), problem)
    return list(distinct.values())


def _endings(evidence: Evidence) -> list[Event]:
    """Return the event that ended each Python program that failed."""
    first: dict[str, Event] = {}
    raised = _last_calls_that_raised(evidence)
    for event in evidence.events("exception", "exit"):
        if not event["may_be_expected"] or _led_to_a_failure(event, evidence):
            first.setdefault(event["process"], event)
    for event in raised:  # slurmfit's refusals end a program without an exception being shown.
        if _led_to_a_failure(event, evidence):
            first.setdefault(event["process"], event)
    return list(first.values())


def _led_to_a_failure(event: Event, evidence: Evidence) -> bool:
    """Say whether the line of the script that was running then failed, and did so soon after."""
    ends = [one.ended for one in evidence.failed_commands if one.began <= event["time"]]
    if evidence.status:
        ends.append(evidence.ended["time"])
    return any(0 <= end - event["time"] < 15 for end in ends)


def _last_calls_that_raised(evidence: Evidence) -> list[Event]:
    """A program may try again, with a smaller batch for example. Only its last try counts."""
    last = {}
    for call in _CALLS:
        for event in evidence.events(f"{call}-raised", f"{call}-returned"):
            last[event["process"], call] = event
    return [event for event in last.values() if event["kind"].endswith("-raised")]


def _ending(event: Event, evidence: Evidence) -> Problem:
    message = event["message"]
    if not message:  # The program has printed its own, as argparse does.
        after = [one for one in evidence.failed_commands if one.ended >= event["time"]]
        message = _last_words(evidence.log(after[0].log_size if after else None), lines=1)
    return Problem("crash", _shortened(message), evidence.places(event), time=event["time"])


def _has_script_line(problem: Problem, evidence: Evidence) -> bool:
    return any(place.file == evidence.plan.script for place in problem.places)


def _matters(command: FailedCommand, line: Place, evidence: Evidence) -> bool:
    ended_the_script = bool(evidence.status) and line == evidence.last_line
    if ended_the_script:
        return True
    is_asked_to_stop = line.code.startswith("wait") and command.status == 128 + signal.SIGTERM
    return not (_OFTEN_FAILS.match(line.code) or command.status == _BROKEN_PIPE or is_asked_to_stop)


def _failed_command(command: FailedCommand, line: Place, evidence: Evidence) -> Problem:
    log = evidence.log(command.log_size)
    message = f"The command {_how_it_ended(command.status)}. The log ends with:\n{_last_words(log)}"
    places = _place_of_a_fatal_error(log, evidence) or evidence.last_position(command.began)
    if command.status in (126, 127):  # The command itself could not be run.
        places = []
    problem = Problem("command", message, [*places, line], time=command.ended)
    if line != evidence.last_line:
        problem.advice = "The script carried on after this. Put `set -euo pipefail` at its top."
    return problem


def _how_it_ended(status: int) -> str:
    if status - 128 in set(signal.Signals):
        return f"was killed by {signal.Signals(status - 128).name}"
    return f"ended with status {status}"


def _place_of_a_fatal_error(log: str, evidence: Evidence) -> list[Place]:
    """After a segmentation fault, Python's faulthandler prints the lines that were running."""
    _, found, stack = log.rpartition("Fatal Python error")
    lines = re.findall(r'File "(.+)", line (\d+) in ', stack) if found else []
    return [
        evidence.place(path, int(line), linecache.getline(path, int(line)).strip())
        for path, line in lines
        if is_own(path) and not re.search(r"/lib/python3|/hooks/", path)
    ]


def _caught_errors(evidence: Evidence) -> list[Problem]:
    ended_badly = {event["process"] for event in _endings(evidence)}
    advice = "The program caught this error and carried on, so Slurm would call the job a success."
    return [
        Problem("caught", _shortened(one["message"]), evidence.places(one), advice, one["time"])
        for one in [*_last_calls_that_raised(evidence), *_errors_printed_at_the_end(evidence)]
        if one["process"] not in ended_badly
    ]


def _errors_printed_at_the_end(evidence: Evidence) -> list[Event]:
    """Return those after which a program did no more work. An earlier one may be a skipped file."""
    last = {}
    for event in evidence.events("printed-error", "training"):
        last[event["process"]] = event
    ends = {event["process"]: event["time"] for event in evidence.events("ended")}
    return [
        event
        for process, event in last.items()
        if event["kind"] == "printed-error"
        and not event["may_be_expected"]
        and ends.get(process, math.inf) < event["time"] + 5
    ]


def _faults(evidence: Evidence) -> list[Problem]:
    return [
        Problem(event["fault"], event["message"], evidence.places(event), time=event["time"])
        for event in evidence.events("fault")
    ]


def _complaint_of_the_shell(evidence: Evidence) -> list[Problem]:
    """Return the first error that a shell printed with its line, in the script or in another."""
    pattern = rf"^({re.escape(evidence.plan.script)}|\S+[.]sh): (?:line )?(\d+): (.*)"
    for file, number, words in re.findall(pattern, evidence.log(), re.MULTILINE):
        line = evidence.in_script(int(number))
        if file != evidence.plan.script:
            path = os.path.normpath(os.path.join(evidence.plan.folder, file))
            line = evidence.place(path, int(number), linecache.getline(path, int(number)).strip())
        is_others = line.file != evidence.plan.script and os.path.isabs(line.file)
        is_harmless = "Terminated" in words or (
            _OFTEN_FAILS.match(line.code) and not evidence.status
        )
        if is_others or is_harmless:
            continue
        was_killed = re.match(r" *\d+ [A-Z]", words)
        places = evidence.last_position() if was_killed else []
        return [Problem("command", words.strip(), [*places, line])]
    return []


def _bad_ending(evidence: Evidence) -> list[Problem]:
    script_line = [evidence.last_line] if evidence.last_line else []
    log = evidence.log()
    places = _place_of_a_fatal_error(log, evidence) or evidence.last_position()
    if evidence.status:
        how = f"The script {_how_it_ended(evidence.status)}."
    elif not evidence.ended:
        how = f"The job ended before its script did. Slurm says: {evidence.state}."
    elif failed := [task for task in evidence.tasks if task.status]:
        how = f"Task {failed[0].rank} of srun ended with status {failed[0].status}."
    elif evidence.status == 0 and (started := _never_waited_for(evidence)):
        how = (
            "The script ended while this program was still running, and Slurm would kill the"
            " program. After a command that ends in &, the script must `wait`."
        )
        return [Problem("abandoned", how, [started, *places])]
    else:
        return []
    message = f"{how} The log ends with:\n{_last_words(log)}"
    return [Problem("command", message, [*places, *script_line])]


def _never_waited_for(evidence: Evidence) -> Place | None:
    """Return the line that left Python in the background, if the script never waited for it."""
    code = re.sub(r"(?m)(^|[ \t])#.*", "", evidence.script)
    started = re.search(r"(?m)^.*(python|srun).*[^&]&[ \t]*$", code)
    waits = re.search(r"\b(wait|kill)\b", code)
    has_finished_training = any(fit["state"] == "ended" for fit in evidence.fits)
    if not started or waits or has_finished_training:
        return None
    return evidence.in_script(code.count("\n", 0, started.start()) + 1)


def _last_words(log: str, lines: int = 3) -> str:
    before_the_stack = log.partition("Stack (most recent call first)")[0]
    spoken = [line for line in before_the_stack.splitlines() if not _NOISE.match(line)]
    spoken = spoken or log.strip().splitlines() or ["(The log is empty.)"]
    return "\n".join(line[:300] for line in spoken[-lines:])


def _shortened(message: str) -> str:
    """TensorFlow's errors quote whole tracebacks and arguments, around a line or two of meaning."""
    message = re.sub(r"\x1b\[[\d;]*m", "", message).partition("Arguments received by")[0]
    message = re.sub(r'(?m)^\s*File ".*", line \d+.*\n( {4,}\S.*\n)*', "", message)
    message = re.sub(r"\{\{function_node \S+\}\} ", "", message)
    filler = re.compile(r"\s*($|Detected at node|Traceback \(|\[\[|<stack traces)")
    lines = [line.strip()[:500] for line in message.splitlines() if not filler.match(line)]
    return "\n".join(lines if len(lines) <= 8 else [*lines[:4], "...", *lines[-3:]])
