"""`tfhpc measure` around real processes, alone and in jobs on the practice cluster.

The tests compare CPU time and bytes, which a busy machine does not change, and no wall-clock time.
"""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import textwrap
from xml.etree import ElementTree

import psutil
import pytest

from slurm_fixtures import finish, submit, wait_until

MEASURE = [sys.executable, "-m", "tfhpc", "measure"]
# Logs each signal that it gets. USR2 ends it: by then a second copy would have been passed on.
LISTENER = """
import os, signal, sys
wanted = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
if "alone" in sys.argv:
    os.setpgid(0, 0)
with open("heard", "w", buffering=1) as log:
    print("ready", file=log)
    while (number := signal.sigwait(wanted)) != signal.SIGUSR2:
        print(number.name, file=log)
"""
WAIT_FOR_A_SAMPLE = """
import os, time
rows = lambda: len(open('out/usage.csv').readlines()) if os.path.exists('out/usage.csv') else 1
first = rows()
while rows() < first + 2:
    time.sleep(0.05)
"""
BURN = "import time\nwhile time.process_time() < 0.2: pass"


@pytest.fixture(autouse=True)
def outside_slurm(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith("SLURM_") and name != "SLURM_CONF":
            monkeypatch.delenv(name)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.chdir(tmp_path)


def python(code):
    return [sys.executable, "-c", textwrap.dedent(code)]


def measure(*command, out="out", **options):
    options = {"capture_output": True, "text": True} | options
    return subprocess.run([*MEASURE, "--out", out, "--", *command], timeout=120, **options)


def summary(path="out/usage.json"):
    with open(path) as file:
        return json.load(file)


def heard(tmp_path, count):
    def lines():
        words = (tmp_path / "heard").read_text().split() if (tmp_path / "heard").exists() else []
        return len(words) > count and words

    return wait_until(lines, "a signal", 60)[1:]


def test_the_command_keeps_its_streams_files_and_status():
    reader, writer = os.pipe()
    script = f'cat; echo "$@" >/dev/fd/{writer}; echo oops >&2; exit 7'
    data = bytes(range(256))
    done = measure(
        *("bash", "-c", script, "-", "--out", "a b", "--", "-h"),
        input=data,
        text=False,
        pass_fds=[writer],
    )
    assert (done.returncode, done.stdout) == (7, data)
    assert os.read(reader, 100) == b"--out a b -- -h\n"
    assert done.stderr.startswith(b"oops\n") and b"the command failed" in done.stderr
    assert b"#SBATCH" not in done.stderr
    assert (summary()["format"], summary()["status"]) == (1, 7)


def test_the_command_starts_with_the_callers_signal_settings():
    show = "grep -E 'Sig(Blk|Ign)' /proc/self/status"
    plain, wrapped = (
        subprocess.check_output(["bash", "-c", f"trap '' HUP; exec {prefix} {show}"])
        for prefix in ("", shlex.join([*MEASURE, "--"]))
    )
    assert wrapped == plain


@pytest.mark.parametrize("name", ["TERM", "KILL", "SEGV", "INT"])
def test_death_by_a_signal_is_passed_on(name):
    code = f"""
        import os, resource, signal
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIG{name})
    """
    done = measure(*python(code))
    assert done.returncode == -signal.Signals[f"SIG{name}"] == summary()["status"]
    assert "--time" not in done.stderr


@pytest.mark.parametrize(
    ("send", "where"), [(os.kill, "together"), (os.killpg, "together"), (os.killpg, "alone")]
)
def test_each_signal_arrives_exactly_once(tmp_path, send, where):
    wrapper = subprocess.Popen([*MEASURE, "--", *python(LISTENER), where], start_new_session=True)
    names = ["SIGUSR1", "SIGTERM", "SIGINT", "SIGHUP"]
    heard(tmp_path, 0)
    wait_until(lambda: len(psutil.Process(wrapper.pid).children()) == 3, "the probes")
    for count, name in enumerate(names, 1):
        send(wrapper.pid, signal.Signals[name])
        heard(tmp_path, count)
    wrapper.send_signal(signal.SIGUSR2)
    assert wrapper.wait(60) == 0 and heard(tmp_path, 4) == names


def test_a_terminal_stays_the_commands_own(tmp_path):
    ours, theirs = pty.openpty()
    code = "import sys; assert sys.stdin.isatty() and input() == 'typed'\n" + LISTENER
    wrapper = subprocess.Popen(["setsid", "--ctty", *MEASURE, "--", *python(code)], stdin=theirs)
    os.write(ours, b"typed\n")
    heard(tmp_path, 0)
    wait_until(lambda: len(psutil.Process(wrapper.pid).children()) == 3, "the probes")
    os.write(ours, b"\x03")
    heard(tmp_path, 1)
    wrapper.send_signal(signal.SIGUSR2)
    assert wrapper.wait(60) == 0 and heard(tmp_path, 1) == ["SIGINT"]


def test_a_killed_run_leaves_its_samples_and_no_process(tmp_path):
    wrapper = subprocess.Popen([*MEASURE, "--", "sleep", "600"])
    samples = tmp_path / "measure-local/usage.csv"
    wait_until(lambda: samples.exists() and samples.read_text().count("\n") > 3, "samples")
    children = psutil.Process(wrapper.pid).children()
    wrapper.kill()
    wrapper.wait()

    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(gone, children)), "the children to end", 60)
    assert summary("measure-local/usage.json")["status"] is None
    assert "So far" in "".join(ElementTree.parse(samples.with_suffix(".svg")).getroot().itertext())


