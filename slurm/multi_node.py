"""Train as multi_gpu.py does, on several nodes.

srun starts one copy of this program on each node, and slurmfit connects them. After a crash or a
killed worker, submit the same job again to resume.
"""

import multi_gpu
from training import job


def main() -> None:
    args = multi_gpu.parser(__doc__).parse_args()
    multi_gpu.train(args, "multi-node")


if __name__ == "__main__":
    job.run(main)
