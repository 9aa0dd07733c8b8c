"""Checks for the episode on sweeps."""

import re
from collections.abc import Callable
from typing import Any

from tfhpc.checks import attempted, require
from tfhpc.checks._new_process import repeats


def check_make_grid(grid: Callable[[list[float], list[int]], Any]) -> None:
    rates, widths = [0.0001, 0.0003, 0.01], [32, 128]
    rows = grid(rates, widths)
    attempted(rows, hint="return a list of rows.")
    rows = list(rows)
    keys = {"name", "learning_rate", "width"}
    require(
        all(isinstance(row, dict) and keys <= row.keys() for row in rows),
        "each row is a dictionary with name, learning_rate and width.",
    )
    require(
        not any(isinstance(row[key], str) for row in rows for key in ("learning_rate", "width")),
        "keep learning_rate and width as numbers. Only the name is a string.",
    )
    pairs = sorted((row["learning_rate"], row["width"]) for row in rows)
    require(
        len(set(pairs)) == 6,
        f"3 rates and 2 widths make 6 different combinations, and you have {len(set(pairs))}.",
    )
    require(len(pairs) == 6, "a combination appears more than once.")
    require(
        pairs == [(rate, width) for rate in rates for width in widths],
        "take each learning_rate from `rates` and each width from `widths`, unchanged.",
    )
    require(
        len({str(row["name"]) for row in rows}) == len(rows),
        "two rows have the same name, so they would share a folder.",
    )
    names = {(row["learning_rate"], row["width"]): row["name"] for row in rows}
    later = list(grid([0.00001, 0.00012, *rates], widths))
    require(
        names.items() <= {(r["learning_rate"], r["width"]): r["name"] for r in later}.items(),
        "adding a rate renames the old rows. Make each name from its settings, not its position.",
    )
    require(
        len({str(row["name"]) for row in later}) == len(later),
        "the rates 0.0001 and 0.00012 get the same name. Do not round the rate.",
    )
    for name in names.values():
        require(  # the rule in slurm/slurmfit/sweep/table.py
            isinstance(name, str) and re.fullmatch(r"[^\W_][\w .=+-]{0,59}", name),
            f"the sweep would refuse {name!r} as a folder's name. Use a string of up to 60"
            " letters, digits, spaces and _ . = + -, beginning with a letter or digit.",
        )
    require(
        repeats(lambda: {(r["learning_rate"], r["width"], r["name"]) for r in grid(rates, widths)}),
        "a new Python process gives other names, as hash() of a text does. Use the settings.",
    )


def check_pick_winner(winner: Callable[[list[dict[str, Any]]], str]) -> None:
    scores = {
        "best on test": ([0.80, 0.81, 0.80], 0.95),
        "one lucky seed": ([0.79, 0.90, 0.80], 0.83),
        "steady": ([0.85, 0.86, 0.85], 0.84),
        "most seeds": ([0.70, 0.71, 0.70, 0.71, 0.70], 0.70),
        "worst": ([0.60, 0.61, 0.60], 0.60),
    }
    # The lucky seed takes each place in turn, so that no single seed can stand in for the mean.
    for shift in range(3):
        runs: list[dict[str, Any]] = [
            {"setting": setting, "seed": seed, "val_accuracy": value, "test_accuracy": test}
            for setting, (values, test) in scores.items()
            for seed, value in enumerate(values[shift:] + values[:shift])
        ]
        picked = winner(sorted(runs, key=lambda run: run["seed"]))
        attempted(picked, hint="return the name of a setting.")
        require(isinstance(picked, str), "return only the name of the `setting`.")
        require(picked != "best on test", "the test set made the choice. Use val_accuracy.")
        require(picked != "one lucky seed", "one lucky seed won. Average all of a setting's runs.")
        require(picked != "most seeds", "the setting with most runs won. Take the highest mean.")
        require(picked != "worst", "the worst setting won. Compare means, and take the highest.")
        require(picked == "steady", "return the `setting` with the highest mean val_accuracy.")
