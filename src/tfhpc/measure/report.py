"""The lines that end the job's log."""

import textwrap

from tfhpc import scheduler
from tfhpc.measure.allocation import Allocation
from tfhpc.measure.units import size
from tfhpc.measure.usage import Usage, gpu_peak_mib
from tfhpc.measure.verdict import Verdict


def report(usage: Usage, held: Allocation, verdict: Verdict) -> str:
    lines = [] if usage.used_srun else _lines_on_the_node(usage, held)
    lines += _lines_on_gpus(usage)
    lines += [f"Verdict: {finding}" for finding in verdict.findings]
    if verdict.request:
        lines.append("Next time, for the same work:")
    for option in verdict.request:
        name, _, value = option.removeprefix("--").partition("=")
        lines.append(scheduler.directive(name, value))
    lines += [f"Note: {note}" for note in verdict.notes]
    wrapper = textwrap.TextWrapper(88, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(wrapper.fill(line) for line in lines)


def _lines_on_the_node(usage: Usage, held: Allocation) -> list[str]:
    limit = f" of {size(held.memory_mib)}" if held.memory_mib else ""
    return [
        f"CPU: {usage.cores_busy:.1f} of {held.cores} cores busy on average",
        f"Memory: {size(usage.peak_memory_mib)}{limit} at the peak",
        f"Disk: read {size(usage.device_read_mib)}, wrote {size(usage.device_written_mib)}"
        f" (with caches and pipes: {size(usage.read_mib)}, {size(usage.written_mib)})",
    ]


def _lines_on_gpus(usage: Usage) -> list[str]:
    lines = []
    busy = usage.gpu_busy
    for index, card in enumerate(usage.cards):
        use = "no reading of its use, as is usual for a MIG slice"
        if card.name in busy:
            use = f"{busy[card.name]:.0f}% busy"
        peak = gpu_peak_mib(usage.samples, index)
        if peak is not None and card.memory_mib:
            use += f", {size(peak)} of {size(card.memory_mib)} reserved"
        lines.append(f"GPU {card.name} ({card.model}): {use}")
    if usage.gpu_problem:
        lines.append(f"GPU: no reading ({usage.gpu_problem})")
    return lines or ["GPU: none"]
