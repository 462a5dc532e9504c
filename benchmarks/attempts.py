"""How fast ratings improve with attempts, by simulated players, from a prediction and from a cold start.

    chessdiff rate PUZZLES --keep-columns -o rated.csv
    python benchmarks/attempts.py rated.csv [--plot docs/attempts.png]

It uses the file's settled puzzles, and takes their Lichess ratings as the truth. The truth decides each
attempt's outcome and nothing else: players are matched to what the method believes at the time.
"""

import argparse
import csv
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from chessdiff.attempts import Estimate, Tracker, glicko_start
from chessdiff.attempts.estimate import HALF_RANGE, deviation_of, narrowed
from chessdiff.attempts.fit import WEEK
from chessdiff.attempts.glicko import Glicko, win_chance
from chessdiff.attempts.posterior import Normal, Outcomes, fit
from chessdiff.attempts.simulation import Crowd, glicko_history
from chessdiff.data.labels import SETTLED_PLAYS

STOPS = (0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100)
MATCHED = Crowd(spread=100, deviation=75, matched=True)
COLD, WARM, OURS = "Glicko-2 from Lichess's cold start", "Glicko-2 from the prediction", "chessdiff update"
CLASSES, PUPILS, SHEET = 300, 20, 12
WEEKS = 30
SEASONS = {
    "One pupil, steady": (1, 0),
    "One pupil, gaining 10 a week": (1, 10),
    "A class, steady": (PUPILS, 0),
    "A class, gaining 10 a week": (PUPILS, 10),
}


def read(path):
    """The settled puzzles' predictions and true ratings."""
    with Path(path).open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["rating"] and int(row["NbPlays"]) >= SETTLED_PLAYS]
    predictions = [Estimate(*(float(row[name]) for name in ("rating", "low", "high"))) for row in rows]
    return predictions, np.array([float(row["input_Rating"]) for row in rows])


def score(estimates, truth):
    """The mean squared error of rows of rating, low and high, and the share of truths within range."""
    rating, low, high = np.transpose(estimates)
    return np.mean((rating - truth) ** 2), np.mean((low <= truth) & (truth <= high))


def figures(estimate):
    return estimate.rating, estimate.low, estimate.high


def glicko_scores(truth, start, most, seed):
    """The scores after each attempt, with every player matched to the rating of the moment."""
    history = islice(glicko_history(truth, MATCHED, start=start, seed=seed), most + 1)
    ranges = (now.rating[:, None] + np.outer(now.deviation, [0, -HALF_RANGE, HALF_RANGE]) for now in history)
    return dict(enumerate(score(one, truth) for one in ranges))


def update_scores(predictions, truth, stops, seed):
    """The scores of `update`'s fit at each stop. Players are matched to the last stop's ratings."""
    rng, rounds, count = np.random.default_rng(seed), [], len(truth)
    prior = Normal(*np.transpose([(one.rating, deviation_of(one)) for one in predictions]))
    belief, scores = prior, {0: score([figures(one) for one in predictions], truth)}
    for before, stop in pairwise(stops):
        rounds += [MATCHED.play(truth, belief.mean, rng) for _ in range(stop - before)]
        stated, solved = map(np.concatenate, zip(*rounds, strict=True))
        belief = fit(
            prior, Outcomes(np.arange(stop * count), np.tile(np.arange(count), stop), solved, stated)
        ).puzzles
        scores[stop] = score([figures(one) for one in map(narrowed, predictions, *belief[:2])], truth)
    return scores


def class_scores(predictions, truth, seed):
    """Classes with no stated ratings, each given a sheet by a coach who misjudges its level."""
    rng, ratings = np.random.default_rng(seed), np.array([one.rating for one in predictions])
    before, after, sheets, pupils, strengths = [], [], [], [], []
    for level in rng.uniform(900, 2000, CLASSES):
        sheet = rng.choice(np.flatnonzero(np.abs(ratings - level) < 200), SHEET, replace=False)
        own = rng.normal(level + rng.normal(0, 300), 200, PUPILS)
        solved = rng.random((PUPILS, SHEET)) < win_chance(own[:, None] - truth[sheet])
        tracker = Tracker({str(puzzle): predictions[puzzle] for puzzle in sheet})
        for (pupil, place), outcome in np.ndenumerate(solved):
            tracker.add(str(pupil), str(sheet[place]), outcome)
        before += [figures(predictions[puzzle]) for puzzle in sheet]
        after += [figures(tracker.puzzle(str(puzzle))) for puzzle in sheet]
        pupils += [figures(tracker.player(str(pupil))) for pupil in range(PUPILS)]
        sheets += list(truth[sheet])
        strengths += list(own)
    return {
        "puzzles before": score(before, sheets),
        "puzzles after": score(after, sheets),
        "pupils": score(pupils, strengths),
    }


