"""``chessdiff serve``: a page and an HTTP API."""

import os
import re
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from chessdiff.cli import options
from chessdiff.cli.output import tell
from chessdiff.errors import EngineError, SettingError, StoreError
from chessdiff.server.limits import Limits

if TYPE_CHECKING:
    from chessdiff.attempts.store import Store

app = typer.Typer(add_completion=False)


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another name by which clients reach the server. Repeatable."),
    ] = None,
    prefix: Annotated[
        str, typer.Option(metavar="PATH", help="The path under which a proxy offers it, as in /chess.")
    ] = "",
    database: options.Database = None,
    model: options.Models = None,
    rescale: options.Rescale = None,
    max_megabytes: Annotated[
        int, typer.Option(metavar="N", min=1, help="The size of one request.")
    ] = Limits.megabytes,
    max_puzzles: Annotated[int, typer.Option(metavar="N", min=1, help="In one request.")] = Limits.puzzles,
    max_games: Annotated[int, typer.Option(metavar="N", min=1, help="In one request.")] = Limits.games,
    max_queue: Annotated[
        int, typer.Option(metavar="N", min=1, help="Puzzles in all the requests at once.")
    ] = Limits.queued_puzzles,
    stockfish: options.StockfishPath = None,
    nodes: options.Nodes = None,
    nets: options.Nets = None,
    no_download: options.NoDownload = False,
    device: options.Device = "cpu",
) -> None:
    """Rate, explain, mine and keep attempts, in a browser or over HTTP.

    Ctrl-C or SIGTERM lets the requests in hand finish, and then it exits with 0.
    """
    needed = "alembic sqlalchemy cachetools fastapi fastapi_offline ifaddr python_multipart uvicorn"
    if not all(map(find_spec, needed.split())):
        raise SettingError("serving needs FastAPI, uvicorn and SQLAlchemy: pip install 'chessdiff[serve]'")
    import socket

    from chessdiff.attempts.store import Store
    from chessdiff.engines.stockfish import DEFAULT_NODES, find_stockfish
    from chessdiff.server.app import name_in, new_app
    from chessdiff.server.listening import address_of, is_public, listen, serve_until_signal
    from chessdiff.server.service import Service

    for name in allow_host or []:
        if not name_in(name):
            raise SettingError(f"--allow-host takes a name such as chess.example.org, not {name!r}")
    if not re.fullmatch(r"/?([\w~-][\w.~-]*(/|$))*", prefix, re.ASCII):
        raise SettingError(f"--prefix takes a path such as /chess, not {prefix!r}")
    prefix, notes = f"/{prefix.strip('/')}".rstrip("/"), []
    try:
        program = find_stockfish(stockfish)
    except EngineError as error:
        if stockfish:
            raise
        program, notes = None, [f"warning: mining and solving are off: {error}"]
    limits = Limits(max_megabytes, max_puzzles, max_games, queued_puzzles=max_queue)
    with listen(host, port) as listener, Store(database) as store:
        rater = options.load_rater(
            model, no_download, nets=nets, rescale=rescale, device=device, stockfish=stockfish
        )
        names, public = list(allow_host or []), is_public(listener)
        if host.lower() not in ("localhost", listener.getsockname()[0]):
            names.append(host)
        if public:
            names += [socket.gethostname(), f"{socket.gethostname()}.local"]
            notes.append("warning: rating has no login, so whoever can reach this machine can use it")
        app = new_app(
            Service(rater, limits, program, nodes or DEFAULT_NODES), names=names, public=public, store=store
        )
        address = address_of(listener)
        notes += _open_store(
            store,
            address,
            is_default=not (database or os.environ.get("CHESSDIFF_DATABASE")),
            needs_key=bool(names or prefix),
        )
        notes.append(f"Serving {rater.name} at {address} (the API is at {address}/docs). Ctrl-C stops it.")
        serve_until_signal(app, listener, lambda: tell(*notes), prefix)


def _open_store(store: "Store", address: str, *, is_default: bool, needs_key: bool) -> list[str]:
    """Open the store, and say where it is and how to get in. The default file is made only when needed."""
    file, notes = store.database.file, [f"The store is {store.database}."]
    try:
        if not (is_default and file) or os.path.exists(file):  # noqa: PTH110
            store.database.open()
        if needs_key and os.environ.get("CHESSDIFF_KEY", "").strip():
            notes.append("It needs the key in CHESSDIFF_KEY: open the server's address with /?key= and that.")
        elif needs_key:
            notes.append(f"It needs the key in this link: {address}/?key={store.access_key()}")
    except StoreError as error:
        if not is_default:
            raise
        return [f"warning: only rating, explaining and mining will work: {error}"]
    return notes
