"""No request and no client holds the server up. Work is counted here, never timed."""

import asyncio
import bz2
import gzip
import io
import json
import random
import socket
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from chessdiff.engines.stockfish import Stockfish
from chessdiff.formats import streams
from chessdiff.formats.records import Record
from tests.server.running import (
    LEGAL,
    OPERA_GAME,
    PATIENCE,
    HeldRater,
    begun,
    plies,
    require_the_extra,
    running,
    stockfish,
    until,
    upload,
)


@pytest.fixture(autouse=True)
def extra():
    require_the_extra()


@pytest.fixture(scope="module")
def client():
    with running(megabytes=1) as client:
        yield client


@pytest.fixture
def unpacked(monkeypatch):
    """The size so far of the file that is being read, at each of its pieces. Clearing `go` holds it."""

    class Sizes(list):
        go = threading.Event()

    def check(size, packed):
        sizes.append(size)
        assert sizes.go.wait(PATIENCE)
        real(size, packed)

    sizes, real = Sizes(), streams.check_expansion
    sizes.go.set()
    monkeypatch.setattr(streams, "check_expansion", check)
    return sizes


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("games.pgn", data)
    return file.getvalue()


@pytest.mark.parametrize("what", ["puzzles", "games"])
@pytest.mark.parametrize(
    "pack",
    [
        lambda head: gzip.compress(head) + gzip.compress(b"\n" * 2**20) * 49,
        lambda head: bz2.compress(head) + bz2.compress(b"\n" * 2**20) * 250,
        lambda head: zipped(head + b"\n" * 2**22),
    ],
    ids=["gzip", "bzip2", "zip"],
)
def test_blank_lines_that_unpack_too_far_are_refused_before_any_is_read(client, pack, what, monkeypatch):
    monkeypatch.setattr(streams.Text, "__init__", None)
    body = pack((OPERA_GAME if what == "games" else f"fen,moves\n{LEGAL['fen']},{LEGAL['moves']}\n").encode())
    response = upload(client, body, what)
    assert response.status_code == 413
    assert "once unpacked" in response.json()["error"]


def test_a_file_may_unpack_past_the_limit_on_a_body(client):
    rows = [{**LEGAL, "note": random.Random(row).randbytes(5000).hex() * 10} for row in range(20)]
    body = gzip.compress("\n".join(map(json.dumps, rows)).encode())
    assert len(body) < 10**6 < len(gzip.decompress(body))
    assert upload(client, body).status_code < 400


def test_a_file_that_takes_too_long_to_read_is_refused(client, monkeypatch):
    monkeypatch.setattr("chessdiff.server.messages._READING_SECONDS", -1)
    response = upload(client, json.dumps(LEGAL))
    assert response.status_code == 413
    assert "seconds of reading" in response.json()["error"]


def test_reading_ends_when_its_client_goes(unpacked, monkeypatch):
    monkeypatch.setattr("chessdiff.server.messages._readers", readers := ThreadPoolExecutor(1))
    unpacked.go.clear()
    body = gzip.compress(json.dumps(LEGAL).encode() + b"\n" * 4 * 10**6)
    with running(open_requests=1) as client:
        form = client.build_request("POST", "/coach/collections", files={"files": ("upload", body)})
        body, kind = form.read(), form.headers["Content-Type"]
        with begun(client.base_url.port, form.url.path, len(body), body, kind):
            until(lambda: unpacked)
        until(lambda: client.get("/docs").status_code == 200)
        unpacked.go.set()
        readers.shutdown()
    assert len(unpacked) == 1


def test_rating_ends_when_its_client_goes():
    rater, body = HeldRater(), json.dumps({"puzzles": [LEGAL] * 1000}).encode()
    with running(rater) as client:
        with begun(client.base_url.port, "/v1/rate", len(body), body):
            assert rater.entered.wait(PATIENCE)
        until(lambda: client.get("/health").json()["queued_puzzles"] == 0)
        rater.release.set()
        client.post("/v1/rate", json={"puzzles": [LEGAL]})
    assert rater.sizes == [64, 1]


def test_stockfish_stops_in_the_middle_of_a_game_when_its_client_goes(monkeypatch):
    searches, release, real = [], threading.Event(), Stockfish._retried

    def search(*arguments, **options):
        searches.append(release.is_set())
        assert release.wait(PATIENCE)
        return real(*arguments, **options)

    path, body = stockfish(), json.dumps({"pgn": OPERA_GAME}).encode()
    monkeypatch.setattr(Stockfish, "_retried", search)
    monkeypatch.setattr(Stockfish, "scale", 1.0)
    with running(stockfish=path) as client:
        with begun(client.base_url.port, "/v1/mine", len(body), body):
            until(lambda: searches)
        until(lambda: client.get("/health").json()["engine_requests"] == 0)
        release.set()
    assert searches == [False]


