"""Turning MyST into the plain Markdown that JupyterLab shows without extensions."""

import html
import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import dedent

from tfhpc import lesson, sites
from tfhpc.lesson import includes, source
from tfhpc.lesson.markup import Fence, MarkupError, code_block, directives, rewrite
from tfhpc.markdown import as_text

# Stand-ins for a solution's two ends, which may lie in different cells.
SOLUTION_START, SOLUTION_END = "<!-- solution -->", "<!-- /solution -->"
_GLOSSARY = "../learners/glossary.md"
_TINTS = {
    "info": "0, 114, 178",
    "keypoints": "0, 158, 115",
    "exercise": "230, 159, 0",
    "warning": "213, 94, 0",
}
_INLINE = re.compile(
    r"\{(?P<role>[\w:-]+)\}`(?P<content>[^`]+)`"
    r"|\[(?P<words>[^][]+)\]\((?P<linked>[\w./-]+\.\w+)(?P<anchor>#[\w-]+)?\)"
    r"|(?P<ticks>`+).+?(?P=ticks)"  # inline code, matched so that nothing inside it is changed
    r"|^\((?P<target>[\w-]+)\)=$"
    r"|</?[a-z][^<>\n]*>|\]\([^()\s]*\)"  # tags and addresses, which also stay as they are
    r"|(?P<dollar>\\?\$)",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Plain:
    """Turns the pieces of one page into Markdown for that page's notebook."""

    page: Path
    site: sites.Site

    def __call__(self, text: str) -> str:
        return rewrite(text, self._directive, lambda prose: _INLINE.sub(self._inline, prose))

    def _directive(self, fence: Fence) -> str:
        classes = fence.options.get("class", "").split()
        match fence.name:
            case "admonition" if "instructor" in classes:
                return ""
            case "admonition" | "dropdown" if "dropdown" in (fence.name, *classes):
                return details(fence.argument, self(fence.body))
            case "admonition":
                kind = "keypoints" if "keypoints" in classes else "info"
                return _box(kind, self(fence.argument), self(fence.body))
            case "note" | "tip" | "warning":
                kind = "warning" if fence.name == "warning" else "info"
                body = f"{fence.argument}\n{fence.body}".strip()
                return _box(kind, fence.name.title(), self(body))
            case "exercise":
                return _box("exercise", f"Exercise: {self(fence.argument)}", self(fence.body))
            case "solution-start":
                return SOLUTION_START
            case "solution-end":
                return SOLUTION_END
            case "figure":
                alt = re.sub(r"([\[\]])", r"\\\1", fence.options.get("alt", ""))
                caption = self(fence.body).strip()
                return f"![{alt}]({self._address(fence.argument)})\n\n**Figure.** {caption}"
            case "playground":
                body = f"{self(fence.body).strip()} Its sliders are on this episode's web page."
                return _box("info", "A figure to play with", body)
            case "workbook":
                return "The download is at this place in the workbook's web site."
            case "literalinclude":
                return self._include(fence)
            case "glossary":
                entries = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", fence.body, re.MULTILINE)
                return "\n\n".join(f"### {term}\n\n{self(dedent(text))}" for term, text in entries)
        raise MarkupError(f"unknown directive {{{fence.name}}}", f"{{{fence.name}}}")

    def _include(self, fence: Fence) -> str:
        code = includes.excerpt(self._existing(fence.argument), fence.options, self.site)
        block = code_block(code, fence.options.get("language", "text"))
        if caption := fence.options.get("caption"):
            return f"**{self(caption)}**\n\n{block}"
        return block

    def _inline(self, match: re.Match[str]) -> str:
        if match["role"]:
            return self._role(match["role"], " ".join(match["content"].split()), match[0])
        if match["linked"]:
            return self._link(match["words"], match["linked"], match["anchor"] or "")
        if match["target"]:
            return f'<a id="{match["target"]}"></a>\n'
        if match["dollar"]:  # On the site it is a plain sign, and it must not begin a formula here.
            return as_text("$")
        return match[0]

    def _role(self, role: str, content: str, written: str) -> str:
        titled = re.fullmatch(r"(.*) <(.*)>", content)
        text, target = titled.groups() if titled else (content, content)
        if role == "term":
            if target.lower() not in self._terms:
                raise MarkupError(f"{target!r} is not in the glossary", written)
            anchor = self._terms[target.lower()].replace(" ", "-")
            return f"[{text}]({self._address(_GLOSSARY)}#{anchor})"
        if role == "download":  # A learner's copy holds no solutions to link to.
            return f"`{text}`"
        if role == "ref":
            for fence in directives(self.page.read_text(encoding="utf-8")):
                if fence.options.get("label") == target:
                    return text if titled else f"exercise “{fence.argument}”"
            raise MarkupError(f"this page has no exercise labelled {target}", written)
        raise MarkupError(f"unknown role {{{role}}}", written)

    def _link(self, words: str, linked: str, anchor: str) -> str:
        path = self._existing(linked)
        if path.suffix == ".md" and not lesson.has_notebook(path):
            return f"{words} (on this workbook's web site)"
        if path.suffix == ".md" and anchor:
            anchor = self._notebook_anchor(path, anchor)
        return f"[{words}]({self._address(linked)}{anchor})"

    def _notebook_anchor(self, page: Path, anchor: str) -> str:
        """Translate the site's anchor, a lower-case slug, to JupyterLab's, which keeps the case."""
        for heading in re.findall(r"^#+ (.*)", source.read_text(page, self.site), re.MULTILINE):
            slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            if anchor == f"#{slug}":
                return "#" + re.sub("[`*]", "", heading).replace(" ", "-")
        return anchor

    def _address(self, linked: str) -> str:
        """Return the way from this page's notebook to a file, or to another page's notebook."""
        path = self._existing(linked)
        if path.suffix == ".md":
            in_copy = lesson.notebook_path(path).as_posix()
        else:
            in_copy = posixpath.normpath(f"{self.page.parent.name}/{linked}")
        here = lesson.notebook_path(self.page).parent.as_posix()
        return posixpath.relpath(f"/{in_copy}", f"/{here}")

    def _existing(self, relative: str) -> Path:
        path = (self.page.parent / relative).resolve()
        if not path.is_file():
            raise MarkupError(f"{relative} does not exist", relative)
        return path

    @cached_property
    def _terms(self) -> dict[str, str]:
        """Map each term of the glossary from lower case to its own spelling."""
        glossary = self._existing(_GLOSSARY).read_text(encoding="utf-8")
        body = next(directives(glossary)).body
        return {term.lower(): term for term in re.findall(r"^\S.*", body, re.MULTILINE)}


def details(summary: str, body: str) -> str:
    title = re.sub("`(.+?)`", r"<code>\1</code>", html.escape(summary, quote=False))
    title = title.replace("$", as_text("$"))
    return f"<details>\n<summary><b>{title}</b></summary>\n\n{body.strip()}\n\n</details>"


def _box(kind: str, title: str, body: str) -> str:
    # Jupyter's own "alert" boxes are orange on orange. A tint can be read in either theme.
    style = (
        f"border-left: 4px solid rgb({_TINTS[kind]}); "
        f"background-color: rgba({_TINTS[kind]}, 0.12); padding: 10px 14px 2px; margin-bottom: 14px"
    )
    return f'<div class="box-{kind}" style="{style}">\n\n**{title}**\n\n{body.strip()}\n\n</div>'
