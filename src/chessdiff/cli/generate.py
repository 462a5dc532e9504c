"""``chessdiff generate``: new rated puzzles, from a model of positions."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

import typer

from chessdiff._runtime.progress import Bar
from chessdiff.cli import options
from chessdiff.cli.output import choose_format, has_room_for_bar, tell, write_results
from chessdiff.errors import SettingError
from chessdiff.rating.result import Rating

if TYPE_CHECKING:
    from chessdiff.compose.generator.yields import Sample

_CAVEAT = "These ratings are predictions on positions unlike real games, so their ranges may not hold."

app = typer.Typer(add_completion=False)


@app.command()
def generate(
    count: Annotated[int, typer.Option(metavar="N", min=1, help="How many puzzles.")] = 10,
    rating: Annotated[
        int | None, typer.Option(metavar="POINTS", help="The rating to aim for. By default, any.")
    ] = None,
    within: Annotated[
        int | None, typer.Option(metavar="POINTS", min=0, help="How far from --rating; by default 150.")
    ] = None,
    theme: options.Themes = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="One seed gives the same puzzles. By default, any.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="M", help="The time limit; by default --count, and at least 5.")
    ] = None,
    variations: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Tries to vary a puzzle into range; by default 96.")
    ] = None,
    generator: Annotated[
        str | None, typer.Option(metavar="PATH", help="A generator's folder, in place of the shipped one.")
    ] = None,
    model: options.Models = None,
    rescale: options.Rescale = None,
    format: options.OutputFormat = None,
    output: options.Output = None,
    title: options.Title = None,
    refute: options.Refute = False,
    sort: options.Sort = False,
    stockfish: options.StockfishPath = None,
    nodes: options.Nodes = None,
    workers: options.Workers = None,
    nets: options.Nets = None,
    no_download: options.NoDownload = False,
) -> None:
    """Make new puzzles, of a chosen rating or of any. Needs Stockfish.

    Exits with 0 if all were found, 1 if time ran out first, and 2 if nothing could be done.
    """
    from chessdiff._runtime.parallel import usable_cores
    from chessdiff.compose.generator import generating
    from chessdiff.compose.generator.yields import Yield
    from chessdiff.engines.stockfish import DEFAULT_NODES, Stockfish

    if within is not None and rating is None:
        raise SettingError("--within needs a --rating")
    selection = options.selection_of(None, theme, None, model)
    themes = selection.themes if selection else ()
    format = choose_format(format, output, keep_columns=False)
    seed = random.randrange(1_000_000) if seed is None else seed
    tally, start = Yield(), time.monotonic()
    with ExitStack() as stack:
        engine = stack.enter_context(Stockfish(stockfish, nodes or DEFAULT_NODES))
        rater = options.load_rater(model, no_download, nets=nets, rescale=rescale, stockfish=stockfish)
        bar = stack.enter_context(Bar("Sampling", count, visible=has_room_for_bar(output, format)))

        def on_sample(sample: Sample) -> None:
            tally.add(sample)
            lost = f", {len(tally.errors):,} lost" if tally.errors else ""
            bar.show(f"{tally.kept:,} kept of {tally.sampled:,} sampled{lost}", tally.kept)

        results = generating.generate(
            count,
            engine,
            rating=rating,
            within=generating.WITHIN if within is None else within,
            themes=themes,
            own_themes=themes,  # they are checked
            seed=seed,
            minutes=minutes,
            generator=generator or "generator",
            variations=generating.VARIATIONS if variations is None else variations,
            rater=rater,
            workers=workers or usable_cores(),
            on_sample=on_sample,
        )
        stack.enter_context(closing(results))

        def shown() -> Iterator[Rating]:
            yield from map(_named_by_fen, results) if format is options.Format.TABLE else results
            bar.close()

        write_results(
            shown(),
            format,
            output,
            [rescale] if rescale else [],
            sort=sort,
            title=title,
            refute=refute,
            stockfish=stockfish,
        )
    if lost := len(tally.errors):
        tell(f"warning: {lost:,} sample{'' if lost == 1 else 's'} lost: {tally.errors[0]}")
    tell(f"Seed {seed}: {tally} ({time.monotonic() - start:,.0f} s)")
    if tally.kept:
        tell(_CAVEAT)
    if tally.kept < count:
        remedy = "--minutes" if rating is None else "--minutes or --within"
        tell(f"Time ran out with {tally.kept:,} of {count:,} found: raise {remedy}")
        raise typer.Exit(1)


def _named_by_fen(result: Rating) -> Rating:
    """The table has no column for the position, and a new puzzle's is written nowhere else."""
    return result.of_record(result.record.without_id(result.puzzle.board().epd()))
