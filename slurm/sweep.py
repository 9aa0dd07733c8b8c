"""Run sweep_train.py, or the --program that you name, for each unfinished row of a table."""

import argparse
import sys

import sweep_train
from slurmfit.sweep import runs
from tfhpc import data
from training import job


def main() -> int:
    if any(word.partition("=")[0] == "--program" for word in sys.argv):
        return runs.main(*runs.parser(rows="slurm/sweep.csv").parse_known_args())
    args = arguments()
    data.load(args.data)  # a wrong name stops the sweep, and not each row in turn
    extra = [f"--data={args.data}", f"--epochs={args.epochs}", f"--seed={args.seed}"]
    return runs.main(args, extra, sweep_train.checked)


def arguments() -> argparse.Namespace:
    parser = runs.parser(sweep_train.__file__, "slurm/sweep.csv")
    parser.allow_abbrev, add = True, parser.add_argument
    add("--data", default="fashion-sample", help="data set name or folder (default: %(default)s)")
    add("--epochs", type=job.positive, default=4, help="for every row (default: %(default)s)")
    add("--seed", type=job.seed, default=0, help="for rows that give none (default: %(default)s)")
    return parser.parse_args()


if __name__ == "__main__":
    job.run(main)
