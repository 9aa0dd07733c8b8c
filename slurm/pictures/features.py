"""A backbone's features, kept in a file, so that memory does not grow with the images."""

import os
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

REPORT_EVERY = 5000  # images


class Features:
    """Rows of float16 in a file with no name, which goes when the program ends, however it ends."""

    def __init__(self, extractor: keras.Model, folder: Path) -> None:
        self.count = 0
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._row_bytes = extractor.output.shape[-1] * np.dtype(np.float16).itemsize
        # One signature for every batch, where predict would trace again for the last, short one.
        self._extract = tf.function(
            lambda pixels: extractor(pixels, training=False),
            input_signature=[tf.TensorSpec((None, None, None, 3), tf.uint8)],
            autograph=False,
        )

    def add(self, batches: tf.data.Dataset, total: int) -> np.ndarray:
        """Run each image through the backbone once, and return the numbers of their rows."""
        done = 0
        for pixels, _ in batches:
            features = np.asarray(self._extract(pixels), np.float16)
            self._file.write(features.tobytes())
            done += len(features)
            if done % REPORT_EVERY < len(features):
                print(f"  {done} of {total}")
        self._file.flush()
        rows = np.arange(self.count, self.count + done)
        self.count += done
        return rows

    def read(self, rows: np.ndarray) -> np.ndarray:
        """Return these rows as float32. Several threads may read at once."""
        size = self._row_bytes
        parts = [os.pread(self._file.fileno(), size, row * size) for row in rows.tolist()]
        features = np.frombuffer(b"".join(parts), np.float16)
        return features.reshape(len(rows), -1).astype(np.float32)
