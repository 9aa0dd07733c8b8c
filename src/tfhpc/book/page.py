"""Parsing the HTML of a built page, for the extensions that change it or read it."""

import re

from bs4 import BeautifulSoup, Tag

_COLOURED_BLOCK = re.compile(r"<pre>(.*?)</pre>", re.DOTALL)
_PLAIN_BLOCK = re.compile(r'<pre data-block="(?P<number>\d+)"(?P<rest>[^>]*)>.*?</pre>', re.DOTALL)
_TAG = re.compile(r"<[^>]+>")


class Page:
    """A page's body, in which each block of code is plain text until it is written out again.

    The colours of code are most of a page's tags, and parsing them would slow the build down.
    """

    def __init__(self, html: str) -> None:
        self._coloured: list[str] = []
        self.body = BeautifulSoup(_COLOURED_BLOCK.sub(self._set_aside, html), "html.parser")

    def html(self, part: Tag | None = None) -> str:
        """Return the HTML of the body, or of a part of it, with its colours."""
        return _PLAIN_BLOCK.sub(self._put_back, str(part or self.body))

    def _set_aside(self, block: re.Match[str]) -> str:
        number = len(self._coloured)
        self._coloured.append(block[1])
        return f'<pre data-block="{number}">{_TAG.sub("", block[1])}</pre>'

    def _put_back(self, block: re.Match[str]) -> str:
        return f"<pre{block['rest']}>{self._coloured[int(block['number'])]}</pre>"
