"""tfhpc workshop new|plan|check|open|status|mark"""

import argparse
import datetime
import getpass
import time as clock
from pathlib import Path

from tfhpc import lesson, sites
from tfhpc.errors import UserError
from tfhpc.lesson import workshop_file
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.workshop import access, class_folder, jobs, morning, plan, progress, status
from tfhpc.workshop.demand import Class
from tfhpc.workshop.marking.marker import mark


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    starting = actions.add_parser("new", help="write a workshop file to fill in")
    starting.add_argument("file", type=Path, metavar="FILE")
    starting.add_argument("--track", type=str.lower, choices=lesson.TRACKS, default="half-day")
    starting.add_argument("--site", default="generic", help="a profile's name or path")

    planning = actions.add_parser("plan", help="a schedule, queue waits and the request to send")
    planning.add_argument("--students", type=count)
    planning.add_argument("--gpus", type=count, help="GPUs for the whole class")
    planning.add_argument("--date", type=date, help="the first day, as 2027-03-15")
    planning.add_argument("--start", type=time, help="default: 09:00")
    planning.add_argument("--job-minutes", type=count, help="one job's time (default 3)")

    checking = actions.add_parser("check", help="the morning's go or no-go")
    checking.add_argument("--hours", type=count, help="time needed from now (default: the track's)")
    checking.add_argument("--group", help="the students' Unix group, if files are open to it only")
    checking.add_argument("--nodes", help="test only these GPU nodes, as gpu[01-04]")
    checking.add_argument("--wait", type=count, default=10, help="minutes for the test jobs (10)")

    opening = actions.add_parser("open", help="make the class folder, to see who is stuck")
    viewing = actions.add_parser("status", help="who is stuck, and whose job waits or failed")
    viewing.add_argument("--users", help="only these users, with commas between")
    viewing.add_argument("--watch", type=count, metavar="SECONDS", help="keep it up to date")

    summary = "run the checks in handed-in notebooks. This runs the students' code, as you"
    marking = actions.add_parser("mark", help=summary, description=summary)
    marking.add_argument("folder", type=Path, metavar="FOLDER")
    marking.add_argument("--out", type=Path, default=Path("marks.csv"), help="default: marks.csv")
    marking.add_argument("--seconds", type=count, default=600, help="for each notebook (600)")
    marking.add_argument("--memory", type=count, default=6, metavar="GB", help="likewise (6)")

    choice = f"your workshop file, or a track: {', '.join(lesson.TRACKS)}"
    for action in (planning, checking, opening, viewing, marking):
        action.add_argument("--workshop", "--track", dest="track", metavar="FILE", help=choice)
    for action in (planning, checking):
        action.set_defaults(track="half-day")
    for action in (planning, checking, viewing):
        action.add_argument("--site", help="a profile's name or path")
        action.add_argument("--account")
        action.add_argument("--reservation")


def count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10_000:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 10000")
    return int(text)


def date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date like 2027-03-15") from None


def time(text: str) -> int:
    try:
        moment = datetime.datetime.strptime(text, "%H:%M")
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time like 09:00 or 13:30") from None
    return moment.hour * 60 + moment.minute


def run(args: argparse.Namespace) -> int:
    if args.action == "new":
        workshop_file.write_new(args.file, args.track, args.site)
        print(f"Fill in {args.file}. Then: tfhpc workshop plan --workshop {args.file}")
        return 0
    workshop = workshop_file.load(getattr(args, "track", None) or "two-day")
    if args.action == "mark":
        for line in mark(args.folder, args.out, workshop, args.seconds, args.memory):
            print(jobs.printable(line), flush=True)
        return 0
    if args.action == "open":
        return _open(workshop)
    site = workshop.cluster(args.site, args.account, args.reservation)
    return {"plan": _plan, "check": _check, "status": _status}[args.action](workshop, site, args)


def _plan(workshop: Workshop, site: sites.Site, args: argparse.Namespace) -> int:
    students, gpus = args.students or workshop.students, args.gpus or workshop.gpus
    if not (students and gpus):
        raise UserError("Give --students and --gpus, or a --workshop file that has both.")
    group = Class(students, gpus, workshop.reference, args.job_minutes or workshop.job_minutes)
    print(plan.plan(group, site, args.start, args.date))
    return 0


def _check(workshop: Workshop, site: sites.Site, args: argparse.Namespace) -> int:
    group, problems = args.group or workshop.group, 0
    for finding in morning.findings(workshop, site, group, args.hours, args.nodes, args.wait):
        print(finding, flush=True)
        problems += not finding.passed
    print(f"NO-GO: {problems} to put right." if problems else "GO.")
    return 1 if problems else 0


def _open(workshop: Workshop) -> int:
    if not workshop.class_folder:
        raise UserError('Give a --workshop file that has a line such as class_folder = "class".')
    class_folder.open_up(Path(workshop.class_folder), access.group_id(workshop.group))
    print(
        f"{workshop.class_folder} is open. Students join, and are told, at their next tfhpc start."
    )
    return 0


def _status(workshop: Workshop, site: sites.Site, args: argparse.Namespace) -> int:
    while getattr(args, "watch", None):
        view = _view(workshop, site, args.users)
        print(f"\033[H\033[2J{clock.strftime('%H:%M:%S')}\n{view}", flush=True)
        clock.sleep(args.watch)
    print(_view(workshop, site, args.users))
    return 0


def _view(workshop: Workshop, site: sites.Site, only: str | None) -> str:
    chosen = only.split(",") if only else []
    roll = chosen or [user for user in workshop.roll() if user != getpass.getuser()]
    users = only or ("" if site.account or site.reservation else ",".join(roll))
    if not workshop.class_folder:
        return status.report(jobs.of_class(site.account, site.reservation, users))
    folder = Path(workshop.class_folder)
    entries = [entry for entry in class_folder.read(folder) if not chosen or entry.user in chosen]
    episodes = list({e.name: e for e in [*workshop.episodes, *lesson.episodes()]}.values())
    parts = [class_folder.trouble(folder), progress.report(entries, episodes, roll, clock.time())]
    if not (users or site.account or site.reservation):
        users = ",".join(sorted({entry.user for entry in entries})) or getpass.getuser()
    try:
        parts.append(status.report(jobs.of_class(site.account, site.reservation, users)))
    except UserError as error:
        parts.append(f"Jobs: {error}")
    return "\n\n".join(filter(None, parts))
