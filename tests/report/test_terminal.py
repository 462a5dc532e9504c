import io
from dataclasses import replace

import pytest

from chessdiff.report.terminal import write_explanation, write_table
from tests.results import BLACK_TO_MOVE, TEMPTATIONS, failed, rated, rating_of


class Terminal(io.StringIO):
    def isatty(self):
        return True


def written(write, value, file=None):
    file = file or io.StringIO()
    write(value, file)
    return file.getvalue()


def test_a_row_has_the_rating_range_solution_and_themes():
    table = written(write_table, [rated("first", warnings=("reply_dropped",)), failed()])
    rows = [" ".join(line.split()) for line in table.splitlines()]
    assert "first 1200 1000-1400 6. Bxf7+ Ke7 7. Nd5# mate in 2, short reply_dropped" in rows
    assert "bad error line 3: no moves" in rows
    assert "Lichess's puzzle scale, which runs well above game ratings" in table


def test_rescaled_ratings_do_not_claim_lichess_s_scale():
    table = written(write_table, [replace(rated(), rescaled=True)])
    assert "not on Lichess's puzzle scale" in table


@pytest.mark.parametrize("file", [io.StringIO, Terminal])
def test_markup_and_escapes_stay_text(file, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("TERM", "xterm")
    name = "[red]a[/blue] :smile: \x1b[2J\x9b\u202e\n"
    table = written(write_table, [rated(name), failed(cause=name)], file())
    assert table.count(r"[red]a[/blue] :smile: \x1b[2J\x9b\u202e") == 2


def test_a_narrow_terminal_wraps_and_loses_nothing(monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setenv("TERM", "xterm")
    table = written(write_table, [rated()], Terminal())
    assert "6. Bxf7+ Ke7 7. Nd5#" not in table
    assert all(word in table for word in ("1200", "1000-1400", "Bxf7+", "Nd5#"))


def test_an_explanation_shows_each_move_and_the_player_s_chance():
    text = written(write_explanation, rating_of(1400, temptations=TEMPTATIONS).explain(1400))
    assert "6. Bxf7+ 25% ##........ Ke7 6. Nxf7 (40%)" in [" ".join(row.split()) for row in text.splitlines()]
    assert "solves it 50% of the time" in text


def test_an_explanation_s_board_is_from_the_solver_s_side():
    text = written(write_explanation, rating_of(puzzle=BLACK_TO_MOVE).explain())
    assert text.splitlines()[7:9] == ["8  . k . . r . . .", "   h g f e d c b a"]
    assert "Tempting" not in text


def test_a_table_has_columns_for_attempts_only_after_an_update():
    assert "Attempts" not in written(write_table, [rated()])
    extra = {
        "attempts": 7,
        "predicted_rating": 1111,
        "predicted_low": 900,
        "predicted_high": 1300,
        "history": "Bob",
    }
    extra |= {"kind": "found", "story": "Ann found it"}
    rows = [" ".join(line.split()) for line in written(write_table, [rated(extra=extra)]).splitlines()]
    assert rows[0] == "Puzzle Rating 80% range Attempts Predicted Solution Themes"
    assert rows[1] == "a: Ann found it 1200 1000-1400 7 1111 6. Bxf7+ Ke7 7. Nd5# mate in 2, short"
