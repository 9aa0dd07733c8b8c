"""tools/explain.md in Chromium, against the command on the same logs."""

import base64
import gzip
import random
import re

import pytest

from failure_logs import LOGS, REAL, read
from planted_secrets import planted_logs
from site_fixtures import serious_faults
from tfhpc.explain import request
from tfhpc.explain.cases import Case
from tfhpc.explain.javascript import translate
from tfhpc.explain.report import report
from tfhpc.explain.table import SHAPES, entries, regex, sign, signs

pytestmark = pytest.mark.tensorflow
# The text of each answer as it first shows, less the links that the command words otherwise.
ANSWERS = """async (logs) => {
    const answers = [];
    for (const log of logs) {
        const bytes = await fetch(`data:;base64,${log}`);
        const parts = reportOnLog(await scanLog(await bytes.text()));
        const shown = parts.filter((part) => !part.matches(".tool-more, details:not([open])"));
        shown.at(-1).querySelector(".tool-actions")?.remove();
        answers.push(shown.map((part) => part.textContent).join(""));
    }
    return answers;
}"""
MATCHES = """([rules, texts]) => rules.map((rule) => {
    const pattern = new RegExp(...rule);
    return texts.map((text) => pattern.exec(text)?.[0] ?? null);
})"""


@pytest.fixture
def page(site, tab):
    tab.goto((site / "tools/explain.html").as_uri())
    return tab


def paste(page, text):
    page.get_by_label("Paste a log").fill(text)
    page.get_by_role("button", name="Explain", exact=True).press("Enter")
    return page.locator("#explain-answer h2")


def choose(page, content, name="train-12.out"):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    page.get_by_label("Or choose a file").set_input_files(file)


def assert_same_answers(page, logs, monkeypatch):
    def words(text):
        text = re.sub(
            r"(?m)^(On the site|In your copy|Taught in|    (Modules in my shell|System)): .*",
            "",
            text,
        )
        return re.sub(r"[\s`*:]", "", text)

    monkeypatch.setattr(request, "_versions", lambda trail: {"Environment and versions": "..."})
    answers = page.evaluate(ANSWERS, [base64.b64encode(log).decode() for log in logs])
    for log, answer in zip(logs, answers, strict=True):
        assert words(answer) == words(report(read(log))), log[-2000:]


def assert_same_matches(tab, patterns, texts):
    theirs = tab.evaluate(MATCHES, [[list(translate(one)) for one in patterns], texts])
    for pattern, matches in zip(patterns, theirs, strict=True):
        ours = [match and match[0] for match in map(pattern.search, texts)]
        assert matches == ours, pattern.pattern


def every_pattern():
    rules = [text for one in entries() for text in (*one.patterns, *one.trails, *dict(one.details))]
    return [*map(regex, rules), *map(sign, signs()), *SHAPES.values()]


def test_every_log_gets_the_commands_answer(page, monkeypatch):
    others = [b"", b"\n", b"Training complete", b"Loading\nit could not use token=abcdefghij\n"]
    assert_same_answers(page, [*LOGS.values(), *others], monkeypatch)


def test_the_request_hides_what_the_command_s_does(page):
    drafts = """async (logs) => {
        const drafts = [];
        for (const log of logs) {
            drafts.push(reportOnLog(await scanLog(log)).at(-1).querySelector("pre").textContent);
        }
        return drafts;
    }"""
    planted = random.Random(0).sample(planted_logs(), 400)
    on_the_page = page.evaluate(drafts, [log.decode() for _, log in planted])
    for (secret, log), text in zip(planted, on_the_page, strict=True):
        assert secret not in text
        quoted = re.compile(r"(?m)^(?:Subject: |> |Raised from|Lines left out).*")
        assert quoted.findall(text) == quoted.findall(request.draft(Case(read(log))))


@pytest.mark.full
def test_so_do_logs_that_are_mixed_saved_otherwise_or_long(page, monkeypatch):
    chance, whole = random.Random(0), list(LOGS.values())
    lines = sorted({*b"\n".join(whole).split(b"\n")})
    logs = [b"\xef\xbb\xbf" + log.replace(b"\n", b"\r\n") for log in whole]
    logs += [entry.message.encode() for entry in entries()]
    logs += [b"\n".join(chance.sample(whole, 3)) for _ in range(400)]
    logs += [b"\n".join(chance.sample(lines, 12)) for _ in range(400)]
    logs += [log.replace(b" ", "\xa0".encode(), 3) for log in chance.sample(whole, 100)]
    logs += [REAL["unknown.key"].decode().replace("learner", "élève 学生").encode("utf-16")]
    noise = "".join(
        f"ERROR: skipped {n:x}\ncat: a: No such file\nEpoch {n}\n" for n in range(12_000)
    )
    fillers = [noise.encode(), REAL["healthy.bars"] * 100, b"x" * 900_000, b"\0" * 900_000]
    logs += [filler + REAL[end] for filler in fillers for end in ("time-limit", "unknown.key")]
    assert_same_answers(page, logs, monkeypatch)


