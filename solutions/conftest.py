"""Makes nbval strict: only tagged cells are masked, and a cell that never ran is a failure."""

import pytest
from nbval.plugin import NbCellError

from tfhpc.optional import SKIPPED

# Padding goes with the number, since a wider number is padded less.
NUMBERS = {r" *[-+]?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?\.? *": "#", r"#(?:s|ms|us)/": "#s/"}


def pytest_configure(config):
    config.addinivalue_line("markers", "full: slow, so left out of `make test`")
    config.addinivalue_line("markers", "gpu: needs a real GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if hasattr(item, "cell"):
        tags = item.cell.metadata.get("tags", [])
        if item.cell.execution_count is None:  # nbval would pass it without comparing
            item.raise_cell_error("This cell was never executed. Run: tfhpc sync --force")
        item.options["check"] = "output-varies" not in tags
        item.parent.sanitize_patterns = NUMBERS if "numbers-vary" in tags else {}
        if "stderr" not in item.parent.skip_compare:  # GPU libraries warn where CPUs do not
            item.parent.skip_compare += ("stderr",)
    try:
        return (yield)
    except NbCellError:
        _skip_if_it_said_so(item)
        raise


def _skip_if_it_said_so(item):
    for output in item.test_outputs or []:
        if output.get("text", "").startswith(SKIPPED):
            pytest.skip(output["text"].strip())
