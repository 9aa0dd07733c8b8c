"""Gather a sweep's results into summary.csv and summary.png, and name the runs that are missing."""

from pathlib import Path
from typing import Any

from slurmfit import files
from slurmfit.sweep import ranking
from training import job

MOST_PLOTTED = 20
CURVE_STYLES = [("#0072B2", "o"), ("#E69F00", "s"), ("#009E73", "^"), ("#D55E00", "D")]

Ranked = dict[str, dict[str, Any]]  # the scores of each run, from the best down


def main() -> int:
    args = ranking.parser("slurm/sweep.csv").parse_args()
    if not args.lowest and not args.highest:
        args.highest = "val_accuracy"
    return ranking.main(args, write_plot)


def write_plot(path: Path, ranked: Ranked, metric: str, rows: int) -> None:
    from matplotlib.figure import Figure  # not pyplot, which looks for a display

    shown = min(len(ranked), MOST_PLOTTED)
    figure = Figure(figsize=(10, max(3.5, 0.3 * shown)), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw_ranking(left, ranked, metric, rows)
    draw_curves(right, ranked, metric)
    with files.replacing(path) as partial:
        figure.savefig(partial, dpi=120)


def draw_ranking(axes: Any, ranked: Ranked, metric: str, rows: int) -> None:
    names = list(ranked)[:MOST_PLOTTED]
    axes.plot([ranked[name][metric] for name in names], names, "o", color="#0072B2")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    title = f"The best {len(names)} of {rows} runs"
    if rows > len(ranked):
        title += f"; {rows - len(ranked)} gave no result"
    axes.set(xlabel=label_of(metric), title=title)


def draw_curves(axes: Any, ranked: Ranked, metric: str) -> None:
    """Draw the metric by epoch for the few best runs, if their results have a history."""
    for name, (colour, marker) in zip(ranked, CURVE_STYLES, strict=False):
        if values := ranked[name]["history"].get(metric):
            epochs = range(1, len(values) + 1)
            axes.plot(epochs, values, color=colour, marker=marker, label=name)
    if not axes.lines:
        axes.set_visible(False)
        return
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="Epoch", ylabel=label_of(metric), title="How the leaders got there")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def label_of(metric: str) -> str:
    return metric.replace("val_", "Validation ")


if __name__ == "__main__":
    job.run(main)
