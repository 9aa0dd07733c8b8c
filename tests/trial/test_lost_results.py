"""Jobs that end well, and still lose what they have worked out."""

import pytest

from trial_support import cause

START = """\
import os, sys
def save(name, mode="w"):
    with open(name, mode) as file:
        file.write("0.9")
task = sys.argv[-1]
"""
IN_SCRATCH = ["scratch=$(mktemp -d)", 'cd "$scratch"', 'python "$SLURM_SUBMIT_DIR/train.py"']
ARRAY = ["#SBATCH --array=1-4", 'python train.py "$SLURM_ARRAY_TASK_ID"']


def test_results_in_a_scratch_folder_must_be_copied_back(project):
    project.write("train.py", START + "save('score.txt')")
    project.script(*IN_SCRATCH, 'rm -r "$scratch"')
    verdict = project.verdict()
    assert cause(verdict) == ("lost-results", "job.sbatch", 5)
    assert "score.txt" in verdict["cause"]["message"]

    project.script(*IN_SCRATCH, "mv score.txt ~", 'rm -r "$scratch"')
    assert project.verdict()["verdict"] == "ready"


def test_the_tasks_of_an_array_write_one_file(project):
    project.write("train.py", START + "if __name__ == '__main__':\n    save('score.txt')")
    project.script(*ARRAY)
    verdict = project.verdict()
    assert cause(verdict) == ("lost-results", "train.py", 3)
    assert "Every task of the array writes score.txt" in verdict["cause"]["message"]


@pytest.mark.parametrize(
    "line",
    [
        "save('settings.txt'); save(f'score-{task}.txt')",
        "save('score.txt', 'a')",
        "save(['a', 'b', 'c', 'd', 'e'][int(task)])",
        "if task == '4': save('score.txt')",
        "os.mkdir(task); os.chdir(task); save('score.txt')",
    ],
)
def test_the_tasks_of_an_array_keep_their_results(project, line):
    project.write("train.py", START + line)
    project.script(*ARRAY)
    assert project.verdict()["verdict"] == "ready"
