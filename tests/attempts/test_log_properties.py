"""A log gives the same attempts however its table is laid out, and damage to it gives a named error."""

import csv
import io
import random
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chessdiff.attempts import Attempt, read_log
from chessdiff.errors import FormatError

NAMES = ["player", "puzzle", "solved", "player_rating", "time", "note"]
ATTEMPTS = st.builds(
    Attempt,
    player=st.sampled_from(["Zoë", "Marrow, Tilda", 'Ann "B"', "a;b|c", "007"]),
    puzzle=st.sampled_from(["0AfyJ", "00012", "1e10", "Fork, week 3"]),
    solved=st.booleans(),
    player_rating=st.sampled_from([None, 850.0, 1720.0]),
    time=st.integers(1_600_000_000, 1_800_000_000).map(float),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("logs") / "log.csv"


def table(attempts, header=NAMES, order=range(6), **dialect):
    rows = [header]
    for one in attempts:
        when = datetime.fromtimestamp(one.time, UTC).isoformat()
        rating = f"{one.player_rating:.0f}" if one.player_rating else ""
        rows.append([one.player, one.puzzle, int(one.solved), rating, when, "one, two; three | four"])
    csv.writer(file := io.StringIO(), **dialect).writerows([row[place] for place in order] for row in rows)
    return file.getvalue().encode()


@settings(max_examples=40)
@given(
    attempts=st.lists(ATTEMPTS, min_size=1, max_size=5),
    header=st.tuples(*(st.sampled_from([n, n.upper(), n.title().replace("_", " ")]) for n in NAMES)),
    order=st.permutations(range(6)),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_order_case_and_separator_give_the_same_attempts(
    path, attempts, header, order, delimiter, quoting
):
    path.write_bytes(table(attempts, header, order, delimiter=delimiter, quoting=quoting))
    assert [(row.attempt, row.warnings) for row in read_log(path)] == [(one, ()) for one in attempts]


def test_a_damaged_byte_never_crashes_or_turns_an_outcome_round(path):
    attempts = [Attempt(name, "0AfyJ", name < "C", 900.0, 1.7e9) for name in ("Ann", "Bo", "Cy", "Di")]
    data, rng, faults = table(attempts), random.Random(0), 0
    for at in range(len(data)):
        path.write_bytes(data[:at] + bytes([rng.choice(b'\0\x1a\x81\xff",\n')]) + data[at + 1 :])
        try:
            rows = list(read_log(path))
        except FormatError:
            continue
        faults += any(row.error for row in rows)
        read = {(row.attempt.player, row.attempt.solved) for row in rows if row.attempt}
        assert not read & {(one.player, not one.solved) for one in attempts}
    assert faults


@pytest.mark.parametrize("cells", ["1E+00,1.150E+03", "１,1150", "1,1.150"])
def test_numbers_as_spreadsheets_and_keyboards_write_them(path, cells):
    path.write_text(f"player,puzzle,solved,player_rating\nAnn,a,{cells}\n", encoding="utf-8")
    assert [row.attempt for row in read_log(path)] == [Attempt("Ann", "a", True, 1150)]
