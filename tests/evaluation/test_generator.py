import math
import runpy
import sys

import chess
import numpy as np
import pytest

from chessdiff.compose.generator.evaluation import measures
from chessdiff.compose.generator.evaluation.comparison import compare, to_markdown
from chessdiff.compose.generator.evaluation.sources import (
    random_codes,
    real_positions,
    sampled_codes,
    squares_of,
)
from chessdiff.compose.generator.sampling import Sampler
from chessdiff.encoding.position_code import LENGTH, PASSANT_FILE, decode_position, encode_position
from chessdiff.errors import FormatError
from chessdiff.puzzle import Puzzle
from tests.generators import scripted_generator
from tests.stockfishes import real_stockfish
from tests.support import ROOT, colour_mirror, random_puzzles

START, THREE_KINGS = chess.STARTING_FEN, "k7/8/8/8/8/8/8/K6K w - -"
BACK_RANK = "6k1/r4ppp/8/8/8/8/5PPP/3R2K1 w - -"
WORTH = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9, chess.KING: 0}


def codes(*fens):
    return np.array([encode_position(chess.Board(fen)) for fen in fens])


def turned(puzzles):
    boards = [puzzle.board() if puzzle.board().turn else puzzle.board().mirror() for puzzle in puzzles]
    return np.array([encode_position(board)[:64] for board in boards])


def slow_measures(board):
    def is_passed(square, color):
        rank, file, forward = chess.square_rank(square), chess.square_file(square), 1 if color else -1
        return not any(
            abs(chess.square_file(other) - file) <= 1 and (chess.square_rank(other) - rank) * forward > 0
            for other in board.pieces(chess.PAWN, not color)
        )

    passed = sum(is_passed(pawn, color) for color in chess.COLORS for pawn in board.pieces(chess.PAWN, color))
    points = [WORTH[piece.piece_type] * (1 if piece.color else -1) for piece in board.piece_map().values()]
    return [len(board.pieces(chess.PAWN, chess.WHITE)), passed, sum(points), sum(map(abs, points))]


def test_the_measures_match_a_count_square_by_square():
    attempts = random_codes(40, seed=1)
    expected = [slow_measures(decode_position(code)) for code in attempts]
    assert np.transpose([one(attempts[:, :64]) for one in measures.MEASURES.values()]).tolist() == expected


def test_phases_change_at_30_and_60_points():
    pawns = np.uint8(np.arange(64) < np.array([[60], [59], [30], [29], [0]]))
    assert measures.phase_shares(pawns) == [0.2, 0.4, 0.4]


def test_divergence_has_a_direction_and_charges_for_a_missing_value():
    even, skewed, lone = np.array([-1, 2]), np.array([-1, 2, 2, 2]), np.array([2])
    assert measures.divergence(even, even) == 0
    assert measures.divergence(even, skewed) == pytest.approx(math.log(2) / 2 + math.log(2 / 3) / 2)
    assert measures.divergence(lone, even) == pytest.approx(math.log(2))
    assert measures.divergence(even, lone) == pytest.approx(math.log(0.5 / 1e-10) / 2 + math.log(0.5) / 2)


def test_faults_are_named():
    start, three_kings, spoilt = codes(START, THREE_KINGS, START)
    spoilt[PASSANT_FILE] = 9
    faults = list(map(measures.faults_of, [start, three_kings, spoilt]))
    assert faults == [[], ["too many kings"], ["a token out of range"]]


@pytest.mark.parametrize("style", ["uci", "san", "set-up"])
def test_real_positions_have_the_solver_as_white(tmp_path, caplog, style):
    puzzles = random_puzzles(6)
    for one in puzzles[:6]:  # and the same with the colours swapped
        setup = chess.Move(one.setup.move.from_square ^ 56, one.setup.move.to_square ^ 56)
        puzzles.append(
            Puzzle(chess.Board(one.setup.fen).mirror(), colour_mirror(one).moves, setup_move=setup)
        )
    spell = {
        "uci": lambda one: f"{one.fen},{one.uci}",
        "san": lambda one: f"{one.fen},{one.san}",
        "set-up": lambda one: f"{one.setup.fen},{one.setup.move} {one.uci}",
    }[style]
    rows = ["FEN,Moves", *map(spell, puzzles)]
    rows.insert(3, "8/8/8/8/8/8/8/K6X w - -,a1a2")
    (tmp_path / "real.csv").write_text("\n".join(rows) + "\n")
    assert np.array_equal(real_positions(tmp_path / "real.csv", 11), turned(puzzles[:11]))
    assert np.array_equal(squares_of(codes(*(puzzle.fen for puzzle in puzzles))), turned(puzzles))
    assert "real.csv: line 4: bad FEN" in caplog.text


