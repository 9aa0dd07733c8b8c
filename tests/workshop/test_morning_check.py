"""The morning's check and the class view, against a practice cluster."""

import getpass
import grp
import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import pytest

from slurm_fixtures import finish, in_database, require_slurm, submit, wait_until
from tfhpc import sites
from tfhpc.cli import main
from tfhpc.cluster import running
from tfhpc.lesson import workshop_file
from tfhpc.paths import ROOT
from tfhpc.scheduler import Job
from tfhpc.workshop import check, status
from tfhpc.workshop.access import first_closed
from tfhpc.workshop.jobs import of_class


@pytest.fixture
def reserved(tmp_path, monkeypatch):
    """A cluster of this test's own, with both nodes reserved as `class` for six hours."""
    require_slurm()
    with running() as cluster:
        monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
        monkeypatch.chdir(tmp_path)
        booking = ["Nodes=ALL", "StartTime=now", "Duration=360", f"Users={getpass.getuser()}"]
        control(cluster, "create", "ReservationName=class", *booking)
        yield cluster


def described(jobs):
    return status.report(status.sort_out(jobs))


def control(cluster, *arguments):
    done = cluster.run("scontrol", *arguments)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def morning(reserved, monkeypatch, capsys):
    # Whether this machine's own Python is open to others is not ours to choose.
    monkeypatch.setattr(check, "files", lambda *_: [])

    def run(*options, profile=""):
        Path("ours.toml").write_text(f'format = 1\nreservation = "class"\n{profile}')
        code = main(["workshop", "check", "--site", "ours.toml", *options])
        return code, capsys.readouterr().out

    return run


@pytest.mark.slurm
def test_a_node_whose_gpu_is_unusable_is_named(morning):
    broken = "setup = ['[[ $SLURMD_NODENAME != gpu02 ]] || export TFHPC_PRETEND_GPUS=0']"
    code, said = morning(profile=broken)
    assert code == 1
    assert re.search("ok +Reservation class is active", said)
    assert re.search("ok +gpu01 passed the test job.*no real GPU", said)
    assert "FAIL  gpu02 failed the test job" in said and "NO-GO: 1 " in said
    assert "NVIDIA driver" in Path(re.search(r"Read (\S+\.out)", said)[1]).read_text()


@pytest.mark.slurm
def test_an_unset_variable_is_blamed_on_the_profile(morning):
    code, said = morning(profile='data = "$NO_SUCH_PLACE/data"')
    assert code == 1 and "NO_SUCH_PLACE: unbound variable" in said and "exclude" not in said


@pytest.mark.slurm
def test_a_drained_node_is_no_go_until_it_is_excluded(reserved, morning):
    control(reserved, "update", "NodeName=gpu02", "State=DRAIN", "Reason=fan")
    passes = "setup = ['exec true']\n"  # the test job itself is tried above
    code, said = morning(profile=passes)
    assert code == 1 and "FAIL  gpu02 is drained (fan)" in said

    code, said = morning(profile=passes + 'exclude = "gpu02"')
    assert (code, said.splitlines()[-1]) == (0, "GO."), said


@pytest.mark.slurm
def test_reservations_and_partitions_that_will_not_do(reserved, morning, monkeypatch):
    monkeypatch.setattr("tfhpc.workshop.nodes.try_each", lambda *_: [])
    assert re.search(r"FAIL.* 12\d minutes too soon", morning("--hours", "8")[1])
    assert "FAIL  Reservation clas does not exist" in morning("--reservation", "clas")[1]
    said = morning(profile='gpu_partition = "accel"')[1]
    assert "FAIL  Partition accel is unknown" in said
    assert re.search("FAIL  Slurm refuses gpu_check.*nvalid partition", said)
    assert "FAIL  Slurm refuses a Jupyter job" in morning(profile='cpu_partition = "debug"')[1]

    control(reserved, "update", "PartitionName=gpu", "State=DOWN")
    assert "FAIL  Partition gpu is down" in morning()[1]
    monkeypatch.setattr("tfhpc.scheduler.is_practice", lambda: False)
    assert "Ask to have the students added" in morning()[1]
    later = ["Nodes=ALL", "StartTime=now+2days", "Duration=360", f"Users={getpass.getuser()}"]
    control(reserved, "create", "ReservationName=later", *later)
    assert "FAIL  Reservation later does not begin until" in morning("--reservation", "later")[1]
    assert os.listdir() == ["ours.toml"]


