"""The built site, and real Chromium to read it in."""

import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from filelock import FileLock

from programs import program
from tfhpc import sites
from tfhpc.paths import ROOT

AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
SITE = sites.load("sagehen")


@pytest.fixture(scope="module")
def browser():
    """Real Chromium, which can reach nothing but loopback."""
    from playwright.sync_api import sync_playwright

    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
    path = shutil.which("google-chrome") or program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=offline)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The site, built once for all of a run's workers. Tests must not change it."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    folder = shared / "host" / "a prefix"
    with FileLock(shared / "site.lock"):
        if not (folder / "index.html").exists():
            build_as_make_book_does(shared / "host", "--site", SITE.name, "--out", folder)
    return folder


def build_as_make_book_does(scratch, *options):
    """Run `tfhpc build` so that it can import only the packages of requirements/book.txt."""
    installed = {"tfhpc", *re.findall(r"(?m)^[\w-]+", (ROOT / "requirements/book.txt").read_text())}
    hidden = [
        module
        for module, packages in metadata.packages_distributions().items()
        if installed.isdisjoint(re.sub(r"[_.]", "-", name.lower()) for name in packages)
        and module not in sys.stdlib_module_names
    ]
    scratch.mkdir(exist_ok=True)
    hide = f"import sys\nsys.modules.update(dict.fromkeys({hidden!r}))\n"
    (scratch / "sitecustomize.py").write_text(hide)
    path = os.pathsep.join(filter(None, [str(scratch), os.getenv("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "tfhpc", "build", *options],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.fixture
def tab(browser):
    """A tab that fails its test on a console error, or on a request that fails or leaves."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("requestfailed", lambda r: "ABORTED" in r.failure or faults.append(r.url))
        yield page
    assert not faults


def serious_faults(tab):
    """What axe-core finds wrong with the page as it stands."""
    if not AXE.exists():
        pytest.skip("axe-core is not installed; make test installs it where npm is")
    tab.evaluate(AXE.read_text())
    found = tab.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
    return [(f["id"], node["html"][:120]) for f in serious for node in f["nodes"][:3]]
