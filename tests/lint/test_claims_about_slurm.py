"""What tfhpc lint says about Slurm, tried on the real one."""

import re
import sys

import pytest

from lint_cases import ERRORS, GPU_SPELLINGS, script
from slurm_fixtures import finish, submit, wait_until
from tfhpc.checks import NotYet
from tfhpc.checks.first_job import check_mend_script
from tfhpc.cli import main
from tfhpc.lint import lint
from tfhpc.lint.job import Job
from tfhpc.lint.rules import commands
from tfhpc.scheduler import minutes_of, options, read_directives, read_request

pytestmark = pytest.mark.slurm


@pytest.fixture
def version(cluster):
    found = re.search(r"(\d+)\.(\d+)", cluster.run("sbatch", "--version").stdout)
    return int(found[1]), int(found[2])


@pytest.fixture
def slurm(cluster, tmp_path):
    class Slurm:
        def write(self, short):
            (tmp_path / "job.sh").write_bytes(script(short).encode())

        def accepts(self, short):
            self.write(short)
            return cluster.run("sbatch", "--test-only", "job.sh", cwd=tmp_path).returncode == 0

        def record(self, short):
            """What Slurm makes of the request, which is held and never runs."""
            self.write(short)
            number = submit(cluster, tmp_path, "--hold", "job.sh")
            shown = cluster.run("scontrol", "show", "job", number).stdout
            cluster.run("scancel", number)
            return shown

        def start(self, short):
            self.write(short)
            return submit(cluster, tmp_path, "job.sh")

        def run(self, short):
            return finish(cluster, tmp_path, self.start(short))

    return Slurm()


def errors(short, **named):
    return [finding for finding in lint(script(short), **named) if finding.level == "error"]


def test_sbatch_refuses_what_lint_says_that_it_refuses(slurm):
    rules = ("file-format", "directive-syntax", "unknown-option", "bad-value")
    refused = [short for rule, _, short in ERRORS if rule in rules] + [
        "\n#!/bin/bash\ntrue",
        "--mem=1G;;--mem-per-cpu=1G | true",
        "-G 1;;-c 1;;--cpus-per-gpu=1 | true",
        "--mem-per-gpu=1G | true",
        "-N 2;;--gpus=1 | true",
        "-N 1;;-n 4;;--ntasks-per-node=2 | true",
        "--requeue=1 | true",
        "--mail-type=START | true",
        "--array=1-$N | true",
    ]
    assert [short for short in refused if slurm.accepts(short) or not errors(short)] == []


def test_advice_about_what_sbatch_may_refuse_is_right(slurm):
    for short in ("--gpus-per-task=1 | true", "--array=0-1001 | true"):
        assert not slurm.accepts(short) and "sbatch refuses" in str(lint(script(short)))
    assert slurm.accepts("--gpus-per-task=1;;-N 1;;--array=0-1000 | true")


def test_corrected_directives_are_accepted(slurm):
    rules = ("directive-syntax", "unknown-option", "bad-value")
    fixes = [errors(short)[0].fix for rule, _, short in ERRORS if rule in rules]
    assert [fix for fix in fixes if not slurm.accepts(f"#!/bin/bash\n{fix}\ntrue")] == []


def test_odd_spellings_that_sbatch_accepts_raise_no_error(slurm):
    odd = """
        --gres=gpu ;; --gres=none ;; --gres gpu:pretend:1 ;; --gpus=pretend:2 ;; --mem=2gb ;; -t5
        ;; --time=00:010:00 ;; --time=0:90:00 ;; --tasks=2 ;; --job-name="a b" ;; -J a#b
        ;; --mail-type=START,END ;; --array=[1-3] ;; -a 1-5:2,8%2 ;; --nodes=1-2 ;; --signal=10
        ;; --signal=b:sigusr1@90 ;; --exclusive=user ;; --mail-user= ;; -d singleton ;; -J a # it's
    """
    shorts = [f"{option.strip()} | true" for option in odd.split(";;")]
    assert [short for short in shorts if not slurm.accepts(short) or errors(short)] == []


