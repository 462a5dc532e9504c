"""The fit, against exact answers and simulated truths, and the tracker's rules."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from chessdiff.attempts import Attempt, Estimate, Tracker, glicko_start, tracker
from chessdiff.attempts.estimate import HALF_RANGE, deviation_of
from chessdiff.attempts.fit import JointFit
from chessdiff.attempts.glicko import win_chance
from chessdiff.attempts.posterior import PrecisionMatrix
from chessdiff.errors import SettingError

DEVIATION = 210


def predicted(rating):
    return Estimate(rating, rating - HALF_RANGE * DEVIATION, rating + HALF_RANGE * DEVIATION)


def ladder():
    return Tracker({str(rating): predicted(rating) for rating in range(600, 2401, 50)})


def school(seed, pupils=20, puzzles=12, level=1200, spread=200):
    """Predictions near 1200, every pupil's attempt at every puzzle, and the truths behind them."""
    rng = np.random.default_rng(seed)
    ratings, strengths = rng.normal(1200, 150, puzzles), rng.normal(level, spread, pupils)
    truth = rng.normal(ratings, DEVIATION)
    solved = rng.random((pupils, puzzles)) < win_chance(strengths[:, None] - truth)
    attempts = [Attempt(f"pupil{i}", f"p{j}", bool(one)) for (i, j), one in np.ndenumerate(solved)]
    return {f"p{j}": predicted(one) for j, one in enumerate(ratings)}, attempts, truth, strengths


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (0, 1), (7, 3), (0, 10), (20, 30)])
def test_the_posterior_is_near_the_exact_one(wins, losses):
    own = Tracker({"p": predicted(1500)})
    for index in range(wins + losses):
        own.add(str(index), "p", index < wins, player_rating=1400)
    grid, noise = np.linspace(0, 3000, 1501), np.linspace(-300, 300, 61)
    chance = np.average(win_chance(1400 + noise - grid[:, None]), 1, np.exp(-((noise / 75) ** 2) / 2))
    density = np.exp(-(((grid - 1500) / DEVIATION) ** 2) / 2) * chance**wins * (1 - chance) ** losses
    mean = np.average(grid, weights=density)
    deviation = np.sqrt(np.average((grid - mean) ** 2, weights=density))
    fitted = JointFit({"p": predicted(1500)}, own.attempts).puzzles["p"]
    assert own.puzzle("p").rating == pytest.approx(mean, abs=0.1 * deviation)
    assert fitted.deviation == pytest.approx(deviation, rel=0.06)


@pytest.mark.parametrize(
    ("puzzles", "players", "each"), [(12, 1, 12), (12, 200, 12), (100, 50, 8), (5, 90, 1)]
)
def test_the_network_agrees_with_the_dense_matrix(puzzles, players, each):
    rng = np.random.default_rng(0)
    heads = puzzles + np.repeat(np.arange(players), each)
    tails = np.concatenate([rng.choice(puzzles, each, replace=False) for _ in range(players)])
    own = np.repeat([0.7, 0.01 if each > 1 else 0.3], [puzzles, players])
    network = PrecisionMatrix(own, heads, tails, rng.uniform(0.1, 0.25, len(heads)))
    matrix = np.diag(own + network.linked)
    matrix[heads, tails] = matrix[tails, heads] = -network.weights
    assert np.sqrt(network.variances()) == pytest.approx(np.sqrt(np.diag(np.linalg.inv(matrix))), rel=0.1)
    target = rng.normal(size=len(own))
    assert np.linalg.norm(matrix @ network.solve(target) - target) < 0.2 * np.linalg.norm(target)


