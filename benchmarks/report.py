"""Print a record of the benchmarks, and mark its stale rows: python -m benchmarks.report [FILE]"""

import argparse
import json
from pathlib import Path

from tfhpc.record import benchmarks
from training import job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=benchmarks.RECORD)
    record = json.loads(parser.parse_args().file.read_bytes())
    print(benchmarks.report(record))


if __name__ == "__main__":
    job.run(main)
