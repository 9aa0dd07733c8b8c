"""The queue that the workshop's class makes, or thirty students for ten GPUs."""

from tfhpc.lesson.workshop_file import Workshop
from tfhpc.sites import Site
from tfhpc.workshop.demand import example_class
from tfhpc.workshop.plan import misfits, queue_table


def render(site: Site, workshop: Workshop | None = None) -> str:
    group = example_class(workshop, "two-day")
    numbers = f"{group.students} students, {group.gpus} GPUs and {group.job_minutes} minutes a job"
    parts = [f"This is the estimate for {numbers}.", queue_table(group, site)]
    return "\n\n".join([*parts, *misfits(group, site)])
