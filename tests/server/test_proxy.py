"""The server behind a real nginx, which is set up as docs/server.md says."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urljoin

import pytest

from tests.server.running import LEGAL, OPERA_GAME, PATIENCE, HeldRater, begun, running, stockfish, until
from tests.support import ROOT, require

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; {location} }}
}}
"""


@contextmanager
def behind_nginx(folder, rater=None, **limits):
    """A client of https://chess.test/chess/, as far as the server can tell."""
    require(NGINX, "needs nginx")
    with running(rater, names=["chess.test"], prefix="/chess", **limits) as client:
        [location] = re.findall("```nginx\n(.*?)```", (ROOT / "docs/server.md").read_text(), re.DOTALL)
        location = location.replace("127.0.0.1:8000", f"127.0.0.1:{client.base_url.port}")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (folder / "nginx.conf").write_text(CONFIG.format(port=port, location=location))
        with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
            try:
                until(lambda: nginx.poll() is not None or (folder / "nginx.pid").exists())
                assert nginx.poll() is None
                client.base_url = f"http://127.0.0.1:{port}/chess/"
                client.headers.update({"Host": "chess.test", "Origin": "https://chess.test"})
                yield client
            finally:
                nginx.terminate()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with behind_nginx(tmp_path_factory.mktemp("nginx")) as client:
        yield client


def test_the_api_answers_under_the_prefix_and_says_so_in_its_document(client):
    padded = json.dumps({"puzzles": [LEGAL]}) + " " * 2 * 10**6  # past nginx's own limit
    assert client.post("v1/rate", content=padded).json()["results"][0]["rating"]
    assert client.get("openapi.json").json()["servers"] == [{"url": "/chess"}]
    assert client.post("v1/rate/").status_code == 404
    assert client.post("v1/rate", headers={"Origin": "https://other.test"}).status_code == 403


@pytest.mark.parametrize("path", ["", "docs"])
def test_all_that_a_page_links_to_is_under_the_prefix(client, path):
    page = client.get(path)
    links = re.findall(r"""(?:src=|href=|url: )["']([^"'#]+)""", page.text)
    links = {urljoin(str(page.url), link) for link in links if not re.match("data:|https:", link)}
    assert links
    for link in links:
        assert link.startswith(str(client.base_url))
        assert client.get(link).status_code == 200


@pytest.mark.parametrize("path", ["", "docs", "health", "openapi.json", "nothing"])
def test_head_is_get_without_the_body(client, path):
    head, get = client.head(path), client.get(path)
    assert (head.status_code, head.content) == (404 if path == "nothing" else 200, b"")
    assert head.headers["Content-Type"] == get.headers["Content-Type"]
    assert int(head.headers["Content-Length"]) == len(get.content)


def test_head_has_no_body_without_a_proxy_either():
    with running() as client, socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE) as line:
        line.sendall(b"HEAD /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        assert re.fullmatch(rb"HTTP/1.1 200 OK(\r\n[^\r]+)+\r\n\r\n", line.makefile("rb").read())


def test_work_ends_with_the_proxy_s_client_and_a_full_server_is_still_healthy(tmp_path):
    rater, body = HeldRater(), json.dumps({"puzzles": [LEGAL] * 100}).encode()
    with behind_nginx(tmp_path, rater, open_requests=1) as client:
        with begun(client.base_url.port, "/chess/v1/rate", len(body), body):
            assert rater.entered.wait(PATIENCE)
            assert client.get("docs").status_code == 429
            assert client.get("health").json()["queued_puzzles"] == 100
        until(lambda: client.get("health").json()["queued_puzzles"] == 0)
        rater.release.set()
    assert rater.sizes == [64]


def test_mining_streams_its_progress_through_while_it_works(tmp_path):
    class HeldAtATactic(HeldRater):
        def rate(self, puzzles):
            return super().rate(puzzles) if (puzzles := list(puzzles)) else []

    rater, accept = HeldAtATactic("stockfish"), {"Accept": "application/x-ndjson"}
    asked = {"pgn": f'[White "Morphy"]\n\n1. e4 e5 2. Nf3 *\n\n{OPERA_GAME}', "player": "Morphy"}
    with behind_nginx(tmp_path, rater, stockfish=stockfish(), engine_requests=2) as client:
        with client.stream("POST", "v1/mine", json=asked, headers=accept) as answer:
            lines = map(json.loads, answer.iter_lines())
            assert [next(lines), next(lines)] == [{"done": 0, "total": 2}, {"done": 1, "total": 2}]
            assert rater.entered.wait(PATIENCE)
            rater.release.set()
            assert list(lines) == [{"done": 2, "total": 2}, client.post("v1/mine", json=asked).json()]
        failed = client.post("v1/mine", json=asked | {"player": "Tal"}, headers=accept)
        assert "Tal" in json.loads(failed.text.splitlines()[-1])["error"]

        rater.release.clear()
        with client.stream("POST", "v1/mine", json=asked, headers=accept):
            assert client.get("health").json()["engine_requests"] == 1
        until(lambda: client.get("health").json()["engine_requests"] == 0)
        rater.release.set()
