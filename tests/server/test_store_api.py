"""The store over HTTP: the whole loop, the key, and servers that are killed."""

import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from tests.server.running import LEGAL, PATIENCE, require_the_extra, running, until
from tests.store.made_up import MARCH, gap, rated

MORPHY = {"id": "1/2 mörphy", "fen": "kbK5/pp6/1P6/8/8/8/8/R7 w - -", "moves": "Ra6 bxa6 b7#"}
ANN = {"player": "Ann/B", "puzzle": "legal"}
STORE_ROUTES = [
    ("POST", "/v1/puzzles"),
    ("GET", "/v1/puzzles/legal"),
    ("POST", "/v1/attempts"),
    ("GET", "/v1/players/Ann"),
    ("DELETE", "/v1/players/Ann"),
    ("GET", "/v1/players/Ann/next"),
]


def send(client, *attempts):
    answer = client.post("/v1/attempts", json={"attempts": attempts})
    assert answer.status_code == 200, answer.text
    return answer.json()["results"]


def test_the_whole_loop(database):
    with running(database=database) as client:
        asked = {"puzzles": [{"id": "legal", **LEGAL}, MORPHY, {**MORPHY, "id": "legal"}, {"fen": "8"}]}
        legal, morphy, taken, bad = client.post("/v1/puzzles", json=asked).json()["results"]
        assert legal.items() >= client.post("/v1/rate", json=asked).json()["results"][0].items()
        assert taken["error"] and bad["error"] and "history" not in legal
        assert client.get("/v1/puzzles/1%2F2 mörphy").json() == morphy
        assert len(client.get("/v1/players/Ann%2FB/next").json()["results"]) == 2

        attempt = {**ANN, "answer": "Bxf7+", "time": "2026-03-04T17:02:00Z"}
        assert send(client, attempt) == [{"status": "first", "solved": True, "error": None}]
        assert send(client, {**attempt, "time": 1772643720000})[0]["status"] == "duplicate"
        after = client.get("/v1/puzzles/legal").json()
        assert after["rating"] < after["predicted_rating"] == legal["rating"] and after["solved"] == 1
        ann = client.get("/v1/players/Ann%2FB").json()
        assert ann["low"] < ann["rating"] < ann["high"] and (ann["attempts"], ann["solved"]) == (1, 1)
        assert {one["theme"] for one in ann["themes"]} == set(legal["themes"])
        assert [one["week"] for one in ann["weeks"]] == ["2026-03-02"]
        assert client.get("/v1/players/Ann%2FB/next?theme=Mate in 2&chance=0.5").json() == {
            "results": [morphy],
            "doubted": 0,
        }
        for query in "count=0", "chance=1", "chance=nan", "theme=nonsense":
            assert client.get(f"/v1/players/Ann/next?{query}").status_code == 422

        assert client.delete("/v1/players/Ann%2FB").status_code == 200
        assert client.get("/v1/puzzles/legal").json() == legal
        for path in "/v1/players/Ann%2FB", "/v1/puzzles/absent", "/v1/puzzles/%00":
            assert client.get(path).status_code == 404


def test_a_bad_attempt_fails_alone_with_its_cause():
    causes = {
        "a JSON object": [],
        "puzzle: Field required": {"player": "Ann", "solved": True},
        "either solved or answer": {**ANN, "solved": True, "answer": "Bxf7+"},
        "solved: ": {**ANN, "solved": "perhaps"},
        "tme: ": {**ANN, "solved": True, "tme": 5},
        "time is 'yesterday'": {**ANN, "solved": True, "time": "yesterday"},
        "player_rating is": {**ANN, "solved": True, "player_rating": -1},
        "unknown puzzle '7'": {**ANN, "puzzle": 7, "solved": True},
        "address": {**ANN, "player": "Ann/next", "solved": True},
    }
    with running(puzzles=10) as client:
        client.post("/v1/puzzles", json={"puzzles": [{"id": "legal", **LEGAL}]})
        *refused, good = send(client, *causes.values(), {**ANN, "solved": 0})
        assert client.post("/v1/attempts", json={"attempts": [ANN] * 11}).status_code == 413
    assert [
        (cause, one) for cause, one in zip(causes, refused, strict=True) if cause not in one["error"]
    ] == []
    assert good == {"status": "first", "solved": False, "error": None}


def test_rating_stores_nothing_and_on_loopback_no_key_is_needed_but_through_a_proxy(caplog):
    with running() as client:
        assert client.post("/v1/rate", json={"puzzles": [LEGAL]}).status_code == 200
        assert client.get("/health").status_code == 200 and not client.store.database.file.exists()
        assert client.get("/v1/players/Ann/next").status_code == 200
        for name in "Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP":
            assert client.get("/v1/players/Ann/next", headers={name: "x"}).status_code == 401
        assert client.get("/v1/players/Ann/next", headers={"Referer": "http://club.test/"}).status_code == 401
        with socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE) as nginx:
            nginx.sendall(b"GET /v1/players/Ann/next HTTP/1.0\r\nHost: localhost\r\n\r\n")
            assert b" 401 " in nginx.recv(100)
        [key] = re.findall(r"/\?key=(\S+)", caplog.text)
        headers = {"Via": "x", "Authorization": f"Bearer {key}"}
        assert client.get("/v1/players/Ann/next", headers=headers).status_code == 200


