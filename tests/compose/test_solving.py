import chess
import pytest

from chessdiff.compose import solve
from chessdiff.compose.judging import judge
from chessdiff.compose.solving import NoPuzzleError
from chessdiff.errors import PuzzleError
from chessdiff.puzzle import Puzzle
from tests.stockfishes import real_stockfish
from tests.support import LEGAL_FEN, LEGAL_MOVES

FORK = "q3k3/5ppp/8/3N4/8/8/5PPP/2B3K1 w - - 0 1"


@pytest.fixture(scope="module")
def engine():
    with real_stockfish(nodes=10_000) as engine:
        yield engine


def test_a_mating_line_runs_to_mate(engine):
    assert solve(LEGAL_FEN, engine) == Puzzle.parse(LEGAL_FEN, LEGAL_MOVES)


def test_black_solves_too_and_a_board_is_left_alone(engine):
    board = chess.Board(LEGAL_FEN).mirror()
    assert solve(board, engine).uci == "c5f2 e1e2 c6d4"
    assert board == chess.Board(LEGAL_FEN).mirror()


def test_without_an_engine_one_is_started(engine):
    assert solve(LEGAL_FEN).uci == "c4f7 e8e7 c3d5"


def test_any_other_line_ends_when_the_win_is_banked(engine):
    assert solve(FORK, engine).uci.split()[::2] == ["d5c7", "c7a8"]


def test_any_mate_in_one_counts(engine):
    assert solve("6k1/5ppp/8/8/8/8/8/RR4K1 w - - 0 1", engine).uci in ("a1a8", "b1b8")


@pytest.mark.parametrize(
    ("fen", "reason"),
    [
        (chess.STARTING_FEN, "no move clearly wins; the best is"),
        ("4k3/8/8/8/8/8/8/QQ2K3 w - - 0 1", "is not clearly better than"),
        ("R5k1/5ppp/8/8/8/8/8/6K1 b - - 0 1", r"over \(checkmate\)"),
        ("7k/5Q2/8/8/8/8/8/6K1 b - - 0 1", r"over \(stalemate\)"),
        ("7k/8/8/RR6/8/8/6qP/7K w - - 0 1", "the only legal move"),
    ],
)
def test_no_puzzle_comes_with_the_reason(engine, fen, reason):
    with pytest.raises(NoPuzzleError, match=reason):
        solve(fen, engine)


def test_an_impossible_position_never_reaches_the_engine():
    with pytest.raises(PuzzleError, match="impossible position"):
        solve("8/8/8/8/8/8/8/QQ2K3 w - - 0 1")


@pytest.mark.parametrize(
    ("fen", "san", "verdict"),
    [
        (FORK, "Nc7+", "sound"),
        (FORK, "h3", "wrong"),
        ("4k3/8/8/8/8/8/8/QQ2K3 w - - 0 1", "Qb7", "not_unique"),
        (chess.STARTING_FEN, "e4", "unclear"),
    ],
)
def test_verdicts(engine, fen, san, verdict):
    board = chess.Board(fen)
    assert judge(board, board.parse_san(san), engine) == verdict
