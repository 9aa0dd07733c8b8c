"""The request for help holds what a help desk needs, and no secret."""

import re

import pytest

from failure_logs import read
from planted_secrets import IN_SCRIPTS, ORDINARY_SECRETS, SECRETS, planted_logs
from tfhpc import cli
from tfhpc.explain import request
from tfhpc.explain.cases import Case
from tfhpc.explain.redaction import redacted
from tfhpc.explain.script_outline import outline

SCRIPT = """#!/bin/bash -l
# Ada's run
#SBATCH -p gpu -G a100:2 --time 1-0  # one day
#SBATCH --output=logs/%x-%j.out --export=ALL,K=v
set -euo pipefail
module load python/3.12 CUDA/12.4.0
conda activate wheat
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK HF_TOKEN=hf_abcdefghij
wandb login 0123456789

srun -n 2 python -u ~/project/fit.py --data /lab/wheat.h5 \\
    --tokenizer bert-base-uncased --model=google/flan-t5-small --epochs 10 --token abc "$@"
  #SBATCH --mem=8G
"""
OUTLINE = """1: #!/bin/bash -l
3: #SBATCH --partition=gpu --gpus=a100:2 --time=1-0
4: #SBATCH --output=logs/%x-%j.out --export=***
5: set -euo pipefail
6: module load python/3.12 CUDA/12.4.0
7: conda activate wheat
8: export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
11: srun -n 2 python -u ~/project/fit.py --data *** --tokenizer bert-base-uncased \
--model=google/flan-t5-small --epochs 10 --token *** $@
13:   #SBATCH --mem=8G"""


def shows_part_of(secret, text):
    parts = [part for part in re.split(r"[-/.!=_]", secret) if len(part) > 3]
    return any(part in text for part in parts)


@pytest.mark.parametrize("place", IN_SCRIPTS)
def test_no_secret_of_a_script_is_shown(place):
    for secret in SECRETS + ORDINARY_SECRETS:
        script = f"#!/bin/bash\n{place.format(*[secret] * 4)}\npython last.py\n"
        shown = "\n".join(outline(script, most_lines=60).lines)
        assert shown.startswith("1: #!/bin/bash")
        assert not shows_part_of(secret, shown), shown


def test_no_secret_of_a_log_is_shown(monkeypatch):
    monkeypatch.setenv("PATH", "")  # so that no time goes on listing this shell's packages
    for secret, log in planted_logs():
        text = request.draft(Case(read(log))).partition("\nSystem: ")
        assert not shows_part_of(secret, text[0] + text[2].partition("\n")[2]), text


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_outline_keeps_what_a_help_desk_needs_and_counts_the_rest(ending):
    shown = outline(SCRIPT.replace("\n", ending), most_lines=60)
    assert "\n".join(shown.lines) == OUTLINE
    assert shown.left_out == 2
    assert outline(SCRIPT, most_lines=2).left_out == 10


@pytest.mark.parametrize(
    "line",
    [
        "RuntimeError: the sensor was not calibrated",
        "KeyError: 'learning_rate'",
        "ValueError: expected shape=(None, 28, 28), found shape=(32, 784) and dtype=float32",
        "ImportError: libcudnn.so.9: cannot open shared object file: No such file or directory",
        "train.py: error: unrecognized arguments: --tokenizer bert-base-uncased",
        "srun: error: task 0: Exited with exit code 137",
    ],
)
def test_an_ordinary_error_is_quoted_whole(line):
    assert redacted(line) == line


def test_a_token_is_not_taken_for_the_name_of_a_tokenizer():
    assert redacted("--tokenizer hf_abcdefghij") == "--tokenizer ***"


def test_the_command_gives_the_versions_the_log_and_the_script(tmp_path, capsys):
    packages = tmp_path / "lib/python3.9/site-packages"
    (packages / "keras-2.4.3.dist-info").mkdir(parents=True)
    (packages / "keras-2.4.3.dist-info/METADATA").write_text("Name: keras\nVersion: 2.4.3\n")
    (tmp_path / "job.out").write_text(
        f'Traceback (most recent call last):\n  File "{packages}/keras/a.py", line 1, in b\n'
        "RuntimeError: the sensor x7Qz was not calibrated\n"
    )
    (tmp_path / "job.sh").write_text(SCRIPT)
    assert cli.main(["explain", f"{tmp_path}/job.out", f"--script={tmp_path}/job.sh"]) == 0
    text = capsys.readouterr().out.partition("Subject: ")[2]
    assert text.startswith('My job stops with "RuntimeError: the sensor *** was not calibrated"')
    assert "Versions: keras 2.4.3\n" in text
    assert "> 7: conda activate wheat\n" in text
    assert "Lines left out, because they could hold a secret: 2\n" in text
