"""A Jupyter kernel that any Jupyter of the user's finds, and that is set up as their jobs are."""

import hashlib
import json
from pathlib import Path

from filelock import FileLock
from jupyter_core.paths import jupyter_data_dir

from tfhpc import files, sites, templates
from tfhpc.private import sockets

KERNELSPEC = {"name": "tfhpc", "display_name": "TensorFlow on HPC", "language": "python"}
_LAUNCHER = Path(__file__).with_name("kernel_launcher.sh.in")
# The launcher becomes the kernel, so $$ is the kernel's process. The reporter is not its child.
_START_REPORTER = "(python -P -m tfhpc.workshop.reporter $$ </dev/null &>/dev/null &)"


def install(top: Path, site: sites.Site, reports_jobs: bool = False) -> None:
    """Install the user's one kernel, and tell it how to set up the copy at `top`.

    With `reports_jobs`, the instructor is told why jobs fail while such a kernel runs.
    """
    folder = Path(jupyter_data_dir(), "kernels", KERNELSPEC["name"])
    copies = folder / "copies"
    launcher = folder / "launch.sh"
    starter = folder / "start_kernel.py"
    place = bytes(top.resolve())
    name = hashlib.sha256(place).hexdigest()[:16]
    lines = sites.setup_lines(site)
    if reports_jobs:
        lines.append(_START_REPORTER)
    set_up = "".join(f"{line}\n" for line in lines)
    spec = {
        "argv": ["bash", "-l", str(launcher), "-f", "{connection_file}"],
        "display_name": KERNELSPEC["display_name"],
        "language": "python",
        # JupyterLab's debugger would open a port that lets any user of the node run code.
        "metadata": {"debugger": False},
    }
    with FileLock(folder.with_name(".tfhpc.lock")):
        files.write(copies / f"{name}.sh", set_up.encode())
        files.write(copies / f"{name}.top", place)
        files.write(starter, Path(sockets.__file__).read_bytes())
        files.write(launcher, templates.render(_LAUNCHER, copies=copies, starter=starter).encode())
        files.write(folder / "kernel.json", json.dumps(spec, indent=1).encode())
