"""input_pipeline and input_limit: the pipeline of slurm/tf_data.py."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

import records
import tf_data
from benchmarks import folders
from benchmarks.pairs import Run, Settings, compare, in_turn, judged
from training import job
from training.pipelines import without_tuner

SIZE, EPOCHS = 32, 3


class Stored(NamedTuple):
    """The same PNG images, as single files and as shards."""

    files: folders.Files
    pipeline: Callable[[], tf.data.Dataset]  # a new one, whose cache is empty
    facts: dict[str, Any]


@contextmanager
def stored(settings: Settings, count: int) -> Iterator[Stored]:
    job.devices()
    with folders.training_jpegs(settings, count) as jpegs, TemporaryDirectory() as top:
        images = np.stack([folders.read(path, SIZE) for path in jpegs.paths])
        paths = [f"{top}/{row}.png" for row in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            Path(path).write_bytes(tf.io.encode_png(image).numpy())
        began = time.perf_counter()
        records.write_shards(images, np.array(jpegs.labels), Path(top), "train")
        facts = {"data": f"{len(paths):,} of {jpegs.name}", "images": EPOCHS * len(paths)}
        facts["packing_seconds"] = time.perf_counter() - began
        shards, shape = records.shard_paths(Path(top), "train"), [SIZE, SIZE, 3]
        files = folders.Files(paths, jpegs.labels, jpegs.name)
        yield Stored(files, lambda: tf_data.pipeline(shards, shape, len(paths), True), facts)


def generator(files: folders.Files) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    order, labels = np.random.permutation(len(files.paths)), np.array(files.labels)
    for start in range(0, len(order), tf_data.BATCH_SIZE):
        rows = order[start : start + tf_data.BATCH_SIZE]
        yield np.stack([folders.read(files.paths[row], SIZE) for row in rows]), labels[rows]


def input_pipeline(settings: Settings) -> dict[str, Any]:
    with stored(settings, 200 if settings.quick else 20_000) as (files, pipeline, facts):

        def drain(epoch: Callable[[], Iterable[Any]]) -> Run:
            seconds = []
            for _ in range(EPOCHS):
                began = time.perf_counter()
                assert sum(len(labels) for _, labels in epoch()) == len(files.paths)
                seconds.append(time.perf_counter() - began)
            return Run(sum(seconds), detail=seconds)

        def ours(_: int) -> Run:
            batches = pipeline()
            return drain(lambda: batches)

        result = compare(lambda _: drain(lambda: generator(files)), ours, settings.repeats)

    def part(epochs: slice) -> dict[str, Any]:
        sides = {name: result[name]["details"] for name in ("baseline", "ours")}
        found = judged({name: [Run(sum(r[epochs])) for r in runs] for name, runs in sides.items()})
        return found | {"images": len(files.paths) * len(range(EPOCHS)[epochs])}

    parts = {"first epoch": part(slice(1)), "later epochs": part(slice(1, None))}
    return result | facts | {"parts": parts}


def input_limit(settings: Settings) -> dict[str, Any]:
    count = (2 if settings.quick else 128) * tf_data.BATCH_SIZE
    with stored(settings, count) as (files, pipeline, facts):
        steps = len(pipeline())
        one_batch = tf.data.Dataset.from_tensors(next(iter(pipeline()))).repeat(steps)
        one_batch = without_tuner(one_batch)
        keras.utils.set_random_seed(0)
        model = tf_data.build_model([SIZE, SIZE, 3], max(2, files.classes))

        def epoch(batches: tf.data.Dataset) -> float:
            began = time.perf_counter()
            model.fit(batches, shuffle=False, verbose=0)
            return time.perf_counter() - began

        for batches in (one_batch, pipeline()):  # each has its own signature to trace
            epoch(batches)
        runs: dict[str, list[Run]] = {"baseline": [], "ours": []}
        for turn in range(settings.repeats):
            # The gap is a few per cent, so the sides take turns after every epoch.
            sides = {"baseline": one_batch, "ours": pipeline()}
            seconds: dict[str, list[float]] = {name: [] for name in sides}
            for number in range(turn, turn + EPOCHS):
                for name in in_turn(sides, number):
                    seconds[name].append(epoch(sides[name]))
            for name, some in seconds.items():
                runs[name].append(Run(sum(some), detail=some))
    return judged(runs) | facts
