"""The Open OnDemand app: rendered by Ruby, run by Slurm, opened in Chromium through Apache."""

import datetime
import getpass
import json
import re
import shlex
import subprocess
import time
from dataclasses import replace
from urllib.parse import urlsplit

import psutil
import pytest
import requests
import yaml

import other_user
import portal
from portal import apache
from programs import program
from slurm_fixtures import finish, submit, wait_until
from tfhpc import lesson
from tfhpc.cli import main
from tfhpc.lesson import workshop_file
from tfhpc.lesson.schedule import timetable
from tfhpc.workbook import copy as copies
from tfhpc.workshop import page as class_page
from tfhpc.workshop.view import View
from workshop_fixtures import write_workshop

AWKWARD = """it's "$(touch gone)" `touch gone`; <%= 1 %> \\ é"""
SOCKET_OPENS = """address => new Promise(answer => {
    const socket = new WebSocket(address);
    socket.onopen = () => answer(true);
    socket.onerror = () => answer(false);
})"""


@pytest.fixture
def make_app(tmp_path):
    program("ruby")

    def make(profile="", workshop=None):
        site = tmp_path / "site.toml"
        site.write_text(f'format = 1\nondemand_cluster = "practice"\n{profile}')
        options = ["--site", str(site), *(["--workshop", workshop] if workshop else [])]
        assert main(["ondemand", str(tmp_path / "app"), *options]) == 0
        return tmp_path / "app"

    return make


@pytest.fixture
def launch(make_app, cluster, tmp_path):
    session, home, jobs = tmp_path / "session", tmp_path / "home", []
    home.mkdir()

    def run(profile="", workshop=None, **typed):
        app = make_app(profile, workshop)
        values = portal.form_values(app, **typed)
        script = portal.stage(app, values, session, home)
        jobs.append(submit(cluster, session, *portal.sbatch_options(app, values), str(script)))
        return app, session, home, jobs[-1]

    yield run
    cluster.run("scancel", *jobs)


def wait_for_connection(session, job_id):
    log = session / f"slurm-{job_id}.out"

    def started():
        assert not log.exists() or "did not start" not in log.read_text(), log.read_text()
        return (session / "connection.yml").exists()

    wait_until(started, "JupyterLab")
    return yaml.safe_load((session / "connection.yml").read_text()), log


def log_in(lab_address, password, headers):
    """The status of the Connect button's request, sent with these headers."""
    with requests.Session() as client:
        client.trust_env = False
        form = {"data": {"password": password, "_xsrf": "ab"}, "cookies": {"_xsrf": "ab"}}
        reply = client.post(lab_address + "login", headers=headers, allow_redirects=False, **form)
    return reply.status_code


def test_form_asks_slurm_for_what_the_profile_says(make_app):
    app = make_app(
        'cpu_partition = "cpu"\ngpu_partition = "gpu"\ngpu_type = "l40s"\nallows_mem = false\n'
        f"reservation = 'class'\nmax_minutes = 90\nqos = '''{AWKWARD}'''"
    )
    default = portal.sbatch_options(app, portal.form_values(app))
    assert {"--partition=cpu", "--cpus-per-task=2", "class", f"--qos={AWKWARD}"} <= set(default)
    assert not [option for option in default if option.startswith(("--gres", "--mem", "--acc"))]

    typed = {"gpu": 1, "hours": 3, "cores": "4; id", "reservation": " ", "account": AWKWARD}
    chosen = portal.sbatch_options(app, portal.form_values(app, **typed))
    expected = {"--partition=gpu", "--gres=gpu:l40s:1", "--cpus-per-task=4", "--time=0:5400"}
    assert expected | {AWKWARD} <= set(chosen)
    assert "--reservation" not in chosen


def test_session_can_last_as_long_as_the_class(make_app):
    app = make_app("")
    hours = yaml.safe_load((app / "form.yml").read_text())["attributes"]["hours"]

    def longest_day(track):
        days = timetable(replace(workshop_file.load(track), start=0))
        return max(day[-1].end for day in days) / 60

    assert hours["value"] >= longest_day("half-day")
    assert hours["max"] >= longest_day("two-day")
    assert hours["max"] >= 9 >= longest_day("one-day")


