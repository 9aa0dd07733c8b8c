"""Watches one of the job's Python programs from inside, and shortens its training."""

from . import importing, patches, program


def install() -> None:
    program.watch()
    importing.after_import(patches.BY_MODULE)
