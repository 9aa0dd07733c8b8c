import io
import json
import re
import tracemalloc

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from failure_logs import FOLDER, LOGS, REAL, TABLE, read, toml
from tfhpc import cli, lesson
from tfhpc.explain import reading
from tfhpc.explain.report import report
from tfhpc.explain.scan import scan

BAR = re.search(rb"\x08+\r[^\x08\n]+", REAL["healthy.bars"])[0]


def diagnosis(log):
    found = read(log)
    if found.first:
        return found.first.entry.name if found.first.entry else "unknown"
    warnings = [note.entry.name for note in found.notes if note.kind != "harmless"]
    return warnings[-1] if warnings else "healthy"


@pytest.mark.parametrize("name", LOGS)
def test_each_log_has_one_diagnosis_however_it_was_saved(name, monkeypatch):
    log, expected = LOGS[name], name.split(".")[0]
    assert diagnosis(log) == expected
    assert len(read(log).failures) <= 1, "a consequence was reported as a second failure"
    assert diagnosis(b"\xef\xbb\xbf" + log.replace(b"\n", b"\r\n")) == expected
    assert diagnosis(REAL["healthy.bars"] + log.rstrip()) == expected
    monkeypatch.setattr(reading, "PIECE_BYTES", 1500)
    assert diagnosis(log) == expected


@pytest.mark.parametrize("name", ["time-limit", "missing-package", "unknown.key", "disk-full"])
def test_no_break_spaces_from_a_web_page_change_nothing(name):
    assert report(read(REAL[name].replace(b" ", "\xa0".encode()))) == report(read(REAL[name]))


def test_only_the_ends_of_a_very_long_word_are_searched():
    word = "Ab" * 20_000 + "!"
    assert len(reading.plain(word.encode())) < 1000
    start, _, end = REAL["unknown.key"].rpartition(b"KeyError")
    assert read(start + word.encode() + b"\nKeyError" + end).first.text.startswith("KeyError")


def test_a_failure_s_words_in_a_warning_do_not_fail_the_job():
    log = b"WARNING: CUDA out of memory, trying a smaller batch\nEpoch 1\nTraining complete"
    assert read(log).verdict == "succeeded"


@pytest.mark.parametrize(
    ("figures", "says", "asks"),
    [
        ("StepId=7.batch exceeded memory limit (367001600 > 314572800)", "350 MB, of 300", "700M"),
        ("Step 7.0 exceeded memory limit (9437184 > 8388608)", "9216 MB, of 8192", "18G"),
        ("Job 7 exceeded memory limit (4200000 > 4096000)", "4102 MB, of 4000", "9G"),
        ("Job 7 exceeded memory limit (9663676416 > 8589934592)", "9216 MB, of 8192", "18G"),
    ],
)
def test_more_memory_is_worked_out_from_the_job_s_own_figures(figures, says, asks):
    text = report(read(f"slurmstepd: error: {figures}, being killed".encode()))
    assert says in text and f"--mem={asks} " in text


def test_a_guess_is_called_the_usual_cause_and_comes_with_a_check():
    guess = report(read(REAL["damaged-file"]))
    assert guess.startswith("The usual cause: A saved file is incomplete")
    assert "head -c 16 FILE" in guess
    assert "usual" not in report(read(REAL["time-limit"]))


def test_every_real_log_comes_from_a_case():
    assert set(REAL) == {*toml("shell")["cases"], *toml("keras")["cases"]}


def test_a_report_gives_the_line_the_meaning_the_command_and_the_link():
    text = report(read(REAL["healthy.bars"] + REAL["time-limit"]))
    number = REAL["healthy.bars"].count(b"\n") + 2
    assert text.startswith(f"The job ran out of time\n\nLine {number} of the log:")
    assert "\n    sbatch --time=" in text
    assert "learners/troubleshooting.html#the-job-ran-out-of-time" in text
    assert "No GPU was found" in text.partition("Harmless")[2]


@pytest.mark.parametrize("name", ["keras-2-file", "old-keras.fit", "saved-model"])
def test_an_error_of_old_code_links_to_its_episode(name):
    assert "Taught in:    episodes/18-old-code.html" in report(read(REAL[name]))


