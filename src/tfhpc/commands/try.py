"""tfhpc try SCRIPT [--minutes N] [--json] [--site SITE] [--unconfined] [-- ARGS]"""

import argparse
import json
import math
import signal
import sys
import time

from tfhpc import sites
from tfhpc.commands.lint import read_script
from tfhpc.errors import UserError
from tfhpc.text import printable
from tfhpc.trial import report
from tfhpc.trial.rehearsal import rehearse
from tfhpc.trial.verdict import EXIT_STATUS

SECONDS_BETWEEN_LINES = 30  # of progress, where they cannot overwrite each other


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = __doc__
    parser.add_argument("script", metavar="SCRIPT", help="the job script")
    parser.add_argument(
        "--minutes", type=_minutes, default=5, metavar="N", help="the longest it may run (5)"
    )
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")
    parser.add_argument("--site", help="use this profile's rules and test queue")
    parser.add_argument(
        "--unconfined",
        action="store_true",
        help="run without the throwaway view, so that the job really writes its files",
    )
    parser.set_defaults(arguments=[])
    parser.epilog = (
        "Run it in the folder that you submit from. The words after -- go to the script. The exit "
        "status is 1 if the real job would fail or waste its allocation."
    )


def run(args: argparse.Namespace) -> int:
    if sys.platform != "linux":
        raise UserError("A trial needs Linux. Run it on the cluster, or use tfhpc lint here.")
    script = read_script(args.script)
    site = sites.load(args.site) if args.site else None
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # Each cancels the trial.
        signal.signal(number, signal.default_int_handler)
    progress = _Progress()
    try:
        verdict = rehearse(
            args.script, script, args.arguments, args.minutes, site, not args.unconfined, progress
        )
    finally:
        progress.clear()
    if args.json:
        print(json.dumps(report.as_data(verdict), indent=2))
    else:
        encoding = sys.stdout.encoding
        print(report.describe(verdict).encode(encoding, "replace").decode(encoding))
    return EXIT_STATUS[verdict.outcome]


def _minutes(text: str) -> float:
    try:
        minutes = float(text)
    except ValueError:
        minutes = math.nan
    if not 0 < minutes <= 120:
        raise argparse.ArgumentTypeError(f"needs a number above 0 and up to 120, not {text!r}")
    return minutes


class _Progress:
    """Shows its first line for good. On a terminal, each later line replaces the one before."""

    def __init__(self) -> None:
        self._began = 0.0
        self._last_shown = 0.0

    def __call__(self, text: str) -> None:
        now = time.monotonic()
        text = printable(text)
        if not self._began:
            self._began = self._last_shown = now
            print(text, file=sys.stderr)
            return
        minutes, seconds = divmod(int(now - self._began), 60)
        line = f"{minutes}:{seconds:02}  {text}"
        if sys.stderr.isatty():
            print(f"\r\x1b[K{line[:79]}", end="", file=sys.stderr, flush=True)
        elif now > self._last_shown + SECONDS_BETWEEN_LINES:
            self._last_shown = now
            print(line, file=sys.stderr)

    def clear(self) -> None:
        if self._began and sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
