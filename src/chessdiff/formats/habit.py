"""A file's habit: whose move its lines start with, for the lines that do not tell."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, tee

from chessdiff.errors import PuzzleError
from chessdiff.formats.checking import check_entry
from chessdiff.formats.records import Entry, first_entries
from chessdiff.notation import main_line
from chessdiff.puzzle import FirstMove

_VOTES = 200
_MAJORITY = 0.8
_MOST_ENTRIES = 2000
_MOST_CHARACTERS = 20_000_000


def with_habit(entries: Iterator[Entry]) -> Iterator[Entry]:
    """Yield the entries, with the file's habit on those that may need it.

    Nothing is checked or read ahead until one does, so a file of odd lines costs next to nothing.
    """
    opening, voters = tee(first_entries(entries, _MOST_ENTRIES, _MOST_CHARACTERS))
    habit, counted = None, False
    for entry in chain(opening, entries):
        if not _may_need_habit(entry):
            yield entry
            continue
        if not counted:
            habit, counted = _habit(voters), True
        yield entry.amended(habit=habit) if habit else entry


def _may_need_habit(entry: Entry) -> bool:
    if entry.format_first_move or entry.mark or entry.stated_first_move == "opponent" or entry.error:
        return False
    try:
        plies = len(main_line(entry.moves))
    except PuzzleError:
        return False
    return plies > 0 and plies % 2 == 0


def _habit(entries: Iterator[Entry]) -> FirstMove | None:
    # A record that names its set-up move says nothing of those that name none.
    records = (check_entry(entry) for entry in entries if entry.stated_first_move != "opponent")
    decided = (r.puzzle for r in records if r.puzzle and r.rule in ("format", "mate", "odd_length"))
    votes: Counter[FirstMove] = Counter("opponent" if p.setup else "solver" for p in islice(decided, _VOTES))
    return next((side for side, count in votes.items() if count / votes.total() >= _MAJORITY), None)
