"""What the pages share: each puzzle's card of name, diagram and explanation, and the templates."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

import chess
import chess.svg
import jinja2

from chessdiff.cautions import MESSAGES
from chessdiff.formats.writing.tables import one_line
from chessdiff.notation import board_after, numbered
from chessdiff.rating.explanation import Explanation
from chessdiff.rating.explanation.steps import CHANCE_HEADING, percent, theme_name, themes_in_words
from chessdiff.rating.result import Rating

if TYPE_CHECKING:
    from chessdiff.engines.stockfish import Stockfish

_EITHER = re.compile(r"give --([a-z-]+) (\w+) or --\1 (\w+)")
_FLAG = re.compile(r"(?<![^\s(])(?:rate )?--([a-z][a-z-]{2,})")


class LastMove(NamedTuple):
    """The move that led to a position."""

    move: chess.Move
    text: str
    """In numbered SAN, or as ``d7-d5`` where the position before it is not known."""


class Script(NamedTuple):
    """A page's script, with the `source` that lets it, and no other, run under a Content-Security-Policy."""

    text: str
    source: str


@dataclass(frozen=True)
class Diagram:
    """A board from the solver's side. A place is a column and a row, counted from the top left."""

    side: str
    fen: str
    pieces: list[tuple[str, int, int]]
    """Each piece's FEN letter, which names its drawing, and its place."""
    marked: list[tuple[int, int]]
    """Where the opponent's last move began and ended, if the puzzle has it."""
    last_move: str | None
    """That move as text. Without it a solver could not know of an en passant capture."""


@dataclass(frozen=True)
class Card:
    """One puzzle on a page."""

    number: int
    name: str
    diagram: Diagram
    explanation: Explanation
    warnings: list[str]
    story: str = ""
    """What became of a mined tactic in its game, as in ``Morphy found it``."""
    attempts: int = 0
    """How many attempts have moved the rating from its prediction."""
    game_link: str = ""
    follow_up: str = ""


def cards_of(results: Iterable[Rating], engine: Stockfish | None = None, *, first: int = 1) -> list[Card]:
    """A card for each rated result, in order, numbered from `first`. `engine` refutes the tempting moves."""
    rated = (result for result in results if not result.error)
    return [
        Card(
            number,
            result.title,
            diagram_of(result),
            result.explain(engine=engine),
            [without_flags(MESSAGES[code]) for code in result.warnings],
            story_of(result),
            (result.updated.attempts or 0) if result.updated else 0,
            game_link_of(result),
            follow_up_of(result),
        )
        for number, result in enumerate(rated, first)
    ]


def without_flags(message: str) -> str:
    """A message for a page, which names an option where the terminal's has a flag."""

    def label(flag: str) -> str:
        return f"“{flag.replace('-', ' ').capitalize()}”"

    message = _EITHER.sub(lambda found: f"choose {found[2]} or {found[3]} as {label(found[1])}", message)
    return _FLAG.sub(lambda found: f"the option {label(found[1])}", message)


def story_of(result: Rating) -> str:
    """What became of a mined tactic in its game. Empty for any other puzzle."""
    return (result.mined.story or "") if result.mined else ""


def game_link_of(result: Rating) -> str:
    """The web address of a mined tactic's game. It comes from a user's file, so no other scheme will do."""
    link = (result.mined.link or "") if result.mined else ""
    return link if link.startswith(("https://", "http://")) else ""


def follow_up_of(result: Rating) -> str:
    """How play goes on after a solution of one move, in numbered SAN. Empty if the puzzle does not say."""
    if not result.follow_up:
        return ""
    return numbered(board_after(result.puzzle.board(), *result.puzzle.moves), result.follow_up)


def last_move_of(result: Rating) -> LastMove | None:
    """The opponent's move before the puzzle, if its line, a field or an en passant square tells it."""
    board = result.puzzle.board()
    if setup := result.puzzle.setup:
        return LastMove(setup.move, numbered(chess.Board(setup.fen), [setup.move]))
    fields = {**result.record.columns, **result.puzzle.columns, **result.added_fields()}
    for name in ("last_move", "ChessdiffLastMove", "lastMove"):
        if told := re.fullmatch("([a-h][1-8])([a-h][1-8])[qrbn]?", str(fields.get(name))):
            origin, target = map(chess.parse_square, told.groups())
            if board.color_at(origin) is None and board.color_at(target) == (not board.turn):
                return LastMove(chess.Move(origin, target), f"{told[1]}-{told[2]}")
    if board.ep_square is None:
        return None
    step = 8 if board.turn == chess.WHITE else -8
    move = chess.Move(board.ep_square + step, board.ep_square - step)
    return LastMove(move, f"{move.uci()[:2]}-{move.uci()[2:]}")


def diagram_of(result: Rating) -> Diagram:
    """The position that the solver is shown."""
    board = result.puzzle.board()
    return diagram_from(board.turn, board, last_move_of(result))


def diagram_from(side: chess.Color, board: chess.Board, last: LastMove | None) -> Diagram:
    """Any position, seen from `side`'s end of the board."""

    def place(square: chess.Square) -> tuple[int, int]:
        rank, file = divmod(square, 8)
        return (file, 7 - rank) if side == chess.WHITE else (7 - file, rank)

    return Diagram(
        side=chess.COLOR_NAMES[side],
        fen=board.fen(),
        pieces=[(piece.symbol(), *place(square)) for square, piece in board.piece_map().items()],
        marked=[place(last.move.from_square), place(last.move.to_square)] if last else [],
        last_move=last.text if last else None,
    )


@cache
def script_of(*names: str, package: str = "chessdiff.report") -> Script:
    """Files among the templates, joined into one script, to stand inside a page."""
    environment = _environment(package)
    assert environment.loader
    text = "\n".join(environment.loader.get_source(environment, name)[0] for name in names)
    return Script(text, f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'")


def template(name: str, package: str = "chessdiff.report") -> jinja2.Template:
    """A template of `package`, which may use those of `report`. It escapes whatever it is given."""
    return _environment(package).get_template(name)


@cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("chessdiff.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        percent=percent,
        one_line=one_line,
        theme_name=theme_name,
        without_flags=without_flags,
        in_words=themes_in_words,
        file_name=lambda path: PurePath(path).name,
    )
    environment.globals.update(piece_drawings=chess.svg.PIECES, chance_heading=CHANCE_HEADING)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def default_title(results: Iterable[Rating]) -> str:
    """The file's name in words, if all the puzzles come from one file: ``week_3.pgn`` is ``Week 3``."""
    sources = {result.record.source for result in results}
    stem, dot, _ = PurePath(sources.pop()).name.partition(".") if len(sources) == 1 else ("", "", "")
    return stem[0].upper() + stem[1:].replace("_", " ") if stem and dot else "Chess puzzles"
