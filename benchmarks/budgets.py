"""Measures each notebook, the site's build and `tfhpc --help` against their budgets."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from tabulate import tabulate

from slurmfit import files
from tfhpc import lesson, sites
from tfhpc.book import kernel
from tfhpc.lesson.notebooks import solution_notebook
from tfhpc.paths import ROOT

BUDGETS = {
    "slowest cell, s": 30,
    "slowest notebook, s": 90,
    "mean notebook, s": 45,
    "largest notebook, GB": 3,
    "site, s": 60,
    "tfhpc --help, s": 0.3,
}


def time_command(*arguments: str) -> float:
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "tfhpc", *arguments], check=True, capture_output=True)
    return time.monotonic() - started


def main() -> int:
    costs, rows = {}, []
    for page in lesson.pages("episodes"):
        print(f"Running {page.stem}", flush=True)
        notebook = solution_notebook(page, sites.load())
        cost = costs[page.stem] = kernel.execute(notebook, ROOT / "solutions")
        seconds = [f"{cost.seconds:.0f}", f"{cost.slowest_cell_seconds:.0f}"]
        rows.append([page.stem, *seconds, f"{cost.peak_gb:.1f}"])
    print(tabulate(rows, ["Episode", "Seconds", "Slowest cell, s", "Peak memory, GB"]))
    with tempfile.TemporaryDirectory() as folder:
        figures = [
            max(cost.slowest_cell_seconds for cost in costs.values()),
            max(cost.seconds for cost in costs.values()),
            statistics.mean(cost.seconds for cost in costs.values()),
            max(cost.peak_gb for cost in costs.values()),
            time_command("build", "--out", folder),
            statistics.median(time_command("--help") for _ in range(5)),
        ]
    measured = dict(zip(BUDGETS, figures, strict=True))
    over = [name for name in BUDGETS if measured[name] > BUDGETS[name]]
    limits = [
        [name, limit, round(measured[name], 2), "over" if name in over else ""]
        for name, limit in BUDGETS.items()
    ]
    print()
    print(tabulate(limits, ["Budget", "Limit", "Measured", ""]))
    episodes = {name: asdict(cost) for name, cost in costs.items()}
    Path("_build").mkdir(exist_ok=True)
    record = measured | {"episodes": episodes}
    files.write_text(Path("_build/budgets.json"), json.dumps(record, indent=1))
    return 1 if over else 0


if __name__ == "__main__":
    raise SystemExit(main())
