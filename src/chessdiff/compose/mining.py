"""Find and rate the tactics in files of games, and say whether the player found each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import chess

from chessdiff._runtime.parallel import ordered_map
from chessdiff.compose.games import check_game, name_of, read_games, sides_of, title_of
from chessdiff.compose.tactics import Tactic, find_tactics
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import EngineError, FormatError, PuzzleError, SettingError
from chessdiff.formats.records import Entry, Record
from chessdiff.formats.writing.rows import Scalar
from chessdiff.rating.stream import Result, rate_records

if TYPE_CHECKING:
    from chessdiff.rating.rater import Rater

_MOST_NAMES = 1000


@dataclass(frozen=True)
class MinedGame:
    """A game's tactics; with an error, those before it."""

    entry: Entry
    tactics: tuple[Tactic, ...]
    error: str | None


def mine(
    games: str | Path | Sequence[str | Path],
    engine: Stockfish | None = None,
    *,
    player: str | None = None,
    rating: tuple[float, float] | None = None,
    rater: Rater | None = None,
    workers: int = 1,
    on_game: Callable[[MinedGame], object] | None = None,
) -> Generator[Result, None, None]:
    """Yield a rated result for each tactic in one or more PGN files, and an error for each bad game.

    `player` keeps that player's tactics, and `rating` those from its low end to its high end. Each result's
    `extra` has ``game``, ``ply``, ``player``, ``last_move``, ``played`` and ``found``. The results are the
    same, and in the files' order, for any number of `workers`, each of which runs a copy of `engine`.

    Raises `FormatError` if a lone file holds no games, `SettingError` if `player` played in none, and
    `EngineError` if Stockfish is missing.
    """
    from chessdiff.rating.rater import Rater

    if rating and rating[0] > rating[1]:
        raise SettingError(f"the rating range runs backwards, from {rating[0]:g} to {rating[1]:g}")
    if player is not None and not player.strip(" ,."):
        raise SettingError("the player's name is empty")
    entries = _read_files([games] if isinstance(games, str | Path) else games)
    if player:
        entries = _played_by(player, entries)
    with nullcontext(engine) if engine else Stockfish() as engine:
        rater = rater or Rater.load()
        first = list(islice(entries, workers))  # no more workers than games
        job = partial(_mine_game, engine=engine, player=player)
        for game in ordered_map(job, chain(first, entries), len(first)):
            if on_game:
                on_game(game)
            for result in _results(game, rater):
                if not (rating and result.rating) or rating[0] <= round(result.rating.rating) <= rating[1]:
                    yield result


def _read_files(sources: Sequence[str | Path]) -> Iterator[Entry]:
    """Each file's games. Among several files, one that cannot be read is a bad game."""
    for source in sources:
        try:
            yield from read_games(source)
        except FormatError as error:
            if len(sources) == 1:
                raise
            yield Entry(str(source), 1, str(source), error=str(error).removeprefix(f"{source}: "))


def _played_by(player: str, entries: Iterable[Entry]) -> Iterator[Entry]:
    """The player's games, and the damaged ones whose players are unknown."""
    others: Counter[str] = Counter()
    played = False
    for entry in entries:
        if sides_of(entry.columns, player):
            played = True
            yield entry
        elif entry.error and not entry.columns:
            yield entry
        elif len(others) < _MOST_NAMES:
            others.update(name_of(entry.columns, side) for side in chess.COLORS)
    if not played:
        names = ", ".join(repr(name) for name, _ in others.most_common(4))
        raise SettingError(f"no game has the player {player!r}; the commonest names are {names or 'unknown'}")


def _mine_game(entry: Entry, engine: Stockfish, player: str | None) -> MinedGame:
    tactics = []
    try:
        sides = sides_of(entry.columns, player) if player else chess.COLORS
        for tactic in find_tactics(check_game(entry), engine, sides):
            tactics.append(tactic)
    except (PuzzleError, EngineError) as error:
        return MinedGame(entry, tuple(tactics), f"line {entry.line}: {error}")
    return MinedGame(entry, tuple(tactics), None)


def _results(game: MinedGame, rater: Rater) -> Iterator[Result]:
    # A row is about its puzzle, so it does not carry the game's text.
    place, tags = Entry(game.entry.source, game.entry.line, game.entry.id), game.entry.columns
    records = [Record(replace(place, id=f"{place.id}-{one.ply}"), one.puzzle) for one in game.tactics]
    for tactic, result in zip(game.tactics, rate_records(rater, records), strict=True):
        assert tactic.puzzle.setup is not None
        extra: dict[str, Scalar] = {
            "game": title_of(tags),
            "ply": tactic.ply,
            "player": name_of(tags, tactic.puzzle.board().turn),
            "last_move": tactic.puzzle.setup.move.uci(),
            "played": tactic.played.uci() if tactic.played else None,
            "found": tactic.found if tactic.played else None,
        }
        yield replace(result, extra=extra)
    if game.error:
        yield Result(Record(place, error=game.error), None)
