"""What callbacks have learnt, which Keras forgets whenever `fit` begins (Episodes 7 and 8)."""

import collections
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from .messages import note

CONTAINERS = {kind.__name__: kind for kind in (list, tuple, set, collections.deque)}
WRITERS = {  # Keras's callbacks that write files, and the attribute that says where.
    keras.callbacks.ModelCheckpoint: "filepath",
    keras.callbacks.CSVLogger: "filename",
    keras.callbacks.TensorBoard: "log_dir",
}
DISPLAYS = (keras.callbacks.ProgbarLogger, keras.callbacks.TensorBoard)  # These learn nothing.


class Memory:
    """The attributes that callbacks have changed since `on_train_begin`. Make it after that."""

    def __init__(self, callbacks: list[Any]) -> None:
        self.callbacks = [callback for callback in callbacks if not isinstance(callback, DISPLAYS)]
        self.at_start = [_digests(callback) for callback in self.callbacks]

    def read(self, arrays: list[np.ndarray]) -> list[tuple[str, dict[str, Any]]]:
        """Return each callback's class and attributes, as JSON. Arrays are added to `arrays`."""
        found = []
        for callback, at_start in zip(self.callbacks, self.at_start, strict=True):
            kind = type(callback)
            attributes = {}
            for name, digest in _digests(callback).items():
                if digest == at_start.get(name):
                    continue
                try:
                    attributes[name] = _encode(vars(callback)[name], arrays)
                except TypeError:
                    if not kind.__module__.startswith("keras."):
                        where = f"{kind.__name__}.{name}"
                        note(f"{where} is not plain data, so a resumed run lacks it.")
            if isinstance(callback, keras.callbacks.CSVLogger):
                attributes["text"] = Path(callback.filename).read_bytes().decode()
            found.append((kind.__name__, attributes))
        return found

    def assign(self, stored: list[Any], arrays: Sequence[np.ndarray]) -> None:
        """Put back what `read` returned. Matching by class lets a logger be added or dropped."""
        by_class = collections.defaultdict(list)
        for kind, attributes in stored:
            by_class[kind].append(attributes)

        for callback in self.callbacks:
            waiting = by_class[type(callback).__name__]
            if not waiting:
                continue
            attributes = {name: _decode(value, arrays) for name, value in waiting.pop(0).items()}
            if isinstance(callback, keras.callbacks.CSVLogger):
                _rewrite_log(callback, attributes.pop("text"))
                attributes.pop("append_header", None)
            vars(callback).update(attributes)


def may_act_as_epoch_begins(callbacks: list[Any]) -> bool:
    """Whether any callback could read or change the model in `on_epoch_begin`."""
    for callback in callbacks:
        hook = getattr(callback.on_epoch_begin, "__func__", None)
        is_idle = hook is keras.callbacks.Callback.on_epoch_begin
        if not is_idle and type(callback) not in (*DISPLAYS, keras.callbacks.ModelCheckpoint):
            return True
    return False


def divert(callbacks: list[Any], folder: Path) -> None:
    """Send the callbacks' files to `folder`. Every worker runs them, but one set is enough."""
    for callback in callbacks:
        for kind, attribute in WRITERS.items():
            if isinstance(callback, kind):
                name = Path(getattr(callback, attribute)).name
                setattr(callback, attribute, str(folder / name))


def _rewrite_log(logger: keras.callbacks.CSVLogger, text: str) -> None:
    """Make the log what it was at the checkpoint, so that no epoch is lost or there twice."""
    logger.csv_file.seek(0)
    logger.csv_file.truncate()
    logger.csv_file.write(text)
    logger.csv_file.flush()
    logger.append_header = not text


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Return a value as JSON, with a dict such as {"array": 7} for each kind that JSON lacks."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        arrays.append(np.asarray(value))
        kind = "array" if isinstance(value, np.ndarray) else "number"
        return {kind: len(arrays) - 1}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if value is keras.ops.less or value is keras.ops.greater:  # EarlyStopping chooses one.
        return {"better": value.__name__}
    if type(value) is dict:
        pairs = [[_encode(key, arrays), _encode(item, arrays)] for key, item in value.items()]
        return {"dict": pairs}
    if type(value) in CONTAINERS.values():
        arguments: list[Any] = [[_encode(item, arrays) for item in value]]
        if isinstance(value, collections.deque):
            arguments.append(value.maxlen)
        return {type(value).__name__: arguments}
    raise TypeError(f"{type(value).__name__} is not plain data")


def _decode(stored: Any, arrays: Sequence[np.ndarray]) -> Any:
    if not isinstance(stored, dict):
        return stored
    [(kind, content)] = stored.items()
    if kind == "array":
        return arrays[content]
    if kind == "number":
        return arrays[content][()]
    if kind == "better":
        return getattr(keras.ops, content)
    if kind == "dict":
        return {_decode(key, arrays): _decode(item, arrays) for key, item in content}
    items, *other_arguments = content
    return CONTAINERS[kind]([_decode(item, arrays) for item in items], *other_arguments)


def _digests(callback: Any) -> dict[str, Any]:
    """Return something small for each attribute, which changes when the attribute does."""
    digests: dict[str, Any] = {}
    for name, value in vars(callback).items():
        arrays: list[np.ndarray] = []
        try:
            text = json.dumps(_encode(value, arrays))
        except TypeError:
            digests[name] = id(value)
            continue
        in_memory = [array for array in arrays if not isinstance(array.base, np.memmap)]
        digests[name] = (text, [zlib.crc32(array.tobytes()) for array in in_memory])
    return digests
