"""Time `chessdiff update` on a simulated log, and again on its own output.

    python benchmarks/attempts_speed.py [--attempts 1000000] [--puzzles 20000] [--players 20000]

Every row has a time, and half of the players have a stated rating. The rows share one position, under
different ids and ratings: the command checks each all the same.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from chessdiff.attempts.glicko import win_chance

PUZZLE = "kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1,a1a6 b7a6 b6b7"


def write_inputs(folder, attempts, puzzles, players):
    rng = np.random.default_rng(0)
    ratings, strengths = rng.integers(600, 2600, puzzles), rng.integers(800, 2400, players)
    truth, stated = rng.normal(ratings, 210), rng.normal(strengths, 75).round().astype(int)
    rows = (f"p{i},{PUZZLE},{one},{one - 270},{one + 270}\n" for i, one in enumerate(ratings))
    (folder / "rated.csv").write_text("id,fen,moves,rating,low,high\n" + "".join(rows))
    who, which = np.divmod(rng.choice(players * puzzles, attempts, replace=False), puzzles)
    solved = rng.random(attempts) < win_chance(strengths[who] - truth[which])
    times = (np.datetime64("2026-01-01T00:00:00") + np.arange(attempts)).astype(str)
    with (folder / "log.csv").open("w") as file:
        file.write("player,puzzle,solved,player_rating,time\n")
        for player, puzzle, outcome, when in zip(who, which, solved, times, strict=True):
            file.write(f"user{player},p{puzzle},{outcome:d},{stated[player] if player % 2 else ''},{when}Z\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--puzzles", type=int, default=20_000)
    parser.add_argument("--players", type=int, default=20_000)
    args = parser.parse_args()

    with TemporaryDirectory() as folder:
        write_inputs(Path(folder), args.attempts, args.puzzles, args.players)
        for rated, output in ("rated.csv", "once.csv"), ("once.csv", "twice.csv"):
            command = ["update", rated, "--attempts", "log.csv", "--players", "players.csv", "-o", output]
            start, cpu = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run([sys.executable, "-m", "chessdiff", *command], cwd=folder, check=True)
            wall, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - cpu
            print(f"{args.attempts:,} attempts on {rated}: {wall:.1f} s, {cpu:.1f} CPU-seconds", flush=True)


if __name__ == "__main__":
    main()