@pytest.mark.parametrize("level", [800, 1200, 1600])
def test_a_class_of_unknown_strength_does_not_drag_the_puzzles(level):
    errors, inside, gaps = [], [], []
    for seed in range(40):
        predictions, attempts, truth, strengths = school(seed, level=level)
        own = Tracker(predictions, attempts)
        for estimate, true in zip(map(own.puzzle, predictions), truth, strict=True):
            errors.append(estimate.rating - true)
            inside.append(estimate.low <= true <= estimate.high)
        gaps += [own.player(f"pupil{i}").rating - true for i, true in enumerate(strengths)]
    assert abs(np.mean(errors)) < 30 and abs(np.mean(gaps)) < 60
    assert np.mean(np.square(errors)) < DEVIATION**2 / 2
    assert 0.74 < np.mean(inside) < 0.86


def test_no_number_of_unrated_players_can_place_a_sheet_as_a_whole():
    predictions, attempts, *_ = school(0, pupils=1000)
    deviation = deviation_of(Tracker(predictions, attempts).puzzle("p0"))
    assert deviation == pytest.approx(DEVIATION / np.sqrt(12), rel=0.1)


def test_the_order_of_attempts_and_of_questions_changes_nothing():
    predictions, attempts, *_ = school(1, pupils=4)
    one_by_one = Tracker(predictions)
    for attempt in reversed(attempts):
        assert one_by_one.add(*attempt)
        one_by_one.puzzle(attempt.puzzle)
    together = Tracker(predictions, attempts)
    assert list(map(one_by_one.puzzle, predictions)) == list(map(together.puzzle, predictions))
    assert one_by_one.player("pupil2") == together.player("pupil2")


def test_a_large_tracker_answers_between_fits_and_stays_near_them(monkeypatch):
    predictions, attempts, *_ = school(2, pupils=300)
    attempts = [attempts[i] for i in np.random.default_rng(0).permutation(len(attempts))]
    own, fits = Tracker(predictions, attempts[:3000]), []
    monkeypatch.setattr(tracker, "JointFit", lambda *args, fit=tracker.JointFit: fits.append(1) or fit(*args))
    for attempt in attempts[3000:]:
        before = own.player(attempt.player), len(fits)
        own.add(*attempt)
        after = own.player(attempt.player)
        assert after.attempts == before[0].attempts + 1
        assert (after.rating > before[0].rating) == attempt.solved or len(fits) > before[1]
    assert 2 <= len(fits) <= 5
    exact = Tracker(predictions, attempts)
    for puzzle in predictions:
        assert own.puzzle(puzzle).rating == pytest.approx(exact.puzzle(puzzle).rating, abs=10)
    own.refit()
    assert own.puzzle("p0") == exact.puzzle("p0")


def test_an_untried_puzzle_keeps_its_prediction_and_a_tried_one_narrows():
    leaning = Estimate(1000, 800, 1350)
    own = Tracker({"a": leaning, "b": leaning})
    assert own.puzzle("a") == leaning
    own.add("Ann", "a", True)
    assert own.puzzle("b") == leaning
    assert own.puzzle("a").rating < 1000 and deviation_of(own.puzzle("a")) < deviation_of(leaning)


def test_only_the_first_attempt_counts():
    own = ladder()
    assert own.add("Ann", "1000", False)
    before = own.puzzle("1000")
    assert not own.add("Ann", "1000", True)
    assert not own.add("Ann", "1000", True, time=0)
    assert own.puzzle("1000") == before and (before.attempts, before.solved) == (1, 0)


def test_times_say_which_attempt_was_first():
    own, noon = ladder(), datetime(2026, 3, 1, 12)
    own.add("Ann", "1000", True, player_rating=900, time=noon)
    assert own.puzzle("1000").solved == 1
    assert not own.add("Ann", "1000", False, time=noon.replace(tzinfo=UTC))
    assert own.add("Ann", "1000", False, time=noon.replace(tzinfo=timezone(timedelta(hours=1))))
    assert own.puzzle("1000").solved == 0
    assert [(one.solved, one.player_rating) for one in (*own.attempts, *own.repeats)] == [
        (False, None),
        (True, 900),
    ]


