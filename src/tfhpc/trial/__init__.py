"""Rehearses a job for a few minutes, where nothing that it writes is kept. See docs/trial.md."""
