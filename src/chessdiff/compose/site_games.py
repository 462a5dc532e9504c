"""Games in JSON, as Lichess exports them and as chess.com's monthly archives hold them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

from chessdiff.formats.goals import variant_error
from chessdiff.formats.json_values import BadJson, json_values
from chessdiff.formats.pgn import read_pgn
from chessdiff.formats.records import Entry
from chessdiff.formats.streams import Text


def site_games(source: str, text: Text) -> Iterator[Entry]:
    """An entry for each game in JSON text, with its facts as PGN's tags, or with an error."""
    for line, value in json_values(text):
        if value != {"games": []}:  # a month without games
            yield replace(_entry(source, value), line=line)


def _entry(source: str, game: Any) -> Entry:
    if isinstance(game, BadJson):
        return Entry(source, 1, "", error=str(game))
    pgn, moves, tags = _text(game, "pgn"), _text(game, "moves"), _tags(game)
    variant = _text(game, "rules") or _text(game, "variant") or _text(game, "variant", "key")
    if error := variant_error(variant, certain=True):
        return Entry(source, 1, "", columns=tags, error=error)
    read = next(read_pgn(source, f"{pgn}\n".replace("\r\n", "\n").splitlines(True), whole_games=True), None)
    if read:
        read = replace(read, columns={**tags, **read.columns})
    if read and not (moves and "analysis" in game):
        return read
    if not (isinstance(game, dict) and "moves" in game and "players" in game):
        cause = "not a game as Lichess or chess.com give them: it has no pgn, nor players and moves"
        return Entry(source, 1, "", columns=tags, error=cause)
    fen = _text(game, "initialFen")
    header = f'[FEN "{fen}"]\n\n' if fen else ""
    columns = read.columns if read else tags
    return Entry(source, 1, "", fen, moves, columns, pgn=header + _with_evals(moves, game.get("analysis")))


def _tags(game: Any) -> dict[str, str]:
    """What the JSON itself says of the game. Only Lichess's has `players`."""
    on_lichess = isinstance(game, dict) and "players" in game and _text(game, "id")
    tags = {"Link": _text(game, "url") or (f"https://lichess.org/{on_lichess}" if on_lichess else "")}
    for side in "white", "black":
        level = _text(game, "players", side, "aiLevel")
        name = _text(game, "players", side, "user", "name") or _text(game, side, "username")
        tags[side.title()] = name or (level and f"Stockfish level {level}")
    with suppress(ValueError, OverflowError, OSError):
        tags["Date"] = f"{datetime.fromtimestamp(int(_text(game, 'createdAt')) / 1000, UTC):%Y.%m.%d}"
    return {name: value for name, value in tags.items() if value}


def _with_evals(moves: str, analysis: Any) -> str:
    """The moves with Lichess's score after each, as its PGN has them."""
    words, scores = moves.split(), analysis if isinstance(analysis, list) else []
    commented = []
    for word, score in zip_longest(words, scores[: len(words)]):
        commented.append(word)
        with suppress(ValueError):
            mate = _text(score, "mate")
            pawns = f"#{int(mate)}" if mate else f"{int(_text(score, 'eval')) / 100:.2f}"
            commented.append(f"{{ [%eval {pawns}] }}")
    return " ".join(commented)


def _text(value: Any, *keys: str) -> str:
    """The text or number at this path of keys, or nothing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
