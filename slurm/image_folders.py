"""Inspect a folder of images as transfer.py would read it, before you queue for a GPU.

This starts no TensorFlow. The reader itself is in pictures/folders/.
"""

import argparse

from pictures import folders
from training import job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seed", type=job.seed, default=0, help="chooses the test images")
    args = parser.parse_args()
    folders.scan(args.folder, args.seed)


if __name__ == "__main__":
    job.run(main)
