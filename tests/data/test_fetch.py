"""`tfhpc fetch` against a loopback server, with small archives in the real formats."""

import gzip
import hashlib
import io
import multiprocessing
import os
import pickle
import struct
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tfhpc import data
from tfhpc.cli import main
from tfhpc.data import climates
from tfhpc.data.catalogue import DATA_SETS, KEYS
from tfhpc.data.fetch import fetch

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(0, 256, (20, 28, 28, 1), dtype=np.uint8)
COLOUR = RANDOM.integers(0, 256, (20, 32, 32, 3), dtype=np.uint8)
LABELS = RANDOM.integers(0, 10, 20, dtype=np.uint8)
# Forked, so that the processes inherit the catalogue that points at our server.
PROCESSES = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def archives(name):
    arrays = (GREY[:15, ..., 0], LABELS[:15], GREY[15:, ..., 0], LABELS[15:])
    if name == "fashion-mnist":
        headers = [struct.pack(f">xxBB{a.ndim}I", 8, a.ndim, *a.shape) for a in arrays]
        return [gzip.compress(h + a.tobytes()) for h, a in zip(headers, arrays, strict=True)]
    buffer = io.BytesIO()
    if name == "mnist":
        np.savez(buffer, **dict(zip(KEYS, arrays, strict=True)))
        return [buffer.getvalue()]
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        parts = {f"data_batch_{n + 1}": slice(3 * n, 3 * n + 3) for n in (3, 2, 1, 4, 0)}
        for member, rows in (parts | {"test_batch": slice(15, 20)}).items():
            red_green_blue = [COLOUR[rows, :, :, c].reshape(-1, 1024) for c in range(3)]
            batch = {b"data": np.hstack(red_green_blue), b"labels": LABELS[rows].tolist()}
            info = tarfile.TarInfo(f"cifar-10-batches-py/{member}")
            info.size = len(pickle.dumps(batch))
            archive.addfile(info, io.BytesIO(pickle.dumps(batch)))
    return [buffer.getvalue()]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path[1:])
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.server.stall:
            self.server.stall = False
            self.wfile.write(content[:100])
            self.server.stalled.set()
            self.server.released.wait(60)
        else:
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TFHPC_DATA", str(tmp_path / "staged"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.stall = {}, [], False
        server.stalled, server.released = threading.Event(), threading.Event()
        for name, real in DATA_SETS.items():
            downloads = []
            for download, content in zip(real.downloads, archives(name), strict=True):
                server.files[download.name] = content
                hashed = gzip.decompress(content) if download.hash_unzipped else content
                url = f"http://127.0.0.1:{server.server_port}/{download.name}"
                sha256 = hashlib.sha256(hashed).hexdigest()
                downloads.append(replace(download, url=url, sha256=sha256))
            monkeypatch.setitem(DATA_SETS, name, replace(real, downloads=tuple(downloads)))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.mark.parametrize("name", DATA_SETS)
@pytest.mark.parametrize("from_files", [False, True])
def test_stages_the_right_pixels_and_labels(server, name, from_files, tmp_path):
    for file, content in server.files.items():
        (tmp_path / file).write_bytes(content)
    assert main(["fetch", name, *(["--from", str(tmp_path)] if from_files else [])]) == 0
    assert bool(server.requests) != from_files
    (x_train, y_train), (x_test, y_test) = data.load(name)
    images = COLOUR if name == "cifar10" else GREY
    np.testing.assert_array_equal(x_train, images[:15])
    np.testing.assert_array_equal(x_test, images[15:])
    assert [*y_train, *y_test] == LABELS.tolist()


@pytest.mark.parametrize(
    ("content", "cause"), [(b"<html>Sign in</html>", "wrong checksum"), (None, "HTTP 404")]
)
def test_bad_download_stages_nothing_and_holds_up_no_other(server, capsys, content, cause):
    server.files["t10k-images-idx3-ubyte.gz"] = content
    assert main(["fetch", "fashion-mnist", "mnist"]) == 1
    assert cause in capsys.readouterr().err
    assert not data.is_staged("fashion-mnist") and data.is_staged("mnist")


def test_the_tiles_are_made_without_a_download(server, monkeypatch):
    monkeypatch.setattr(climates, "MOST_FILES", 0)  # The image files would take seconds.
    assert main(["fetch", "climates"]) == 0
    assert len(np.load(data.folder() / "climates/labels.npy")) == 10_997
    assert not server.requests


def test_dropped_connection_stages_nothing(server, capsys):
    server.stall = True
    server.released.set()
    assert main(["fetch", "mnist"]) == 1
    assert "login node" in capsys.readouterr().err and not data.is_staged("mnist")


def test_killed_download_is_made_good_by_the_next(server):
    server.stall = True
    process = PROCESSES.Process(target=fetch, args=["mnist"])
    process.start()
    assert server.stalled.wait(60)
    process.kill()
    process.join()
    assert not data.is_staged("mnist")
    fetch("mnist")
    assert len(data.load("mnist")[0][0]) == 15
    assert not list(data.folder().glob("*.partial"))


def test_thirty_at_once_download_once(server):
    processes = [PROCESSES.Process(target=fetch, args=["cifar10"]) for _ in range(30)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert {process.exitcode for process in processes} == {0}
    assert len(server.requests) == 1
    assert len(data.load("cifar10")[0][0]) == 15


def test_class_shares_a_read_only_folder(server, capfd, monkeypatch):
    fetch("mnist")
    data.folder().chmod(0o555)
    monkeypatch.chdir(data.folder())  # the folders above it are private to the test's user
    monkeypatch.setenv("TFHPC_DATA", ".")
    assert main(["fetch", "mnist"]) == 0  # imports all that a student's process will need
    data.load("mnist")

    def student():
        if os.geteuid() == 0:  # root may write anywhere
            os.setuid(65534)
        assert main(["fetch", "mnist"]) == 0
        assert len(data.load("mnist")[0][0]) == 15
        assert main(["fetch", "cifar10"]) == 1

    process = PROCESSES.Process(target=student)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert "export TFHPC_DATA=" in capfd.readouterr().err
