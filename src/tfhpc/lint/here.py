"""All that `tfhpc lint` does: the rules for a script's text, and a look at this machine."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tfhpc.lint import faults_in, machine, others, unsilenced
from tfhpc.lint.faults import Fault
from tfhpc.lint.job import Job, tidied
from tfhpc.sites import Site

# With one of these errors, sbatch would only say the same thing less clearly.
_REFUSED = ("file-format", "first-line", "directive-syntax", "unknown-option", "bad-value")


def lint_here(
    text: str,
    site: Site | None = None,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    arguments: Sequence[str] | None = None,
    test_only: bool | None = None,
) -> list[Fault]:
    """Check a script that will be submitted from `folder`, by a shell with `environment`.

    Both are this process's own by default. `arguments` follow the script's name in sbatch, and
    are unknown if left out. Slurm is asked if it answers quickly. With `test_only` true it must
    answer, and with `test_only` false it is not asked.
    """
    folder = Path(os.path.abspath(folder or "."))
    environment = dict(os.environ if environment is None else environment)
    with ThreadPoolExecutor() as pool:
        version = pool.submit(others.slurm_version)
        slips = pool.submit(others.ask_shellcheck, tidied(text))
        refusal = None
        if test_only is not False:
            refusal = others.ask_sbatch(text, folder, environment, insist=bool(test_only))
    job = Job(text, site, folder, version.result(), environment)
    faults = faults_in(job)

    # A profile may be another cluster's, whose partitions and accounts this one does not have.
    is_on_its_cluster = refusal == "" or (refusal is not None and not site)
    faults += machine.faults_in(job, arguments, is_on_its_cluster)
    errors = [fault for fault in faults if fault.level == "error"]
    lines_with_errors = {fault.line for fault in errors}
    faults += [fault for fault in slips.result() if fault.line not in lines_with_errors]
    if refusal and not any(fault.rule in _REFUSED for fault in errors):
        sure = test_only or (is_on_its_cluster and not job.asked.find("clusters"))
        faults.append(others.refused(job, refusal, sure=sure))
    return unsilenced(faults, job.text)
