"""A real server of the test's own, on a free port of the loopback address."""

import socket
import threading
import time
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from itertools import cycle, islice
from tempfile import TemporaryDirectory

import chess

from chessdiff import Rater
from tests.stockfishes import real_stockfish
from tests.support import LEGAL_FEN, LEGAL_MOVES, ROOT, require

LEGAL = {"fen": LEGAL_FEN, "moves": LEGAL_MOVES}
GAMES = ROOT / "examples/games.pgn"
OPERA_GAME = "[Event " + GAMES.read_text(encoding="utf-8").split("[Event ")[1]
NODES = 5000
PATIENCE = 120
"""Seconds after which a test has hung."""

lite = cache(Rater.load)


def require_the_extra():
    require(
        all(map(find_spec, ["fastapi_offline", "uvicorn", "sqlalchemy", "httpx"])),
        "needs the serve extra, and httpx",
    )


@contextmanager
def running(
    rater=None, *, stockfish=None, names=(), public=False, prefix="", database=None, key=None, **limits
):
    """An httpx client for a new server with these limits."""
    require_the_extra()
    import httpx

    from chessdiff.attempts.store import Store
    from chessdiff.server.app import new_app
    from chessdiff.server.limits import Limits
    from chessdiff.server.listening import Server, address_of, listen
    from chessdiff.server.service import Service

    service = Service(rater or lite(), Limits(**limits), stockfish, NODES)
    folder = TemporaryDirectory()
    store = Store(database or f"{folder.name}/store.sqlite")
    server = Server(new_app(service, names=names, public=public, store=store, key=key), prefix)
    with folder, listen("127.0.0.1", 0) as listener:
        client = httpx.Client(base_url=address_of(listener), timeout=PATIENCE, trust_env=False, verify=False)
        client.server, client.store = server, store
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with client:
                yield client
        finally:
            server.should_exit = True
            thread.join(PATIENCE)
        assert not thread.is_alive(), "the server did not end"


def upload(client, data, mode="puzzles", name="upload"):
    """The response to a file that is sent with the coach's form."""
    return client.post("/coach/collections", data={"mode": mode}, files={"files": (name, data)})


@contextmanager
def begun(port, path, length, body=b"", kind="application/json"):
    """A connection on which a request's head, and perhaps a part of its body, has been sent."""
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
        head += f"Content-Length: {length}\r\n\r\n"
        connection.sendall(head.encode() + body)
        yield connection


def until(condition):
    """Wait for something that another thread or process will bring about."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class HeldRater:
    """`lite`, but its calls from threads of this name wait for `release`. It notes each batch's size."""

    def __init__(self, thread="rating"):
        self.name, self.bundles, self.refusal = lite().name, lite().bundles, lite().refusal
        self.thread, self.sizes = thread, []
        self.entered, self.release = threading.Event(), threading.Event()

    def rate(self, puzzles):
        puzzles = list(puzzles)
        self.sizes.append(len(puzzles))
        if threading.current_thread().name.startswith(self.thread):
            self.entered.set()
            assert self.release.wait(PATIENCE)
        return lite().rate(puzzles)


def stockfish():
    """The program's path."""
    with real_stockfish() as engine:
        return engine.path


def plies(count):
    """A legal line of knight moves from the start position."""
    return {
        "fen": chess.STARTING_FEN,
        "moves": " ".join(islice(cycle(["g1f3", "g8f6", "f3g1", "f6g8"]), count)),
    }
