"""tfhpc explain [LOG_OR_JOBID...] [--json] [--ask] [--script FILE]"""

import argparse
import json
import sys
from pathlib import Path

from tfhpc import scheduler
from tfhpc.errors import UserError
from tfhpc.explain import cases
from tfhpc.explain.report import as_data, describe
from tfhpc.explain.scan import scan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "logs",
        metavar="LOG_OR_JOBID",
        nargs="*",
        help="a job's number, or a log such as train-1234.out; without one, standard input is read",
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument(
        "--ask", action="store_true", help="draft a request for help, even if the cause is known"
    )
    parser.add_argument("--script", metavar="FILE", help="the job script that wrote the log")
    parser.epilog = "The exit status is 0 whenever there is a report, whatever became of the job."


def run(args: argparse.Namespace) -> int:
    names = args.logs or ["-"]
    for name in names:
        if name != "-" and not Path(name).exists() and not scheduler.JOB_ID.fullmatch(name):
            raise UserError(
                f"There is no file {name}. A job's log appears when it starts (squeue --me), in"
                " the folder that you submitted from. Give the job's number to have it found, or"
                " no name at all to paste an error."
            )
        if Path(name).is_dir() and not scheduler.JOB_ID.fullmatch(name):
            raise UserError(f"{name} is a folder. Name a log, such as train-1234.out.")
    if args.script and not Path(args.script).is_file():
        raise UserError(f"There is no file {args.script}. --script takes the job script.")
    named = [(name, case) for name in names for case in _cases(name)]
    for _, case in named:
        case.script = args.script or case.script
    if args.json:
        results = [as_data(case, args.ask) for _, case in named]
        print(json.dumps({"format": 1, "results": results}, indent=2))
        return 0
    for name, case in named:
        text = describe(case, args.ask)
        heading = case.job.id if case.job else case.log or name
        print(f"==> {heading} <==\n{text}\n" if len(named) > 1 or heading != name else text)
    return 0


def _cases(name: str) -> list[cases.Case]:
    if name == "-":
        if sys.stdin.isatty():
            print("Paste the error, then press Enter and Ctrl-D.", file=sys.stderr)
        return [cases.Case(scan(sys.stdin.buffer), folder=".")]
    if scheduler.JOB_ID.fullmatch(name) and not Path(name).is_file():
        return cases.of_job(name)
    return [cases.of_log(name)]
