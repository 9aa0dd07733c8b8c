"""Turn a scaling job's timings into a table, a plot and a recommendation. It needs no GPU.

To try other waits:  python slurm/scaling_report.py runs/scaling-JOBID --hours 8 --wait 1=5 2=60
"""

import argparse
import json
import math
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from slurmfit import files, messages, results
from tfhpc.errors import UserError
from training import job


@dataclass
class Row:
    """What one number of GPUs would give."""

    gpus: int
    speed: float  # images a second: the median of the repeats
    spread: float  # fastest minus slowest repeat, as a share of the median
    speed_up: float
    run_hours: float
    wait_hours: float | None  # None: waits were given, but not for this many GPUs

    @property
    def efficiency(self) -> float:
        return self.speed_up / self.gpus

    @property
    def result_hours(self) -> float:
        if self.wait_hours is None:
            return math.inf
        return self.wait_hours + self.run_hours


def percent(text: str) -> float:
    """Read a percentage, for argparse. A number such as 0.7 was probably meant as 70."""
    number = float(text.removesuffix("%"))
    if number != 0 and not 1 < number <= 100:
        raise argparse.ArgumentTypeError(f"needs a percentage such as 70, not {text!r}")
    return number / 100


def waits(text: str) -> list[tuple[int, float]]:
    """Read pairs such as "1=5,2=60", for argparse."""
    pairs = []
    for word in text.replace(",", " ").split():
        found = re.fullmatch(r"(?P<gpus>\d+)=(?P<minutes>\d+\.?\d*|\.\d+)", word)
        if not found:
            raise argparse.ArgumentTypeError(f"needs GPUS=MINUTES, such as 1=5 2=60, not {text!r}")
        pairs.append((int(found["gpus"]), float(found["minutes"])))
    return pairs


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--hours", type=job.above_zero, default=8.0, help="training time on one GPU (default: 8)")
    add("--wait", type=waits, nargs="+", default=[], help="queue waits, as GPUS=MINUTES")
    add("--min-efficiency", type=percent, default=0.7, help="in per cent (default: 70)")


def rows_of(timings: list[dict], args: argparse.Namespace) -> list[Row]:
    """Work out a row from each timing. The first timing is that of one GPU."""
    wait_minutes: dict[int, float] = {}
    for pairs in args.wait:
        wait_minutes.update(pairs)
    speed_of_one = statistics.median(timings[0]["images_per_second"])

    rows = []
    for timing in timings:
        gpus = timing["gpus"]
        speeds = timing["images_per_second"]
        speed = statistics.median(speeds)
        spread = (max(speeds) - min(speeds)) / speed
        speed_up = speed / speed_of_one
        if gpus in wait_minutes:
            wait_hours = wait_minutes[gpus] / 60
        elif wait_minutes:
            wait_hours = None
        else:
            wait_hours = 0.0  # with no waits at all, we assume an empty queue
        rows.append(Row(gpus, speed, spread, speed_up, args.hours / speed_up, wait_hours))
    return rows


def recommend(rows: list[Row], min_efficiency: float) -> Row:
    """Choose the soonest result among the efficient rows. One GPU always counts, and wins a tie."""
    efficient = [row for row in rows if row.gpus == 1 or row.efficiency >= min_efficiency]
    return min(efficient, key=lambda row: (row.result_hours, row.gpus))


def table(rows: list[Row]) -> str:
    cells = [cells_of(row) for row in rows]
    return messages.table(list(cells[0]), [list(row.values()) for row in cells])


def cells_of(row: Row) -> dict[str, str]:
    """Return the texts of one row of the table, by their headings."""
    is_judged = row.wait_hours is not None
    return {
        "GPUs": str(row.gpus),
        "Images/s": f"{row.speed:.0f}",
        "Spread": f"{row.spread:.0%}",
        "Speed-up": f"{row.speed_up:.2f}",
        "Efficiency": f"{row.efficiency:.0%}",
        "Wait h": f"{row.wait_hours:.2f}" if is_judged else "?",
        "Run h": f"{row.run_hours:.2f}",
        "Result h": f"{row.result_hours:.2f}" if is_judged else "?",
        "GPU h": f"{row.gpus * row.run_hours:.2f}",
    }


def advice(rows: list[Row], best: Row, args: argparse.Namespace) -> list[str]:
    """Return the recommendation, and for each number of GPUs the reason for or against it."""
    lines = [f"Recommendation for a run that takes {args.hours:g} h on one: {best.gpus} GPU(s)."]
    for row in rows:
        if row.wait_hours is None:
            lines.append(f"  {row.gpus}: not judged. Add --wait {row.gpus}=MINUTES.")
        elif row is best:
            lines.append(f"  {row.gpus}: the soonest result among the efficient choices.")
        elif row.efficiency < args.min_efficiency:
            lines.append(f"  {row.gpus}: efficiency is below {args.min_efficiency:.0%}.")
        else:
            lines.append(f"  {row.gpus}: {row.result_hours - best.result_hours:.2f} h later.")
    if not args.wait:
        lines.append("This assumes an empty queue. Give your waits in minutes: --wait 1=5 2=60")
    if len(rows) == 1:
        lines.append("The job had one GPU, so there is nothing to compare. Ask for more.")
    return lines


def plot(rows: list[Row], title: str, path: Path) -> None:
    """Draw the speed-up beside the time to the result."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    gpus = [row.gpus for row in rows]
    left.plot(gpus, gpus, "--", color="grey", label="ideal")
    left.plot(gpus, [row.speed_up for row in rows], "o-", color="#0072B2", label="measured")
    left.set(xlabel="GPUs", ylabel="Speed-up", xticks=gpus, ylim=(0, None))
    left.legend()

    names = []
    for row in rows:
        names.append(f"{row.gpus} (wait unknown)" if row.wait_hours is None else str(row.gpus))
    queued = [row.wait_hours or 0 for row in rows]
    right.bar(names, queued, color="#E69F00", hatch="//", label="queue")
    right.bar(names, [row.run_hours for row in rows], bottom=queued, color="#0072B2", label="run")
    right.set(xlabel="GPUs", ylabel="Hours to the result")
    right.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.suptitle(title)
    figure.savefig(path, dpi=120)


def report(out: Path, timings: list[dict], device: str, args: argparse.Namespace) -> int:
    """Print the table and the advice, draw scaling.png, and return the number to ask for."""
    rows = rows_of(timings, args)
    best = recommend(rows, args.min_efficiency)
    title = "Scaling" if device == "GPU" else "No real GPU was used: these speeds mean nothing"
    print(title)
    print(table(rows))
    print("\n".join(advice(rows, best, args)))
    plot(rows, title, out / "scaling.png")
    print(f"Plot: {out / 'scaling.png'}")
    return best.gpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the folder that scaling.sbatch wrote")
    add_options(parser)
    args = parser.parse_args()
    path = args.run / "result.json" if args.run.is_dir() else args.run
    try:
        record = json.loads(path.read_bytes())
        files.require_format(record, results.FORMAT, path)
        timings = record["timings"]
        device = record["device"]
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is not the result of slurm/scaling.sbatch.") from None
    report(path.parent, timings, device, args)


if __name__ == "__main__":
    job.run(main)
