"""What a record says of where its puzzle starts, who solves it and what the goal is."""

import json

import pytest

from chessdiff.formats.goals import goal_of
from tests.formats.samples import BEFORE, FEN, LEGAL, SAN, UCI, WITH_SETUP, game, outcomes, read

MARK = '{[%tqu "En","Your move?","","","c4f7","",10]}'
LEAD_IN = "1. e4 e5 2. Nf3 d6 3. Bc4 Bg4 4. Nc3 g6 5. Nxe5 Bxd1"
KEY = (FEN, "c4f7")


@pytest.mark.parametrize(
    "text",
    [
        f'[Event "a"]\n\n{LEAD_IN} {MARK} {SAN} 1-0\n',
        f"{LEAD_IN} 6. {MARK} {SAN} 1-0\n",
        f'[Event "a"]\n\n{LEAD_IN} {MARK.replace(" ", chr(10))}\n{SAN} 1-0\n',
        f'[Event "a"]\n\n{LEAD_IN} (5... dxe5 {MARK.replace("c4f7", "d1g4")} 6. Qxg4) {MARK} {SAN} *\n',
        f'[Event "a"]\n\n{LEAD_IN} 6. Bxf7+ {MARK} Ke7 {MARK.replace("c4f7", "c3d5")} 7. Nd5# *\n',
        f'[Event "a"]\n\n{LEAD_IN} {MARK} {SAN} *\n'.replace("N", "S").replace("B", "L"),
        game(f"5... Bxd1 {MARK} {SAN} *", BEFORE),
        game(f"{MARK} {SAN} *"),
    ],
    ids=["game", "no tags", "wrapped", "in a variation", "after its move", "German", "set-up", "at once"],
)
def test_a_puzzle_starts_at_its_training_mark(tmp_path, text):
    records = read(tmp_path, "a.pgn", text * 2)
    assert outcomes(records) == [LEGAL] * 2
    assert {(record.rule, record.warnings) for record in records} == {("mark", ())}


def test_a_mark_keeps_the_opponent_s_last_move_and_outranks_the_length(tmp_path):
    [record] = read(tmp_path, "a.pgn", f"{LEAD_IN} {MARK} 6. Bxf7+ Ke7 *\n", first_move="opponent")
    assert (outcomes([record]), record.warnings) == ([KEY], ("reply_dropped",))
    assert (record.puzzle.setup.fen, record.puzzle.setup.move.uci()) == (BEFORE, "g4d1")


def test_a_mark_with_another_answer_or_with_no_moves(tmp_path):
    other, bare = read(tmp_path, "a.pgn", f"{LEAD_IN} {MARK} 6. Nxd1 *\n\n{LEAD_IN} {MARK} *\n")
    assert "asks for c4f7, but the main line goes on with c3d1" in other.error
    assert bare.position == FEN


STATEMENTS = [
    {"PuzzleWinner": "White"},
    {"Solver": "white"},
    {"White": "player", "Black": "Problem 7"},
    {"Black": "White to play and win"},
    {"Event": "Weiß am Zug"},
]


@pytest.mark.parametrize("tags", STATEMENTS, ids=str)
def test_a_game_s_words_outrank_its_length_and_the_file_s_habit(tmp_path, tags):
    even, odd = game("6. Bxf7+ Ke7 *", **tags), game("5... Bxd1 6. Bxf7+ Ke7 *", BEFORE, **tags)
    records = read(tmp_path, "a.pgn", even + odd + game(f"{WITH_SETUP} *", BEFORE) * 5)[:2]
    assert outcomes(records) == [KEY, KEY]
    assert {(record.rule, record.warnings) for record in records} == {("stated", ("reply_dropped",))}


def test_words_that_do_not_name_one_solver(tmp_path):
    for tags in (
        {"White": "Player", "Black": "Player"},
        {"White": "White to move", "Black": "Black to move"},
    ):
        assert "ambiguous" in read(tmp_path, "a.pgn", game("6. Bxf7+ Ke7 *", **tags))[0].error


def test_a_mate_outranks_words_with_a_warning(tmp_path):
    [record] = read(tmp_path, "a.pgn", game(Solver="Black"))
    assert (outcomes([record]), record.warnings) == ([LEGAL], ("solver_doubtful",))


def test_our_own_pgn_is_not_turned_round_by_its_game_s_players(tmp_path):
    text = game("6. Bxf7+ Ke7 7. Bb3 *", Black="Player", ChessdiffRating="900", ChessdiffKind="allowed")
    [record] = read(tmp_path, "a.pgn", text)
    assert (record.puzzle.fen, record.columns["ChessdiffKind"]) == (FEN, "allowed")


