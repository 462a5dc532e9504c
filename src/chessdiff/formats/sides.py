"""What a record's own words say of the side that solves."""

import re
from collections.abc import Mapping
from contextlib import suppress

import chess

from chessdiff.errors import PuzzleError
from chessdiff.formats.names import spellings
from chessdiff.notation import main_line, plain
from chessdiff.puzzle import FirstMove

_WHITE = "white|wei(?:ß|ss)|blancs?|blancas|bianco|wit|белые|ход белых"
_BLACK = "black|schwarz|noirs?|negras|nero|zwart|ч[её]рные|ход ч[её]рных"
_NAME = re.compile(rf"\s*(?:(w|{_WHITE})|b|{_BLACK})(?: to (?:move|play))?\.?\s*", re.IGNORECASE)
_TASK = re.compile(
    rf"\b(?:({_WHITE})|{_BLACK}) (?:to (?:move|play|win|mate|draw)|mates in|(?:moves|plays) and"
    r"|am zug|zieht und|jouent|juegan|muove e|aan zet|начинают)\b",
    re.IGNORECASE,
)
_SIDE_TAGS = (*spellings("Solver"), *spellings("Side"))
_TITLE_TAGS = ("event", "white", "black", "chaptername", *spellings("Goal"))
_SOLVERS = ("player", "solver")


def side_named(cell: str) -> chess.Color | None:
    """The side that a whole cell or tag names, as in ``White`` or ``b``."""
    return match[1] is not None if (match := _NAME.fullmatch(plain(cell))) else None


def side_in_task(*texts: str) -> chess.Color | None:
    """The side that titles or comments set to work, as in ``Black to play and win``, if it is only one."""
    sides = {match[1] is not None for match in _TASK.finditer(plain("\n".join(texts)))}
    return sides.pop() if len(sides) == 1 else None


def first_move_for(solver: chess.Color | None, fen: str, moves: str) -> FirstMove | None:
    """Whose move a line starts with if `solver` solves, unless an odd length says as much already."""
    turn = None if solver is None else side_named("".join(fen.split()[1:2]))
    if turn is None:
        return None
    if turn != solver:
        return "opponent"
    with suppress(PuzzleError):
        return None if len(main_line(moves)) % 2 else "solver"
    return None


def first_move_in_tags(tags: Mapping[str, str], comment: str, fen: str, moves: str) -> FirstMove | None:
    """Who moves first by a tag that names the solver, else by a player's name, else by a title or comment.

    The tags go by their folded names.
    """
    solver = next(map(side_named, filter(None, map(tags.get, _SIDE_TAGS))), None)
    if solver is not None:
        return first_move_for(solver, fen, moves)
    white, black = tags.get("white", "").lower() in _SOLVERS, tags.get("black", "").lower() in _SOLVERS
    solver = white if white != black else side_in_task(comment, *filter(None, map(tags.get, _TITLE_TAGS)))
    first_move = first_move_for(solver, fen, moves)
    # Our own PGN marks a set-up move, and a mined puzzle keeps its game's players whoever solves.
    return None if first_move == "opponent" and "chessdiffrating" in tags else first_move
