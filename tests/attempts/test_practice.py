"""Ratings over time and by theme, spaced repetition, and the mix of a next set."""

import numpy as np
import pytest

from chessdiff.attempts import Attempt
from chessdiff.attempts.attempt import merge
from chessdiff.attempts.fit import (
    WEEK,
    Fitted,
    JointFit,
    player_estimate,
    solve_chances,
    step,
    weekly_estimates,
)
from chessdiff.attempts.glicko import win_chance
from chessdiff.attempts.posterior import Periods
from chessdiff.attempts.practice import Candidate, due_puzzles, next_set, target_rating, theme_ratings
from tests.attempts.test_tracker import DEVIATION, predicted

DAY = 24 * 3600
MONDAY = 1772409600  # 2 March 2026
ANN = Fitted(1500, 60, 60, 30, 20)
POOL = [
    Candidate(f"{theme}{rating}", rating, 100, [theme])
    for rating in range(800, 2000, 10)
    for theme in ("fork", "skewer", "mate", "pin")
]


def season(seed, strengths, stated=None):
    """One pupil's twelve puzzles a week, near their strength in that week."""
    rng, predictions, attempts = np.random.default_rng(seed), {}, []
    for week, strength in enumerate(strengths):
        for place in range(12):
            prediction = predictions[f"{week}-{place}"] = predicted(rng.normal(strength - 100, 150))
            solved = rng.random() < win_chance(strength - rng.normal(prediction.rating, DEVIATION))
            rating = stated and stated[week]
            attempts.append(
                Attempt("Ann", f"{week}-{place}", bool(solved), rating, MONDAY + week * WEEK + place)
            )
    return predictions, attempts


@pytest.mark.parametrize("stated", [None, [1000] * 30])
def test_a_pupil_who_improves_is_followed(stated):
    anns = [JointFit(*season(seed, [1000] * 20 + [1400] * 10, stated)).players["Ann"] for seed in range(12)]
    assert np.mean([ann.rating for ann in anns]) == pytest.approx(1400, abs=60)
    assert np.mean([ann.weeks[5][1] for ann in anns]) == pytest.approx(1000, abs=50)
    weeks = weekly_estimates(anns[0])
    assert list(weeks) == [MONDAY + week * WEEK for week in range(30)]
    assert weeks[max(weeks)].rating == pytest.approx(anns[0].rating) and weeks[MONDAY].attempts == 12
    assert sum(week.solved for week in weeks.values()) == anns[0].solved


def test_the_range_of_a_drifting_rating_holds():
    errors = []
    for seed in range(120):
        strengths = 1300 + np.cumsum(np.random.default_rng(-seed % 999).normal(0, 40, 15))
        ann = JointFit(*season(seed + 1000, strengths)).players["Ann"]
        errors.append((ann.rating - strengths[-1]) / ann.deviation)
    assert np.std(errors) == pytest.approx(1, abs=0.18)


def test_stated_ratings_that_change_are_the_drift():
    strengths = list(range(1000, 1400, 20))
    predictions, attempts = season(0, strengths, strengths)
    ann = JointFit(predictions, attempts).players["Ann"]
    assert np.diff([week[1] for week in ann.weeks]) == pytest.approx([20] * 19, abs=12)
    assert ann.deviation < 50


def test_attempts_with_no_time_are_in_the_first_week():
    predictions, attempts = season(0, [1000, 1200, 1400])
    untimed = [one._replace(time=None) for one in attempts]
    assert (
        JointFit(predictions, untimed[:6] + attempts[6:]).players == JointFit(predictions, attempts).players
    )
    assert JointFit(predictions, untimed).players["Ann"].weeks == ()


def test_the_variances_of_periods_are_exact():
    periods = Periods(np.array([0, 0, 0, 1, 2, 2]), np.array([3.0, 4, 9, 4, 1, 3]))
    precisions = np.array([0.5, 2, 0.1, 1, 3, 0.2])
    matrix = np.diag(precisions)
    for later in (1, 2, 5):
        matrix[later - 1 : later + 1, later - 1 : later + 1] += (
            np.array([[1, -1], [-1, 1]]) / periods.drifts[later]
        )
    assert periods.variances(precisions) == pytest.approx(np.diag(np.linalg.inv(matrix)))


def test_steps_follow_the_joint_fit_into_new_weeks():
    predictions, attempts = season(3, [1000] * 10 + [1300] * 4)
    ann = JointFit(predictions, attempts[:120]).players["Ann"]
    for attempt in attempts[120:]:
        ann, _ = step(ann, Fitted.start(predictions[attempt.puzzle]), attempt)
    joint = JointFit(predictions, attempts).players["Ann"]
    assert ann[:2] == pytest.approx(joint[:2], abs=12)
    assert [(week[0], *week[3:]) for week in ann.weeks] == [(week[0], *week[3:]) for week in joint.weeks]


def test_merging_attempts():
    miss, hit = Attempt("Ann", "p", False, None, 5), Attempt("Ann", "p", True, 900, 9)
    assert merge([], hit) == ([hit], "first")
    assert merge([hit], miss) == ([miss, hit], "first")
    assert merge([miss], hit) == ([miss, hit], "repeat")
    assert merge([miss, hit], hit._replace(player_rating=None)) == ([miss, hit], "duplicate")
    assert merge([miss], miss._replace(time=None)) == ([miss], "duplicate")
    mended = miss._replace(solved=True)
    assert merge([miss, hit], mended) == ([mended, hit], "corrected")
    assert merge([miss], mended, correct=False) == ([miss], "duplicate")


