"""tfhpc lint, without Slurm. test_claims_about_slurm.py checks its claims against the real one."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lint_cases import ADVICE, ERRORS, SOUND, TRAIN, script
from tfhpc import sites
from tfhpc.cli import main
from tfhpc.lint import lint
from tfhpc.paths import ROOT


def errors(text, *arguments, **named):
    return [f.rule for f in lint(text, *arguments, **named) if f.level == "error"]


def said(findings, rule, level):
    return " ".join(f"{f.message} {f.fix}" for f in findings if (f.rule, f.level) == (rule, level))


@pytest.mark.parametrize(("rule", "words", "short"), ERRORS)
def test_a_fault_gives_one_error(rule, words, short):
    assert words in said(lint(script(short)), rule, "error")
    assert errors(script(short)) == [rule]


@pytest.mark.parametrize(("rule", "words", "short"), ADVICE)
def test_a_doubt_gives_advice_alone(rule, words, short):
    assert words in said(lint(script(short)), rule, "advice")
    assert not errors(script(short))


@pytest.mark.parametrize("short", SOUND)
def test_a_sound_script_has_no_finding(short):
    assert lint(script(f"-t 5;;--mem=8G;;{short}")) == []


@pytest.mark.parametrize("name", sites.shipped())
def test_shipped_scripts_have_no_error_on_any_site(name):
    site = replace(sites.load(name, account="a-project"), trusted_network=True)
    paths = sorted((ROOT / "slurm").glob("*.sbatch"))
    found = {p.name: errors(sites.fill(p.read_text(), site), site, ROOT) for p in paths}
    assert len(found) > 10
    assert {name: rules for name, rules in found.items() if rules} == {}


@pytest.mark.parametrize(
    ("short", "rule", "plain", "parallel"),
    [
        (f"-n 4 | srun {TRAIN}", "copies", "import keras; m.compile()", "from mpi4py import MPI"),
        (f"--gres=gpu:2 | {TRAIN}", "idle-gpus", "import os, keras", "tf.distribute.Strategy"),
        (f"-a 1-3 | {TRAIN}", "array-index", "import os", "os.environ['SLURM_ARRAY_TASK_ID']"),
    ],
)
def test_the_program_settles_a_doubt(tmp_path, short, rule, plain, parallel):
    levels = []
    for source in (plain, "from my_library import main", parallel):
        (tmp_path / "train.py").write_text(source)
        levels.append([f.level for f in lint(script(short), folder=tmp_path) if f.rule == rule])
    assert levels == [["error"], ["advice"], []]


def test_the_first_job_s_program_cannot_use_two_nodes():
    assert errors(script("-N 2 | python -u slurm/train.py"), folder=ROOT) == ["idle-nodes"]


TRUST = "SLURMFIT_TRUSTED_NETWORK"
LAUNCH = f"source slurmfit/launch.sh {TRAIN}"


@pytest.mark.parametrize(
    ("short", "environment", "stops"),
    [
        (f"-N 2 | {LAUNCH}", {}, True),
        (f"-N 1 -n 2 | srun {TRAIN}", {}, True),
        (f"-N 2 | # export {TRUST}=1\n{LAUNCH}", {}, True),
        (f"-N 2 | export {TRUST}=0\n{LAUNCH}", {TRUST: "yes"}, True),
        (f"-N 2 | {TRUST}=1\n{LAUNCH}", {}, True),
        (f"-N 2 | {LAUNCH}\nexport {TRUST}=1", {}, True),
        (f"-N 2 --export=NONE | {LAUNCH}", {TRUST: "1"}, True),
        (f"-N 2 | {LAUNCH}", {TRUST: "1"}, False),
        (f'-N 2 | export {TRUST}="1"\n{LAUNCH}', {}, False),
        (f"-N 2 | {TRUST}=1 srun {TRAIN}", {}, False),
        (f"-N 2 --export=ALL,{TRUST}=1 | {LAUNCH}", {}, False),
        (f"-N 2 | source settings.sh\n{LAUNCH}", {}, False),
        (f"-N 1 | {LAUNCH}", {}, False),
        (f"-N 2 | srun -n 1 {TRAIN}", {}, False),
        ("-N 2 | srun python -u other.py", {}, False),
    ],
)
def test_several_workers_need_a_trusted_network(tmp_path, short, environment, stops):
    (tmp_path / "train.py").write_text("import keras, slurmfit")
    (tmp_path / "other.py").write_text("import keras")
    (tmp_path / "settings.sh").write_text(f"export {TRUST}=1")
    faults = lint(script(short), folder=tmp_path, environment=environment)
    assert said(faults, "untrusted-network", "error").endswith(f"export {TRUST}=1") == stops


def test_the_shipped_script_for_two_nodes_is_stopped_before_the_queue():
    text = (ROOT / "slurm/multi_node.sbatch").read_text()
    assert errors(text, folder=ROOT) == ["untrusted-network"]


def test_a_log_folder_is_fine_once_made_or_on_a_newer_slurm(tmp_path):
    text = script("-o logs/%j.out | mkdir -p logs")
    assert errors(text, folder=tmp_path, slurm=(22, 5)) == ["log-folder"]
    assert errors(text, folder=tmp_path, slurm=(23, 2)) == []
    (tmp_path / "logs").mkdir()
    assert errors(text, folder=tmp_path, slurm=(22, 5)) == []


@pytest.mark.parametrize(
    ("changes", "short", "rule", "words"),
    [
        ({"account": "p1"}, "-t 5", "site-needs", "#SBATCH --account=p1"),
        ({"needs_account": True}, "-t 5", "site-needs", "#SBATCH --account=PROJECT"),
        ({"gpu_partition": "big"}, "-G 1", "site-needs", "#SBATCH --partition=big"),
        ({"gpu_partition": "big"}, "-p big", "no-gpu", "#SBATCH --gres=gpu:1"),
        ({"gpu_partition": "g", "cpu_partition": "c"}, "-G 1 -p c", "site-needs", "--partition=g"),
        ({"allows_mem": False}, "-t 5 --mem=1G", "site-refuses", "#SBATCH --time=5"),
        ({"allows_arrays": False}, "-a 1-3", "site-refuses", "--array"),
        ({"gpu_request": "none"}, "--gres=gpu:1", "site-refuses", "--gres"),
        ({"max_minutes": 60}, "-t 1-0", "site-limit", "--time=01:00:00"),
        ({"gpus_per_node": 2}, "--gres=gpu:4", "site-limit", "have 2 GPUs"),
    ],
)
def test_site_rules(changes, short, rule, words):
    text = script(f"{short} | ./program")
    assert words in said(lint(text, replace(sites.load(), **changes)), rule, "error")
    assert errors(text, sites.load()) == []


def test_a_comment_silences_one_rule_on_one_line():
    assert errors(script(f"-N 2  # tfhpc: ignore=idle-nodes | {TRAIN}")) == []
    assert errors(script(f"-N 2  # tfhpc: ignore=memory | {TRAIN}")) == ["idle-nodes"]
    twice = "-t 5 | # tfhpc: ignore=wrong-interpreter\nbash a.py\nbash b.py"
    assert [(f.line, f.rule) for f in lint(script(twice))] == [(5, "wrong-interpreter")]


def test_every_rule_is_documented():
    rules = {rule for rule, _, _ in ERRORS + ADVICE}
    assert rules <= set(re.findall(r"`([a-z-]+)`", (ROOT / "reference/lint.md").read_text()))


WORDS = sorted({w for case in ERRORS + ADVICE for w in re.split(r"(\s|=)", script(case[2]))})


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS) | st.sampled_from(" =\n") | st.just("\n#SBATCH ")))
def test_any_text_gets_findings_on_its_own_lines(words):
    text = "#!/bin/bash\n#SBATCH " + "".join(words)
    assert all(1 <= finding.line <= len(text.splitlines()) + 1 for finding in lint(text))


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(text, *arguments):
        (tmp_path / "my job.sh").write_bytes(text if isinstance(text, bytes) else text.encode())
        return main(["lint", "my job.sh", *arguments]), "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("line", ["-m=16G", "--cpu-bind=cores", "--signal=soon", "--time"])
def test_a_correction_is_not_guessed(line):
    assert {f.fix for f in lint(script(f"{line} | true")) if f.level == "error"} == {""}


def test_errors_come_first_and_routine_advice_last():
    faults = lint(script("-a 1-3 | python train.py\nbash other.py"))
    assert [fault.rule for fault in faults] == ["wrong-interpreter", "time", "buffered"]


def test_idle_nodes_are_given_up_only_if_the_program_cannot_use_them(tmp_path):
    fixes = []
    for source in ("import keras", "import keras; keras.distribution.initialize()"):
        (tmp_path / "train.py").write_text(source)
        fixes.append(lint(script(f"-N 2 | {TRAIN}"), folder=tmp_path)[0].fix)
    assert fixes == ["#SBATCH --nodes=1", f"srun {TRAIN}"]


def test_the_command_prints_the_place_and_the_corrected_line(command):
    assert command(script(f"-t 5;;--mem=16 | {TRAIN}"), "--text-only") == (
        1,
        "my job.sh:3: error: A bare number is megabytes, so this asks for 16 MB. [memory]\n"
        "    #SBATCH --mem=16G\n1 error in 1 script.\n",
    )
    assert command(script("-t 5 | true")) == (0, "No faults found in 1 script.\n")


def test_advice_alone_exits_with_0_and_json_says_the_same(command):
    status, output = command(script("--time=6:00 | true"), "--json")
    [finding] = json.loads(output)["findings"]
    assert status == 0
    assert finding.keys() == {"file", "line", "rule", "level", "message", "fix"}
    assert (finding["line"], finding["level"]) == (2, "advice")


@pytest.mark.parametrize("change", [("\n", "\r\n"), ("\n", "\r"), ("#!", "\ufeff#!")])
def test_the_printed_command_mends_the_file(command, tmp_path, change):
    clean = script("-t 5 | true")
    status, output = command(clean.replace(*change))
    assert (status, output.count("error:")) == (1, 1)
    subprocess.run(output.splitlines()[1], shell=True, check=True)
    assert (tmp_path / "my job.sh").read_bytes() == clean.encode()


@pytest.mark.parametrize(
    ("content", "words"),
    [("#!/bin/bash".encode("utf-16"), "UTF-8"), (b"x" * 300_000, "64 kB")],
    ids=["utf-16", "large"],
)
def test_what_is_no_script_gets_one_message(command, content, words):
    status, output = command(content)
    assert status == 1 and words in output and output.count("\n") == 1


def test_test_only_without_slurm_says_so(command, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, output = command(script("-t 5 | true"), "--test-only")
    assert status == 1 and "login node" in output


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs ShellCheck")
@pytest.mark.parametrize("body", ["echo a \\ \n  b", "RATE = 3"])
def test_shellcheck_finds_the_slips_of_bash(command, body):
    status, output = command(script(f"-t 5 | {body}"))
    assert status == 1 and "[shellcheck]" in output


def test_a_script_on_standard_input():
    command = [sys.executable, "-m", "tfhpc", "lint", "-"]
    done = subprocess.run(command, input=script("--time=2h | true"), capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.startswith("-:2: error: sbatch refuses '2h'")
