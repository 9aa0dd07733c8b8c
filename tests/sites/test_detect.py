"""`tfhpc site`, on practice clusters of different shapes."""

import getpass
import os
import re
import shutil
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from centre_fixtures import imitating
from slurm_fixtures import require_slurm, wait_until
from tfhpc import sites
from tfhpc.cli import main
from tfhpc.cluster import running
from tfhpc.scheduler.survey import Association, Limits, Machine, Partition, Survey, gpus_in
from tfhpc.sites import Site
from tfhpc.sites.detect import scheduler, software

ACCEPTED = r"Slurm accepts all \d\d job scripts and a Jupyter job"


@pytest.fixture
def on(tmp_path, monkeypatch):
    """on(running(...)) starts a cluster, and makes this its login node, with no modules."""
    require_slurm()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path(".bash_profile").write_text("unset -f module; unset BASH_ENV")
    with ExitStack() as stack:

        def start(context):
            cluster = stack.enter_context(context)
            monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
            return cluster

        yield start


@pytest.fixture
def site_command(capsys):
    def run(*arguments):
        code = main(["site", *arguments])
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def detect(site_command):
    """The exit status, what was said, and the draft."""

    def run(*options):
        code, said = site_command("detect", "--out", "ours.toml", "--force", *options)
        assert Path("ours.toml").exists(), said
        return code, said, sites.load("ours.toml")

    return run


def guessed():
    return re.findall(r"(?m)^(\w+) = .*# GUESS", Path("ours.toml").read_text())


@pytest.mark.slurm
def test_typed_gpus_among_several_partitions(on, detect, site_command):
    shape = Site(
        "x", cpu_partition="compute", gpu_partition="accel", gpu_type="v100", gpus_per_node=4,
        max_minutes=720, kinds={"multi_gpu": {"gpu_type": "a100_1g.5gb"}},
    )  # fmt: skip
    others = [
        "PartitionName=gpu-debug Nodes=gpu[01-02] MaxTime=30",
        "PartitionName=a-closed-one Nodes=ALL State=DOWN",
    ]
    cluster = on(running(shape, others))
    code, said, site = detect()
    assert code == 0 and re.search(ACCEPTED, said), said
    assert (site.cpu_partition, site.gpu_partition, site.gpu_type) == ("compute", "accel", "v100")
    assert (site.gpus_per_node, site.job(1).max_minutes, site.job(1).max_cpus) == (4, 720, 16)
    assert {"partition", "gpu_type"} <= set(guessed()) and "gpus_per_node" not in guessed()
    assert "`module` lists nothing" in said and not site.setup
    assert cluster.run("squeue", "--noheader", "--states=all").stdout == ""

    edited = Path("ours.toml").read_text().replace('"v100"', '"h100"')
    Path("ours.toml").write_text(edited)
    code, said = site_command("detect", "--out", "ours.toml")
    assert code == 1 and "--force" in said and Path("ours.toml").read_text() == edited
    code, said = site_command("check", "ours.toml")
    assert code == 1 and re.search(
        r"Slurm refuses .*gpu_check.*\n.*gpu_type = .v100. under \[gpu", said
    )
    assert Path("ours.toml").read_text() == edited


@pytest.mark.slurm
def test_rules_that_only_a_refusal_shows_are_found(on, detect):
    on(imitating(sites.load("snellius")))
    code, said, site = detect()
    assert code == 0, said
    assert (site.job().min_cpus, site.job(1).cpus_per_gpu) == (16, 18)
    assert "cpus_per_gpu" in guessed() and "Slurm said: less than the smallest share" in said


@pytest.mark.slurm
@pytest.mark.full
def test_constraints_that_every_job_must_name(on, detect):
    on(imitating(sites.load("perlmutter")))
    code, said, _ = detect()
    assert code == 1 and "no account" in said and "as --account" in said
    code, said, site = detect("--account", "m1234")
    assert code == 0, said
    assert (site.account, site.job().constraint, site.gpu_constraint) == ("m1234", "cpu", "gpu")


