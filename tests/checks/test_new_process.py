"""An answer passes only if a new process really gave the same result."""

import os
import threading
import time

import pytest

from tfhpc.checks import NotYet, _new_process
from tfhpc.checks._new_process import repeats


def test_only_a_result_that_depends_on_the_process_differs():
    assert repeats(lambda: sorted({"a", "b", "c"}))
    assert not repeats(lambda: hash("a"))


def test_the_answer_can_use_a_module_that_the_notebook_put_on_its_path(tmp_path, monkeypatch):
    (tmp_path / "my_helpers.py").write_text("def seven(): return 7")
    monkeypatch.syspath_prepend(tmp_path)
    assert repeats(__import__("my_helpers").seven)


def test_the_new_process_leaves_the_gpu_to_the_kernel(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    kernel = os.getpid()
    assert repeats(lambda: os.getpid() == kernel or os.getenv("CUDA_VISIBLE_DEVICES") == "")


def test_an_answer_that_was_not_tried_does_not_pass(monkeypatch):
    kernel, lock = os.getpid(), threading.Lock()
    with pytest.raises(NotYet, match=r"cannot be sent.*lock"):
        repeats(lambda: lock.locked())
    with pytest.raises(NotYet, match="stopped with ZeroDivisionError"):
        repeats(lambda: 1 / (os.getpid() == kernel))
    with pytest.raises(NotYet, match="stopped with status 3"):
        repeats(lambda: os.getpid() == kernel or os._exit(3))
    monkeypatch.setattr(_new_process, "PATIENCE_SECONDS", 0.1)
    with pytest.raises(NotYet, match="no answer"):
        repeats(lambda: os.getpid() == kernel or time.sleep(30))
