import os
from dataclasses import replace
from functools import partial
from itertools import count, islice

from chessdiff.formats.reading import entry_of
from chessdiff.rating.stream import POOL_CHUNKS, rate_stream
from tests.results import rated, rating_of
from tests.support import LEGAL_FEN, LEGAL_MOVES


class Counter:
    """A rater that counts plies, signs with its process, and refuses a line of one move."""

    def refusal(self, puzzle):
        return "too short" if len(puzzle.moves) == 1 else None

    def rate(self, puzzles):
        return [rating_of(len(puzzle.moves), puzzle, model=str(os.getpid())) for puzzle in puzzles]


def entry(line, moves=LEGAL_MOVES):
    return replace(entry_of(LEGAL_FEN, moves), line=line)


def warned(record, code):
    return replace(record, warnings=(code,))


def test_every_record_gets_a_result_in_order():
    entries = [entry(1, "Ke8"), entry(2), entry(3, "Bxf7+"), entry(4, ""), entry(5)]
    results = list(rate_stream(entries, Counter, chunk=2))
    assert [result.record.line for result in results] == [1, 2, 3, 4, 5]
    assert [result.rating for result in results] == [None, 3, None, None, 3]
    assert (results[2].record.error, results[2].record.puzzle) == ("line 3: too short", None)


def test_a_small_input_starts_no_pool():
    results = rate_stream(map(entry, range(POOL_CHUNKS - 1)), Counter, workers=4, chunk=1)
    assert {result.model for result in results} == {str(os.getpid())}


def test_workers_prepare_and_rate_an_endless_input_in_order():
    lines = count()
    stream = rate_stream(
        map(entry, lines), Counter, workers=2, chunk=2, prepare=partial(warned, code="solved")
    )
    results = list(islice(stream, 30))
    stream.close()
    assert [result.record.line for result in results] == list(range(30))
    assert str(os.getpid()) not in {result.model for result in results}
    assert {result.warnings for result in results} == {("solved",)}
    assert next(lines) < 50


def test_the_record_s_and_the_rating_s_warnings_are_merged():
    record = rated(warnings=("pv_cut", "long_line")).record
    result = rating_of(warnings=("long_line", "drawing_goal")).of_record(record)
    assert result.warnings == ("pv_cut", "long_line", "drawing_goal")
