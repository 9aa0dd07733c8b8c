"""The `tfhpc` command. Only the chosen command is imported, which keeps `--help` instant."""

import argparse
import importlib
import sys

from tfhpc import installation
from tfhpc.errors import UserError
from tfhpc.paths import IS_LIGHT

COMMANDS = {
    "start": "make or update your own copy of the notebooks and job scripts",
    "fetch": "stage data and pretrained weights, on a machine with internet",
    "tiles": "cut the picture of the Earth into the tiles of the research project",
    "catch-up": "make project/ what it is after an episode, and keep your own version beside it",
    "doctor": "check that this environment is fit to train in",
    "new": "start a project of your own, which needs no tfhpc to run",
    "lint": "find the faults in a job script, before it waits in the queue",
    "try": "rehearse a job for a few minutes, and keep nothing that it writes",
    "measure": "run a command, and say what it used and what to ask for next time",
    "explain": "name the cause and the fix for a failed job",
    "cluster": "start or stop a practice Slurm cluster on this machine",
    "site": "draft or check a profile of this cluster",
    "workshop": "plan, check, follow and mark a class",
    "ondemand": "write an Open OnDemand app for a class",
    "build": "build the site",
    "sync": "regenerate notebooks/ and solutions/ from episodes/",
    "record": "record the scheduler transcripts that the book shows",
}
LIGHT_COMMANDS = ("lint", "try", "measure", "explain")
# These start notebooks or jobs, or prepare them, so a missing package would show only later.
_LEAD_TO_TRAINING = ("start", "doctor", "new", "ondemand", "sync", "record")


def main(argv: list[str] | None = None) -> int:
    """Run one command, and turn a user's mistake into one message and an exit status."""
    argv = sys.argv[1:] if argv is None else argv
    try:
        return _run(argv)
    except BrokenPipeError:  # as in `tfhpc explain LOG | head`
        return 1
    except (UserError, OSError) as error:
        _say(str(error))
        return 1
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        _say(f"this command needs the package {package}. {installation.how_to_complete()}")
        return 1
    except KeyboardInterrupt:
        _say("interrupted")
        return 130


def _run(argv: list[str]) -> int:
    chosen = argv[0] if argv else ""
    if IS_LIGHT and chosen in COMMANDS and chosen not in LIGHT_COMMANDS:
        raise UserError(
            f"this light install has only lint, try, measure and explain. `tfhpc {chosen}` needs "
            f"the whole workbook. {installation.how_to_complete()}"
        )
    args = _parse(chosen, argv)
    if chosen in _LEAD_TO_TRAINING and not installation.has_tensorflow():
        _say(
            "TensorFlow is not installed here, so notebooks and jobs cannot run yet. "
            + installation.how_to_complete()
        )
    return args.run(args)


def _parse(chosen: str, argv: list[str]) -> argparse.Namespace:
    """argparse cannot take options between `try`'s script and the script's own arguments."""
    if chosen != "try" or "--" not in argv:
        return _parser(chosen).parse_args(argv)
    end = argv.index("--")
    args = _parser(chosen).parse_args(argv[:end])
    args.arguments = argv[end + 1 :]
    return args


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tfhpc", description="The TensorFlow on HPC workbook.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in LIGHT_COMMANDS if IS_LIGHT else COMMANDS:
        subparser = commands.add_parser(name, help=COMMANDS[name], description=COMMANDS[name])
        if name == chosen:
            module = importlib.import_module(f"tfhpc.commands.{name.replace('-', '_')}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser


def _say(message: str) -> None:
    print(f"tfhpc: {message}", file=sys.stderr)
