"""Watches one of the job's Python programs from inside, and shortens its training."""

from . import importing, patches, printing, program


def install() -> None:
    program.watch()
    printing.watch()
    importing.after_import(patches.BY_MODULE)
