"""Filling in templates. Every template of ours is written in Jinja's syntax."""

import json
import shlex
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2

# Jinja's own mark for a comment would match bash's ${#array[@]}.
_JINJA = jinja2.Environment(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
    lstrip_blocks=True,
    comment_start_string="{##",
    comment_end_string="##}",
)
_JINJA.filters["shell"] = lambda value: shlex.quote(str(value))
_JINJA.filters["json"] = json.dumps
_JINJA.filters["percent"] = "{:.0%}".format


def render(template: str | Path, **values: Any) -> str:
    """Fill in a template, given as its text or as a file.

    Nothing is escaped by itself, so pass a user's text through the filter `shell`, `json` or `e`.
    """
    if isinstance(template, Path):
        template = template.read_text(encoding="utf-8")
    return _compiled(template).render(values)


@lru_cache(maxsize=256)
def _compiled(text: str) -> jinja2.Template:
    return _JINJA.from_string(text)
