"""What `tfhpc measure` makes of an allocation, of GPUs and of its samples.

No GPU gave these readings. The real pynvml is used, with `Driver` in place of NVIDIA's library.
"""

import os
import random
import threading
from dataclasses import replace
from xml.etree import ElementTree

import pynvml
import pytest

from tfhpc.measure import Allocation, Sampler, Store, Usage, judge, report, sampler
from tfhpc.measure.usage import MOST_SAMPLES, Card, Sample

JOB = Allocation("1", cores=8, reachable_cores=8, memory_mib=16384)


class Driver:
    """The C functions that pynvml calls. A device is (UUID, per cent busy), or None if closed."""

    def __init__(self, cards, slices=()):
        self.count, self.devices = len(cards), [*cards, *slices]

    def nvmlInitWithFlags(self, flags):
        return 0

    def nvmlDeviceGetCount_v2(self, count):
        count._obj.value = self.count
        return 0

    def nvmlDeviceGetHandleByIndex_v2(self, index, handle):
        if self.devices[index.value] is None:
            return pynvml.NVML_ERROR_NO_PERMISSION
        handle._obj.device = self.devices[index.value]
        return 0

    def nvmlDeviceGetHandleByUUID(self, uuid, handle):
        found = [device for device in self.devices if device and device[0] == uuid.value.decode()]
        handle._obj.device = found and found[0]
        return 0 if found else pynvml.NVML_ERROR_NOT_FOUND

    def nvmlDeviceGetUUID(self, handle, text, size):
        text.value = handle.device[0].encode()
        return 0

    def nvmlDeviceGetName(self, handle, text, size):
        text.value = b"Stand-in"
        return 0

    def nvmlDeviceGetMemoryInfo(self, handle, memory):
        memory._obj.total, memory._obj.used = 40 * 2**30, 2**30
        return 0

    def nvmlDeviceGetUtilizationRates(self, handle, use):
        use._obj.gpu = handle.device[1] or 0
        return pynvml.NVML_ERROR_NOT_SUPPORTED if handle.device[1] is None else 0


@pytest.fixture
def sample_with(monkeypatch):
    def sample(driver, held):
        monkeypatch.setattr(pynvml, "nvmlLib", driver)
        monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
        with Sampler(held) as running:
            pass
        return running.usage, " ".join(
            report(running.usage, held, judge(running.usage, held)).split()
        )

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return sample


A, B, C = ("GPU-aaaa-1111", 91), ("GPU-bbbb-2222", 0), ("GPU-cccc-3333", 40)
SLICED = Driver([("GPU-aaaa", None)], slices=[("MIG-dddd", None)])


@pytest.mark.parametrize(
    ("driver", "granted", "busy", "says"),
    [
        (Driver([A, B, C]), "2,1", {"2": 40, "1": 0}, "GPU 2 (Stand-in): 40% busy, 1.0 GiB of 40"),
        (Driver([C]), "0", {"0": 40}, "GPU 0"),  # a cgroup renumbers the cards
        (Driver([C]), "2", {"2": 40}, "GPU 2"),  # and the variable may keep the node's numbers
        (Driver([None, None, C]), "0", {"0": 40}, "GPU 0"),  # or the others are listed, but closed
        (Driver([A, B, C]), "GPU-cccc", {"GPU-cccc": 40}, "40% busy"),
        (Driver([A, B, C]), "", {}, "GPU: none"),
        (Driver([A, B]), "5", {}, "shows no GPU 5"),
        (SLICED, "MIG-dddd", {}, "usual for a MIG slice, 1.0 GiB of"),
        (SLICED, "MIG-eeee", {}, "shows no GPU MIG-eeee"),
    ],
)
def test_only_the_jobs_own_gpus_are_read(sample_with, driver, granted, busy, says):
    usage, text = sample_with(driver, replace(JOB, gpus=tuple(filter(None, granted.split(",")))))
    assert usage.gpu_busy == pytest.approx(busy) and says in text


def test_outside_slurm_every_gpu_is_read(sample_with):
    usage, _ = sample_with(Driver([A, B]), Allocation())
    assert usage.gpu_busy == pytest.approx({"0": 91, "1": 0})


def test_a_pretend_gpu_is_never_read(sample_with):
    usage, text = sample_with(Driver([A]), replace(JOB, gpus=("0",), pretend=True))
    assert not usage.cards and "no real GPU was used" in text