def test_gpus_are_counted_as_slurm_counts_them(slurm):
    for short, gpus in GPU_SPELLINGS:
        shown = slurm.record(f"{short} | true")
        found = re.search(
            r"TresPer(Job|Node|Task|Socket)=\S*?gpu(?::pretend)?(?:[:=](\d+))?", shown
        )
        nodes, tasks = (int(re.search(rf"Num{n}=(\d+)", shown)[1]) for n in ("Nodes", "Tasks"))
        shares = {"Job": 1 / nodes, "Task": tasks / nodes, "Node": 1, "Socket": 1}
        assert (int(found[2] or 1) * shares[found[1]] if found else 0) == gpus, short


@pytest.mark.parametrize(
    "lines",
    [
        "#SBATCH --mem=16\n#SBATCH --time=6:00\nexport A=1\n#SBATCH --gres=gpu:1",
        "#SBATCH --mem=16gb -t 0-6 --gres=gpu\n\n# a comment\n#SBATCH --time=0-0:07",
        "#SBATCH --mem 16000 # MB\n#SBATCH -t 06:00:30 --gres=gpu:pretend:2",
        "#SBATCH --mem=2G -vt90\n # SBATCH --gres=gpu:1\n  #SBATCH --gres=gpu:1",
    ],
)
def test_a_whole_request_is_read_as_sbatch_reads_it(slurm, lines):
    text = f"#!/bin/bash\n{lines}\ntrue"
    asked, shown = read_request(text), slurm.record(text)
    size, unit = re.search(r"MinMemoryNode=(\d+)([MG])", shown).groups()
    assert int(size) * {"M": 1, "G": 1024}[unit] == asked.megabytes
    assert f"TimeLimit={asked.minutes // 60:02}:{asked.minutes % 60:02}:00" in shown
    assert ("TresPerNode" in shown) == bool(asked.gpus_per_node)


def test_every_option_in_sbatch_s_help_is_known(cluster):
    listed = set(
        re.findall(r"^ +(?:-\w,? +)?--([a-z][a-z-]+)", cluster.run("sbatch", "-h").stdout, re.M)
    )
    assert len(listed) > 60 and listed - set(options.NAMES) == set()


@pytest.mark.parametrize("time", ["90", "6:00", "0:61", "1:02:03", "0-2", "0-2:03", "0-2:03:04"])
def test_time_limits_are_read_as_slurm_reads_them(slurm, time):
    minutes = minutes_of(time)
    assert f"TimeLimit={minutes // 60:02}:{minutes % 60:02}:00" in slurm.record(f"-t {time} | true")


def test_ignored_lines_are_ignored(slurm):
    ignored = [short for rule, _, short in ERRORS if rule == "ignored-directive"]
    for short in ignored:
        assert not read_directives(script(short)).find("time", "gpus")
        assert not re.search(r"TimeLimit=00:05:00|TresPerJob", slurm.record(short)), short
    assert "TimeLimit=00:05:00" in slurm.record("#!/bin/bash\n\n  # note\n#SBATCH\t-t 5\ntrue")


@pytest.mark.parametrize(
    ("short", "shown"),
    [
        ("--mem=16", r"MinMemoryNode=16M"),
        ("--job-name=$USER", r"JobName=\$USER"),
        ("-o ~/a.out", r"StdOut=/.*/~/a.out"),
        ("-t 5;;-t 7", r"TimeLimit=00:07:00"),
        ("--gres=gpu:2;;--gres=gpu:1", r"TresPerNode=gres.gpu:1\s"),
        ("-N 2;;-n 1", r"NumNodes=1\b"),
        ("-J a #SBATCH -t 5", r"TimeLimit=1-00:00:00"),
        ("--mail-type=BEGIN;;--mail-type=END", r"MailType=BEGIN,END"),
        ("-J=a", r"JobName==a"),
    ],
)
def test_requests_that_slurm_misreads(slurm, short, shown):
    assert re.search(shown, slurm.record(f"{short} | true"))


