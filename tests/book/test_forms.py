"""The questions' forms in real Chromium, read from a folder as a learner might."""

import contextlib
import json
import subprocess
import sys
from dataclasses import asdict
from itertools import product

import pytest

from question_cases import (
    QUESTIONS,
    TYPED,
    UNITS,
    asked,
    candidates,
    form_values,
    judged,
    right_answers,
    rows,
)
from site_fixtures import serious_faults
from tfhpc import lesson
from tfhpc.book.interactive import assets, forms
from tfhpc.checks import NotYet

EPISODES = lesson.pages("episodes")
KEY = "tfhpc-progress"


def visit(tab, site, page):
    tab.goto((site / "episodes" / f"{page.stem}.html").as_uri())
    tab.evaluate("document.querySelectorAll('details.further').forEach((d) => (d.open = true))")


def form_of(tab, name):
    return tab.locator(f"#ex-{name} form")


def open_form(tab, site, name):
    visit(tab, site, next(page for page in EPISODES if name in asked(page)))
    return form_of(tab, name)


def first_of(kind):
    names = [name for page in EPISODES for name in asked(page)]
    return next(name for name in names if any(p.kind == kind for p in QUESTIONS[name].parts))


def letters(part):
    return part.locator("li").evaluate_all("(steps) => steps.map((step) => step.dataset.letter)")


def said(form):
    return form.get_by_role("status", include_hidden=True).text_content()


def answer(form, question, values):
    """Fill in a form and check it, with keys alone."""
    for part, control, value in zip(
        question.parts, form.locator(".part").all(), values, strict=True
    ):
        if part.kind in ("number", "text"):
            control.get_by_role("textbox").press("Control+a")
            form.page.keyboard.type(value)
        elif part.kind == "choice":
            control.locator(f'[value="{value}"]').press("Space")
        else:
            for box in control.get_by_role("checkbox").all():
                wanted = (box.get_attribute("value") in value) == (part.kind == "several")
                if box.is_checked() != wanted:
                    box.press("Space")
        for place, letter in enumerate(value if part.kind == "order" else []):
            control.locator(f'[data-letter="{letter}"] [value=up]').focus()
            for _ in range(letters(control).index(letter) - place):
                form.page.keyboard.press("Enter")  # so the button must keep the focus
    form.get_by_role("button", name="Check", exact=True).press("Enter")
    return said(form)


def solve(form, name):
    assert answer(form, QUESTIONS[name], right_answers(name)).startswith("Correct."), name


def count_beside(tab, name):
    page = next(page for page in EPISODES if name in asked(page))
    count = tab.locator(".bd-docs-nav .progress-count").nth(EPISODES.index(page))
    return int(
        count.get_attribute("aria-label").removesuffix(f" of {len(asked(page))} questions solved")
    )


def cases(page):
    """Yield (name, values): the listed answers, and each candidate beside right answers."""
    for name, given, _ in rows(page):
        with contextlib.suppress(NotYet):  # a shape or a spelling that no form can give
            values = form_values(QUESTIONS[name], given)
            if all(isinstance(v, str) or len(set(v)) == len(v) for v in values):
                yield name, values
    for name in asked(page):
        question, right = QUESTIONS[name], right_answers(name)
        if question.rules:
            yield from ((name, list(v)) for v in product(*map(candidates, question.parts)))
        for index, part in enumerate(question.parts):
            yield from ((name, [*right[:index], c, *right[index + 1 :]]) for c in candidates(part))


def test_both_judges_say_the_same(tab):
    for script in ("arithmetic.js", "judge.js"):
        tab.add_script_tag(path=assets.STATIC / script)
    tried = [case for page in EPISODES for case in cases(page)]
    data = json.dumps([{name: asdict(question) for name, question in QUESTIONS.items()}, tried])
    verdicts = tab.evaluate(
        """(data) => {
            const [questions, tried] = JSON.parse(data);
            return JSON.stringify(tried.map(([name, v]) => judgeQuestion(questions[name], v)));
        }""",
        data,
    )
    for (name, values), verdict in zip(tried, json.loads(verdicts), strict=True):
        joint = ".\n" if verdict["state"] == "Correct" else ": "
        in_page = (verdict["state"] + joint + verdict["says"]).strip()
        assert in_page == judged(QUESTIONS[name], values), (name, values)
    read = tab.evaluate(
        "([all, units]) => all.map((t) => typedNumber(t, units))", [[*TYPED], UNITS]
    )
    assert [None if isinstance(value, str) else value for value in read] == [*TYPED.values()]


