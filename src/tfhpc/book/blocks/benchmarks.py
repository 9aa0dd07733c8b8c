"""The tables of the recorded benchmarks."""

import json

from tfhpc.record import benchmarks
from tfhpc.sites import Site


def render(site: Site) -> str:
    return benchmarks.report(json.loads(benchmarks.RECORD.read_bytes())) + "\n"