def test_an_unknown_failure_is_not_blamed_on_a_later_known_one():
    text = report(read(REAL["unknown.key"] + REAL["time-limit"]))
    assert text.startswith("tfhpc does not know this error")
    assert "KeyError: 'learning_rate'\nRaised from /home/learner/workbook/train.py, line 2" in text
    assert "The job ran out of time" in text.partition("Later failures")[2]


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("module-conflict", "`anaconda/2024` conflicts with `python`."),
        ("missing-library.ctypes", "The library is `libnccl.so.2`. It is NCCL"),
        ("missing-package", "Its package is called `opencv-python-headless`."),
        ("unset-variable.key", "The variable is `DATA`."),
        ("cannot-write.hdf5", "Here the folder does not exist."),
        ("site-refusal.count.quoted", "`--gres=gpu:1`"),
        ("crash", "signal 11"),
    ],
)
def test_a_family_reads_the_particulars_from_the_line(name, says):
    assert says in " ".join(report(read(LOGS[name])).split())


@pytest.mark.parametrize(
    ("log", "verdict"),
    [
        ("Epoch 2/2\n4/4 - 1s - 9ms/step - loss: 0.2", "succeeded"),
        (
            "cp: cannot stat 'a': No such file or directory\nEpoch 1\nTest accuracy: 0.9",
            "succeeded",
        ),
        ("Epoch 1/2\n4/4 - 1s - 9ms/step - loss: 0.2", "undecided"),
        ("slurmstepd: error: couldn't chdir to `/a': No such file or directory", "undecided"),
        ("Epoch 2/2\n3/4 - 1s - 9ms/step - loss: 0.2", "undecided"),
        ("Loading the data\nDone\nJob finished", "undecided"),
        ("+ echo 'Training complete'", "undecided"),
        ("Training complete\nEpoch 1/9", "undecided"),
        ("Training complete\nthe sampler could not be saved", "undecided"),
        ("python: command not found\nTraining complete", "failed"),
        ("Epoch 1/2\n4/4 - loss: nan\nEpoch 2/2\n4/4 - 1s - 9ms/step - loss: nan", "failed"),
        ("ValueError: standard error came first\nEpoch 1\nTraining complete", "failed"),
    ],
)
def test_success_needs_evidence(log, verdict):
    found = read(log.encode())
    assert found.verdict == verdict
    assert ("No failure found" in report(found)) == (verdict == "succeeded")


def test_lines_that_may_be_errors_are_quoted_with_a_request_for_help():
    text = report(read(b"Loading\nthe sampler could not start\nJob finished\n"))
    assert text.startswith("tfhpc cannot tell whether this job failed")
    assert "line 2: the sampler could not start" in text
    assert "Subject: My job" in text


def test_json_gives_the_verdict_and_the_cause(capsys):
    paths = [str(FOLDER / "real" / f"{name}.log") for name in ("disk-full", "unknown.key")]
    assert cli.main(["explain", "--json", *paths]) == 0
    known, unknown = json.loads(capsys.readouterr().out)["results"]
    assert (known["verdict"], known["cause"]["id"], known["request"]) == (
        "failed",
        "disk-full",
        None,
    )
    assert known["cause"]["text"] == "OSError: [Errno 28] No space left on device"
    assert (unknown["verdict"], unknown["cause"]["id"]) == ("failed", None)
    assert "KeyError: 'learning_rate'" in unknown["request"]


def test_a_number_finds_its_log_where_there_is_no_slurm(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "slurm-112.out").write_bytes(REAL["time-limit"])
    assert cli.main(["explain", "12"]) == 1
    assert "There is no squeue here" in capsys.readouterr().err
    (tmp_path / "slurm-12.out").write_bytes(REAL["disk-full"])
    assert cli.main(["explain", "12"]) == 0
    assert capsys.readouterr().out.startswith("==> slurm-12.out <==\nThe disk is full")