def test_form_text_stays_text_in_the_shell(make_app, tmp_path):
    app = make_app("setup = ['echo \"<%= 1 %>\"']")
    fields = ("environment", "folder", "account", "reservation")
    values = portal.form_values(app, **dict.fromkeys(fields, AWKWARD))
    script = portal.render(app / "template/script.sh.erb", values)
    assert 'echo "<%= 1 %>"' in script
    show = "".join(f'printf "%s\\n" "${field}"\n' for field in fields)
    assignments = script.partition("set -eo")[0]
    shown = subprocess.check_output(["bash", "-c", assignments + show], cwd=tmp_path, text=True)
    assert shown.splitlines() == [AWKWARD] * 4
    assert not (tmp_path / "gone").exists()
    subprocess.run(
        [program("shellcheck"), "-e", "SC1001,SC1003", "-"], input=script, text=True, check=True
    )


def test_profile_without_a_cluster_id_is_refused(tmp_path, capsys):
    assert main(["ondemand", str(tmp_path), "--site", "generic"]) == 1
    assert "ondemand_cluster" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("address", "origin"),
    [
        ("", "''"),
        ("https://OnDemand.example.edu:443/pun/sys/dashboard/", "https://ondemand.example.edu"),
        (" ondemand.example.edu ", "https://ondemand.example.edu"),
        ("http://portal:8080/", "http://portal:8080"),
    ],
)
def test_the_profile_can_name_one_origin(make_app, address, origin):
    script = make_app(f"ondemand = '{address}'") / "template/script.sh.erb"
    assert script.read_text().endswith(f"allow_origin={origin}\n")


@pytest.mark.parametrize("address", ["*", "https://*.example.edu", "a.edu b.edu"])
def test_the_profile_cannot_allow_several_origins(tmp_path, capsys, address):
    site = tmp_path / "site.toml"
    site.write_text(f"format = 1\nondemand_cluster = 'practice'\nondemand = '{address}'")
    assert main(["ondemand", str(tmp_path / "app"), "--site", str(site)]) == 1
    assert "not a web address" in capsys.readouterr().err
    assert not (tmp_path / "app").exists()


@pytest.mark.full
@pytest.mark.slurm
def test_behind_a_gateway_the_profile_supplies_the_origin(launch):
    apache.require_apache()
    _, session, _, job_id = launch("ondemand = 'https://portal.example.edu/'")
    connection, _ = wait_for_connection(session, job_id)
    statuses = {"https://portal.example.edu": 302, "https://portal.example.edu.org": 404}
    with apache.serve("", connection["port"]) as inner_name:
        lab_address = f"{inner_name}/node/127.0.0.1/{connection['port']}/"
        for origin, status in statuses.items():
            assert log_in(lab_address, connection["password"], {"Origin": origin}) == status


@pytest.mark.slurm
def test_wrong_environment_ends_the_job_with_a_clear_log(launch, cluster):
    _, session, _, job_id = launch(environment="/no/such place")
    job = finish(cluster, session, job_id)
    assert job.returncode == 1
    assert "not installed in /no/such place" in job.log
    assert not (session / "connection.yml").exists()


@pytest.mark.slurm
@pytest.mark.tensorflow
@pytest.mark.parametrize("preserve_host", ["Off", pytest.param("On", marks=pytest.mark.full)])
def test_student_works_through_the_portal_and_no_other_origin_can(launch, browser, preserve_host):
    apache.require_apache()
    app, session, home, job_id = launch(folder="~/my workbook")  # the profile names no portal
    connection, log = wait_for_connection(session, job_id)
    assert (session / "secret").stat().st_mode & 0o777 == 0o600
    card, port = portal.render(app / "view.html.erb", connection), connection["port"]

    with (
        apache.serve(card, port, preserve_host) as origin,
        apache.serve("<p>Another site", port) as other_origin,
        browser.new_context() as context,
    ):
        lab_address = f"{origin}/node/127.0.0.1/{port}/"
        stranger = requests.Session()
        stranger.trust_env = False
        assert stranger.get(lab_address + "api/contents").status_code == 403
        assert "/login" in stranger.get(lab_address + "tensorboard/").url
        without_xsrf = stranger.post(lab_address + "login", {"password": connection["password"]})
        assert without_xsrf.status_code == 403
        assert log_in(lab_address, connection["password"], {"Origin": origin}) == 302
        elsewhere = {"Origin": other_origin, "X-Forwarded-Host": urlsplit(other_origin).netloc}
        assert log_in(lab_address, connection["password"], elsewhere) == 404

        context.set_default_timeout(180_000)
        page = context.new_page()
        page.goto(lab_address)  # the login page leaves a cookie, which Connect must replace
        page.goto(f"{origin}/card.html")
        with context.expect_page() as opened:
            page.get_by_role("button", name="Connect").click()
        lab = opened.value
        lab.wait_for_load_state("domcontentloaded")
        assert "/login" not in lab.url, log.read_text()
        lab.locator(".jp-RenderedMarkdown h1", has_text=lesson.episodes()[0].title).wait_for()
        lab.locator(".lm-DockPanel-tabBar .lm-TabBar-addButton").click()
        open_tensorboard(lab)
        use_a_terminal(lab, home / "my workbook")
        run_a_cell(lab, home)
        another_user_is_refused(home)

        # Cookies take no notice of ports, so the other site's requests carry the student's login.
        kernel = context.request.get(lab_address + "api/kernels").json()[0]["id"]
        paths = [f"api/kernels/{kernel}/channels", "terminals/websocket/1"]
        sockets = [lab_address.replace("http", "ws", 1) + path for path in paths]
        assert [page.evaluate(SOCKET_OPENS, socket) for socket in sockets] == [True, True]
        page.goto(f"{other_origin}/card.html")
        assert [page.evaluate(SOCKET_OPENS, socket) for socket in sockets] == [False, False]
        assert f"Origin: {other_origin}" in log.read_text().rpartition("WebSocket Attempt")[2]
    assert connection["password"] not in log.read_text()


