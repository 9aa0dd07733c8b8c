"""What runs on the job's nodes, in tfhpc's own Python."""

import os


def node_name() -> str:
    return os.getenv("SLURMD_NODENAME") or "local"
