"""The queue that the workshop's class makes, or that thirty students make for ten GPUs."""

from tfhpc.lesson import workshop_file
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.sites import Site
from tfhpc.workshop import plan
from tfhpc.workshop.demand import with_example_class


def render(site: Site, workshop: Workshop | None) -> str:
    workshop = with_example_class(workshop or workshop_file.load("two-day"))
    opening = (
        f"This is the estimate for {workshop.students} students, {workshop.gpus} GPUs"
        f" and {workshop.job_minutes} minutes a job."
    )
    return "\n\n".join([opening, plan.queue_table(workshop, site), *plan.misfits(workshop, site)])
