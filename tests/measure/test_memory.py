"""Memory that changes hands while it is being read. The processes are real, and wait for a cue."""

import signal
import subprocess
import sys

import psutil
import pytest

from slurm_fixtures import wait_until
from tfhpc.measure import Allocation, memory_files, proc
from tfhpc.measure.memory import Memory
from tfhpc.measure.memory_files import MemoryFiles

# Three workers share 150 MiB with their parent. At SIGUSR1, one grows a little and lets go of it.
WORKERS = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
shared = b'1' * 150 * 2**20
for _ in range(3):
    if not os.fork():
        own = b'2' * 40 * 2**20
        break
os.write(1, b'.')
signal.sigwait({signal.SIGUSR1})
more = b'3' * 2**20
del shared
os.write(1, b'.')
signal.pause()
"""


@pytest.fixture
def family():
    with subprocess.Popen([sys.executable, "-S", "-c", WORKERS], stdout=subprocess.PIPE) as parent:
        parent.stdout.read(4)
        workers = psutil.Process(parent.pid).children()
        yield parent, workers
        for process in [*workers, parent]:
            process.kill()


@pytest.fixture
def memory(monkeypatch):
    # Tests that run beside these may write to /dev/shm.
    monkeypatch.setattr(memory_files, "_folders_in_memory", lambda in_a_job: {})
    return Memory(MemoryFiles(Allocation()))


def test_workers_that_exit_during_a_reading_do_not_count_twice(family, memory, monkeypatch):
    parent, workers = family
    read_fields = proc.fields

    def exit_once_asked(path):
        found = read_fields(path)
        for worker in workers:
            if path == f"{worker.pid}/smaps_rollup":
                worker.kill()
                wait_until(lambda w=worker: w.status() == psutil.STATUS_ZOMBIE, "an exit")
        return found

    monkeypatch.setattr(proc, "fields", exit_once_asked)
    reading = memory.read([*(worker.pid for worker in workers), parent.pid])
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in workers)
    assert 150 < reading.peak_mib < 300


def test_a_worker_that_lets_go_of_shared_memory_makes_no_false_peak(family, memory):
    parent, workers = family
    pids = [parent.pid, *(worker.pid for worker in workers)]
    assert 270 < memory.read(pids).peak_mib < 300
    workers[0].send_signal(signal.SIGUSR1)
    parent.stdout.read(1)
    assert memory.read(pids).peak_mib < 300


@pytest.mark.parametrize(
    ("membership", "job_folder", "statistics"),
    [
        (
            "0::/system.slice/slurmstepd.scope/job_7/step_batch/user/task_0",
            "system.slice/slurmstepd.scope/job_7",
            f"anon 5\nshmem {300 * 2**20}\n",
        ),
        (
            "3:cpuset:/slurm/uid_9/job_7\n4:memory:/slurm/uid_9/job_7/step_batch\n0::/",
            "memory/slurm/uid_9/job_7",
            f"shmem 0\ntotal_shmem {300 * 2**20}\n",
        ),
    ],
)
def test_a_jobs_control_group_is_asked_for_its_files(
    tmp_path, monkeypatch, membership, job_folder, statistics
):
    """The practice cluster makes no control groups, so these are stand-ins."""
    (tmp_path / job_folder).mkdir(parents=True)
    (tmp_path / job_folder / "memory.stat").write_text(statistics)
    monkeypatch.setattr(memory_files, "CGROUPS", tmp_path)
    monkeypatch.setattr(proc, "text", lambda path: membership)
    one_of_two_tasks = Allocation("7", task=0, tasks_on_node=2)
    assert MemoryFiles(Allocation("7")).read([], mapped_mib=100).unmapped_mib == 200
    assert MemoryFiles(one_of_two_tasks).read([], mapped_mib=0).unmapped_mib == 150