def test_a_broken_or_stuck_driver_costs_only_its_readings(sample_with, monkeypatch):
    driver, held, freed = Driver([A]), replace(JOB, gpus=("0",)), threading.Event()
    driver.nvmlInitWithFlags = lambda flags: pynvml.NVML_ERROR_DRIVER_NOT_LOADED
    usage, text = sample_with(driver, held)
    assert "no reading (NVIDIA's driver says: Driver Not Loaded)" in text and usage.samples

    monkeypatch.setattr(sampler, "PATIENCE", 0.1)
    driver.nvmlInitWithFlags = lambda flags: freed.wait() and pynvml.NVML_ERROR_DRIVER_NOT_LOADED
    assert "stopped answering" in sample_with(driver, held)[1]
    freed.set()


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("CPUS_PER_TASK=4 CPUS_ON_NODE=4 MEM_PER_NODE=8192", {"cores": 4, "memory_mib": 8192}),
        (
            "CPUS_ON_NODE=6 TASKS_PER_NODE=6 MEM_PER_CPU=100",
            {"tasks_on_node": 1, "memory_mib": 600},
        ),
        ("CPUS_PER_TASK=2 NTASKS=4 TASKS_PER_NODE=4", {"cores": 8, "memory_mib": None}),
        ("CPUS_ON_NODE=1 MEM_PER_NODE=65536 MEM_PER_CPU=2048", {"memory_mib": 65536}),
        ("MEM_PER_NODE=0", {"memory_mib": None}),
        ("MEM_PER_GPU=500 GPUS_ON_NODE=2", {"memory_mib": 1000, "memory_option": "--mem-per-gpu"}),
        ("GPUS_PER_NODE=a100:2", {"gpu_option": "--gpus-per-node=a100:"}),
        ("ARRAY_JOB_ID=5 ARRAY_TASK_ID=0 RESTART_COUNT=2", {"job": "5_0", "restarts": 2}),
        (
            "STEP_NUM_TASKS=8 NTASKS=8 TASKS_PER_NODE=3(x2),2 NODEID=2 PROCID=7 CPUS_ON_NODE=8"
            " MEM_PER_NODE=1000",
            {"task": 7, "cores": 4, "memory_mib": 500},
        ),
    ],
)
def test_the_allocation_is_read_from_slurms_variables(monkeypatch, variables, expected):
    settings = dict(f"SLURM_{pair}".split("=") for pair in ["JOB_ID=9", *variables.split()])
    monkeypatch.setattr(os, "environ", settings | {"PATH": ""})  # with no scontrol to ask
    held = Allocation.current()
    assert {name: getattr(held, name) for name in expected} == expected


def run(cores=2.0, gpus=(), memory=2900, seconds=4000, start=0.0):
    """A steady run, whose first `start` is on one core and no GPU."""
    usage = Usage(seconds, peak_memory_mib=memory)
    usage.cards = [Card(str(at), "Stand-in", 40960) for at in range(len(gpus))]
    for at in range(100):
        busy, use = (1, [0] * len(gpus)) if at < 100 * start else (cores, gpus)
        span = seconds / 100
        usage.add(Sample((at + 1) * span, span, busy, memory, 0, 0, use, [1000] * len(gpus)))
        usage.cpu_seconds += busy * span
    return usage


def gpus(count, **changes):
    return replace(JOB, gpus=tuple(map(str, range(count))), **changes)