@pytest.mark.full
@pytest.mark.parametrize("page", EPISODES, ids=lambda page: page.stem)
def test_every_form_is_solved_by_keyboard_on_a_phone(tab, site, page):
    tab.set_viewport_size({"width": 360, "height": 740})
    visit(tab, site, page)
    assert tab.locator("form.question:visible").count() == len(asked(page)) >= 1
    for name in asked(page):
        form = form_of(tab, name)
        solve(form, name)
        assert form.evaluate("(form) => form.scrollWidth <= form.clientWidth"), name
        assert not tab.locator(f"#ex-{name} [data-in-form]:visible").count()
    assert count_beside(tab, name) == len(asked(page))


@pytest.mark.parametrize(
    "kind",
    ["order", "number"]
    + [pytest.param(kind, marks=pytest.mark.full) for kind in ("choice", "several", "text")],
)
def test_each_kind_is_answered_by_keyboard_and_restored(tab, site, kind):
    name = first_of(kind)
    question, right = QUESTIONS[name], right_answers(name)
    form = open_form(tab, site, name)
    index = [part.kind for part in question.parts].index(kind)
    tries = ([*right[:index], c, *right[index + 1 :]] for c in candidates(question.parts[index]))
    wrong = [values for values in tries if judged(question, values).startswith("Not yet")][-1]

    assert answer(form, question, wrong) == judged(question, wrong)
    form = open_form(tab, site, name)
    assert (said(form), count_beside(tab, name)) == (judged(question, wrong), 0)
    solve(form, name)
    form = open_form(tab, site, name)
    assert said(form).startswith("Correct.") and count_beside(tab, name) == 1


@pytest.mark.full
@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("name", ["input-range", "your-project", "order"])
def test_axe_finds_no_fault(tab, site, name, theme):
    name = name if name in QUESTIONS else first_of(name)
    tab.emulate_media(color_scheme=theme)
    solve(open_form(tab, site, name), name)
    for other in tab.locator("form.question [type=submit]").all():
        other.press("Enter")
    assert not serious_faults(tab)


def test_tab_and_arrow_keys_reach_a_verdict_which_an_edit_withdraws(tab, site):
    form = open_form(tab, site, "killed-job")
    form.get_by_role("radio", name="Ask for a GPU with more memory").focus()
    for key in ("ArrowDown", "Tab", "Enter"):
        tab.keyboard.press(key)
    assert said(form) == judged(QUESTIONS["killed-job"], ["b"])
    for key in ("Shift+Tab", "ArrowDown"):
        tab.keyboard.press(key)
    assert said(form) == ""
    tab.keyboard.press("Enter")
    assert said(form) == "Correct."
    answer(form, QUESTIONS["killed-job"], ["a"])
    assert count_beside(tab, "killed-job") == 1


def test_a_verdict_comes_into_view_from_the_windows_edge(tab, site):
    form = open_form(tab, site, "killed-job")
    form.get_by_role("radio", name="Ask for a GPU with more memory").check()
    button = form.locator("[type=submit]")
    button.evaluate("button => button.scrollIntoView({block: 'end', behavior: 'instant'})")
    button.dispatch_event("click")
    verdict = form.locator(".verdict").bounding_box()
    assert verdict["height"] and verdict["y"] + verdict["height"] <= tab.viewport_size["height"]


def test_moves_are_announced_and_progress_is_cleared(tab, site):
    name = first_of("order")
    form, written = open_form(tab, site, name), QUESTIONS[name].parts[0].options
    form.get_by_role("button", name="Move up b.").press("Space")
    assert (
        form.locator("[aria-live]").text_content() == f"Step b is now number 1 of {len(written)}."
    )
    tab.keyboard.press("Space")
    assert "already number 1" in form.locator("[aria-live]").text_content()
    solve(form, name)

    clear = tab.get_by_role("button", name="Clear my answers")
    clear.press("Enter")  # Playwright declines the confirmation
    assert count_beside(tab, name) == 1
    tab.once("dialog", lambda dialog: dialog.accept())
    clear.press("Enter")
    assert (count_beside(tab, name), said(form), letters(form)) == (0, "", written)
    assert said(open_form(tab, site, name)) == ""


