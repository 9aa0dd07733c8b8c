"""Run sweep_train.py, or the --program that you name, for each unfinished row of a table."""

import argparse
import sys

import sweep_train
from slurmfit.sweep import runs
from tfhpc import data
from training import job

TABLE = "slurm/sweep.csv"


def main() -> int:
    if any(word.partition("=")[0] == "--program" for word in sys.argv):
        args, shared_words = runs.parser(rows=TABLE).parse_known_args()
        return runs.main(args, shared_words)

    args = arguments()
    data.load(args.data)  # a wrong name stops the sweep, and not each row in turn
    shared_words = [f"--data={args.data}", f"--epochs={args.epochs}", f"--seed={args.seed}"]
    return runs.main(args, shared_words, sweep_train.checked)


def arguments() -> argparse.Namespace:
    """Return the options of any sweep, and those that every row of sweep_train.py shares."""
    parser = runs.parser(sweep_train.__file__, TABLE)
    parser.allow_abbrev = True  # no option is passed on unread, so a prefix is safe
    add = parser.add_argument
    add("--data", default="fashion-sample", help="data set name or folder (default: %(default)s)")
    add("--epochs", type=job.positive, default=4, help="for every row (default: %(default)s)")
    add("--seed", type=job.seed, default=0, help="for rows that give none (default: %(default)s)")
    return parser.parse_args()


if __name__ == "__main__":
    job.run(main)