def homework(missed_theme="pin", time=MONDAY):
    tried = {one.id: one for one in POOL if 1400 <= one.rating < 1480}
    return [
        Attempt("Ann", name, one.themes != [missed_theme], None, time) for name, one in tried.items()
    ], tried


def test_ratings_by_theme():
    attempts, tried = homework()
    ratings = theme_ratings(ANN, attempts, tried)
    assert next(iter(ratings)) == "pin" and ratings["pin"].rating < 1350 and ratings["fork"].rating > 1550
    assert (ratings["pin"].attempts, ratings["pin"].solved, ratings["fork"].solved) == (8, 0, 8)
    assert ratings["pin"].low < ratings["pin"].rating - (ANN.rating - player_estimate(ANN).low)
    repeats = [one._replace(solved=True, time=MONDAY + WEEK) for one in attempts]
    assert theme_ratings(ANN, attempts + repeats, tried) == ratings
    assert theme_ratings(ANN, [], {}) == {}


def test_a_theme_is_judged_by_the_rating_of_its_week():
    attempts, tried = homework()
    since = ANN._replace(weeks=[(MONDAY - 3 * DAY, 900, 60, 32, 24), (MONDAY + WEEK, 1500, 60, 1, 1)])
    assert theme_ratings(since, attempts, tried)["pin"].rating > 1470


def test_a_weak_theme_far_from_the_players_level_is_not_set():
    attempts, tried = homework()
    pool = [one for one in POOL if one.themes != ["pin"] or one.rating > 1800]
    assert not any("pin" in name for name in next_set(ANN, attempts, tried, pool, now=MONDAY))


def test_an_old_weakness_fades():
    attempts, tried = homework()
    later = [Attempt("Ann", "pin1500", True, None, MONDAY + 52 * WEEK)]
    tried["pin1500"] = Candidate("pin1500", 1500, 100, ["pin"])
    assert theme_ratings(ANN, attempts + later, tried)["pin"].rating > 1490


@pytest.mark.parametrize(
    ("outcomes", "day", "due"),
    [
        ({0: False}, 0.5, False),
        ({0: False}, 1, True),
        ({0: True}, 999, False),
        ({0: True, 1: False}, 999, False),
        ({0: False, 7: True}, 8, False),
        ({0: False, 7: True}, 14, True),
        ({0: False, 7: True, 14: True}, 21, False),
        ({0: False, 7: True, 14: True}, 60, True),
        ({0: False, 7: True, 14: True, 60: True}, 9999, False),
        ({0: False, 7: True, 14: True, 60: False}, 65, True),
    ],
)
def test_a_miss_comes_back_at_growing_intervals(outcomes, day, due):
    attempts = [Attempt("Ann", "p", solved, None, MONDAY + when * DAY) for when, solved in outcomes.items()]
    assert due_puzzles(attempts, MONDAY + day * DAY) == (["p"] if due else [])


def test_a_miss_with_no_time_is_due_until_solved():
    miss = Attempt("Ann", "p", False)
    assert due_puzzles([miss], MONDAY) == ["p"]
    assert due_puzzles([miss, miss._replace(solved=True)], MONDAY) == []


def test_a_set_mixes_misses_weak_themes_and_the_players_level():
    attempts, tried = homework()
    by_id = {one.id: one for one in POOL}
    chosen = [by_id[name] for name in next_set(ANN, attempts, tried, POOL, now=MONDAY + WEEK)]
    again, new = [one for one in chosen if one.id in tried], [one for one in chosen if one.id not in tried]
    assert len(set(map(str, chosen))) == 12 and [one.themes for one in again] == [["pin"]] * 4
    assert 4 <= sum(one.themes == ["pin"] for one in new) < 8
    assert all(abs(solve_chances(ANN, one.rating, one.deviation) - 0.7) < 0.04 for one in new)
    assert abs(np.mean([one.rating for one in new]) - target_rating(ANN)) < 30
    assert chosen == sorted(chosen, key=lambda one: one.rating)
    assert not set(tried) & set(next_set(ANN, attempts, tried, POOL, now=MONDAY + 60))
    assert not set(tried) & set(next_set(ANN, attempts, tried, POOL, now=MONDAY + WEEK, may_repeat=()))
    assert len(next_set(ANN, attempts, tried, POOL[:1], now=MONDAY + WEEK)) == 9


def test_sets_of_one_take_turns():
    attempts, tried = homework()
    chosen = [next_set(ANN, attempts[cut:], tried, POOL, count=1, now=MONDAY + WEEK)[0] for cut in range(3)]
    assert sum(name in tried for name in chosen) == 1


def test_no_position_comes_twice():
    twins = [Candidate(name, 1300, 100, position=name[0]) for name in ("a1", "a2", "b1", "b2")]
    assert next_set(ANN, [Attempt("Ann", "a1", True)], {"a1": twins[0]}, twins, now=0) == ["b1"]


def test_a_new_player_gets_a_ladder():
    newcomer = Fitted(1500, 300, 300)
    ratings = [int(name[-4:]) for name in next_set(newcomer, [], {}, POOL, count=6, now=0)]
    assert np.diff(ratings) == pytest.approx([100] * 5, abs=10)
    assert np.mean(ratings) == pytest.approx(target_rating(newcomer), abs=10)
