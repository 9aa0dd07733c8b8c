"""`tfhpc build`"""

import argparse
from pathlib import Path

from tfhpc import sites
from tfhpc.book.site import build
from tfhpc.lesson import schedule, workshop_file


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
    workshop = workshop_file.load(args.workshop) if getattr(args, "workshop", None) else None
    # The pages outlast the reservation, so only the front page names it.
    site = (
        workshop.cluster(args.site, reservation="")
        if workshop
        else sites.load(args.site or "generic")
    )
    profile = None if site.reference in sites.shipped() else Path(site.reference)
    for note in schedule.cautions(workshop.reference) if workshop else []:
        print(f"Note: {note}")
    build(site, args.out, clone_url=args.clone_url.strip(), profile=profile, workshop=workshop)
    print(f"The site is built. Open this in a browser:\n  {args.out.resolve().as_uri()}/index.html")
    return 0
