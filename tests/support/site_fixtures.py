"""The built site, and real Chromium to read it in."""

import shutil
import sys
from pathlib import Path

import pytest

from programs import program
from tfhpc import sites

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
    from tfhpc.book.site import build

    folder = tmp_path_factory.mktemp("host") / "a prefix"
    build(SITE, folder)
    return folder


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
