"""Fills in the resources block and the set-up block of a generic job script for one site."""

import re
import shlex

from tfhpc import scheduler
from tfhpc.errors import UserError
from tfhpc.scheduler import Request
from tfhpc.sites.header import Header
from tfhpc.sites.resources import placement
from tfhpc.sites.settings import Site

TRUST_VARIABLE = "SLURMFIT_TRUSTED_NETWORK"

_VARIABLE = re.compile(r"(\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\})", re.ASCII)
_ALWAYS_SET = ("HOME", "USER", "PWD", "SLURM_JOB_ID", "SLURM_JOBID")

# A job submitted from inside another one inherits that job's settings, and srun obeys them.
_SRUN_LINES = [
    "# Submitted from Jupyter? Then srun must not follow the Jupyter job's settings.",
    'unset "${!SLURM_CPU_BIND@}" SLURM_MEM_PER_{CPU,GPU} SLURM_GPUS{,_PER_NODE,_PER_TASK}',
    "export SLURM_EXPORT_ENV=ALL",
]


def fill(script_text: str, site: Site) -> str:
    """Return the script as this site needs it. The generic profile changes no committed script."""
    if not site.allows_arrays:
        script_text = script_text.replace("%A_%a", "%j")
    asked = scheduler.read_request(script_text)
    job = site.job(asked.gpus_per_node, asked.nodes)
    header = Header(script_text, job)

    before, resources, after = _split(header.rewritten(), "resources")
    where = [scheduler.directive(name, value) for name, value in placement(job)]
    script_text = _joined(before, [*where, *resources, *header.additions()], after)

    before, _, commands = _split(script_text, "set-up")
    lines = setup_lines(job) + _lines_for_commands(commands, asked, header.given, job)
    return _joined(before, lines, commands)


def setup_lines(site: Site) -> list[str]:
    """Return bash lines that put the lesson's `python` on PATH, from the top of a copy."""
    site = site.job()  # a kernel is set up as a CPU job is
    folder = "containers" if site.image else ".venv"
    lines = [
        f'[[ -d {folder} ]] || {{ echo "No {folder} here: run from the top folder."; exit 1; }}',
        *site.setup,
        f'export PATH="$PWD/{folder}/bin:$PATH" PYTHONNOUSERSITE=1',
    ]
    if site.image:
        lines.append(f"export TFHPC_IMAGE=${{TFHPC_IMAGE:-{shell_path(site.image)}}}")
    if site.data:
        lines.append(f"export TFHPC_DATA={shell_path(site.data)}")
    if site.job_scratch:
        lines += _scratch_lines(site.job_scratch)
    return lines


def shell_path(path: str) -> str:
    """Quote a path so that the shell expands a leading ~ and plain variables, and nothing else."""
    path = re.sub(r"^~(?=/|$)", "$HOME", path)
    pieces = []
    for piece in _VARIABLE.split(path):
        is_variable = _VARIABLE.fullmatch(piece)
        pieces.append(piece if is_variable else re.sub(r'([\\"`$])', r"\\\1", piece))
    return '"' + "".join(pieces) + '"'


def _lines_for_commands(commands: str, asked: Request, given: Request, job: Site) -> list[str]:
    """Return the set-up that only some scripts need. `commands` is what follows the block."""
    lines = []
    if asked.gpus_per_node and job.gpu_request == "none":
        numbers = ",".join(str(number) for number in range(given.gpus_per_node))
        lines.append(f"export CUDA_VISIBLE_DEVICES={numbers}  # Slurm gives all the node's GPUs")
    if job.login and "TFHPC_LOGIN" in commands:
        lines.append(f"export TFHPC_LOGIN={shlex.quote(job.login)}")

    # launch.sh starts a worker on every node, also when --nodes is added on the command line.
    uses_launch_sh = _mentions(commands, r"launch\.sh")
    has_several_tasks = given.nodes * given.tasks_per_node > 1
    if job.trusted_network and (uses_launch_sh or has_several_tasks):
        lines.append(f"export {TRUST_VARIABLE}=1  # the site's profile has trusted_network = true")
    if _mentions(commands, "srun") or (uses_launch_sh and asked.nodes > 1):
        lines += _SRUN_LINES
    return lines


def _mentions(commands: str, word: str) -> bool:
    return bool(re.search(rf"^[^#\n]*\b{word}\b", commands, re.MULTILINE))


def _scratch_lines(path: str) -> list[str]:
    """Scratch is a convenience, so a job goes on without it if a variable in its path is unset."""
    found = dict.fromkeys(variable.strip("${}") for variable in _VARIABLE.findall(path))
    names = [name for name in found if name not in _ALWAYS_SET]
    lines = [
        f"[[ -z ${{SLURM_JOB_ID:-}} || -n ${{{name}:-}} ]] ||\n"
        f'    echo "The profile\'s job_scratch needs {name}, which is not set. Using none." >&2'
        for name in names
    ]
    unset = " || ".join(f"-z ${{{name}:-}}" for name in ("SLURM_JOB_ID", *names))
    return [*lines, f"[[ {unset} ]] || export TFHPC_SCRATCH={shell_path(path)}"]


def _split(text: str, block: str) -> tuple[str, list[str], str]:
    """Return the text before a marked block, the lines inside it, and the text after it."""
    first = f"# --- {block} ---\n"
    last = f"# --- end of {block} ---"
    before, _, rest = text.partition(first)
    inside, found, after = rest.partition(last)
    if not found:
        raise UserError(f"A job script needs the lines '{first.strip()}' and '{last}'.")
    return before + first, inside.splitlines(), last + after


def _joined(before: str, lines: list[str], after: str) -> str:
    return before + "".join(f"{line}\n" for line in lines) + after
