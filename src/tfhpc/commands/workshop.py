"""tfhpc workshop new|plan|check|open|status|mark"""

import argparse
import datetime
import signal
import time
from dataclasses import replace
from pathlib import Path

from tfhpc import lesson, sites
from tfhpc.errors import UserError
from tfhpc.lesson import schedule, workshop_file
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.text import printable
from tfhpc.workshop import class_folder, morning, page, plan, view
from tfhpc.workshop.marking.marker import mark

_CLEAR_SCREEN = "\033[H\033[2J"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)

    starting = actions.add_parser("new", help="write a workshop file to fill in")
    starting.add_argument("file", type=Path, metavar="FILE")
    starting.add_argument("--track", type=str.lower, choices=lesson.TRACKS, default="half-day")
    starting.add_argument("--site", default="generic", help="a profile's name or path")
    starting.set_defaults(perform=_new)

    planning = actions.add_parser("plan", help="a schedule, queue waits and the request to send")
    planning.add_argument("--students", type=_count)
    planning.add_argument("--gpus", type=_count, help="GPUs for the whole class")
    planning.add_argument("--date", type=_date, help="the first day, as 2027-03-15")
    planning.add_argument("--start", type=_time_of_day, help="default: 09:00")
    planning.add_argument("--job-minutes", type=_count, help="one job's time (default 3)")
    planning.set_defaults(perform=_plan)

    checking = actions.add_parser("check", help="the morning's go or no-go")
    checking.add_argument("--hours", type=_count, help="time needed from now (default: a day's)")
    checking.add_argument("--group", help="the students' Unix group, if files are open to it only")
    checking.add_argument("--nodes", help="test only these GPU nodes, as gpu[01-04]")
    checking.add_argument("--wait", type=_count, default=10, help="minutes for the test jobs (10)")
    checking.set_defaults(perform=_check)

    opening = actions.add_parser("open", help="make the class folder, to see who is stuck")
    opening.set_defaults(perform=_open)

    viewing = actions.add_parser("status", help="who is stuck, and whose job waits or failed")
    viewing.add_argument("--users", help="only these users, with commas between")
    viewing.add_argument("--watch", type=_count, metavar="SECONDS", help="keep it up to date")
    viewing.add_argument(
        "--html",
        type=Path,
        metavar="FILE",
        help="also write a web page, and beside it one without names for the projector",
    )
    viewing.set_defaults(perform=_status)

    summary = "run the checks in handed-in notebooks, each in a sandbox"
    marking = actions.add_parser("mark", help=summary, description=summary)
    marking.add_argument("folder", type=Path, metavar="FOLDER")
    marking.add_argument("--out", type=Path, default=Path("marks.csv"), help="default: marks.csv")
    marking.add_argument("--seconds", type=_count, default=600, help="for each notebook (600)")
    marking.add_argument("--memory", type=_count, default=6, metavar="GB", help="likewise (6)")
    marking.add_argument(
        "--folder-per-student",
        action="store_true",
        help="each folder in FOLDER is one student's, whatever is in it",
    )
    marking.add_argument(
        "--software",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a folder that Python needs, such as that of your cluster's modules",
    )
    marking.set_defaults(perform=_mark)

    choice = f"your workshop file, or a track: {', '.join(lesson.TRACKS)}"
    for action in (planning, checking, opening, viewing, marking):
        action.add_argument("--workshop", "--track", metavar="FILE", help=choice)
    for action in (planning, checking, viewing):
        action.add_argument("--site", help="a profile's name or path")
        action.add_argument("--account")
        action.add_argument("--reservation")


def run(args: argparse.Namespace) -> int:
    return args.perform(args)


def _new(args: argparse.Namespace) -> int:
    workshop_file.write_new(args.file, args.track, args.site)
    print(f"Fill in {args.file}. Then: tfhpc workshop plan --workshop {args.file}")
    return 0


