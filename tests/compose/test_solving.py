import chess
import pytest

from chessdiff.compose import solve, solve_fully
from chessdiff.compose.solving import NoPuzzleError
from chessdiff.compose.solving.completion import verdict_on, weigh
from chessdiff.compose.solving.lines import play_on
from chessdiff.engines.stockfish import Stockfish
from chessdiff.errors import PuzzleError
from chessdiff.formats.goals import Goal
from chessdiff.puzzle import Puzzle
from tests.stockfishes import StandIn, real_stockfish
from tests.support import LEGAL_FEN, LEGAL_MOVES

FORK = "q3k3/5ppp/8/3N4/8/8/5PPP/2B3K1 w - - 0 1"
SKEWER = "8/1q3ppp/8/3k4/8/8/P3BPPP/R5K1 w - - 0 1"
OPERA = "4kb1r/p2n1ppp/4q3/4p1B1/4P3/1Q6/PPP2PPP/2KR4 w k - 0 16"
MORPHY = "kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1"
PERPETUAL = "6k1/6p1/2p5/7Q/8/1r6/q5PP/7K w - - 0 1"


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


def test_a_skewer_does_not_end_on_its_check(engine):
    solution = solve_fully(SKEWER, engine)
    assert (solution.puzzle.uci.split()[::2], solution.point) == (["e2f3", "f3b7"], "win")


def test_a_later_fork_is_cashed_though_other_moves_win(engine):
    fork = Puzzle.parse("q3k3/5ppp/8/3N4/8/8/5PPP/1RBQ2K1 w - -", "h3 h6 Nc7+")
    line = play_on(fork.board(), fork.moves, engine)
    assert (line.moves[4].uci(), line.warnings) == ("c7a8", ("slower_wins",))


def test_a_pawn_that_queens_at_leisure_has_made_its_point(engine):
    race = Puzzle.parse("8/7p/P7/3q4/4k3/8/7K/3Q4 w - -", "Qxd5+ Kxd5 a7")
    assert play_on(race.board(), race.moves, engine).moves == race.moves


@pytest.mark.parametrize(("fen", "key"), [(OPERA, "16. Qb8+ Nxb8 17. Rd8#"), (MORPHY, "1. Ra6 ")])
def test_the_shortest_mate_is_the_one_answer_though_slower_moves_win(engine, fen, key):
    solution = solve_fully(fen, engine)
    assert solution.puzzle.san.startswith(key)
    assert (len(solution.puzzle.moves), solution.point, solution.warnings) == (3, "mate", ())


def test_a_mate_with_two_keys_says_so(engine):
    solution = solve_fully("4k3/8/8/8/8/8/8/QQ2K3 w - - 0 1", engine)
    assert (len(solution.puzzle.moves), solution.warnings) == (3, ("several_mates",))


def test_a_mate_in_three_is_found_by_an_engine_that_sees_nothing():
    fen = "r1b1kb1r/pppp1ppp/5q2/4n3/3KP3/2N3PN/PPP4P/R1BQ1B1R b kq - 0 1"
    with real_stockfish(nodes=1) as engine:
        assert not engine.search(chess.Board(fen))[0].score.is_mate()
        assert solve(fen, engine).san == "1... Bc5+ 2. Kxc5 Qb6+ 3. Kd5 Qd6#"


def test_a_mate_is_not_padded_with_spite_checks(engine):
    solution = solve_fully("3r2k1/5p1p/5Pp1/6Q1/8/7P/5PP1/6K1 w - - 0 1", engine)
    assert (solution.puzzle.uci.split()[::2], solution.warnings) == (["g5h6", "h6g7"], ())


def test_a_fork_that_gains_far_more_is_the_one_answer_in_a_won_game(engine):
    solution = solve_fully("6k1/5pp1/2q4p/3N4/8/8/PP3PPP/1R3RK1 w - - 0 1", engine)
    assert (solution.puzzle.uci.split()[::2], solution.warnings) == (["d5e7", "e7c6"], ())


def test_a_longer_mate_is_played_to_the_end(engine):
    puzzle = solve("2r4k/6pp/8/6N1/8/1Q6/6PP/6K1 w - - 0 1", engine)
    assert puzzle.san == "1. Nf7+ Kg8 2. Nh6+ Kh8 3. Qg8+ Rxg8 4. Nf7#"


def test_a_save_is_a_puzzle_with_a_warning(engine):
    solution = solve_fully(PERPETUAL, engine)
    assert (solution.puzzle.uci[:4], solution.point, solution.warnings) == ("h5e8", "save", ("save",))


def test_a_goal_sets_the_length_and_admits_one_of_several_wins(engine):
    assert len(solve(FORK, engine, goal=Goal("win", 3)).moves) == 5
    queen_up = "rnb1kbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
    assert "slower_wins" in solve_fully(queen_up, engine, goal=Goal("win", 1)).warnings


def test_a_goal_that_cannot_be_reached_is_named(engine):
    goal = Goal("mate", 2, text="mate in 2")
    assert solve_fully(FORK, engine, goal=goal).warnings == ("goal_not_met",)
    with pytest.raises(NoPuzzleError, match="no way to the goal 'mate in 2'"):
        solve(chess.STARTING_FEN, engine, goal=goal)


def test_a_message_has_the_engines_own_pawns(tmp_path):
    infos = ["multipv 1 score cp 300 pv e2e4", "multipv 2 score cp 280 pv d2d4"]
    path = StandIn(tmp_path, name="Stockfish 15.1", infos=infos).path
    with Stockfish(path) as engine, pytest.raises(NoPuzzleError, match=r"e4 \(\+3.0\) .* than d4 \(\+2.8\)"):
        solve(chess.STARTING_FEN, engine)


def test_any_mate_in_one_counts(engine):
    assert solve("6k1/5ppp/8/8/8/8/8/RR4K1 w - - 0 1", engine).uci in ("a1a8", "b1b8")


@pytest.mark.parametrize(
    ("fen", "reason"),
    [
        (chess.STARTING_FEN, "no move clearly wins; the best is"),
        ("rnb1kbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1", "is not clearly better than"),
        ("R5k1/5ppp/8/8/8/8/8/6K1 b - - 0 1", r"over \(checkmate\)"),
        ("7k/5Q2/8/8/8/8/8/6K1 b - - 0 1", r"over \(stalemate\)"),
        ("8/4kppp/8/8/8/8/5PqP/R6K w - - 0 1", "the only legal move"),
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
        (OPERA, "Qb8+", "sound"),
        (OPERA, "Qxe6+", "wrong"),
        ("r5k1/p4pp1/7p/8/3q4/5N2/PP2QPPP/R4RK1 w - - 0 1", "Nxd4", "sound"),
        ("r5k1/p4pp1/7p/8/3q4/5N2/PP2QPPP/R2R2K1 w - - 0 1", "Nxd4", "not_unique"),
        ("4k3/8/8/8/8/8/8/QQ2K3 w - - 0 1", "Qb7", "not_unique"),
        (chess.STARTING_FEN, "e4", "unclear"),
    ],
)
def test_verdicts(engine, fen, san, verdict):
    board = chess.Board(fen)
    assert verdict_on(board, weigh(board, board.parse_san(san), engine)) == verdict
