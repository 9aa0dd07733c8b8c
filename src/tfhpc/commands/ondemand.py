"""`tfhpc ondemand`"""

import argparse
from pathlib import Path

from tfhpc import sites
from tfhpc.errors import UserError
from tfhpc.lesson import schedule, workshop_file
from tfhpc.workbook.ondemand import write_app


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new folder for the app")
    parser.add_argument("--site", help="a shipped profile, or the path of your own")
    parser.add_argument("--workshop", metavar="FILE", help="your workshop file, or a track")
    parser.add_argument("--account", help="the account that the form offers")
    parser.add_argument("--reservation", help="the reservation that the form offers")


def run(args: argparse.Namespace) -> int:
    workshop = workshop_file.load(args.workshop) if args.workshop else None
    if workshop:
        if problem := schedule.dates_have_passed(workshop):
            print(f"Note: {problem}")
        reservation = args.reservation
        if reservation is None:  # The form offers it whatever the date is today.
            reservation = workshop.reservation or None
        site = workshop.cluster(args.site, args.account, reservation)
    elif args.site:
        site = sites.load(args.site, args.account, args.reservation)
    else:
        raise UserError("Give --site or --workshop.")
    write_app(args.folder.expanduser(), site, workshop)
    print(f"The app is in {args.folder}. An administrator copies it to /var/www/ood/apps/sys/.")
    return 0
