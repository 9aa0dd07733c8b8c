"""The sweep's table, the sharing of its rows, and the jobs."""

import csv
import json
import subprocess
import sys

import pytest

import sweep_train
from slurm_fixtures import finish, submit
from slurmfit import Refused
from slurmfit.sweep import runs, table
from small_data import write_small_data
from tfhpc.lesson import ROOT

HEADER = "name,learning_rate,batch_size,width,dropout\n"
CLEAN = HEADER + "a,0.001,64,32,0.3\nb é,0.01,1024,8,0\n"
OPEN_QUOTE = CLEAN.replace("dropout\n", 'dropout,notes\nx,0.1,1,1,0,"best so far\n')
RUNS = {
    "a": {"learning_rate": 0.001, "batch_size": 64, "width": 32, "dropout": 0.3},
    "b é": {"learning_rate": 0.01, "batch_size": 1024, "width": 8, "dropout": 0},
}


def read(tmp_path, text, encoding="utf-8", rules=(sweep_train.COLUMNS, sweep_train.checked)):
    (tmp_path / "table.csv").write_bytes(text.encode(encoding))
    return table.read(tmp_path / "table.csv", *rules).runs


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace(",", " , "),
        "My sweep,,,,\n\n" + CLEAN.replace("\n", ",,\n,,,,\n") + "# c,0.1,1,1,0\n",
        CLEAN.replace(HEADER, "Name,Learning Rate,BATCH-SIZE,Width,Dropout,Notes\n"),
        CLEAN.replace("0.001,64,32,0.3", '1.00E-03,64.0,"32",30%'),
        "dropout,width,batch_size,learning_rate,name\n.3,32,64,.001,a\n0,8,1024,.01,b é",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == RUNS


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("adam", "adam"),
        ("64,32", "64,32"),
        ("0,001", 0.001),
        ("1.500", 1.5),
        ("1e−3", 0.001),
        ("-2.0", -2),
        ("2\xa0048", 2048),
        ("-12345678901234567891", -12345678901234567891),
        ("data/area m²", "data/area m²"),
    ],
)
def test_a_cell_keeps_its_text_until_its_number_is_asked_for(tmp_path, cell, number):
    assert read(tmp_path, f'name,x,notes\na,"{cell}","two\nlines"', rules=()) == {"a": {"x": cell}}
    assert repr(table.value(cell)) == repr(number)


@pytest.mark.parametrize(
    "footer",
    [
        "Total,,1088,40,",
        'GRAND TOTAL:,,"1,088"',
        "Gesamtergebnis,0.011,1088,40,0.3",
        "Average,0.0055,544,20,0.15",
        "Max,0.01,1024,32,0.3",
        "Yhteensä,,1088,40,",
        ",,1088,40,",
        "Count of runs,2,,,",
        "\nUpdated 9 June",
        ",,,,\nConfidential,,,,",
        "Checked by Ann,,,,",
        "Source: the lab book,,,,",
        HEADER,
        "\ufeff" + HEADER.upper(),
        "# c,0.1,1,1,0",
    ],
)
def test_a_line_that_is_no_run_is_left_out_by_name(tmp_path, capsys, footer):
    assert read(tmp_path, CLEAN + footer) == RUNS
    line = 4 + footer.rstrip().count("\n")
    assert capsys.readouterr().out.startswith(f"Left out line {line} of ")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("comment,name,x\n#2 in the queue,a,1\n#,off,2\n# a remark\n,b,2", "a b"),
        ("#,name,x\n1,a,1\n2,b,2", "a b"),
        ("name,pooling,x\nmax,max,1\nmean,mean,1\nsum,sum,2", "max mean sum"),
        ("name,x\na,1\nb,3\nmean,7\ntotal variation,9", "a b mean total variation"),
        ("name,x\nplain,\na,1\n\nb,2\ncontrol\n\nall defaults", "plain a b control all defaults"),
        ("name,x\nmin,16\nmid,32\nmax,48", "min mid max"),
        ("name,sort_by\na,name\nb,date", "a b"),
    ],
)
def test_a_run_that_only_resembles_a_footer_or_a_comment_is_kept(tmp_path, text, names):
    assert " ".join(read(tmp_path, text, rules=())) == names


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (CLEAN + "c,1e3,64,32,0.3", "line 4: learning_rate is '1e3'"),
        (CLEAN + "c,nan,64,32,0.3", "learning_rate is 'nan'"),
        (CLEAN + "c,0.1,64,32", "dropout is empty"),
        (CLEAN + "c,0.1,6.4,32,0", "batch_size is '6.4'"),
        (CLEAN + 'c,0.1,"2,000",32,0', "'2,000' is ambiguous"),
        (CLEAN + "c,0.1,2.000,32,0", "'2.000' is ambiguous"),
        (CLEAN + "c,0.1,2⁷,32,0", "line 4: '2⁷' is ambiguous"),
        (CLEAN + "c,10⁻³,64,32,0", "line 4: '10⁻³' is ambiguous"),
        (CLEAN + "c,0.1,64,32,½", "line 4: '½' is ambiguous"),
        (CLEAN + "c,#DIV/0!,64,32,0", "line 4: #DIV/0! is a spreadsheet's error"),
        (CLEAN + "#NAME?,0.1,64,32,0", r"line 4: #NAME\? is a spreadsheet's error"),
        (CLEAN + "#BEZUG!,0.1,64,32,0", "line 4: #BEZUG! is a spreadsheet's error"),
        (CLEAN + ",0.1,8,4,0", "line 4: the row has no name"),
        (CLEAN + "\nExported,9 June", "line 5: is this a run"),
        (CLEAN + "name,width,dropout\nc,8,0", "line 4: a second table"),
        (CLEAN + 'c,"0.1,64,32,0', "line 4: the quote before"),
        (OPEN_QUOTE, "line 2: the quote before 'best so far' is not closed"),
        (OPEN_QUOTE.rstrip() + ',5"', "line 2: the quote before"),
        (OPEN_QUOTE.replace("\nx,", "\n# x,"), "line 2: the quote before"),
        (CLEAN + "c,0,1,64,32,0,3", "stray separator"),
        (CLEAN + "A,0.1,64,32,0", "already used on line 2"),
        (CLEAN + "../c,0.1,64,32,0", "cannot name"),
        (CLEAN + "=1+1,0.1,64,32,0", "cannot name"),
        (CLEAN.replace("learning_rate", "lerning_rate"), "Did you mean learning_rate"),
        (CLEAN.replace("dropout", "dropout,momentum"), "no setting called 'momentum'"),
        (CLEAN.replace("dropout", "width"), "exactly one column called width"),
        (HEADER, "no rows"),
        ("", "no header"),
        pytest.param(CLEAN + "\n" * 10**6, "over 1,000,000 bytes", id="huge"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, text, says):
    with pytest.raises(Refused, match=says):
        read(tmp_path, text)


