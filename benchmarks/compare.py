"""Time the lesson's recipes against the usual ones: python -m benchmarks.compare [KEY...]"""

import argparse
import json
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import folders
from benchmarks.pairs import NotRun, Settings
from tfhpc import files, programs
from tfhpc.errors import UserError, refuse_newer
from tfhpc.paths import ROOT
from tfhpc.record.benchmarks import report
from training import job

FORMAT = 1


class Pair(NamedTuple):
    module: str  # imported on demand, because some start TensorFlow
    target: float
    rounds: int
    programs: str  # beside its module, and what that imports


PAIRS = {
    "time_to_accuracy": Pair("recipe", 15, 3, "race.py"),
    "transfer": Pair("cached_features", 30, 3, "transfer.py usual_transfer.py"),
    "pytorch": Pair("versus_pytorch", 1.5, 3, "profile_job.py torch_side.py"),
    # Last, because they start TensorFlow here, and a GPU may admit only one process.
    "input_pipeline": Pair("feeding", 10, 5, "tf_data.py"),
    "input_limit": Pair("feeding", 0.95, 7, "tf_data.py"),
}


def arguments(argv: list[str] | None) -> argparse.Namespace:
    options = argparse.ArgumentParser(description=__doc__)
    add = options.add_argument
    add("keys", nargs="*", metavar="KEY", help=f"any of {', '.join(PAIRS)} (default: all)")
    add("--images", type=Path, metavar="FOLDER", help="JPEGs, in train/CLASS/ and test/CLASS/")
    add("--out", type=Path, default=Path("_build/bench.json"), help="default: %(default)s")
    add("--repeats", type=job.positive, help="rounds (default: 3 to 7, by the pair)")
    add("--quick", action="store_true", help="run on a few examples, to show that the code works")
    args = options.parse_args(argv)
    if unknown := [key for key in args.keys if key not in PAIRS]:
        options.error(f"there is no pair called {unknown[0]!r}: choose from {', '.join(PAIRS)}")
    return args


def load(path: Path) -> dict[str, Any]:
    """Earlier results, which a run of some keys leaves in place."""
    if not path.exists():
        return {"format": FORMAT}
    try:
        results = json.loads(path.read_bytes())
        refuse_newer(path, results["format"], FORMAT)
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} does not hold benchmark results. Choose another --out.") from None
    return results


def save(path: Path, results: dict[str, Any]) -> None:
    files.write(path, (json.dumps(results, indent=2) + "\n").encode())


def measure(key: str, settings: Settings) -> dict[str, Any]:
    pair = PAIRS[key]
    try:
        result = pkgutil.resolve_name(f"benchmarks.{pair.module}:{key}")(settings)
    except NotRun as reason:
        result = {"status": "not run", "ratio": None, "reason": str(reason)}
    checksums = programs.checksums(timed_code(pair), ROOT)
    return result | {"target": pair.target, "quick": settings.quick, "programs": checksums}


def timed_code(pair: Pair) -> set[Path]:
    ours = [ROOT / "benchmarks" / name for name in (f"{pair.module}.py", *pair.programs.split())]
    return {*filter(Path.exists, ours), *programs.behind_result(pair.programs, ROOT)}


def machine() -> dict[str, Any]:
    return job.describe(job.devices()[:1])


def main(argv: list[str] | None = None) -> None:
    args = arguments(argv)
    results = load(args.out)
    if args.images:
        folders.choose(args.images, "test", 1)  # refuse a wrong folder now, not minutes in
    args.out.parent.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # leaves the GPU to the programs
        about = apart.submit(machine).result() | {"date": date.today().isoformat()}
    for key in (key for key in PAIRS if key in (args.keys or PAIRS)):
        print(f"Measuring {key}", flush=True)
        rounds = args.repeats or PAIRS[key].rounds
        settings = Settings(args.images, rounds, args.quick, about["device"] == "GPU")
        results[key] = measure(key, settings) | about
        save(args.out, results)
    print(f"\n{report(results)}\n\nWritten to {args.out}")


if __name__ == "__main__":
    job.run(main)
