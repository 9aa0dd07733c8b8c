"""Reading Slurm: real jobs on the installed version, and the forms that other versions print."""

import getpass
import itertools
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from slurm_fixtures import finish, in_database, require_slurm, submit, wait_until
from tfhpc import scheduler, sites
from tfhpc.cluster import running
from tfhpc.cluster.host import slurm_version
from tfhpc.errors import UserError
from tfhpc.scheduler import constraints
from tfhpc.workshop import causes

MB = 1024**2


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my work").mkdir()
    return tmp_path / "my work"


def both_views(cluster, folder, *arguments):
    """A finished job from look_up, and as it is seen once the scheduler has forgotten it."""
    number = finish(cluster, folder, submit(cluster, folder, *arguments)).id
    old = in_database(cluster, number)
    return scheduler.look_up(number, cluster.env), sorted(old, key=lambda job: job.id)


@pytest.mark.slurm
def test_a_failed_job_is_read_whole(accounting_cluster, folder):
    hog = f"{sys.executable} -c \"import time; x = b'x' * {200 * MB}; time.sleep(3)\""
    (folder / "my job.sh").write_text(f"#!/bin/sh\n{hog}\nexit 3\n")
    options = ["-J", "a|b c=1", "-N2", "--mem=1G", "-t5", "--gpus=2", "-o", "%x-%j.out"]
    (new,), (old,) = both_views(accounting_cluster, folder, *options, "my job.sh", "--epochs", "2")
    for job in (new, old):
        assert (job.user, job.name, job.state) == (getpass.getuser(), "a|b c=1", "FAILED")
        assert (job.exit_code, job.signal, job.never_began) == (3, 0, False)
        assert (job.memory_asked, job.limit_seconds) == (1024 * MB, 300)
        assert 200 * MB < job.memory_peak < 260 * MB
        assert 3 <= job.used_seconds < 300
        assert (job.folder, job.script) == (str(folder), f"{folder}/my job.sh")
        assert [job.log, job.error_log] == [*map(str, folder.glob("*.out")), ""]
    assert new.reason == "NonZeroExitCode" and new.has_gpu


@pytest.mark.slurm
def test_an_array_that_a_signal_ended(accounting_cluster, folder):
    options = ["--array=0-1", "--error=%u-%A.%3a%%.err", "--wrap=true\nkill -9 $$"]
    new, old = both_views(accounting_cluster, folder, *options)
    assert [job.id[-2:] for job in new] == [job.id[-2:] for job in old] == ["_0", "_1"]
    for jobs in (new, old):
        assert {(job.exit_code, job.signal, job.script) for job in jobs} == {(0, 9, "")}
        assert {job.log for job in jobs} == set(map(str, folder.glob("*.out")))
    assert {job.error_log for job in new} == set(map(str, folder.glob("*.err")))
    assert "killed" in causes.from_slurm(new[0]).lower()
    assert scheduler.look_up(new[1].id, accounting_cluster.env) == [new[1]]


@pytest.mark.slurm
def test_a_log_that_cannot_be_opened(accounting_cluster, folder):
    (folder / "file").touch()
    (new,), (old,) = both_views(accounting_cluster, folder, "--output=file/log", "--wrap=true")
    assert new.never_began and old.never_began and new.exit_code == 0
    assert "log" in causes.from_slurm(new)


@pytest.mark.full  # Slurm forgets jobs once a minute
@pytest.mark.slurm
def test_a_job_that_the_scheduler_has_forgotten(folder):
    require_slurm(accounting=True)
    with running(settings=["MinJobAge=2"], accounting=True) as cluster:
        number = submit(cluster, folder, "--wrap=echo said; exit 3")
        wait_until(lambda: not scheduler.listed(env=cluster.env), "Slurm to forget it")
        (job,) = scheduler.look_up(number, cluster.env)
        assert (job.state, job.exit_code, Path(job.log).read_text()) == ("FAILED", 3, "said\n")
        with pytest.raises(UserError, match=r"knows no job 99\. Check the number"):
            scheduler.look_up("99", cluster.env)


@pytest.mark.slurm
def test_slurm_makes_a_missing_log_folder_from_23_02(cluster, folder):
    job = finish(cluster, folder, submit(cluster, folder, "--output=new/log", "--wrap=true"))
    assert (job.returncode == 0) == (slurm_version() >= (23, 2))


@pytest.mark.slurm
def test_waiting_interactive_and_unknown_jobs(cluster, folder):
    number = submit(cluster, folder, "--hold", "--array=0-3", "--wrap=true")
    (held,) = scheduler.look_up(number, cluster.env)
    cluster.run("scancel", number)
    assert (held.id, held.reason, held.memory_peak) == (f"{number}_[0-3]", "JobHeldUser", None)
    number = cluster.run("srun", "printenv", "SLURM_JOB_ID", cwd=folder).stdout.strip()
    assert scheduler.look_up(number, cluster.env)[0].log == ""
    with pytest.raises(UserError, match=r"knows no job 999999.*accounting storage is disabled"):
        scheduler.look_up("999999", cluster.env)


@pytest.mark.parametrize("text", ["", "12a", "--all", "1,2", "1_", "١٢", "9" * 30])
def test_only_a_jobs_number_reaches_slurm(text):
    with pytest.raises(UserError, match="not a job's number"):
        scheduler.look_up(text)