def test_every_pattern_compiles_and_means_the_same_where_the_dialects_differ(tab):
    assert_same_matches(
        tab, every_pattern(), ["élève.ÉchecError:\xa0٣", "a\u2028ERROR: b\rEpoch 1\n"]
    )
    rules = [r"^b", r"a$", r"a.b", r"\s", r"[\s]", r"\S+", r"\w+", r"\W", r"\d", r"\bb", r"[].]"]
    rules += [r"(?P<x>a)(?P=x)", r"(?i)B", r"[$^]\.", r"\\b"]
    texts = ["a\nb", "a\rb", "a\u2028b", "a\n", "a\xa0b", "\x1c", "éb", "٣", "]", "aa", "^.", "\\b"]
    patterns = [re.compile(rule, flags) for rule in rules for flags in (0, re.M | re.A)]
    assert_same_matches(tab, patterns, texts)


@pytest.mark.full
def test_every_pattern_finds_the_same_text(tab):
    texts = [entry.message for entry in entries()] + [log.decode()[-600:] for log in LOGS.values()]
    assert_same_matches(tab, every_pattern(), texts)


def test_a_pasted_log_leads_to_its_entry(page):
    heading = paste(page, REAL["time-limit"].decode())
    assert heading.inner_text() == "The job ran out of time"
    assert heading.evaluate("heading => heading === document.activeElement")
    page.get_by_role("link", name="Read about this in Troubleshooting").press("Enter")
    assert page.locator(":target h3").inner_text().startswith("The job ran out of time")


def test_a_log_stays_text_and_stays_in_the_page(page):
    stored = """async () => [{...localStorage}, {...sessionStorage}, document.cookie, location.href,
        history.state, await indexedDB.databases()]"""
    markup = '<img src="x.png" onerror="document.title = 1"></pre><b>`bold`</b> $& {trouble}'
    page.wait_for_load_state("networkidle")
    before, requests = page.evaluate(stored), []
    page.context.on("request", lambda sent: requests.append(sent.url))

    assert "does not know" in paste(page, f"RuntimeError: {markup}").inner_text()
    assert page.locator("#explain-answer > pre").inner_text() == f"RuntimeError: {markup}"
    assert "> RuntimeError: <" in page.locator("#explain-answer details pre").inner_text()
    assert not page.locator("#explain-answer :is(img, b)").count()
    choose(
        page, b"FileNotFoundError: [Errno 2] No such file or directory: '<img/src=x.png>'", markup
    )
    page.get_by_text(f"The answer for {markup}:").wait_for()
    assert page.locator("#explain-answer code", has_text="<img/src=x.png>").count()
    assert not page.locator(".tool :is(img, b)").count()

    assert page.evaluate(stored) == before
    assert not [url for url in requests if not url.endswith(".woff2")]  # the theme's own icons
    page.get_by_role("link", name="Read about this").click()
    page.go_back()
    page.reload()
    assert page.get_by_label("Paste a log").input_value() == ""


def test_what_cannot_be_read_gets_a_message_and_no_stale_answer(page, tmp_path):
    paste(page, REAL["disk-full"].decode()).wait_for()
    (tmp_path / "long.out").write_bytes(b"x" * 20_000_001)
    page.get_by_label("Or choose a file").set_input_files(tmp_path / "long.out")
    page.get_by_text("This page reads at most 20 MB").wait_for()
    assert not page.locator("#explain-answer *").count()
    choose(page, gzip.compress(REAL["healthy.bars"]))
    page.get_by_text("This is not a text log").wait_for()
    paste(page, " \n")
    page.get_by_text("Paste a log into the box first").wait_for()


def test_a_long_paste_is_read_between_other_work_and_can_be_stopped(page):
    paste_long = """async (log) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", log);
        const paste = new ClipboardEvent("paste", {clipboardData, cancelable: true});
        const read = LogReader.prototype.read;
        await new Promise((begun) => {
            LogReader.prototype.read = function (...line) { begun(); read.apply(this, line); };
            document.getElementById("explain-text").dispatchEvent(paste);
        });
        await new Promise((later) => setTimeout(later));
        const status = document.getElementById("explain-status").textContent;
        document.getElementById("explain").reset();
        return [paste.defaultPrevented, status];
    }"""
    kept_out, status = page.evaluate(paste_long, REAL["unknown.key"].decode() * 5000)
    assert (kept_out, status) == (True, "Reading the long text that you pasted…")
    assert paste(page, REAL["time-limit"].decode()).inner_text() == "The job ran out of time"


@pytest.mark.parametrize("theme", [pytest.param("light", marks=pytest.mark.full), "dark"])
def test_an_answer_is_accessible_on_a_phone(site, tab, theme):
    tab.emulate_media(color_scheme=theme)
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto((site / "tools/explain.html").as_uri())
    choose(tab, REAL["healthy.bars"] + REAL["unknown.key"] + REAL["time-limit"])
    tab.get_by_role("button", name="Copy the request").wait_for()
    assert not serious_faults(tab)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(("name", "command"), [("explain", "explain"), ("job-script", "new")])
def test_without_javascript_a_tool_says_what_to_type(site, browser, name, command):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((site / f"tools/{name}.html").as_uri())
        assert not page.locator("article form").is_visible()
        assert f"tfhpc {command} " in page.locator("article").inner_text()
    assert "_static/tools/" not in (site / "index.html").read_text()
