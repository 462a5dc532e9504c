"""Wrong moves in words. The positions are so plain that every Stockfish sees them alike."""

import chess
import pytest

from chessdiff.encoding.material import settle, throws_away
from chessdiff.errors import PuzzleError
from chessdiff.notation import numbered, parse_moves
from chessdiff.puzzle import Puzzle
from chessdiff.rating.explanation.turns import find_tried, turns_of
from chessdiff.rating.explanation.wrong_moves import refute
from tests.results import LEGAL, TEMPTATIONS, rating_of
from tests.stockfishes import real_stockfish
from tests.support import colour_mirror

BACK_RANK = Puzzle.parse("6k1/5ppp/8/8/8/8/r4PPP/3R2K1 w - - 0 1", "Rd8#")
LADDER = Puzzle.parse("7k/8/8/8/8/8/R7/1R4K1 w - - 0 1", "Ra7 Kg8 Rb8#")
QUEEN = Puzzle.parse("7k/8/6K1/8/8/8/8/5Q2 w - - 0 1", "Qf8#")
FORK = Puzzle.parse("r3k3/p4ppp/8/3N4/8/8/P4PPP/6K1 w - - 0 1", "Nc7+ Kd7 Nxa8")
LOOSE_ROOK = Puzzle.parse("6k1/5pp1/7p/2p5/r7/7P/5PP1/3Q2K1 w - - 0 1", "Qxa4")
TWO_CAPTURES = Puzzle.parse("6k1/pp3p2/7p/3r4/6p1/4N2P/PP3PP1/6K1 w - - 0 1", "Nxd5")
EXPOSED = Puzzle.parse("7k/QR4pp/8/8/7q/8/P5P1/6K1 w - - 0 1", "Rb8+ Qd8 Rxd8#")
GUARDED = Puzzle.parse("4k3/pp4r1/4K3/8/8/8/8/7R w - - 0 1", "Rh8+ Rg8 Rxg8#")
ROOKS = Puzzle.parse("4k3/7r/4K3/8/8/8/8/R7 w - - 0 1", "Ra8#")


@pytest.fixture(scope="module")
def engine():
    with real_stockfish(nodes=10_000) as engine:
        yield engine


@pytest.mark.parametrize(
    ("puzzle", "tried", "verdict", "words"),
    [
        (BACK_RANK, "Rd8", "solution", "1. Rd8# is the solution's move."),
        (Puzzle.parse("7k/R7/8/8/8/8/8/1RR3K1 w - -", "Rb8#"), "Rc8", "solution", "1. Rc8# mates too."),
        (LADDER, "Rb7", "as_good", "1. Rb7 also mates, in 2: 1... Kg8 2. Ra8#."),
        (
            QUEEN,
            "Qf6+",
            "still_wins",
            "1. Qf6+ still mates, but more slowly, in 2 moves instead of 1: 1... Kg8",
        ),
        (LOOSE_ROOK, "Qd8+", "still_wins", "1. Qd8+ still wins, but more slowly: 1... Kh7"),
        (QUEEN, "Qf7", "stalemate", "1. Qf7 gives stalemate."),
        (BACK_RANK, "Rd7", "allows_mate", "1. Rd7 allows mate in 2: 1... Ra1+ 2. Rd1 Rxd1#."),
        (LOOSE_ROOK, "Qg4", "loses_material", "1. Qg4 loses the queen for a rook, and"),
        (LOOSE_ROOK, "Qa1", "loses_material", "1. Qa1 loses the queen, and Black is winning: 1... Rxa1+"),
        (EXPOSED, "a3", "allows_draw", "1. a3 allows a draw by perpetual check: 1... Qe1+ 2. Kh2"),
        (ROOKS, "Rf1", "misses_mate", "1. Rf1 misses the mate, and the game is about level"),
        (GUARDED, "Rc1", "misses_mate", "1. Rc1 lets the king out, and Black is winning: 1... Kd8"),
        (FORK, "h3", "falls_short", "1. h3 misses the chance to win a rook"),
        (TWO_CAPTURES, "hxg4", "falls_short", "1. hxg4 wins only a pawn, and "),
    ],
)
def test_the_outcome_in_words(engine, puzzle, tried, verdict, words):
    refutation = rating_of(puzzle=puzzle).explain(engine=engine, tried=tried).tried
    assert str(refutation).startswith(words)
    assert refutation.verdict == verdict


def test_the_words_follow_the_solver_s_colour(engine):
    refutation = rating_of(puzzle=colour_mirror(LOOSE_ROOK)).explain(engine=engine, tried="Qa8").tried
    assert str(refutation).startswith("1... Qa8 loses the queen, and White is winning: 2. Rxa8+")


