"""When training pauses for a checkpoint, and when it stops for Slurm's warning (Episode 8)."""

import math
import time

import tensorflow as tf

from . import jobs, workers


class Pauses:
    """Ask it after every step. All workers get the same answer, so all save at the same step."""

    def __init__(self, strategy: tf.distribute.Strategy, checkpoint_seconds: float) -> None:
        self.strategy = strategy
        self.checkpoint_seconds = checkpoint_seconds
        # A new fit is saved after its first step, which shows at once whether saving works.
        self._saved_at = -math.inf
        self._met_at = time.monotonic()
        self._steps_between_meetings = 1
        self._steps_to_meeting = 1

    def note_saved(self) -> None:
        """Start the timer for the next checkpoint."""
        self._saved_at = time.monotonic()

    def after_step(self) -> tuple[bool, bool]:
        """Return whether to save now, and whether to stop after that."""
        stop = jobs.is_warned()
        save = stop or time.monotonic() - self._saved_at >= self.checkpoint_seconds
        if not isinstance(self.strategy, workers.MultiWorker):
            return save, stop

        # Asking the other workers takes time, so they meet only about once a second.
        self._steps_to_meeting -= 1
        if self._steps_to_meeting > 0:
            return False, False
        steps = 1 if save else self._steps_in_a_second()
        saves, stops, all_steps = workers.exchange(self.strategy, [save, stop, steps]).T
        self._steps_between_meetings = self._steps_to_meeting = int(all_steps.min())
        self._met_at = time.monotonic()
        return bool(saves.any()), bool(stops.any())

    def _steps_in_a_second(self) -> int:
        """Estimate it from the steps since the last meeting, but at most double their number."""
        steps = self._steps_between_meetings
        estimate = int(steps / (time.monotonic() - self._met_at))
        return max(1, min(estimate, 2 * steps))
