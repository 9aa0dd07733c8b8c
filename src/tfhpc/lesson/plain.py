"""Turning MyST into the plain Markdown that JupyterLab shows without extensions."""

import html
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import dedent

from sphinx.pycode.parser import Parser

from tfhpc import sites
from tfhpc.lesson import source
from tfhpc.lesson.markup import Fence, MarkupError, code_block, directives, rewrite

# Stand-ins for a solution's two ends, which may lie in different cells.
SOLUTION_START, SOLUTION_END = "<!-- solution -->", "<!-- /solution -->"
_INCLUDE_OPTIONS = {
    "language",
    "caption",
    "pyobject",
    "start-at",
    "start-after",
    "end-at",
    "end-before",
}
_TINTS = {
    "info": "0, 114, 178",
    "keypoints": "0, 158, 115",
    "exercise": "230, 159, 0",
    "warning": "213, 94, 0",
}
_INLINE = re.compile(
    r"\{(?P<role>[\w:-]+)\}`(?P<content>[^`]+)`"
    r"|(?P<ticks>`+).+?(?P=ticks)"  # inline code, matched so that nothing inside it is
    r"|\[(?P<online>[^][]+)\]\(\.\./(?:tools/[\w-]+|slurm/README)\.md[#\w-]*\)"
    r"|\]\((?P<page>[\w./-]+\.md)(?P<anchor>#[\w-]+)?\)"
    r"|^\((?P<target>[\w-]+)\)=$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Plain:
    """Renders pieces of one page. Pages of learners/ become notebooks/reference/."""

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
                return _box("exercise", f"Exercise: {fence.argument}", self(fence.body))
            case "solution-start":
                return SOLUTION_START
            case "solution-end":
                return SOLUTION_END
            case "figure":
                self._existing(fence.argument)
                alt = re.sub(r"([\[\]])", r"\\\1", fence.options.get("alt", ""))
                caption = self(fence.body).strip()
                return f"![{alt}]({self._top}{fence.argument})\n\n**Figure.** {caption}"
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
        path, options = self._existing(fence.argument), fence.options
        if unknown := sorted(options.keys() - _INCLUDE_OPTIONS):
            raise MarkupError(f"unknown option :{unknown[0]}:", f":{unknown[0]}:")
        text = path.read_text(encoding="utf-8")
        lines = (sites.fill(text, self.site) if path.suffix == ".sbatch" else text).splitlines()

        def position(option: str, first: int = 0) -> int:
            for number in range(first, len(lines)):
                if options[option] in lines[number]:
                    return number
            raise MarkupError(f"{path.name} has no {options[option]!r}", options[option])

        if name := options.get("pyobject"):
            parser = Parser(text)
            parser.parse()
            if name not in parser.definitions:
                raise MarkupError(f"{path.name} does not define {name}", f":pyobject: {name}")
            _, first, last = parser.definitions[name]
            lines = lines[first - 1 : last]
        if "start-at" in options:
            lines = lines[position("start-at") :]
        if "start-after" in options:
            lines = lines[position("start-after") + 1 :]
        if "end-at" in options:
            lines = lines[: position("end-at") + 1]
        if "end-before" in options:
            lines = lines[: position("end-before", first=1)]
        caption = f"**{self(options['caption'])}**\n\n" if "caption" in options else ""
        return caption + code_block("\n".join(lines), options.get("language", "text"))

    def _inline(self, match: re.Match[str]) -> str:
        if match["role"]:
            return self._role(match["role"], " ".join(match["content"].split()), match[0])
        if match["online"]:  # a page that has no notebook
            return f"{match['online']} (on this workbook's web site)"
        if match["page"]:
            return f"]({self._link(self._existing(match['page']), match['anchor'] or '')})"
        if match["target"]:
            return f'<a id="{match["target"]}"></a>\n'
        return match[0]

    def _role(self, role: str, content: str, written: str) -> str:
        titled = re.fullmatch(r"(.*) <(.*)>", content)
        text, target = titled.groups() if titled else (content, content)
        if role == "term":
            if target.lower() not in self._terms:
                raise MarkupError(f"{target!r} is not in the glossary", written)
            anchor = self._terms[target.lower()].replace(" ", "-")
            return f"[{text}]({self._link(self._glossary)}#{anchor})"
        if role == "ref":
            for fence in directives(self.page.read_text(encoding="utf-8")):
                if fence.options.get("label") == target:
                    return text if titled else f"exercise “{fence.argument}”"
            raise MarkupError(f"this page has no exercise labelled {target}", written)
        raise MarkupError(f"unknown role {{{role}}}", written)

    def _link(self, page: Path, anchor: str = "") -> str:
        folder = {"episodes": "", "learners": "reference/"}.get(page.parent.name)
        if folder is None:
            raise MarkupError(f"a learner's copy has no {page.name} to link to", page.name)
        # The site's anchors are lower-case slugs, while JupyterLab's keep the heading as written.
        text = source.read_text(page, self.site) if anchor else ""  # with its generated headings
        for heading in re.findall(r"^#+ (.*)", text, re.MULTILINE):
            if anchor == "#" + re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"):
                anchor = "#" + re.sub("[`*]", "", heading).replace(" ", "-")
        return f"{self._top}{folder}{page.stem}.ipynb{anchor}"

    def _existing(self, relative: str) -> Path:
        path = (self.page.parent / relative).resolve()
        if not path.is_file():
            raise MarkupError(f"{relative} does not exist", relative)
        return path

    @property
    def _top(self) -> str:
        """The way from this page's notebook to notebooks/."""
        return "../" if self.page.parent.name == "learners" else ""

    @property
    def _glossary(self) -> Path:
        return self.page.parents[1] / "learners" / "glossary.md"

    @cached_property
    def _terms(self) -> dict[str, str]:
        body = next(directives(self._glossary.read_text(encoding="utf-8"))).body
        return {term.lower(): term for term in re.findall(r"^\S.*", body, re.MULTILINE)}


def details(summary: str, body: str) -> str:
    title = re.sub("`(.+?)`", r"<code>\1</code>", html.escape(summary, quote=False))
    return f"<details>\n<summary><b>{title}</b></summary>\n\n{body.strip()}\n\n</details>"


def _box(kind: str, title: str, body: str) -> str:
    # Jupyter's own "alert" boxes are orange on orange. A tint can be read in either theme.
    style = (
        f"border-left: 4px solid rgb({_TINTS[kind]}); "
        f"background-color: rgba({_TINTS[kind]}, 0.12); padding: 10px 14px 2px; margin-bottom: 14px"
    )
    return f'<div class="box-{kind}" style="{style}">\n\n**{title}**\n\n{body.strip()}\n\n</div>'
