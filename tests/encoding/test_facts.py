import chess
import numpy as np

from chessdiff.encoding.facts import MOVE_FACTS, named_facts
from chessdiff.encoding.lines import Lines, Packed
from chessdiff.encoding.pieces import MOVER, TARGET, THEIR_KING, Tokens
from chessdiff.puzzle import Puzzle
from tests.support import LEGAL_FEN, LEGAL_MOVES, random_puzzles


def lines_of(fen, moves):
    return Lines(Packed.from_puzzles([Puzzle.parse(fen, moves)]))


def facts_of(fen, moves):
    return {name: values.astype(int).tolist() for name, values in named_facts(lines_of(fen, moves)).items()}


def test_legals_mate():
    facts = facts_of(LEGAL_FEN, LEGAL_MOVES)
    assert len(facts) == MOVE_FACTS
    expected = {
        "moves_bishop": [1, 0, 0],
        "takes_pawn": [1, 0, 0],
        "check": [1, 0, 1],
        "mate": [0, 0, 1],
        "only_reply": [1, 0, 0],
        "exchange": [1, 0, 0],
        "best_rival_capture": [3, 0, 3],
        "lead": [-8, 7, -7],
        "final_lead": [-7, 7, -7],
        "solver": [1, 0, 1],
        "ranks_forward": [3, 1, 2],
    }
    assert {name: facts[name] for name in expected} == expected


def test_a_smothered_mate_is_a_sacrifice_after_a_double_check():
    facts = facts_of("5rk1/5Npp/8/8/8/1Q6/8/7K w - -", "Nh6+ Kh8 Qg8+ Rxg8 Nf7#")
    assert facts["double_check"] == [1, 0, 0, 0, 0]
    assert facts["exchange"][2] == -9 + 5 - 3  # the knight could take back, and the king take it
    assert facts["is_taken"] == [0, 0, 1, 0, 0]
    assert facts["takes_last_mover"] == [0, 0, 0, 1, 0]


def test_other_mates_are_not_rivals():
    facts = facts_of("6k1/5ppp/8/8/8/8/8/RR4K1 w - -", "Ra8#")
    assert (facts["other_mates"], facts["rival_checks"]) == ([1], [0])


def test_counts_equal_python_chess():
    puzzles = random_puzzles(60, seed=2)
    facts = named_facts(Lines(Packed.from_puzzles(puzzles)))
    replies, captures = [], []
    for puzzle in puzzles:
        board = puzzle.board()
        for move in puzzle.moves:
            board.push(move)
            replies.append(board.legal_moves.count())
            captures.append(len(list(board.generate_legal_captures())))
    assert facts["reply_moves"].tolist() == replies
    assert facts["reply_captures"].tolist() == captures


def test_tokens_start_with_the_move_and_know_what_attacks_what():
    tokens = Tokens(lines_of("r3k3/8/8/3N4/8/8/8/4K3 w - -", "Nc7+"))
    assert tokens.grid[0, :6].tolist() == [chess.C7, chess.D5, chess.E8, chess.E1, chess.A8, -1]
    relations = tokens.relations()[0]
    assert np.argwhere(relations & 1).tolist() == [[TARGET, MOVER], [THEIR_KING, 4]]
    assert np.flatnonzero(relations[:, TARGET] & 2).tolist() == [MOVER, THEIR_KING, 4]  # the fork
    assert not tokens.features()[0, 5:].any()
