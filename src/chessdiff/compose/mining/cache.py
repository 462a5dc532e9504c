"""Keep each game's tactics in the user's cache folder, so that no game is searched twice."""

import hashlib
import logging
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import chess
import chess.pgn
import msgspec

from chessdiff._runtime.files import user_cache
from chessdiff._version import VERSION
from chessdiff.compose.mining.tactics import Tactic, find_tactics
from chessdiff.compose.solving.solver import Point
from chessdiff.engines.stockfish import Stockfish
from chessdiff.puzzle import Puzzle

log = logging.getLogger(__name__)

FORMAT_VERSION = 1

_TABLE = "CREATE TABLE IF NOT EXISTS games (key TEXT PRIMARY KEY, tactics BLOB NOT NULL)"


class _Stored(msgspec.Struct, array_like=True):
    fen: str
    moves: str
    """In UCI, from the set-up move on."""
    ply: int
    played: str | None
    point: Point
    warnings: tuple[str, ...]
    follow_up: tuple[str, ...]


def cached_tactics(game: chess.pgn.Game, engine: Stockfish, sides: Collection[chess.Color]) -> list[Tactic]:
    """What `find_tactics` finds, from the cache if it has them. Raises `EngineError`.

    The key is a hash of all that decides them, so no name is stored. A cache that fails is done without.
    """
    moves = [(node.uci(), str(node.eval())) for node in game.mainline()]
    start = game.board().fen(), str(game.eval())
    settings = VERSION, engine.name, engine.nodes, sorted(sides)
    key = hashlib.sha256(msgspec.json.encode([settings, start, moves])).hexdigest()
    if stored := _execute("SELECT tactics FROM games WHERE key = ?", key):
        with suppress(ValueError, TypeError, msgspec.DecodeError):  # a damaged row is replaced
            return list(map(_restored, msgspec.json.decode(stored[0][0], type=list[_Stored])))
    tactics = list(find_tactics(game, engine, sides))
    _execute("REPLACE INTO games VALUES (?, ?)", key, msgspec.json.encode(list(map(_stored, tactics))))
    return tactics


def _execute(statement: str, *values: object) -> list[tuple[bytes]]:
    path = user_cache() / f"mined-{FORMAT_VERSION}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
            database.execute(_TABLE)
            return database.execute(statement, values).fetchall()
    except (OSError, sqlite3.Error) as error:
        _warn_once(path, str(error))
        return []


@cache
def _warn_once(path: Path, cause: str) -> None:
    log.warning(
        "%s cannot be used (%s), so every game is searched: delete it, or set CHESSDIFF_CACHE", path, cause
    )


def _stored(tactic: Tactic) -> _Stored:
    setup, played = tactic.puzzle.setup, tactic.played.uci() if tactic.played else None
    assert setup is not None
    moves, follow_up = f"{setup.move} {tactic.puzzle.uci}", tuple(map(str, tactic.follow_up))
    return _Stored(setup.fen, moves, tactic.ply, played, tactic.point, tactic.warnings, follow_up)


def _restored(stored: _Stored) -> Tactic:
    puzzle = Puzzle.parse(stored.fen, stored.moves, first_move="opponent")
    played = chess.Move.from_uci(stored.played) if stored.played else None
    follow_up = tuple(map(chess.Move.from_uci, stored.follow_up))
    return Tactic(puzzle, stored.ply, played, stored.point, stored.warnings, follow_up)
