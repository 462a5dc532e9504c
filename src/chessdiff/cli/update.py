"""``chessdiff update``: rated puzzles and logs of attempts in, better ratings out."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from chessdiff.cli import options
from chessdiff.cli.options import Format
from chessdiff.cli.output import choose_format, open_output, protect_inputs, tell, write_results
from chessdiff.errors import FormatError, SettingError

if TYPE_CHECKING:
    from chessdiff.attempts.updating import Update
    from chessdiff.rating.result import Rating

_ATTEMPTS = "--attempts"
_CHANCE, _COUNT = 0.7, 12
_FAR_OFF = 0.15  # how far the chosen puzzles' mean chance may be from the wanted one, without a warning


class ManyLogs(TyperCommand):
    """Lets one ``--attempts`` take several files, as a shell's ``logs/*.csv`` gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        for arg in args:
            if spread[-2:-1] == [_ATTEMPTS] and not arg.startswith("-"):
                spread.append(_ATTEMPTS)
            spread.append(arg)
        return super().parse_args(ctx, spread)


app = typer.Typer(add_completion=False)


@app.command(cls=ManyLogs)
def update(
    rated: Annotated[
        str, typer.Argument(metavar="RATED", help="CSV or JSON Lines from rate, mine, generate or update.")
    ],
    attempts: Annotated[
        list[str] | None,
        typer.Option(_ATTEMPTS, metavar="LOG...", help="Tables with the columns player, puzzle and solved."),
    ] = None,
    players: Annotated[
        Path | None,
        typer.Option("--players", metavar="FILE", help="Write the players' ratings here, as CSV or .jsonl."),
    ] = None,
    restart: Annotated[
        bool,
        typer.Option("--restart", help="Forget the attempts of earlier updates, and count only the logs."),
    ] = False,
    next_for: Annotated[
        str | None, typer.Option("--next", metavar="PLAYER", help="Write only this player's next puzzles.")
    ] = None,
    chance: Annotated[
        float | None,
        typer.Option("--chance", metavar="P", help=f"Their chance of solving each. By default {_CHANCE}."),
    ] = None,
    count: Annotated[
        int | None, typer.Option("--count", metavar="N", min=1, help=f"How many. By default {_COUNT}.")
    ] = None,
    theme: options.Themes = None,
    format: options.OutputFormat = None,
    output: options.Output = None,
    title: options.Title = None,
    refute: options.Refute = False,
    stockfish: options.StockfishPath = None,
    sort: options.Sort = False,
    encoding: options.Encoding = None,
) -> None:
    """Update puzzles' ratings with people's attempts, rate the players, and choose their next puzzles.

    Exits with 0 if every row could be used, 1 if some could not, and 2 if nothing could be done.
    """
    from chessdiff.attempts.log import LogRow, read_log
    from chessdiff.attempts.rated import read_rated
    from chessdiff.attempts.updating import Update, write_players

    logs = attempts or []
    if next_for is None and (chance is not None or count or theme):
        raise SettingError("--chance, --count and --theme choose a player's next puzzles: give --next PLAYER")
    options.check_files(inputs := [rated, *logs])
    format = choose_format(format, output, keep_columns=False)
    _check_outputs(inputs, output, players)

    read = partial(read_log, encoding=encoding)
    rows = options.read_each(logs, read, lambda name, error: LogRow(name, 1, None, error))
    learnt = Update(read_rated(rated, encoding=encoding), rows, restart=restart)
    tell(*(f"error: {line}" for line in learnt.errors.lines()))
    if learnt.errors.counts and not learnt.good_rows:
        raise FormatError("no row of the logs could be counted, so nothing was written")
    results = learnt.results(history=format in (Format.CSV, Format.JSONL))
    notes = [f"warning: {line}" for line in (*learnt.warnings.lines(), *learnt.doubts())]
    notes.append(_totals(learnt))
    if next_for is not None:
        wanted = _CHANCE if chance is None else chance
        results, told = _next_puzzles(learnt, results, next_for, wanted, count or _COUNT, theme or [])
        notes += told
    with ExitStack() as stack:
        file = players and stack.enter_context(open_output(options.unless_dash(players), Format.CSV))
        code = write_results(
            results, format, output, inputs, sort=sort, title=title, refute=refute, stockfish=stockfish
        )
        if players and file:
            write_players(learnt.tracker, file, as_json=players.suffix.lower() in (".jsonl", ".ndjson"))
    tell(*notes)
    raise typer.Exit(max(code, 1 if learnt.errors.counts else 0))


def _check_outputs(inputs: list[str], output: Path | None, players: Path | None) -> None:
    protect_inputs(inputs, output)
    if players is None:
        return
    protect_inputs(inputs, place := options.unless_dash(players))
    if (output and output.resolve()) == (place and place.resolve()):
        raise SettingError(
            "the puzzles and the players would go to one place: give -o and --players their own"
        )
    if players.suffix.lower() not in ("", ".csv", ".txt", ".jsonl", ".ndjson"):
        raise SettingError(f"--players writes CSV or JSON Lines, so {players} should end in .csv or .jsonl")


def _totals(learnt: Update) -> str:
    """One line that accounts for every row of the logs."""
    total = len(learnt.tracker.attempts)
    new = total - learnt.carried
    return (
        f"First attempts: {total:,} ({new:,} new). Players: {len(learnt.tracker.players):,}. "
        f"Rows that were repeats or counted before: {learnt.good_rows - new:,}. "
        f"Rows left out: {learnt.errors.counts.total():,}."
    )


def _next_puzzles(
    learnt: Update, results: list[Rating], player: str, chance: float, count: int, themes: list[str]
) -> tuple[list[Rating], list[str]]:
    """The player's next rows, and what to say of them. Raises `SettingError` if there are none."""
    from statistics import fmean

    from chessdiff.attempts.log import plain_name
    from chessdiff.compose.choosing import Selection
    from chessdiff.rating.explanation.steps import percent

    player = plain_name(player)
    own_themes = {theme for result in results for theme in result.themes}
    chosen = learnt.next_puzzles(player, chance, count, Selection(themes=themes, own_themes=own_themes).fits)
    if not chosen:
        raise SettingError(f"no puzzle{' with that theme' if themes else ''} is left for {player} to try")
    chances = [learnt.tracker.chance(player, puzzle) for puzzle in chosen]
    own = learnt.tracker.player(player)
    notes = [
        f"{player} is rated {own.rating:.0f} (80% range {own.low:.0f} to {own.high:.0f}). "
        f"Chance of solving each: {' to '.join(dict.fromkeys(map(percent, (chances[-1], chances[0]))))}."
    ]
    if len(chosen) < count:
        notes.append(f"warning: {count} puzzles were asked for, and only {len(chosen)} are left to try")
    if abs(fmean(chances) - chance) > _FAR_OFF:
        lacking = "easier" if fmean(chances) < chance else "harder"
        notes.append(f"warning: a chance of {chance:.0%} needs {lacking} puzzles than the file has left")
    rows = {plain_name(result.id): result for result in reversed(results) if not result.error}
    return [rows[puzzle] for puzzle in chosen], notes
