"""The tables of a benchmark record, for the terminal and for the site.

Measuring again takes over an hour, so a record outlives the code that it timed. Each row says
whether that code still does the same.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from tfhpc import programs
from tfhpc.paths import ROOT

RECORD = ROOT / "recorded/results/bench.json"
STALE = "stale"
ROUNDS_FOR_A_VERDICT = 3
_HEADER = ["Key", "Ratio", "Range", "Target", "Verdict", "Baseline", "Ours", "Data"]

Result = dict[str, Any]


def report(record: dict[str, Any], root: Path = ROOT) -> str:
    """Return the record as Markdown: a table of all comparisons, their steps, and notes."""
    results = {key: result for key, result in record.items() if _is_a_comparison(result)}
    changes = {key: programs.changed(result["programs"], root) for key, result in results.items()}
    rows = []
    for key, result in results.items():
        rows.append(_row(key, result, stale=bool(changes[key])))
        for name, part in result.get("parts", {}).items():
            rows.append([name, *_ratio(part), "", "", *_sides(part), ""])
    paragraphs = [_table(_HEADER, rows)]
    paragraphs += [_stale_note(key, names) for key, names in changes.items() if names]
    paragraphs += [_steps(key, result) for key, result in results.items() if result.get("between")]
    paragraphs += dict.fromkeys(_setting(result) for result in results.values())
    for key, result in results.items():
        if "torch" in result:
            paragraphs.append(f"`{key}` used PyTorch {result['torch']}.")
    return "\n\n".join(paragraphs)


def verdict(result: Result) -> str:
    """Judge a result against its target. It is met, or missed, only if every round says so."""
    if result["quick"]:
        return "not a measurement"
    if result["ratio"] is None:
        return result["status"]
    if len(result["ours"]["runs"]) < ROUNDS_FOR_A_VERDICT:
        return "too few rounds"
    lowest, highest = result["spread"]
    if lowest >= result["target"]:
        return "met"
    if highest < result["target"]:
        return "missed"
    return "within the spread"


def _is_a_comparison(entry: Any) -> bool:
    return isinstance(entry, dict) and "programs" in entry


def _row(key: str, result: Result, stale: bool) -> list[str]:
    name = f"`{key}` ({STALE})" if stale else f"`{key}`"
    target = f"{result['target']:g}"
    if result["status"] == "not run":
        return [name, f"not run: {result['reason']}", "", target]
    return [name, *_ratio(result), target, verdict(result), *_sides(result), result["data"]]


def _ratio(result: Result) -> list[str]:
    ratio = "none" if result["ratio"] is None else f"**{result['ratio']:.2f}**"
    return [ratio, _range(result)]


def _range(result: Result) -> str:
    lowest, highest = result["spread"]
    return f"{lowest:.2f}-{highest:.2f}"


def _sides(result: Result) -> list[str]:
    """Describe the baseline and our side: by their speed, or by their time and accuracy."""
    sides = [result["baseline"], result["ours"]]
    if "images" in result:
        return [f"{result['images'] / side['seconds']:,.0f} images/s" for side in sides]
    return [f"{side['seconds']:.1f} s, {side['accuracy']:.1%}" for side in sides]


def _stale_note(key: str, names: list[str]) -> str:
    files = ", ".join(f"`{name}`" for name in names)
    return f"`{key}` is {STALE}. It was measured before the last change to {files}."


def _steps(key: str, result: Result) -> str:
    rows = []
    for step in (result["baseline"], *result["between"], result["ours"]):
        accuracy = f"{step['accuracy']:.1%}" if "accuracy" in step else ""
        seconds = f"{step['seconds']:.1f}"
        rows.append([step["name"], seconds, f"{step['ratio']:.2f}", _range(step), accuracy])
    return _table([f"`{key}`", "Seconds", "Ratio", "Range", "Accuracy"], rows)


def _setting(result: Result) -> str:
    hardware = result["hardware"]
    versions = result["versions"]
    processor = ", ".join(hardware["gpus"]) or result["device"]
    return (
        f"Measured on {result['date']} on the {processor}, with {hardware['cores']} cores of"
        f" {hardware['cpu']}; TensorFlow {versions['tensorflow']}, Keras {versions['keras']}."
    )


def _table(header: list[str], rows: Sequence[list[str]]) -> str:
    whole_rows = [row + [""] * (len(header) - len(row)) for row in rows]
    return tabulate(whole_rows, header, tablefmt="github", disable_numparse=True)
