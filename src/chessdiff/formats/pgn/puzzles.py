"""The games of a PGN file as records."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice, pairwise

import chess

from chessdiff.errors import PuzzleError
from chessdiff.formats.goals import first_move_in_tags, goal_warnings, side_named, variant_error
from chessdiff.formats.pgn.games import GameText, cut_games
from chessdiff.formats.records import BLANK, MOST_CHARACTERS, TOO_LARGE, Mark, Record, folded
from chessdiff.notation import main_line
from chessdiff.puzzle import FirstMove

_ANSWER = re.compile(r'"([a-h][1-8][a-h][1-8])[A-Za-z]?"')
_EXPLICIT_IDS = ("puzzleid", "id", "chaptername")
_ID_SAMPLE = 20


def read_pgn(source: str, lines: Iterable[str], *, whole_games: bool = False) -> Iterator[Record]:
    """A record for each game. Its id is from the tag that best tells the first games apart.

    A puzzle needs a FEN tag or a training mark, but `whole_games` do not.
    """
    records = _records(source, lines, whole_games)
    sample = list(islice(records, _ID_SAMPLE))
    labels = [_labels(record.columns) for record in sample]
    counts = [len(set(column) - {""}) for column in zip(*labels, strict=True)]
    best = counts.index(max(counts)) if counts and max(counts) >= min(2, len(sample)) else None
    if best is not None and all(side_named(label[best]) is not None for label in labels):
        best = None  # "White to move" names no puzzle
    for record in chain(sample, records):
        yield record if record.id or best is None else record.amended(id=_labels(record.columns)[best])


def with_game(record: Record) -> Record:
    """A record whose moves are a whole PGN game, as in a JSON value or a cell, with that game read."""
    games = list(islice(cut_games(f"{record.moves}\n".replace("\r", "\n").splitlines(keepends=True)), 2))
    if len(games) != 1:
        return replace(record, error="not one PGN game: the moves hold several, or none")
    game = _record(record.source, games[0], record.fen)
    return replace(
        game,
        line=record.line,
        id=record.id or game.id,
        columns=record.columns,
        pgn=None,
        result=game.result or record.result,
        probabilities=record.probabilities,
        warnings=record.warnings + game.warnings,
        error=record.error or game.error,
    )


def _records(source: str, lines: Iterable[str], whole_games: bool) -> Iterator[Record]:
    """The games' records, marked where a missing result shows that the end is lost."""
    previous_ended = None
    for game, following in pairwise(chain(cut_games(lines), [None])):
        assert game is not None
        record = _record(source, game, whole=whole_games)
        if game.has_moves and not (record.error or game.has_ended or "#" in game.last_word):
            promised = "result" in game.values
            stops_dead = previous_ended is None and promised and not game.text[-1].endswith("\n")
            if not following and (previous_ended or stops_dead):
                record = replace(record, error="cut off: the file ends before the game's result")
            elif promised or previous_ended:
                record = replace(record, warnings=(*record.warnings, "maybe_cut"))
        yield record
        previous_ended = game.has_ended


def _record(source: str, game: GameText, fen: str = "", *, whole: bool = False) -> Record:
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