def test_brief_and_orphaned_children_count_and_earlier_commands_do_not():
    burn = shlex.join(python(BURN))
    script = f"{burn}; {burn}; ( ({burn}; {burn}; echo) & ) | cat"
    before = shlex.join(python("x = b'1' * 2**28\n" + BURN.replace("0.2", "0.8")))
    wrapped = shlex.join([*MEASURE, "--out", "out", "--", "bash", "-c", script])
    subprocess.run(["bash", "-c", f"{before}; exec {wrapped}"], check=True)
    usage = summary()["usage"]
    assert 0.72 < usage["cpu_seconds"] < 1.3 and usage["peak_memory_mib"] < 100


def test_memory_near_the_limit_is_said_before_the_job_can_be_killed():
    env = os.environ | {"SLURM_JOB_ID": "1", "SLURM_MEM_PER_NODE": "100", "PATH": ""}
    command = [*MEASURE, "--out", "out", "--", *python("x = b'1' * 90 * 2**20; input()")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=env) as run:
        assert b"memory near the limit" in run.stderr.readline()
        run.kill()
    assert "--mem=200M" in summary()["next_request"]


def test_a_peak_between_samples_is_seen():
    measure(*python("x = b'1' * 200 * 2**20; del x"))
    assert 200 < summary()["usage"]["peak_memory_mib"] < 250


def test_forked_workers_share_their_parents_memory_and_add_their_own():
    code = """
        import os, time
        rows = lambda: len(open('out/usage.csv').readlines())
        shared = b'1' * 150 * 2**20
        ready, tell = os.pipe()
        for _ in range(3):
            if not os.fork():
                own = b'2' * 40 * 2**20
                os.write(tell, b'.')
                break
        else:
            [os.read(ready, 1) for _ in range(3)]
            while not os.path.exists('out/usage.csv'):
                time.sleep(0.05)
            # All four stop at one count. A worker that chose a later one would wait for ever.
            os.symlink(str(rows() + 3), 'last-row')
        while not os.path.lexists('last-row') or rows() < int(os.readlink('last-row')):
            time.sleep(0.05)
    """
    done = measure(*python(code))
    usage = summary()["usage"]
    assert 260 < usage["peak_memory_mib"] < 330 and usage["peak_summed_rss_mib"] > 700
    assert "#SBATCH --mem=400M" in done.stderr and "share memory" in done.stderr


@pytest.mark.parametrize(
    ("make", "mib"),
    [
        ("open(folder + '/data', 'wb').writelines(chunks)", 100),
        ("f = tempfile.TemporaryFile(dir=folder); f.writelines(chunks); f.flush()", 100),
        # Mapped, it is part of the process's size too, and must not count twice.
        (
            "f = open(folder + '/data', 'w+b'); f.truncate(100 * 2**20)\n"
            "m = mmap.mmap(f.fileno(), 0); [m.write(chunk) for chunk in chunks]",
            100,
        ),
        (
            "open(folder + '/data', 'wb').writelines(chunks)\n"
            "m = mmap.mmap(-1, 100 * 2**20); [m.write(chunk) for chunk in chunks]",
            200,
        ),
    ],
    ids=["a file", "a file with no name", "a mapped file", "a file and other shared memory"],
)
def test_files_in_memory_count_once(make, mib):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        start = f"import mmap, tempfile\nfolder, chunks = {folder!r}, [b'1' * 2**20] * 100\n"
        measure(*python(start + make + WAIT_FOR_A_SAMPLE))
    assert mib < summary()["usage"]["peak_memory_mib"] < mib + 40


