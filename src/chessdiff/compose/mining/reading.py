"""Read games from PGN, Lichess's and chess.com's JSON, zip archives, open files and Python objects."""

import io
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count, zip_longest
from pathlib import Path
from typing import IO, Any, cast

import chess.pgn

from chessdiff.errors import FormatError
from chessdiff.formats.goals import variant_error
from chessdiff.formats.json.values import BadJson, json_values
from chessdiff.formats.letters import with_language
from chessdiff.formats.pgn.puzzles import read_pgn
from chessdiff.formats.records import Record
from chessdiff.formats.streams import Bytes, Source, Text, check_encoding, is_json, open_bytes, open_zip

Games = str | os.PathLike[str] | IO[str] | IO[bytes] | chess.pgn.Game
"""A path, ``-`` for standard input, a file's text, an open file, or one game."""

_ENDINGS = re.compile(r"(\.(pgn|txt|json|jsonl|ndjson|zip|gz|bz2|zstd?))+$", re.IGNORECASE)
_GAME_TEXT = re.compile(r'.*\n|\s*(\[\w+ "|\[?\s*\{\s*"|1\.\s*[a-hN])')
_UNNAMED = "games"


def read_games(
    games: Games | Iterable[Games], *, encoding: str | None = None, language: str | None = None
) -> Iterator[Record]:
    """Stream games, unchecked, with ids such as ``week-3``: the file's name and the game's number.

    Raises `FormatError` if a lone source has no game to read. Among several, that is an entry with an
    error, and so is damage further on in a file. Sources of one name are numbered through.
    """
    check_encoding(encoding)
    is_lone = isinstance(games, str | os.PathLike | chess.pgn.Game) or hasattr(games, "read")
    sources = cast(Iterable[Games], [games] if is_lone else games)
    is_lone = is_lone or (isinstance(sources, list | tuple) and len(sources) == 1)
    numbers: dict[str, Iterator[int]] = {}
    for given in sources:
        name, source, is_text = _opened(given)
        stem = "stdin" if name == "-" else _ENDINGS.sub("", Path(name).name)
        number = numbers.setdefault(stem, count(1))
        try:
            for entry in _read(name, source, "utf-8" if is_text else encoding, language):
                yield replace(entry, id=f"{stem}-{next(number)}")
        except (OSError, FormatError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            if is_lone:
                raise FormatError(f"{name}: {cause}") from None
            yield Record(name, 1, name, error=cause)


def _opened(games: Games) -> tuple[str, Source, bool]:
    """A source's name, where its bytes are, and whether they are text that is encoded here."""
    if isinstance(games, chess.pgn.Game):
        games = io.StringIO(str(games))
    elif isinstance(games, str) and _GAME_TEXT.match(games) and not os.path.exists(games):  # noqa: PTH110
        games = io.StringIO(games)  # `Path.exists` would raise for so long a name
    if isinstance(games, str | os.PathLike):
        return os.fspath(games), os.fspath(games), False
    if not hasattr(games, "read"):
        raise TypeError(f"games are paths, text, open files or chess.pgn.Games, not {type(games).__name__}")
    name = getattr(games, "name", None)
    is_text = isinstance(games.read(0), str)
    source = _Encoded(cast(IO[str], games)) if is_text else games
    return name if isinstance(name, str) else _UNNAMED, cast(IO[bytes], source), is_text


def _read(name: str, source: Source, encoding: str | None, language: str | None) -> Iterator[Record]:
    with open_bytes(source) as data:
        read = _zipped if data.head.startswith(b"PK\x03\x04") else _games_in
        entries = read(name, data, encoding, language)
        if (first := next(entries, None)) is None:
            raise FormatError(data.damage or "there are no PGN games in it")
        yield first
        yield from entries


def _zipped(name: str, data: Bytes, encoding: str | None, language: str | None) -> Iterator[Record]:
    """The games of each member that is named as a file of games. One that cannot be read is a bad game."""
    with data.on_disk() as file, open_zip(file) as archive:
        for member in archive.namelist():
            if not _ENDINGS.search(member) or Path(member).name.startswith("._"):  # macOS adds those
                continue
            try:
                with archive.open(member) as packed, open_bytes(packed) as inner:
                    yield from _games_in(f"{name}/{member}", inner, encoding, language)
            except (zipfile.BadZipFile, RuntimeError) as error:  # the second is for a password
                yield Record(f"{name}/{member}", 1, "", error=f"cannot be unpacked: {error}")


def _games_in(name: str, data: Bytes, encoding: str | None, language: str | None) -> Iterator[Record]:
    text = Text(data, encoding)
    if is_json(text.head, Path(name).suffix.lower()):
        entries = site_games(name, text)
    else:
        entries = with_language(read_pgn(name, text.lines(), whole_games=True), language)
    has_games = False
    for entry in entries:
        has_games = True
        yield entry
    if data.damage and has_games:
        yield Record(name, data.line, "", error=data.damage)


class _Encoded(io.RawIOBase):
    """An open text file as UTF-8 bytes."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._rest = file, b""

    def readinto(self, buffer: Any) -> int:
        try:
            ready = self._rest or self._file.read(len(buffer)).encode(errors="replace")
        except UnicodeError as error:
            raise FormatError(f"open it in binary mode, or with its own encoding: {error}") from None
        chunk, self._rest = ready[: len(buffer)], ready[len(buffer) :]
        buffer[: len(chunk)] = chunk
        return len(chunk)


def site_games(source: str, text: Text) -> Iterator[Record]:
    """An entry for each game in JSON text, with its facts as PGN's tags, or with an error."""
    for line, value in json_values(text):
        if value != {"games": []}:  # a month without games
            yield replace(_entry(source, value), line=line)


def _entry(source: str, game: Any) -> Record:
    if isinstance(game, BadJson):
        return Record(source, 1, "", error=str(game))
    pgn, moves, tags = _text(game, "pgn"), _text(game, "moves"), _tags(game)
    variant = _text(game, "rules") or _text(game, "variant") or _text(game, "variant", "key")
    if error := variant_error(variant, certain=True):
        return Record(source, 1, "", columns=tags, error=error)
    read = next(read_pgn(source, f"{pgn}\n".replace("\r\n", "\n").splitlines(True), whole_games=True), None)
    if read:
        read = replace(read, columns={**tags, **read.columns})
    if read and not (moves and "analysis" in game):
        return read
    if not (isinstance(game, dict) and "moves" in game and "players" in game):
        cause = "not a game as Lichess or chess.com give them: it has no pgn, nor players and moves"
        return Record(source, 1, "", columns=tags, error=cause)
    fen = _text(game, "initialFen")
    header = f'[FEN "{fen}"]\n\n' if fen else ""
    columns = read.columns if read else tags
    return Record(source, 1, "", fen, moves, columns, pgn=header + _with_evals(moves, game.get("analysis")))


def _tags(game: Any) -> dict[str, str]:
    """What the JSON itself says of the game. Only Lichess's has `players`."""
    on_lichess = isinstance(game, dict) and "players" in game and _text(game, "id")
    tags = {"Link": _text(game, "url") or (f"https://lichess.org/{on_lichess}" if on_lichess else "")}
    for side in "white", "black":
        level = _text(game, "players", side, "aiLevel")
        name = _text(game, "players", side, "user", "name") or _text(game, "players", side, "name")
        name = name or _text(game, side, "username")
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
