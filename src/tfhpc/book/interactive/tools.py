"""Gives the pages of tools/ their scripts, which are in static/tools/. See docs/site-tools.md."""

import json
from pathlib import Path

from sphinx.application import Sphinx

from tfhpc.book.interactive import assets
from tfhpc.explain.javascript import rules

# With these a page can call scanLog(text).
_LOG_PARTS = ("rules", "text", "memory", "diagnosis", "reader", "scan")
LOG_SCRIPTS = [f"tools/log-{name}.js" for name in _LOG_PARTS]
_REPORT = ["tools/log-redaction.js", "tools/log-report.js"]
_SHARED = ["tools/tools.css", "tools/page.js"]
_ASSETS = {
    "tools/explain": [*_SHARED, *LOG_SCRIPTS, *_REPORT, "tools/explain.js"],
    "tools/job-script": [*_SHARED, "tools/job-choices.js", "tools/job-script.js"],
}


def write_rules(app: Sphinx) -> None:
    """As a script, because a page that is read from a folder cannot fetch JSON."""
    path = Path(app.outdir, "_static", LOG_SCRIPTS[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"const LOG_RULES = {json.dumps(rules())};\n", encoding="utf-8")


def add_assets(app: Sphinx, page: str, *_: object) -> None:
    assets.add(app, *_ASSETS.get(page, []))


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("tfhpc.book.interactive.assets")
    app.connect("builder-inited", write_rules)
    app.connect("html-page-context", add_assets)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
