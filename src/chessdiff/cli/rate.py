"""``chessdiff rate``: files of puzzles in, a rating for each out."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chessdiff._runtime.parallel import usable_cores
from chessdiff.cli import options
from chessdiff.cli.options import journal_for
from chessdiff.cli.output import choose_format, has_room_for_bar, with_lines_done, write_results
from chessdiff.errors import SettingError
from chessdiff.formats.records import Record
from chessdiff.rating.stream import CHUNK, load_exactly, rate_stream

if TYPE_CHECKING:
    from chessdiff.rating.rater import Rater

_SOLVING_CHUNK = 4  # Stockfish takes far longer over a puzzle than a model does
_GPU_WORKERS = 4  # by default at most, as each takes a share of the GPU's memory

app = typer.Typer(add_completion=False)


@app.command()
def rate(
    context: typer.Context,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE", help="Tables, PGN, EPD, .fns or JSON; - is standard input."),
    ] = None,
    fen: options.Fen = None,
    moves: options.Moves = None,
    first_move: options.FirstMover = None,
    encoding: options.Encoding = None,
    language: options.Language = None,
    column: options.Columns = None,
    rating: options.Ratings = None,
    theme: options.Themes = None,
    count: options.Count = None,
    model: options.Models = None,
    rescale: options.Rescale = None,
    format: options.OutputFormat = None,
    output: options.Output = None,
    resume: options.Resume = False,
    title: options.Title = None,
    refute: options.Refute = False,
    sort: options.Sort = False,
    keep_columns: options.KeepColumns = False,
    solve: options.Solve = False,
    stockfish: options.StockfishPath = None,
    workers: options.Workers = None,
    nets: options.Nets = None,
    no_download: options.NoDownload = False,
    device: options.Device = "cpu",
    scheduler: options.Scheduler = None,
) -> None:
    """Rate files of puzzles, or one puzzle given by --fen and --moves.

    Exits with 0 if every record was rated, 1 if some failed, and 2 if nothing could be done.
    """
    from chessdiff.bundle import Bundle
    from chessdiff.rating.rater import Rater, name_of
    from chessdiff.rating.rescaler import Rescaler

    files, selection = files or [], options.selection_of(rating, theme, count, model)
    if files:
        from chessdiff.formats.reading import read_entries

        if fen is not None or moves is not None:
            raise SettingError("give either files or --fen and --moves, not both")
        options.check_files(files)
        columns = options.chosen_columns(column)
        read = partial(
            read_entries, first_move=first_move, encoding=encoding, language=language, columns=columns
        )
        entries = options.read_each(files, read, lambda name, error: Record(name, 1, name, error=error))
    elif fen is None and moves is None:
        raise SettingError("nothing to rate: give a file, - for standard input, or --fen and --moves")
    else:
        entries = iter([options.given_entry(fen, moves, first_move, solve, language)])

    if scheduler is not None and workers:
        raise SettingError("give either --workers or --scheduler: a cluster has its own workers")
    cores = min(usable_cores(), _GPU_WORKERS) if device == "cuda" else usable_cores()
    models = model or ["lite"]
    load = partial(
        Rater.load,
        nets=nets and nets.expanduser().absolute(),
        download=not no_download,
        rescale=Rescaler.load_for(name_of(map(Bundle.open, models)), rescale) if rescale else None,
        device=device,
        stockfish=stockfish,
    )
    inputs = [*files, str(rescale)] if rescale else files

    def versions() -> dict[str, str | None]:
        return {
            "model": name_of(map(Bundle.open, models)),
            "Stockfish": prepare.keywords["engine"].name if prepare else None,
        }

    with ExitStack() as stack:
        prepare = stack.enter_context(options.completion(stockfish)) if solve else None
        results = rate_stream(
            entries,
            partial(load, models) if scheduler is None else _on_a_cluster(load, models),
            workers=workers or cores,
            scheduler=scheduler,
            prepare=prepare,
            chunk=_SOLVING_CHUNK if solve else CHUNK,
            journal=stack.enter_context(journal_for(context, output, inputs, versions)),
        )
        stack.enter_context(closing(results))
        if files and has_room_for_bar(output, choose_format(format, output, keep_columns)):
            results = stack.enter_context(closing(with_lines_done(results, files)))
        code = write_results(
            results,
            format,
            output,
            inputs,
            sort=sort,
            keep_columns=keep_columns,
            title=title,
            refute=refute,
            stockfish=stockfish,
            selection=selection,
        )
    raise typer.Exit(code)


def _on_a_cluster(load: Callable[[list[str]], Rater], models: list[str]) -> Callable[[], Rater]:
    """How a worker loads the very models that are here, from whatever folder it was started in."""
    from chessdiff.bundle import Bundle, shipped_names
    from chessdiff.rating.rater import name_of

    places = [model if model in shipped_names() else str(Path(model).absolute()) for model in models]
    return partial(load_exactly, name_of(map(Bundle.open, models)), partial(load, places))
