"""Rank a sweep's runs in summary.csv, and name the ones that are missing."""

import argparse
import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import files
from ..messages import Refused, note
from ..spreadsheet import as_text
from . import means, records, table
from .records import Record
from .scores import is_number, scores
from .table import Settings

MOST_SHOWN = 20

# It is given a path, the scores of each run from the best down, the metric, and the number of rows.
Plot = Callable[[Path, dict[str, dict[str, Any]], str, int], None]


@dataclass(frozen=True)
class Finished:
    """A row that has a result."""

    name: str
    scores: dict[str, Any]
    record: Record
    finished_at: float


def parser(rows: str = "sweep.csv") -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--table", type=Path, default=rows, help="default: %(default)s")
    options.add_argument("--out", type=Path, default="runs/sweep", help="default: %(default)s")
    order = options.add_mutually_exclusive_group()
    order.add_argument("--lowest", metavar="METRIC", help="rank by an error or loss in result.json")
    order.add_argument("--highest", metavar="METRIC", help="rank by a score in result.json")
    options.add_argument(
        "--over",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="rank settings by their mean over this column, such as fold or seed",
    )
    return options


def main(args: argparse.Namespace, plot: Plot | None = None) -> int:
    """Print and save the ranking. Return 0 only if it holds every row of the table."""
    metric = args.lowest or args.highest
    if not metric:
        raise Refused("Say which run is best, as in --lowest val_loss or --highest val_accuracy.")
    rows = table.read(args.table).runs
    over = means.columns_to_average(rows, args.over)
    repeats = means.Repeats(rows, over) if over else None
    finished = _read_finished(args.out, rows)
    _require_metric(finished, metric)
    missing = _why_missing(args.out, rows, finished, metric)

    ranked = [run for run in finished if run.name not in missing]
    ranked.sort(key=lambda run: run.scores[metric], reverse=not args.lowest)
    groups = _comparable_groups(ranked, rows)
    ranked_settings = []
    for number, group in enumerate(groups, start=1):
        if len(groups) > 1:
            print(f"Ranking {number}, {_describe(group, groups[0])}:")
        if repeats:
            by_name = {run.name: run.scores for run in group}
            ranked_settings.append(repeats.rank(by_name, metric, bool(args.lowest)))
            repeats.show(ranked_settings[-1], metric, bool(args.lowest))
        else:
            _print_ranking(group, metric, "lowest" if args.lowest else "highest")
    if groups:
        _write_summary(args.out / "summary.csv", rows, groups, missing, metric)
        written = "summary.csv"
        if repeats:
            means.write(args.out / means.FILE, ranked_settings, metric)
            written += f" and {means.FILE}"
        elif plot:
            newest = {run.name: run.scores for run in groups[0]}
            plot(args.out / "summary.png", newest, metric, len(newest) + len(missing))
            written += " and summary.png"
        print(f"Wrote {written} in {args.out}.")

    if "seed" not in over and means.has_repeats(rows, "seed"):
        note("some rows differ only in their seed. To rank them by their mean, add --over seed.")
    _print_missing(missing, len(rows))
    if len(groups) > 1:
        print(
            f"These are {len(groups)} different experiments, so they are ranked apart. For one"
            " ranking, submit the sweep with --retrain-outdated, or with another --out."
        )
    if repeats and sum(map(len, ranked_settings)) < len(repeats.names):
        return 1
    return 1 if missing or len(groups) > 1 else 0


def _read_finished(out: Path, rows: dict[str, Settings]) -> list[Finished]:
    finished = []
    for name, row in rows.items():
        folder = out / name
        records.require_same_settings(folder, row)
        result = records.read_result(folder)
        if result is not None:
            record = records.read_record(folder) or Record(row, {}, records.version_in(folder))
            finished_at = (folder / "result.json").stat().st_mtime
            finished.append(Finished(name, scores(result), record, finished_at))
    return finished


def _require_metric(finished: list[Finished], metric: str) -> None:
    if finished and not any(metric in run.scores for run in finished):
        numbers = [name for name, value in finished[0].scores.items() if is_number(value)]
        raise Refused(f"No result.json has {metric!r}. Choose from: {', '.join(numbers)}.")


