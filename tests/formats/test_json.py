import json

import pytest

from chessdiff.formats.json.puzzles import read_json
from tests.formats.samples import BEFORE, FEN, LEGAL, SAN, UCI, WITH_SETUP, game, outcomes, read

GAME = {"id": "g", "pgn": "e4 e5 Nf3 d6 Bc4 Bg4 Nc3 g6 Nxe5 Bxd1", "players": [{"rating": 2000}]}
PUZZLE = {"id": "a", "rating": 900, "solution": UCI.split(), "themes": ["mate", "short"], "initialPly": 9}
API = {"game": GAME, "puzzle": PUZZLE}
ROW = {"PuzzleId": "a", "FEN": BEFORE, "Moves": WITH_SETUP}
SHAPES = {
    "game only": API,
    "a game that goes on": {"game": {"pgn": f"{GAME['pgn']} Bxf7+ Ke7"}, "puzzle": PUZZLE},
    "with a FEN": {"game": GAME, "puzzle": {**PUZZLE, "fen": FEN, "lastMove": "g4d1"}},
    "activity": {"date": 1, "win": True, "puzzle": {"id": "a", "fen": FEN, "solution": UCI.split()}},
    "batch": {"glicko": {"rating": 1500}, "puzzles": [API], "rounds": [{"id": "b", "win": True}]},
    "list": [API],
    "a row": ROW,
    "wrapped rows": {"features": [{"name": "FEN"}], "rows": [{"row_idx": 0, "row": ROW}]},
    "wrapped deeply": {"ok": True, "payload": {"mine": [ROW]}},
    "keyed by id": {"a": {"fen": FEN, "solution": SAN}, "version": 1},
    "a data frame": {name: {"0": cell} for name, cell in ROW.items()},
    "columns as lists": {name: [cell] for name, cell in ROW.items()},
    "moves as squares": {"id": "a", "fen": FEN, "moves": [{"from": m[:2], "to": m[2:]} for m in UCI.split()]},
    "a line in a list": {"id": "a", "fen": FEN, "bestMove": "c4f7", "solution": [UCI.split()]},
    "a line in an object": {"id": "a", "fen": FEN, "solution": {"key": "Bxf7+", "line": SAN.split()}},
    "moves as objects": {"id": "a", "fen": FEN, "moves": [{"uci": move} for move in UCI.split()]},
    "a game inside": {"title": "a", "fen": FEN, "pgn": game().replace("\n", "\r\n")},
    "only a game": {"id": "a", "pgn": game()},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("indent", "copies"), [(None, 1), (None, 3), (2, 1), (2, 2)])
def test_shapes(tmp_path, shape, indent, copies):
    records = read(tmp_path, "download", f"{json.dumps(SHAPES[shape], indent=indent)}\n" * copies)
    assert outcomes(records) == [LEGAL] * copies
    assert {(record.id, record.warnings) for record in records} == {("a", ())}


def test_the_api_s_labels_are_the_puzzle_s(tmp_path):
    [record] = read(tmp_path, "a.json", json.dumps(API))
    assert (record.column("Rating"), record.column("Themes")) == ("900", "mate short")


def test_only_the_api_s_shape_says_who_solves(tmp_path):
    even = {"fen": FEN, "solution": ["c4f7", "e8e7"]}
    values = [{"puzzle": even}, even, {"pgn": game("6. Bxf7+ Ke7 *")}]
    api, row, pgn = (read(tmp_path, "a.json", json.dumps(value))[0] for value in values)
    assert (api.rule, api.puzzle.uci) == ("format", "c4f7")
    assert "ambiguous" in row.error
    assert "ambiguous" in pgn.error


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (json.dumps(ROW)[:-9], "cut off"),
        ("{'fen': 1}", "bad JSON"),
        ('{"error": "Not found"}', "no puzzle in the JSON value"),
        ("null", "no puzzle in the JSON value"),
        (json.dumps({"puzzle": PUZZLE}), "no FEN"),
        (json.dumps({"puzzle": PUZZLE, "game": {"pgn": "e4 e5"}}), "cut off: the game has 2 plies"),
        (json.dumps({"puzzle": {**PUZZLE, "initialPly": 0}, "game": {"pgn": "e5"}}), "in the game before"),
        (json.dumps({**ROW, "variant": {"key": "atomic"}}), "a variant"),
        (f'{{"fen": "{FEN}", "moves": "Nxd1", "moves": "{UCI}"}}', "ambiguous columns"),
        pytest.param('{"a":' * 101 + "1" + "}" * 101, "past a limit: JSON nests", id="deep"),
        pytest.param("[" * 100_000, "past a limit: JSON nests", id="very deep"),
        pytest.param(json.dumps({"a": "b" * 1_000_000}), "past a limit: the record", id="large"),
    ],
)
def test_a_bad_line_costs_only_itself(tmp_path, line, cause):
    first, bad, last = read(tmp_path, "a.jsonl", f"{json.dumps(ROW)}\n{line}\n{json.dumps(ROW)}\n")
    assert outcomes([first, last]) == [LEGAL, LEGAL]
    assert bad.error.startswith(f"line 2: {cause}")


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}"), ('{"puzzle":', "}")])
def test_json_nested_800_deep_is_a_named_error_from_a_file_or_a_value(tmp_path, opening, closing):
    text = f'{{"fen": "{FEN}", "moves": {opening * 800}1{closing * 800}}}'
    for [record] in read(tmp_path, "a.json", text), read_json("request", [(1, json.loads(text))]):
        assert "past a limit: JSON nests more than 100 deep" in record.error


def test_sets_beside_the_list_of_puzzles_are_read_in_order(tmp_path):
    sets = {name: [{**ROW, "PuzzleId": name}] for name in ("easy", "puzzles", "hard")}
    records = read(tmp_path, "a.json", json.dumps({"meta": {"moves": 3}, **sets}))
    assert [(record.id, record.puzzle.uci) for record in records] == [(name, UCI) for name in sets]


def test_a_cut_off_list_keeps_its_whole_items(tmp_path):
    text = json.dumps({"puzzles": [ROW, ROW]}, indent=1)
    good, bad = read(tmp_path, "a.json", text[:-30])
    assert (outcomes([good]), good.line) == ([LEGAL], 3)
    assert bad.error.startswith("line 8: cut off")


def test_a_list_may_be_larger_than_any_record(tmp_path):
    text = json.dumps({"puzzles": [{**ROW, "note": "a" * 100_000}] * 30})
    assert outcomes(read(tmp_path, "a.json", text)) == [LEGAL] * 30


def test_ids_stay_as_written_and_can_be_saved(tmp_path):
    text = "\n".join(f'{{"id": {name}, "fen": "{FEN}", "moves": "{UCI}"}}' for name in ("1e10", '"\\ud800"'))
    assert [record.id for record in read(tmp_path, "a.jsonl", text)] == ["1e10", "?"]


@pytest.mark.parametrize(("move", "kept"), [("g4d1", True), ("g4f3", False), ("g4g1", False), (None, False)])
def test_our_own_row_keeps_a_set_up_move_that_leads_to_its_position(tmp_path, move, kept):
    row = {"fen": FEN, "moves": UCI, "setup": {"fen": BEFORE, "move": move}}
    [record] = read(tmp_path, "rated.jsonl", json.dumps(row))
    assert outcomes([record]) == [LEGAL]
    assert (record.puzzle.setup and record.puzzle.setup.move.uci()) == (move if kept else None)