@pytest.mark.parametrize(
    ("header", "row", "rule", "warnings"),
    [
        ("fen,solution,To move", f"{FEN},Bxf7+ Ke7,White", "stated", ["reply_dropped"]),
        ("fen,solution,side", f"{FEN},c4f7 e8e7,w", "stated", ["reply_dropped"]),
        ("fen,moves,solver", f"{FEN},c4f7 e8e7,white", "stated", ["reply_dropped"]),
        ("fen,moves,task", f"{FEN},Bxf7+ Ke7,White to play and win", "stated", ["reply_dropped"]),
        ("fen,moves,color", f"{BEFORE},g4d1 c4f7 e8e7,white", "stated", ["reply_dropped"]),
        ("PuzzleId,FEN,Moves,side", f"a,{BEFORE},g4d1 c4f7,white", "stated", []),
        # Lichess's layout, with a column that only repeats the FEN.
        ("PuzzleId,FEN,Moves,side_to_move", f"a,{BEFORE},g4d1 c4f7,black", "table", []),
        ("fen,solution,Popularity,player_color", f"{BEFORE},Bxd1 Bxf7+,90,black", "table", []),
        ("fen,moves,turn", f"{BEFORE},g4d1 c4f7,b", "table", ["solver_doubtful"]),
        ("fen,line,turn", f"{BEFORE},Bxd1 Bxf7+,b\n{BEFORE},Bxd1 {SAN},b", "habit", []),
        ("fen,line,turn,result", f"{BEFORE},Bxd1 Bxf7+,b,1-0", "result", []),
        ("fen,moves,side", f"{BEFORE},g4d1 c4f7,valkea", "table", ["solver_doubtful"]),
        ("fen,line,side", f"{FEN},Bxf7+ Ke7,Ｗｈｉｔｅ", "stated", ["reply_dropped"]),
        ("fen,line,color", f"{FEN},Bxf7+,B\n{FEN},Bxf7+,N", "odd_length", []),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_side_column(tmp_path, header, row, rule, warnings):
    record = read(tmp_path, "a.csv", f"{header}\n{row}\n")[0]
    assert (outcomes([record]), record.rule, list(record.warnings)) == ([KEY], rule, warnings)


def test_a_kept_side_column_does_not_turn_our_own_rows_round(tmp_path):
    row = {"fen": FEN, "moves": "c4f7 e8e7 f7b3", "rule": "table", "file_line": 2, "side_to_move": "black"}
    assert read(tmp_path, "a.jsonl", json.dumps(row))[0].puzzle.fen == FEN


@pytest.mark.parametrize(
    ("name", "text", "goal"),
    [
        ("a.pgn", game("*", Termination="mate in 2"), ("mate", 2, None)),
        ("a.pgn", game("*", Termination="-500cp in 4", Event="Mate in 9"), ("win", 4, -500)),
        ("a.pgn", game("*", Termination="draw in 20"), ("draw", 20, None)),
        ("a.pgn", game("*", Stipulation="#3"), ("mate", 3, None)),
        ("a.pgn", game("{White mates in two.} *"), ("mate", 2, None)),
        ("a.pgn", game("*", White="White to play and win"), ("win", None, None)),
        ("a.pgn", game("*", Termination="Normal", Event="#2"), None),
        ("a.pgn", game("{Avoid mate in 1} *", Stipulation="h#2"), None),
        ("a.csv", f"fen,Goal\n{FEN},Mate in 2\n", ("mate", 2, None)),
        ("a.csv", f"fen,moves,themes\n{FEN},,mateIn2\n", None),
        ("a.json", json.dumps({"fen": FEN, "goal": "="}), ("draw", None, None)),
        ("a.epd", f"{FEN} dm 2;\n", ("mate", 2, None)),
        ("a.epd", f"{FEN} bm #2;\n", ("mate", 2, None)),
        ("a.fns", f"{FEN}|Matt in 2\n", ("mate", 2, None)),
        ("a.txt", f"Mate in 2\n{FEN}\n\nAnother\n{FEN}\n", ("mate", 2, None)),
    ],
    ids=lambda value: "",
)
def test_goals(tmp_path, name, text, goal):
    record = read(tmp_path, name, text)[0]
    found = goal_of(record)
    assert (found and (found.kind, found.moves, found.centipawns), record.position) == (goal, FEN)


def test_a_puzzle_keeps_its_row_but_is_not_compared_by_it(tmp_path):
    one, other = read(tmp_path, "a.csv", f"fen,moves,age\n{FEN},{UCI},7\n{FEN},{UCI},8\n")
    assert (one.puzzle.columns["age"], other.puzzle.columns["age"]) == ("7", "8")
    assert len({one.puzzle, other.puzzle}) == 1
