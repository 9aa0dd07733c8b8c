"""How transfer.py's memory and time grow: python -m benchmarks.growth FOLDER"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tabulate import tabulate

from benchmarks import folders
from benchmarks.pairs import program
from slurmfit import files
from training import job

COUNTS = (500, 5000, 50_000)
OPTIONS = ["--backbone", "resnet50", "--size", 32]  # the widest features, and the least arithmetic


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    images, rows = Path(sys.argv[1]), []
    for count in COUNTS:
        with TemporaryDirectory() as top:
            train = folders.choose(images, "train", count)
            folders.link(Path(top), train=train, test=folders.choose(images, "test", count // 10))
            result = program("slurm/transfer.py", "--data", top, *OPTIONS)
        rows.append({key: result[key] for key in ("train_images", "cpu_seconds", "peak_mb")})
    print(tabulate(rows, headers="keys"))
    Path("_build").mkdir(exist_ok=True)
    files.write_text(Path("_build/growth.json"), json.dumps(rows, indent=1))


if __name__ == "__main__":
    job.run(main)
