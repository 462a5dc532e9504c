"""``chessdiff serve``: a page and an HTTP API."""

import re
from importlib.util import find_spec
from typing import Annotated

import typer

from chessdiff.cli import options
from chessdiff.cli.output import tell
from chessdiff.errors import EngineError, SettingError
from chessdiff.server.limits import Limits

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
    """Rate, explain and mine in a browser or over HTTP.

    Ctrl-C or SIGTERM lets the requests in hand finish, and then it exits with 0.
    """
    if not all(map(find_spec, ["cachetools", "fastapi", "fastapi_offline", "uvicorn"])):
        raise SettingError("serving needs FastAPI and uvicorn: pip install 'chessdiff[serve]'")
    import socket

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
    with listen(host, port) as listener:
        rater = options.load_rater(
            model, no_download, nets=nets, rescale=rescale, device=device, stockfish=stockfish
        )
        names, public = [host, *(allow_host or [])], is_public(listener)
        if public:
            names += [socket.gethostname(), f"{socket.gethostname()}.local"]
            notes.append("warning: the server has no login, so whoever can reach this machine can use it")
        app = new_app(Service(rater, limits, program, nodes or DEFAULT_NODES), names=names, public=public)
        address = address_of(listener)
        notes.append(f"Serving {rater.name} at {address} (the API is at {address}/docs). Ctrl-C stops it.")
        serve_until_signal(app, listener, lambda: tell(*notes), prefix)
