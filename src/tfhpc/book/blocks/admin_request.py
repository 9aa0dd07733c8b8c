"""The message to the administrators, for the workshop's class or for one of thirty."""

from tfhpc.lesson import workshop_file
from tfhpc.lesson.markup import code_block
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.sites import Site
from tfhpc.workshop import letter
from tfhpc.workshop.demand import with_example_class


def render(site: Site, workshop: Workshop | None) -> str:
    workshop = with_example_class(workshop or workshop_file.load("half-day"))
    return code_block(letter.request(workshop, site), "text")
