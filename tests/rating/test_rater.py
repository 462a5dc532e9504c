"""The shipped models, through `Rater`."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import chess
import numpy as np
import pytest

from chessdiff import Puzzle, Rater
from chessdiff.bundle import Bundle
from chessdiff.encoding.material import takes_free_piece
from chessdiff.errors import NetError
from chessdiff.features.inputs import Featurizer
from chessdiff.formats.reading import read_records
from tests.results import rating_of
from tests.support import LEGAL_FEN, LEGAL_MOVES, colour_mirror, random_puzzles, shared

PUZZLES = random_puzzles(40)
LEGAL = Puzzle.parse(LEGAL_FEN, LEGAL_MOVES)


@pytest.fixture(scope="module", params=["lite", "best"])
def rater(request):
    return Rater.load(request.param, nets=shared("nets") if request.param == "best" else None, download=False)


def points(ratings):
    return np.array([(one.rating, one.low, one.high) for one in ratings])


def test_a_colour_mirror_gets_the_same_rating(rater):
    ratings = points(rater.rate(PUZZLES))
    np.testing.assert_array_equal(ratings, points(rater.rate(map(colour_mirror, PUZZLES))))
    assert ratings[:, 0].std() > 50


def test_a_rating_depends_on_neither_batch_nor_thread(rater):
    with ThreadPoolExecutor(3) as pool:
        alone = [one for [one] in pool.map(lambda puzzle: rater.rate([puzzle]), PUZZLES)]
    np.testing.assert_allclose(points(alone), points(rater.rate(PUZZLES)), atol=1)
    assert rater.rate([]) == []


def test_a_rating_has_a_range_themes_and_chances(rater):
    [result] = rater.rate([LEGAL])
    assert 400 < result.low < result.rating < result.high < 2600
    assert "mateIn2" in result.themes
    assert len(result.chances) == 2
    assert all(0 < chance < 1 for chance in result.chances)


@pytest.mark.parametrize(("score", "plies"), [("validation", None), ("validation_key_moves", 1)])
def test_the_manifests_score_holds_on_a_sample(rater, score, plies):
    records = read_records(shared("data/validation.parquet"))
    longer = (one for one in records if len(one.puzzle.moves) > (plies or 0))
    if plies:  # a plain capture is no key move
        longer = (one for one in longer if not takes_free_piece(one.puzzle.board(), one.puzzle.moves[0]))
    settled = list(islice((one for one in longer if int(one.column("NbPlays")) >= 500), 600))
    actual = np.array([float(one.column("Rating")) for one in settled])
    puzzles = [Puzzle(one.puzzle.board(), one.puzzle.moves[:plies]) for one in settled]
    rating, low, high = points(rater.rate(puzzles)).T
    stated = rater.bundles[0].manifest.scores[score]["mse"]
    assert np.mean((rating - actual) ** 2) == pytest.approx(stated, rel=0.2)
    assert np.mean((low <= actual) & (actual <= high)) == pytest.approx(0.8, abs=0.05)


def test_a_beginners_ladder_is_easy(rater):
    [result] = rater.rate([Puzzle.parse("k7/8/8/8/8/8/6R1/4K2R w - -", "Rg7 Kb8 Rh8#")])
    assert result.rating < 1300
    assert not result.warnings


def test_a_hung_queen_is_easy(rater):
    queen = Puzzle.parse("rnb1kbnr/pppp1ppp/8/4p3/4P2q/6P1/PPPP1P1P/RNBQKBNR w KQkq -", "gxh4")
    [result] = rater.rate([queen])
    assert result.rating < 1000
    assert not result.warnings


def test_aimless_moves_are_doubted(rater):
    [result] = rater.rate([Puzzle.parse(chess.STARTING_FEN, "a3 a6 h3")])
    assert result.warnings == ("line_doubtful",)


def test_temptations_are_legal_wrong_moves_for_either_colour(rater):
    for result in rater.rate([LEGAL, colour_mirror(LEGAL)]):
        tempting = result.temptations[0]
        assert result.puzzle.board().is_legal(tempting.move)
        assert tempting.move != result.puzzle.moves[0]
        assert 0 < tempting.chance <= 1.001 - result.chances[0]


def test_models_are_averaged_in_points():
    both = Rater.load(["lite", "best"], nets=shared("nets"))
    lite, best = both.rate_each(PUZZLES[:5])
    averaged = both.rate(PUZZLES[:5])
    np.testing.assert_allclose(points(lite), points(Rater.load("lite").rate(PUZZLES[:5])), atol=0.01)
    np.testing.assert_allclose(points(averaged), (points(lite) + points(best)) / 2)
    assert averaged[0].model == f"{lite[0].model}+{best[0].model}"
    assert averaged[0].chances == best[0].chances


def test_a_missing_net_is_an_error_and_no_other_model_stands_in():
    with pytest.raises(NetError, match="maia-"):
        Rater.load("best", download=False)


def test_a_bundle_may_be_moved(tmp_path):
    moved = shutil.copytree(Bundle.open("lite").folder, tmp_path / "elsewhere")
    assert Rater.load(moved).rate([LEGAL]) == Rater.load().rate([LEGAL])


@pytest.mark.parametrize(
    ("named", "kept"),
    [
        (["fork pin", "skewer pin"], "pin fork skewer"),
        (["fork pin", "skewer pin", "pin skewer"], "pin skewer"),
        (["fork pin", "skewer pin", "fork", "pin"], "pin fork"),
    ],
)
def test_several_models_keep_the_themes_that_half_of_them_name_commonest_first(monkeypatch, named, kept):
    each = [[rating_of(1000 + 100 * n, themes=tuple(themes.split()))] for n, themes in enumerate(named)]
    monkeypatch.setattr(Rater, "rate_each", lambda *_: each)
    [mean] = Rater.load().rate([])
    assert (mean.themes, mean.rating) == (tuple(kept.split()), 950 + 50 * len(named))


def test_long_lines_are_rated_in_batches_of_few_boards(monkeypatch):
    rater, sizes = Rater.load(), []
    long = Puzzle.parse("k7/8/8/8/8/8/8/KR6 w - -", ("b1b2 a8a7 b2b1 a7a8 " * 250).split()[:999])
    with_lines = Featurizer.with_lines

    def counted(featurizer, puzzles):
        sizes.append(len(puzzles))
        return with_lines(featurizer, puzzles)

    monkeypatch.setattr(Featurizer, "with_lines", counted)
    puzzles = [LEGAL, *[long] * 3, *[LEGAL] * 256]
    assert [one.puzzle for one in rater.rate(puzzles)] == puzzles
    assert sizes == [3, 256, 1]


def test_branches_that_are_replayed_a_few_at_a_time_give_the_same_ratings(monkeypatch):
    best = Rater.load("best", nets=shared("nets"), download=False)
    whole = [one.rating for one in best.rate(PUZZLES[:4])]
    monkeypatch.setattr("chessdiff.features.readout._BOARDS_REPLAYED", 5)
    assert [one.rating for one in best.rate(PUZZLES[:4])] == whole