def test_only_srun_starts_tasks_and_only_a_request_gives_a_gpu(slurm, tmp_path):
    short = """-p gpu;;-N 2;;-n 4 | echo "script $SLURMD_NODENAME ${CUDA_VISIBLE_DEVICES-none}"
        echo "cores ${SLURM_CPUS_PER_TASK-unset} in $(dirname "$0")"
        srun echo task
        srun -n 5 true || echo too many tasks
        srun -N 3 true || echo too many nodes
        srun --immediate -n 1 -c 9 true || echo too many cores
        srun --immediate --mem=99G true || echo too many bytes
        srun --immediate --gres=gpu:1 true || echo too many GPUs"""
    log = slurm.run(short).log
    assert re.findall("script .*", log) == ["script gpu01 none"]
    assert log.splitlines().count("task") == Job(script(short)).tasks == 4
    assert "cores unset in /" in log and str(tmp_path) not in log
    assert re.findall("too many (.*)", log) == ["tasks", "nodes", "cores", "bytes", "GPUs"]


def test_a_job_ends_without_its_background_work(slurm, tmp_path):
    short = "-t 5 | ./slow.sh &"
    (tmp_path / "slow.sh").write_text("#!/bin/bash\nsleep 300; echo finished")
    (tmp_path / "slow.sh").chmod(0o755)
    assert "finished" not in slurm.run(short).log
    assert [finding.rule for finding in errors(short)] == ["no-wait"]


def test_a_missing_log_folder_fails_only_on_old_versions(slurm, version, tmp_path):
    short = "-o logs/%j.out | mkdir -p logs"
    predicted = bool(errors(short, folder=tmp_path, slurm=version))
    assert predicted == (slurm.run(short).returncode != 0)


def test_a_folder_cannot_be_the_log(slurm, tmp_path):
    (tmp_path / "logs").mkdir()
    short = "-o logs | touch ran"
    slurm.run(short)
    assert errors(short, folder=tmp_path) and not (tmp_path / "ran").exists()


def test_an_array_s_tasks_overwrite_a_shared_log(slurm, tmp_path):
    slurm.run("-a 1-2%1;;-o shared.log | echo task $SLURM_ARRAY_TASK_ID")
    assert (tmp_path / "shared.log").read_text() == "task 2\n"


@pytest.mark.full
def test_a_requeued_job_erases_its_log(slurm):
    short = """--requeue | echo "run ${SLURM_RESTART_COUNT-0}"
        [[ $SLURM_RESTART_COUNT ]] || { scontrol requeue $SLURM_JOB_ID; sleep 300; }"""
    log = slurm.run(short).log
    assert "run 1" in log and "run 0" not in log


def test_what_the_script_s_own_shell_sees_and_passes_on(slurm):
    short = """-N 2;;--export=NONE;;--no-requeue | export MINE=kept
        srun /bin/echo early $SLURM_PROCID
        srun /bin/bash -c 'echo late $SLURM_PROCID ${MINE-dropped}'
        scontrol requeue $SLURM_JOB_ID 2>/dev/null || echo not requeued"""
    lines = sorted(re.findall(r"^(?:early|late|not) .*", slurm.run(short).log, re.MULTILINE))
    assert lines == ["early 0", "early 0", "late 0 dropped", "late 1 dropped", "not requeued"]


def test_every_variable_that_lint_calls_unset_is_unset(slurm):
    names = [*commands.MISTAKEN, *commands.SET_BY_OPTION]
    log = slurm.run("-t 5 | env").log
    assert "SLURM_JOB_ID=" in log
    assert [name for name in names if re.search(f"^{name}=", log, re.MULTILINE)] == []