def test_a_file_without_a_usable_position_is_refused(tmp_path):
    (tmp_path / "bad.csv").write_text("FEN,Moves\n8/8 w - -,a1a2\n")
    with pytest.raises(FormatError, match="no usable puzzle"):
        real_positions(tmp_path / "bad.csv", 5)


def test_sampling_goes_on_from_a_torn_file_and_only_for_its_own_generator(tmp_path):
    generator = scripted_generator(tmp_path / "bundle", [START, THREE_KINGS, BACK_RANK])
    expected = Sampler(generator).sample(40, seed=3)
    assert np.array_equal(sampled_codes(generator, 20, tmp_path, seed=3), expected[:20])
    [file] = tmp_path.glob("samples-*")
    file.write_bytes(bytes(LENGTH) + file.read_bytes()[LENGTH:-5])
    resumed = sampled_codes(generator, 40, tmp_path, seed=3)
    assert not resumed[0].any()  # it was not drawn again
    assert np.array_equal(resumed[1:], expected[1:])
    other = scripted_generator(tmp_path / "bundle", [BACK_RANK])
    assert np.array_equal(sampled_codes(other, 1, tmp_path, seed=3), codes(BACK_RANK))


def test_invalid_samples_count_and_a_copy_may_have_other_rights():
    training = squares_of(codes(START))
    samples = codes(START.replace("KQkq", "-"), BACK_RANK, THREE_KINGS, THREE_KINGS)
    text = to_markdown(compare(samples, training, training))
    assert "| Generator | 4 | 2 (50.0%) |" in text
    assert "| too many kings | 2 (50.0%) |" in text
    forward, backward = text.split("KL(source ‖ training)")
    assert f"| Generator | {math.log(4):.3f} | 0.000 | 0.000 | {math.log(4):.3f} |" in forward
    assert f"| Generator, valid only | {math.log(2):.3f} |" in forward
    assert f"| Generator, valid only | {math.log(0.5 / 1e-10) / 2 + math.log(0.5) / 2:.3f} |" in backward
    assert "| Generator | 4 | 25.0% | 0.0% | 75.0% |" in text
    assert "| Generator | 1 (25.0%) | 3 |" in text
    assert "| Generator, valid only | 1 (50.0%) | 2 |" in text


def test_a_generator_with_no_valid_sample_is_still_scored():
    training = squares_of(codes(START))
    assert "| Generator | 1 | 0 (0.0%) |" in to_markdown(compare(codes(THREE_KINGS), training, training))


def test_the_benchmark_writes_tables_plots_and_yields(tmp_path, monkeypatch):
    real_stockfish().close()
    generator = scripted_generator(tmp_path / "bundle", [THREE_KINGS], rated=[BACK_RANK])
    real = ROOT / "examples" / "generated.csv"
    words = [
        real,
        real,
        tmp_path / "out",
        "--generator",
        generator,
        "--count",
        20,
        "--yield",
        3,
        "--workers",
        1,
    ]
    monkeypatch.setattr(sys, "argv", ["generator.py", *map(str, words)])
    runpy.run_path(str(ROOT / "benchmarks" / "generator.py"), run_name="__main__")
    text = (tmp_path / "out" / "results.md").read_text(encoding="utf-8")
    assert "| Held-out data | 20 (100.0%) | 20 |" in text
    assert "| Conditioned | 3 | 3 (100.0%) | 3 (100.0%) |" in text
    assert "| Not conditioned | 3 | 0 (0.0%) |" in text
    assert sorted(file.name for file in tmp_path.glob("out/*.png")) == ["distributions.png", "phases.png"]
