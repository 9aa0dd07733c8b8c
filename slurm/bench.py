"""Run the lesson's benchmarks, which are installed with it and are not part of your copy."""

import sys

import slurmfit
from tfhpc.paths import ROOT
from training import job


def main() -> None:
    sys.path.append(str(ROOT))
    from benchmarks import compare

    options = sys.argv[1:]
    if not any(option.startswith("--out") for option in options):
        compare.arguments(options)  # a mistake, or --help, should leave no empty folder behind
        options += ["--out", str(slurmfit.claim(None, "bench") / "bench.json")]
    compare.main(options)


if __name__ == "__main__":
    job.run(main)