def _plan(args: argparse.Namespace) -> int:
    workshop, site = _workshop_and_site(args)
    for key in ("students", "gpus", "start", "job_minutes"):
        if getattr(args, key) is not None:
            workshop = replace(workshop, **{key: getattr(args, key)})
    if args.date:
        dates = [args.date + datetime.timedelta(days=day) for day in range(len(workshop.days))]
        workshop = replace(workshop, dates=dates)
    if problem := schedule.dates_have_passed(workshop):
        raise UserError(problem)
    if not (workshop.students and workshop.gpus):
        raise UserError("Give --students and --gpus, or a --workshop file that has both.")
    print(plan.plan(workshop, site))
    return 0


def _check(args: argparse.Namespace) -> int:
    workshop, site = _workshop_and_site(args)
    options = morning.Options(args.group or workshop.group, args.hours, args.nodes, args.wait)
    failures = 0
    for outcome in morning.outcomes(workshop, site, options):
        print(outcome, flush=True)
        if outcome.has_failed:
            failures += 1
    print(f"NO-GO: {failures} to put right." if failures else "GO.")
    return 1 if failures else 0


def _open(args: argparse.Namespace) -> int:
    workshop = workshop_file.load(args.workshop) if args.workshop else None
    if not (workshop and workshop.class_folder):
        raise UserError('Give a --workshop file that has a line such as class_folder = "class".')
    class_folder.open_up(workshop)
    print(f"{workshop.class_folder} is open to the class.")
    print("Students join, and are told, at their next tfhpc start.")
    if unknown := class_folder.unknown_learners(workshop):
        print(f"These have no account yet, so run this again when they do: {', '.join(unknown)}")
    return 0


def _status(args: argparse.Namespace) -> int:
    workshop, site = _workshop_and_site(args)
    only = args.users.replace(",", " ").split() if args.users else []
    if not args.watch:
        seen = view.look(workshop, site, only)
        if not (seen.progress or seen.queue):
            raise UserError(seen.trouble_with_slurm)
        print(_shown(seen, args))
        if args.html:
            print(f"To keep them up to date, add: --watch {page.USUAL_SECONDS}")
        return 0
    try:
        while True:
            text = _shown(view.look(workshop, site, only), args)
            print(f"{_CLEAR_SCREEN}{time.strftime('%H:%M:%S')}\n{text}", flush=True)
            time.sleep(args.watch)
    except KeyboardInterrupt:  # This is the usual way to stop watching.
        return 0


def _shown(seen: view.View, args: argparse.Namespace) -> str:
    """Write the pages, if they were asked for, and return the text for the terminal."""
    if not args.html:
        return str(seen)
    path = args.html.expanduser()
    page.write(seen, path, args.watch or page.USUAL_SECONDS)
    return f"{seen}\n\nWrote {path}, and {page.projector_path(path)} without names."


def _mark(args: argparse.Namespace) -> int:
    lines = mark(
        args.folder,
        args.out,
        workshop_file.load(args.workshop) if args.workshop else None,
        seconds=args.seconds,
        gigabytes=args.memory,
        software=args.software,
        folder_each=args.folder_per_student,
    )
    earlier_handler = signal.signal(signal.SIGTERM, _stop_marking)
    try:
        for line in lines:
            print(printable(line), flush=True)
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)
    return 0


def _stop_marking(*_: object) -> None:
    """Slurm sends SIGTERM when a job reaches its time limit."""
    raise UserError("Marking was stopped. Run the same command again, and it carries on from here.")


def _workshop_and_site(args: argparse.Namespace) -> tuple[Workshop, sites.Site]:
    workshop = workshop_file.load(args.workshop or "half-day")
    return workshop, workshop.cluster(args.site, args.account, args.reservation)


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10_000:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 10000")
    return int(text)


def _date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date like 2027-03-15") from None


def _time_of_day(text: str) -> int:
    """Return the minutes after midnight."""
    try:
        moment = datetime.datetime.strptime(text, "%H:%M")
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time like 09:00 or 13:30") from None
    return moment.hour * 60 + moment.minute