@pytest.mark.slurm
@pytest.mark.full
def test_a_class_lands_on_its_welcome_and_the_instructors_page_reloads(launch, browser, tmp_path):
    apache.require_apache()
    title = "GPUs at $2 and cores at $0.05"
    workshop = write_workshop(tmp_path, more=f'title = "{title}"\nclass_folder = "class"')
    (tmp_path / "home/.bashrc").write_text("PATH=/usr/bin:/bin  # as conda's lines would change it")
    app, session, home, job_id = launch(workshop=workshop)
    connection, _ = wait_for_connection(session, job_id)
    card = portal.render(app / "view.html.erb", connection)
    with apache.serve(card, connection["port"]) as origin, browser.new_context() as context:
        context.set_default_timeout(180_000)
        page = context.new_page()
        page.goto(f"{origin}/card.html")
        with context.expect_page() as opened:
            page.get_by_role("button", name="Connect").click()
        lab = opened.value
        lab.locator(".jp-RenderedMarkdown h1", has_text=title).wait_for()
        lab.locator(".lm-DockPanel-tabBar .lm-TabBar-addButton").click()
        use_a_terminal(lab, home / "workbook")
        assert not lab.locator("mjx-container").count()
        assert not lab.get_by_text("Jupyter news").count()

        def write_page(title):
            seen = View(title, time.time(), progress=None, queue=None)
            class_page.write(seen, home / "workbook/notebooks/class.html", seconds=1)

        write_page("Before")
        lab.locator(".jp-DirListing-itemText").get_by_text("class.html").click(button="right")
        with context.expect_page() as opened:
            lab.get_by_text("Open in New Browser Tab").click()
        opened.value.get_by_role("heading", name="Before").wait_for()
        write_page("After")
        opened.value.get_by_role("heading", name="After").wait_for(timeout=60_000)


@pytest.mark.slurm
def test_an_empty_reservation_in_the_form_is_not_kept_from_the_jobs(
    make_app, cluster, tmp_path, monkeypatch
):
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    monkeypatch.setattr(copies, "learner_notebooks", lambda *_: {})  # which take seconds to make
    top, today = tmp_path / "copy", datetime.date.today()

    def hold_class(dates):
        return write_workshop(tmp_path, more=f'reservation = "ours"\naccount = "lab"\n{dates}')

    app = make_app(workshop=hold_class("dates = [2099-01-01]"))

    def script_after(*options):
        assert main(["start", str(top), *options]) == 0
        script = (top / "slurm/train.sbatch").read_text()
        assert "--account=lab" in script
        return re.findall(r"#SBATCH --reservation=(\w+)", script)

    def script_after_launch(reservation):
        values = portal.form_values(app, reservation=reservation)
        script = portal.render(app / "template/script.sh.erb", values)
        options = re.search(r'tfhpc start "\$folder" (.*)\)', script)[1]
        options = options.replace("$account", values["account"])
        return script_after(*shlex.split(options.replace("$reservation", reservation)))

    assert script_after_launch("") == []  # a rehearsal
    hold_class(f"dates = [{today}]")
    assert script_after() == ["ours"]  # in a terminal, on the day
    booking = ["Nodes=gpu02", "StartTime=now", "Duration=5", f"Users={getpass.getuser()}"]
    made = cluster.run("scontrol", "create", "ReservationName=ours", "Flags=IGNORE_JOBS", *booking)
    assert made.returncode == 0, made.stderr
    try:
        assert script_after_launch("") == ["ours"]
        assert script_after_launch("mine") == script_after() == ["mine"]
        hold_class("")
        assert script_after_launch("") == ["ours"]
    finally:
        cluster.run("scontrol", "delete", "ReservationName=ours")
    assert script_after_launch("") == []  # It has ended, so Slurm would refuse every job.


