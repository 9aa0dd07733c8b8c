"""tools/job-script.md in Chromium, against Python's scripts, the linter and a real Slurm."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from centre_fixtures import imitating
from site_fixtures import SITE, serious_faults
from slurm_fixtures import finish, submit
from tfhpc import lesson, sites
from tfhpc.book.blocks import job_script_form
from tfhpc.lint import lint
from tfhpc.workbook.job_script import Choice, offer, script

pytestmark = pytest.mark.tensorflow
PROGRAM = ["train.py", "--out", "runs/a b"]
# Fills in the form as typing would, once for each set of values, and reads the script.
SCRIPTS = """(cases) => cases.map(({cluster, resumes, ...typed}) => {
    const part = (name) => document.getElementById(`job-${name}`);
    part("cluster").selectedIndex = [...part("cluster")].findIndex((one) => one.text === cluster);
    part("resumes").checked = resumes;
    for (const [name, value] of Object.entries(typed)) part(name).value = value;
    part("cluster").dispatchEvent(new Event("input", {bubbles: true}));
    return part("text").textContent;
})"""


@pytest.fixture
def page(site, tab):
    tab.goto((site / "tools/job-script.html").as_uri())
    return tab


def every_script(page, profile, amount):
    """What the page writes for each shape of job, with the least, usual or most of everything."""
    cluster, choices = offer(profile), []
    for key, shape in cluster["shapes"].items():
        for resumes in (False, True) if "plain" in shape else ():
            memory = shape["memory"][amount] if shape["memory"] else 8
            minutes = max(shape["minutes"][amount], shape["minutes"]["resuming"] * resumes)
            size = map(int, key.split("x"))
            choices.append(Choice(*size, resumes, shape["cores"][amount], memory, minutes))
    same = {"cluster": cluster["title"], "account": "class", "program": shlex.join(PROGRAM)}
    cases = [
        vars(one) | same | {"hours": one.minutes // 60, "minutes": one.minutes % 60}
        for one in choices
    ]
    return dict(zip(choices, page.evaluate(SCRIPTS, cases), strict=True))


def enter(page, **values):
    for name, value in values.items():
        control = page.locator(f"#job-{name}")
        is_list = name in ("cluster", "gpus", "nodes")
        control.select_option(label=value) if is_list else control.fill(value)
    return page.locator("#job-text").text_content()


@pytest.mark.parametrize(
    "amount", ["usual", *(pytest.param(end, marks=pytest.mark.full) for end in ("least", "most"))]
)
def test_every_script_is_pythons_and_passes_the_linter(page, amount):
    for name in sites.shipped():
        profile = sites.load(name, account="class")
        scripts = every_script(page, sites.load(name), amount)
        assert len(scripts) >= 2, name
        for choice, text in scripts.items():
            assert text == script(profile, choice, PROGRAM), (name, choice)
            errors = [one.rule for one in lint(text, profile) if one.level == "error"]
            assert errors == (["untrusted-network"] if choice.nodes > 1 else []), text


def test_a_second_node_needs_a_trusted_network(page):
    enter(page, cluster="Any Slurm cluster", nodes="1")
    assert not page.locator("#job-network").is_visible()
    assert "TRUSTED" not in enter(page, nodes="2")
    assert "export SLURMFIT_TRUSTED_NETWORK=1" in page.locator("#job-network").inner_text()


@pytest.mark.slurm
@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[] if n == SITE.name else pytest.mark.full) for n in sites.shipped()],
)
def test_slurm_accepts_every_script_that_fits_the_practice_cluster(page, name, tmp_path):
    profile = sites.load(name, account="class")
    scripts = every_script(page, sites.load(name), "usual")
    with imitating(profile) as cluster:
        for choice, text in scripts.items():
            if choice.nodes <= 2 and choice.gpus <= (
                profile.job(choice.gpus, choice.nodes).gpus_per_node or 2
            ):
                (tmp_path / "my_job.sbatch").write_text(text)
                done = cluster.run("sbatch", "--test-only", "my_job.sbatch", cwd=tmp_path)
                assert done.returncode == 0, done.stderr + text


@pytest.mark.parametrize("nodes", [pytest.param("1", marks=pytest.mark.full), "2"])
def test_a_downloaded_script_runs_and_its_arguments_stay_text(page, cluster, tmp_path, nodes):
    words = [
        "a b",
        "$(touch made)",
        "`touch made`",
        "it's",
        "; touch made",
        "$&",
        "",
        "é",
        "#",
        "~",
    ]
    enter(
        page,
        cluster="Any Slurm cluster",
        nodes=nodes,
        program=f"python3 show.py {shlex.join(words)}",
    )
    page.get_by_label("Resume after the time limit").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").press("Enter")
    download.value.save_as(tmp_path / download.value.suggested_filename)

    # What the page says that the script needs.
    assert "slurm/slurmfit ." in page.locator("#job-result ul").inner_text()
    shutil.copytree(lesson.ROOT / "slurm/slurmfit", tmp_path / "slurmfit")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "show.py").write_text("import json, sys\nprint(json.dumps(sys.argv[1:]))\n")
    command = [
        sys.executable,
        "-m",
        "tfhpc",
        *page.locator("#job-submit").inner_text().split()[1:5],
    ]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
    job = finish(cluster, tmp_path, submit(cluster, tmp_path, "my_job.sbatch", "more"))
    assert job.returncode == 0, job.log
    assert job.log.count(json.dumps([*words, "more"])) == int(nodes)
    assert not (tmp_path / "made").exists()


def test_what_is_impossible_gets_a_message_and_no_script(page):
    usual = {"gpus": "1", "nodes": "1", "hours": "1", "minutes": "0", "cores": "", "memory": ""}
    usual |= {"cluster": SITE.title, "account": "", "program": "train.py", "resumes": False}
    for field, typed, says in [
        ("gpus", {"gpus": "8"}, "at most"),
        ("nodes", {"gpus": "0", "nodes": "2"}, "one node"),
        ("hours", {"hours": "721"}, "at most 720 hours"),
        ("hours", {"hours": ""}, "at least 1 minute"),
        ("hours", {"hours": "0", "minutes": "2", "resumes": True}, "at least 5 minutes to resume"),
        ("hours", {"hours": "1:30"}, "whole hours"),
        ("minutes", {"minutes": "-5"}, "whole number"),
        ("cores", {"cores": "0"}, "from 1 to"),
        ("memory", {"memory": "16000"}, "from 1 to"),
        ("account", {"account": "lab\u2028touch made"}, "one word"),
        ("account", {"account": "lab --qos=high"}, "one word"),
        ("program", {"program": "train.py 'open"}, "not closed"),
        ("program", {"program": "train.py \N{EM DASH}epochs 2"}, "plain ones"),
        ("program", {"program": "train.py\x1b"}, "invisible"),
        ("program", {"program": "train.ipynb"}, "Python file"),
        ("program", {"program": "train.py " + "x" * 2000}, "2000 characters"),
    ]:
        assert page.evaluate(SCRIPTS, [usual | typed]) == [""], typed
        assert says in page.locator(f"#job-{field}-fault").inner_text()
        assert page.locator("#job [aria-invalid=true]").get_attribute("id") == f"job-{field}"
        assert not page.get_by_role("button", name="Download").is_visible()


def test_limits_and_modules_are_those_of_the_kind_of_job(page):
    job = {"nodes": "1", "hours": "1", "minutes": "0", "cores": "", "memory": ""}
    job |= {"account": "lab", "program": "train.py", "resumes": False}
    anvil = [job | {"cluster": "Anvil (Purdue)", "gpus": gpus} for gpus in ("0", "1")]
    on_cpu, on_gpu = page.evaluate(SCRIPTS, anvil)
    assert "module load conda" in on_cpu and "modtree/gpu" not in on_cpu
    assert "modtree/gpu" in on_gpu
    for cluster, typed, field, says in [
        ("Della (Princeton)", {"gpus": "0", "cores": "200"}, "cores", "from 1 to 192"),
        ("Della (Princeton)", {"gpus": "1", "cores": "200"}, "cores", "from 1 to 48"),
        ("Roihu (CSC)", {"gpus": "4", "nodes": "2"}, "gpus", "at most 2: such a job"),
    ]:
        assert page.evaluate(SCRIPTS, [job | typed | {"cluster": cluster}]) == [""]
        assert says in page.locator(f"#job-{field}-fault").inner_text()


def test_a_line_break_never_reaches_the_script(page):
    # A one-line field drops line breaks by itself, so this goes past the form.
    write = """(field) => jobChoices.write(
        JSON.parse(document.getElementById("job-offers").text).clusters[0],
        {gpus: "1", nodes: "1", hours: "1", minutes: "", cores: "", memory: "", account: "",
         program: "a.py", [field]: "a.py\\ntouch made"}, false)"""
    for field in ("account", "program", "hours", "minutes", "cores", "memory"):
        written = page.evaluate(write, field)
        assert written["faults"][field] and "script" not in written


def test_the_sites_own_cluster_comes_first_and_its_script_can_be_copied(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    assert page.locator("#job-cluster option:checked").inner_text() == SITE.title
    enter(page, hours="", minutes=" 90 ", memory="16 GB", program='python -u a.py "b \\" c" d\\ e')
    page.get_by_role("button", name="Copy", exact=True).press("Enter")
    page.get_by_text("Copied.").wait_for()
    expected = script(SITE, Choice(1, 1, False, 4, 16, 90), ["a.py", 'b " c', "d e"])
    assert page.evaluate("navigator.clipboard.readText()") == expected


def test_a_builders_own_profile_is_offered_with_its_rules(site, tab, tmp_path):
    (path := tmp_path / "ours.toml").write_text(
        'format = 2\ntitle = "Ours </script><b>"\nneeds_account = true\n'
        '[gpu]\naccount_suffix = "-gpu"\ncpus_per_gpu = 6\nallows_mem = false\nmax_nodes = 1\n'
        '[cpu]\naccount_suffix = "-cpu"\n'
    )
    element = job_script_form.render(sites.load(path)).splitlines()[1]
    html = (site / "tools/job-script.html").read_text()
    html = re.sub(r'<script[^>]*id="job-offers".*?</script>', lambda _: element, html)
    for name in ("_static", "searchindex.js"):
        (tmp_path / name).symlink_to(site / name)
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/job-script.html").write_text(html)
    tab.goto((tmp_path / "tools/job-script.html").as_uri())

    assert tab.locator("#job-cluster option:checked").inner_text() == "Ours </script><b>"
    assert "needs an account" in tab.locator("#job-account-fault").inner_text()
    text = enter(tab, account="lab-cpu", gpus="2")
    assert "--account=lab-gpu\n" in text and "--cpus-per-task=12\n" in text and "--mem=" not in text
    assert tab.locator("#job-cores").is_disabled() and tab.locator("#job-memory").is_disabled()
    assert not enter(tab, nodes="2")


@pytest.mark.parametrize("theme", [pytest.param("light", marks=pytest.mark.full), "dark"])
def test_the_form_is_accessible_on_a_phone(site, tab, theme):
    tab.emulate_media(color_scheme=theme)
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto((site / "tools/job-script.html").as_uri())
    for values in ({"nodes": "2"}, {"hours": "soon"}):
        enter(tab, **values)
        assert not serious_faults(tab)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
