"""Downloads that break off, from a server of our own on loopback."""

import gzip
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import zstandard

from chessdiff.data.database import fetch
from chessdiff.errors import FormatError
from tests.faults.jobs import download
from tests.faults.victims import PROCESSES, full_disk, leftovers

BODY = zstandard.compress(random.Random(0).randbytes(300_000))


class Publisher(BaseHTTPRequestHandler):
    """It states no length, so that only the content shows whether all has come."""

    def do_GET(self):
        self.send_response(200)
        for header in self.server.headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(self.server.body)
        self.server.may_close.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.body, server.headers, server.may_close = BODY, {}, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/file"
        server.may_close.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_close.set()
        server.shutdown()


def assert_the_rerun_is_whole(server, folder):
    server.body = BODY
    server.may_close.set()
    path = download(server.url, folder)
    assert (list(folder.iterdir()), path.read_bytes()) == ([path], BODY)


def test_killed_midway(server, tmp_path):
    server.body = BODY[:200_000]
    server.may_close.clear()
    job = PROCESSES.Process(target=download, args=(server.url, tmp_path))
    job.start()
    while job.is_alive() and not any(path.stat().st_size for path in tmp_path.iterdir()):
        job.join(0.02)
    job.kill()
    job.join()
    assert [path.name for path in tmp_path.iterdir()] == leftovers(tmp_path) != []
    assert_the_rerun_is_whole(server, tmp_path)


def test_a_full_disk(server, tmp_path, capsys):
    with full_disk(100_000), pytest.raises(FormatError, match=r"too large: .*lichess_db_puzzle\.csv\.zst'"):
        download(server.url, tmp_path)
    assert not list(tmp_path.iterdir())
    assert_the_rerun_is_whole(server, tmp_path)


def test_a_server_that_stops_early_as_if_it_were_done(server, tmp_path):
    server.body = BODY[:200_000]
    with pytest.raises(FormatError, match="cut off"):
        download(server.url, tmp_path)
    assert_the_rerun_is_whole(server, tmp_path)


def test_what_a_server_compresses_cannot_expand_without_limit(server, tmp_path):
    server.body, server.headers = gzip.compress(bytes(10**6)), {"Content-Encoding": "gzip"}
    with pytest.raises(OSError, match="more than 100,000 bytes arrived"):
        fetch(server.url, tmp_path / "file", check=lambda _: None, limit=100_000)
    assert not list(tmp_path.iterdir())