@pytest.mark.slurm
def test_a_busy_node_is_untested_and_its_job_is_withdrawn(reserved, workdir):
    from tfhpc.workshop.nodes import try_each

    submit(reserved, workdir, "--reservation=class", "--gres=gpu:2", "-wgpu01", "--wrap=sleep 600")
    (outcome,) = try_each(sites.load(), "gpu01", workdir, minutes=0)
    assert outcome.has_failed and "gpu01 is untested" in outcome.text
    assert reserved.run("squeue", "--noheader", "--name=gpu_check").stdout == ""


def test_a_closed_file_or_parent_is_found():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        top = Path(name).resolve()
        file = top / "env" / "lib.py"
        file.parent.mkdir()
        file.touch()
        file.parent.chmod(0o755)
        file.chmod(0o640)
        assert first_closed(file.parent) == top
        top.chmod(0o711)
        assert first_closed(file.parent) == file
        assert first_closed(file.parent, group=file.stat().st_gid) is None
        file.chmod(0o644)
        assert first_closed(file.parent) is None


@pytest.mark.tensorflow  # walks the whole environment
def test_missing_and_private_weights_are_no_go(tmp_path, monkeypatch):
    monkeypatch.setenv("TFHPC_DATA", "")  # restores it afterwards
    site = sites.Site("ours", data=str(tmp_path))
    one_day = workshop_file.load("one-day")
    assert re.search("FAIL.*tfhpc fetch.* resnet18", str(next(check.files(site, one_day, None))))
    (tmp_path / "resnet18").mkdir(mode=0o700)
    assert re.search("FAIL.*tfhpc fetch.* climates", str(next(check.files(site, one_day, None))))
    (tmp_path / "climates").mkdir()
    group = grp.getgrgid(os.getgid()).gr_name
    first, *_, last = check.files(site, one_day, group)
    assert re.match("note .*cifar10", str(first))
    assert f"FAIL  The group {group} cannot read the data and weights" in str(last)


@pytest.mark.slurm
def test_status_says_who_runs_waits_and_failed(reserved, tmp_path, capsys):
    def job(name, *options, run="sleep 600"):
        named = ["--reservation=class", f"--job-name={name}", "--output=%x-%j.out"]
        return submit(reserved, tmp_path, *named, *options, f"--wrap={run}")

    control(reserved, "update", "NodeName=gpu02", "State=DRAIN", "Reason=fan")
    broken = finish(reserved, tmp_path, job("broken", "-t1", run="exit 3"))
    finish(reserved, tmp_path, job("fine", "-t1", run="true"))
    job("jupyter", "--gres=gpu:2", "-t10")
    job("next", "--gres=gpu:1", "-t10")
    job("orphan", f"--dependency=afterok:{broken.id}", "-t10")
    job("held|\x1b[2J", "--hold", "-t10")
    submit(reserved, tmp_path, "--job-name=stranger", "--hold", "--wrap=true")
    expected = [
        r"Running: 1\n.* jupyter +on gpu01",
        r"next +(next in line|.*the nodes it needs are down)",
        r"orphan +The job waits for one that failed; will never start",
        r"held\|\?\[2J +The job is held; held by its owner",
        rf"broken +.*; they can run: tfhpc explain {broken.id}",
        r"Finished well: 1",
        r"holds a GPU with the interactive job",
    ]

    def settled():
        assert main(["workshop", "status", "--reservation", "class"]) == 0
        said = capsys.readouterr().out
        print(said, file=sys.stderr)
        return all(re.search(pattern, said) for pattern in expected) and said

    assert "stranger" not in wait_until(settled, "the scheduler to give its reasons", 60)


@pytest.mark.full  # Slurm looks at reservations every 30 seconds
@pytest.mark.slurm
def test_a_job_left_behind_by_its_reservation_is_still_shown(reserved, tmp_path):
    submit(reserved, tmp_path, "--reservation=class", "--begin=now+1hour", "--wrap=true")
    control(reserved, "update", "ReservationName=class", "EndTime=now+2")
    wait_until(lambda: "--no-reservation" in described(of_class("", "")), "its end", 200)


