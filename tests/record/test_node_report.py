"""The report that a centre sends back."""

import zipfile

from tfhpc.record import node_report

JUNIT = """<testsuites><testsuite>
<testcase classname="a" name="good"/>
<testcase classname="a" name="bad"><failure message="wrong sum&#10;more"/></testcase>
<testcase classname="a" name="two"><skipped message="this needs two GPUs"/></testcase>
</testsuite></testsuites>"""


def test_it_hides_no_failure_and_names_no_folder(tmp_path):
    (tmp_path / "junit.xml").write_text(JUNIT)
    command = "python -c 'import os; print(os.getcwd()); raise SystemExit(3)'"
    text, succeeded = node_report.transcribe(command, tmp_path)
    assert not succeeded and not node_report.transcribe("no-such-program", tmp_path)[1]
    summary = node_report.summary(tmp_path / "junit.xml", {command: succeeded}, has_gpu=False)
    assert "no real GPU was used" in summary.splitlines()[0]
    assert summary.splitlines()[3:] == [
        "FAILED: a bad: wrong sum",
        "skipped: a two: this needs two GPUs",
        "passed: 1 notebook cells and tests",
        f"FAILED: {command}",
    ]

    node_report.pack(tmp_path / "report.zip", {"one.txt": text}, [tmp_path.resolve()])
    with zipfile.ZipFile(tmp_path / "report.zip") as archive:
        packed = archive.read("one.txt").decode()
    assert packed == f"$ {command}\n/home/you/workbook\n[It ended with status 3.]\n"
