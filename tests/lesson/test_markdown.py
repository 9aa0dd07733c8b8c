"""Other people's text stays text in Markdown."""

from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tfhpc.markdown import as_text, table

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab1 <>&;#*_`[]()!\\|{}$~-:/\"'", min_size=1).map(str.strip).filter(bool))
def test_a_heading_and_a_cell_show_exactly_the_text(text):
    written = f"# {as_text(text)}\n\n{table(['Title', 'Number'], [[as_text(text), '007']], 1)}"
    page = BeautifulSoup(MARKDOWN.render(written), "html.parser")
    assert page.h1.get_text() == text
    assert [cell.get_text() for cell in page.select("td")] == [text, "007"]
