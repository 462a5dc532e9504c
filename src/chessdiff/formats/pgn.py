"""The games of a PGN file as entries."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice, pairwise

import chess

from chessdiff.errors import PuzzleError
from chessdiff.formats.goals import goal_warnings, variant_error
from chessdiff.formats.names import folded
from chessdiff.formats.pgn_games import GameText, cut_games
from chessdiff.formats.records import BLANK, MOST_CHARACTERS, TOO_LARGE, Entry, Mark
from chessdiff.formats.sides import first_move_in_tags, side_named
from chessdiff.notation import main_line
from chessdiff.puzzle import FirstMove

_ANSWER = re.compile(r'"([a-h][1-8][a-h][1-8])[A-Za-z]?"')
_EXPLICIT_IDS = ("puzzleid", "id", "chaptername")
_ID_SAMPLE = 20


def read_pgn(source: str, lines: Iterable[str], *, whole_games: bool = False) -> Iterator[Entry]:
    """An entry for each game. Its id is from the tag that best tells the first games apart.

    A puzzle needs a FEN tag or a training mark, but `whole_games` do not.
    """
    entries = _entries(source, lines, whole_games)
    sample = list(islice(entries, _ID_SAMPLE))
    labels = [_labels(entry.columns) for entry in sample]
    counts = [len(set(column) - {""}) for column in zip(*labels, strict=True)]
    best = counts.index(max(counts)) if counts and max(counts) >= min(2, len(sample)) else None
    if best is not None and all(side_named(label[best]) is not None for label in labels):
        best = None  # "White to move" names no puzzle
    for entry in chain(sample, entries):
        yield entry if entry.id or best is None else entry.amended(id=_labels(entry.columns)[best])


def with_game(entry: Entry) -> Entry:
    """An entry whose moves are a whole PGN game, as in a JSON value or a cell, with that game read."""
    games = list(islice(cut_games(f"{entry.moves}\n".replace("\r", "\n").splitlines(keepends=True)), 2))
    if len(games) != 1:
        return replace(entry, error="not one PGN game: the moves hold several, or none")
    game = _entry(entry.source, games[0], entry.fen)
    return replace(
        game,
        line=entry.line,
        id=entry.id or game.id,
        columns=entry.columns,
        pgn=None,
        result=game.result or entry.result,
        probabilities=entry.probabilities,
        warnings=entry.warnings + game.warnings,
        error=entry.error or game.error,
    )


def _entries(source: str, lines: Iterable[str], whole_games: bool) -> Iterator[Entry]:
    """The games' entries, marked where a missing result shows that the end is lost."""
    previous_ended = None
    for game, following in pairwise(chain(cut_games(lines), [None])):
        assert game is not None
        entry = _entry(source, game, whole=whole_games)
        if game.has_moves and not (entry.error or game.has_ended or "#" in game.last_word):
            promised = "result" in game.values
            stops_dead = previous_ended is None and promised and not game.text[-1].endswith("\n")
            if not following and (previous_ended or stops_dead):
                entry = replace(entry, error="cut off: the file ends before the game's result")
            elif promised or previous_ended:
                entry = replace(entry, warnings=(*entry.warnings, "maybe_cut"))
        yield entry
        previous_ended = game.has_ended


def _entry(source: str, game: GameText, fen: str = "", *, whole: bool = False) -> Entry:
    values = game.values
    mark, comment = _mark(game), "".join(game.mark + game.preface)
    fen = values.get("fen", fen) or (chess.STARTING_FEN if mark and not whole else "")
    moves = " ".join("".join(game.moves).split())
    error = variant_error(values.get("variant", ""), certain=True)
    if game.size > MOST_CHARACTERS:
        error = TOO_LARGE
    elif game.in_comment:
        error = "cut off: a comment is never closed"
    elif not (fen or error or whole):
        error = "no FEN tag: a puzzle needs its position (chessdiff mine finds puzzles in whole games)"
    return BLANK.amended(
        source=source,
        line=game.line,
        id=next((values[name] for name in _EXPLICIT_IDS if values.get(name)), ""),
        fen=fen,
        moves=moves,
        columns=game.tags,
        pgn="".join(game.text).strip() if game.size <= MOST_CHARACTERS else None,
        format_first_move=_first_move(values, fen),
        stated_first_move=first_move_in_tags(values, comment, fen, moves),
        mark=mark,
        result=values.get("result"),
        warnings=(*dict.fromkeys(game.warnings), *goal_warnings(*values.values(), comment)),
        error=error,
        comment=comment,
    )


def _mark(game: GameText) -> Mark | None:
    if not game.mark:
        return None
    try:
        plies = len(main_line(f"{game.lead_in} *"))
    except PuzzleError:  # it stands in a variation, or the whole line is bad
        return None
    return Mark(plies, tuple(_ANSWER.findall("".join(game.mark))))


def _first_move(values: Mapping[str, str], fen: str) -> FirstMove | None:
    """Who moves first, where the tags settle it. A Lichess interactive lesson faces its solver."""
    if "tacticline" in values:
        return "opponent"
    side = values.get("orientation", "").lower()
    if values.get("chaptermode") != "gamebook" or side not in ("white", "black"):
        return None
    return "solver" if fen.lower().split()[1:2] == [side[0]] else "opponent"


def _labels(tags: Mapping[str, str]) -> tuple[str, ...]:
    known = {folded(name): value for name, value in tags.items() if value.strip("?-., ")}
    players = " - ".join(known[name] for name in ("white", "black") if name in known)
    return players, *(known.get(name, "") for name in ("event", "site", "round"))
