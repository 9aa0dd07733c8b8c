"""`tfhpc sync`"""

import argparse

from tfhpc import files, lesson
from tfhpc.book import minutes
from tfhpc.book.sync import sync
from tfhpc.errors import UserError
from tfhpc.lesson import workshop_file
from tfhpc.lesson.edition import edition


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these, such as 02 or setup")
    parser.add_argument("--workshop", metavar="FILE", help="only that workshop's own episodes")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="only list what is out of date")
    mode.add_argument("--force", action="store_true", help="execute even if nothing has changed")
    mode.add_argument("--minutes", action="store_true", help="only show how long each core takes")


def run(args: argparse.Namespace) -> int:
    if getattr(args, "workshop", None):
        return _own_episodes(workshop_file.load(args.workshop), args)
    if args.minutes:
        chosen = tuple(args.names) or ""
        print(minutes.report([e for e in lesson.episodes() if e.name.startswith(chosen)]))
        return 0
    if not (lesson.IS_CHECKOUT or args.check):
        raise UserError(
            "sync edits the lesson, so it needs a clone. For your own copy: tfhpc start"
        )
    changed = False
    for line in sync(lesson.ROOT, args.names, args.check, args.force):
        print(line, flush=True)
        changed = True
    if changed and args.check:
        raise UserError("Generated files are out of date. Run: tfhpc sync")
    print("notebooks/ and solutions/ are up to date.")
    return 0


def _own_episodes(workshop: workshop_file.Workshop, args: argparse.Namespace) -> int:
    """Their solutions are kept beside the workshop file. `start` derives their notebooks."""
    names = [e.name for e in workshop.own_episodes if e.name.startswith(tuple(args.names) or "")]
    if not names:
        raise UserError(f"The programme of {workshop.path} has no such episode of its own.")
    with edition(workshop) as root:
        try:
            for line in [] if args.minutes else sync(root, names, args.check, args.force):
                if args.check and line.startswith("solutions/"):
                    raise UserError(line)
                if not line.startswith("notebooks/"):
                    print(line, flush=True)
            for name in [] if args.check or args.minutes else names:
                solution = f"solutions/{name}.ipynb"
                files.write(workshop.path.parent / solution, (root / solution).read_bytes())
            print(minutes.report([e for e in lesson.episodes(root) if e.name in names]))
        except UserError as error:
            raise UserError(str(error).replace(str(root), str(workshop.path.parent))) from None
    return 0
