"""Generated parts of the pages that only the site shows. `{{ block NAME }}` stands for one."""

from functools import partial
from pathlib import Path

from tfhpc.book.blocks import (
    admin_request,
    benchmarks,
    episodes,
    example_plan,
    front_page,
    handout,
    job_script_form,
    queue_waits,
    quiz,
    schedules,
    surveys,
    versions,
)
from tfhpc.lesson import source
from tfhpc.lesson.blocks import BLOCKS, Block
from tfhpc.lesson.workshop_file import Workshop
from tfhpc.sites import Site


def page_text(page: Path, site: Site, workshop: Workshop | None = None) -> str:
    """Return the MyST of any page of the site, for a cluster and perhaps for a workshop."""
    blocks: dict[str, Block] = {
        **BLOCKS,
        "benchmarks": benchmarks.render,
        "episodes": episodes.render,
        "example-plan": example_plan.render,
        "job-script-form": job_script_form.render,
        "versions": versions.render,
        "admin-request": partial(admin_request.render, workshop=workshop),
        "handout": partial(handout.render, workshop=workshop),
        "queue-waits": partial(queue_waits.render, workshop=workshop),
        "quiz": partial(quiz.render, workshop=workshop),
        "schedules": partial(schedules.render, workshop=workshop),
        "surveys": partial(surveys.render, workshop=workshop),
    }
    if workshop and page.name == "index.md":
        return front_page.render(site, workshop)
    return source.read_text(page, site, blocks)