def test_a_stated_rating_is_a_strong_prior_and_the_latest_one_is_reported():
    own = ladder()
    for time, puzzle in enumerate(["1400", "1450", "1500", "1550"]):
        own.add("stated", puzzle, True, player_rating=1000 if time == 0 else None, time=time)
        own.add("unknown", puzzle, True)
    assert 1000 < own.player("stated").rating < 1120 and own.player("unknown").rating > 1600
    own.add("stated", "1600", True, player_rating=1500, time=9)
    assert 1500 < own.player("stated").rating < 1620


def test_perfect_and_absurd_scores_give_finite_ratings():
    own = ladder()
    for puzzle in own.next_puzzles("nobody", count=99):
        for index in range(20):
            own.add(f"all{index}", puzzle, True)
            own.add(f"none{index}", puzzle, False, player_rating=4000)
    estimates = [own.puzzle("600"), own.player("all0"), own.player("none0")]
    assert all(0 < one.low < one.rating < one.high < 9000 for one in estimates)


def test_next_puzzles_are_untried_and_near_the_wanted_chance():
    own = ladder()
    own.add("Ann", "1350", True, player_rating=1500)
    chosen = own.next_puzzles("Ann", 0.7, 4)
    assert "1350" not in chosen and chosen == sorted(chosen) and len(chosen) == 4
    assert all(abs(own.chance("Ann", puzzle) - 0.7) < 0.12 for puzzle in chosen)
    assert own.next_puzzles("Ann", 0.5, 1) == ["1500"]
    assert own.next_puzzles("Bo", 0.5, 1, player_rating=800) == ["800"]
    assert own.next_puzzles("Ann", among=["1350", "2400"]) == ["2400"]
    assert own.next_puzzles("Ann", among=[]) == []


def test_the_chances_come_true():
    promised, solved = [], []
    for seed in range(150):
        predictions, attempts, truth, strengths = school(seed, pupils=8, puzzles=40)
        own = Tracker(predictions, [one for one in attempts if int(one.puzzle[1:]) < 12])
        for index, strength in enumerate(strengths):
            for puzzle in own.next_puzzles(f"pupil{index}", 0.7, 5):
                promised.append(own.chance(f"pupil{index}", puzzle))
                solved.append(win_chance(strength - truth[int(puzzle[1:])]))
    assert np.mean(solved) == pytest.approx(np.mean(promised), abs=0.03)


def test_a_puzzle_can_be_added_later():
    own = ladder()
    own.add("Ann", "1000", True)
    own.puzzle("1000")
    own.add_puzzle("new", predicted(1234))
    assert own.puzzle("new") == predicted(1234)
    own.add_puzzle("1000", predicted(2000))
    assert own.puzzle("1000").rating > 1800


def test_glicko_start_values_keep_to_lichess_limits():
    assert glicko_start(predicted(1700)) == pytest.approx((1700, DEVIATION, 0.09))
    assert glicko_start(Estimate(300, 290, 310))[:2] == (400, 45)
    assert glicko_start(Estimate(1500, 0, 3000)).deviation == 500


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda own: own.add("Ann", "nope", True), "unknown puzzle 'nope'"),
        (lambda own: own.add("Ann", "600", "no"), "solved is True or False"),
        (lambda own: own.add("Ann", "600", True, player_rating=float("nan")), "player_rating"),
        (lambda own: own.add("Ann", "600", True, time=float("inf")), "time"),
        (lambda own: own.next_puzzles("Ann", 70), "between 0 and 1"),
        (lambda own: own.next_puzzles("Ann", count=0), "1 or more"),
        (lambda own: own.add_puzzle("flat", Estimate(1500, 1500, 1500)), "low below high"),
        (lambda own: Tracker({}), "at least one"),
    ],
)
def test_senseless_values_are_refused_and_change_nothing(call, cause):
    own = ladder()
    with pytest.raises(SettingError, match=cause):
        call(own)
    assert not own.attempts
