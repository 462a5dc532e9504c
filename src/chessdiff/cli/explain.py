"""``chessdiff explain``: one puzzle, move by move."""

import json
import sys
from contextlib import ExitStack
from typing import Annotated, Literal

import typer

from chessdiff.cli import options
from chessdiff.cli.output import tell
from chessdiff.errors import EngineError, PuzzleError

app = typer.Typer(add_completion=False)


@app.command()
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
    device: options.Device = "cpu",
    tried: Annotated[
        str | None,
        typer.Option(metavar="MOVE", help="A pupil's own move, or line: what comes of it. Needs Stockfish."),
    ] = None,
    format: Annotated[
        Literal["text", "json"], typer.Option(case_sensitive=False, help="json is for programs.")
    ] = "text",
    language: options.Language = None,
) -> None:
    """Show why each move works, which is hardest, what tempts people instead, and why that fails."""
    from chessdiff.cautions import MESSAGES
    from chessdiff.engines.stockfish import Stockfish
    from chessdiff.formats.checking import check_entry
    from chessdiff.formats.reading import entry_of
    from chessdiff.report.terminal import write_explanation

    record = check_entry(options.given_entry(fen, moves, first_move, solve, language))
    if solve:
        with options.completion(stockfish) as complete:
            record = complete(record)
    if record.puzzle is None:
        raise PuzzleError(record.cause)
    if tried is not None:  # in the solution's piece letters
        tried = entry_of(record.puzzle.fen, tried, language=language or record.language).moves
    rater = options.load_rater(model, no_download, nets=nets, device=device, stockfish=stockfish)
    result = rater.rate([record.puzzle])[0].of_record(record)
    with ExitStack() as stack:
        engine = None
        if tried is not None:
            engine = stack.enter_context(Stockfish(stockfish))
        elif any(result.temptations):
            try:
                engine = stack.enter_context(Stockfish(stockfish))
            except EngineError as error:
                tell(f"note: the tempting moves are not refuted: {error}")
        explanation = result.explain(player, engine=engine, tried=tried)
    if format == "json":
        print(json.dumps(explanation.to_dict() | {"rating": result.to_dict()}, indent=2))
    else:
        write_explanation(explanation, sys.stdout)
    tell(*(f"warning: {MESSAGES[code]} [{code}]" for code in result.warnings))
