"""Learners keep their notebooks, so each `check(...)` of a released notebook must still work."""

import ast
import inspect
from pathlib import Path

import pytest

from tfhpc import checks


@pytest.mark.tensorflow
@pytest.mark.parametrize("release", ["2b3a6da", "0131ffb"])
def test_each_released_call_finds_its_check_and_fits_its_arguments(release):
    calls = (Path(__file__).parent / release / "check-calls.txt").read_text().splitlines()
    assert len(calls) > 50
    for line in calls:
        call = ast.parse(line, mode="eval").body
        name, *answers = call.args
        named_answers = {keyword.arg: keyword.value for keyword in call.keywords}
        inspect.signature(checks._find(name.value)).bind(*answers, **named_answers)