def test_a_short_request_waits_for_one_very_long_line_and_not_for_all():
    rater, body = HeldRater(), json.dumps({"puzzles": [plies(999)] * 128}).encode()
    with (
        running(rater) as client,
        ThreadPoolExecutor() as pool,
        begun(client.base_url.port, "/v1/rate", len(body), body),
    ):
        assert rater.entered.wait(PATIENCE)
        short = pool.submit(client.post, "/v1/rate", json={"puzzles": [LEGAL] * 3})
        until(lambda: client.get("/health").json()["queued_puzzles"] == 131)
        rater.release.set()
        assert short.result().json()["results"][0]["rating"]
    assert rater.sizes[:2] == [1, 3]


@pytest.mark.parametrize(("depth", "status"), [(20, 200), (800, 400)])
@pytest.mark.parametrize("nest", ["[%s]", '{"a": %s}'])
def test_deep_json_is_the_client_s_fault(client, nest, depth, status):
    value = "1"
    for _ in range(depth):
        value = nest % value
    puzzle = json.dumps({**LEGAL, "note": "%s"}).replace('"%s"', value)
    assert client.post("/v1/rate", content=f'{{"puzzles": [{puzzle}]}}').status_code == status
    assert upload(client, puzzle).status_code < 500


@pytest.mark.parametrize(
    "sent",
    [
        b"GET /health HTTP/1.1\r\nHost: loc",
        b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\nGET /hea",
        b"POST /v1/rate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n{",
    ],
    ids=["half", "half of a second request", "a body that was refused"],
)
def test_a_request_that_never_comes_whole_loses_its_connection(client, sent, monkeypatch):
    monkeypatch.setattr("chessdiff.server.listening._HEADER_SECONDS", 0)
    with socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE) as connection:
        connection.sendall(sent)
        with pytest.raises(ConnectionError):
            for _ in range(PATIENCE * 20):  # dribbling does not keep it open
                connection.sendall(b"a")
                time.sleep(0.05)


def test_headers_without_end_lose_their_connection(client, monkeypatch):
    monkeypatch.setattr("chessdiff.server.listening._HEADER_SECONDS", 10 * PATIENCE)
    assert client.get("/health", headers={"Cookie": "a" * 30_000}).status_code == 200
    with socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nCookie: ")
        with pytest.raises(ConnectionError):
            for _ in range(500):
                connection.sendall(b"a" * 2**16)


def test_a_client_that_waits_for_its_answer_keeps_its_connection(monkeypatch):
    rater = HeldRater()
    with running(rater) as client, ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.post, "/v1/rate", json={"puzzles": [LEGAL]})
        assert rater.entered.wait(PATIENCE)
        monkeypatch.setattr("chessdiff.server.listening._HEADER_SECONDS", 0)
        with socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE) as silent:
            assert silent.recv(1) == b""
        rater.release.set()
        assert waiting.result().status_code == 200


@pytest.mark.parametrize("stopping", [False, True])
def test_a_client_that_never_reads_is_dropped_and_does_not_keep_the_server_alive(stopping, monkeypatch):
    monkeypatch.setattr("chessdiff.server.listening._READING_SECONDS", 10 * PATIENCE if stopping else 0)
    monkeypatch.setattr("chessdiff.server.listening._STOPPING_SECONDS", 0 if stopping else 10 * PATIENCE)
    body = json.dumps({"puzzles": [{**LEGAL, "id": "é" * 50_000}] * 40}, ensure_ascii=False).encode()
    with ExitStack() as later, running() as client:  # which checks that the server has ended
        connection = later.enter_context(begun(client.base_url.port, "/v1/rate", len(body), body))
        assert connection.recv(12) == b"HTTP/1.1 200"
        if not stopping:
            until(lambda: not client.server.server_state.connections)


def test_records_that_repeat_one_long_text_count_it_each_time():
    from chessdiff.server.limits import Limits, Refusal
    from chessdiff.server.messages import read_file

    def read(count):  # as from a workbook, whose cells share their strings
        records = [Record("a.xlsx", 1, "", columns={"note": "a" * 30_000})] * count
        return asyncio.run(read_file(b"", "a.xlsx", lambda _: records, "puzzles", Limits(megabytes=1)))

    assert len(read(50)) == 50
    with pytest.raises(Refusal, match="once unpacked"):
        read(100)