@pytest.mark.slurm
@pytest.mark.full
def test_whole_nodes_whose_gpus_slurm_does_not_list(on, detect):
    on(running(sites.load("frontera")))
    code, said, site = detect()
    assert code == 0, said
    assert (site.cpu_partition, site.gpu_partition, site.gpu_request) == ("small", "rtx", "none")
    assert not site.allows_arrays and not site.job(1).allows_mem and "gpu_request" in guessed()


@pytest.mark.slurm
def test_a_cluster_with_no_gpus_is_told_so(on, detect):
    on(running(Site("x", gpu_request="none", partition="batch")))
    code, said, site = detect()
    assert code == 1 and "Slurm lists no GPU here" in said
    refused = "".join(re.findall("Slurm refuses [^:]*", said))
    assert "gpu_check" in refused and "train_cpu" not in refused and "Jupyter" not in refused
    assert (site.cpu_partition, site.gpu_request) == ("batch", "gres")


@pytest.mark.slurm
@pytest.mark.full
def test_a_required_account_and_qos_with_and_without_sacctmgr(on, detect, monkeypatch, tmp_path):
    require_slurm(accounting=True)
    rules = ["AccountingStorageEnforce=associations,limits,qos", "AccountingStorageTRES=gres/gpu"]
    shape = Site("x", cpu_partition="compute", gpu_partition="accel")
    cluster, user = on(running(shape, rules, accounting=True)), getpass.getuser()
    for command in [
        "sacctmgr -i add qos cards MaxWall=20 MaxTRES=gres/gpu=1 MinTRES=cpu=6 Flags=DenyOnLimit",
        "sacctmgr -i add account lab,lab-gpu",
        f"sacctmgr -i add user {user} account=lab,lab-gpu",
        f"sacctmgr -i modify user {user} set DefaultAccount=lab",
        f"sacctmgr -i modify user {user} where account=lab-gpu set qos+=cards",
    ]:
        done = cluster.run(*command.split())
        assert done.returncode == 0, done.stdout + done.stderr
    job = ["sbatch", "--test-only", "-Alab-gpu", "-qcards", "-c6", "-t5", "--wrap=true"]
    wait_until(lambda: cluster.run(*job).returncode == 0, "the scheduler to learn of the QOS", 60)
    cluster.run("scontrol", "update", "Partition=accel", "AllowAccounts=lab-gpu", "AllowQos=cards")

    code, said, site = detect()
    gpu = site.job(1)
    assert code == 0, said
    assert (site.job().account, gpu.account, gpu.qos) == ("lab", "lab-gpu", "cards")
    assert (gpu.max_minutes, gpu.gpus_per_node, gpu.min_cpus) == (20, 1, 6)
    assert site.needs_account and {"account", "qos"} <= set(guessed())

    (tmp_path / "bin").mkdir()
    for name in ("bash", "sbatch", "scontrol", "sinfo"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path / "bin"))
        code, said, site = detect()
    assert code == 1 and "were not read: There is no sacctmgr here" in said
    assert site.gpu_partition == "accel" and re.search(
        r"refuses .*gpu_check.*\n.*(account|qos)", said
    )


@pytest.mark.slurm
@pytest.mark.full
def test_the_drafted_time_limit_is_the_longest_that_slurm_takes(on, detect):
    require_slurm(accounting=True)
    rules = ["AccountingStorageEnforce=associations,limits,qos"]
    cluster, user = on(running(Site("x", max_minutes=600), rules, True)), getpass.getuser()

    def change(*commands):
        for command in commands:
            done = cluster.run(*command.split())
            assert done.returncode == 0, done.stdout + done.stderr

    def takes(minutes):
        return cluster.run("sbatch", "--test-only", f"-t{minutes}", "--wrap=true").returncode == 0

    def longest_is(minutes):
        wait_until(lambda: takes(minutes) and not takes(minutes + 1), f"a limit of {minutes}", 60)
        assert detect()[2].job(1).max_minutes == minutes

    change(
        "sacctmgr -i add qos own MaxWall=60 Flags=DenyOnLimit",
        "sacctmgr -i add qos place MaxWall=120 Flags=DenyOnLimit",
        "sacctmgr -i add account lab MaxWall=30",
        f"sacctmgr -i add user {user} account=lab qos=own DefaultQOS=own",
        f"sacctmgr -i modify user {user} set DefaultAccount=lab",
    )
    longest_is(60)  # and not the account's 30
    change("scontrol update Partition=gpu QoS=place")
    longest_is(120)
    change("sacctmgr -i modify qos own set MaxWall=900 Flags=DenyOnLimit,OverPartQOS")
    longest_is(600)
    change("sacctmgr -i modify qos own set Flags=DenyOnLimit,OverPartQOS,PartitionTimeLimit")
    longest_is(900)


