"""`tfhpc start`"""

import argparse
import shlex
from pathlib import Path

from tfhpc import sites
from tfhpc.checks import sharing
from tfhpc.errors import UserError
from tfhpc.lesson import workshop_file
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.workbook import copy, fresh, kernel, launch_form, reservations, update
from tfhpc.workbook.arrangement import WELCOME
from tfhpc.workshop.reporter import Reporter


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
        help="whether your instructor sees your verdicts and why jobs failed, if the workshop asks",
    )
    parser.add_argument("--site", help="a shipped profile, or the path of your own")
    parser.add_argument("--account", help="the Slurm account that your jobs are charged to")
    booking = parser.add_mutually_exclusive_group()
    booking.add_argument("--reservation", help="the class's Slurm reservation")
    booking.add_argument(
        "--no-reservation",
        action="store_true",
        help="take the class's reservation out of every job script, once it has ended",
    )
    parser.add_argument("--fresh", metavar="NAME", help="get one file anew, keeping the old one")
    # The Open OnDemand app gives the account and the reservation that its form was filled with.
    parser.add_argument("--form-offers", nargs=2, help=argparse.SUPPRESS)
    parser.epilog = "A copy remembers these choices. Your edits are kept."


def run(args: argparse.Namespace) -> int:
    top = copy.top_of(args.folder.expanduser().resolve())
    if (top / "_toc.yml").exists():
        raise UserError(f"{top} is the lesson itself. Name another folder, such as ~/workbook.")
    _choices(top, args)  # A mistake in them is refused before anything is made.
    with copy.lock(top):
        record, site, workshop = _choices(top, args)
        files = copy.material(site, workshop)
        if args.fresh:
            old = top / fresh.find(args.fresh, files)
            if old.exists():
                print(f"Your {old.name} is now {fresh.set_aside(old).name}.")
        outcome = update.update(top, files, record)
        if not site.reservation and (workshop or args.no_reservation):
            _drop_reservations(top, record)
        kernel.install(top, site, reports_jobs=bool(sharing.class_folder(top)))

    print(f"Your copy for {site.title} is in {top}: {len(outcome.written)} files new or updated.")
    _report(top, outcome)
    if args.no_reservation:
        _report_reservations(top)
    if record.class_folder and record.shares:
        print(sharing.NOTICE)
        sharing.leave(Path(record.class_folder), "", "joined")
        if not args.form_offers:  # The app opens a notebook, whose kernel does this.
            Reporter(top).look()
    first = WELCOME if workshop else "notebooks/01-setup.ipynb"
    print(f'In Jupyter, open {first} with the kernel "{kernel.KERNELSPEC["display_name"]}".')
    return 0


def _choices(
    top: Path, args: argparse.Namespace
) -> tuple[copy.Record, sites.Site, Workshop | None]:
    """Lay the command's options over what the copy remembers."""
    record = copy.read_record(top)
    written = {*record.reservations_written, record.reservation or ""}
    workshop = _workshop(record, args.workshop)
    if args.sharing is not None:
        record.shares = args.sharing
    if args.site:
        record.site = sites.reference(args.site)
    if args.account is not None:
        record.account = args.account
    if args.no_reservation or args.reservation is not None:
        record.reservation = args.reservation or ""
    load = workshop.cluster if workshop else sites.load
    if args.form_offers:
        launch_form.follow_the_class(record, load(record.site), *args.form_offers)
    site = load(record.site, record.account, record.reservation)

    written.add(site.reservation)
    if record.format < 3:  # Those records do not say which were written.
        written.add(sites.load(record.site).reservation)
        written.add(workshop.reservation if workshop else "")
    record.reservations_written = sorted(written - {""})
    return record, site, workshop


def _workshop(record: copy.Record, named: str | None) -> Workshop | None:
    """Load the workshop that is named, or else the one remembered, and put it in the record."""
    reference = record.workshop if named is None else named
    if not reference:
        record.workshop, record.class_folder = "", None
        return None
    try:
        workshop = workshop_file.load(reference)
    except UserError as error:
        if named:
            raise
        raise UserError(f"{error} If the workshop is over, add --no-workshop.") from None

    if workshop.reference != record.workshop and not workshop.is_track:  # This is another class.
        record.reservation = None
        if workshop.account:
            record.account = None
    if named and workshop.site:
        record.site = sites.reference(workshop.site)
    record.workshop = workshop.reference
    record.class_folder = workshop.class_folder or None
    return workshop


def _drop_reservations(top: Path, record: copy.Record) -> None:
    for name in reservations.drop(top, record.reservations_written):
        print(f"Took the class's reservation out of your {name}.")
    record.reservations_written = []
    copy.save_record(top, record)


def _report(top: Path, outcome: update.Outcome) -> None:
    if outcome.edited:
        print("You changed these, so they stay as they are, although the lesson's now differ:")
        for name in outcome.edited:
            print(f"  {name}")
        print(f"For the new one beside yours: tfhpc start {shlex.quote(str(top))} --fresh NAME")
    if outcome.moved:
        folder = (top / outcome.moved[0]).resolve().parent.name
        print(
            f"These import modules that have changed, so they use the old ones in slurm/{folder}:"
        )
        for name in outcome.moved:
            print(f"  {name}")
        print(f"Edit and submit them as before. slurm/{folder}/README.md says more.")
    for name in outcome.outdated:
        print(f"Your {name} cannot run now, because the image reader that it imports is replaced.")
        print(
            f"Add --fresh {Path(name).name} to this command, and make your change in the new file."
        )
    if outcome.retired:
        print("These are no longer part of the lesson, and stay for your own programs:")
        for name, reason in outcome.retired.items():
            print(f"  {name}: {reason}")
    if outcome.has_own_environment:
        print("Your copy's .venv is your own, so its notebooks and jobs go on using it.")
        print("To use this command's environment instead, rename .venv and run the command again.")


def _report_reservations(top: Path) -> None:
    remaining = reservations.asked_for(top)
    for name, reservation in remaining.items():
        print(
            f"Your {name} still asks for the reservation {reservation}, which you chose yourself."
        )
    if not remaining:
        print("No script in slurm/ asks for a reservation any more.")
