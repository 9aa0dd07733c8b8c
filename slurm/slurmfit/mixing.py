"""Shuffling an array that is stored in chunks, and is too large to hold in memory (Episode 5).

To read one row of such an array, the library must read and unpack the whole chunk. In a fully
random order, an epoch would read the file hundreds of times. So we take blocks of rows in a random
order, keep a window of many blocks in memory, and mix the rows of the blocks that are in it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import stored
from .messages import note
from .rows import Blocks, Rows

# The order of the rows follows from these, so a change would spoil the resuming of stored runs.
WINDOW_BYTES = 2**27
LEAST_WINDOW = 32  # blocks
MANY_READS = 8  # If an epoch reads each chunk more often than this, the log says so.


@dataclass(frozen=True)
class Window:
    """How the rows of a data set are mixed."""

    leader: Rows  # the largest array that is read in blocks
    block_rows: int
    blocks: int  # how many are mixed at any moment

    def order(self, generator: np.random.Generator) -> np.ndarray:
        """Return the positions of all the rows, in an epoch's order."""
        count = len(self.leader)
        in_file = self.leader.in_source(np.arange(count))
        blocks, block_of_row = np.unique(in_file // self.block_rows, return_inverse=True)
        if len(blocks) <= self.blocks:
            return generator.permutation(count)

        # Each block enters the window at a time of its own, and its rows leave at random times.
        entry = generator.permutation(len(blocks))
        times = entry[block_of_row] + generator.uniform(0, self.blocks, count)
        # Times past the end go to the start, or the first and last batches would have few blocks.
        return np.argsort(times % len(blocks), kind="stable")

    def reading_through(self, array: Any) -> Any:
        """Return the same rows, with room in memory for all the blocks in the window."""
        if not _is_in_blocks(array):
            return array
        rows_in_file = array.source.shape[0]
        slots = self.blocks + self.blocks // 2  # with spare room, no block is dropped too early
        slots = min(slots, math.ceil(rows_in_file / self.block_rows))
        return Rows(Blocks(array.source.array, self.block_rows, slots), array.numbers)


def window_for(arrays: list[Any]) -> Window | None:
    """Return the window for a data set's arrays, or None if any row can be read at any time."""
    in_blocks = [array for array in arrays if _is_in_blocks(array)]
    if not in_blocks:
        return None
    leader = max(in_blocks, key=lambda array: array.nbytes)
    block_rows = leader.source.block_rows
    if block_rows == 1:  # The rows are so large that each is read by itself anyway.
        return None
    _note_large_chunks(leader.source)

    row_bytes = sum(array.nbytes // len(array) for array in in_blocks)
    blocks = max(WINDOW_BYTES // (block_rows * row_bytes), LEAST_WINDOW)
    return Window(leader, block_rows, blocks)


def _is_in_blocks(array: Any) -> bool:
    return isinstance(array, Rows) and isinstance(array.source, Blocks)


def _note_large_chunks(source: Blocks) -> None:
    chunk_rows = min(stored.chunk_rows(source.array), source.shape[0])
    reads = chunk_rows // source.block_rows
    if reads > MANY_READS:
        note(
            f"the array of shape {source.shape} is stored in chunks of {chunk_rows} rows, so each"
            f" epoch unpacks it about {reads} times. To train faster, write it again in chunks of"
            f" at most {source.block_rows} whole rows."
        )
