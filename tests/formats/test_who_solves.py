import pickle

import pytest

from chessdiff.errors import SettingError
from chessdiff.formats.reading import check_entry, entry_of, read_entries
from tests.formats.samples import BEFORE, FEN, SAN, UCI, WITH_SETUP, game, read

SOLVER_FIRST = game()
OPPONENT_FIRST = game(f"{WITH_SETUP} *", BEFORE)
EVEN = game("Bxf7+ Ke7 *")
LESSON = {"ChapterMode": "gamebook", "Orientation": "white"}
WHITE, BLACK = "c4f7", "e8e7"


@pytest.mark.parametrize(
    ("text", "flag", "rule", "solution"),
    [
        (game(Tactic_line="Ke7"), "solver", "flag", UCI),
        (EVEN, "opponent", "flag", BLACK),
        (game(Tactic_line="Ke7"), None, "format", BLACK),
        (game("Bxf7+ Ke7 *", **LESSON), None, "format", WHITE),
        (game("Bxd1 Bxf7+ Ke7 *", BEFORE, **LESSON), None, "format", WHITE),
        (game("Bxf7+ *", Orientation="black"), None, "odd_length", WHITE),
        (game(f"{WITH_SETUP} 0-1", BEFORE) + SOLVER_FIRST * 9, None, "mate", UCI),
        (game("Bxf7+ 0-1") + OPPONENT_FIRST * 9, None, "odd_length", WHITE),
        (EVEN + SOLVER_FIRST * 4 + OPPONENT_FIRST, None, "habit", WHITE),
        (game("Bxf7+ Ke7 0-1") + OPPONENT_FIRST, None, "habit", BLACK),
        (game("Bxf7+ Ke7 0-1") + SOLVER_FIRST * 3 + OPPONENT_FIRST, None, "result", BLACK),
        (game("Bxf7+ Ke7 *", Result="1-0"), None, "result", WHITE),
        (game("Bxd1 Bxf7+ 1-0", BEFORE), None, "result", WHITE),
        (f"fen,solution,result\n{FEN},Bxf7+ Ke7,1-0\n", None, "result", WHITE),
        (f"PuzzleId,FEN,Moves\na,{FEN},c4f7 e8e7\n", None, "table", BLACK),
        (f"fen,moves\n{FEN},Bxf7+ Ke7\n{FEN},{SAN}\n", None, "habit", WHITE),
    ],
    ids=lambda value: value if len(str(value)) < 12 else "",
)
def test_the_first_rule_that_applies_decides(tmp_path, text, flag, rule, solution):
    record = read(tmp_path, "puzzles", text, first_move=flag)[0]
    assert (record.rule, record.puzzle.uci) == (rule, solution)


@pytest.mark.parametrize(
    "text",
    [
        EVEN,
        EVEN + SOLVER_FIRST * 3 + OPPONENT_FIRST,
        game("Bxf7+ Ke7 0-1") + SOLVER_FIRST,
        game("Bxf7+ Ke7 0-1", Result="1-0"),
        game("Bxf7+ Ke7 1/2-1/2"),
        f"fen,moves\n{FEN},Bxf7+ Ke7\n",
        f"PuzzleId,fen,solution\na,{FEN},c4f7 e8e7\n",
    ],
    ids=["alone", "no habit", "against the habit", "two results", "a draw", "SAN", "a solution"],
)
def test_otherwise_the_error_names_the_flag(tmp_path, text):
    error = read(tmp_path, "puzzles", text)[0].error
    assert "ambiguous" in error
    assert "--first-move" in error


def test_the_habit_is_that_of_the_first_200_decided_records(tmp_path):
    rows = [f"{FEN},{UCI}\n"] * 200 + [f"{BEFORE},{WITH_SETUP}\n"] * 100 + [f"{FEN},c4f7 e8e7\n"]
    (tmp_path / "a.csv").write_text("".join(rows))
    *others, last = read_entries(tmp_path / "a.csv")
    record = check_entry(pickle.loads(pickle.dumps(last)))
    assert (len(others), record.rule, record.puzzle.uci) == (300, "habit", WHITE)
    assert record.warnings == ("reply_dropped",)


@pytest.mark.parametrize(
    ("header", "warnings"),
    [("PuzzleId,FEN,Moves", ()), ("Popularity,fen,line", ()), ("note,fen,moves", ("solver_doubtful",))],
)
def test_only_lichess_s_layout_starts_an_even_line_with_the_opponent_in_silence(tmp_path, header, warnings):
    [record] = read(tmp_path, "a.csv", f"{header}\n90,{BEFORE},g4d1 c4f7\n")
    assert (record.puzzle.uci, record.rule, record.warnings) == (WHITE, "table", warnings)


def test_a_solver_who_is_mated_is_pointed_out():
    assert check_entry(entry_of(BEFORE, WITH_SETUP, first_move="solver")).warnings == ("solver_mated",)


@pytest.mark.parametrize(
    ("moves", "doubtful"),
    [
        ("5... Bxd1 6. Bxf7+ Ke7 1-0", True),
        ("5... Bxd1?? 6. Bxf7+! Ke7 *", True),
        ("5... Bxd1 {Oh.} $4 6. Bxf7+ Ke7 *", True),
        ("5... Bxd1 6. Bxf7+ Ke7 0-1", False),
        ("5... Bxd1?! {Why?} (5... dxe5?) 6. Bxf7+? Ke7 $22 *", False),
        ("5... Bxd1?? 6. Bxf7+ 1-0", False),
        ("5... Bxd1 6. Bxf7+? 1-0", True),
    ],
)
def test_a_record_that_speaks_against_its_solver_is_pointed_out(moves, doubtful):
    assert check_entry(entry_of(BEFORE, moves)).warnings == ("solver_doubtful",) * doubtful
    assert "solver_doubtful" not in check_entry(entry_of(BEFORE, moves, first_move="solver")).warnings


def test_a_lone_set_up_move_leaves_a_position_to_solve():
    record = check_entry(entry_of(BEFORE, "Bxd1", first_move="opponent"))
    assert (record.error, record.position) == ("line 1: no moves after the opponent's", FEN)


def test_moves_given_directly_are_not_a_table():
    assert "ambiguous" in check_entry(entry_of(FEN, "Bxf7+ Ke7")).error


def test_an_unknown_first_move_is_refused():
    with pytest.raises(SettingError):
        read_entries("a.csv", first_move="white")
