"""What the pages share: each puzzle's card of name, diagram and explanation, and the templates."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING

import chess
import chess.svg
import jinja2

from chessdiff.cautions import MESSAGES
from chessdiff.formats.writing.tables import one_line
from chessdiff.notation import numbered
from chessdiff.puzzle import Puzzle
from chessdiff.rating.explanation import Explanation
from chessdiff.rating.explanation.steps import CHANCE_HEADING, percent, themes_in_words
from chessdiff.rating.result import Rating

if TYPE_CHECKING:
    from chessdiff.engines.stockfish import Stockfish


@dataclass(frozen=True)
class Diagram:
    """A board from the solver's side. A place is a column and a row, counted from the top left."""

    side: str
    pieces: list[tuple[str, int, int]]
    """Each piece's FEN letter, which names its drawing, and its place."""
    marked: list[tuple[int, int]]
    """Where the opponent's last move began and ended, if the puzzle has it."""
    en_passant: str | None
    """The square of an en passant capture, which a diagram cannot show."""
    last_move: str | None = None
    """The opponent's last move in numbered SAN, if the puzzle has it."""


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


def cards_of(results: Iterable[Rating], engine: Stockfish | None = None, *, first: int = 1) -> list[Card]:
    """A card for each rated result, in order, numbered from `first`. `engine` refutes the tempting moves."""
    rated = (result for result in results if not result.error)
    return [
        Card(
            number,
            result.title,
            diagram_of(result.puzzle),
            result.explain(engine=engine),
            [MESSAGES[code] for code in result.warnings],
            story_of(result),
            (result.updated.attempts or 0) if result.updated else 0,
        )
        for number, result in enumerate(rated, first)
    ]


def story_of(result: Rating) -> str:
    """What became of a mined tactic in its game. Empty for any other puzzle."""
    return (result.mined.story or "") if result.mined else ""


def diagram_of(puzzle: Puzzle) -> Diagram:
    """The position that the solver is shown."""
    board, setup = puzzle.board(), puzzle.setup

    def place(square: chess.Square) -> tuple[int, int]:
        rank, file = divmod(square, 8)
        return (file, 7 - rank) if board.turn == chess.WHITE else (7 - file, rank)

    return Diagram(
        side=chess.COLOR_NAMES[board.turn],
        pieces=[(piece.symbol(), *place(square)) for square, piece in board.piece_map().items()],
        marked=[place(setup.move.from_square), place(setup.move.to_square)] if setup else [],
        en_passant=None if board.ep_square is None else chess.square_name(board.ep_square),
        last_move=numbered(chess.Board(setup.fen), [setup.move]) if setup else None,
    )


@cache
def template(name: str, package: str = "chessdiff.report") -> jinja2.Template:
    """A template of `package`, which may use those of `report`. It escapes whatever it is given."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("chessdiff.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent,
        one_line=one_line,
        in_words=themes_in_words,
        file_name=lambda path: PurePath(path).name,
    )
    environment.globals.update(piece_drawings=chess.svg.PIECES, chance_heading=CHANCE_HEADING)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name)


def default_title(results: Iterable[Rating]) -> str:
    """The file's name in words, if all the puzzles come from one file: ``week_3.pgn`` is ``Week 3``."""
    sources = {result.record.source for result in results}
    stem, dot, _ = PurePath(sources.pop()).name.partition(".") if len(sources) == 1 else ("", "", "")
    return stem[0].upper() + stem[1:].replace("_", " ") if stem and dot else "Chess puzzles"
