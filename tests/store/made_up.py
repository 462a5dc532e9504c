"""Rated puzzles and attempts to fill a store with."""

import json
import random
from dataclasses import replace
from functools import cache

from chessdiff import Rating
from chessdiff.attempts import Attempt, Tracker
from chessdiff.formats import Record
from chessdiff.rating.result import Mined
from tests.support import random_puzzles

DAY = 24 * 3600
MARCH = 1772409600.0
"""Monday, 2 March 2026."""
THEMES = ("fork", "pin", "skewer")
BAD = Rating.failed(Record("book.pgn", 7, "bad").failed("no FEN"))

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


def collected(room, results, title="Book", **options):
    key = room.add_collection(title, **options)
    room.extend_collection(key, results)
    return key


def fill_class(room):
    """Put something of every kind into a store."""
    results = rated(20)
    room.store.add_puzzles(results[:10])
    room.add_pupil("=Zoë, A.", site="lichess", account="zoe")
    key = collected(
        room, [*(replace(one, mined=Mined(kind="found")) for one in results[8:]), BAD], pupil="=Zoë, A."
    )
    room.mark(key, ["p12"], "dropped")
    room.store.add_attempts(played(results))
    homework = room.give_homework("Week 1", {"=Zoë, A.": ["p3", "p1"], "player 1": ["p2"]})
    room.tick(homework, "=Zoë, A.", {"p1": True})
    room.add_pupil("Newcomer")


def shown(store):
    """What a store's users put into it, as JSON. Ratings are left out, since the fit may improve."""
    from chessdiff.attempts.store import Classroom

    room = Classroom(store)
    puzzles = store.puzzles(f"p{n}" for n in range(20))
    everything = [
        [(one.puzzle.uci, one.themes, one.updated.predicted_rating, one.updated.attempts) for one in puzzles],
        {
            one.name: (
                one.site,
                one.account,
                one.token,
                sorted(str(attempt[1:5]) for attempt in store.attempts(one.name)),
            )
            for one in room.pupils()
        },
        [
            (
                one[1:],
                [(member.id, member.kind, member.mark) for member in room.members(one.key)],
                room.failures(one.key),
            )
            for one in room.collections()
        ],
        [(one.title, one.given, room.homework_grid(one.key)) for one in room.homework()],
    ]
    return json.loads(json.dumps(everything))
