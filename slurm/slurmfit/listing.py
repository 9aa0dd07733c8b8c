"""List the runs in a folder, with their state, the settings that differ, and their scores."""

import argparse
import importlib.util
import math
from pathlib import Path
from typing import Any

from . import files, messages, overview
from .messages import Refused
from .overview import Overview
from .sweep.scores import is_number
from .text import printable

BARS = "▁▂▃▄▅▆▇█"
MOST_BARS = 12
WIDEST_CELL = 40
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"]
LINE_STYLES = ["-", "--"]


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(prog="python -m slurmfit runs", description=__doc__)
    options.add_argument("folder", nargs="?", type=Path, default="runs", help="default: runs")
    order = options.add_mutually_exclusive_group()
    order.add_argument("--lowest", metavar="METRIC", help="sort by an error or a loss")
    order.add_argument("--highest", metavar="METRIC", help="sort by a score")
    options.add_argument("--curve", metavar="METRIC", help="the column of history.csv to draw")
    options.add_argument("--plot", type=Path, metavar="FILE", help="a .png, .svg or .pdf to write")
    options.add_argument("--test-scores", action="store_true", help="also show the test_ scores")
    return options


def main(args: argparse.Namespace) -> int:
    runs = [overview.read(folder) for folder in overview.find(args.folder)]
    if not runs:
        raise Refused(f"There are no runs in {args.folder}. Name the folder that holds them.")
    metric = args.lowest or args.highest
    if metric:
        runs = _best_first(runs, metric, bool(args.lowest))
    curve = _choose_curve(runs, args.curve, metric)

    all_scores = _score_names(runs)
    hidden = [name for name in all_scores if name.startswith("test_") and name != metric]
    if args.test_scores:
        hidden = []
    scores = [name for name in all_scores if name not in hidden]
    print(_table(runs, args.folder, scores, curve))

    for run in runs:
        if run.problem:
            print(printable(f"{_name(run, args.folder)}: {run.problem}"))
    if any(run.scores and run.state != "finished" for run in runs):
        print("A run that has not finished shows the scores of its last epoch.")
    if hidden:
        print("Test scores must take no part in a choice. To see them, add --test-scores.")
    if args.plot:
        _plot(args.plot, runs, args.folder, curve)
    return 0


def _best_first(runs: list[Overview], metric: str, lowest: bool) -> list[Overview]:
    """Finished runs come first, because the others have trained for less long."""
    if metric not in _score_names(runs):
        choices = ", ".join(_score_names(runs)) or "none so far"
        raise Refused(f"No run has a score called {metric!r}. There are: {choices}.")

    def place(run: Overview) -> tuple[bool, bool, float]:
        score = run.scores.get(metric, math.nan)
        if not is_number(score):
            return True, True, 0
        return False, run.state != "finished", score if lowest else -score

    return sorted(runs, key=place)


def _choose_curve(runs: list[Overview], asked: str | None, metric: str | None) -> str | None:
    names = list(dict.fromkeys(name for run in runs for name in run.curves))
    if asked and asked not in names:
        raise Refused(f"No run has a curve of {asked!r}. There are: {', '.join(names) or 'none'}.")
    return next(
        (name for name in [asked, metric, "val_loss", "loss", *names] if name in names), None
    )


def _score_names(runs: list[Overview]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.scores))


def _differing_settings(runs: list[Overview]) -> list[str]:
    """A run that has not finished may not have stored all of its settings, so a gap is ignored."""
    differing = []
    finished = [run for run in runs if run.state == "finished"]
    for name in dict.fromkeys(name for run in runs for name in run.settings):
        values = {str(run.settings[name]) for run in runs if name in run.settings}
        if len(values) > 1 or len({name in run.settings for run in finished}) > 1:
            differing.append(name)
    return differing


def _table(runs: list[Overview], top: Path, scores: list[str], curve: str | None) -> str:
    columns: list[tuple[str, list[Any]]] = [
        ("run", [_name(run, top) for run in runs]),
        ("state", [run.state for run in runs]),
        ("epochs done", [run.epochs or "" for run in runs]),
    ]
    if len({run.version for run in runs if run.version}) > 1:
        columns.append(("code", [(run.version or "")[:7] for run in runs]))
    for name in _differing_settings(runs):
        texts = [str(run.settings.get(name, "")) for run in runs]
        columns.append((name, [_shortened(text) for text in texts]))
    for name in scores:
        columns.append((name, [_score(run.scores.get(name, "")) for run in runs]))
    if curve:
        columns.append((f"{curve} by epoch", [bars(run.curves.get(curve, [])) for run in runs]))

    header = [printable(heading) for heading, _ in columns]
    cells = [[printable(str(cell)) for cell in column] for _, column in columns]
    return messages.table(header, zip(*cells, strict=True))


def bars(values: list[Any]) -> str:
    """Draw a curve's shape as text, between its own lowest and highest value."""
    numbers = [value for value in values if is_number(value)]
    if not numbers:
        return ""
    if len(values) > MOST_BARS:
        step = (len(values) - 1) / (MOST_BARS - 1)
        values = [values[round(place * step)] for place in range(MOST_BARS)]
    low, span = min(numbers), max(numbers) - min(numbers) or 1

    def bar(value: Any) -> str:
        return BARS[round((value - low) / span * (len(BARS) - 1))] if is_number(value) else "·"

    return "".join(map(bar, values))


def _plot(path: Path, runs: list[Overview], top: Path, curve: str | None) -> None:
    if curve is None:
        raise Refused("There is nothing to plot, because no run has a history.")
    if path.suffix not in (".png", ".svg", ".pdf"):
        raise Refused(f"The name of the plot must end in .png, .svg or .pdf, and {path} does not.")
    if importlib.util.find_spec("matplotlib") is None:
        raise Refused("--plot needs Matplotlib. On a login node: python -m pip install matplotlib")
    from matplotlib.figure import Figure  # not pyplot, which looks for a display

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    styles = [(colour, line) for line in LINE_STYLES for colour in COLOURS]
    drawable = [run for run in runs if curve in run.curves]
    lines, names = [], []
    for run, (colour, line) in zip(drawable, styles, strict=False):
        values = [value if is_number(value) else math.nan for value in run.curves[curve]]
        lines += axes.plot(range(1, len(values) + 1), values, line, color=colour, marker=".")
        names.append(_as_label(_name(run, top)))
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="Epoch", ylabel=_as_label(curve))
    axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1))
    with files.replacing(path) as partial:
        figure.savefig(partial, dpi=120)
    print(f"Wrote {path}, with the first {len(lines)} of {len(drawable)} curves.")


def _as_label(text: str) -> str:
    """Matplotlib would read the text between two dollar signs as a formula."""
    return printable(text).replace("$", r"\$")


def _name(run: Overview, top: Path) -> str:
    return str(top if run.folder == top else run.folder.relative_to(top))


def _shortened(text: str) -> str:
    """Keep both ends, because two long paths often differ only at the end."""
    half = WIDEST_CELL // 2
    return text if len(text) <= WIDEST_CELL else f"{text[:half]}…{text[-half:]}"


def _score(value: Any) -> str:
    if value == "":
        return ""
    if not is_number(value):
        return "nan"
    return str(value) if isinstance(value, int) else f"{value:#.4g}"
