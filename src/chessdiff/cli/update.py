"""``chessdiff update``: rated puzzles and logs of attempts in, better ratings out."""

from __future__ import annotations

import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from chessdiff._runtime.files import atomic_path
from chessdiff.cli import options
from chessdiff.cli.options import Format
from chessdiff.cli.output import (
    choose_format,
    file_to_replace,
    open_output,
    protect_inputs,
    tell,
    write_results,
)
from chessdiff.errors import FormatError, SettingError

if TYPE_CHECKING:
    from chessdiff.attempts.updating import Update
    from chessdiff.rating.result import Rating

_ATTEMPTS = "--attempts"
_PLAYER = "{player}"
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
        typer.Option(
            _ATTEMPTS, metavar="LOG...", help="Tables with the columns player, puzzle, and solved or answer."
        ),
    ] = None,
    player: Annotated[
        str | None, typer.Option("--player", metavar="NAME", help="The one player of a log that names none.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            "--column",
            metavar="ROLE=NAME",
            help="Say which column of the logs has a role, as in solved=OK. May be repeated.",
        ),
    ] = None,
    prior: Annotated[
        str | None,
        typer.Option(
            "--prior", metavar="COLUMN", help="Start from your own ratings, in this column of RATED."
        ),
    ] = None,
    players: Annotated[
        Path | None,
        typer.Option("--players", metavar="FILE", help="Write the players' ratings here, as CSV or .jsonl."),
    ] = None,
    restart: Annotated[
        bool,
        typer.Option("--restart", help="Forget the attempts of earlier updates, and count only the logs."),
    ] = False,
    no_history: Annotated[
        bool,
        typer.Option("--no-history", help="Write ratings that carry no attempts, and no players' names."),
    ] = False,
    next_for: Annotated[
        list[str] | None,
        typer.Option(
            "--next",
            metavar="PLAYER",
            help="Write only this player's next puzzles. If repeated, each gets a file.",
        ),
    ] = None,
    chance: Annotated[
        float | None,
        typer.Option("--chance", metavar="P", help="Their chance of solving each. By default 0.7."),
    ] = None,
    count: Annotated[
        int | None, typer.Option("--count", metavar="N", min=1, help="How many. By default 12.")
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
    from chessdiff.attempts.names import plain_name
    from chessdiff.attempts.players import write_players
    from chessdiff.attempts.rated import read_rated
    from chessdiff.attempts.updating import Update

    logs, pupils = attempts or [], list(dict.fromkeys(map(plain_name, next_for or [])))
    if not pupils and (chance is not None or count or theme):
        raise SettingError("--chance, --count and --theme choose a player's next puzzles: give --next PLAYER")
    options.check_files(inputs := [rated, *logs])
    format = choose_format(format, output, keep_columns=False)
    outputs = _places_for(pupils, output, format) if pupils else [output]
    _check_outputs(inputs, outputs, players)

    puzzles = read_rated(rated, encoding=encoding)
    columns = options.chosen_columns(column)
    read = partial(read_log, encoding=encoding, player=player, columns=columns, puzzles=puzzles)
    rows = options.read_each(logs, read, lambda name, error: LogRow(name, 1, None, error))
    learnt = Update(puzzles, rows, restart=restart, prior=prior)
    tell(*(f"error: {line}" for line in (*learnt.damage.lines(), *learnt.errors.lines())))
    if learnt.errors.counts and not learnt.good_rows:
        raise FormatError("no row of the logs could be counted, so nothing was written")
    can_carry = format in (Format.CSV, Format.JSONL)
    results = learnt.results(history=can_carry and not (pupils or no_history))
    notes = [f"warning: {line}" for line in (*learnt.warnings.lines(), *learnt.doubts())]
    if learnt.tracker.attempts and not (can_carry or pupils) and (output or format is Format.PGN):
        notes.append(f"warning: {format} carries no attempts: to go on later, also write CSV or JSON Lines")
    for place in outputs:
        notes += _check_no_loss(learnt, place, results, restart)
    notes += _check_no_loss(learnt, players and options.unless_dash(players), [], restart=False)
    notes += [_totals(learnt), *learnt.forecasts()]
    sets = [] if pupils else [results]
    for pupil in pupils:
        chosen, told = _next_set(learnt, results, pupil, chance, count, theme or [])
        sets.append(chosen)
        notes += told

    code = 1 if learnt.errors.counts or learnt.damage.counts else 0
    with ExitStack() as stack:  # no file is replaced until all are written
        if players:
            with open_output(_staged(options.unless_dash(players), stack), Format.CSV) as file:
                as_json = players.suffix.lower() in (".jsonl", ".ndjson")
                write_players(map(learnt.progress, learnt.tracker.players), file, as_json=as_json)
        for pupil, chosen, place in zip(pupils or [_PLAYER], sets, outputs, strict=True):
            own_title = title and title.replace(_PLAYER, pupil)
            write = partial(write_results, sort=sort, title=own_title, refute=refute, stockfish=stockfish)
            code = max(code, write(chosen, format, _staged(place, stack), inputs))
    if len(outputs) > 1 and output:
        notes.append(f"Wrote {', '.join(map(str, outputs))}.")
    tell(*notes)
    raise typer.Exit(code)


def _places_for(pupils: list[str], output: Path | None, format: Format) -> list[Path | None]:
    """Each pupil's file: `output` with their name for ``{player}`` or, among several, before its suffix."""
    if output is None or (len(pupils) == 1 and _PLAYER not in output.name):
        if len(pupils) > 1 and format is not Format.TABLE:
            raise SettingError(
                f"each player's set goes to its own file: give -o, as in -o 'week2-{_PLAYER}.html'"
            )
        return [output] * len(pupils)
    pattern = output.name if _PLAYER in output.name else f"{output.stem}-{_PLAYER}{output.suffix}"
    names = [pattern.replace(_PLAYER, re.sub(r"\W+", "-", pupil).strip("-")) for pupil in pupils]
    if len({name.casefold() for name in names}) < len(names):
        raise SettingError("two of the players' files would have the same name: give them in separate runs")
    return [output.with_name(name) for name in names]


def _check_outputs(inputs: list[str], outputs: list[Path | None], players: Path | None) -> None:
    for output in outputs:
        protect_inputs(inputs, output)
    if players is None:
        return
    protect_inputs(inputs, place := options.unless_dash(players))
    if (place and place.resolve()) in [output and output.resolve() for output in outputs]:
        raise SettingError(
            "the puzzles and the players would go to one place: give -o and --players their own"
        )
    if players.suffix.lower() not in ("", ".csv", ".txt", ".jsonl", ".ndjson"):
        raise SettingError(f"--players writes CSV or JSON Lines, so {players} should end in .csv or .jsonl")


def _check_no_loss(learnt: Update, output: Path | None, results: list[Rating], restart: bool) -> list[str]:
    """Warnings on the attempts in a file to be replaced. Raises `SettingError` if any would be lost."""
    if output is None or not output.is_file():
        return []
    lost, changed = learnt.lacking(output, results)
    if lost and not restart:
        raise SettingError(
            f"{output} holds attempts that would be lost ({lost:,}): give that file as RATED, choose another "
            "name for the output, or give --restart to forget them"
        )
    notes = [f"warning: attempts in the old {output} that are forgotten: {lost:,}"] if lost else []
    if changed:
        notes.append(f"warning: attempts that had the other outcome in the old {output}: {changed:,}")
    return notes


def _staged(output: Path | None, stack: ExitStack) -> Path | None:
    """Where to write: a scratch file that becomes `output` when `stack` ends well, or the stream itself."""
    target = file_to_replace(output)
    return stack.enter_context(atomic_path(target)) if target else output


def _totals(learnt: Update) -> str:
    """One line that accounts for every row of the logs."""
    total = len(learnt.tracker.attempts)
    new = total - learnt.carried
    return (
        f"First attempts: {total:,} ({new:,} new). Players: {len(learnt.tracker.players):,}. "
        f"Rows that were repeats or counted before: {learnt.good_rows - new:,}. "
        f"Rows left out: {learnt.errors.counts.total():,}."
    )


def _next_set(
    learnt: Update,
    results: list[Rating],
    player: str,
    chance: float | None,
    count: int | None,
    themes: list[str],
) -> tuple[list[Rating], list[str]]:
    """The player's next rows, and what to say of them. Raises `SettingError` if there are none."""
    from dataclasses import replace
    from difflib import get_close_matches
    from statistics import fmean

    from chessdiff.attempts.names import plain_name
    from chessdiff.attempts.practice import CHANCE, COUNT
    from chessdiff.compose.choosing import Selection
    from chessdiff.rating.explanation.steps import percent

    chance, count, tracker = CHANCE if chance is None else chance, count or COUNT, learnt.tracker
    if not (own := tracker.player(player)).attempts:
        if alike := [name for name in tracker.players if name.casefold() == player.casefold()]:
            raise SettingError(f"no attempt is by {player!r}: did you mean {alike[0]!r}?")
        near = get_close_matches(player, tracker.players, 1, 0.75)
        hint = f" (or did you mean {near[0]!r}?)" if near else ""
        opening = f"{player} has no attempts yet{hint}, and gets a first set from easy to hard."
    else:
        opening = f"{player} is rated {own.rating:.0f} (80% range {own.low:.0f} to {own.high:.0f})."
    fits = Selection(themes=themes, own_themes={theme for result in results for theme in result.themes}).fits
    chosen = learnt.next_puzzles(player, chance, count, fits)
    doubted = sum(
        "line_doubtful" in result.warnings and fits(result) for result in results if not result.error
    )
    left_out = f"puzzles left out, as their lines may be no solution: {doubted:,}"
    if not chosen:
        lacking = f"no puzzle{' with that theme' if themes else ''} is left for {player} to try"
        raise SettingError(f"{lacking} ({left_out})" if doubted else lacking)
    chances = [tracker.chance(player, puzzle) for puzzle in chosen if not tracker.attempts_at(player, puzzle)]
    if chances:
        span = " to ".join(dict.fromkeys(map(percent, (chances[-1], chances[0]))))
        opening += f" Chance of solving each new puzzle: {span}."
    if len(chances) < len(chosen):
        opening += f" Missed before and due again: {len(chosen) - len(chances)}."
    notes = [opening, f"warning: {left_out}"] if doubted else [opening]
    if len(chosen) < count:
        notes.append(f"warning: {count} puzzles were asked for, and only {len(chosen)} are left to try")
    if chances and abs(fmean(chances) - chance) > _FAR_OFF:
        lacking = "easier" if fmean(chances) < chance else "harder"
        notes.append(f"warning: a chance of {chance:.0%} needs {lacking} puzzles than the file has left")
    rows = {plain_name(result.id): result for result in reversed(results) if not result.error}
    # Even the counts of attempts and successes would tell how the other players did.
    return [replace(rows[puzzle], updated=None) for puzzle in chosen], notes
