"""Records where a program is, and how it ends."""

from __future__ import annotations

import _thread
import atexit
import faulthandler
import os
import re
import sys
import time
import traceback
from contextlib import suppress
from typing import Any, NoReturn

from . import events

PAUSE = 0.5  # seconds between two looks at the program's line
_IS_NESTED = "TFHPC_TRIAL_PARENT" in os.environ  # Another Python started it, and may expect errors.


class _FailingExit(SystemExit):
    def __del__(self) -> None:
        """If the program is still running when this is thrown away, it has caught it."""
        with suppress(Exception):
            if sys._getframe().f_back is not None:
                events.record("exit-caught", "exit")


def watch() -> None:
    os.environ["TFHPC_TRIAL_PARENT"] = events.process()
    show_exception = sys.excepthook

    def on_exception(kind: Any, error: BaseException, trace: Any) -> None:
        if not isinstance(error, KeyboardInterrupt):
            record_error("exception", error)
        show_exception(kind, error, trace)

    def on_exit(status: Any = None) -> NoReturn:
        if status is None or (isinstance(status, int) and status == 0):
            raise SystemExit(status)
        _record_exit(status)
        raise _FailingExit(status)

    sys.excepthook = on_exception
    sys.exit = on_exit  # type: ignore[assignment]
    atexit.register(events.record, "ended", "ended")
    with suppress(Exception):  # There may be no standard error.
        faulthandler.enable(all_threads=False)
    # The threading module would list this thread, and some programs wait for all that it lists.
    _thread.start_new_thread(_follow, (_thread.get_ident(),))


def watch_threads(threading: Any) -> None:
    """An error ends only its own thread, and the program's status does not show it."""
    show_exception = threading.excepthook

    def on_exception(details: Any) -> None:
        is_own = events.places_in_traceback(details.exc_traceback)
        if is_own and isinstance(details.exc_value, Exception):
            record_error("exception", details.exc_value)
        show_exception(details)

    threading.excepthook = on_exception


def record_error(kind: str, error: BaseException, outer: list[Any] | None = None) -> None:
    """`outer` are the places that led to the call in which the error was seen."""
    message = "".join(traceback.format_exception_only(type(error), error)).strip()
    places = [*(outer or []), *events.places_in_traceback(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        message = f"{type(error).__name__}: {error.msg}"
        places.append(events.place(error.filename, error.lineno))
    elif isinstance(error, SystemExit):
        message = str(error.code)
    elif type(error).__module__.startswith("tensorflow") or "in user code" in message:
        places += _places_in_message(message)
    _record_ending(kind, message[:20_000], places)


def _places_in_message(message: str) -> list[dict[str, Any]]:
    """Code that runs in a graph is not in the traceback. TensorFlow quotes it in the message."""
    lines = re.findall(r'File "([^"]+)", line (\d+)', message)
    own = [(path, int(line)) for path, line in lines if events.is_own(path)]
    return [events.place(path, line) for path, line in own if os.path.exists(path)]


def _record_exit(status: Any) -> None:
    places = events.places_in_stack()
    handled = sys.exc_info()[1]
    message = "" if isinstance(status, int) else str(status)
    if handled is not None:  # as in: except OSError as error: sys.exit(error)
        places += events.places_in_traceback(handled.__traceback__)
    _record_ending("exit", message, places)


def _record_ending(kind: str, message: str, places: list[dict[str, Any]]) -> None:
    is_a_question = sys.argv[:1] == ["-c"]  # as in: python -c "import keras" || echo "No Keras"
    may_be_expected = _IS_NESTED or is_a_question
    name = "exit" if kind == "exit" else ""  # "exit-caught" replaces it.
    events.record(kind, name, message=message, places=places, may_be_expected=may_be_expected)


def _follow(main_thread: int) -> None:
    """A program that hangs, crashes or is killed cannot say where it was."""
    last = None
    while True:
        time.sleep(PAUSE)
        with suppress(Exception):
            places = events.places_in_stack(sys._current_frames()[main_thread])
            if places and places != last:
                events.record("position", "position", places=places)
                last = places
