"""Count the queries for which a built site's search puts a right page among its first three hits.

QUERIES is a JSON list of {"query": "out of memory", "pages": ["learners/troubleshooting"]}.
Pages are named as in _toc.yml, perhaps with #anchor, and any one of them counts.
"""

import argparse
import json
import re
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

FIRST_THREE = "async query => (await siteSearch.find(query)).slice(0, 3).map(hit => hit.address)"


def is_right(hit: str, pages: list[str]) -> bool:
    place = hit.replace(".html", "")
    wanted = {re.sub(r"\.(md|html)\b", "", page) for page in pages}
    return place in wanted or place.partition("#")[0] in wanted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, help="the folder that tfhpc build wrote")
    parser.add_argument("queries", type=Path)
    args = parser.parse_args()
    cases = json.loads(args.queries.read_text(encoding="utf-8"))

    in_first = in_three = 0
    with sync_playwright() as playwright:
        path = shutil.which("google-chrome") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=path).new_page()
        page.goto((args.site / "search.html").resolve().as_uri(), timeout=120_000)
        for case in cases:
            hits = page.evaluate(FIRST_THREE, case["query"])
            right = [is_right(hit, case["pages"]) for hit in hits]
            in_first += any(right[:1])
            in_three += any(right)
            if not any(right):
                print(f"Missed {case['query']!r}: found {', '.join(hits) or 'nothing'}")
    print(f"Of {len(cases)} queries: {in_three} among the first three, and {in_first} first.")


if __name__ == "__main__":
    main()
