"""Usage: python -m slurmfit runs [FOLDER] [--help]"""

import sys

from . import listing


def main(words: list[str]) -> int | str:
    """Return the exit status, or a message for an unknown command."""
    if words[:1] == ["runs"]:
        return listing.main(listing.parser().parse_args(words[1:]))
    return __doc__


sys.exit(main(sys.argv[1:]))
