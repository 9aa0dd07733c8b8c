"""Predictions for more data than fits in memory, through any number of jobs (Episodes 8 and 16).

    with slurmfit.Predictions("predictions", model_file) as predictions:
        model = keras.saving.load_model(model_file)
        for batch in predictions.batches(x, batch_size=1024):
            predictions.add_array(model.predict_on_batch(batch))

Each batch is added to the end of a file. Now and then, progress.json notes how many rows are done
and how long each file was. The next job cuts the files back to those lengths, and carries on.
"""

import csv
import hashlib
import io
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from . import devices, experiments, files, jobs, locks, results, sources, spreadsheet
from .messages import Refused

FORMAT = 1
PROGRESS = "progress.json"
UNFINISHED = ".unfinished"  # Each file has this ending until it is complete.


class Predictions:
    """Writes predictions into the folder `out`. Run the program again, and it carries on.

    `model_file` is only compared from job to job, so that two models' predictions are never mixed.
    So are `settings`, which are any values of your own.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        model_file: str | os.PathLike[str],
        settings: dict[str, Any] | None = None,
        *,
        checkpoint_seconds: float = 120,
    ) -> None:
        self.out = Path(out)
        self.model_file = Path(model_file)
        self.settings = results.plain(settings or {})
        self.checkpoint_seconds = checkpoint_seconds
        self.rows = range(0)  # The row numbers of the batch that `batches` gave last.

        self._total = 0
        self._source: dict[str, Any] = {}  # What the predictions are made from.
        self._files: dict[str, dict[str, Any]] = {}  # Each one's "rows", "bytes" and "layout".

    def __enter__(self) -> "Predictions":
        if not self.model_file.is_file():
            raise Refused(f"There is no model {self.model_file}. Has its run finished?")
        with ExitStack() as stack:
            stack.enter_context(jobs.catching_signals())
            self._lock = stack.enter_context(locks.hold(self.out))
            devices.set_up()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def batches(self, x: Any, batch_size: int = 1024) -> Iterator[Any]:
        """Yield the batches of `x` that are left. It may be any arrays that `run.fit` takes."""
        import tensorflow as tf

        from . import arrays, frames

        if batch_size < 1:
            raise Refused(f"The batch size must be 1 or more, not {batch_size}.")
        if not arrays.is_arrays(x):
            raise Refused("Predictions needs arrays, which may be in a file, and not a pipeline.")
        x = tf.nest.map_structure(arrays.as_array, x)
        self._total = arrays.count_rows(x)
        self._source = self._describe(x)
        done = self._carry_on()

        saved_at = time.monotonic()
        for start in range(done, self._total, batch_size):
            self.rows = range(start, min(start + batch_size, self._total))
            these = slice(self.rows.start, self.rows.stop)
            batch = [frames.shaped_for_keras(array[these]) for array in tf.nest.flatten(x)]
            yield tf.nest.pack_sequence_as(x, batch)

            self._require_whole_batch()
            is_last = self.rows.stop == self._total
            stop = jobs.is_warned() and not is_last
            if is_last or stop or time.monotonic() - saved_at >= self.checkpoint_seconds:
                self._save(self.rows.stop)
                saved_at = time.monotonic()
                print(f"Saved {self.rows.stop} of {self._total} rows.", flush=True)
            if stop:
                jobs.stop()
        self._finish()

    def add_array(self, values: Any, name: str = "predictions") -> None:
        """Add this batch's values to NAME.npy. For a model with several outputs, add each."""
        import numpy as np

        array = np.ascontiguousarray(values) if hasattr(values, "shape") else None
        if array is None or array.dtype.kind not in "biufc":
            raise Refused("add_array needs one array of numbers. Give each output its own name.")
        layout = {"descr": array.dtype.str, "shape": list(array.shape[1:])}
        header = io.BytesIO()
        whole = {"fortran_order": False, "shape": (self._total, *array.shape[1:])}
        np.lib.format.write_array_header_1_0(header, layout | whole)
        self._add(f"{name}.npy", layout, header.getvalue(), array.tobytes(), len(array))

    def add_table(self, columns: dict[str, Any], name: str = "predictions") -> None:
        """Add this batch's lines to NAME.csv. Each column has a value for each row of the batch."""
        import numpy as np

        for heading, values in columns.items():
            if np.shape(values) != (len(self.rows),):
                raise Refused(
                    f"The column {heading} needs one value for each of the {len(self.rows)} rows in"
                    f" this batch, and has the shape {np.shape(values)}."
                )
        headings = [str(heading) for heading in columns]
        cells = [np.asarray(values) for values in columns.values()]
        lines = _as_csv(zip(*cells, strict=True))
        self._add(f"{name}.csv", headings, _as_csv([headings]), lines, len(self.rows))

    def _add(self, name: str, layout: Any, header: bytes, content: bytes, rows: int) -> None:
        if Path(name).name != name:
            raise Refused(f"{name} must be a plain name, with no folder in it.")
        if name not in self._files:
            if (self.out / name).exists():
                raise Refused(f"{self.out} already has a {name}. Choose another --out.")
            self._files[name] = {"rows": 0, "bytes": 0, "layout": layout}
            content = header + content
        written = self._files[name]
        if layout != written["layout"]:
            raise Refused(f"{name} began as {written['layout']}, and this batch is {layout}.")

        self._lock.check()
        with self._writing(name, "ab" if written["bytes"] else "wb") as file:
            file.write(content)
        written["rows"] += rows
        written["bytes"] += len(content)

    def _require_whole_batch(self) -> None:
        """Row N of every file must belong to row N of the inputs."""
        counts = [written["rows"] for written in self._files.values()]
        if not counts or set(counts) != {self.rows.stop}:
            raise Refused(
                "Every batch must add one row to each file for each of its own rows, with add_array"
                f" or add_table. After {self.rows.stop} rows, the files have {counts}."
            )

    def _describe(self, x: Any) -> dict[str, Any]:
        import tensorflow as tf

        from . import reading

        program = sources.running()
        inputs = tf.nest.map_structure(lambda array: reading.of_array(array, every_row=False), x)
        source = {
            "the model's checksum": _checksum(self.model_file),
            "the program's checksum": program.version if program else None,
            "inputs": inputs,
            "settings": self.settings,
        }
        return results.plain(source)

    def _carry_on(self) -> int:
        """Go back to where progress.json was written, and return the number of rows done."""
        stored = self._read_progress()
        self._files = {}
        done = 0
        if stored:
            changes = list(experiments.changes(stored["source"], self._source))
            if changes:
                raise Refused(
                    f"{self.out} holds other predictions: {experiments.in_words(changes)}. Choose"
                    " another --out, or delete that folder."
                )
            self._files = stored["files"]
            done = stored["rows"]

        for name, written in self._files.items():
            path = self.out / (name + UNFINISHED)
            if done == self._total and (self.out / name).exists():
                continue
            if not path.exists() or path.stat().st_size < written["bytes"]:
                raise Refused(f"Part of {self.out / name} is missing. Delete that whole folder.")
            os.truncate(path, written["bytes"])
        if 0 < done < self._total:
            print(f"Resuming after {done} of {self._total} rows.", flush=True)

        program = sources.running()
        if program:  # After a requeue, launch.sh runs this copy.
            sources.tell_launcher(sources.keep(program, self.out))
        return done

    def _read_progress(self) -> dict[str, Any] | None:
        path = self.out / PROGRESS
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            files.require_format(stored, FORMAT, path)
        except (ValueError, KeyError, TypeError) as error:
            raise Refused(f"{path} is damaged. Choose another --out.") from error
        return stored

    def _save(self, done: int) -> None:
        self._lock.check()
        for name in self._files:
            with self._writing(name, "ab") as file:
                os.fsync(file)  # The rows must be on the disk before progress.json counts them.
        progress = {"format": FORMAT, "rows": done, "files": self._files, "source": self._source}
        files.write_text(self.out / PROGRESS, json.dumps(progress) + "\n")

    def _finish(self) -> None:
        for name in self._files:
            unfinished = self.out / (name + UNFINISHED)
            if unfinished.exists():
                unfinished.replace(self.out / name)
            print(f"All {self._total} rows are in {self.out / name}.", flush=True)

    @contextmanager
    def _writing(self, name: str, mode: str) -> Iterator[Any]:
        path = self.out / (name + UNFINISHED)
        try:
            with path.open(mode) as file:
                yield file
        except OSError as error:
            fix = "Check your quota, then run the same command again."
            raise Refused(f"Cannot write {path}: {error.strerror}. {fix}") from error


def _as_csv(rows: Any) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        writer.writerow(spreadsheet.as_text(cell) for cell in row)
    return text.getvalue().encode(errors="backslashreplace")


def _checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while part := file.read(2**20):
            digest.update(part)
    return digest.hexdigest()[:16]