def _why_missing(
    out: Path, rows: dict[str, Settings], finished: list[Finished], metric: str
) -> dict[str, str]:
    """Return the reason for each row that cannot be ranked."""
    values = {run.name: run.scores.get(metric) for run in finished}
    missing = {}
    for name in rows:
        if name not in values:
            missing[name] = records.why_missing(out / name)
        elif not is_number(values[name]):
            missing[name] = f"its {metric} is not a number"
    return missing


def _comparable_groups(ranked: list[Finished], rows: dict[str, Settings]) -> list[list[Finished]]:
    """Group runs by their program's version and shared options, with the newest group first."""
    columns = {column for row in rows.values() for column in row}
    groups: dict[tuple[Any, ...], list[Finished]] = {}
    for run in ranked:
        shared = sorted(item for item in run.record.shared.items() if item[0] not in columns)
        groups.setdefault((run.record.version, *shared), []).append(run)

    def last_finished(group: list[Finished]) -> float:
        return max(run.finished_at for run in group)

    return sorted(groups.values(), key=last_finished, reverse=True)


def _describe(group: list[Finished], newest_group: list[Finished]) -> str:
    """Say how a group of runs differs from the newest."""
    record, newest = group[0].record, newest_group[0].record
    if record.version is None:
        return "from a version of the program that was not recorded"
    if group is newest_group:
        return "from the version of the program that ran last"
    if record.version == newest.version:
        names = record.shared | newest.shared
        changed = [name for name in names if record.shared.get(name) != newest.shared.get(name)]
        return f"with another {', '.join(changed)}"
    if record.files and newest.files:
        return f"from another version of {', '.join(record.edited_files(newest))}"
    return "from another version of the program"


def _print_ranking(group: list[Finished], metric: str, best_end: str) -> None:
    shown = group[:MOST_SHOWN]
    width = max(len("name"), *(len(run.name) for run in shown))
    print(f"{'name':{width}}  {metric}")
    for run in shown:
        print(f"{run.name:{width}}  {run.scores[metric]:#.4g}")

    # Only the winner's test scores are shown, because choosing among them would spoil them.
    winner = group[0]
    line = f"Best, by the {best_end} {metric}: {winner.name}."
    for name, value in winner.scores.items():
        if name.startswith("test_") and is_number(value):
            line += f" Its {name.replace('_', ' ')}: {value:#.4g}"
    print(line)


def _print_missing(missing: dict[str, str], rows: int) -> None:
    failures_first = sorted(missing, key=lambda name: missing[name] == "never started")
    for name in failures_first[:MOST_SHOWN]:
        print(f"Missing {name}: {missing[name]}")
    line = f"{rows - len(missing)} of {rows} runs finished."
    if missing:
        line += f" For the other {len(missing)}, fix the cause and submit the sweep again."
    print(line)


def _write_summary(
    path: Path,
    rows: dict[str, Settings],
    groups: list[list[Finished]],
    missing: dict[str, str],
    metric: str,
) -> None:
    """Write one line for every row: the ranked ones in order, and then the missing ones."""
    settings = dict(rows)
    outcomes: dict[str, dict[str, Any]] = {}
    for number, group in enumerate(groups, start=1):
        status = "finished"
        if len(groups) > 1:
            status = f"finished, in ranking {number}, {_describe(group, groups[0])}"
        for run in group:
            settings[run.name] = records.settings_in(run.scores, "settings") | run.record.row
            outcomes[run.name] = run.scores | {"status": status}
    outcomes |= {name: {"status": reason} for name, reason in missing.items()}

    setting_names = list(dict.fromkeys(name for row in settings.values() for name in row))
    outcome_names = list(dict.fromkeys([metric, "seconds", "device", "status"]))
    taken = {"name", *outcome_names}
    headings = [f"{name}_setting" if name in taken else name for name in setting_names]
    with files.replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        summary = csv.writer(file, lineterminator="\n")
        summary.writerow(as_text(cell) for cell in ["name", *headings, *outcome_names])
        for name, outcome in outcomes.items():
            cells: list[Any] = [name]
            cells += [settings[name].get(setting) for setting in setting_names]
            cells += [outcome.get(measured) for measured in outcome_names]
            summary.writerow(as_text(cell) for cell in cells)
