"""Record the runs in recorded/results again: python scripts/record_results.py FOLDER [NAME...]

FOLDER is the JPEG copy of CIFAR-10. The benchmarks' own record is made by `make bench`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tfhpc import programs
from tfhpc.paths import ROOT

COMMANDS = {
    "frameworks": "slurm/frameworks.py",
    "transfer-experiments": "slurm/transfer_experiments.py --data cifar10-jpeg",
    "transfer-cifar10": "slurm/transfer.py --data cifar10-jpeg --backbone resnet50 --size 64",
    "transfer-climates": "slurm/transfer_climates.py",
}


def record(name: str, images: Path) -> None:
    command, torch = COMMANDS[name], str(ROOT / ".venv-torch/bin/python")
    checksums = programs.checksums(programs.behind_result(command))
    with tempfile.TemporaryDirectory() as top:  # so that the record holds no path of this machine
        Path(top, "slurm").symlink_to(ROOT / "slurm")
        Path(top, "cifar10-jpeg").symlink_to(images.resolve())
        environment = {"TFHPC_TORCH_PYTHON": torch} | dict(os.environ)
        arguments = [sys.executable, *command.split(), "--out", "run"]
        subprocess.run(arguments, cwd=top, env=environment, check=True)
        result = json.loads(Path(top, "run/result.json").read_bytes())
    result |= {"command": f"python {command}", "programs": checksums}
    if "cifar10-jpeg" in command:
        result["data"] = "CIFAR-10, JPEG copy"
    (ROOT / f"recorded/results/{name}.json").write_text(json.dumps(result, indent=1) + "\n")


if __name__ == "__main__":
    if len(sys.argv) < 2 or set(sys.argv[2:]) - set(COMMANDS):
        sys.exit(f"{__doc__}\nThe names are {', '.join(COMMANDS)}.")
    for chosen in sys.argv[2:] or COMMANDS:
        record(chosen, Path(sys.argv[1]))
