"""Update rated rows with logs of attempts: what ``chessdiff update`` does."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from statistics import fmean

from chessdiff.attempts.attempt import Attempt, checked_attempt
from chessdiff.attempts.estimate import Estimate, deviation_of
from chessdiff.attempts.fit import Forecast, weekly_estimates
from chessdiff.attempts.history import (
    LONGEST,
    attempts_in,
    histories_in,
    history_of,
    kept_column,
    make_room,
    past_of,
    prior_of,
    updated,
    without_history,
)
from chessdiff.attempts.log import EARLIEST_DATE, LogRow
from chessdiff.attempts.names import PuzzleNames, plain_name, position_of
from chessdiff.attempts.players import Progress
from chessdiff.attempts.practice import Candidate, next_set, theme_ratings
from chessdiff.attempts.tracker import Tracker
from chessdiff.cautions import DOUBTFUL
from chessdiff.errors import FormatError, SettingError
from chessdiff.notation import quoted
from chessdiff.rating.result import Rating

_ODD_SHIFT = 150  # rating points
_DAY = 24 * 3600
_MOST_TOLD = 20
_MOST_PLACES = 5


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

    The fit starts from the predictions, or from the ratings in the rows' own column `prior`, and takes each
    first attempt once, however the logs overlap. `restart` forgets the carried attempts. A row whose history
    is damaged stays as it is. Raises `FormatError` if no row can be updated, and `SettingError`.
    """

    def __init__(
        self,
        rated: Iterable[Rating],
        logs: Iterable[LogRow] = (),
        *,
        restart: bool = False,
        prior: str | None = None,
    ) -> None:
        self.errors = Messages()
        """Why rows of the logs were left out."""
        self.damage = Messages()
        """Why rated rows were left as they are."""
        self.warnings = Messages()
        self.good_rows = 0
        """How many rows of the logs were attempts, first or not, at puzzles with a rating."""
        self._rows = [(plain_name(result.id), make_room(result)) for result in rated]
        self._names = PuzzleNames(result for _, result in self._rows)
        self._refusals: dict[str, str] = {}
        self._predictions: dict[str, Estimate] = {}
        self._earlier: dict[str, Estimate] = {}  # the ratings before the logs
        carried = self._read_rows(restart, prior and self._prior_column(prior))
        if not self._predictions:
            raise FormatError(
                "; ".join(["no row has both a rating and an id of its own", *self.damage.lines()[:1]])
            )
        self.tracker = Tracker(self._predictions)
        for attempt in carried:
            self.tracker.merge(attempt)
        self._carried = {attempt[:2] for attempt in self.tracker.attempts}
        self.carried = len(self._carried)
        """How many first attempts the rows brought with them."""
        self._given: set[tuple[str, str, float | None]] = set()  # the logs' rows about those attempts
        for row in logs:
            try:
                self._take(row)
            except (FormatError, SettingError) as error:
                self.errors.add(str(error), row.source, row.line)

    def results(self, *, history: bool = True) -> list[Rating]:
        """The rows in order, updated. Without `history` they do not name the players, or carry attempts.

        Raises `FormatError` if a puzzle has more attempts than a row can carry.
        """
        attempts: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in chain(self.tracker.attempts, self.tracker.repeats) if history else ():
            attempts[attempt.puzzle].append(attempt)
        results = []
        for puzzle, result in self._rows:
            if not result.error and puzzle in self._predictions:
                cell = history_of(result.model, attempts[puzzle]) if puzzle in attempts else None
                if cell and len(cell) > LONGEST:
                    raise FormatError(
                        f"puzzle {quoted(puzzle)} has {len(attempts[puzzle]):,} attempts, more than a row "
                        "can carry. The database of `chessdiff serve` keeps any number; or keep the logs, "
                        "and give --no-history"
                    )
                result = updated(result, self._predictions[puzzle], self.tracker.puzzle(puzzle), cell)
            elif not (result.error or result.updated or "history" in result.kept):
                own = Estimate(result.rating, result.low, result.high)
                result = updated(result, own, own, None)  # the first row decides a CSV file's columns
            results.append(result if history else without_history(result))
        return results

    def progress(self, player: str) -> Progress:
        """A player's ratings: overall, by theme and by week."""
        fit = self.tracker.fit
        own = fit.players.get(player, fit.newcomer)
        themes = theme_ratings(own, self._by_player.get(player, []), self._candidates)
        return Progress(player, self.tracker.player(player), themes, weekly_estimates(own, fit.widening))

    def next_puzzles(
        self,
        player: str,
        chance: float,
        count: int,
        fits: Callable[[Rating], bool] | None = None,
        *,
        now: float | None = None,
    ) -> list[str]:
        """The ids of a player's next set, among the rows that `fits` accepts, the easiest first.

        It mixes new positions at their level, leaning to weak themes, with misses that are due again at
        `now`. Doubted lines are left out. Raises `SettingError` for a senseless value.
        """
        player, fit = plain_name(player), self.tracker.fit
        attempts = self._by_player.get(player, [])
        offered = {
            puzzle: self._candidates[puzzle]
            for puzzle, result in self._usable()
            if DOUBTFUL not in result.warnings and (fits is None or fits(result))
        }
        tried = {attempt.puzzle: self._candidates[attempt.puzzle] for attempt in attempts}
        own, now = fit.players.get(player, fit.newcomer), time.time() if now is None else now
        return next_set(
            own, attempts, tried, offered.values(), chance=chance, count=count, now=now, may_repeat=offered
        )

    def forecasts(self) -> Iterator[str]:
        """A sentence on how well the predictions foretold the attempts, and one on the new attempts alone."""
        fit, total = self.tracker.fit, len(self.tracker.attempts)
        if total:
            widened = f" Every range is widened by {fit.widening - 1:.0%}." if fit.widening >= 1.005 else ""
            yield _told(fit.forecast(self._predictions), "The starting ratings", "") + widened
        if 0 < self.carried < total:
            new = [attempt[:2] not in self._carried for attempt in self.tracker.attempts]
            yield _told(fit.forecast(self._earlier, new), "The last update's ratings", "new ")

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

    def lacking(self, source: str | Path, results: Iterable[Rating]) -> tuple[int, int]:
        """How many of a file's attempts the `results` lack, and how many have the other outcome there."""
        cells = {(plain_name(one.id), one.added_fields().get("history")) for one in results}
        kept = {puzzle for puzzle, cell in cells if cell}
        lost = changed = 0
        for puzzle, cell in histories_in(source):
            if (puzzle, cell) in cells:
                continue
            try:
                attempts = attempts_in(cell, puzzle)
            except FormatError:
                lost += cell.count(" ") - 1 if puzzle not in kept else 0
                continue
            places: Counter[str] = Counter()
            for old in attempts:
                held = self.tracker.attempts_at(*old[:2]) if puzzle in kept else []
                is_dated = (old.time or 0) >= EARLIEST_DATE
                same = (
                    [one for one in held if one.time == old.time] if is_dated else held[places[old.player] :]
                )
                places[old.player] += 1
                lost += not same
                changed += bool(same) and all(one.solved != old.solved for one in same)
        return lost, changed

    def _prior_column(self, prior: str) -> str:
        names = dict.fromkeys(name for _, result in self._rows for name in result.kept)
        if column := prior if prior in names else kept_column(names, prior):
            return column
        there = f"it has {quoted(', '.join(names))}" if names else "`rate --keep-columns` keeps your own"
        raise SettingError(f"the rated file has no column {quoted(prior)} to start from: {there}")

    def _read_rows(self, restart: bool, prior: str | None) -> list[Attempt]:
        """Note where each puzzle starts, or why it cannot be updated. Returns the carried attempts."""
        carried = []
        for puzzle, result in self._rows:
            place = result.record.source, result.record.line
            try:
                self._names.find(puzzle)
            except FormatError as error:
                if result.added_fields().get("history"):
                    self.warnings.add(f"{error}, so its earlier attempts are kept but do not count", *place)
                continue
            if result.error:
                continue
            try:
                past = past_of(result, puzzle, restart=restart)
                prediction = prior_of(result, prior, past.prediction) if prior else past.prediction
            except FormatError as error:
                self._refusals[puzzle] = f"the row of puzzle {quoted(puzzle)} is damaged"
                self.damage.add(str(error), *place)
                continue
            self._predictions.setdefault(puzzle, prediction)
            self._earlier[puzzle] = (
                Estimate(result.rating, result.low, result.high) if past.attempts else prediction
            )
            carried += past.attempts
            if not past.whole:
                self.warnings.add(
                    "the row lacks its earlier attempts, which count only if their logs are given", *place
                )
        for puzzle in self._refusals:
            self._predictions.pop(puzzle, None)
        return [attempt for attempt in carried if attempt.puzzle in self._predictions]

    def _take(self, row: LogRow) -> None:
        """Count a log's row. Its first word on a carried attempt corrects that."""
        if row.attempt is None:
            raise FormatError(row.error)
        puzzle = (
            row.attempt.puzzle
            if row.attempt.puzzle in self._predictions
            else self._names.find(row.attempt.puzzle)[0]
        )
        if puzzle in self._refusals:
            raise FormatError(self._refusals[puzzle])
        attempt = checked_attempt(row.attempt.player, puzzle, *row.attempt[2:])
        key, warnings = attempt[:2], list(row.warnings)
        held = self.tracker.attempts_at(*key)
        corrects = key in self._carried and (*key, attempt.time) not in self._given
        if corrects:
            self._given.add((*key, attempt.time))
        kind = self.tracker.merge(attempt, correct=corrects)
        if attempt.time is not None and any(
            one.time == attempt.time and one.solved != attempt.solved for one in held
        ):
            if corrects:
                warnings.append("this attempt was counted before with the other outcome, which it corrects")
            elif attempt.time % _DAY:
                warnings.append("an earlier row gives this attempt the other outcome, and that one counts")
        elif (
            kind == "repeat"
            and corrects
            and held[0].solved != attempt.solved
            and None in (attempt.time, held[0].time)
        ):
            warnings.append(
                "the first attempt had the other outcome, and this is taken for a repeat: if it is a "
                "correction, give all the logs with --restart"
            )
        self.good_rows += 1
        for warning in warnings:
            self.warnings.add(warning, row.source, row.line)

    def _usable(self) -> Iterator[tuple[str, Rating]]:
        return ((puzzle, row) for puzzle, row in self._rows if not row.error and puzzle in self._predictions)

    @cached_property
    def _by_player(self) -> dict[str, list[Attempt]]:
        attempts = defaultdict(list)
        for attempt in chain(self.tracker.attempts, self.tracker.repeats):
            attempts[attempt.player].append(attempt)
        return attempts

    @cached_property
    def _candidates(self) -> dict[str, Candidate]:
        fitted, candidates = self.tracker.fit.puzzles, {}
        for puzzle, result in self._usable():
            start = self._predictions[puzzle]
            rating, deviation = (
                fitted[puzzle][:2] if puzzle in fitted else (start.rating, deviation_of(start))
            )
            candidates[puzzle] = Candidate(
                puzzle, rating, deviation, result.themes, position_of(result.puzzle)
            )
        return candidates


def _told(forecast: Forecast, subject: str, kind: str) -> str:
    if forecast.is_worse:
        verdict = "clearly worse than"
    elif forecast.loss > forecast.constant_loss:
        verdict = "worse, perhaps by chance, than"
    else:
        verdict = "better than"
    attempts = f"{forecast.attempts:,} {kind}first attempt{'' if forecast.attempts == 1 else 's'}"
    losses = f"log loss {forecast.loss:.3f} against {forecast.constant_loss:.3f}"
    return f"{subject} predicted the {attempts} {verdict} a constant guess: {losses}."
