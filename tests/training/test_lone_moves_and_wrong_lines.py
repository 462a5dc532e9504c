"""Free pieces and lines that are no solution: the rule, the copies, and a model that learns from them."""

import chess
import numpy as np
import pytest
import torch

from chessdiff import Puzzle, Rater, read_puzzles
from chessdiff.data.copies import Copies, chances_of, free_piece_ratings
from chessdiff.data.spoilt import FAULTS, Maia, with_fault
from chessdiff.encoding.continuation import plain_captures
from chessdiff.encoding.lines import Lines, Packed
from chessdiff.encoding.material import takes_free_piece
from chessdiff.features.inputs import View
from tests.support import ROOT, random_puzzles, shared
from tests.training.runs import SMALL, assert_rates_as_trained, read_rows, run, write_rows

EXAMPLES = ROOT / "examples/generated.csv"
PLAY_ON = ["experiment=small", *SMALL, "data.play_on=true", "model.embedders.facts.columns=[key_move/1]"]
HUNG_QUEEN = "rnb1kbnr/pppp1ppp/8/4p3/4P2q/6P1/PPPP1P1P/RNBQKBNR w KQkq -", "gxh4"


@pytest.fixture(scope="module")
def maia():
    return Maia(str(shared("nets/maia-1500.pb.gz").parent))


@pytest.fixture(scope="module")
def examples():
    return Packed.from_puzzles(list(read_puzzles(EXAMPLES)))


def assert_legal(packed):
    assert len(packed) > 10
    assert (packed.plies % 2 == 1).all()
    assert len(Lines(packed).played) == packed.plies.sum()


def test_arrays_and_python_chess_agree_on_plain_captures():
    boards = [puzzle.board() for puzzle in random_puzzles(150)]
    lone = [Puzzle(board, [move]) for board in boards for move in board.generate_legal_captures()]
    expected = [takes_free_piece(one.board(), one.moves[0]) for one in lone]
    assert 50 < sum(expected) < len(expected) - 50
    assert plain_captures(Packed.from_puzzles(lone)).tolist() == expected


def test_a_plain_capture_is_not_played_on_and_is_never_a_key_move(examples):
    view = View(play_on=True)
    assert view.shown(Packed.from_puzzles([Puzzle.parse(*HUNG_QUEEN)])).plies.tolist() == [1]
    rows, key_moves = Copies("key_moves", 1).of(examples, view, Maia())
    assert not plain_captures(key_moves).any()
    assert 0 < len(rows) < (examples.plies > 1).sum()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_spoilt_line_is_legal_as_long_as_its_original_and_another(examples, maia, fault):
    rows, lines = with_fault(examples, fault, maia, np.random.default_rng(0))
    assert_legal(lines)
    assert lines.plies.tolist() == examples.plies[rows].tolist()
    assert not Lines(lines).mated.any()
    for n, row in enumerate(rows):
        same = (lines[np.array([n])].moves == examples[np.array([row])].moves).all(axis=1)
        assert not same.all()
        assert same[:-1].all() or not fault.endswith("_last")
        assert (~same).sum() == 1 or fault != "mistyped"


def test_free_pieces_are_plain_captures_rated_by_how_often_maia_plays_them(examples, maia):
    _, copies = Copies("free_pieces", 1).of(examples, View(), maia)
    assert_legal(copies)
    assert plain_captures(copies).all()
    assert chances_of(Packed.from_puzzles([Puzzle.parse(*HUNG_QUEEN)]), maia)[0] > 0.6
    ratings = free_piece_ratings(np.array([0.05, 0.5, 0.95], np.float32))
    assert ratings.tolist() == pytest.approx([1273, 1016, 758], abs=2)


def test_a_solver_who_is_ahead_has_the_same_line_against_one_man_fewer(examples):
    rows, copies = Copies("ahead", 1).of(examples, View(), Maia())
    assert_legal(copies)
    assert copies.moves.tolist() == examples[rows].moves.tolist()
    assert np.bitwise_count(examples.roots[rows] ^ copies.roots).sum(axis=1).tolist() == [2] * len(rows)


def test_a_model_learns_to_doubt_wrong_lines_and_to_rate_free_pieces(tmp_path, maia):
    taught = ["data.copies.spoilt=1", "data.copies.free_pieces=1", "model.doubt=true", "objective.doubt=2"]
    nets = f"data.nets={shared('nets/maia-1500.pb.gz').parent}"
    bundle = run(
        tmp_path,
        *PLAY_ON,
        *taught,
        nets,
        f"data.train={EXAMPLES}",
        "optimizer.lr=0.01",
        "trainer.max_epochs=6",
    )
    rater = Rater.load(bundle.folder)

    def doubted(puzzles):
        return np.mean(["line_doubtful" in one.warnings for one in rater.rate(puzzles)])

    assert doubted(read_puzzles(EXAMPLES)) < 0.05
    assert doubted(one for one in random_puzzles(100) if len(one.moves) > 1) > 0.6
    assert doubted([Puzzle.parse(chess.STARTING_FEN, "a3 a6 h3")]) == 1
    [queen] = rater.rate([Puzzle.parse(*HUNG_QUEEN)])
    assert queen.rating < 1200
    assert queen.warnings == ()


def test_a_users_own_lone_captures_are_trained_as_they_are_rated(tmp_path):
    boards = [puzzle.board() for puzzle in random_puzzles(150)]
    rows = [
        {
            "id": f"c{n}-{move}",
            "FEN": board.fen(),
            "Moves": move.uci(),
            "Rating": 700 if takes_free_piece(board, move) else 1700,
        }
        for n, board in enumerate(boards)
        for move in board.generate_legal_captures()
    ]
    file = write_rows(tmp_path / "mine.csv", rows)
    bundle = run(tmp_path / "run", *PLAY_ON, f"data.train={file}", "trainer.max_epochs=2")
    assert_rates_as_trained(bundle, file)


def test_a_run_that_played_every_lone_move_on_goes_on_so(tmp_path, data, monkeypatch):
    settings = [*PLAY_ON, *data, "data.copies.key_moves=1"]
    with monkeypatch.context() as earlier:
        earlier.setattr("chessdiff.training.run.treats_captures_as_whole", lambda _: False)
        run(tmp_path, *settings, "trainer.max_epochs=1")
    checkpoint = torch.load(tmp_path / "last.ckpt")
    for key in "free_pieces", "model.doubt", "objective.doubt":  # which 0.2.0 did not have
        del checkpoint["callbacks"]["Checkpoints"]["identity"][key]
    torch.save(checkpoint, tmp_path / "last.ckpt")
    key_moves = len(read_rows(tmp_path / "validation-key-moves.csv"))
    assert (
        run(tmp_path, *settings, "trainer.max_epochs=2").manifest.training["steps"]
        == 2 * checkpoint["global_step"]
    )
    assert len(read_rows(tmp_path / "validation-key-moves.csv")) == key_moves