def open_tensorboard(lab):
    with lab.context.expect_page() as opened:
        lab.locator(".jp-LauncherCard:visible", has_text="TensorBoard").click()
    opened.value.locator("tb-webapp").get_by_text("TensorBoard").first.wait_for()
    opened.value.close()


def another_user_is_refused(home):
    """Try the session's kernel, and the TensorBoard of its launcher."""
    runtime = home / ".local/share/jupyter/runtime"
    connection = json.loads(next(runtime.glob("kernel-*.json")).read_text())
    server = psutil.Process(json.loads(next(runtime.glob("jpserver-*.json")).read_text())["pid"])
    (board,) = [child for child in server.children() if "--logdir=runs" in child.cmdline()]
    (port,) = [one.laddr.port for one in board.net_connections() if one.status == "LISTEN"]
    addresses = [*other_user.kernel_addresses(connection), f"http://127.0.0.1:{port}/"]
    assert other_user.answers(addresses) == [*["kernel"] * 5, 404]
    with other_user.account() as stranger:
        assert other_user.answers(addresses, stranger) == [None] * 6


def use_a_terminal(lab, copy):
    lab.locator(".jp-LauncherCard:visible", has_text="Terminal").click()
    lab.wait_for_function("document.querySelector('.xterm-helper-textarea:focus')")
    lab.locator(".lm-TabBar-tabLabel", has_text="Terminal 1").first.wait_for()
    lab.keyboard.type("command -v tfhpc python >found && mv found from-the-terminal\n")
    wait_until((copy / "from-the-terminal").exists, "the terminal's command", 120)
    found = (copy / "from-the-terminal").read_text().splitlines()
    assert found == [f"{copy}/.venv/bin/tfhpc", f"{copy}/.venv/bin/python"]


def run_a_cell(lab, home):
    lab.locator(".jp-DirListing-itemText").get_by_text("02-keras.ipynb", exact=True).dblclick()
    heading = lab.locator(".jp-RenderedMarkdown h1", has_text=lesson.episodes()[1].title)
    heading.wait_for()
    shown = lab.locator(".jp-NotebookPanel", has=heading)
    lab.get_by_text("TensorFlow on HPC | Idle").wait_for()
    shown.locator(".jp-RenderedMarkdown .box-info", has_text="Objectives").wait_for()
    picture = shown.locator(".jp-RenderedMarkdown img").first.element_handle()
    lab.wait_for_function("picture => picture.naturalWidth", arg=picture)
    shown.locator(".jp-MarkdownCell .jp-InputPrompt").first.click()
    lab.keyboard.press("a")
    lab.keyboard.press("Enter")
    lab.keyboard.insert_text("import sys; print('running in', sys.prefix)")
    lab.keyboard.press("Control+Enter")
    lab.locator(".jp-OutputArea").get_by_text(f"in {home}/my workbook/.venv").wait_for()


def test_form_follows_the_kind_of_job(tmp_path):
    program("ruby")
    (tmp_path / "site.toml").write_text(
        'format = 2\nondemand_cluster = "a"\n[cpu]\nmin_cpus = 16\n'
        '[gpu]\naccount_suffix = "-gpu"\ncpus_per_gpu = 18\nmax_minutes = 60'
    )
    app = tmp_path / "app"
    assert main(["ondemand", str(app), "--site", str(tmp_path / "site.toml")]) == 0
    for typed, expected in [
        ({"account": "p-gpu", "cores": 2}, {"p", "--cpus-per-task=16"}),
        ({"account": "p", "gpu": 1}, {"p-gpu", "--cpus-per-task=18", "--time=0:3600"}),
    ]:
        assert expected <= set(portal.sbatch_options(app, portal.form_values(app, **typed)))
