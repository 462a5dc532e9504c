"""Which column holds the solution, what happens where that is in doubt, and how the user settles it."""

import json
import pickle
import shlex
from urllib.parse import quote, quote_plus

import pytest
from typer.testing import CliRunner

from chessdiff import ColumnError, SettingError
from chessdiff.cli.main import app
from chessdiff.cli.options import chosen_columns
from chessdiff.formats.reading import check_entry, entries_of_rows
from tests.formats.samples import BEFORE, FEN, LEGAL, SAN, UCI, WITH_SETUP, outcomes, read

KEY, PLAYED = (FEN, "c4f7"), (FEN, "c3d1")
OTHER_FEN = FEN.replace("PPPP1PPP", "1PPP1PPP")


def both(folder, *rows, **options):
    """The rows' records from CSV, which must be those from JSON Lines."""
    lines = [",".join(rows[0]), *(",".join(row.values()) for row in rows)]
    records = read(folder, "a.csv", "\n".join([*lines, ""]), **options)
    same = read(folder, "a.jsonl", "\n".join(map(json.dumps, rows)), **options)
    assert [(r.puzzle, r.cause, r.warnings) for r in same] == [
        (r.puzzle, r.cause, r.warnings) for r in records
    ]
    return records


@pytest.mark.parametrize(
    "played", ["move", "Moves", "SAN", "answer", "pgn", "move_uci", "played", "Ratkaisu"]
)
@pytest.mark.parametrize(
    "best", ["best_move", "Expected", "CorrectMove", "BEST_MOVE_UCI", "solution_san", "bm"]
)
def test_a_name_that_says_solution_beats_one_that_says_move(tmp_path, played, best):
    [record] = both(tmp_path, {"fen": FEN, played: "Nxd1", best: "Bxf7+"})
    assert (outcomes([record]), record.warnings) == ([KEY], ())


@pytest.mark.parametrize(
    "value",
    [
        {"input": {"fen": FEN}, "target": {"solution": UCI.split()}, "output": {"move": "c3d1"}},
        {"fen": FEN, "analysis": {"uci": "c3d1", "best": {"line": SAN}}},
        {"position": {"fen": FEN}, "moves": UCI},
        {"fen": FEN, "solutions": [UCI.split(), ["c4f7", "e8e7", "f7b3"]]},
        {"fen": FEN, "solutions": [UCI, "c4f7 e8e7 f7b3"]},
        {"fen": FEN, "moves": [["Bxf7+", "Ke7"], ["Nd5#"]]},
    ],
)
def test_nested_keys_and_lists_of_lines(tmp_path, value):
    [record] = read(tmp_path, "a.json", json.dumps({"id": "a", **value}))
    assert (outcomes([record]), record.id, record.warnings) == ([LEGAL], "a", ())


@pytest.mark.parametrize(
    ("row", "role", "readings"),
    [
        ({"solution": "Bxf7+", "best move": "Nxd1"}, "moves", {"solution": KEY, "best move": PLAYED}),
        ({"move": "Nxd1", "answer": "Bxf7+"}, "moves", {"move": PLAYED, "answer": KEY}),
        ({"move": "Nxd1", "Ratkaisu": "Bxf7+"}, "moves", {"move": PLAYED, "Ratkaisu": KEY}),
        ({"moves": SAN, "best": "Nxd1"}, "moves", {"moves": LEGAL, "best": PLAYED}),
        ({"best": "Bxf8", "move": "Nxd1"}, "moves", {"best": None, "move": PLAYED}),
        ({"correct": "", "answer": "Bxf7+"}, "moves", {"correct": None, "answer": KEY}),
        ({"board": OTHER_FEN, "moves": UCI}, "fen", {"fen": LEGAL, "board": (OTHER_FEN, UCI)}),
        ({"board": OTHER_FEN}, "fen", {"fen": None, "board": None}),
    ],
)
def test_a_doubt_gives_the_flags_that_settle_it(tmp_path, row, role, readings):
    row = {"fen": FEN, **row}
    for name, text in ("a.csv", f"{','.join(row)}\n{','.join(row.values())}\n"), ("a.json", json.dumps(row)):
        with pytest.raises(ColumnError, match=f"{name}: ambiguous columns") as caught:
            read(tmp_path, name, text)
        doubt = pickle.loads(pickle.dumps(caught.value))
        assert (doubt.role, doubt.candidates, "--" in doubt.doubt) == (role, tuple(readings), False)
    flags = [shlex.split(flag) for flag in str(doubt).rpartition("; give ")[2].split(" or ")]
    for (option, flag), expected in zip(flags, readings.values(), strict=True):
        [record] = both(tmp_path, row, columns=chosen_columns([flag]))
        assert (option, record.puzzle and outcomes([record])[0], record.warnings) == (
            "--column",
            expected,
            (),
        )


def test_columns_that_disagree_far_down_cost_only_that_row(tmp_path):
    good = {"fen": FEN, "best": "Bxf7+", "pv": SAN}
    *_, bad, short, last = both(tmp_path, *[good] * 25, good | {"best": "Nxd1"}, good | {"pv": ""}, good)
    assert bad.error.endswith("give --column moves=pv or --column moves=best")
    assert outcomes([short, last]) == [KEY, LEGAL]


