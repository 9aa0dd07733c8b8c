"""Filling in a script that an instructor wrote, in whatever spelling sbatch takes."""

from dataclasses import replace

import pytest

from lint_cases import GPU_SPELLINGS
from tfhpc import scheduler, sites
from tfhpc.paths import ROOT
from tfhpc.sites import Site

SITE = Site("x", cpu_partition="small", gpu_partition="cards")
TRUST = "export SLURMFIT_TRUSTED_NETWORK=1"


def own(short, in_block=True, body="python train.py"):
    lines = "".join(f"#SBATCH {line}\n" for line in short.split(";;"))
    above, inside = ("", lines) if in_block else (lines, "")
    return (
        f"#!/bin/bash\n{above}# --- resources ---\n{inside}# --- end of resources ---\n"
        f"# --- set-up ---\n# --- end of set-up ---\n{body}\n"
    )


def filled(short, **settings):
    found = scheduler.read_directives(sites.fill(own(short), replace(SITE, **settings)))
    return " ".join(f"{one.name}={one.value}" for one in found.options if one.name != "partition")


@pytest.mark.parametrize(("short", "gpus"), GPU_SPELLINGS)
def test_a_gpu_job_goes_to_the_gpu_partition_with_its_gpus(short, gpus):
    for in_block in (True, False):
        for way in ("gres", "gpus", "per-job", "per-task"):
            text = sites.fill(own(short, in_block), replace(SITE, gpu_request=way))
            assert scheduler.read_directives(text).get("partition") == ["small", "cards"][gpus > 0]
            assert scheduler.read_request(text).gpus_per_node == gpus, text
    assert sites.request_at(own(short), SITE).gpus_per_node == gpus


@pytest.mark.parametrize(
    ("short", "settings", "wanted"),
    [
        ("-G 1", {"gpu_type": "a100"}, "gres=gpu:a100:1"),
        ("--gres=gpu:v100", {"gpu_type": "a100"}, "gres=gpu:v100:1"),
        ("--gres=gpu", {"gpu_request": "gpus"}, "gpus-per-node=1"),
        ("-G 1;;--gres=nvme:5", {"extra_gres": "fast:1"}, "gres=gpu:1,nvme:5,fast:1"),
        ("--gres=nvme:5,gpu:2", {"gpu_request": "per-job"}, "gpus=2 gres=nvme:5"),
        ("-G4 -t 1-0 --mem 9000", {"gpus_per_node": 2, "max_minutes": 60, "max_memory_gb": 2},
         "gres=gpu:2 time=01:00:00 mem=2G"),
        ("-G 1 --mem-per-gpu=4G", {"gpu_request": "none", "allows_mem": False}, ""),
        ("-G 1 --cpus-per-gpu=4", {"cpus_per_gpu": 4}, "gres=gpu:1 cpus-per-gpu=4"),
        ("-t UNLIMITED", {"min_minutes": 5}, "time=UNLIMITED"),
        # These would mean something else as a number of GPUs for each node.
        ("-N 2 -G 3", {}, "nodes=2 gpus=3"),
        ("-N 1 -n 2 --gpus-per-task=1", {}, "nodes=1 ntasks=2 gpus-per-task=1"),
        ("--gres=gpu:a:1,gpu:b:1", {}, "gres=gpu:a:1,gpu:b:1"),
        # lint names these, so they must reach it as they were typed.
        ("--gres=gpu:1G -t 2h", {"max_minutes": 5}, "gres=gpu:1G time=2h"),
    ],
)  # fmt: skip
def test_the_request_is_put_in_the_site_s_terms(short, settings, wanted):
    assert filled(short, **settings) == wanted


def test_only_a_profile_can_say_that_the_network_is_trusted():
    assert not any(sites.load(name).trusted_network for name in sites.shipped())
    trusted = replace(SITE, trusted_network=True)
    multi_node = (ROOT / "slurm" / "multi_node.sbatch").read_text()
    for text in (multi_node, own("-n 2", body="srun python train.py")):
        assert f"\n{TRUST}" in sites.fill(text, trusted)
        assert f"\n{TRUST}" not in sites.fill(text, SITE)
    assert TRUST not in sites.fill(own("-G 1"), trusted)
