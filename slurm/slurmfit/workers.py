"""One strategy for all of a job's devices, and how its workers find each other (Episode 10)."""

import functools
import io
import itertools
import json
import os
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from . import files
from .devices import TOO_EARLY
from .messages import Refused
from .tasks import require_trusted_network

PATIENCE = 600  # seconds for the slowest node to get through its imports
ALL_REDUCE_VARIABLE = "SLURMFIT_ALL_REDUCE"  # "ring" avoids NCCL, where that hangs between nodes
CHANNEL = 1_000_000  # a key for collective operations that is far above TensorFlow's own


class KerasReduce(tf.distribute.Strategy):
    """A strategy whose `reduce` accepts what Keras 3 gives it.

    TensorFlow's own refuses three things that Keras asks for: a whole (x, y) pair at once, the
    mean of text, and the mean of a single number along axis 0.
    """

    def reduce(self, reduce_op: Any, value: Any, axis: int | None) -> Any:
        tensorflow_reduce = super().reduce

        def reduce_one(per_replica: Any) -> Any:
            first = self.experimental_local_results(per_replica)[0]
            if first.dtype in (tf.string, tf.bool, tf.uint8):
                return first  # these have no mean, and Keras wants only their shape
            if not first.shape.rank:
                return tensorflow_reduce(reduce_op, per_replica, None)
            return tensorflow_reduce(reduce_op, per_replica, axis)

        return tf.nest.map_structure(reduce_one, value)


class Mirrored(KerasReduce, tf.distribute.MirroredStrategy):
    """The strategy for several devices in one process."""

    _key_bases = itertools.count(1000, 10)

    def __init__(self, devices: list[str]) -> None:
        # Every MirroredStrategy numbers its all-reduces from the same start, and TensorFlow can tie
        # a number to one shape. So a second run in a process gets numbers of its own.
        self._collective_key_base = next(self._key_bases)
        super().__init__(devices)

    def allow_variables_in_steps(self) -> None:
        """Add gradients up on one device, which is slower than the default all-reduce.

        The default fails in a step that creates variables, as a GAN's optimizers do in their first.
        """
        self.extended._cross_device_ops = tf.distribute.ReductionToOneDevice()


class MultiWorker(KerasReduce, tf.distribute.MultiWorkerMirroredStrategy):
    """The strategy for several processes. Creating it opens a port."""


def on_one_node(devices: list[str]) -> tf.distribute.Strategy:
    """Return the strategy for the devices of this process. It opens no port."""
    if len(devices) == 1:
        return tf.distribute.get_strategy()  # the default, under which one GPU can use XLA
    # The all-reduce is TensorFlow's collective operation. Between GPUs, NVIDIA's NCCL carries it.
    return Mirrored(devices)


def on_several_nodes(out: Path, rank: int, tasks: int) -> tf.distribute.Strategy:
    """Connect to the other workers, and return the strategy for the devices of all of them."""
    require_trusted_network()
    folder = _meeting_folder(out)
    if os.getenv("TF_CONFIG", "") in ("", "{}"):
        addresses = _swap_addresses(folder, rank, tasks)
        config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": rank}}
        os.environ["TF_CONFIG"] = json.dumps(config)
    print(f"Process {os.getpid()}: TF_CONFIG={os.environ['TF_CONFIG']}", flush=True)

    strategy = _connect()
    wait_for_all(strategy)
    if rank == 0:
        shutil.rmtree(folder, ignore_errors=True)
    return strategy


@contextmanager
def scope(strategy: tf.distribute.Strategy) -> Iterator[None]:
    """Enter `strategy.scope()`, and leave it even after `keras.backend.clear_session()`."""
    graph = tf.compat.v1.get_default_graph()
    entered = strategy.scope()
    entered.__enter__()
    try:
        yield
    finally:
        # TensorFlow lists the open scopes in its default graph. clear_session() replaces that
        # graph, and then taking our scope off the new, empty list fails.
        try:
            entered.__exit__(None, None, None)
        except IndexError:
            if tf.compat.v1.get_default_graph() is graph:
                raise


def my_replicas(strategy: tf.distribute.Strategy) -> range:
    """Return the numbers of this worker's replicas, counted over all the workers."""
    if not isinstance(strategy, MultiWorker):
        return range(strategy.num_replicas_in_sync)
    per_worker = len(strategy.extended.worker_devices)
    first = strategy.cluster_resolver.task_id * per_worker
    return range(first, first + per_worker)


