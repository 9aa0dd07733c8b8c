"""Follows a script on this machine, and checks that what it names is there.

Nothing of the user's is run. What cannot be worked out is unknown, and gets no fault.
"""

from collections.abc import Iterator, Sequence

from tfhpc.lint.faults import Fault
from tfhpc.lint.job import Job
from tfhpc.lint.machine import running, set_up
from tfhpc.lint.machine.session import Session
from tfhpc.lint.shell import Assignment


def faults_in(job: Job, arguments: Sequence[str] | None, is_on_its_cluster: bool) -> list[Fault]:
    in_container = any(option.name.startswith("container") for option in job.asked.options)
    if not job.is_shell or in_container:
        return []
    return list(follow(Session(job, arguments, is_on_its_cluster)))


def follow(session: Session) -> Iterator[Fault]:
    """Take the script's steps in order. Each one may change the session for those after it."""
    job = session.job
    yield from set_up.starting_folder(session)
    for step in job.steps:
        if isinstance(step, Assignment):
            yield from set_up.assignment(session, step)
        elif step.command.captured:
            continue
        elif set_up.changes_the_shell(step):
            yield from set_up.command(session, step)
        else:
            yield from running.command(session, step)
            session.note_what_it_may_make(step)
