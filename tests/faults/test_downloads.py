"""Downloads that break off, from a server of our own on loopback."""

import gzip
import random
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import zstandard

from chessdiff.data.labels import fetch
from chessdiff.errors import FormatError
from tests.faults.jobs import download
from tests.faults.victims import PROCESSES, full_disk, leftovers

BODY = zstandard.compress(random.Random(0).randbytes(300_000))
BLOCK = 2**16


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


class RangePublisher(Publisher):
    """It serves ranges, and meets each request with the next of its `faults`: a status, or a cut."""

    def do_GET(self):
        body, fault = self.server.body, self.server.faults.pop(0) if self.server.faults else None
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        if isinstance(fault, int) or start >= len(body):
            return self.send_error(fault or 416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body) - start)
        self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.send_header("ETag", f'"{zlib.crc32(body)}"')
        self.end_headers()
        self.wfile.write(body[start : start + BLOCK] if fault == "cut" else body[start:])
        return self.server.may_close.wait()


@pytest.fixture
def ranges(server):
    server.RequestHandlerClass, server.faults, server.starts = RangePublisher, [], []
    return server


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("chessdiff._runtime.download.PAUSES", [0, 0])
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


def test_a_busy_server_and_cut_connections_are_tried_again_from_where_they_stopped(ranges, tmp_path):
    ranges.faults = [503, "cut", "cut", 503, "cut", "cut"]
    assert_the_rerun_is_whole(ranges, tmp_path)
    assert ranges.starts == [0, 0, BLOCK, 2 * BLOCK, 2 * BLOCK, 3 * BLOCK, 4 * BLOCK]


@pytest.mark.parametrize(("status", "tries"), [(404, 1), (503, 3)])
def test_trying_again_has_an_end(ranges, tmp_path, status, tries):
    ranges.faults = [status] * 9
    with pytest.raises(FormatError, match=str(status)):
        download(ranges.url, tmp_path)
    assert (len(ranges.starts), list(tmp_path.iterdir())) == (tries, [])


def test_a_killed_download_goes_on_where_it_stopped(ranges, tmp_path):
    ranges.faults = ["cut"]
    ranges.may_close.clear()
    job = PROCESSES.Process(target=download, args=(ranges.url, tmp_path))
    job.start()
    while job.is_alive() and not any(path.stat().st_size == BLOCK for path in tmp_path.iterdir()):
        job.join(0.02)
    job.kill()
    job.join()
    assert_the_rerun_is_whole(ranges, tmp_path)
    assert ranges.starts == [0, BLOCK]


@pytest.mark.parametrize("size", [300_000, 1000], ids=["as long", "shorter"])
def test_last_months_half_is_not_joined_to_this_months_file(ranges, tmp_path, size):
    ranges.faults = ["cut", 404]
    with pytest.raises(FormatError, match="404"):
        download(ranges.url, tmp_path)
    ranges.body = zstandard.compress(random.Random(1).randbytes(size))
    assert download(ranges.url, tmp_path).read_bytes() == ranges.body
    assert ranges.starts == [0, BLOCK, BLOCK, 0]


def test_jobs_that_share_a_cache_download_once(ranges, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: fetch(ranges.url, tmp_path / "file", check=lambda _: None), range(4)))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [BODY]
    assert ranges.starts == [0]
