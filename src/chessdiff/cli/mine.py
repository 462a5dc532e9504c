"""``chessdiff mine``: games in, their rated tactics out."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Annotated

import typer

from chessdiff._runtime.progress import Bar
from chessdiff.cli import options
from chessdiff.cli.options import journal_for
from chessdiff.cli.output import choose_format, has_room_for_bar, line_offsets, tell, write_results
from chessdiff.rating.result import Rating

app = typer.Typer(add_completion=False)


@app.command()
def mine(
    context: typer.Context,
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="GAMES",
            help="lichess:NAME, chesscom:NAME, or files of PGN or the sites' JSON; - is standard input.",
        ),
    ],
    player: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Only this player's tactics, and a summary. Repeat it for other spellings."
        ),
    ] = None,
    latest: Annotated[
        int, typer.Option("--games", metavar="N", min=1, help="How many of each account's latest games.")
    ] = 50,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Only an account's games from this day on: 2025-09-30.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(metavar="KINDS", help="Any of missed, found and allowed; by default missed,found."),
    ] = None,
    encoding: options.Encoding = None,
    language: options.Language = None,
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
    stockfish: options.StockfishPath = None,
    nodes: options.Nodes = None,
    workers: options.Workers = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Search games that were mined before, and keep none.")
    ] = False,
    nets: options.Nets = None,
    no_download: options.NoDownload = False,
) -> None:
    """Find and rate the tactics that a player found, missed or allowed in games. Needs Stockfish.

    Exits with 0 if every game was mined, 1 if some failed, and 2 if nothing could be done.
    """
    from chessdiff._runtime.parallel import usable_cores
    from chessdiff.compose.mining import mine_games
    from chessdiff.compose.mining.kinds import DEFAULT_KINDS, KINDS, is_wanted, parse_kinds
    from chessdiff.compose.mining.sites import accounts_in, gather_games, parse_account
    from chessdiff.compose.mining.summary import PlayerSummary
    from chessdiff.engines.stockfish import DEFAULT_NODES, Stockfish

    kinds, selection = parse_kinds(kind or DEFAULT_KINDS), options.selection_of(rating, theme, count, model)
    options.check_files([name for name in files if not parse_account(name)])
    player = list(dict.fromkeys([*(player or ()), *(account.name for account in accounts_in(files))]))
    inputs = [*files, str(rescale)] if rescale else files
    format = choose_format(format, output, keep_columns=False)
    visible = has_room_for_bar(output, format)
    starts, total = line_offsets(files) if visible else ({}, None)
    counts: Counter[str] = Counter()
    summary, start = PlayerSummary(), time.monotonic()
    with ExitStack() as stack:
        engine = stack.enter_context(Stockfish(stockfish, nodes or DEFAULT_NODES))
        rater = options.load_rater(model, no_download, nets=nets, rescale=rescale, stockfish=stockfish)
        versions = {"model": rater.name, "Stockfish": engine.name}
        journal = stack.enter_context(journal_for(context, output, inputs, lambda: versions))
        bar = stack.enter_context(Bar("Mining", total, visible=visible))
        games = mine_games(
            gather_games(files, latest=latest, since=since, encoding=encoding, language=language),
            engine,
            rater,
            player=player or None,
            kinds=KINDS if player else kinds,  # the summary counts them all
            workers=workers or usable_cores(),
            cache=not no_cache,
            journal=journal,
        )
        stack.enter_context(closing(games))

        def results() -> Iterator[Rating]:
            for game in games:
                counts["games"] += bool(game.cut or not game.error)
                for result in game.results:
                    summary.add(result)
                    if not result.mined or is_wanted(result.mined.kind, kinds):
                        counts["tactics"] += not result.error
                        counts["fitting"] += bool(selection and not result.error and selection.fits(result))
                        yield result
                end = game.entry.line + (game.entry.pgn or "").count("\n")
                bar.show(_totals(counts), starts.get(game.entry.source, 0) + end)
            bar.close()

        code = write_results(
            results(),
            format,
            output,
            inputs,
            sort=sort,
            title=title,
            refute=refute,
            stockfish=stockfish,
            selection=selection,
            did_work=lambda: counts["games"],  # a game without tactics was still mined
        )
    pace = max(counts["games"] - (journal.replayed if journal else 0), 0) * 60 / (time.monotonic() - start)
    fitting = f", {counts['fitting']:,} of them {selection}" if selection and str(selection) else ""
    tell(f"{_totals(counts)}{fitting} ({pace:,.0f} games a minute)")
    if player and counts["games"]:
        tell("", *f"{' / '.join(player)}: {summary}".split("\n"))
    raise typer.Exit(code)


def _totals(counts: Counter[str]) -> str:
    tactics, games = counts["tactics"], counts["games"]
    return f"{tactics:,} tactic{'' if tactics == 1 else 's'} in {games:,} game{'' if games == 1 else 's'}"