def test_a_list_of_texts_that_start_alike_is_kept_whole(tmp_path):
    row = {"fen": FEN, "moves": UCI, "tags": ["week 3", "week 4"]}
    assert read(tmp_path, "a.json", json.dumps(row))[0].columns["tags"] == "week 3 week 4"


def test_a_row_without_its_solution_does_not_fall_back_on_the_move_played(tmp_path):
    good = {"fen": FEN, "expected": "Bxf7+", "answer": "Nxd1"}
    rows = [good, good, good | {"expected": None}, {"fen": FEN, "answer": "Nxd1"}]
    records = read(tmp_path, "a.jsonl", "\n".join(map(json.dumps, rows)))
    assert [record.position for record in records] == [None, None, FEN, FEN]


@pytest.mark.parametrize(
    "row",
    [
        {"fen": BEFORE, "setup_move": "Bxd1", "solution": SAN},
        {"fen": BEFORE, "Last move": "g4d1", "moves": UCI},
        {"fen": FEN, "last_move": "g4d1", "moves": UCI},
        {"fen": BEFORE, "moves": WITH_SETUP, "puzzle_fen": FEN, "solution": SAN},
        {"board": FEN.split()[0], "turn": "White", "castling": "KQkq", "moves": UCI},
        {
            "position": f"https://lichess.org/analysis/standard/{FEN.replace(' ', '_')}?color=white",
            "moves": UCI,
        },
        {"link": f"https://lichess.org/editor/{quote(FEN)}", "moves": UCI},
        {"fen": f"https://www.chess.com/analysis?fen={quote_plus(FEN)}&flip=false", "moves": UCI},
    ],
)
def test_a_position_that_is_given_in_parts_or_as_a_link(tmp_path, row):
    [record] = both(tmp_path, row)
    assert (record.puzzle.board().epd(), record.puzzle.uci, record.warnings) == (
        " ".join(FEN.split()[:4]),
        UCI,
        (),
    )


def test_a_set_up_move_says_who_solves_and_a_bare_board_must_say_who_may_castle(tmp_path):
    assert outcomes(both(tmp_path, {"fen": BEFORE, "setup": "Bxd1", "moves": "Bxf7+ Ke7"})) == [KEY]
    assert (
        "who may still castle"
        in both(tmp_path, {"board": FEN.split()[0], "side": "w", "moves": UCI})[0].error
    )


def test_a_last_move_that_could_be_played_again_is_not(tmp_path):
    fen = "k7/1r6/8/8/8/8/7R/7K w - - 0 1"
    assert outcomes(both(tmp_path, {"fen": fen, "last_move": "Kg1", "moves": "Rb2"})) == [(fen, "h2b2")]


def test_every_role_can_be_chosen(tmp_path):
    row = {"id": "a", "Nimi": "b", "Asema": BEFORE, "Ensin": "Bxd1", "Played": SAN}
    columns = {"id": "nimi", "fen": "3", "setup": "Ensin", "moves": "PLAYED"}
    [record] = both(tmp_path, row, columns=columns)
    assert (outcomes([record]), record.id) == ([LEGAL], "b")
    row = {"PuzzleId": "a", "FEN": FEN, "Moves": "c4f7 e8e7", "Kuka": "White"}
    assert outcomes(both(tmp_path, row, columns={"solver": "Kuka"})) == [KEY]
    row = {"board": "6k1/5ppp/8/8/8/8/8/R5K1", "Vuoro": "w", "moves": "Ra8#"}
    assert both(tmp_path, row, columns={"side": "Vuoro"})[0].puzzle.uci == "a1a8"
    assert both(tmp_path, {"fen": FEN, "moves": UCI}, columns={"moves": ""})[0].position == FEN


def test_a_choice_that_makes_no_sense(tmp_path):
    text = f"fen,moves\n{FEN},{UCI}\n"
    with pytest.raises(ColumnError, match="no column is named 'best': there are 'fen, moves'"):
        read(tmp_path, "a.csv", text, columns={"moves": "best"})
    with pytest.raises(SettingError, match="one of fen, moves"):
        read(tmp_path, "a.csv", text, columns={"answer": "moves"})
    for flags in ["moves"], ["moves=a", "Moves=b"]:
        with pytest.raises(SettingError, match="--column"):
            chosen_columns(flags)


def test_the_command_takes_the_flag(tmp_path):
    (path := tmp_path / "a.csv").write_text(f"fen,move,answer\n{FEN},Nxd1,Bxf7+\n")
    result = CliRunner().invoke(app, ["rate", str(path), "--column", "moves=answer", "--format", "jsonl"])
    assert json.loads(result.stdout)["moves"] == "c4f7"


def test_rows_of_python_values_give_one_record_each():
    rows = [{"id": 7, "fen": FEN, "moves": UCI.split()}, {}, {"id": None, "fen": FEN, "moves": float("nan")}]
    good, empty, bare = map(check_entry, entries_of_rows(rows))
    assert (outcomes([good]), good.id) == ([LEGAL], "7")
    assert (empty.error, bare.id, bare.position) == ("line 2: no FEN", "table-3", FEN)
    assert not list(entries_of_rows([]))
