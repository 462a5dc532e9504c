"""How long `find_tactics` looks at a position, shown with an engine whose opinion changes as it searches."""

import io

import chess
import chess.pgn
import pytest
from chess.engine import Cp

from chessdiff.compose.mining.tactics import find_tactics
from chessdiff.engines.stockfish import DEFAULT_NODES, Choice
from tests.stockfishes import real_stockfish

FORK = "q2k4/5ppp/8/3N4/8/8/5PPP/2B3K1 b - - 0 1", "1... Ke8 { [%eval 4.0] }"
PERPETUAL = "q5k1/6p1/2p5/7Q/8/1r6/6PP/7K b - - 0 1", "1... Qa2 { [%eval 0.0] }"


class Wavering:
    """Stockfish, but in one position the two best moves score what `scores` says for each effort."""

    nodes = DEFAULT_NODES

    def __init__(self, engine, board, moves, scores):
        self.engine, self.board, self.moves, self.scores = engine, board, moves, scores

    def search(self, board, *, effort=1, until=None, **options):
        if board != self.board:
            return self.engine.search(board, effort=effort, until=until, **options)
        moves = [board.parse_san(move) for move in self.moves]
        for spent in [one for one in self.scores if one <= effort]:
            choices = [
                Choice(move, Cp(cp), (move,)) for move, cp in zip(moves, self.scores[spent], strict=True)
            ]
            if until and until(choices, spent):
                break
        return choices

    def review(self, boards, *, effort):
        return self.engine.review(boards, effort=effort)

    def describe(self, score):
        return self.engine.describe(score)


def keys(position, moves, scores):
    fen, last_move = position
    game = chess.pgn.read_game(io.StringIO(f'[FEN "{fen}"]\n\n{{ [%eval -6.0] }} {last_move} *'))
    board = game.end().board()
    with real_stockfish(nodes=4_000) as engine:
        tactics = find_tactics(game, Wavering(engine, board, moves, scores))
        return [board.san(tactic.puzzle.moves[0]) for tactic in tactics]


@pytest.mark.parametrize(("rival", "expected"), [(0, ["Nc7+"]), (300, [])])
def test_a_narrow_lead_must_outlast_a_long_search(rival, expected):
    scores = {0.25: (500, 90), 1: (500, 90), 3: (500, 90), 6: (500, rival)}
    assert keys(FORK, ["Nc7+", "Ne3"], scores) == expected


def test_a_wide_lead_ends_the_long_search():
    scores = {0.25: (500, 90), 1: (500, 90), 3: (500, 0), 6: (500, 300)}
    assert keys(FORK, ["Nc7+", "Ne3"], scores) == ["Nc7+"]


@pytest.mark.parametrize(
    ("first", "later", "is_kept"),
    [
        ((220, -400), (220, -400), False),
        ((400, -30), (400, -30), False),
        ((400, -100), (400, -30), True),
        ((400, -100), (400, 50), False),
    ],
)
def test_a_lone_move_must_stand_out_more_and_for_longer(first, later, is_kept):
    assert keys(FORK, ["h3", "g3"], {1: first, 4: later}) == (["h3"] if is_kept else [])


@pytest.mark.parametrize(("rival", "expected"), [(-370, []), (-500, ["Nc7+"])])
def test_a_save_must_stand_out_more_than_a_win(rival, expected):
    assert keys(FORK, ["Nc7+", "Ne3"], {6: (0, rival)}) == expected


def test_a_position_without_hope_is_given_up_at_a_glance():
    assert keys(FORK, ["Nc7+", "Ne3"], {0.25: (600, 500), 1: (600, 0)}) == []


def test_a_save_is_not_believed_at_a_glance():
    assert keys(PERPETUAL, ["Qe8+", "h3"], {0.25: (0, -1500), 1: (0, -100)}) == []


def test_a_perpetual_that_a_glance_misses_is_found():
    scores = {0.25: (-190, -900), 1: (0, -900), 4: (0, -900)}
    assert keys(PERPETUAL, ["Qe8+", "h3"], scores) == ["Qe8+"]
