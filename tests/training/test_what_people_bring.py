"""Key moves, thinned mates, branches and tempting moves: the inputs, the copies, and training on them."""

import chess
import numpy as np
import pytest

from chessdiff import Puzzle, Rater, read_puzzles
from chessdiff.data.copies import Copies, thinned
from chessdiff.data.spoilt import Maia
from chessdiff.encoding.continuation import played_on
from chessdiff.encoding.lines import Lines, Packed
from chessdiff.encoding.material import takes_free_piece
from chessdiff.encoding.planes import maia2_planes
from chessdiff.features.calibration import make_recipe
from chessdiff.features.inputs import Featurizer, View
from chessdiff.features.names import BRANCH_FACTS, OPINION
from tests.fake_maia2 import random_maia2
from tests.support import ROOT, random_puzzles
from tests.training.runs import SMALL, assert_rates_as_trained, lichess_rows, read_rows, run, write_rows

QUICK = ["experiment=small", *SMALL, "trainer.max_epochs=2"]
PLAY_ON = ["data.play_on=true", "model.embedders.facts.columns=[key_move/1]", "data.copies.key_moves=0.5"]
OPERA = "4kb1r/p2n1ppp/4q3/4p1B1/4P3/1Q6/PPP2PPP/2KR4 w k - 0 16"


def pack(*lines):
    return Packed.from_puzzles([Puzzle.parse(*line) for line in lines])


def key_move(puzzle):
    return Puzzle(puzzle.board(), puzzle.moves[:1])


@pytest.mark.parametrize(
    ("fen", "line"),
    [
        (OPERA, "Qb8+ Nxb8 Rd8#"),
        ("r6k/6pp/7N/8/8/1Q6/8/6K1 w - -", "Qg8+ Rxg8 Nf7#"),
    ],
)
def test_a_key_move_is_played_on_to_its_point(fen, line):
    guessed, whole = played_on(pack((fen, line.split()[0]))), pack((fen, line))
    assert guessed.moves.tolist() == whole.moves.tolist()
    assert guessed.guessed.tolist() == [2]


def test_guesses_are_legal_and_only_follow_a_lone_move_that_leaves_a_game():
    puzzles = [*random_puzzles(60), Puzzle.parse("6k1/5ppp/8/8/8/8/8/R5K1 w - -", "Ra8#")]
    given = Packed.from_puzzles(puzzles)
    guessed = played_on(given)
    assert not guessed.guessed[given.plies > 1].any()
    assert guessed.guessed[-1] == 0
    assert guessed.guessed.sum() > 20
    lines = Lines(guessed)
    assert len(lines.played) == guessed.plies.sum()
    assert guessed.cut(given.plies).moves.tolist() == given.moves.tolist()
    assert played_on(given[np.arange(7)]).moves.tolist() == guessed[np.arange(7)].moves.tolist()


def test_thinning_keeps_just_what_the_mate_needs():
    line = "Qb8+ Nxb8 Rd8#"
    mate = pack((OPERA.replace(" k ", " - "), line))
    # The knight is part of the line, and the pawn on f7 shuts the king in.
    assert (
        thinned(mate).roots.tolist()
        == pack(("4k3/p2n1ppp/8/4p1B1/4P3/1Q6/PPP2PPP/2KR4 w - -", line)).roots.tolist()
    )
    assert (
        thinned(mate, bare=True).roots.tolist()
        == pack(("4k3/3n1p2/8/6B1/8/1Q6/8/2KR4 w - -", line)).roots.tolist()
    )


def test_a_bare_mate_with_few_pieces_is_bounded_by_lichesss_median():
    ladder = pack(("7k/8/8/8/7p/7P/R7/1R2K3 w - -", "Ra7 Kg8 Rb8#"))
    copies = Copies("bare", 0.0)  # a quiet first move is always copied
    rows, bare = copies.of(ladder, View(), Maia())
    assert rows.tolist() == [0]
    assert [copies.targets(bare, np.array([own], np.float32))[0] for own in (1700, 900)] == [1082, 900]


def test_a_tail_starts_two_plies_on():
    [puzzle] = [one for one in random_puzzles(20) if len(one.moves) == 7][:1]
    board = puzzle.board()
    for move in puzzle.moves[:2]:
        board.push(move)
    _, tail = Copies("tails", 1.0).of(Packed.from_puzzles([puzzle]), View(), Maia())
    expected = Packed.from_puzzles([Puzzle(board, puzzle.moves[2:])])
    assert (tail.roots.tolist(), tail.moves.tolist()) == (expected.roots.tolist(), expected.moves.tolist())


