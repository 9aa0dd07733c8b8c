"""`tfhpc sync`"""

import argparse
from pathlib import Path

from tfhpc import files, lesson
from tfhpc.book import minutes
from tfhpc.book.sync import sync
from tfhpc.errors import UserError
from tfhpc.lesson import workshop_file
from tfhpc.lesson.edition import edition
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.paths import IS_CHECKOUT, ROOT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these, such as 02 or setup")
    parser.add_argument("--workshop", metavar="FILE", help="only that workshop's own episodes")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="only list what is out of date")
    mode.add_argument("--force", action="store_true", help="execute even if nothing has changed")
    mode.add_argument("--minutes", action="store_true", help="only show how long each core takes")


def run(args: argparse.Namespace) -> int:
    if args.workshop:
        _sync_workshop(workshop_file.load(args.workshop), args)
    elif args.minutes:
        print(minutes.report(_chosen(lesson.episodes(), args.names)))
    else:
        _sync_lesson(args)
    return 0


def _chosen(episodes: list[lesson.Episode], names: list[str]) -> list[lesson.Episode]:
    if not names:
        return episodes
    return [episode for episode in episodes if episode.name.startswith(tuple(names))]


def _sync_lesson(args: argparse.Namespace) -> None:
    if not (IS_CHECKOUT or args.check):
        raise UserError(
            "sync edits the lesson, so it needs a clone. For your own copy: tfhpc start"
        )
    changed = False
    for line in sync(ROOT, args.names, args.check, args.force):
        print(line, flush=True)
        changed = True
    if changed and args.check:
        raise UserError("Generated files are out of date. Run: tfhpc sync")
    print("notebooks/ and solutions/ are up to date.")


def _sync_workshop(workshop: Workshop, args: argparse.Namespace) -> None:
    """Bring a workshop's own episodes up to date, and show how long each takes."""
    names = [episode.name for episode in _chosen(workshop.own_episodes, args.names)]
    if not names:
        raise UserError(f"The programme of {workshop.path} has no such episode of its own.")
    with edition(workshop) as root:
        try:
            if not args.minutes:
                _sync_own_solutions(root, names, workshop.path.parent, args)
            print(minutes.report(_chosen(lesson.episodes(root), names)))
        except UserError as error:
            # The message must name the instructor's file, and not our temporary copy of it.
            raise UserError(str(error).replace(str(root), str(workshop.path.parent))) from None


def _sync_own_solutions(root: Path, names: list[str], home: Path, args: argparse.Namespace) -> None:
    """Keep the solutions beside the workshop file. `tfhpc start` makes the notebooks itself."""
    for line in sync(root, names, args.check, args.force):
        if args.check and line.startswith("solutions/"):
            raise UserError(line)
        if not line.startswith("notebooks/"):
            print(line, flush=True)
    if not args.check:
        for name in names:
            solution = f"solutions/{name}.ipynb"
            files.write(home / solution, (root / solution).read_bytes())
