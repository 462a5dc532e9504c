"""Whom the server answers, and how much it takes on."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.running import LEGAL, OPERA_GAME, PATIENCE, HeldRater, begun, running, until, upload


@pytest.fixture(scope="module")
def small():
    with running(
        key="k", names=["chess.test", "localhost"], megabytes=1, puzzles=3, games=2, solved_puzzles=1
    ) as client:
        client.headers["Authorization"] = "Bearer k"
        yield client


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST:8000", "localhost.", "127.0.0.1:1", "[::1]:8000", "chess.test:443"]
)
def test_its_own_names_are_answered(small, host):
    assert small.get("/health", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["other.test", "localhost.other.test", "127.0.0.1.other.test", "a@localhost", "192.0.2.1", ""]
)
def test_any_other_host_header_is_refused_on_every_route(small, host):
    for path in "/", "/health", "/docs", "/v1/rate":
        response = small.get(path, headers={"Host": host})
        assert response.status_code == 400
        assert "--allow-host" in response.json()["error"]


def test_a_public_server_answers_to_any_address_but_to_no_other_name():
    with running(public=True) as client:
        assert client.get("/health", headers={"Host": "192.0.2.1:8000"}).status_code == 200
        assert client.get("/health", headers={"Host": "other.test"}).status_code == 400


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("http://localhost:8000", 200),
        ("https://chess.test", 200),
        ("http://localhost:9000", 403),
        ("http://other.test", 403),
        ("null", 403),
    ],
)
def test_only_its_own_pages_may_send_requests(small, origin, status):
    headers = {"Host": "localhost:8000", "Origin": origin}
    assert small.post("/v1/rate", json={"puzzles": [LEGAL]}, headers=headers).status_code == status


def test_no_path_in_a_request_is_read(small, tmp_path):
    path = tmp_path / "private.pgn"
    path.write_text(f'[Event "a secret"]\n[FEN "{LEGAL["fen"]}"]\n\n{LEGAL["moves"]} *\n')
    name = str(path)
    rated = small.post("/v1/rate", json={"puzzles": [name, {"fen": name, "moves": name}]})
    assert [row["rating"] for row in rated.json()["results"]] == [None, None]
    assert small.post("/v1/mine", json={"pgn": name}).status_code == 422
    assert small.post("/v1/rate", json={"puzzles": [], "model": name}).status_code == 422
    for own in name, "-":
        for mode in "puzzles", "games":
            assert upload(small, b"", mode, own).status_code == 422


def test_a_body_that_is_too_large_is_refused_before_it_is_sent(small):
    with begun(small.base_url.port, "/v1/rate", 10**6 + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("path", ["/v1/rate", "/v1/explain", "/v1/mine", "/coach/collections"])
def test_a_body_of_unstated_length_is_refused_too(small, path):
    response = small.post(path, content=iter([b" " * 10**5] * 11))
    assert response.status_code == 413
    assert "more than 1 MB" in response.json()["error"]


def test_too_many_puzzles_or_games_are_refused(small):
    assert small.post("/v1/rate", json={"puzzles": [LEGAL] * 3}).status_code == 200
    refused = {
        "3 puzzles in": small.post("/v1/rate", json={"puzzles": [LEGAL] * 4}),
        "3 puzzles": upload(small, json.dumps([LEGAL] * 4)),
        "1 puzzles to solve": small.post("/v1/rate", json={"puzzles": [LEGAL] * 2, "solve": True}),
        "2 games in": small.post("/v1/mine", json={"pgn": OPERA_GAME * 3}),
        "2 games": upload(small, OPERA_GAME * 3, "games"),
    }
    for cause, response in refused.items():
        assert response.status_code == 413
        assert f"more than {cause}" in response.json()["error"]


def test_a_stalled_body_is_given_up():
    with running(upload_seconds=0.05) as client, begun(client.base_url.port, "/v1/rate", 9) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


@pytest.mark.parametrize("limit", [{"queued_puzzles": 2}, {"open_requests": 1}])
def test_a_full_queue_gives_429_at_once_and_then_clears(limit):
    rater = HeldRater()
    with running(rater, **limit) as client, ThreadPoolExecutor() as pool:
        first = pool.submit(client.post, "/v1/rate", json={"puzzles": [LEGAL] * 3})
        assert rater.entered.wait(PATIENCE)
        refused = [client.post("/v1/rate", json={"puzzles": [LEGAL]}), upload(client, json.dumps(LEGAL))]
        queued = client.get("/health").json()["queued_puzzles"]
        rater.release.set()
        assert [(one.status_code, one.headers["Retry-After"]) for one in refused] == [(429, "1")] * 2
        assert queued == 3
        assert first.result().status_code == 200
        until(lambda: client.post("/v1/rate", json={"puzzles": [LEGAL]}).status_code == 200)
