"""`chessdiff serve`: how it starts, and how it ends."""

import http.client
import json
import re
import signal
import socket
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from chessdiff.cli.main import app
from tests.server.running import LEGAL, PATIENCE, require_the_extra
from tests.support import ROOT


@pytest.fixture
def started(monkeypatch):
    """Runs the command up to the point where it would serve."""
    require_the_extra()
    monkeypatch.setattr("chessdiff.server.listening.serve_until_signal", lambda _, __, ready, ___: ready())
    return lambda *flags: CliRunner().invoke(app, ["serve", "--port=0", *flags])


def test_it_listens_on_loopback(started):
    result = started()
    assert result.exit_code == 0
    assert "at http://127.0.0.1:" in result.stderr
    assert "login" not in result.stderr


def test_it_prints_the_key_only_where_one_is_needed_and_it_made_that(started, monkeypatch):
    assert "key=" not in started().stderr
    for flag in "--allow-host=localhost", "--prefix=/chess":
        assert re.search(r"http://127\.0\.0\.1:\d+/\?key=[\w-]{32}", started(flag).stderr)
    monkeypatch.setenv("CHESSDIFF_KEY", "sesame")
    told = started("--allow-host=chess.test").stderr
    assert "CHESSDIFF_KEY" in told and "sesame" not in told


def test_a_database_that_fails_stops_it_only_if_it_was_asked_for(started, monkeypatch, tmp_path):
    (tmp_path / "store.sqlite").write_text("no database " * 20)
    asked = started(f"--database={tmp_path}/store.sqlite")
    assert asked.exit_code == 2 and "not a database" in asked.stderr
    monkeypatch.delenv("CHESSDIFF_DATABASE")
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path)
    default = started()
    assert default.exit_code == 0 and "warning: only rating" in default.stderr


def test_elsewhere_it_says_that_it_has_no_login(started, monkeypatch):
    from chessdiff.server.listening import is_public

    class Everywhere:
        def getsockname(self):
            return "0.0.0.0", 8000

    # The socket itself stays on loopback.
    monkeypatch.setattr("chessdiff.server.listening.is_public", lambda _: is_public(Everywhere()))
    assert "has no login" in started().stderr


def test_a_port_in_use_is_named(started):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = started(f"--port={port}")
    assert result.exit_code == 2
    assert "--port" in result.stderr
    assert str(port) in result.stderr


def test_an_allowed_host_is_a_name(started):
    assert "chess.example.org" in started("--allow-host=https://chess.test/").stderr


@pytest.mark.parametrize("prefix", ["https://chess.test/chess", "/a b", "//chess", "/..", "/échecs", '/"'])
def test_a_prefix_is_a_plain_path(started, prefix):
    result = started(f"--prefix={prefix}")
    assert result.exit_code == 2
    assert "such as /chess" in result.stderr


@pytest.mark.parametrize(("given", "used"), [("chess/", "/chess"), ("/a/b", "/a/b"), ("/", "")])
def test_the_prefix_reaches_the_server_with_one_slash_in_front(started, monkeypatch, given, used):
    prefixes = []
    monkeypatch.setattr(
        "chessdiff.server.listening.serve_until_signal", lambda *all: prefixes.append(all[-1])
    )
    started(f"--prefix={given}")
    assert prefixes == [used]


def test_it_starts_without_stockfish_unless_one_was_named(started, monkeypatch, tmp_path):
    monkeypatch.setenv("CHESSDIFF_STOCKFISH", str(tmp_path / "absent"))
    result = started()
    assert result.exit_code == 0
    assert "mining and solving are off" in result.stderr
    assert started("--stockfish", str(tmp_path / "absent")).exit_code == 2


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    result = CliRunner().invoke(app, ["serve", "--port=0"])
    assert result.exit_code == 2
    assert "chessdiff[serve]" in result.stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_a_request_finish(ending):
    require_the_extra()
    body = json.dumps({"puzzles": [LEGAL] * 100}).encode()
    command = [sys.executable, "-m", "chessdiff", "serve", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(next(m for line in process.stderr if (m := re.search(r"127.0.0.1:(\d+)", line)))[1])
            busy, idle = (http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE) for _ in range(2))
            busy.request("POST", "/v1/rate", body[:10], {"Content-Length": len(body)})
            idle.request("GET", "/health")
            idle.getresponse().read()
            process.send_signal(ending)
            assert idle.sock.recv(1) == b""  # the server has begun to stop
            busy.send(body[10:])
            rows = json.load(busy.getresponse())["results"]
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
        [said] = process.stderr.readlines()
    assert "requests in hand" in said
    assert len(rows) == 100
    assert all(row["rating"] for row in rows)


def test_the_benchmark_prints_its_tables():
    require_the_extra()
    pytest.importorskip("psutil")
    flags = ["--count=200", "--rounds=1", "--requests=100", "--no-mining"]
    output = subprocess.check_output([sys.executable, ROOT / "benchmarks/server.py", *flags], text=True)
    assert re.search(r"\| The server, with 32 clients .* \| (0 of 200|\d of 200, by 1 at most) \|", output)
    assert "| 32 | 200 |" in output
    assert "| Resident MB |" in output
