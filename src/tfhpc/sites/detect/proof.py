"""Puts every job script to `sbatch --test-only`, and looks for the change that ends a refusal."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tfhpc import scheduler
from tfhpc.paths import ROOT
from tfhpc.scheduler.survey import Survey
from tfhpc.sites.detect.draft import Entry, Value
from tfhpc.sites.detect.scheduler import POOR_CARD, rank
from tfhpc.sites.resources import jupyter_options
from tfhpc.sites.scripts import fill
from tfhpc.sites.settings import KINDS, Site

JUPYTER = "a Jupyter job"
MOST_TRIED = 8  # values for one key, since each try is a call to a scheduler that others share
_ADVICE = {
    r"account|association": "Give an account that you may use as --account. This lists them: "
    "sacctmgr show associations user=$USER",
    r"qos": "Set qos to one of yours, or fit min_cpus, max_cpus and max_minutes to its limits. "
    "This lists them: sacctmgr show qos",
    r"reservation": "Correct or remove reservation. This lists them: scontrol show reservation",
    r"feature": "Correct constraint. This lists the features: sinfo --format='%P %f'",
    r"licen[sc]e|unrecognized option": "Correct the options in sbatch.",
    r"processors|cpu|memory": "Lower max_cpus, cpus_per_gpu or max_memory_gb to fit the nodes: "
    "sinfo --format='%P %c %m'",
    r"time limit": "Lower max_minutes, or raise min_minutes.",
    r"partition": "Correct partition. This lists them: sinfo --format='%P %G %l'",
    r"gres|generic resource|node configuration": "Compare partition, gpu_type, constraint and the "
    "limits with: sinfo --format='%P %c %m %G %f'",
    r"": "Compare the script with the sample in your cluster's documentation. An option that is "
    "missing goes in sbatch.",
}


@dataclass(frozen=True)
class Trial:
    name: str
    script: str = ""  # the generic text; none for Jupyter

    @property
    def kind(self) -> str:
        asked = scheduler.read_request(self.script)
        if not asked.gpus_per_node:
            return "cpu"
        if asked.nodes > 1:
            return "multi_node"
        return "multi_gpu" if asked.gpus_per_node > 1 else "gpu"

    def refusal(self, site: Site) -> str:
        if not self.script:
            return scheduler.refusal(*jupyter_options(site, minutes=60), "--wrap=true")
        with tempfile.NamedTemporaryFile("w", suffix=".sbatch", encoding="utf-8") as file:
            print(fill(self.script, site), end="", file=file, flush=True)
            return scheduler.refusal(file.name)


@dataclass(frozen=True)
class Refusal:
    trials: list[Trial]
    reason: str
    remedy: Entry | None  # with which Slurm was seen to accept the first of them


def trials() -> list[Trial]:
    """The simplest kind first, since the larger kinds build on its settings."""
    paths = sorted((ROOT / "slurm").glob("*.sbatch"))
    every = [Trial(JUPYTER), *(Trial(p.stem, p.read_text(encoding="utf-8")) for p in paths)]
    return sorted(every, key=lambda trial: KINDS.index(trial.kind))


def refusals(site: Site, found: Survey) -> list[Refusal]:
    """Grouped by reason, and by whether the jobs have GPUs."""
    groups: dict[tuple[bool, str], list[Trial]] = {}
    for trial in trials():
        if reason := trial.refusal(site):
            groups.setdefault((trial.kind == "cpu", reason), []).append(trial)
    explained, last = [], None
    for (_, reason), refused in groups.items():
        # The change that mended a smaller job may mend this one too.
        if not last or refused[0].refusal(site):
            last = _remedy(refused[0], site, found)
            site = _changed(site, last) if last else site
        explained.append(Refusal(refused, reason, last))
    return explained


def advice(refusal: Refusal, found: Survey) -> str:
    if refusal.remedy:
        return f"It accepts {refusal.trials[0].name} with {refusal.remedy}."
    if refusal.trials[0].kind != "cpu" and not any(p.has_gpus for p in found.partitions):
        return (
            "Slurm lists no GPU here. If some nodes have them all the same, put their partition "
            'and gpu_request = "none" under [gpu]. If not, the notebooks and CPU jobs still work.'
        )
    return next(text for words, text in _ADVICE.items() if re.search(words, refusal.reason.lower()))


def _remedy(trial: Trial, site: Site, found: Survey) -> Entry | None:
    usual = "cpu" if trial.kind == "cpu" and not site.min_gpus else "gpu"
    section = usual if trial.kind == "cpu" else trial.kind
    job = site.jobs()[KINDS.index(section)]
    for key, values in _alternatives(section, job, found):
        for value in [value for value in values if value != getattr(job, key)][:MOST_TRIED]:
            entry = Entry("" if key == "allows_arrays" else section, key, value, is_guess=True)
            if not trial.refusal(_changed(site, entry)):
                return entry
    return None


def _alternatives(kind: str, job: Site, found: Survey) -> Iterator[tuple[str, list[Value]]]:
    """Those that change the job least come first. None takes a GPU job's GPUs away."""
    has_gpus = kind != "cpu"
    fitting = [p for p in found.partitions if p.is_open and p.has_gpus == has_gpus]
    chosen = [p for p in found.partitions if p.name in job.partition.split(",")] or fitting
    machines = [m for p in chosen for m in p.machines if m.gpus or not has_gpus]
    cards = sorted({(name, m.cpus // count) for m in machines for name, count in m.gpus})
    if has_gpus:
        yield "gpu_request", ["gpus", "gres", "per-job", "per-task"]
        yield (
            "gpu_type",
            list(dict.fromkeys(name for name, _ in cards if not POOR_CARD.search(name))),
        )
        yield "cpus_per_gpu", list(dict.fromkeys(cores for _, cores in cards))
    else:
        yield (
            "min_cpus",
            [cores for cores in (4, 8, 16, 24, 32) if cores <= (job.max_cpus or cores)],
        )
    yield "allows_mem", [False]
    yield "allows_arrays", [False]
    mine = [qos for association in found.associations for qos in association.qos]
    listed = [qos for p in chosen for qos in p.details.get("AllowQos", "ALL").split(",")]
    yield "qos", [qos for qos in dict.fromkeys(mine or listed) if qos not in ("ALL", "")]
    yield "account", list(dict.fromkeys(a.account for a in found.associations))
    yield "constraint", [*sorted({feature for m in machines for feature in m.features}), ""]
    yield "partition", [p.name for p in sorted(fitting, key=lambda p: rank(p, "gpu"))]
    if kind in ("multi_gpu", "multi_node"):
        yield "min_gpus", [job.gpus_per_node]
        yield ("max_nodes" if kind == "multi_node" else "gpus_per_node"), [1]


def _changed(site: Site, entry: Entry) -> Site:
    if not entry.section:
        return replace(site, allows_arrays=bool(entry.value))
    section = {**site.kinds.get(entry.section, {}), entry.key: entry.value}
    return replace(site, kinds={**site.kinds, entry.section: section})
