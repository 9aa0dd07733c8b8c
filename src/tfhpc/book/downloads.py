"""A Sphinx extension that lets a reader save downloads from a site that is only a folder.

There a browser opens a text file instead of saving it, and lets no script read it. So each download
is also written as a script, which _static/book.js loads when the link is clicked.
"""

import base64
import json
from pathlib import Path

from sphinx.application import Sphinx

from tfhpc.book.listings import page_of
from tfhpc.lesson import copies

_FOLDERS = ("_downloads", "slurm", "containers")


def write_scripts(app: Sphinx, error: Exception | None) -> None:
    if error:
        return
    scripts = {}
    for name, content in copies.read(*_FOLDERS, root=Path(app.outdir)).items():
        if not name.endswith((".html", ".gz")):  # a browser saves an archive by itself
            arguments = json.dumps([Path(name).name, base64.b64encode(content).decode()])
            script = f"saveDownload(...{arguments});\n"
            scripts[f"_static/downloads/{page_of(name)}.js"] = script.encode()
    copies.write(scripts, Path(app.outdir))


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("build-finished", write_scripts)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