@pytest.mark.parametrize(
    ("usage", "held", "inside", "names", "says", "cores", "more"),
    [
        (run(7.5), JOB, {}, "no waste seen", "7.5 cores", 8, ""),
        (run(7.5, start=0.8), JOB, {}, "no waste seen", "cores", 8, ""),
        (run(1), JOB, {}, "too many cores", "holds 8", 1, ""),
        (run(1), replace(JOB, tasks_on_node=8), {}, "too many cores", "one task", 1, ""),
        (run(1), Allocation(cores=64), {}, "no waste seen", "1.0 cores", 1, ""),
        (run(0.1), JOB, {}, "waiting for input, too many cores", "storage", 1, ""),
        (replace(run(0.1), queued_seconds=3000), JOB, {}, "too many cores", "fewer", 1, ""),
        (run(5, [95]), gpus(1), {}, "no waste seen", "GPU is kept busy", 6, ""),
        (run(5, [80], seconds=100, start=0.6), gpus(1), {}, "no waste seen", "GPU", 6, ""),
        (run(5, [95], start=0.6), gpus(1), {}, "GPU idle", "after 40.0 min", 6, ""),
        (run(1, [3]), gpus(1), {}, "waiting for input", "will not help", 8, ""),
        (run(7.5, [30]), gpus(1), {}, "waiting for input", "ask for more cores", 16, ""),
        (run(7.5, [0]), gpus(1), {}, "GPU idle", "doctor", 8, ""),
        (run(2, [95, 0]), gpus(2), {}, "GPU idle, too many cores", "uses 1", 3, "--gres=gpu:1"),
        (
            run(5, [95, 2]),
            gpus(2, gpu_option="--gpus=a100:"),
            {},
            "GPU idle",
            "",
            6,
            "--gpus=a100:1",
        ),
        (run(0.1, [None]), gpus(1), {}, "too many cores", "fewer", 2, ""),
        (run(5, [None]), gpus(1), {}, "no waste seen", "could not be read", 6, ""),
        (run(5, [95]), gpus(1), {"input_share": 0.02}, "compute-bound", "XLA", 6, ""),
        (run(1), JOB, {"input_share": 0.0}, "compute-bound, too many cores", "XLA", 1, ""),
        (run(5, [20]), gpus(1), {"input_share": 0.02}, "GPU idle", "too small", 6, ""),
        (run(1), JOB, {"input_share": 0.8}, "waiting for input", "80% of a step", 8, ""),
        (run(5), gpus(2), {"gpus_used": 1}, "GPU idle", "Mirrored", 6, "--gres=gpu:1"),
    ],
)
def test_verdicts(usage, held, inside, names, says, cores, more):
    verdict = judge(usage, held, **inside)
    assert ", ".join(found.name for found in verdict.findings) == names
    assert says in str(verdict.findings[0])
    time = "--time=01:40:00" if usage.seconds == 4000 else "--time=00:05:00"
    assert verdict.request == [f"--cpus-per-task={cores}", "--mem=4G", *more.split(), time]


@pytest.mark.parametrize(
    ("usage", "held", "status", "first", "lines"),
    [
        (
            run(8, memory=15000),
            JOB,
            0,
            "memory near",
            "--cpus-per-task=8 --mem=24G --time=01:40:00",
        ),
        (run(8, memory=16300), JOB, -9, "memory near", "--mem=24G"),
        (run(1), JOB, 1, "the command failed", ""),
        (run(8), JOB, -15, "no waste", "--cpus-per-task=8 --mem=4G"),
        (run(8), JOB, 75, "no waste", "--cpus-per-task=8 --mem=4G"),
        (run(8), replace(JOB, restarts=1), 0, "no waste", "--cpus-per-task=8 --mem=4G"),
        (run(8), replace(JOB, memory_mib=None), 75, "no waste", "--cpus-per-task=8"),
        (run(1, [0], seconds=2), gpus(1), 0, "too short", "--mem=4G --time=00:05:00"),
        (run(8), replace(JOB, task=1, tasks_on_node=4), 75, "no", "--cpus-per-task=8 --mem=15G"),
        (
            run(1.5),
            replace(JOB, memory_option="--mem-per-cpu"),
            *(75, "too many", "--cpus-per-task=2 --mem-per-cpu=2G"),
        ),
    ],
)
def test_requests_claim_no_more_than_the_run_showed(usage, held, status, first, lines):
    verdict = judge(usage, held, status)
    assert verdict.findings[0].name.startswith(first) and verdict.request == lines.split()


def test_a_week_stays_small_and_keeps_its_peak_and_mean(tmp_path):
    usage, chance = Usage(cards=[Card("0", "<Stand-in>", 40960)]), random.Random(0)
    usage.gpu_problem = "NVIDIA's driver shows no GPU GPU-<&>"
    step, total = 20, 0
    for usage.seconds in range(step, 7 * 86400 + 1, step):
        percent, memory = chance.randrange(100), 9000 if usage.seconds == 1000 else 100
        usage.add(Sample(usage.seconds, step, 1, memory, 0, 0, [percent], [None]))
        total += percent * step
        assert len(usage.samples) <= MOST_SAMPLES
    assert usage.gpu_busy["0"] == pytest.approx(total / usage.seconds)
    assert max(sample.memory_mib for sample in usage.samples) == 9000
    assert max(sample.span for sample in usage.samples) < usage.seconds / 100

    store = Store(tmp_path, gpus(1), ["train"])
    store.save(usage, judge(usage, gpus(1)), 0)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 300_000
    assert "Time (h)" in "".join(ElementTree.parse(store.path(".svg")).getroot().itertext())
