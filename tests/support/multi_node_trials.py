"""Trials that start TensorFlow workers. test_multi_node.py runs them in a private network.

Each prints what it saw as JSON, on its last line.
"""

import json
import multiprocessing
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

import psutil

from distributed_support import TINY, warn_and_finish
from portal.apache import free_port
from slurm_fixtures import finish, submit
from tfhpc.cluster import running

COMMAND = ["slurm/multi_node.sbatch", *TINY]


def warned():
    with running() as cluster:
        return asdict(warn_and_finish(cluster, Path.cwd(), "multi_node"))


def two_jobs_at_once():
    """As submitted from a Jupyter job, which leaves its own variables behind."""
    stale = {"SLURM_EXPORT_ENV": "NONE", "SLURM_STEP_NUM_TASKS": "1", "SLURM_MEM_PER_CPU": "100"}
    with running() as cluster:
        ids = [
            submit(cluster, Path.cwd(), "--gres=gpu:1", *COMMAND, "--out", out, env=stale)
            for out in ("runs/multi-node-a", "runs/multi-node-b")
        ]
        return [asdict(finish(cluster, Path.cwd(), job_id)) for job_id in ids]


def fit_with_and_without_the_workaround():
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(one_worker, range(2), [addresses] * 2))


def one_worker(rank, addresses):
    signal.alarm(600)  # a worker ignores SIGTERM, and would outlive an interrupted test
    task = {"type": "worker", "index": rank}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": addresses}, "task": task})
    import keras
    import tensorflow as tf
    from tensorflow.python.distribute.collective_all_reduce_strategy import (
        CollectiveAllReduceExtended,
    )

    from slurmfit import devices, workers

    # A real worker has several GPUs, and TensorFlow has no public way to give one several CPUs.
    names = devices.set_up(logical=2)
    CollectiveAllReduceExtended._initialize_local_devices = lambda _, __, worker: (
        tuple(f"{worker}/device:{name}" for name in names),
        "CPU",
    )
    strategy = workers.on_several_nodes(Path.cwd(), rank, 2)
    assert strategy.num_replicas_in_sync == 4

    def fit():
        with strategy.scope():
            model = keras.Sequential(
                [keras.Input((1,)), keras.layers.Dense(1, None, False, "ones")]
            )
            model.compile(keras.optimizers.SGD(1e-9), "mse")
        rows = strategy.distribute_datasets_from_function(
            lambda _: tf.data.Dataset.from_tensors(([[1.0 + 2 * rank]], [[0.0]])).repeat()
        )
        callbacks = [
            keras.callbacks.ReduceLROnPlateau(patience=1, factor=0.5),
            keras.callbacks.EarlyStopping(patience=2, min_delta=0.01),
        ]
        steps = {"steps_per_epoch": 1, "validation_steps": 1, "epochs": 9, "shuffle": False}
        return model.fit(
            rows, validation_data=rows, callbacks=callbacks, verbose=0, **steps
        ).history

    seen = {"history": fit(), "stock_error": None}
    del workers.KerasReduce.reduce
    try:
        fit()
    except ValueError as error:
        seen["stock_error"] = str(error)
    seen["ranks"] = workers.exchange(strategy, [rank]).ravel().tolist()
    sockets = psutil.Process().net_connections()
    seen["listens_on"] = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    return seen


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
