import json
import random
import weakref
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from chessdiff import Rater
from chessdiff.cli.main import app
from chessdiff.cli.output import write_results
from chessdiff.compose.choosing import Selection, choose
from chessdiff.errors import SettingError
from chessdiff.formats import Record
from chessdiff.puzzle import Puzzle
from tests.results import LEGAL, failed, rated, rating_of
from tests.support import LEGAL_FEN, ROOT, random_puzzles

PUZZLES = list({puzzle.board().epd(): puzzle for puzzle in random_puzzles(1500)}.values())


def ratings(points, **changes):
    return [rating_of(one, puzzle, **changes) for one, puzzle in zip(points, PUZZLES, strict=False)]


def points_of(chosen):
    return [round(one.rating) for one in chosen]


def test_a_range_includes_its_ends_in_whole_points():
    some = ratings([899.4, 899.6, 1200.4, 1200.6])
    assert choose(some, rating="900-1200") == choose(some, rating=(900, 1200)) == some[1:3]
    assert (choose(some, rating="1201-"), choose(some, rating="-899")) == (some[3:], some[:1])


def test_any_of_the_themes_will_do_however_it_is_spelled():
    some = [rating_of(themes=themes) for themes in [("fork",), ("pin", "mateIn2"), ("skewer",), ()]]
    assert choose(some, themes=["Fork", "mate in 2"]) == choose(some, themes="fork,pin") == some[:2]
    assert choose([rating_of(themes=("windmill",))], themes="windmill", own_themes=["windmill"])


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"themes": "frok"}, "no theme 'frok': did you mean fork"),
        ({"themes": "smothered"}, "did you mean smotheredMate"),
        ({"themes": "qqq"}, "choose from .*zugzwang"),
        ({"rating": "1500"}, "a range such as"),
        ({"rating": "1600-1200"}, "backwards"),
        ({"count": 0}, "1 or more"),
    ],
)
def test_a_wrong_wish_is_refused(selection, message):
    with pytest.raises(SettingError, match=message):
        choose([], **selection)


def test_a_count_is_spread_over_the_range_though_most_puzzles_lie_in_its_middle():
    rng = random.Random(0)
    some = ratings(rng.gauss(1050, 80) for _ in PUZZLES)
    chosen = points_of(choose(some, rating="900-1200", count=12))
    assert chosen[0] < 910 < 1180 < chosen[-1]
    assert all(20 <= after - before <= 40 for before, after in pairwise(chosen))
    assert points_of(choose(ratings([900, 910, 1050, 1200]), count=1)) == [1050]


def test_a_large_count_takes_every_rating_as_often():
    chosen = points_of(choose(ratings(1000 + n // 100 for n in range(1000)), count=50))
    assert chosen == [1000 + n // 5 for n in range(50)]


@given(st.lists(st.tuples(st.integers(1000, 1008), st.integers(0, 25))), st.integers(1, 20))
def test_a_count_is_met_whenever_there_are_enough_positions(pairs, count):
    some = [rating_of(points, PUZZLES[number]) for points, number in pairs]
    chosen = choose(some, count=count)
    assert len({one.puzzle.fen for one in chosen}) == len(chosen) == min(count, len({n for _, n in pairs}))
    assert points_of(chosen) == sorted(points_of(chosen))


def test_other_clocks_or_another_line_are_the_same_position(caplog):
    again = Puzzle.parse(LEGAL_FEN.replace("0 6", "3 20"), "Bxf7+")
    assert len(choose([rating_of(1000), rating_of(1100, again)], rating="900-", count=2)) == 1
    assert caplog.messages == ["found only 1 of 2 puzzles rated 900 or more"]


def test_memory_does_not_grow_with_the_input():
    alive, most = weakref.WeakValueDictionary(), 0

    def stream():
        nonlocal most
        for number, puzzle in enumerate(PUZZLES):
            alive[number] = one = rating_of(1000 + number % 20, puzzle)
            most = max(most, len(alive))
            yield one

    assert len(choose(stream(), count=12)) == 12
    assert most <= 20 + 12


def test_bad_records_stay_in_a_filtered_file_and_are_always_told(capsys):
    results = [failed(), rated("easy", 800, warnings=("pv_cut",)), rated("hard", 1500, LEGAL)]
    for selection, names in [(Selection("1000-"), ["bad", "hard"]), (Selection("1000-", count=2), ["hard"])]:
        assert write_results(results, "jsonl", selection=selection) == 1
        out, err = capsys.readouterr()
        assert [json.loads(line)["id"] for line in out.splitlines()] == names
        assert ("no moves" in err, "pv_cut" in err, "only 1 of 2" in err) == (
            True,
            False,
            bool(selection.count),
        )
    assert choose(results) == results[1:]


def test_rate_chooses_by_its_flags():
    def rows(*flags):
        result = CliRunner().invoke(
            app, ["rate", str(ROOT / "examples/puzzles.pgn"), "--format=jsonl", *flags]
        )
        return [json.loads(line) for line in result.stdout.splitlines()], result.stderr

    mates = [row for row in rows()[0] if "mateIn2" in row["themes"]]
    low = min(row["rating"] for row in mates) + 1
    assert (
        rows("--theme=mateIn2", f"--rating={low}-")[0] == [row for row in mates if row["rating"] >= low] != []
    )
    chosen, said = rows("--theme=mateIn2", "--count=50")
    assert len(chosen) == len(mates)
    assert f"only {len(mates)} of 50 puzzles with the theme mateIn2" in said


def test_doubted_lines_are_left_out_and_counted_unless_stockfish_confirmed_them(caplog):
    sound = Rater.load().rate(random_puzzles(4))
    doubted = [replace(one, warnings=("line_doubtful",)) for one in sound[1:]]
    confirmed = doubted[0].of_record(Record("mine.csv", 2, "checked", confirmed=True))
    ratings = [replace(sound[0], warnings=()), confirmed, *doubted[1:]]
    assert choose(ratings, rating="0-4000") == ratings[:2]
    assert caplog.messages == ["left out 2 lines that look like no solution"]
    assert len(choose(ratings, count=3)) == 2
    assert caplog.messages[1] == "found only 2 of 3 puzzles, and left out 2 lines that look like no solution"
    assert choose(ratings) == ratings
