import pickle

import chess
import pytest

from chessdiff.cautions import MESSAGES, cautions_for
from chessdiff.errors import PuzzleError, SettingError
from chessdiff.puzzle import Puzzle, Setup
from tests.formats.samples import BEFORE, FEN, SAN, UCI, WITH_SETUP
from tests.support import random_puzzles


def test_text_and_objects_give_the_same_puzzle():
    puzzle = Puzzle.parse(FEN, SAN)
    assert puzzle == Puzzle(chess.Board(FEN), map(chess.Move.from_uci, UCI.split()))
    assert (puzzle.fen, puzzle.uci, puzzle.san) == (FEN, UCI, "6. Bxf7+ Ke7 7. Nd5#")
    assert len({puzzle, pickle.loads(pickle.dumps(puzzle))}) == 1


def test_parsing_agrees_with_the_constructor_on_random_lines():
    for puzzle in random_puzzles(100):
        text = f"{puzzle.setup.move} {puzzle.uci}"
        assert Puzzle.parse(puzzle.setup.fen, text, first_move="opponent") == puzzle


def test_the_mating_side_solves():
    puzzle = Puzzle.parse(BEFORE, WITH_SETUP)
    assert (puzzle.fen, puzzle.uci) == (FEN, UCI)
    assert puzzle.setup == Setup(BEFORE, chess.Move.from_uci("g4d1"))


def test_an_even_line_needs_first_move():
    with pytest.raises(PuzzleError, match=r"ambiguous.*first_move"):
        Puzzle.parse(FEN, "Bxf7+ Ke7")
    assert Puzzle.parse(FEN, "Bxf7+ Ke7", first_move="solver").uci == "c4f7"
    assert Puzzle.parse(FEN, "Bxf7+ Ke7", first_move="opponent").uci == "e8e7"
    with pytest.raises(SettingError, match="'white'"):
        Puzzle.parse(FEN, "Bxf7+ Ke7", first_move="white")


def test_castling_has_one_spelling():
    board = chess.Board("4k3/8/8/8/8/8/8/4K2R w K - 0 1")
    assert Puzzle(board, [chess.Move.from_uci("e1h1")]).uci == "e1g1"


@pytest.mark.parametrize(
    ("moves", "cause"),
    [("", "no moves"), ("c4f7 e8e7", "ends on the solver"), ("c4c5", "illegal move"), ("0000", "null move")],
)
def test_objects_are_checked(moves, cause):
    with pytest.raises(PuzzleError, match=cause):
        Puzzle(chess.Board(FEN), map(chess.Move.from_uci, moves.split()))


@pytest.mark.parametrize("values", [[0.5] * 21, [1.5] * 22, [float("nan")] * 22, ["half"] * 22])
def test_success_probabilities_are_checked(values):
    with pytest.raises(PuzzleError, match="probabilit"):
        Puzzle.parse(FEN, SAN, success_probabilities=values)


@pytest.mark.parametrize(
    ("fen", "moves", "codes"),
    [
        (FEN, SAN, ()),
        ("6k1/5ppp/8/8/8/8/8/R5K1 w - -", "Ra8#", ()),
        (FEN, "Bxf7+", ("single_move",)),
        (chess.STARTING_FEN, "a3 a6 b3 b6 c3 c6 d3 d6 e3 e6 f3 f6 g3 g6 h3", ()),
        (chess.STARTING_FEN, "a3 a6 b3 b6 c3 c6 d3 d6 e3 e6 f3 f6 g3 g6 h3 h6 a4", ("long_line",)),
        ("7k/8/8/8/8/8/8/K5Q1 w - -", "Kb1 Kh7 Kc1 Kh8 Qg6", ("drawing_goal",)),
        ("6k1/6p1/8/7Q/8/8/qr6/7K w - -", "Qe8+ Kh7 Qh5+ Kg8 Qe8+", ("drawing_goal",)),
    ],
)
def test_puzzles_unlike_the_training_data(fen, moves, codes):
    assert cautions_for(Puzzle.parse(fen, moves)) == codes
    assert all("--solve" in MESSAGES[code] and "range" in MESSAGES[code] for code in codes)


@pytest.mark.parametrize(
    ("fen", "moves", "first_move", "ending"),
    [
        (FEN, SAN, "solver", "mate"),
        ("7k/8/8/8/8/8/8/K5Q1 w - -", "Qg6", "solver", "draw"),
        (chess.STARTING_FEN, "f3 e5 g4 Qh4#", "solver", "open"),  # the mate is a reply, and is dropped
        (chess.STARTING_FEN, "Nf3 Nf6 Ng1 Ng8", "opponent", "open"),  # what it repeats precedes the puzzle
    ],
)
def test_an_ending_is_the_solutions_own_however_the_puzzle_was_made(fen, moves, first_move, ending):
    parsed = Puzzle.parse(fen, moves, first_move=first_move)
    assert parsed.ending == Puzzle(parsed.board(), parsed.moves).ending == ending


def test_parse_takes_a_list_of_moves():
    whole = Puzzle.parse(FEN, SAN)
    for moves in (SAN.split(), tuple(whole.uci.split()), iter(whole.moves)):
        assert Puzzle.parse(FEN, moves) == whole
    for item in (None, "", 7):
        with pytest.raises(PuzzleError, match="not a move"):
            Puzzle.parse(FEN, ["Bxf7+", item])
