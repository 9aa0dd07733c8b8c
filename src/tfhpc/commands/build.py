"""`tfhpc build`"""

import argparse
from pathlib import Path

from tfhpc import sites
from tfhpc.book import archive
from tfhpc.book.site import build
from tfhpc.lesson import schedule, workshop_file
from tfhpc.paths import ROOT
from tfhpc.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--site", help="a shipped profile, or the path of yours")
    parser.add_argument("--workshop", metavar="FILE", help="your workshop file, or a track")
    parser.add_argument(
        "--out", type=Path, default=Path("_build/html"), metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument(
        "--clone-url", default="", metavar="URL", help="a git address to offer beside the archive"
    )


def run(args: argparse.Namespace) -> int:
    workshop = workshop_file.load(args.workshop) if args.workshop else None
    if workshop:
        # The pages outlast the reservation, so only the front page names it.
        site = workshop.cluster(args.site, reservation="")
        for note in schedule.cautions(workshop):
            print(f"Note: {printable(note)}")
        if problem := schedule.dates_have_passed(workshop):
            print(f"Note: {problem}")
    else:
        site = sites.load(args.site or "generic")
    profile = None if site.reference in sites.shipped() else Path(site.reference)
    if strays := sorted(archive.strays(ROOT)):
        print(
            f"Note: the site's download leaves out {len(strays)} file(s) that are not the"
            f" workbook's own, such as {printable(strays[0])}. To publish one, `git add` it."
        )
    build(site, args.out, clone_url=args.clone_url.strip(), profile=profile, workshop=workshop)
    print(f"The site is built. Open this in a browser:\n  {args.out.resolve().as_uri()}/index.html")
    return 0
