"""``chessdiff mine``: games in, their rated tactics out."""

from __future__ import annotations

import math
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

import chess
import typer

from chessdiff._runtime.progress import Bar
from chessdiff.cli import options
from chessdiff.cli.options import Format
from chessdiff.cli.output import choose_format, write_results
from chessdiff.cli.progress import has_room_for_bar, line_offsets
from chessdiff.cli.summary import tell
from chessdiff.errors import SettingError
from chessdiff.rating.stream import Result

if TYPE_CHECKING:
    from chessdiff.compose.mining import MinedGame


def mine(
    files: Annotated[list[str], typer.Argument(metavar="GAMES.pgn", help="Games; - is standard input.")],
    player: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this player's tactics. A surname will do.")
    ] = None,
    rating: Annotated[
        str | None, typer.Option(metavar="LOW-HIGH", help="Only these ratings, as in 1200-1600 or 1800-.")
    ] = None,
    model: options.Models = None,
    rescale: options.Rescale = None,
    format: options.OutputFormat = None,
    output: options.Output = None,
    sort: options.Sort = False,
    stockfish: options.StockfishPath = None,
    nodes: options.Nodes = None,
    workers: options.Workers = None,
    nets: options.Nets = None,
    no_download: options.NoDownload = False,
) -> None:
    """Find the tactics in games, say whether the player found each, and rate them. Needs Stockfish.

    Exits with 0 if every game was mined, 1 if some failed, and 2 if nothing could be done.
    """
    from chessdiff._runtime.parallel import usable_cores
    from chessdiff.compose import mining
    from chessdiff.engines.stockfish import DEFAULT_NODES, Stockfish
    from chessdiff.rating.rater import Rater

    band = None if rating is None else _parse_band(rating)
    options.check_files(files)
    format = choose_format(format, None if str(output) == "-" else output, keep_columns=False)
    visible = has_room_for_bar(output, format)
    starts, total = line_offsets(files) if visible else ({}, None)
    counts: Counter[str] = Counter()
    start = time.monotonic()
    with ExitStack() as stack:
        engine = stack.enter_context(Stockfish(stockfish, nodes or DEFAULT_NODES))
        rater = Rater.load(
            model or "lite", nets=nets, download=not no_download, rescale=rescale, stockfish=stockfish
        )
        bar = stack.enter_context(closing(Bar("Mining", total, visible=visible)))

        def on_game(game: MinedGame) -> None:
            counts.update(games=game.error is None, tactics=len(game.tactics))
            end = game.entry.line + (game.entry.pgn or "").count("\n")
            bar.show(_totals(counts), starts.get(game.entry.source, 0) + end)

        results = mining.mine(
            files,
            engine,
            player=player,
            rating=band,
            rater=rater,
            workers=workers or usable_cores(),
            on_game=on_game,
        )
        stack.enter_context(closing(results))

        def shown() -> Iterator[Result]:
            for result in results:
                counts["kept"] += result.rating is not None
                yield _titled(result) if format in (Format.TABLE, Format.HTML) else result
            bar.close()

        code = write_results(shown(), format, output, [*files, rescale] if rescale else files, sort=sort)
    pace = counts["games"] * 60 / (time.monotonic() - start)
    kept = f", {counts['kept']:,} of them rated {rating}" if band else ""
    tell(f"{_totals(counts)}{kept} ({pace:,.0f} games a minute)")
    raise typer.Exit(min(code, 1) if counts["games"] else code)  # a game without tactics was still mined


def _parse_band(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"\s*(\d*)\s*[-–]\s*(\d*)\s*", text)
    if not match or not any(match.groups()):
        raise SettingError(f"--rating takes a range such as 1200-1600, 1800- or -1200, not {text!r}")
    return float(match[1] or -math.inf), float(match[2] or math.inf)


def _titled(result: Result) -> Result:
    """The result with its story for a name, for the formats that have no columns for it."""
    record, extra = result.record, result.extra
    if record.puzzle is None:
        return result
    if extra["played"] is None:
        outcome = "never moved"
    elif extra["found"]:
        outcome = "found it"
    else:
        outcome = f"missed it with {record.puzzle.board().san(chess.Move.from_uci(str(extra['played'])))}"
    return result.named(f"{record.entry.id}: {extra['player']} {outcome}")


def _totals(counts: Counter[str]) -> str:
    tactics, games = counts["tactics"], counts["games"]
    return f"{tactics:,} tactic{'s' * (tactics != 1)} in {games:,} game{'s' * (games != 1)}"