def test_another_encoding_is_refused_with_the_fix(tmp_path):
    with pytest.raises(Refused, match="CSV UTF-8"):
        read(tmp_path, CLEAN, "utf-16")


def test_the_shipped_table_is_sound():
    assert len(table.read(ROOT / "slurm/sweep.csv").runs) == 4


@pytest.mark.parametrize("rows", [1, 3, 4, 5, 103])
@pytest.mark.parametrize("tasks", [range(1, 2), range(1, 5), range(4), range(1, 201)])
def test_every_row_goes_to_exactly_one_task(rows, tasks):
    shares = [runs.my_share(list(range(rows)), task, max(tasks)) for task in tasks]
    assert sorted(row for share in shares for row in share) == list(range(rows))


@pytest.mark.tensorflow
def test_one_bad_row_stops_every_task_before_training(run_job, workdir):
    (workdir / "slurm/sweep.csv").write_text(CLEAN + "c,fast,64,32,0.3\n")
    job = run_job("sweep")
    assert job.returncode == 1 and "line 4: learning_rate is 'fast'" in job.log
    assert "Traceback" not in job.log and not (workdir / "runs").exists()


@pytest.mark.tensorflow
def test_only_the_failed_row_is_run_again(run_job, workdir):
    arguments = ["--data", str(write_small_data(workdir / "small.npz")), "--epochs", "2"]
    sheet, out = workdir / "slurm/sweep.csv", workdir / "runs/sweep"
    rows = HEADER + "wide,0.01,32,{},0\nfast,0.005,32,64,0\n"
    sheet.write_text(rows.format(10**12))  # more memory than any machine can address

    # Plain bash has no array, like a site that forbids them.
    first = subprocess.run(
        ["bash", "slurm/sweep.sbatch", *arguments], cwd=workdir, capture_output=True, text=True
    )
    assert first.returncode == 1 and "1 trained, 0 already finished, 1 failed: wide" in first.stdout
    collected = run_job("sweep_collect")
    assert collected.returncode == 1 and "highest val_accuracy: fast" in collected.log
    assert "Missing wide: failed with ResourceExhaustedError" in collected.log

    finished = {path: path.stat().st_mtime_ns for path in out.glob("*/result.json")}
    sheet.write_text(rows.format(4))
    second = run_job("sweep", *arguments)
    assert second.returncode == 0 and second.log.count("Summary") == 1, second.log
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert run_job("sweep_collect").returncode == 0
    summary = list(csv.DictReader((out / "summary.csv").read_text().splitlines()))
    assert summary[0]["name"] == "fast" and {row["status"] for row in summary} == {"finished"}
    for row in summary:
        result = json.loads((out / row["name"] / "result.json").read_text())
        assert float(row["val_accuracy"]) == result["val_accuracy"]
    assert (out / "summary.png").read_bytes().startswith(b"\x89PNG")

    sheet.write_text(rows.format(5))
    command = [sys.executable, "slurm/sweep.py", "--check", *arguments]
    changed = subprocess.run(command, cwd=workdir, capture_output=True, text=True)
    assert changed.returncode == 1 and "trained with width 4, not 5" in changed.stderr


@pytest.mark.slurm
def test_the_collector_waits_for_the_array_and_names_what_is_missing(cluster, workdir):
    array = submit(cluster, workdir, "--hold", "slurm/sweep.sbatch")
    waits = [f"--dependency=afterany:{array}", "slurm/sweep_collect.sbatch"]
    collector = submit(cluster, workdir, *waits)
    assert "(unfulfilled)" in cluster.run("scontrol", "show", "job", collector).stdout
    (workdir / "runs/sweep/fast").mkdir(parents=True)
    cluster.run("scancel", array)
    job = finish(cluster, workdir, collector)
    assert job.returncode == 1 and "0 of 4 runs finished" in job.log
    assert "Missing slow: never started" in job.log and "Missing fast: started but" in job.log
