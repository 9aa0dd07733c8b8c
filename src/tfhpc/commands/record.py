"""tfhpc record [NAME...] [--site SITE]"""

import argparse
import json
import os
from pathlib import Path

from tfhpc import cluster, programs, sites
from tfhpc.errors import UserError
from tfhpc.paths import IS_CHECKOUT, ROOT
from tfhpc.record.recipe import needs_database, needs_practice
from tfhpc.record.transcript import record

RECORDED = ROOT / "recorded"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="recipes to run (default: all)")
    parser.add_argument(
        "--site",
        help="submit to the real cluster that you are on, which this profile describes "
        "(default: start a practice cluster)",
    )
    parser.add_argument("--account", help="with --site: the account to charge")


def run(args: argparse.Namespace) -> int:
    if not IS_CHECKOUT or not os.access(RECORDED, os.W_OK):
        raise UserError(f"Transcripts go into {RECORDED}. Run this from a clone of your own.")
    recipes = {path.stem: path for path in sorted(RECORDED.glob("recipes/*.sh"))}
    names = [Path(name).stem for name in args.names] or list(recipes)
    if unknown := [name for name in names if name not in recipes]:
        raise UserError(f"There is no recipe {unknown[0]!r}. There are: {', '.join(recipes)}.")
    site = sites.load(args.site or "generic", account=args.account)
    failures = []
    for name in names:
        if args.site and needs_practice(recipes[name]):
            print(f"Keeping recorded/{name}.txt: its recipe works on the practice cluster only.")
            continue
        print(f"Recording {name} ...", flush=True)
        try:
            if args.site:  # compute nodes do not see this machine's /tmp
                text = record(recipes[name], site, dict(os.environ), parent=ROOT)
            else:
                accounting = needs_database(recipes[name])
                with cluster.running(site, ["FirstJobId=1001"], accounting) as practice:
                    text = record(recipes[name], site, practice.env)
        except UserError as error:
            failures.append(f"{error}\nrecorded/{name}.txt is unchanged.")
            continue
        (RECORDED / f"{name}.txt").write_text(text, encoding="utf-8")
        used = programs.checksums(programs.behind_transcript(recipes[name].read_text("utf-8")))
        recipes[name].with_suffix(".checksums").write_text(json.dumps(used, indent=1) + "\n")
        print(f"Wrote recorded/{name}.txt")
    if failures:
        raise UserError("\n\n".join(failures))
    return 0