@pytest.mark.parametrize(
    ("reason", "says"),
    [
        ("QOSMaxGRESPerUser", "all that one person may"),
        ("QOSMaxWallDurationPerJobLimit", "ask for less time"),
        ("AssocGrpGRES", "the class is using"),
        ("AssocGrpGRESMinutes", "used up"),
        ("ReqNodeNotAvail, Reserved for maintenance", "maintenance"),
        ("Licenses", "Slurm says: Licenses"),
    ],
)
def test_reasons_that_need_an_accounting_database(reason, says):
    assert says in status.why_waiting(Job("1", "ada", "train", "PENDING", reason))


@pytest.mark.slurm
def test_older_failures_come_from_the_accounting_database(
    accounting_cluster, tmp_path, monkeypatch
):
    cluster = accounting_cluster
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    booking = ["Nodes=gpu02", "StartTime=now", "Duration=30", f"Users={getpass.getuser()}"]
    control(cluster, "create", "ReservationName=tf", "Flags=IGNORE_JOBS", *booking)
    time.sleep(1)  # sacct names no reservation for a job that began in the same second as it
    named = ["--job-name=train", "--output=%x-%j.out", "--time=1"]
    failed = submit(cluster, tmp_path, "--reservation=tf", *named, "--wrap=exit 3")
    cancelled = submit(cluster, tmp_path, "--reservation=tf", *named, "--wrap=sleep 50")
    strangers = submit(cluster, tmp_path, *named, "--wrap=exit 1")
    wait_until((tmp_path / f"train-{cancelled}.out").exists, "its start")
    cluster.run("scancel", cancelled)
    for number in (failed, cancelled, strangers):
        in_database(cluster, finish(cluster, tmp_path, number).id)

    monkeypatch.setattr("tfhpc.scheduler.listed", lambda *_: [])  # as after MinJobAge
    report = described(of_class("", "tf"))
    control(cluster, "delete", "ReservationName=tf")
    assert re.search(f"{failed}  train  .*tfhpc explain {failed}", report)
    assert "Failed: 1\n" in report and "Cancelled: 1" in report


def test_repeated_submissions_are_noticed_but_an_array_is_not():
    repeats = [Job(str(n), "ada", "train", "PENDING") for n in range(3)]
    array = [Job(f"9_{n}", "bo", "sweep", "RUNNING") for n in range(3)]
    assert re.findall(r"Note: (\w+) has 3", described(repeats + array)) == ["ada"]


@pytest.mark.full
@pytest.mark.slurm
def test_thirty_students_submit_at_once(reserved, tmp_path, monkeypatch, capsys):
    from concurrent.futures import ThreadPoolExecutor

    copies = [tmp_path / f"student {number}" / "workbook" for number in range(30)]
    for copy in copies:
        monkeypatch.setenv("JUPYTER_DATA_DIR", str(copy.parent / "jupyter"))
        assert main(["start", str(copy), "--reservation", "class"]) == 0

    def shared_files():
        files = (f for top in (sys.prefix, ROOT / "slurm") for f in Path(top).rglob("*"))
        return {file: file.lstat().st_mtime_ns for file in files if file.is_file()}

    def train(copy):
        home = {"HOME": str(copy.parent), "PYTHONDONTWRITEBYTECODE": "1"}
        return submit(
            reserved, copy, "slurm/train.sbatch", "--epochs=1", "--data=../../tiny.npz", env=home
        )

    _write_tiny_data(tmp_path / "tiny.npz")
    before = shared_files()
    with ThreadPoolExecutor(30) as pool:
        numbers = list(pool.map(train, copies))
    capsys.readouterr()
    main(["workshop", "status", "--reservation", "class"])
    counts = re.findall(r"(?:Running|Waiting|Finished well): (\d+)", capsys.readouterr().out)
    assert sum(map(int, counts)) == 30 and int(counts[0]) <= 4

    for copy, number in zip(copies, numbers, strict=True):
        job = finish(reserved, copy, number, seconds=3000)
        assert job.returncode == 0, job.log
        (result,) = copy.glob("runs/*/result.json")
        assert json.loads(result.read_text())["epochs"] == 1
    assert shared_files() == before


def _write_tiny_data(path):
    import numpy as np

    from tfhpc import data

    (x, y), _ = data.load()
    np.savez(path, x_train=x[:640], y_train=y[:640], x_test=x[-64:], y_test=y[-64:])