def test_the_message_below_a_wrapping_exception_is_shown():
    assert "the sensor was not calibrated" in read(REAL["unknown.graph"]).first.text


@pytest.mark.parametrize(
    "line", [b"sampler: error: Something new", b"ValueError: pasted alone", b"F0000 x.cc:1] Check"]
)
def test_an_unknown_error_without_a_traceback_is_shown(line):
    assert line.decode() in report(read(b"Epoch 1/2\n" + line))
    assert diagnosis(line) == "unknown"


@pytest.mark.parametrize(
    "line",
    [
        "MeanAbsoluteError: 0.25",
        "val_loss: 0.3 - info: done",
        "Killed: 0 of 8 runs",
        "    except FileNotFoundError:",
        "mkdir -p failed for path /home/x: [Errno 13] Permission denied: '/home/x'",
        "train.py:12: UserWarning: this is slow",
        "#SBATCH --error=train-%j.err",
    ],
)
def test_alarming_words_are_not_failures(line):
    assert diagnosis(line.encode()) == "healthy"


@pytest.mark.tensorflow
def test_a_traceback_pasted_from_a_notebook(tmp_path):
    from nbclient import NotebookClient

    cell = nbformat.v4.new_code_cell("note = 'Disk quota exceeded'\nopen('labels.csv')")
    notebook = nbformat.v4.new_notebook(cells=[cell])
    NotebookClient(notebook, allow_errors=True).execute(cwd=tmp_path)
    first = read("\n".join(notebook.cells[0].outputs[0].traceback).encode()).first
    assert (first.entry.name, first.place) == ("file-not-found", "In[1], line 2")


@pytest.mark.tensorflow
@pytest.mark.parametrize("filler", [BAR, BAR.replace(b"\r", b""), b"x", b"\0"], ids=range(4))
def test_a_long_log_without_newlines_takes_little_memory(filler, tmp_path):
    path = tmp_path / "long.out"
    path.write_bytes(filler * (8_000_000 // len(filler)) + REAL["time-limit"].partition(b"\n")[2])
    read(REAL["time-limit"])  # the rules are loaded once, whatever the log
    tracemalloc.start()
    with path.open("rb") as log:
        first = scan(log).first
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (first.entry.name, first.number) == ("time-limit", 1)
    assert len(first.text) < 600
    assert peak < 5_000_000


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(sorted({*b"\n".join(LOGS.values()).split(b"\n"), b"\x1b]0;x\x07"})))
)
def test_any_mixture_of_lines_gives_a_printable_report(lines):
    assert report(read(b"\n".join(lines))).replace("\n", "").isprintable()


def test_the_command_reads_files_and_standard_input(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(REAL["partition"])))
    assert cli.main(["explain"]) == 0
    assert capsys.readouterr().out.startswith(TABLE["partition"].title)
    paths = [str(FOLDER / "real" / f"{name}.log") for name in ("healthy.bars", "disk-full")]
    assert cli.main(["explain", *paths]) == 0
    assert re.search(
        "(?s)bars.log <==\n.*Harmless.*full.log <==\nThe disk", capsys.readouterr().out
    )


def test_an_empty_log_is_not_called_healthy():
    text = report(read(b"\n"))
    assert text.startswith("The log is empty")
    assert TABLE["no-log"].anchor in text


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("no.out", "There is no file"),
        ("src", "is a folder"),
        ("src/tfhpc/data/fashion-sample.npz", "not a text"),
    ],
)
def test_what_is_not_a_log_gets_one_message(name, says, capsys):
    assert cli.main(["explain", str(lesson.ROOT / name)]) == 1
    assert says in capsys.readouterr().err


def test_a_failure_is_found_after_any_number_of_errors_that_the_job_outlived(monkeypatch):
    monkeypatch.setattr(reading, "PIECE_BYTES", 1500)
    noise = "".join(
        f"ERROR: skipped {number:x}\ncat: a: No such file or directory\nEpoch {number}\n"
        for number in range(1500)
    )
    assert read(noise.encode()).first is None
    assert read(noise.encode() + REAL["unknown.key"]).first.text == "KeyError: 'learning_rate'"
