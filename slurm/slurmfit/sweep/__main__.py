"""Usage: python -m slurmfit.sweep COMMAND --help, where COMMAND is run, collect or search."""

import sys

from . import ranking, runs, search


def main(words: list[str]) -> int | str:
    """Return the exit status, or a message for an unknown command."""
    if words[:1] == ["run"]:
        args, shared_words = runs.parser().parse_known_args(words[1:])
        return runs.main(args, shared_words)
    if words[:1] == ["collect"]:
        return ranking.main(ranking.parser().parse_args(words[1:]))
    if words[:1] == ["search"]:
        args, shared_words = search.parser().parse_known_args(words[1:])
        return search.main(args, shared_words)
    return __doc__


sys.exit(main(sys.argv[1:]))