def exchange(strategy: tf.distribute.Strategy, numbers: Any) -> np.ndarray:
    """Send a list of whole numbers to every worker, and return all their lists, one in each row."""
    my_row = np.asarray([numbers], np.int64)
    if not isinstance(strategy, MultiWorker):
        return my_row

    workers = strategy.cluster_resolver.cluster_spec().num_tasks("worker")
    with tf.device("CPU:0"):
        rows = tf.raw_ops.CollectiveGatherV2(
            input=my_row,
            group_size=workers,
            group_key=CHANNEL,
            instance_key=CHANNEL + my_row.size,  # TensorFlow ties each key to one shape
            ordering_token=[],
        )
    return rows.numpy()


def wait_for_all(strategy: tf.distribute.Strategy) -> None:
    """Return when every worker has got this far."""
    exchange(strategy, [0])


def every_copy(strategy: tf.distribute.Strategy, variables: list[Any]) -> list[np.ndarray]:
    """Return, for each variable, the values that the replicas of all workers hold, stacked."""
    local = [np.stack(strategy.experimental_local_results(variable)) for variable in variables]
    if not isinstance(strategy, MultiWorker) or not local:
        return local

    # One message holds all the variables, because each exchange is a trip over the network.
    messages = _exchange_bytes(strategy, b"".join(stack.tobytes() for stack in local))
    streams = [io.BytesIO(message) for message in messages]
    copies = []
    for stack in local:
        pieces = [np.frombuffer(stream.read(stack.nbytes), stack.dtype) for stream in streams]
        copies.append(np.concatenate([piece.reshape(stack.shape) for piece in pieces]))
    return copies


def _exchange_bytes(strategy: tf.distribute.Strategy, message: bytes) -> list[bytes]:
    """Return every worker's message, with some zeros at its end. All must be equally long."""
    padding = bytes(8 - len(message) % 8)  # because `exchange` sends numbers of 8 bytes
    rows = exchange(strategy, np.frombuffer(message + padding, np.int64))
    return [row.tobytes() for row in rows]


def _meeting_folder(out: Path) -> Path:
    """Name a folder for this step's addresses, which those of an earlier job cannot be in."""
    job = os.getenv("SLURM_JOB_ID", "0")
    restart = os.getenv("SLURM_RESTART_COUNT", "0")
    step = os.getenv("SLURM_STEP_ID", "0")
    return out / f".workers-{job}-{restart}-{step}"


def _swap_addresses(folder: Path, rank: int, tasks: int) -> list[str]:
    """Leave this worker's address in a shared folder, and return the addresses of all."""
    folder.mkdir(parents=True, exist_ok=True)
    host = socket.gethostname()
    deadline = time.monotonic() + PATIENCE

    with socket.socket() as reserved:  # it keeps other programs off the port while we wait
        reserved.bind((host, 0))  # port 0 asks the system for a free one
        _, port = reserved.getsockname()
        files.write_text(folder / str(rank), f"{host}:{port}")
        while len(list(folder.glob("[0-9]*"))) < tasks:
            if time.monotonic() > deadline:
                raise Refused(
                    f"srun started {tasks} tasks, but they did not all appear in {folder.parent}."
                    " Give them the same --out, on storage that every node sees."
                )
            time.sleep(0.2)
    return [(folder / str(task)).read_text() for task in range(tasks)]


def communication(has_gpus: bool) -> Any:
    """Return how gradients travel between workers. Unless it is asked for NCCL, they go by gRPC."""
    kinds = tf.distribute.experimental.CommunicationImplementation
    wanted = os.getenv(ALL_REDUCE_VARIABLE) or "nccl"
    if wanted not in ("nccl", "ring"):
        raise Refused(f"{ALL_REDUCE_VARIABLE} must be nccl or ring, not {wanted!r}.")
    kind = kinds.NCCL if has_gpus and wanted == "nccl" else kinds.RING
    return tf.distribute.experimental.CommunicationOptions(implementation=kind)


@functools.cache  # a process can connect only once, however many runs it makes
def _connect() -> tf.distribute.Strategy:
    options = communication(has_gpus=bool(tf.config.get_visible_devices("GPU")))
    try:
        return MultiWorker(communication_options=options)  # this waits for the other workers
    except RuntimeError as error:
        raise Refused(f"The workers cannot connect: {error}. {TOO_EARLY}") from error
