"""The rules, by subject. Each takes a Job and yields its faults."""

from tfhpc.lint.rules import (
    arrays,
    commands,
    environment,
    gpus,
    header,
    launching,
    logs,
    network,
    rendezvous,
    requests,
    signals,
    site,
    steps,
    values,
)

_SUBJECTS = (
    header,
    values,
    requests,
    site,
    logs,
    gpus,
    launching,
    steps,
    rendezvous,
    network,
    environment,
    commands,
    arrays,
    signals,
)
RULES = [rule for subject in _SUBJECTS for rule in subject.RULES]
