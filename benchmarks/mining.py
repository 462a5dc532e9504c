"""How many known puzzles `mine` finds in real games, whether its other rows hold, and how fast it is.

    python benchmarks/mining.py accuracy GAMES.pgn PUZZLES.csv RESULTS_FOLDER [--no-eval] [--check GAMES]
    python benchmarks/mining.py speed GAMES.pgn OTHER_CHECKOUT [--count 24]

Both start at game --skip + 1, and search every game afresh. PUZZLES.csv has Lichess's columns, and each
puzzle's GameId and Ply. Results are appended to the folder as they arrive, so a second run reports at once,
or goes on where the first stopped. The mined rows are left there as CSV.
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

from chessdiff import Puzzle, Rater
from chessdiff.compose import mine
from chessdiff.compose.solving.ranking import GAP, rank_ideas
from chessdiff.encoding.material import takes_free_piece
from chessdiff.engines.stockfish import Stockfish


def read(path: Path, skip: int, count: int, *, evals: bool) -> dict[str, chess.pgn.Game]:
    with path.open(encoding="utf-8") as file:
        for _ in range(skip):
            chess.pgn.skip_game(file)
        games = list(islice(iter(lambda: chess.pgn.read_game(file), None), count))
    for game in () if evals else games:
        for node in game.mainline():
            node.set_eval(None)
    return {game.headers["Site"].rsplit("/", 1)[-1]: game for game in games}


def report_accuracy(args: argparse.Namespace) -> None:
    games, rater = read(args.games, args.skip, args.count, evals=not args.no_eval), Rater.load()
    with args.puzzles.open(encoding="utf-8") as file:
        known = {row["GameId"]: row for row in csv.DictReader(file)}
    with Stockfish() as engine:
        print(engine.name)
        folder = args.results / engine.name.replace(" ", "-") / ("no-eval" if args.no_eval else "eval")
        mined = resumed(
            folder / "rows.jsonl",
            games,
            lambda game: [result.fields() for result in mine(game, engine, rater=rater, cache=False)],
        )
        report_rows([row for rows in mined.values() for row in rows], folder / "rows.csv")
        found = {id_: any(is_known(row, known[id_]) for row in rows) for id_, rows in mined.items()}
        report_share("known puzzles found", list(found.values()))
        if saves := [hit for id_, hit in found.items() if "equality" in known[id_]["Themes"]]:
            report_share("of the saves", saves)

        sample = random.Random(0).sample(list(games), len(games))[: args.check]
        others = {id_: [row for row in mined[id_] if row["ply"] != int(known[id_]["Ply"])] for id_ in sample}
        checks = resumed(folder / "checks.jsonl", others, lambda rows: [check(row, engine) for row in rows])
    if checked := [one for of_game in checks.values() for one in of_game]:
        passed = [not one["fault"] for one in checked]
        report_share(f"other rows of {len(sample)} games that pass a search {LONGER} times as long", passed)
        report_share("pass only as gaining far more", [one["gains"] and not one["fault"] for one in checked])
        print(
            *(f"  {one['fen']}  {one['line']}: {one['fault']}" for one in checked if one["fault"]), sep="\n"
        )


def is_known(row: dict, known: dict[str, str]) -> bool:
    """Whether a row has the known puzzle's position and first move."""
    return (row["ply"], row["moves"].split()[0]) == (int(known["Ply"]), known["Moves"].split()[1])


def report_rows(rows: list[dict], path: Path) -> None:
    print(f"{len(rows)} rows: {dict(Counter(row['point'] for row in rows))}")
    report_share("have a warning", [bool(row["warnings"]) for row in rows])
    lone = [" " not in row["moves"] and row["point"] in ("win", "save") for row in rows]
    report_share("are one move that neither mates nor takes a free piece", lone)
    report_share("have a follow-up", [bool(row["follow_up"]) for row in rows])
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        for row in rows:
            lists = {name: cell for name, cell in row.items() if isinstance(cell, list | tuple)}
            table.writerow(row | {name: " ".join(map(str, cell)) for name, cell in lists.items()})


def check(row: dict, engine: Stockfish) -> dict:
    """A row's fault, and whether its first move lacks a clear lead, a mate and a free piece."""
    puzzle = Puzzle.parse(row["fen"], row["moves"])
    board = puzzle.board()
    first = rank_ideas(board, engine, LONGER)
    return {
        "fen": puzzle.fen,
        "line": puzzle.san,
        "fault": first_fault(puzzle, row["warnings"], engine, first),
        "gains": first.lead < GAP and not first.mate and not takes_free_piece(board, puzzle.moves[0]),
    }


def report_speed(args: argparse.Namespace) -> None:
    """Time the whole command of each checkout on one worker. They take turns, on half the games each time."""
    checkouts = {"other": args.other, "this": Path(__file__).parents[1]}
    for label, evals in ("with [%eval]", True), ("without", False):
        games = list(read(args.games, args.skip, args.count, evals=evals).values())
        seconds, rows = dict.fromkeys(checkouts, 0.0), dict.fromkeys(checkouts, 0)
        for name, half in ("other", 0), ("this", 0), ("this", 1), ("other", 1):
            start = time.monotonic()
            rows[name] += rows_mined(checkouts[name], games[half::2])
            seconds[name] += time.monotonic() - start
        for name in checkouts:
            pace = len(games) * 60 / seconds[name]
            print(f"{label}, {name} checkout: {pace:.0f} games a minute, {rows[name]} rows")
        print(f"{label}: {seconds['other'] / seconds['this']:.2f} times the other's speed")


def rows_mined(checkout: Path, games: list[chess.pgn.Game]) -> int:
    with tempfile.TemporaryDirectory() as folder:  # also an empty cache
        path = Path(folder, "games.pgn")
        path.write_text("".join(f"{game}\n\n" for game in games), encoding="utf-8")
        command = [sys.executable, "-m", "chessdiff", "mine", path, "--workers", "1", "--format", "ints"]
        environment = os.environ | {"PYTHONPATH": str(checkout.absolute() / "src"), "CHESSDIFF_CACHE": folder}
        return len(subprocess.run(command, env=environment, capture_output=True, check=True).stdout.split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    measures = parser.add_subparsers(required=True)
    accuracy, speed = measures.add_parser("accuracy"), measures.add_parser("speed")
    for measure, report, count in (accuracy, report_accuracy, 500), (speed, report_speed, 24):
        measure.set_defaults(report=report)
        measure.add_argument("games", type=Path)
        measure.add_argument("--skip", type=int, default=500, help="the games before these were for tuning")
        measure.add_argument("--count", type=int, default=count)
    speed.add_argument("other", type=Path)
    accuracy.add_argument("puzzles", type=Path)
    accuracy.add_argument("results", type=Path)
    accuracy.add_argument("--no-eval", action="store_true", help="drop the games' [%%eval] comments")
    accuracy.add_argument("--check", type=int, default=0, help="check the other rows of so many random games")
    args = parser.parse_args()
    args.report(args)


if __name__ == "__main__":
    main()