def test_a_branch_is_the_nets_own_view_of_the_line_with_the_wrong_move(net):
    names = [
        f"{kind}/1:{net}"
        for kind in ("top_moves", "branch_facts", "branch_squares", "opinion", "trunk_squares")
    ]
    featurizer = Featurizer(make_recipe(names, int8=False, view=View(final_position=True)))
    puzzle = Puzzle.parse(OPERA, "Qb8+ Nxb8 Rd8#")
    [inputs] = featurizer([puzzle])
    top, facts, squares = (inputs[name] for name in names[:3])
    assert not facts[[1, 3]].any()  # the defender's board, and the final one
    origin, target, _, chance, _ = next(move for move in top[2] if not move[4])
    [wrong] = featurizer([Puzzle(puzzle.board(), [*puzzle.moves[:2], chess.Move(int(origin), int(target))])])
    assert facts[2, 0, BRANCH_FACTS.index("chance")] == chance
    assert facts[2, 0, BRANCH_FACTS.index("value")] == -wrong[names[3]][3, OPINION.index("value")]
    assert squares[2, 0, [0, 2]].tolist() == wrong[names[4]][3, [1, 3]].tolist()


def test_maia2s_planes_are_its_packages():
    random_maia2(0)
    from maia2.utils import board_to_tensor

    fens = [OPERA, "r3k2r/8/8/3pP3/8/8/8/R3K2R w Kq d6"]
    planes = maia2_planes(Lines(pack((fens[0], "Qb8+"), (fens[1], "exd6"))).boards[np.array([0, 2])])
    assert planes.tolist() == [board_to_tensor(chess.Board(fen)).tolist() for fen in fens]


def test_key_moves_get_a_range_of_their_own_and_no_guessed_theme(tmp_path, files, data, net):
    trunks = ["+embedder@model.embedders.b=branches", f"model.embedders.b.net={net}"]
    bundle = run(tmp_path, *QUICK, *data, *PLAY_ON, *trunks, "data.copies.bare=1")
    assert bundle.manifest.training["copies"] > 50
    assert_rates_as_trained(bundle, files[1])
    rows = read_rows(tmp_path / "validation-key-moves.csv")
    rater = Rater.load(bundle.folder)
    longer = [one for one in read_puzzles(files[1]) if len(one.moves) > 1]
    ratings = rater.rate(key_move(one) for one in longer if not takes_free_piece(one.board(), one.moves[0]))
    np.testing.assert_allclose(
        [one.rating for one in ratings], [float(row["rating"]) for row in rows], atol=1
    )
    covered = [one.low <= float(row["actual"]) <= one.high for one, row in zip(ratings, rows, strict=True)]
    assert np.mean(covered) == pytest.approx(0.8, abs=0.04)
    [opera] = rater.rate([Puzzle.parse(OPERA, "Qb8+")])
    assert "single_move" in opera.warnings
    assert not any("mate" in theme.lower() for theme in opera.themes)


def test_a_teacher_rates_unrated_records_and_copies(tmp_path, files, data):
    learnt = [*QUICK, *data, *PLAY_ON, "trainer.max_epochs=10", "optimizer.lr=0.01"]
    teacher = run(tmp_path / "teacher", *learnt)
    unrated = write_rows(tmp_path / "unrated.csv", [row | {"Rating": ""} for row in lichess_rows(200, 5)])
    taught = [f"data.teacher={teacher.folder}", f"data.train={unrated}", "data.copies.tails=1"]
    student = run(tmp_path / "student", *learnt, *taught)
    assert student.manifest.training["puzzles"] == 200
    assert student.manifest.scores["validation"]["mse"] < 50_000  # the ratings' variance is 200,000


def test_a_model_with_no_net_learns_which_wrong_move_tempts(tmp_path, net, monkeypatch):
    monkeypatch.setattr("chessdiff.data.dataset.HUMAN_OPINION", f"opinion/1:{net}")
    monkeypatch.setattr("chessdiff.data.dataset.HUMAN_MOVES", f"top_moves/1:{net}")
    monkeypatch.setattr("chessdiff.training.module.HUMAN_MOVES", f"top_moves/1:{net}")
    pieces = [
        "+embedder@model.embedders.p=pieces",
        *(
            f"model.embedders.p.{one}"
            for one in ("choices=16", "channels=16", "layers=1", "solver_only=true")
        ),
    ]
    learn = ["data.maia_limit=null", "objective.choices=1", "trainer.max_epochs=6", "optimizer.lr=0.02"]
    bundle = run(tmp_path, *QUICK, f"data.train={ROOT}/examples/generated.csv", *pieces, *learn)
    losses = [
        float(row["train/choices"])
        for row in read_rows(tmp_path / "logs/version_0/metrics.csv")
        if row["train/choices"]
    ]
    assert losses[-1] < losses[0]
    assert not bundle.manifest.model["recipe"]["nets"]
    for rating in Rater.load(bundle.folder).rate(random_puzzles(20)):
        board = rating.puzzle.board()
        for ply, move in enumerate(rating.puzzle.moves):
            if ply % 2 == 0 and board.legal_moves.count() > 1:
                wrong = rating.temptations[ply // 2]
                assert board.is_legal(wrong.move)
                assert wrong.move != move
            board.push(move)
