"""Marking handed-in notebooks, by running them in a sandbox. See instructors/marking.md."""
