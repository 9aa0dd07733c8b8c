"""A practice cluster that also refuses what a centre's own job_submit plugin does."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from slurm_fixtures import require_slurm
from tfhpc.cluster import Cluster
from tfhpc.lesson import ROOT

CENTRES = ("anvil", "narval", "perlmutter", "roihu", "snellius")


@contextmanager
def imitating(site):
    require_slurm()
    cluster, settings = Cluster(Path(tempfile.mkdtemp(prefix="tfhpc-cluster-"))), []
    if site.name in CENTRES:
        rules = (ROOT / "tests/support/centre_rules.lua").read_text()
        (cluster.folder / "job_submit.lua").write_text(f'centre = "{site.name}"\n{rules}')
        settings.append("JobSubmitPlugins=lua")
    try:
        cluster.start(site, settings)
        yield cluster
    finally:
        cluster.stop()