@pytest.mark.parametrize("first", ["#!bin/bash", "#!/bin/bash -e -u"])
def test_a_bad_first_line_is_accepted_and_then_fails(slurm, first):
    assert slurm.run(f"{first}\ntrue").returncode != 0 and errors(f"{first}\ntrue")


LISTENER = """
import pathlib, signal, time
signal.signal(signal.SIGUSR1, lambda *_: pathlib.Path("saved").touch())
pathlib.Path("ready").touch()
while not pathlib.Path("stop").exists() and not pathlib.Path("saved").exists():
    time.sleep(0.05)
"""


@pytest.mark.parametrize(
    ("to", "body", "arrives"),
    [
        ("", "srun PYTHON", True),
        ("", "PYTHON", False),
        ("B:", "PYTHON\ntrue", False),
        ("B:", "trap 'kill -USR1 $!' USR1\nPYTHON", False),
        ("B:", "exec PYTHON", True),
        ("B:", "trap 'kill -USR1 $!' USR1\nPYTHON &\nwait; wait", True),
    ],
)
def test_lint_knows_which_signals_reach_python(slurm, cluster, tmp_path, to, body, arrives):
    (tmp_path / "listen.py").write_text(LISTENER)
    short = f"-t 60;;--signal={to}USR1@10 | " + body.replace(
        "PYTHON", f"{sys.executable} listen.py"
    )
    number = slurm.start(short)
    wait_until((tmp_path / "ready").exists, "Python to start")
    # This goes where the time limit's warning would, without the wait.
    cluster.run("scancel", "--signal=USR1", *(["--batch"] if to else []), number)
    if not arrives:
        (tmp_path / "stop").touch()
    finish(cluster, tmp_path, number)
    assert (tmp_path / "saved").exists() == arrives == (not errors(short))


def test_test_only_passes_on_the_cluster_s_refusal(cluster, slurm, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    for partition, status in [("gpu", 0), ("nowhere", 1)]:
        slurm.write(f"-t 5;;-p {partition} | true")
        assert main(["lint", "--test-only", str(tmp_path / "job.sh")]) == status
        assert main(["lint", str(tmp_path / "job.sh")]) == status
    assert "job.sh:3: error: sbatch says: invalid partition" in capsys.readouterr().out
    assert main(["lint", "--text-only", str(tmp_path / "job.sh")]) == 0


def test_this_cluster_does_not_judge_a_script_for_another(cluster, slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    (tmp_path / "far.toml").write_text('format = 2\ncpu_partition = "far"\n')
    slurm.write("-t 5;;-p far | cd /far-away/project")
    assert main(["lint", "--site", str(tmp_path / "far.toml"), str(tmp_path / "job.sh")]) == 0
    slurm.write("-t 5;;-p gpu;;-G 1 | cd /far-away/project")
    assert main(["lint", str(tmp_path / "job.sh")]) == 1


def test_the_exercise_s_check_agrees_with_sbatch(slurm):
    requests = """
        --gres=gpu:1 ;; --gres=gpu ;; -G1 ;; --gpus-per-node=1 ;; --gpus-per-task=1 --ntasks=1
        ;; --gpus-per-task=1 ;; --gres=1 ;; --gres=cpu:1 ;; --gres=GPU:1 ;; --gpus=gpu:1 ;; --gpu=1
    """
    for request in requests.split(";;"):
        short = f"--mem=16G;;-t 360;;{request.strip()} | .venv/bin/python slurm/train.py"
        try:
            check_mend_script(script(short))
        except NotYet:
            assert not slurm.accepts(short), request
        else:
            assert slurm.accepts(short), request
    # The practice cluster has no disks to ask for, so it cannot judge this one.
    check_mend_script(
        script("--mem=16G -t 360 --gres=gpu:a100:1,nvme:10 | .venv/bin/python train.py")
    )
