"""Transcripts: how they are recorded, and the committed ones."""

import getpass
import re
import socket
from pathlib import Path

import pytest

from slurm_fixtures import require_slurm
from tfhpc import sites
from tfhpc.cli import main
from tfhpc.commands import record as command
from tfhpc.errors import UserError
from tfhpc.lesson import ROOT
from tfhpc.record import recipe
from tfhpc.record.transcript import neutralise

RECIPES = sorted(ROOT.glob("recorded/recipes/*.sh"))
RECIPE = r"""
# Two jobs
quietly mkdir jobs
cat > jobs/a <<'END'
#!/bin/sh
echo "$(id -un) in $PWD"
until [ -e go ]; do sleep 0.1; done
END
sbatch --output=a-%j.out \
    jobs/a
wait_for_start
wait_for_text " in " a-$JOB.out
quietly sbatch --dependency=afterok:$JOB --output=b.out --wrap 'echo second'
quietly touch go
wait_for_jobs
cat a-$JOB1.out b.out
sbatch --gres=gpu:9 jobs/a  # fails
"""
TRANSCRIPT = r"""# Two jobs
$ cat > jobs/a <<'END'
#!/bin/sh
echo "$(id -un) in $PWD"
until [ -e go ]; do sleep 0.1; done
END
$ sbatch --output=a-%j.out \
    jobs/a
Submitted batch job 1001
$ cat a-1001.out b.out
you in /home/you/workbook
second
$ sbatch --gres=gpu:9 jobs/a
sbatch: error: Batch job submission failed: Requested node configuration is not available
"""


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    (tmp_path / "recipes").mkdir()
    monkeypatch.setattr(command, "RECORDED", tmp_path)
    return tmp_path


@pytest.mark.slurm
@pytest.mark.usefixtures("cluster")
def test_a_transcript_shows_the_commands_and_hides_the_waiting(recorded):
    (recorded / "recipes" / "a.sh").write_text(RECIPE)
    assert main(["record"]) == 0
    label, body = (recorded / "a.txt").read_text().split("\n\n", 1)
    assert body == TRANSCRIPT
    assert re.search(r"no real GPU was used.\n# .+TensorFlow 2.+Slurm \d.+; 20\d\d-", label)


@pytest.mark.slurm
def test_a_recipe_that_runs_sacct_gets_a_database_that_has_caught_up(recorded):
    require_slurm(accounting=True)
    recipe = (
        "sbatch --array=0-1 --wrap='exit 3'\nwait_for_jobs\nsacct -XnP -j $JOB -o jobid,exitcode"
    )
    (recorded / "recipes" / "a.sh").write_text(recipe)
    assert main(["record"]) == 0
    assert (recorded / "a.txt").read_text().endswith("exitcode\n1001_0|3:0\n1001_1|3:0\n")


@pytest.mark.slurm
@pytest.mark.parametrize("last", ["ls missing", "true  # fails", "wait_for_text a missing"])
def test_a_failure_keeps_the_old_transcript(recorded, cluster, monkeypatch, capsys, last):
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    monkeypatch.setattr("tfhpc.lesson.ROOT", recorded)
    (recorded / "recipes" / "a.sh").write_text(last)
    (recorded / "a.txt").write_text("old")
    assert main(["record", "a", "--site", "generic"]) == 1
    assert "a.txt is unchanged" in capsys.readouterr().err
    assert (recorded / "a.txt").read_text() == "old"


@pytest.mark.slurm
def test_on_a_running_cluster_only_its_own_jobs_are_cancelled(recorded, cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    monkeypatch.setattr("tfhpc.lesson.ROOT", recorded)
    other = cluster.run("sbatch", "--parsable", "--hold", "--wrap=true").stdout.strip()
    (recorded / "recipes" / "a.sh").write_text("sbatch --hold slurm/train.sbatch")
    assert main(["record", "a", "--site", "generic"]) == 0
    waiting = cluster.run("squeue", "-h", "--states=PENDING", "--format=%i").stdout.split()
    cluster.run("scancel", other)
    assert other in waiting and str(int(other) + 1) not in waiting
    assert "no real GPU was used" in (recorded / "a.txt").read_text()
    assert not list(recorded.glob("recording-*"))


@pytest.mark.slurm
def test_a_real_cluster_is_labelled_with_what_a_gpu_node_reports(cluster, tmp_path, monkeypatch):
    from tfhpc.record.transcript import record

    monkeypatch.setattr("tfhpc.scheduler.is_practice", lambda env: False)
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho Stand-in card")
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "a.sh").write_text("sbatch --wrap=true\nsacct -c  # fails")  # no database here
    env = cluster.env | {"PATH": f"{tmp_path}:{cluster.env['PATH']}"}
    text = record(tmp_path / "a.sh", sites.Site("ours", title="Our cluster"), env, tmp_path)
    assert re.match(r"# Recorded on Our cluster.\n# A GPU node has: .*Stand-in card;", text)
    assert re.search(r"job (\d+)\n\$ sacct -X --jobs=\1\n", text)


def test_a_recipe_for_pretend_gpus_is_not_sent_to_a_real_cluster(recorded, capsys, monkeypatch):
    monkeypatch.setattr(command, "record", lambda *_, **__: pytest.fail("it was recorded"))
    (recorded / "recipes" / "a.sh").write_text("export TFHPC_PRETEND_GPUS=0")
    assert main(["record", "--site", "generic"]) == 0
    assert "Keeping recorded/a.txt" in capsys.readouterr().out


def test_an_unknown_recipe_and_a_broken_one(recorded, capsys):
    (recorded / "recipes" / "a.sh").write_text("echo 'open\n")
    assert main(["record", "b"]) == 1
    assert "There are: a." in capsys.readouterr().err
    with pytest.raises(UserError, match="cannot read the command at: echo 'open"):
        recipe.script(recorded / "recipes" / "a.sh")


def test_names_are_replaced_as_whole_words_and_columns_stay_straight(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "login7.example.edu")
    user = getpass.getuser()
    text = f"a   {user} R\n{user}@login7 x{user} /data/me/a /data/men /old/data/me"
    assert neutralise(text, {Path("/data/me"): "/here"}) == (
        f"a   {'you':>{len(user)}} R\nyou@host x{user} /here/a /data/men /old/data/me"
    )


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_each_recipe_has_its_labelled_transcript(path):
    transcript = (ROOT / "recorded" / f"{path.stem}.txt").read_text()
    assert transcript.startswith("# Recorded on ")
    assert not re.search(r"/root\b|/recording-|/tfhpc-cluster-", transcript)
    for shown in re.findall(r"^sbatch [^$#\\\n]*", path.read_text(), re.MULTILINE):
        assert f"$ {shown.strip()}" in transcript, f"Run: tfhpc record {path.stem}"


def test_a_learner_can_follow_every_transcript_in_one_copy():
    # Each is recorded in a new copy, but a program refuses a folder that holds another run.
    folders = [f for path in RECIPES for f in set(re.findall(r"--out (\S+)", path.read_text()))]
    assert len(folders) == len(set(folders)) > 5
