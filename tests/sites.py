"""A loopback server that answers as Lichess's and chess.com's documents say that they do."""

import json
import re
import threading
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from chessdiff.compose.mining import sites

LEGAL_GAME = "e4 e5 Nf3 d6 Bc4 Bg4 Nc3 g6 Nxe5 Bxd1 Bxf7+ Ke7 Nd5#"
NEWEST = datetime(2024, 3, 25, 12, tzinfo=UTC)


def lichess_game(number, name="Ann", **more):
    """Legal's mate by `name`. Game 0 is the newest, and each is ten days after the next."""
    return {
        "id": f"game{number:04}",
        "variant": "standard",
        "createdAt": int((NEWEST - timedelta(10 * number)).timestamp() * 1000),
        "players": {"white": {"user": {"name": name}, "rating": 1500}, "black": {"aiLevel": 1}},
        "moves": LEGAL_GAME,
        **more,
    }


def chesscom_game(number, name="Ann", **more):
    return {
        "url": f"https://chess.test/game{number:04}",
        "pgn": f'[White "{name}"]\n[Black "Ben"]\n\n1. {LEGAL_GAME} 1-0\n',
        "end_time": int((NEWEST - timedelta(10 * number)).timestamp()),
        "rules": "chess",
        "white": {"username": name},
        "black": {"username": "Ben"},
        **more,
    }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        address, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(address.query))
        server.asked.append((address.path, query, self.headers))
        fault = server.faults.pop(0) if server.faults else None
        if callable(fault):
            fault = fault()
        status, headers, body = fault if isinstance(fault, tuple) else self.reply(address.path, query)
        self.send_response(status)
        for header in {**headers, "Transfer-Encoding": "chunked", "Connection": "close"}.items():
            self.send_header(*header)
        self.end_headers()
        is_cut = isinstance(fault, float)
        body = body[: int(len(body) * fault)] if is_cut else body
        pieces = [body[start : start + 100] for start in range(0, len(body), 100)] + ([] if is_cut else [""])
        self.wfile.write("".join(f"{len(piece):x}\r\n{piece}\r\n" for piece in pieces).encode())

    def reply(self, path, query):
        server, is_named = self.server, self.headers["User-Agent"].startswith("chessdiff/")
        if found := re.fullmatch("/lichess/games/user/([^/]+)", path):
            if not is_named or found[1].lower() not in server.lichess:
                return 404, {}, "<html>Page not found</html>"
            if self.headers["Accept"] != "application/x-ndjson":
                return 200, {}, '[Event "PGN"]\n'
            low, high = int(query.get("since", 0)), int(query.get("until", 2**63))
            games = [game for game in server.lichess[found[1].lower()] if low <= game["createdAt"] <= high]
            hidden = None if query.get("evals") == "true" else "analysis"
            lines = (json.dumps({key: game[key] for key in game if key != hidden}) + "\n" for game in games)
            return 200, {}, "".join(list(lines)[: int(query.get("max", 2**31))])
        name, page = re.fullmatch("/chesscom/player/([^/]+)/games/(.+)", path).groups()
        if not is_named or name != name.lower() or name not in server.chesscom:
            return 403 if not is_named else 301 if name != name.lower() else 404, {}, "{}"
        months = defaultdict(list)
        for game in reversed(server.chesscom[name]):
            months[f"{datetime.fromtimestamp(game['end_time'], UTC):%Y/%m}"].append(game)
        listed = [f"{server.address}/elsewhere/{month}" for month in months]
        return 200, {}, json.dumps({"archives": listed} if page == "archives" else {"games": months[page]})

    def log_message(self, *_):
        pass


@contextmanager
def both_sites():
    """The server, which stands for both sites meanwhile. Nothing is waited for: `waits` has the seconds.

    `lichess` and `chesscom` map names in lower case to games, newest first. `asked` gets each request's path,
    query and headers. Each of `faults` spoils one reply: (status, headers, body) takes its place, a float is
    the share of it that is sent, `None` leaves it whole, and a function gives one of those.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server, pytest.MonkeyPatch.context() as patch:
        server.address = f"http://127.0.0.1:{server.server_port}"
        server.lichess, server.chesscom, server.asked, server.faults, server.waits = {}, {}, [], [], []

        class Clock:
            sleep = staticmethod(server.waits.append)
            monotonic = staticmethod(lambda: sum(server.waits))

        patch.setenv("no_proxy", "127.0.0.1")
        patch.delenv("CHESSDIFF_CONTACT", raising=False)
        patch.setattr(sites, "ADDRESSES", {site: f"{server.address}/{site}" for site in sites.ADDRESSES})
        patch.setattr(sites, "time", Clock)
        patch.setattr(sites, "_resting_until", defaultdict(float))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
