"""`tfhpc doctor`"""

import argparse
import json
import os
import platform
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from tfhpc import hardware
from tfhpc.doctor import cards, environment, gpu, training
from tfhpc.doctor.observation import Observation

# People paste the report into tickets, so it holds these variables and no others.
_VARIABLES = (
    "SLURM_JOB_ID",
    "SLURM_JOB_PARTITION",
    "SLURMD_NODENAME",
    "SLURM_CPUS_PER_TASK",
    "CUDA_VISIBLE_DEVICES",
    "LOADEDMODULES",
    "LD_LIBRARY_PATH",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--require-gpu", action="store_true", help="fail if there is no GPU")
    parser.add_argument("--json", action="store_true", help="a report to send to support")


def examine(require_gpu: bool) -> Iterator[Observation]:
    yield environment.interpreter()
    yield environment.kernel()
    present = environment.installed(sys.path)
    yield environment.versions(environment.locked_versions(), present)
    yield environment.shadowing()
    yield environment.space(Path.cwd())
    yield environment.cores()
    yield environment.staged()
    usable, steps = training.try_training()
    if usable is not None:
        steps = [gpu.diagnose(usable, require_gpu), *steps]
    card = None if hardware.pretend_gpus() else cards.misfit(present.get("nvidia-cudnn-cu12"))
    yield from cards.blame(steps, card)


def run(args: argparse.Namespace) -> int:
    observations = []
    for observation in examine(args.require_gpu):
        observations.append(observation)
        if not args.json:
            print(observation, flush=True)
    failed = [observation.check for observation in observations if observation.status == "FAILED"]
    gpus = [
        observation.check for observation in observations if observation.check.startswith("GPU:")
    ]
    summary = f"fit to train on {', '.join(gpus) or 'the CPU'}"
    if failed:
        summary = f"not ready. See the fix for: {', '.join(failed)}"
    elif hardware.pretend_gpus():
        summary += "; no real GPU was used"
    if args.json:
        report = {"format": 1, "ok": not failed, "summary": summary}
        report["machine"] = {"system": platform.platform(), "cpu": hardware.cpu_name()}
        report["variables"] = {name: os.environ.get(name) for name in _VARIABLES}
        report["checks"] = [asdict(observation) for observation in observations]
        print(json.dumps(report, indent=2))
    else:
        print(f"Summary: {summary}.")
    return 1 if failed else 0
