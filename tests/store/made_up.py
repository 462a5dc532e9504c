"""Rated puzzles and attempts to fill a store with."""

import random
from dataclasses import replace
from functools import cache

from chessdiff import Rating
from chessdiff.attempts import Attempt, Tracker
from tests.support import random_puzzles

DAY = 24 * 3600
MARCH = 1772409600.0
"""Monday, 2 March 2026."""
THEMES = ("fork", "pin", "skewer")

_puzzles = cache(lambda: random_puzzles(120))


def rated(count=40, **fields):
    """Puzzles named p0, p1 and so on, from 900 points up in steps of ten, with the themes in turn."""
    results = [
        Rating(900 + 10 * n, 700 + 10 * n, 1130 + 10 * n, puzzle, "made@0", themes=(THEMES[n % 3],))
        for n, puzzle in enumerate(_puzzles()[:count])
    ]
    return [replace(result, **fields).named(f"p{n}") for n, result in enumerate(results)]


def played(results, players=6, each=15, seed=0):
    """Attempts over some weeks, in no order, with repeats, stated ratings and missing times among them."""
    rng, attempts = random.Random(seed), []
    for player in range(players):
        strength = rng.gauss(1100, 200)
        for result in rng.choices(results, k=each):
            solved = rng.random() < 1 / (1 + 10 ** ((result.rating - strength) / 400))
            stated = round(strength + rng.gauss(0, 30)) if player % 3 == 0 else None
            time = MARCH + rng.randrange(60 * DAY) if player % 4 else None
            attempts.append(Attempt(f"player {player}", result.id, solved, stated, time))
    rng.shuffle(attempts)
    # Without a time, the same outcome again would be taken for a correction of the stated rating.
    return list({(*one[:3], one.time): one for one in attempts}.values())


def gap(store, results, attempts):
    """By how many points a rating or an end of its range in the store is furthest from the joint fit's."""
    tracker = Tracker({result.id: result for result in results}, attempts)
    tracker.refit()
    pairs = [(row, tracker.puzzle(row.id)) for row in store.puzzles(result.id for result in results)]
    assert [(ours.updated.attempts, ours.updated.solved) for ours, _ in pairs] == [
        (theirs.attempts, theirs.solved) for _, theirs in pairs
    ]
    pairs += [(store.player(name), tracker.player(name)) for name in tracker.players]
    return max(abs(getattr(a, end) - getattr(b, end)) for a, b in pairs for end in ("rating", "low", "high"))


def dump(store):
    """Every row of every table."""
    from chessdiff.attempts.store.tables import metadata

    with store.database.reading() as connection:
        return {
            name: sorted(map(repr, connection.execute(table.select())))
            for name, table in metadata.tables.items()
        }
