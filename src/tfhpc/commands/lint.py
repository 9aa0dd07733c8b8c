"""tfhpc lint SCRIPT... [--site SITE] [--json] [--test-only | --text-only]"""

import argparse
import dataclasses
import json
import shlex
import sys
from pathlib import Path

from tfhpc import sites
from tfhpc.errors import UserError
from tfhpc.lint import Fault, lint
from tfhpc.lint.faults import counted
from tfhpc.lint.here import lint_here
from tfhpc.text import printable

FORMAT = 1
LARGEST_SCRIPT = 64 * 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scripts", metavar="SCRIPT", nargs="+", help="- reads standard input")
    parser.add_argument("--site", help="also apply this profile's rules: a name or a .toml file")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--test-only", action="store_true", help="wait for sbatch's opinion, and fail without it"
    )
    where.add_argument(
        "--text-only", action="store_true", help="do not look at this machine's files or Slurm"
    )
    parser.epilog = (
        "Run it in the folder that you submit from. Errors exit with 1, and advice alone with 0. "
        "To silence a rule, end its line with: # tfhpc: ignore=RULE"
    )


def run(args: argparse.Namespace) -> int:
    site = sites.load(args.site) if args.site else None
    texts = {name: read_script(name) for name in args.scripts}
    found = {name: _faults(name, text, site, args) for name, text in texts.items()}
    if args.json:
        rows = [
            {"file": name, **dataclasses.asdict(fault)}
            for name, faults in found.items()
            for fault in faults
        ]
        print(json.dumps({"format": FORMAT, "findings": rows}, indent=2))
    else:
        _print(found)
    has_errors = any(fault.level == "error" for faults in found.values() for fault in faults)
    return 1 if has_errors else 0


def read_script(name: str) -> str:
    if name == "-":
        raw = sys.stdin.buffer.read(LARGEST_SCRIPT + 1)
    elif Path(name).is_dir() or not Path(name).exists():
        raise UserError(f"There is no file {name}. Name a job script, such as slurm/train.sbatch.")
    else:
        with open(name, "rb") as file:
            raw = file.read(LARGEST_SCRIPT + 1)
    if b"\0" in raw:
        raise UserError(f"{name} is not plain text, so sbatch refuses it too. Save it as UTF-8.")
    if len(raw) > LARGEST_SCRIPT:
        raise UserError(f"{name} is over {LARGEST_SCRIPT // 1024} kB. Is it a job script?")
    return raw.decode(errors="replace")


def _faults(name: str, text: str, site: sites.Site | None, args: argparse.Namespace) -> list[Fault]:
    if args.text_only:
        faults = lint(text, site)
    else:
        faults = lint_here(text, site, test_only=args.test_only or None)
    return [_with_file_name(fault, name) for fault in faults]


def _with_file_name(fault: Fault, name: str) -> Fault:
    """Complete a fix that is a command, such as `sed -i ... SCRIPT`."""
    if not fault.fix.endswith(" SCRIPT"):
        return fault
    return dataclasses.replace(fault, fix=fault.fix.removesuffix("SCRIPT") + shlex.quote(name))


def _print(found: dict[str, list[Fault]]) -> None:
    levels = []
    for name, faults in found.items():
        for fault in faults:
            levels.append(fault.level)
            _say(f"{name}:{fault.line}: {fault.level}: {fault.message} [{fault.rule}]")
            if fault.fix:
                _say(f"    {fault.fix}")
    summary = counted(levels.count("error"), "error") if levels else "No faults found"
    if "advice" in levels:
        summary += f" and {counted(levels.count('advice'), 'piece')} of advice"
    print(f"{summary} in {counted(len(found), 'script')}.")


def _say(line: str) -> None:
    """Print without a script's control characters, or letters that the terminal does not have."""
    encoding = sys.stdout.encoding
    print(printable(line, instead=" ").encode(encoding, "replace").decode(encoding))
