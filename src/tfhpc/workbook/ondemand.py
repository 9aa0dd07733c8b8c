"""Filling in the Open OnDemand app from a site profile."""

import json
import re
import shlex
import sys
from pathlib import Path
from textwrap import indent
from typing import Any

from tfhpc import sites, templates
from tfhpc.errors import UserError
from tfhpc.lesson import copies
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.sites.resources import JUPYTER_CORES, JUPYTER_GB

_FROM_THE_FORM = ("--time=", "--cpus-per-task=", "--account=", "--reservation=")
_HALF_DAY_HOURS = 5  # with its breaks


def write_app(folder: Path, site: sites.Site, workshop: Workshop | None = None) -> None:
    """Write the app to a new folder. It will use the environment that we are running in."""
    if not site.ondemand_cluster:
        raise UserError(
            f"The profile {site.name} has no ondemand_cluster. Copy it and add that key: the name "
            "of your cluster's file in /etc/ood/config/clusters.d, without .yml."
        )
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Name a new folder, or delete the old app first.")
    values = _for_the_form(site) | _for_the_job(site, workshop)
    app = {}
    for name, content in copies.read("ondemand").items():
        app[name.removeprefix("ondemand/")] = templates.render(content.decode(), **values).encode()
    if site.image:  # The job can reach only what is in template/.
        for name, content in copies.read("containers/bin/python").items():
            app[f"template/{name}"] = content
    copies.write(app, folder)
    for name, content in app.items():  # Every student's portal must be able to read it.
        (folder / name).chmod(0o755 if copies.is_executable(content) else 0o644)


def _for_the_form(site: sites.Site) -> dict[str, Any]:
    """Return the values for form.yml and submit.yml.erb."""
    session = _session(site, gpus=0)
    most_hours = max(session["seconds"][1] // 3600, 1)
    fewest_cores, most_cores = session["cores"]
    return {
        "site": site,
        "environment": str(Path(sys.prefix).resolve()),
        "hours": min(most_hours, _HALF_DAY_HOURS),
        "most_hours": most_hours,
        "cores": max(fewest_cores, min(most_cores, JUPYTER_CORES)),
        "fewest_cores": fewest_cores,
        "most_cores": most_cores,
        "cpu_job": _for_ruby(session),
        "gpu_job": _for_ruby(_session(site, gpus=1)),
    }


def _for_the_job(site: sites.Site, workshop: Workshop | None) -> dict[str, str]:
    """Return the pieces of bash for script.sh.erb, in which nothing is special to ERB."""
    choices = [f"--site={site.reference}"]
    if workshop:
        choices.append(f"--workshop={workshop.reference}")
    choices += ["--form-offers", site.account, site.reservation]
    pieces = {
        "origin": shlex.quote(_origin(site.ondemand)),
        "choices": shlex.join(choices),
        "set_up": indent("\n".join(sites.setup_lines(site)), "  "),
    }
    return {key: text.replace("<%", "<%%") for key, text in pieces.items()}


def _origin(address: str) -> str:
    """Return the portal as a browser names it, in case a gateway hides that name from Apache."""
    address = address.strip().lower()
    if not address:
        return ""
    parts = re.fullmatch(r"(?:(https?)://)?([\w.-]+)(:\d+)?([/?#]\S*)?", address, re.ASCII)
    if not parts:
        raise UserError(
            f"The profile's ondemand, {address!r}, is not a web address. Write it as in"
            ' ondemand = "https://ondemand.example.edu", or leave it out.'
        )
    scheme, host, port = parts[1] or "https", parts[2], parts[3] or ""
    return f"{scheme}://{host}{port}".removesuffix(":443" if scheme == "https" else ":80")


def _session(site: sites.Site, gpus: int) -> dict[str, Any]:
    """Return the options for sbatch, and the limits on the form's cores, hours and account."""
    job = site.job(gpus)
    options = sites.resource_options(site, gpus=gpus, memory_gb=JUPYTER_GB)
    cores_for_gpus = job.cpus_per_gpu * max(gpus, job.min_gpus)
    fewest = max(cores_for_gpus, job.min_cpus, 1)
    most = fewest if cores_for_gpus else job.max_cpus or max(fewest, 8)
    shortest = job.min_minutes or 1
    longest = job.max_minutes or max(shortest, 12 * 60)
    return {
        "options": [option for option in options if not option.startswith(_FROM_THE_FORM)],
        "cores": [fewest, most],
        "seconds": [shortest * 60, longest * 60],
        "accounts": {site.account: job.account},
        "suffixes": sorted({other.account_suffix for other in site.jobs()}),
        "suffix": job.account_suffix,
    }


def _for_ruby(value: object) -> str:
    """Return a Ruby string that holds the value as JSON, in which nothing is special to ERB."""
    text = json.dumps(value).replace("%", r"\u0025").replace("'", r"\u0027")
    return "'" + text.replace("\\", "\\\\") + "'"
