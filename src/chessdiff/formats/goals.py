"""What a record's own words say of its task: the goal, the side that solves, and the variant."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import chess

from chessdiff.errors import PuzzleError
from chessdiff.formats.records import Record, folded, spellings
from chessdiff.notation import main_line, plain, quoted
from chessdiff.puzzle import FirstMove

_STANDARD = {
    "",
    "standard",
    "chess",
    "standardchess",
    "normal",
    "classical",
    "fromposition",
    "orthodox",
    "setup",
}
_VARIANTS = re.compile(
    "960|fischer|freestyle|crazyhouse|bughouse|atomic|antichess|suicide|giveaway|losers|horde|kingofthehill|koth"
    "|racingkings|threecheck|3check|duck"
)
_DRAW = re.compile(r"\b(?:and|to|white|black) draws?\b(?! \w)|\bdrawing combination|\A(?:draw|=)\Z", re.I)
_COUNTS = "one two three four five six seven eight nine ten".split()  # noqa: SIM905
_COUNT = rf"(\d{{1,3}}|(?a:{'|'.join(_COUNTS)}))\b"
_IN = rf"(?:\s+in\s+{_COUNT})?"
_MATE_IN = re.compile(rf"(?:\b(?:check)?m(?:ates?|att?o?)[ -]?(?:in|en|em)|\bмат в)[ -]?{_COUNT}", re.I)
_NO_DIRECT_MATE = re.compile(r"\b(?:help|self|avoid|prevent|stop|threat|defend|allow|miss|not?\b)", re.I)
_TERSE_MATE = re.compile(r"(?:#|M|dm ?)(\d{1,3})|(\d{1,3})#|(?:check)?mate", re.I)
_TERSE_DRAW = re.compile(rf"(?:draw|equali[sz]e|=){_IN}", re.I)
_TERSE_WIN = re.compile(rf"(?:(?:promotion with )?([+-]?\d{{1,5}}) ?cp|win|\+){_IN}", re.I)
_WIN = re.compile(r"\b(?:play|move)s? and wins?\b", re.I)
_STATING = ("dm", "termination", "stipulation", "goal", "task", "objective")
_TITLES = {*spellings("Goal"), *spellings("PuzzleId")} | {"event", "white", "black", "chaptername", "c0"}


@dataclass(frozen=True)
class Goal:
    """What a record says that the solver must reach."""

    kind: Literal["mate", "win", "draw"]
    moves: int | None = None
    """In how many of the solver's moves."""
    centipawns: int | None = None
    """The score to reach, for White."""
    text: str = ""


def goal_of(record: Record) -> Goal | None:
    """The goal in a tag, column or opcode that is meant for one or, failing that, in a title or comment."""
    cells = {folded(name): cell.strip() for name, cell in record.columns.items()}
    stated = [f"#{cells[name]}" if name == "dm" else cells[name] for name in _STATING if name in cells]
    if cells.get("bm", "").startswith("#"):
        stated.append(cells["bm"])
    if cells.get("matein", "").isdecimal():
        stated.append(f"#{cells['matein']}")
    prose = [*stated, record.comment, *(cell for name, cell in cells.items() if name in _TITLES)]
    goals = [*map(_terse_goal, stated), *map(_worded_goal, prose)]
    return next((goal for goal in goals if goal and goal.moves != 0), None)


def _terse_goal(text: str) -> Goal | None:
    """A goal as Lichess's lessons and problemists write it: ``+200cp in 2``, ``#3``."""
    if match := _TERSE_MATE.fullmatch(text):
        return Goal("mate", _count(match[1] or match[2]), text=text)
    if match := _TERSE_DRAW.fullmatch(text):
        return Goal("draw", _count(match[1]), text=text)
    if match := _TERSE_WIN.fullmatch(text):
        return Goal("win", _count(match[2]), int(match[1]) if match[1] else None, text)
    return None


def _worded_goal(text: str) -> Goal | None:
    if (match := _MATE_IN.search(text)) and not _NO_DIRECT_MATE.search(text):
        return Goal("mate", _count(match[1]), text=match[0])
    if match := _DRAW.search(text) or _WIN.search(text):
        return Goal("draw" if match.re is _DRAW else "win", text=match[0])
    return None


def _count(word: str | None) -> int | None:
    if word is None:
        return None
    return int(word) if word.isdecimal() else _COUNTS.index(word.lower()) + 1


def variant_error(name: str, *, certain: bool) -> str | None:
    """An error if `name` is a chess variant. A tag is `certain` to name a game; a column is not."""
    if _VARIANTS.search(folded(name)) or (certain and folded(name) not in _STANDARD):
        return f"a variant, not standard chess: {quoted(name)}"
    return None


def goal_warnings(*texts: str) -> tuple[str, ...]:
    """``drawing_goal``, if a title or comment sets the task of drawing."""
    return ("drawing_goal",) if any(map(_DRAW.search, texts)) else ()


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
