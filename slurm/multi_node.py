"""multi_gpu.py on several nodes: srun starts one copy on each, and slurmfit connects them.

After a crash or a killed worker, run it again with the same --out to resume.
"""

import os
import time
from pathlib import Path

import multi_gpu
from training import job


def main() -> None:
    args = multi_gpu.parser(__doc__).parse_args()
    # Every worker must arrive at the same folder, and a requeued job at its old one.
    number = os.environ.get("SLURM_JOB_ID", time.strftime("%Y%m%d-%H%M%S"))
    multi_gpu.train(args, args.out or Path(f"runs/multi-node-{number}"))


if __name__ == "__main__":
    job.run(main)
