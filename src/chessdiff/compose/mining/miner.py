"""Find and rate the tactics in games, and say whether the player found, missed or allowed each."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING

import chess

from chessdiff._runtime.parallel import ordered_map
from chessdiff.compose.choosing import Selection
from chessdiff.compose.mining.cache import cached_tactics
from chessdiff.compose.mining.games import play_through
from chessdiff.compose.mining.kinds import DEFAULT_KINDS, kind_of, origin_of, parse_kinds, solvers_for
from chessdiff.compose.mining.players import PlayersGame, games_of
from chessdiff.compose.mining.reading import Games
from chessdiff.compose.mining.sites import LATEST, accounts_in, gather_games
from chessdiff.compose.mining.tactics import Tactic, find_tactics
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import PuzzleError, SearchError
from chessdiff.formats.records import Record
from chessdiff.rating.result import Rating
from chessdiff.rating.stream import as_mined, rate_records

if TYPE_CHECKING:
    from chessdiff._runtime.journal import Journal
    from chessdiff.rating.rater import Rater

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MinedGame:
    """A game's tactics of the kinds asked for."""

    entry: Record
    sides: tuple[chess.Color, ...]
    """The player's, or both."""
    tactics: tuple[Tactic, ...]
    error: str | None
    cut: str | None = None
    """The null or illegal move up to which the game was mined. Only an illegal one is an error too."""
    results: tuple[Rating, ...] = ()
    """A rated result for each tactic, and then one for the error."""


def mine(
    games: Games | Iterable[Games],
    engine: Stockfish | None = None,
    *,
    player: str | Iterable[str] | None = None,
    latest: int = LATEST,
    since: date | str | None = None,
    kinds: str | Iterable[str] = DEFAULT_KINDS,
    rating: str | tuple[float, float] | None = None,
    themes: str | Iterable[str] = (),
    count: int | None = None,
    rater: Rater | None = None,
    workers: int = 1,
    encoding: str | None = None,
    language: str | None = None,
    cache: bool = True,
    on_game: Callable[[MinedGame], object] | None = None,
) -> Generator[Rating, None, None]:
    """Yield a rated result for each tactic in some games, and an error for each bad game.

    `games` is a path, a file's text, an open file or a `chess.pgn.Game`, or any number of these. Files are
    PGN, Lichess's NDJSON or chess.com's archives, and may be compressed or zipped. `player`, a name or
    one person's several, keeps that player's games, and `kinds` the tactics that they ``missed``, ``found``
    or ``allowed``. `rating`, `themes` and `count` are those of `choose`. Each result's `mined` says what kind
    it is, and which game it is from. The results are the same, in the same order, for any number of
    `workers`, each with a copy of `engine`. With `cache`, a game is not searched again with the same engine.

    A source may also be ``lichess:NAME`` or ``chesscom:NAME``: that player's `latest` games, from the day
    `since` on, are fetched, and the name counts as a `player`. `SiteError` is raised if no game arrives.

    Raises `FormatError` if a lone file holds no games, `SettingError` for a wrong setting or if `player` fits
    nobody or several people, and `EngineError` if Stockfish is missing or stops working.
    """
    from chessdiff.rating.rater import Rater

    selection = Selection(rating, themes, count)
    entries = gather_games(games, latest=latest, since=since, encoding=encoding, language=language)
    if usernames := [account.name for account in accounts_in(games)]:
        player = [*([player] if isinstance(player, str) else player or ()), *usernames]

    def results(mined: Iterable[MinedGame]) -> Iterator[Rating]:
        for game in mined:
            if on_game:
                on_game(game)
            yield from game.results

    with nullcontext(engine) if engine else Stockfish() as engine:
        mined = mine_games(
            entries, engine, rater or Rater.load(), player=player, kinds=kinds, workers=workers, cache=cache
        )
        with closing(mined):
            yield from selection.select(results(mined))


def mine_games(
    entries: Iterable[Record],
    engine: Stockfish,
    rater: Rater,
    *,
    player: str | Iterable[str] | None = None,
    kinds: str | Iterable[str] = DEFAULT_KINDS,
    workers: int = 1,
    cache: bool = True,
    journal: Journal | None = None,
    tell: Callable[[str], object] = log.warning,
) -> Generator[MinedGame, None, None]:
    """Yield each of `read_games`'s games that `player` played, mined and rated. Raises `SettingError`.

    A `journal` keeps the finished games for a later run. `tell` gets a sentence on any other spellings of the
    player's name.
    """
    kinds = parse_kinds(kinds)
    job = partial(_mine_game, engine=engine, kinds=kinds, cache=cache)
    if player is None:
        tasks: Iterable[PlayersGame] = ((entry, (chess.WHITE, chess.BLACK)) for entry in entries)
    else:
        tasks = games_of([player] if isinstance(player, str) else list(player), entries, tell)

    def work(games: Iterator[PlayersGame]) -> Generator[MinedGame, None, None]:
        first = list(islice(games, workers))  # no more workers than games
        return ordered_map(job, chain(first, games), len(first))

    with closing(journal.map(work, tasks, MinedGame) if journal else work(iter(tasks))) as games:
        for game in games:
            if game.cut and not game.error:
                log.warning("%s: %s", game.entry.source, game.cut)
            yield replace(game, results=tuple(_results(game, rater, kinds)))


def _mine_game(game: PlayersGame, engine: Stockfish, kinds: Collection[str], cache: bool) -> MinedGame:
    entry, sides = game
    try:
        played = play_through(entry)
        found = (cached_tactics if cache else find_tactics)(played.game, engine, solvers_for(sides, kinds))
        tactics = tuple(tactic for tactic in found if kind_of(tactic, sides, kinds))
    except (PuzzleError, SearchError) as error:
        return MinedGame(entry, sides, (), f"line {entry.line}: {error}")
    cut = played.fault and f"line {entry.line}: {played.fault}; the game was mined up to it"
    return MinedGame(entry, sides, tactics, None if played.is_null else cut, cut)


def _results(game: MinedGame, rater: Rater, kinds: Collection[str]) -> Iterator[Rating]:
    # A row is about its puzzle, so it does not carry the game's text.
    place = Record(game.entry.source, game.entry.line, game.entry.id)
    cut = ("game_cut",) if game.cut else ()
    records = [
        place.without_id(f"{place.id}-{one.ply}").amended(puzzle=one.puzzle, warnings=(*one.warnings, *cut))
        for one in game.tactics
    ]
    for tactic, result in zip(game.tactics, rate_records(rater, records), strict=True):
        kind = kind_of(tactic, game.sides, kinds)
        assert kind is not None
        yield as_mined(result, origin_of(tactic, kind, game.entry.columns))
    if game.error:
        yield Rating.failed(place.amended(error=game.error))
