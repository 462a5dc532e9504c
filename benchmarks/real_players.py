"""Check ratings against what the players of some games found, by kind of tactic.

    chessdiff mine games.pgn --nodes 8000 -o mined.csv
    python benchmarks/real_players.py games.pgn mined.csv --games 500:1000 --model lite

Each tactic is rated again by `chessdiff rate`, from its position and moves alone. Whether it was found is
fitted to the player's Elo and the rating, on the tactics that are like Lichess's puzzles. A group's shift is
what its ratings lack for that fit to predict the share that was found. Intervals come from resampling games.
"""

import argparse
import csv
from pathlib import Path

import chess.pgn
import numpy as np
from beyond_lichess import rated_rows
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import mannwhitneyu

from chessdiff import Puzzle
from chessdiff.encoding.material import balance, takes_free_piece

USUAL = "Like Lichess's: mates and longer lines"
RESAMPLES = 400


def players_of(path: Path) -> dict[str, tuple[int, dict[chess.Color, str]]]:
    """Each game's place in its file and its players' Elo, by its address."""
    with path.open(encoding="utf-8") as file:
        return {
            tags["Site"]: (place, {chess.WHITE: tags["WhiteElo"], chess.BLACK: tags["BlackElo"]})
            for place, tags in enumerate(iter(lambda: chess.pgn.read_headers(file), None))
        }


def group_of(puzzle: Puzzle, point: str) -> str:
    board = puzzle.board()
    if len(puzzle.moves) == 1 and puzzle.ending != "mate":
        if takes_free_piece(board, puzzle.moves[0]):
            return "Free pieces"
        return "Lone saves" if point == "save" else "Other lone moves"
    if point == "save":
        return "Longer saves"
    return "The solver is ahead" if balance(board, board.turn) > 0 else USUAL


def logistic_fit(features: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The weights, by Newton's method."""
    weights = np.zeros(features.shape[1])
    for _ in range(8):
        chance = expit(features @ weights)
        weights += np.linalg.solve(
            features.T * chance * (1 - chance) @ features, features.T @ (found - chance)
        )
    return weights


def shifts(features: np.ndarray, found: np.ndarray, groups: np.ndarray, names: list[str]) -> list[float]:
    """In points, for each group. The last feature is the rating, in thousands."""
    weights = logistic_fit(features[groups == USUAL], found[groups == USUAL])

    def shift(rows: np.ndarray) -> float:
        logits = features[rows] @ weights
        lack = brentq(lambda more: expit(logits + more).mean() - found[rows].mean(), -50, 50)
        return 1000 * lack / weights[-1]

    return [shift(groups == name) for name in names]


def auc(ratings: np.ndarray, found: np.ndarray) -> float:
    """The chance that a missed tactic is rated above a found one."""
    missed, seen = ratings[~found], ratings[found]
    return mannwhitneyu(missed, seen).statistic / len(missed) / len(seen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pgn", type=Path)
    parser.add_argument("mined", type=Path, help="the CSV that `chessdiff mine` wrote for it")
    parser.add_argument("--games", default="0:1000", help="FIRST:END, counted from 0")
    parser.add_argument("--model", default="lite")
    options = parser.parse_args()
    players, chosen = players_of(options.pgn), range(*map(int, options.games.split(":")))
    with options.mined.open(encoding="utf-8-sig", newline="") as file:
        mined = [
            row
            for row in csv.DictReader(file)
            if not row["error"] and players[row["link"].partition("#")[0]][0] in chosen
        ]
    puzzles = [Puzzle.parse(row["fen"], row["moves"]) for row in mined]
    again = rated_rows(puzzles, options.model)
    doubted = np.mean(["line_doubtful" in row["warnings"] for row in again])
    print(f"{len(mined):,} tactics. {doubted:.1%} are doubted.")
    if mined[0]["model"] == again[0]["model"]:
        changed = sum(one["rating"] != other["rating"] for one, other in zip(mined, again, strict=True))
        print(f"{changed} change when rated again.")

    cases = []
    for row, puzzle, rated in zip(mined, puzzles, again, strict=True):
        game, elos = players[row["link"].partition("#")[0]]
        if row["found"] and (elo := elos[puzzle.board().turn]).isdecimal():
            is_found = row["found"].lower() == "true"
            cases.append((game, int(elo), float(rated["rating"]), is_found, group_of(puzzle, row["point"])))
    games, elos, ratings, found, groups = map(np.array, zip(*cases, strict=True))
    features = np.column_stack([np.ones(len(cases)), elos / 1000, ratings / 1000])
    names = sorted(set(groups.tolist()), key=lambda name: (name != USUAL, name))

    def figures(rows: np.ndarray) -> np.ndarray:
        aucs = [auc(ratings[own], found[own]) for own in (rows[groups[rows] == name] for name in names)]
        return np.array([shifts(features[rows], found[rows], groups[rows], names), aucs])

    by_game, rng = [np.flatnonzero(games == game) for game in np.unique(games)], np.random.default_rng(0)
    drawn = (rng.integers(len(by_game), size=len(by_game)) for _ in range(RESAMPLES))
    resampled = [figures(np.concatenate([by_game[n] for n in draw])) for draw in drawn]
    (shift, area), (low, high) = figures(np.arange(len(cases))), np.quantile(resampled, [0.05, 0.95], axis=0)
    print(
        "\n| Tactics | Rows | Found | Mean rating | Shift needed (90%) | AUC for found (90%) |\n"
        + "|---" * 6
        + "|"
    )
    for n, name in enumerate(names):
        own = groups == name
        lack = "" if name == USUAL else f"{shift[n]:+.0f} ({low[0, n]:+.0f} to {high[0, n]:+.0f})"
        print(
            f"| {name} | {own.sum()} | {found[own].mean():.0%} | {ratings[own].mean():.0f} | {lack} "
            f"| {area[n]:.2f} ({low[1, n]:.2f} to {high[1, n]:.2f}) |"
        )


if __name__ == "__main__":
    main()
