"""How many known puzzles `mine` finds in real games, whether its other rows hold, and how fast it is.

    python benchmarks/mining.py known  GAMES.pgn PUZZLES.csv RESULTS_FOLDER [--no-eval]
    python benchmarks/mining.py others GAMES.pgn PUZZLES.csv RESULTS_FOLDER [--sample 80]
    python benchmarks/mining.py speed  GAMES.pgn OTHER_CHECKOUT [--count 40]

All start at game --skip + 1. PUZZLES.csv has Lichess's columns, and each puzzle's GameId and Ply. Results are
appended to the folder as they arrive, so a second run reports at once, or goes on where the first stopped.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import chess.pgn
from solving import LONGER, first_fault, report_share, resumed

from chessdiff.compose.mining.tactics import find_tactics
from chessdiff.engines.stockfish import Stockfish


def read(path: Path, skip: int, count: int) -> dict[str, chess.pgn.Game]:
    with path.open(encoding="utf-8") as file:
        for _ in range(skip):
            chess.pgn.skip_game(file)
        games = islice(iter(lambda: chess.pgn.read_game(file), None), count)
        return {game.headers["Site"].rsplit("/", 1)[-1]: game for game in games}


def drop_evals(games: dict[str, chess.pgn.Game]) -> None:
    for game in games.values():
        for node in game.mainline():
            node.set_eval(None)


def finds(game: chess.pgn.Game, known: dict[str, str], engine: Stockfish) -> bool:
    """Whether there is a row with the known puzzle's position and first move.

    The other side's tactics, and the moves after the solver's answer, do not bear on that and are left out.
    """
    ply, nodes = int(known["Ply"]), list(game.mainline())
    if ply < len(nodes):
        nodes[ply].variations.clear()
    key = ply, known["Moves"].split()[1]
    tactics = find_tactics(game, engine, [nodes[ply - 1].turn()])
    return any((tactic.ply, tactic.puzzle.moves[0].uci()) == key for tactic in tactics)


def other_rows(game: chess.pgn.Game, known: dict[str, str], engine: Stockfish) -> list[dict]:
    return [
        {
            "fen": tactic.puzzle.fen,
            "line": tactic.puzzle.san,
            "point": tactic.point,
            "warnings": tactic.warnings,
            "fault": first_fault(tactic.puzzle, tactic.warnings, engine),
        }
        for tactic in find_tactics(game, engine)
        if tactic.ply != int(known["Ply"])
    ]


def report_accuracy(args: argparse.Namespace) -> None:
    games = read(args.games, args.skip, args.count)
    with args.puzzles.open(encoding="utf-8") as file:
        known = {row["GameId"]: row for row in csv.DictReader(file)}
    if args.no_eval:
        drop_evals(games)
    with Stockfish() as engine:
        print(engine.name)
        name = f"{args.measure}{'-no-eval' * args.no_eval}.jsonl"
        path = args.results / engine.name.replace(" ", "-") / name
        if args.measure == "known":
            found = resumed(
                path, {id_: id_ for id_ in games}, lambda id_: finds(games[id_], known[id_], engine)
            )
            report_share("known puzzles found", list(found.values()))
            if saves := [hit for id_, hit in found.items() if "equality" in known[id_]["Themes"]]:
                report_share("of the saves", saves)
            return
        order = random.Random(0).sample(list(games), len(games))
        sample = {id_: id_ for id_ in order[: args.sample]}
        by_game = resumed(path, sample, lambda id_: other_rows(games[id_], known[id_], engine))
    rows = [row for rows in by_game.values() for row in rows]
    print(f"{len(rows)} other rows in {len(by_game)} games: {dict(Counter(row['point'] for row in rows))}")
    report_share(f"pass a search {LONGER} times as long", [not row["fault"] for row in rows])
    report_share("warn that another move also wins", [bool(set(row["warnings"]) - {"save"}) for row in rows])
    for row in rows:
        if row["fault"]:
            print(f"  {row['fen']}  {row['line']}: {row['fault']}")


def report_speed(args: argparse.Namespace) -> None:
    """Time the whole command of each checkout on one worker, with `[%eval]` and then without."""
    games = read(args.games, args.skip, args.count)
    checkouts = {"other": args.other, "this": Path(__file__).parents[1]}
    with tempfile.TemporaryDirectory() as folder:
        for label in "with [%eval]", "without":
            path, pace = Path(folder, "games.pgn"), {}
            path.write_text("".join(f"{game}\n\n" for game in games.values()), encoding="utf-8")
            for name, checkout in checkouts.items():
                command = [
                    sys.executable,
                    "-m",
                    "chessdiff",
                    "mine",
                    path,
                    "--workers",
                    "1",
                    "--format",
                    "ints",
                ]
                environment, start = os.environ | {"PYTHONPATH": str(checkout / "src")}, time.monotonic()
                rows = subprocess.run(
                    command, env=environment, capture_output=True, check=True
                ).stdout.split()
                pace[name] = len(games) * 60 / (time.monotonic() - start)
                print(f"{label}, {name} checkout: {pace[name]:.0f} games a minute, {len(rows)} rows")
            print(f"{label}: {pace['this'] / pace['other']:.2f} times the other's speed")
            drop_evals(games)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    measures = parser.add_subparsers(dest="measure", required=True)
    for name in "known", "others", "speed":
        measure = measures.add_parser(name)
        measure.add_argument("games", type=Path)
        measure.add_argument("--skip", type=int, default=500, help="the games before these were for tuning")
        measure.add_argument("--count", type=int, default=40 if name == "speed" else 500)
        if name == "speed":
            measure.add_argument("other", type=Path)
            continue
        measure.add_argument("puzzles", type=Path)
        measure.add_argument("results", type=Path)
        measure.add_argument("--no-eval", action="store_true", help="drop the games' [%%eval] comments")
        if name == "others":
            measure.add_argument("--sample", type=int, default=80, help="how many games, drawn at random")
    args = parser.parse_args()
    (report_speed if args.measure == "speed" else report_accuracy)(args)


if __name__ == "__main__":
    main()