def season_scores(predictions, truth, pupils, gain, seasons, seed):
    """The pupils' scores after a sheet a week, from logs with times and from the same logs without."""
    rng, ratings = np.random.default_rng(seed), np.array([one.rating for one in predictions])
    estimates, strengths = {True: [], False: []}, []
    for level in rng.uniform(1000, 1700, seasons):
        own = rng.normal(level, 200, pupils)
        pool = rng.choice(np.flatnonzero(np.abs(ratings - level) < 300), WEEKS * SHEET, replace=False)
        weeks = np.arange(len(pool)) // SHEET
        solved = rng.random((pupils, len(pool))) < win_chance(own[:, None] + gain * weeks - truth[pool])
        strengths += list(own + gain * weeks[-1])
        for timed, found in estimates.items():
            tracker = Tracker({str(puzzle): predictions[puzzle] for puzzle in pool})
            for (pupil, place), outcome in np.ndenumerate(solved):
                tracker.add(
                    str(pupil), str(pool[place]), outcome, time=weeks[place] * WEEK if timed else None
                )
            found += [figures(tracker.player(str(pupil))) for pupil in range(pupils)]
    return [score(found, strengths) for found in estimates.values()]


def attempts_to_reach(error, scores):
    """After how many attempts, or parts of one, a curve comes down to `error`; None if it never does."""
    for (first, (high, _)), (second, (low, _)) in pairwise(scores.items()):
        if low <= error:
            return first + (second - first) * (high - error) / (high - low)
    return None


def plot(curves, count, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, scores in curves.items():
        style = {"linestyle": "--", "zorder": 3} if name == WARM else {"linewidth": 2.5}
        axes.plot(list(scores), [np.sqrt(error) for error, _ in scores.values()], label=name, **style)
    axes.set_xscale("symlog", linthresh=2, linscale=0.6)
    ticks = [tick for tick in (0, 1, 2, 5, 10, 20, 50, 100) if tick in curves[OURS]]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set(xlim=(0, max(curves[OURS])), xlabel="Attempts at each puzzle, by simulated players")
    axes.set(ylim=0, ylabel="Root mean squared error, in rating points", title=f"{count:,} puzzles")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rated", help="CSV from `rate --keep-columns` of puzzles with Rating and NbPlays")
    parser.add_argument("--plot", help="where to save the plot")
    parser.add_argument("--most", type=int, default=STOPS[-1], choices=STOPS[1:], help="attempts a puzzle")
    parser.add_argument("--seasons", type=int, default=20, help="classes, and a tenth of the lone pupils")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    predictions, truth = read(args.rated)
    stops = [stop for stop in STOPS if stop <= args.most]
    warm = Glicko.start(*np.transpose([glicko_start(one) for one in predictions]))
    curves = {
        COLD: glicko_scores(truth, None, args.most, args.seed),
        WARM: glicko_scores(truth, warm, args.most, args.seed),
        OURS: update_scores(predictions, truth, stops, args.seed),
    }
    print(f"{len(truth):,} puzzles and simulated players: MSE (and the share within the 80% range)\n")
    print(f"| Attempts | {' | '.join(curves)} |\n|{'---|' * (1 + len(curves))}")
    for stop in stops:
        cells = (f"{scores[stop][0]:,.0f} ({scores[stop][1]:.1%})" for scores in curves.values())
        print(f"| {stop} | {' | '.join(cells)} |")
    worth = attempts_to_reach(curves[OURS][0][0], curves[COLD])
    print(f"\nA prediction is worth {f'over {args.most}' if worth is None else f'{worth:.1f}'} attempts.")
    print(f"\n{CLASSES} classes of {PUPILS} pupils of unknown strength, at {SHEET} puzzles:")
    for name, (error, covered) in class_scores(predictions, truth, args.seed).items():
        print(f"  {name}: {error:,.0f} ({covered:.1%})")
    print(f"\nPupils' ratings after {WEEKS} weekly sheets:\n\n| Who | With times | Without |\n|---|---|---|")
    for name, (pupils, gain) in SEASONS.items():
        seasons = args.seasons if pupils > 1 else 10 * args.seasons
        scores = season_scores(predictions, truth, pupils, gain, seasons, args.seed)
        print(f"| {name} | {' | '.join(f'{error:,.0f} ({covered:.1%})' for error, covered in scores)} |")
    if args.plot:
        plot(curves, len(truth), args.plot)


if __name__ == "__main__":
    main()