@pytest.mark.full
def test_two_tabs_keep_each_others_answers_and_other_pages_count_them(tab, site):
    other = tab.context.new_page()
    opened = {"killed-job": open_form(tab, site, "killed-job")}
    opened["patience"] = open_form(other, site, "patience")
    for name, form in opened.items():
        solve(form, name)
    other.goto((site / "instructors/handout.html").as_uri())
    assert [count_beside(other, name) for name in opened] == [1, 1]
    assert not other.locator("form.question").count()


def test_a_record_of_format_1_is_restored_unless_it_is_damaged(tab, site):
    def record(attempt):
        return json.dumps({"format": 1, "attempts": {"killed-job": attempt}})

    good = record({"solved": True, "parts": [{"values": ["c"], "steps": []}]})
    form = open_form(tab, site, "killed-job")
    for stored in (good, good[:40], "null", record({"solved": True, "parts": [None]})):
        tab.evaluate("([key, text]) => localStorage.setItem(key, text)", [KEY, stored])
        form = open_form(tab, site, "killed-job")
        assert said(form) == ("Correct." if stored == good else "")
        solve(form, "killed-job")
        assert json.loads(tab.evaluate(f"localStorage['{KEY}']")) == json.loads(good)


@pytest.mark.parametrize(
    "obstacle",
    [
        f"""localStorage['{KEY}'] = '{{"format": 2}}'""",
        *(
            f"""const real = Storage.prototype.{call};
            Storage.prototype.{call} = function (key, value) {{
                if (key === "{KEY}") throw new DOMException("refused");
                return real.call(this, key, value);
            }}"""
            for call in ("getItem", "setItem")
        ),
    ],
    ids=["newer", "unreadable", "full"],
)
def test_forms_work_where_nothing_can_be_saved(tab, site, obstacle):
    tab.add_init_script(obstacle)
    solve(open_form(tab, site, "killed-job"), "killed-job")
    assert count_beside(tab, "killed-job") == 1
    assert "not saving" in tab.locator(".progress-summary").text_content()
    assert tab.evaluate(f"localStorage['{KEY}']") in (None, '{"format": 2}')


def test_paper_and_a_browser_without_javascript_keep_the_list_and_starter(browser, tab, site):
    def in_view(page):
        text = page.locator("#ex-killed-job").inner_text()
        form = form_of(page, "killed-job")
        return form.is_visible(), text.count("Raise --mem"), 'check("killed-job"' in text

    open_form(tab, site, "killed-job")
    assert in_view(tab) == (True, 1, False)
    tab.emulate_media(media="print")
    assert in_view(tab) == (False, 1, True)
    with browser.new_context(java_script_enabled=False) as context:
        plain = context.new_page()
        plain.goto(tab.url)
        assert in_view(plain) == (False, 1, True)


@pytest.mark.full
def test_an_instructors_own_question_gets_a_form_and_its_text_stays_text(tab, tmp_path):
    says = """</form><img src="x"> & 'this'."""
    files = {
        "conf.py": f"extensions = ['myst_parser', 'sphinx_exercise', '{forms.__name__}']",
        "index.md": "# Ours\n```{toctree}\nepisodes/16-ours\n```",
        "episodes/16-ours.md": "# Ours\n```{exercise} Pick\n:label: ex-ours\n"
        "- **a.** `<b>`\n- **b.** Two\n```",
        f"{forms.OWN_QUESTIONS}/16-ours.toml": f"[ours]\nright = 'b'\nwrong.a = '''{says}'''",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    subprocess.run([sys.executable, "-m", "sphinx", "-qW", tmp_path, tmp_path / "out"], check=True)
    tab.goto((tmp_path / "out/episodes/16-ours.html").as_uri())
    tab.get_by_role("radio", name="a. <b>").press("Space")
    tab.keyboard.press("Enter")
    assert said(form_of(tab, "ours")) == f"Not yet: {says}"