def test_under_another_asgi_server_a_client_from_another_machine_needs_the_key():
    require_the_extra()
    from fastapi import Request

    from chessdiff.server.keys import may_come_from_elsewhere

    clients = [("127.0.0.1", 1), ("::1", 1), ("192.0.2.7", 1), ("a name", 1), None]
    requests = [Request({"type": "http", "headers": [], "client": client}) for client in clients]
    assert list(map(may_come_from_elsewhere, requests)) == [False, False, True, True, True]


@pytest.mark.parametrize("exposure", [{"public": True}, {"names": ["club.test"]}])
def test_once_others_can_reach_the_server_only_the_store_needs_the_key(exposure, monkeypatch):
    monkeypatch.setenv("CHESSDIFF_KEY", "open sesame")
    with running(**exposure) as client:
        for method, path in STORE_ROUTES:
            for headers in {}, {"Authorization": "Bearer"}, {"Authorization": b"Bearer open s\xe9same"}:
                refusal = client.request(method, path, headers=headers, content="no JSON")
                assert (refusal.status_code, refusal.headers["www-authenticate"]) == (401, "Bearer")
            assert (
                client.request(method, path, headers={"Authorization": "Bearer open sesame"}).status_code
                != 401
            )
        assert client.post("/v1/rate", json={"puzzles": [LEGAL]}).status_code == 200
        assert {client.get(path).status_code for path in ("/health", "/docs", "/openapi.json")} == {200}

        wrong = client.get("/?key=wrong")
        assert wrong.status_code == 401 and not client.cookies
        assert "That is not the key" in wrong.text and '<input name="key"' in wrong.text
        link = client.get("/?key=open sesame")
        assert (link.status_code, link.headers["location"]) == (303, "./")
        assert "HttpOnly" in link.headers["set-cookie"] and "sesame" not in link.headers["set-cookie"]
        assert client.get("/v1/players/Ann/next").headers["cache-control"] == "no-store"


def test_another_site_in_the_coachs_browser_can_neither_read_nor_write():
    others = [
        {"Origin": "http://other.test"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Host": "other.test"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ]
    with running() as client:
        for method, path in STORE_ROUTES:
            for headers in others:
                refusal = client.request(method, path, headers=headers, json={})
                assert refusal.status_code == (400 if "Host" in headers else 403)
        assert not client.store.database.file.exists()


@contextmanager
def serving(database, count, *flags):
    """Processes of `chessdiff serve` that start together, each with its `address` and all that it `told`."""
    require_the_extra()
    command = [sys.executable, "-m", "chessdiff", "serve", "--port=0", "--database", database, *flags]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
            for _ in range(count)
        ]
        for server in servers:
            stack.callback(server.kill)
        for server in servers:
            server.told = ""
            while "Serving" not in server.told:
                line = server.stderr.readline()
                assert line, server.told
                server.told += line
            server.address = re.search(r" at (http\S+)", line)[1]
        yield servers


def test_two_servers_with_16_clients_lose_and_double_nothing_when_one_is_killed(database):
    import httpx

    from chessdiff.attempts import Attempt
    from chessdiff.attempts.store import Store

    results, acknowledged, killed = rated(12), [], threading.Event()
    # Two clients send each player's attempts, one to each server. Half of the players give no times.
    attempts = [
        [
            Attempt(f"player {n}", one.id, (n + place) % 3 > 0, None, MARCH + place if n % 2 else None)
            for place, one in enumerate(results)
        ]
        for n in range(8)
    ]

    def client(number):
        doomed, told = number % 2 == 0, []
        for place, attempt in enumerate(attempts[number // 2]):
            if place == 9:
                assert killed.wait(PATIENCE)
            try:
                told += send(doomed_client if doomed else other_client, attempt._asdict())
                acknowledged.append(attempt)
            except httpx.TransportError:
                assert doomed
                told += send(other_client, attempt._asdict())
        return [one["status"] for one in told]

    with (
        serving(database, 2, "--allow-host=club.test") as servers,
        Store(database) as store,
        ExitStack() as stack,
    ):
        [key] = {re.search(r"/\?key=(\S+)", server.told)[1] for server in servers}
        options = {
            "headers": {"Authorization": f"Bearer {key}"},
            "timeout": PATIENCE,
            "trust_env": False,
            "verify": False,
        }
        doomed_client, other_client = (
            stack.enter_context(httpx.Client(base_url=one.address, **options)) for one in servers
        )
        store.add_puzzles(results)
        with ThreadPoolExecutor(16) as pool:
            statuses = pool.map(client, range(16))
            until(lambda: len(acknowledged) > 50)
            servers[0].kill()
            servers[0].wait()
            sure = set(acknowledged)
            kept = {one for name in {one.player for one in sure} for one in store.attempts(name)}
            killed.set()
            statuses = list(statuses)
        assert sure <= kept
        for own, one, other in zip(attempts, statuses[::2], statuses[1::2], strict=True):
            assert store.attempts(own[0].player) == own
            # No answer may say "first" if the server was killed between its commit and its answer.
            assert all(
                sorted(pair) in (["duplicate", "first"], ["duplicate"] * 2)
                for pair in zip(one, other, strict=True)
            )
        assert gap(store, results, [one for own in attempts for one in own]) < 0.1
