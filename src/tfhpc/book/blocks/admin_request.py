"""The message to the administrators, for the workshop's class or one of thirty."""

from tfhpc.lesson.markup import code_block
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.sites import Site
from tfhpc.workshop.demand import example_class
from tfhpc.workshop.plan import request


def render(site: Site, workshop: Workshop | None = None) -> str:
    return code_block(request(example_class(workshop, "half-day"), site), "text")
