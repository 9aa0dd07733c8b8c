"""`tfhpc start`"""

import argparse
import shlex
from pathlib import Path

from tfhpc import sites
from tfhpc.checks import sharing
from tfhpc.errors import UserError
from tfhpc.lesson import workshop_file
from tfhpc.workbook import copy, kernel
from tfhpc.workbook.arrangement import WELCOME


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where your copy is, or will be")
    taking = parser.add_mutually_exclusive_group()
    taking.add_argument("--workshop", metavar="FILE", help="your class's workshop file, or a track")
    taking.add_argument(
        "--no-workshop", action="store_const", dest="workshop", const="", help="once it is over"
    )
    parser.add_argument(
        "--sharing",
        action=argparse.BooleanOptionalAction,
        help="whether checks tell your instructor their verdicts, if the workshop asks for that",
    )
    parser.add_argument("--site", help="a shipped profile, or the path of your own")
    parser.add_argument("--account", help="the Slurm account that your jobs are charged to")
    booking = parser.add_mutually_exclusive_group()
    booking.add_argument("--reservation", help="the class's Slurm reservation")
    booking.add_argument(
        "--no-reservation",
        action="store_true",
        help="take the reservation out of every job script, once it has ended",
    )
    parser.add_argument("--fresh", metavar="NAME", help="get one file anew, keeping the old one")
    parser.epilog = "A copy remembers these choices. Your edits are kept."


def run(args: argparse.Namespace) -> int:
    folder = copy.top_of(args.folder.expanduser().resolve())
    if (folder / "_toc.yml").exists():
        raise UserError(f"{folder} is the lesson itself. Name another folder, such as ~/workbook.")
    _choices(folder, args)  # a mistake in them is refused before anything is made
    with copy.turn(folder):
        record, site, workshop = _choices(folder, args)
        files = copy.material(site, workshop)
        if args.fresh and (old := folder / copy.find(args.fresh, files)).exists():
            print(f"Your {old.name} is now {copy.set_aside(old).name}.")
        written, kept = copy.update(folder, files, record)
        retired = copy.retire(folder, files, record)
        if args.no_reservation:
            copy.drop_reservation(folder)
            print("No script in slurm/ asks for a reservation any more.")
        elif workshop and workshop.reservation and not site.reservation:
            copy.drop_reservation(folder, workshop.reservation)
        kernel.install(folder, site)

    print(f"Your copy for {site.title} is in {folder}: {len(written)} files new or updated.")
    if kept:
        print("You changed these, so they stay as they are, although the lesson's now differ:")
        print("".join(f"  {name}\n" for name in kept), end="")
        print(f"For the new one beside yours: tfhpc start {shlex.quote(str(folder))} --fresh NAME")
    if retired:
        print("These are no longer part of the lesson, and stay for your own programs:")
        print("".join(f"  {name}: {reason}\n" for name, reason in retired.items()), end="")
    if record.class_folder and record.shares:
        print(sharing.NOTICE)
        sharing.leave(Path(record.class_folder), "", "joined")
    first, name = (
        WELCOME if workshop else "notebooks/01-setup.ipynb",
        kernel.KERNELSPEC["display_name"],
    )
    print(f'In Jupyter, open {first} with the kernel "{name}".')
    return 0


def _choices(
    folder: Path, args: argparse.Namespace
) -> tuple[copy.Record, sites.Site, workshop_file.Workshop | None]:
    record = copy.read_record(folder)
    workshop = _workshop(record, getattr(args, "workshop", None))
    if (shares := getattr(args, "sharing", None)) is not None:
        record.shares = shares
    if args.site:
        record.site = sites.reference(args.site)
    if args.account is not None:
        record.account = args.account
    if args.no_reservation or args.reservation is not None:
        record.reservation = args.reservation or ""
    load = workshop.cluster if workshop else sites.load
    return record, load(record.site, record.account, record.reservation), workshop


def _workshop(record: copy.Record, named: str | None) -> workshop_file.Workshop | None:
    try:
        reference = record.workshop if named is None else named
        workshop = workshop_file.load(reference) if reference else None
    except UserError as error:
        way_out = " If the workshop is over, add --no-workshop." * (named is None)
        raise UserError(f"{error}{way_out}") from None
    if workshop and workshop.reference != record.workshop and not workshop.is_track:
        record.account = None if workshop.account else record.account
        record.reservation = None  # that of an earlier class
    if named and workshop and workshop.site:
        record.site = sites.reference(workshop.site)
    record.workshop = workshop.reference if workshop else ""
    record.class_folder = (workshop.class_folder or None) if workshop else None
    return workshop
