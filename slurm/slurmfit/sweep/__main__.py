"""Usage: python -m slurmfit.sweep run --help, or python -m slurmfit.sweep collect --help"""

import sys

from . import ranking, runs


def main(words: list[str]) -> int | str:
    """Return the exit status, or a message for an unknown command."""
    if words[:1] == ["run"]:
        args, shared_words = runs.parser().parse_known_args(words[1:])
        return runs.main(args, shared_words)
    if words[:1] == ["collect"]:
        return ranking.main(ranking.parser().parse_args(words[1:]))
    return __doc__


sys.exit(main(sys.argv[1:]))
