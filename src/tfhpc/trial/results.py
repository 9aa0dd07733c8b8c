"""Finds results that a job writes and then loses, with no error."""

import ast
import os
import re

from tfhpc.trial.evidence import Event, Evidence, source_of
from tfhpc.trial.submitting import array_tasks
from tfhpc.trial.verdict import Problem

_SENDS_FILES = re.compile(r"\b(scp|sftp|rsync|rclone|aws|gsutil|globus|curl|mail)\b")
_REMOVES_A_FOLDER = re.compile(r"(?m)^[^#\n]*\brm +-\w*[rR]")
_CHOOSES_BY_TASK = re.compile(r"(?m)^\s*(if|elif|case|test|\[|\(\().*SLURM_ARRAY_TASK_ID")
_CHOICES = (ast.If, ast.IfExp, ast.Match, ast.List, ast.Tuple, ast.Dict)


def deleted(evidence: Evidence) -> list[Problem]:
    """The last program wrote in a scratch folder, and the job ended with no new file anywhere."""
    programs = evidence.events("scratch")
    removal = _REMOVES_A_FOLDER.search(evidence.script)
    if evidence.files_left != [] or not programs or not programs[-1]["names"]:
        return []
    if not removal or _SENDS_FILES.search(evidence.script):
        return []
    names = ", ".join(programs[-1]["names"][:3])
    message = f"The program wrote {names}, but the script deleted that. The job leaves no new file."
    advice = "Copy the results to $SLURM_SUBMIT_DIR before their folder is deleted."
    line = evidence.in_script(evidence.script.count("\n", 0, removal.start()) + 1)
    return [Problem("lost-results", message, [line], advice)]


def overwritten(evidence: Evidence) -> list[Problem]:
    """Every file that this task of an array left has a name that is fixed in the program."""
    array = evidence.directive("array")
    if not array or len(array_tasks(evidence.script)) < 2 or not evidence.files_left:
        return []
    takes_turns = re.search(r"%1\b", array.code)  # Then each task may carry on from the last.
    if takes_turns or _CHOOSES_BY_TASK.search(evidence.script):
        return []
    fixed = {
        os.path.realpath(os.path.join(event["folder"], event["path"])): event
        for event in evidence.events("replaced")
        if _is_the_same_for_every_task(event, evidence)
    }
    if not set(evidence.files_left) <= set(fixed):
        return []
    event = fixed[evidence.files_left[0]]
    message = f"Every task of the array writes {event['path']}, so only the last result is kept."
    advice = "Put the task's number, SLURM_ARRAY_TASK_ID, in the name of the file."
    return [Problem("lost-results", message, [*evidence.places(event), array], advice)]


def _is_the_same_for_every_task(event: Event, evidence: Evidence) -> bool:
    if event["folder"] != os.path.realpath(evidence.plan.folder):
        return False  # Each task may have a folder of its own.
    is_named = False
    for place in event["places"]:
        try:
            nodes = _unconditional(ast.parse(source_of(place["file"])))
        except (SyntaxError, ValueError):
            return False
        if not any(getattr(node, "lineno", 0) == place["line"] for node in nodes):
            return False
        is_named |= any(isinstance(n, ast.Constant) and n.value == event["path"] for n in nodes)
    return is_named


def _unconditional(node: ast.AST) -> list[ast.AST]:
    """Return the parts of a program that are not in a branch, or in a list to choose from."""
    is_main = isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)
    if isinstance(node, _CHOICES) and not is_main:
        return []
    inner = [part for child in ast.iter_child_nodes(node) for part in _unconditional(child)]
    return [node, *inner]
