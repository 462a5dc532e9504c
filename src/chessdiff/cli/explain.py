"""``chessdiff explain``: one puzzle, move by move."""

import sys
from typing import Annotated

import typer

from chessdiff.cli import options
from chessdiff.cli.summary import tell
from chessdiff.errors import PuzzleError


def explain(
    fen: options.Fen = None,
    moves: options.Moves = None,
    player: Annotated[
        float | None,
        typer.Option(metavar="RATING", help="A Lichess puzzle rating: adds that player's chance of solving."),
    ] = None,
    first_move: options.FirstMover = None,
    model: options.Models = None,
    solve: options.Solve = False,
    stockfish: options.StockfishPath = None,
    nets: options.Nets = None,
    no_download: options.NoDownload = False,
    device: options.Device = options.Processor.CPU,
) -> None:
    """Show why a puzzle is hard: how often each move is found, and what tempts people instead."""
    from chessdiff.cautions import MESSAGES
    from chessdiff.formats.reading import check_entry
    from chessdiff.rating.rater import Rater
    from chessdiff.rating.stream import Result
    from chessdiff.report.explanation import write_explanation

    record = check_entry(options.given_entry(fen, moves, first_move, solve))
    if solve:
        with options.completion(stockfish) as complete:
            record = complete(record)
    if record.puzzle is None:
        raise PuzzleError((record.error or "").removeprefix(f"line {record.entry.line}: "))
    rater = Rater.load(
        model or "lite", nets=nets, download=not no_download, device=device, stockfish=stockfish
    )
    [rating] = rater.rate([record.puzzle])
    write_explanation(rating.explain(player), sys.stdout)
    tell(*(f"warning: {MESSAGES[code]} [{code}]" for code in Result(record, rating).warnings))
