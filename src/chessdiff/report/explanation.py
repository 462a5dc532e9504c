"""An explanation for the terminal."""

from typing import TextIO

import chess
from rich import box
from rich.table import Table
from rich.text import Text

from chessdiff.formats.writing.rows import one_line
from chessdiff.rating.explanation import Explanation
from chessdiff.rating.wording import CHANCE_HEADING, percent
from chessdiff.report.terminal import show

_BAR_WIDTH = 10


def write_explanation(explanation: Explanation, file: TextIO) -> None:
    """Write the board from the solver's side, a row for each solver move, and what they add up to."""
    rating = explanation.rating
    paragraphs = filter(None, [explanation.findings, explanation.refutations])
    findings = [one_line(line) for paragraph in paragraphs for line in ["", *paragraph]]
    notes = Text("\n".join([*explanation.notes, f"Model: {one_line(rating.model)}"]), style="dim")
    headline = Text(explanation.headline, style="bold")
    show(file, _diagram(rating.puzzle.board()), "", headline, "", _steps(explanation), *findings, "", notes)


def _diagram(board: chess.Board) -> str:
    """In letters, since a figurine's colour depends on the terminal's background."""
    step = 1 if board.turn == chess.WHITE else -1
    ranks = zip(reversed(chess.RANK_NAMES), str(board).splitlines(), strict=True)
    lines = [f"{name}  {squares[::step]}" for name, squares in ranks][::step]
    return "\n".join([*lines, "   " + " ".join(chess.FILE_NAMES[::step])])


def _steps(explanation: Explanation) -> Table:
    steps = explanation.steps
    columns = {
        "Move": [step.move for step in steps],
        CHANCE_HEADING: [_bar(step.chance) for step in steps],
        "Reply": [step.reply or "" for step in steps],
        "Tempting instead": [
            f"{step.wrong_move} ({percent(step.wrong_chance)})" if step.wrong_move else "" for step in steps
        ],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for step, *cells in zip(steps, *columns.values(), strict=True):
        table.add_row(*cells, style="bold" if step is explanation.hardest else None)
    return table


def _bar(chance: float | None) -> str:
    return "" if chance is None else f"{percent(chance):>4} {'#' * round(chance * _BAR_WIDTH):.<{_BAR_WIDTH}}"