def partition(name, **details):
    usual = {"State": "UP", "MaxTime": "10:00:00", "MaxNodes": "UNLIMITED"}
    return Partition(name, usual | details, Counter([Machine(64, 256_000, (), frozenset())]))


def drafted(survey):
    return {entry.key: entry.value for entry in scheduler.entries(survey, ["users"], "")}


@pytest.mark.parametrize(
    ("enforced", "of_partition", "of_job", "cpus"),
    [
        ("associations,limits", Limits(max_cpus=32), Limits(max_cpus=16), 32),
        (
            "associations,limits",
            Limits(max_cpus=32),
            Limits(max_cpus=48, flags={"OverPartQOS"}),
            48,
        ),
        ("associations,limits", Limits(max_minutes=5), Limits(max_cpus=16), 16),
        ("associations,limits", Limits(), Limits(), 8),
        ("associations", Limits(max_cpus=32), Limits(max_cpus=16), 64),
    ],
)
def test_the_first_limit_that_is_defined_prevails(enforced, of_partition, of_job, cpus):
    survey = Survey(
        {"ClusterName": "x", "AccountingStorageEnforce": enforced},
        [partition("batch", QoS="place")],
        [Association("lab", "", ("own",), "own", Limits(max_cpus=8))],
        {"place": of_partition, "own": of_job},
    )
    assert drafted(survey)["max_cpus"] == cpus


@pytest.mark.parametrize("spelling", [{"OverSubscribe": "EXCLUSIVE"}, {"Exclusive": "NODE"}])
def test_a_partition_that_shares_nodes_is_preferred(spelling):
    partitions = [partition("whole", Default="YES", **spelling), partition("part", Exclusive="NO")]
    assert drafted(Survey({"ClusterName": "x"}, partitions))["partition"] == "part"


def test_without_slurm_nothing_is_written(site_command, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    code, said = site_command("detect", "--out", str(tmp_path / "ours.toml"))
    assert code == 1 and "login node" in said and os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("available", "loaded", "keeps_tensorflow"),
    [
        ("TensorFlow/2.9.1 TensorFlow/2.18.1-foss python/3.12.3", "TensorFlow/2.18.1-foss", True),
        ("tensorflow/2.15.0 python/3.9 python/3.11.5 python/3.13.1", "python/3.11.5", False),
        ("tensorflow-probability/25.0 biopython/3.12 miniconda3/24.1", "miniconda3/24.1", False),
    ],
)
def test_the_choice_among_real_modules(tmp_path, monkeypatch, available, loaded, keeps_tensorflow):
    if not Path("/usr/share/lmod").is_dir():
        pytest.skip("Lmod is not installed")
    for name in available.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.lua").write_text('whatis("A stand-in")')
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MODULEPATH", str(tmp_path))
    found = {entry.key: entry.value for entry in software.entries(software.modules())}
    assert found["setup"] == [f"module load {loaded}"]
    assert ("install" in found) == keeps_tensorflow


def test_gpus_as_sinfo_lists_them():
    listed = "gpu:a100:4(S:0,1),gpu:2,gpu:a100_1g.5gb:7(S:0-3),shard:a100:8,nvme:3500"
    assert gpus_in(listed) == (("a100", 4), ("", 2), ("a100_1g.5gb", 7))
    assert gpus_in("(null)") == ()