def test_every_legal_move_gets_a_legal_line_that_its_text_spells(engine):
    turn = turns_of(LEGAL)[0]
    refutations = refute(turn, list(turn.board.legal_moves), engine)
    assert set(refutations) == set(turn.board.legal_moves)
    for move, refutation in refutations.items():
        assert tuple(parse_moves(turn.board, f"{refutation.move} {refutation.line}")) == refutation.moves
        assert refutation.moves[0] == move
        assert (refutation.verdict == "solution") == (move == LEGAL.moves[0])


def test_each_tempting_move_is_refuted_only_if_there_is_an_engine(engine):
    rating = rating_of(temptations=(None, TEMPTATIONS[1]))
    assert rating.explain().refutations == []
    explanation = rating.explain(engine=engine)
    first, second = explanation.steps
    assert (first.refutation, second.refutation.move) == (None, "7. Kxd1")
    assert explanation.to_dict()["steps"][1]["refutation"]["uci"] == "e1d1"
    for shown in (str(explanation), explanation._repr_html_()):
        assert f"Tempting: {second.refutation}" in shown


@pytest.mark.parametrize(
    ("tried", "found"),
    [
        ("Nxf7", "6. Nxf7"),
        ("e5f7", "6. Nxf7"),
        (chess.Move.from_uci("e5f7"), "6. Nxf7"),
        ("Kxd1", "6. Kxd1"),
        ("7. Kxd1", "7. Kxd1"),
        ("1. Kxd1", "6. Kxd1"),  # as a pupil numbers it
        ("Bxg6", "7. Bxg6"),  # which is not legal any sooner
        ("Bxf7+ Ke7 Bxg8 Rxg8", "7. Bxg8"),
        ("Bxf7+ Ke7", "6. Bxf7+"),
        ("Bxf7+ Ke7 Nd5#", "7. Nd5#"),
    ],
)
def test_the_move_tried_is_found_in_its_turn(tried, found):
    turn, move = find_tried(turns_of(LEGAL), tried)
    assert numbered(turn.board, [move]) == found


@pytest.mark.parametrize(
    ("tried", "cause"),
    [
        ("Qh5", "illegal move 'Qh5'"),
        ("hello", "not a move"),
        (" ", "holds no move"),
        (chess.Move.null(), "null move"),
        ("Nc7+ Kd8 Nxa8", r"reply 1\.\.\. Kd8, but the puzzle goes on with 1\.\.\. Kd7"),
    ],
)
def test_a_move_that_cannot_be_tried_says_why(tried, cause):
    with pytest.raises(PuzzleError, match=cause):
        rating_of(puzzle=FORK).explain(tried=tried)


@pytest.mark.parametrize(
    ("fen", "line", "expected"),
    [
        (FORK.fen, "Nc7+ Kd7 Nxa8 Kc6 h3 Kb7", (5, "a rook", 3, False)),
        (FORK.fen, "Nc7+ Kd7 Nxa8", None),
        ("6k1/1p6/2b5/8/8/8/1P6/2R3K1 w - -", "Rxc6 bxc6 Kf2 Kf7 Ke3", (-2, "the exchange", 2, False)),
        ("6k1/1p6/2b5/8/3N4/8/1P6/6K1 w - -", "Nxc6 bxc6 Kf2 Kf7 Ke3", (0, None, 2, False)),
        ("6k1/8/8/8/8/8/p5K1/8 w - -", "Kg3 a1=Q Kg4 Qa2 Kg5", (-8, "the queen for a pawn", 2, True)),
        ("6k1/8/8/8/8/8/p4PK1/7R w - -", "Kg3 a1=Q Rxa1 Kf7 Kg4 Kf6", (1, "a pawn", 3, False)),
    ],
)
def test_material_is_counted_once_the_captures_are_over(fen, line, expected):
    board = chess.Board(fen)
    trade = settle(board, parse_moves(board, line))
    found = trade and (trade.balance, trade.spoils if trade.balance else None, trade.plies, trade.promoted)
    assert found == expected


def test_a_needless_sacrifice_is_not_blamed_on_the_first_move():
    board = chess.Board("6k1/pp3pp1/7p/2q1n3/3P4/7P/PP3PP1/3R2K1 w - -")
    assert throws_away(board, parse_moves(board, "dxe5 Kh7 Rd6 Qxe5 Rxh6+ Kxh6"))
    board = chess.Board("r4k2/5pp1/7p/8/8/7P/3Q1PP1/4K3 w - -")
    assert not throws_away(board, parse_moves(board, "Qe2 Re8 Qxe8+ Kxe8"))
    assert not throws_away(board, parse_moves(board, "Qd8+ Rxd8"))
