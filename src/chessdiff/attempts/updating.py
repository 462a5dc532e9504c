"""Update rated rows with logs of attempts: what ``chessdiff update`` does."""

import csv
import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import islice
from statistics import fmean
from typing import TextIO

from chessdiff.attempts.attempt import Attempt
from chessdiff.attempts.estimate import Estimate, deviation_of
from chessdiff.attempts.history import LONGEST, history_of, make_room, past_of, updated
from chessdiff.attempts.log import LogRow, plain_name
from chessdiff.attempts.tracker import Tracker
from chessdiff.errors import FormatError, SettingError
from chessdiff.formats.writing.tables import csv_cell
from chessdiff.notation import quoted
from chessdiff.rating.result import Rating

_EARLIEST_DATE = 1e8  # seconds since 1970; a smaller time may be a duration
_ODD_SHIFT = 150  # rating points
_MOST_TOLD = 20
_MOST_PLACES = 5
_PLAYER_COLUMNS = ("player", "rating", "low", "high", "attempts", "solved")


@dataclass
class Messages:
    """Errors or warnings: how often each came up, and the first few places."""

    counts: Counter[str] = field(default_factory=Counter)
    places: dict[str, list[tuple[str, int]]] = field(default_factory=dict)

    def add(self, message: str, source: str, line: int) -> None:
        self.counts[message] += 1
        if self.counts[message] <= _MOST_PLACES:
            self.places.setdefault(message, []).append((source, line))

    def lines(self) -> list[str]:
        """A line for each message, as in ``log.csv: line 4 (and line 9): unknown puzzle 'x'``."""
        told = dict(islice(self.counts.items(), _MOST_TOLD))
        lines = [f"{self._where(message)}: {message}" for message in told]
        untold = self.counts.total() - sum(told.values())
        return [*lines, f"{untold:,} more rows, for other causes"] if untold else lines

    def _where(self, message: str) -> str:
        (source, line), *others = self.places[message]
        more = [f"line {at}" if file == source else f"{file}: line {at}" for file, at in others]
        if unplaced := self.counts[message] - 1 - len(others):
            more.append(f"{unplaced:,} more")
        return f"{source}: line {line}" + (f" (and {', '.join(more)})" if more else "")


