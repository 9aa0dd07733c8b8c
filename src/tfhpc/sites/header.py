"""Rewrites the #SBATCH lines of a generic job script for one site."""

from dataclasses import replace

from tfhpc import scheduler
from tfhpc.scheduler import Option, Request, directive
from tfhpc.scheduler.directives import comment_of, header
from tfhpc.scheduler.gres import besides_gpus, gpus_asked
from tfhpc.scheduler.options import GPU_OPTIONS, MEMORY_OPTIONS
from tfhpc.scheduler.request import count_gpus_per_node, gpu_option
from tfhpc.scheduler.values import size_text
from tfhpc.sites.resources import adjusted, gpu_options, within_limits
from tfhpc.sites.settings import Site

Options = list[tuple[str, str]]


class Header:
    """One script's directives, and what each of them becomes. `job` is from `Site.job`."""

    def __init__(self, script: str, job: Site) -> None:
        self.script = script
        self.job = job
        self.directives = scheduler.read_directives(script)
        self.asked = scheduler.read_request(script)
        self.given = adjusted(self.asked, job)
        # The options for GPUs are replaced together, in the place of the last of them.
        self.gpu_group = [one for one in self.directives.options if self._is_in_gpu_group(one)]

    def rewritten(self) -> str:
        """Return the script with each directive in the site's terms. Others stay as typed."""
        texts, _ = header(self.script)
        lines = []
        for number, line in enumerate(self.script.split("\n"), 1):
            options = self.directives.on_line(number)
            if all(self._in_place_of(one) == [(one.name, one.value)] for one in options):
                lines.append(line)
                continue
            comment = comment_of(texts[number])
            for option in options:
                lines += self._lines_for(option, comment)
                comment = ""
        return "\n".join(lines)

    def additions(self) -> list[str]:
        """Return the lines that the site needs and the script lacks."""
        options: Options = []
        if not self.gpu_group:
            options += self._gpu_options()
        if self.given.cpus_per_task and not self.directives.find("cpus-per-task", "cpus-per-gpu"):
            options.append(("cpus-per-task", str(self.given.cpus_per_task)))
        if self.given.minutes and not self.directives.find("time"):
            options.append(("time", scheduler.clock(self.given.minutes)))
        return [f"{directive(*option)}  # every job here needs it" for option in options]

    def _lines_for(self, option: Option, comment: str) -> list[str]:
        options = self._in_place_of(option)
        if not options and option in self.gpu_group and self.job.gpu_request != "none":
            return []
        if not options:
            return [f"# No --{option.name}: this cluster does not take it."]
        name = "gres" if option in self.gpu_group else option.name
        if self._is_changed(name):
            limited = within_limits(self.asked, self.job)
            is_limit = _amounts(self.given)[name] == _amounts(limited)[name]
            reason = "limit" if is_limit else "share for such a job"
            comment = f"  # this cluster's {reason}; elsewhere {option.value}"
        first, *others = [directive(*new) for new in options]
        return [first + comment, *others]

    def _in_place_of(self, option: Option) -> Options:
        if option in self.gpu_group:
            return self._gpu_options() if option is self.gpu_group[-1] else []
        if option.name in MEMORY_OPTIONS and not self.job.allows_mem:
            return []
        if option.name == "array" and not self.job.allows_arrays:
            return []
        if self._is_changed(option.name):
            return [(option.name, _amounts(self.given)[option.name])]
        return [(option.name, option.value)]

    def _is_changed(self, name: str) -> bool:
        if name == "time" and not self.asked.minutes:  # UNLIMITED is not too short
            return False
        return _amounts(self.asked).get(name) != _amounts(self.given).get(name)

    def _is_in_gpu_group(self, option: Option) -> bool:
        if option.name == "gres":
            return True
        if option.name == "tres-per-task" or option.name not in GPU_OPTIONS:
            return False
        return self._can_respell_gpus()

    def _gpu_options(self) -> Options:
        gres = self.directives.get("gres")
        if self._can_respell_gpus():
            return gpu_options(self.given, self.job, besides_gpus(gres))
        as_typed = gres.split(",") if gres else []
        return gpu_options(replace(self.given, gpus_per_node=0), self.job, as_typed)

    def _can_respell_gpus(self) -> bool:
        """Say whether "so many GPUs on each node" means the same as what the script asks for."""
        option = gpu_option(self.directives)
        if not option or self.job.gpu_request == "none":
            return True
        if len(gpus_asked(option.name, option.value) or []) != 1:  # faulty, or of two types
            return False
        if option.name == "gpus-per-task":
            return self.asked.tasks_per_node == 1
        return count_gpus_per_node(self.directives) is not None


def _amounts(request: Request) -> dict[str, str]:
    """Return the value of each option that a site's minimums and limits can change."""
    return {
        "nodes": str(request.nodes),
        "cpus-per-task": str(request.cpus_per_task),
        "mem": size_text(request.megabytes),
        "time": scheduler.clock(request.minutes),
        "gres": f"gpu:{request.gpus_per_node}",
    }