def test_the_traffic_of_ended_children_counts():
    measure("bash", "-c", "dd if=/dev/zero of=file bs=1M count=20; cksum file; true")
    usage = summary()["usage"]
    assert usage["written_mib"] == pytest.approx(20, abs=0.5)
    assert usage["read_mib"] == pytest.approx(40, abs=1)


def test_a_disk_that_takes_nothing_does_not_harm_the_command(tmp_path):
    command = shlex.join([*MEASURE, "--out", "out", "--", "sh", "-c", "sleep 0.6; echo done"])
    done = subprocess.run(["bash", "-c", f"ulimit -f 0; {command}"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert "Not saved in out: File too large" in done.stderr and "--mem=" in done.stderr
    assert "Traceback" not in done.stderr and not list(tmp_path.glob("out/*.partial"))

    (tmp_path / "file").touch()
    with open("/dev/full", "w") as log:
        assert measure("true", out="file/out", capture_output=False, stderr=log).returncode == 0


def test_runs_that_share_a_folder_lose_nothing(tmp_path):
    commands = [[*MEASURE, "--out", "out", "--", "sh", "-c", f"exit {n}"] for n in range(3)]
    runs = [subprocess.Popen(command) for command in commands]
    assert [run.wait() for run in runs] == [0, 1, 2]
    assert sorted(summary(path)["status"] for path in tmp_path.glob("out/*.json")) == [0, 1, 2]


def test_no_argument_is_stored_or_printed(tmp_path):
    (tmp_path / "train.py").write_text("")
    arguments = ["--token", "hush1", "-phush2", "https://me:hush3@host/x.py", "hush4", "hush5.py"]
    done = measure("env", "KEY=hush6", sys.executable, "-u", "train.py", *arguments)
    assert done.returncode == 0
    assert (summary()["command"], summary()["arguments_left_out"]) == (["env", "train.py"], 9)
    texts = [done.stderr, *(path.read_text() for path in tmp_path.glob("out/*"))]
    assert len(texts) == 4 and "hush" not in "".join(texts)


@pytest.mark.parametrize(
    ("command", "status", "says"),
    [
        ([], 1, "Name a command"),
        (["pythn"], 127, "'pythn'"),
        (["/dev/null"], 126, "denied"),
        (["TOKEN=hush", "python"], 127, "Set the variable before measure"),
        (["python train.py --key hush"], 127, "'python...'"),
        (["source", "slurmfit/launch.sh"], 127, "launch.sh tfhpc measure --"),
    ],
)
def test_a_bad_command_gets_one_message(tmp_path, command, status, says):
    done = measure(*command)
    assert done.returncode == status and says in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists() and "hush" not in done.stderr


def test_nothing_heavy_is_imported():
    log = measure("true", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "pynvml" in log and not re.search(r"\| +(tensorflow|numpy|matplotlib)$", log, re.M)


def job(cluster, tmp_path, line, *options, env=None):
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    (tmp_path / "job.sh").write_text(f"#!/bin/bash\n{line}\n")
    return submit(cluster, tmp_path, "--output=job-%j.out", *options, "job.sh", env=env)


@pytest.mark.slurm
@pytest.mark.parametrize(
    ("launcher", "scancel"), [("exec", ["--batch"]), ("exec", ["--full"]), ("srun", [])]
)
def test_slurms_warning_arrives_exactly_once(cluster, tmp_path, launcher, scancel):
    line = f"{launcher} {shlex.join([*MEASURE, '--', *python(LISTENER)])}"
    number = job(cluster, tmp_path, line)
    heard(tmp_path, 0)
    wait_until((tmp_path / f"measure-{number}/usage.json").exists, "the first sample")
    cluster.run("scancel", *scancel, "--signal=USR1", number)
    heard(tmp_path, 1)
    samples = tmp_path / f"measure-{number}/usage.csv"
    rows = samples.read_text().count("\n")
    wait_until(lambda: samples.read_text().count("\n") > rows + 2, "time for a second copy")
    cluster.run("scancel", *scancel, "--signal=USR2", number)
    assert finish(cluster, tmp_path, number).returncode == 0
    assert heard(tmp_path, 1) == ["SIGUSR1"]


@pytest.mark.slurm
def test_a_cancelled_job_still_reports(cluster, tmp_path):
    number = job(cluster, tmp_path, f"exec {shlex.join(MEASURE)} -- sleep 600")
    wait_until((tmp_path / f"measure-{number}/usage.json").exists, "the first sample")
    cluster.run("scancel", number)
    log = finish(cluster, tmp_path, number).log
    assert "killed by signal 15" in log and "no time limit is suggested" in log


@pytest.mark.slurm
def test_sbatch_accepts_the_suggested_lines(cluster, tmp_path):
    work = shlex.join([*MEASURE, "--", *python("import time; x = b'1' * 2**28; time.sleep(5.2)")])
    cases = {
        "--cpus-per-task=8 --mem=4G --gres=gpu:1": ("", "of 4.0 GiB", "--mem=400M"),
        "--cpus-per-task=4 --mem-per-cpu=1G": ("", "of 4.0 GiB", "--mem-per-cpu=400M"),
        "--nodes=1 --ntasks=2 --cpus-per-task=2 --mem=2G": ("srun", "of 1.0 GiB", "--mem=700M"),
    }
    jobs = {o: job(cluster, tmp_path, f"{cases[o][0]} {work}", *o.split()) for o in cases}
    for options, number in jobs.items():
        log, (_, limit, memory) = finish(cluster, tmp_path, number).log, cases[options]
        assert limit in log and "too many cores" in log, log
        assert ("no real GPU was used" in log) == ("gpu" in options) and "% busy" not in log
        lines = re.findall("^#SBATCH .*", log, re.M)
        assert f"#SBATCH {memory}" in lines, log
        old = [f"#SBATCH {option}" for option in options.split()]
        (tmp_path / "next.sh").write_text("\n".join(["#!/bin/bash", *old, *lines, "true\n"]))
        accepted = cluster.run("sbatch", "--test-only", "next.sh", cwd=tmp_path)
        assert accepted.returncode == 0, accepted.stderr
    assert len(list(tmp_path.glob(f"measure-{number}/usage-task[01].json"))) == 2


@pytest.mark.slurm
def test_a_job_submitted_from_another_job_is_measured_against_its_own_request(cluster, tmp_path):
    outer = "MEM_PER_CPU=7 MEM_PER_NODE=9 GPUS=3 NTASKS=4 STEP_NUM_TASKS=4 RESTART_COUNT=2"
    outer += " ARRAY_JOB_ID=77 ARRAY_TASK_ID=5"
    inherited = dict(f"SLURM_{pair}".split("=") for pair in outer.split())
    cases = {
        "--mem=64G": ("--mem", 65536),
        "--mem=0": ("--mem", None),
        "--mem-per-cpu=100M --cpus-per-task=2": ("--mem-per-cpu", 200),
        "--mem-per-gpu=300M --gres=gpu:1": ("--mem-per-gpu", 300),
    }
    line = shlex.join([*MEASURE, "--", "true"])
    jobs = {case: job(cluster, tmp_path, line, *case.split(), env=inherited) for case in cases}
    for case, number in jobs.items():
        assert finish(cluster, tmp_path, number).returncode == 0
        held = summary(f"measure-{number}/usage.json")["allocation"]
        assert (held["memory_option"], held["memory_mib"]) == cases[case]
        assert (held["job"], held["task"], held["restarts"]) == (number, None, 0)
        assert held["gpu_option"] == "--gres=gpu:"


@pytest.mark.slurm
def test_data_that_the_script_put_in_memory_beforehand_counts(cluster, tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        line = f"head -c 300M /dev/zero > {folder}/data\nsleep 1\n{shlex.join(MEASURE)} -- true"
        log = finish(cluster, tmp_path, job(cluster, tmp_path, line, "--mem=1G")).log
    assert "#SBATCH --mem=400M" in log and "includes 300 MiB of files" in log, log


@pytest.mark.slurm
def test_srun_inside_the_command_gives_no_false_figures(cluster, tmp_path):
    inside = "srun sh -c 'until [ -e out/usage.json ]; do sleep 0.1; done; sleep 1'"
    line = shlex.join([*MEASURE, "--out", "out", "--", "bash", "-c", f"{inside}; true"])
    log = finish(cluster, tmp_path, job(cluster, tmp_path, line)).log
    assert "srun tfhpc measure" in " ".join(log.split())
    assert "#SBATCH" not in log and "CPU:" not in log


@pytest.mark.slurm
def test_an_arrays_jobs_share_one_folder(cluster, tmp_path):
    number = job(cluster, tmp_path, f"{shlex.join(MEASURE)} -- true", "--array=1-2")
    assert finish(cluster, tmp_path, number).returncode == 0
    plots = {path.name for path in tmp_path.glob(f"measure-{number}/*.svg")}
    assert plots == {f"usage-{number}_1.svg", f"usage-{number}_2.svg"}