class Update:
    """Rated rows, the attempts that they carry from earlier updates, and those of some logs.

    The fit starts from the predictions and takes each first attempt once, however the logs overlap.
    `restart` forgets the carried attempts. Raises `FormatError` if no row can be updated, or if what a row
    carries is damaged.
    """

    def __init__(
        self, rated: Iterable[Rating], logs: Iterable[LogRow] = (), *, restart: bool = False
    ) -> None:
        self.errors = Messages()
        """Why rows of the logs were left out."""
        self.warnings = Messages()
        self.good_rows = 0
        """How many rows of the logs were attempts, first or not, at puzzles with a rating."""
        self._rows = [(plain_name(result.id), make_room(result)) for result in rated]
        self._refusals = _refusals(self._rows)
        self._predictions: dict[str, Estimate] = {}
        carried: dict[tuple[str, str], Attempt] = {}
        for puzzle, result in self._usable():
            past = past_of(result, puzzle, restart=restart)
            self._predictions.setdefault(puzzle, past.prediction)
            for attempt in past.attempts:
                carried.setdefault(attempt[:2], attempt)
            if not past.whole:
                self._warn(
                    result, "the row lacks its earlier attempts, which count only if their logs are given"
                )
        for puzzle, result in self._rows:
            if puzzle in self._refusals and result.added_fields().get("history"):
                self._warn(result, f"{self._refusals[puzzle]}, so its earlier attempts do not count")
        if not self._predictions:
            raise FormatError("no row has both a rating and an id of its own")
        self.carried = len(carried)
        """How many attempts the rows brought with them."""
        self.tracker = Tracker(self._predictions)
        for row in logs:
            self._take(row, carried)
        for attempt in carried.values():
            self.tracker.add(*attempt)

    def results(self, *, history: bool = True) -> list[Rating]:
        """The rows in order, updated. Without `history` they do not name the players, or carry attempts."""
        attempts: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in self.tracker.attempts if history else ():
            attempts[attempt.puzzle].append(attempt)
        results = []
        for puzzle, result in self._rows:
            if not result.error and puzzle in self._predictions:
                cell = history_of(result.model, attempts[puzzle]) if puzzle in attempts else None
                if cell and len(cell) > LONGEST:
                    cell = history_of(result.model, [])
                    self._warn(result, "the row has too many attempts to carry: give all the logs next time")
                result = updated(result, self._predictions[puzzle], self.tracker.puzzle(puzzle), cell)
            if not history:
                kept = {name: value for name, value in result.kept.items() if name != "history"}
                result = replace(
                    result, kept=kept, updated=result.updated and replace(result.updated, history=None)
                )
            results.append(result)
        return results

    def next_puzzles(
        self, player: str, chance: float, count: int, fits: Callable[[Rating], bool] | None = None
    ) -> list[str]:
        """The ids that `Tracker.next_puzzles` chooses among the rows that `fits` accepts.

        No position comes twice, or is one that the player has tried. Raises `SettingError` if the player
        has made no attempt, as the name may be mistyped.
        """
        player, known = plain_name(player), self.tracker.players
        if player not in known:
            near = [name for name in known if name.casefold() == player.casefold()]
            near = near or get_close_matches(player, known)
            hint = f": did you mean {' or '.join(map(quoted, near))}?" if near else ""
            raise SettingError(f"no attempt is by {quoted(player)}{hint}")
        tried = {attempt.puzzle for attempt in self.tracker.attempts if attempt.player == player}
        seen = {_position(result) for puzzle, result in self._usable() if puzzle in tried}
        among = []
        for puzzle, result in self._usable():
            if _position(result) not in seen and (fits is None or fits(result)):
                seen.add(_position(result))
                among.append(puzzle)
        return self.tracker.next_puzzles(player, chance, count, among=among)

    def doubts(self) -> Iterator[str]:
        """Sentences on what may be wrong with the inputs as a whole."""
        if any(result.rescaled for _, result in self._rows):
            yield (
                "the ratings are rescaled: players are rated on that scale too, player_rating must be on it, "
                "and 400 points must mean odds of ten to one"
            )
        spellings = defaultdict(list)
        for player in self.tracker.players:
            spellings[player.casefold()].append(quoted(player))
        if alike := [" and ".join(names) for names in spellings.values() if len(names) > 1]:
            yield f"names that differ only in letter case count as different players: {'; '.join(alike[:5])}"
        stated = {attempt.puzzle for attempt in self.tracker.attempts if attempt.player_rating is not None}
        shifts = [self.tracker.puzzle(puzzle).rating - self._predictions[puzzle].rating for puzzle in stated]
        by_chance = math.hypot(*(deviation_of(self._predictions[puzzle]) for puzzle in stated))
        if shifts and abs(fmean(shifts)) > _ODD_SHIFT and abs(sum(shifts)) > 3 * by_chance:
            yield (
                f"the puzzles moved by {fmean(shifts):+.0f} points on average: "
                "if player_rating holds game ratings and not puzzle ratings, leave it out"
            )

    def _usable(self) -> Iterator[tuple[str, Rating]]:
        return ((puzzle, row) for puzzle, row in self._rows if not row.error and puzzle not in self._refusals)

    def _warn(self, result: Rating, warning: str) -> None:
        self.warnings.add(warning, result.record.source, result.record.line)

    def _take(self, row: LogRow, carried: dict[tuple[str, str], Attempt]) -> None:
        """Count a log's row, after any carried attempt by the same player at the same puzzle."""
        attempt = row.attempt
        if attempt is None or attempt.puzzle in self._refusals:
            self.errors.add(
                self._refusals[attempt.puzzle] if attempt else str(row.error), row.source, row.line
            )
            return
        try:
            earlier = carried.get(attempt[:2])
            if earlier and earlier != attempt:
                if (earlier.solved, earlier.time) == (attempt.solved, attempt.time):
                    self.tracker.add(*attempt)  # the very same attempt, with its player_rating mended
                self.tracker.add(*earlier)
            count = len(self.tracker.attempts)
            displaced = self.tracker.add(*attempt) and len(self.tracker.attempts) == count
        except SettingError as error:
            self.errors.add(str(error), row.source, row.line)
            return
        if earlier:
            del carried[attempt[:2]]
        self.good_rows += 1
        warning = row.warning
        if displaced and (attempt.time or 0) < _EARLIEST_DATE:
            warning = "this repeat counts as the first attempt, since time is read as when, not as how long"
        if warning:
            self.warnings.add(warning, row.source, row.line)


def write_players(tracker: Tracker, file: TextIO, *, as_json: bool = False) -> None:
    """Write a row for each player, by name, as CSV in which no cell can run, or as JSON Lines."""
    writer = csv.writer(file, lineterminator="\n")
    if not as_json:
        writer.writerow(_PLAYER_COLUMNS)
    for name in tracker.players:
        one = tracker.player(name)
        row = (name, round(one.rating), round(one.low), round(one.high), one.attempts, one.solved)
        if as_json:
            file.write(json.dumps(dict(zip(_PLAYER_COLUMNS, row, strict=True))) + "\n")
        else:
            writer.writerow([csv_cell(name), *row[1:]])


def _refusals(rows: list[tuple[str, Rating]]) -> dict[str, str]:
    """The ids that no attempt can count for, each with the reason."""
    lines: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for puzzle, result in rows:
        lines[puzzle] |= {(_position(result), result.puzzle.uci)} if not result.error else set()
    return {
        puzzle: f"puzzle {quoted(puzzle)} "
        + (f"is the id of {len(own)} different puzzles" if own else "failed to rate")
        for puzzle, own in lines.items()
        if len(own) != 1
    }


def _position(result: Rating) -> str:
    """A rated row's FEN without its clocks."""
    return result.puzzle.fen.rsplit(" ", 2)[0]