# The fields that differ, for task 7_1 (job 9), whose default log could not be opened. 22.05 and
# 24.11 are as those versions print them. The others were not run: their exit codes and reasons
# follow Slurm's release notes, and their logs cover the other ways to print "not set".
RAISED = "RaisedSignal:53(Real-time signal 19)"
BY_VERSION = {
    "22.05": ("4021", "JobLaunchFailure", "gres:gpu:1", "/w/slurm-9.out", "/w/slurm-9.out"),
    "23.02": ("0:53", "JobLaunchFailure", "gres:gpu:1", "/w/slurm-9.out", "/w/slurm-9.out"),
    "23.11": ("0:53", RAISED, "gres/gpu:1", "/w/slurm-9.out", "/w/slurm-9.out"),
    "24.05": ("0:53", RAISED, "gres/gpu:1", "/w/slurm-%A_%a.out", "(null)"),
    "24.11": ("0:53", RAISED, "gres/gpu:1", "/w/slurm-%A_%a.out", "(null)"),
    "25.05": ("0:53", RAISED, "gres/gpu:1", "/w/slurm-%A_%a.out", ""),
    "25.11": ("0:53", RAISED, "gres/gpu:1", "", ""),
}


@pytest.mark.parametrize("version", BY_VERSION)
def test_each_version_gives_the_same_job(version, monkeypatch):
    varying = ("exit_code", "Reason", "tres-per-node", "STDOUT", "STDERR")
    printed = dict(zip(varying, BY_VERSION[version], strict=True))
    printed |= {"JobArrayID": "7_1", "JobID": "9", "UserName": "ada", "Name": "sweep"}
    printed |= {"State": "FAILED", "WorkDir": "/w", "BatchFlag": "1"}

    def squeue(*command, env):
        fields = command[3].removeprefix("--Format=").split(",")
        return "".join(printed.get(field[:-2], "N/A") + field[-1] for field in fields) + "\n"

    monkeypatch.setattr("tfhpc.scheduler.jobs.run", squeue)
    (job,) = scheduler.listed()
    expected = scheduler.Job("7_1", "ada", "sweep", "FAILED", job.reason, has_gpu=True, signal=53)
    assert job == replace(expected, folder="/w", log="/w/slurm-7_1.out") and job.never_began


def test_values():
    exits = {"3:0": (3, 0), "768": (3, 0), "9": (0, 9), "0:125": (0, 125), "253": (0, 125)}
    exits |= {"": (0, 0), "-2": (0, 0), "4294967294": (0, 0)}
    assert {text: scheduler.exit_of(text) for text in exits} == exits
    times = {"0:07": 7, "1:02:03": 3723, "2-00:00:01": 172801, "UNLIMITED": None, "": None}
    assert {text: scheduler.seconds_of(text) for text in times} == times
    sizes = {"303124K": 303124 * 1024, "1.50G": 1536 * MB, "0": 0, "": None, "16?": None}
    assert {text: scheduler.bytes_of(text) for text in sizes} == sizes


FEATURES = {"gpu01": ["a100", "80gb", "nvlink"], "gpu02": ["v100", "cpu-gen.2"]}
ADMITTED = {
    "80gb": ["gpu01"],
    "cpu-gen.2": ["gpu02"],
    "a100|v100": ["gpu01", "gpu02"],
    "a100&v100": [],
    "a100,nvlink": ["gpu01"],
    "(a100|v100)&nvlink": ["gpu01"],
    "nvlink&(v100|a100)": ["gpu01"],
    "v100|a100&nvlink": ["gpu01"],
    "nvlink&a100|v100": ["gpu01", "gpu02"],
    "(a100&nvlink)|(v100&80gb)": ["gpu01"],
    "[a100|v100]": ["gpu01", "gpu02"],
    "[a100|v100]&80gb": ["gpu01"],
}


def test_constraints():
    cases = ADMITTED | {"": [*FEATURES], "v100*1": ["gpu02"], "[(a100&80gb)*1&v100*1]": [*FEATURES]}
    for constraint, expected in cases.items():
        admitted = [node for node, has in FEATURES.items() if constraints.admits(constraint, has)]
        assert admitted == expected, constraint
    assert constraints.features("[(80gb&a-1)*2&80gb*10]") == ["80gb", "a-1"]


@pytest.mark.slurm
def test_slurm_reads_the_constraints_alike(monkeypatch):
    from tfhpc.workshop.nodes import gpu_nodes

    require_slurm()
    site = sites.Site("ours", gpu_constraint="(a100|v100)&80gb")
    with running(site) as cluster:
        monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
        assert {node.features for node in scheduler.nodes()} == {
            frozenset(["a100", "v100", "80gb"])
        }
        for node, has in FEATURES.items():
            names = ",".join(has)
            settings = [f"AvailableFeatures={names}", f"ActiveFeatures={names}"]
            scheduler.run("scontrol", "update", f"NodeName={node}", *settings)
        assert list(gpu_nodes(site, None)) == ["gpu01"]
        for (constraint, expected), node in itertools.product(ADMITTED.items(), FEATURES):
            asked = cluster.run(
                "sbatch", "--test-only", "-w", node, "-C", constraint, "--wrap=true"
            )
            assert (asked.returncode == 0) == (node in expected), (constraint, node, asked.stderr)


def test_a_log_s_name_may_count_restarts_and_tasks(tmp_path):
    job = scheduler.Job("12_34", "ada", "fit", "FAILED", folder=str(tmp_path))
    for name in ("4-2.out", "4-10.out", "4-old.out"):
        (tmp_path / name).touch()
    found = scheduler.jobs._with_logs(job, "15", "%b-%r.out", "%S-%r.err", "s8G5M22WGXB100")
    assert found.log == f"{tmp_path}/4-10.out"
    assert found.error_log == f"{tmp_path}/s8G5M22WGXB100-0.err"
