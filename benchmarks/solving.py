"""How often `solve` finds Lichess's own solution, and what its lines do to the ratings.

    python benchmarks/solving.py PUZZLES.parquet RESULTS_FOLDER [--count 500] [--recheck N] [--model lite]

The file has Lichess's columns with the solver to move. Each result is appended to the folder as it
arrives, so a second run reports at once, or goes on where the first stopped.
"""

import argparse
import json
import math
import statistics
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet

from chessdiff.compose.solving import GAP, WINNING, NoPuzzleError, solve
from chessdiff.engines.stockfish import DEFAULT_NODES, Stockfish, winning_chance
from chessdiff.puzzle import Puzzle

LONGER = 20


def resumed(path: Path, puzzles: dict[str, Puzzle], work: Callable[[Puzzle], object]) -> dict:
    """`work` of each puzzle by id, computing only what the file lacks."""
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    lines = [line for line in lines if line.endswith("\n")]
    done = dict(map(json.loads, lines))
    with path.open("a", buffering=1) as file:
        file.truncate(len("".join(lines)))
        for id_, puzzle in puzzles.items():
            if id_ not in done:
                done[id_] = work(puzzle)
                print(json.dumps([id_, done[id_]]), file=file)
    return {id_: done[id_] for id_ in puzzles}


def own_line(puzzle: Puzzle, engine: Stockfish) -> str | None:
    try:
        return solve(puzzle.fen, engine).uci
    except NoPuzzleError:
        return None


def steps(puzzle: Puzzle) -> list[str]:
    """The moves, with any final mate written alike."""
    moves = puzzle.uci.split()
    return [*moves[:-1], "#"] if puzzle.san.endswith("#") else moves


def holds(puzzle: Puzzle, engine: Stockfish) -> bool:
    """Whether a longer search still finds each solver's move the best, winning, and clear of the next."""
    board = puzzle.board()
    for ply, step in enumerate(steps(puzzle)):
        if ply % 2 == 0 and step != "#" and board.legal_moves.count() > 1:
            best, second = engine.search(board, count=2, effort=LONGER)
            lead = winning_chance(best.score) - winning_chance(second.score)
            if best.move.uci() != step or best.score < WINNING or lead < GAP:
                return False
        board.push(puzzle.moves[ply])
    return True


def report_share(label: str, outcomes: list[bool]) -> None:
    print(f"{label}: {sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.1%})")


def report_distance(model: str, pairs: list[tuple[Puzzle, Puzzle]]) -> None:
    from chessdiff.rating.rater import Rater

    rater = Rater.load(model)
    ours, theirs = (rater.rate(puzzles) for puzzles in zip(*pairs, strict=True))
    gaps = [a.rating - b.rating for a, b in zip(ours, theirs, strict=True)]
    differing = [gap for gap, (a, b) in zip(gaps, pairs, strict=True) if steps(a) != steps(b)]
    for label, values in ("all lines", gaps), ("lines that differ", differing):
        if values:
            print(
                f"{rater.name}, our line minus Lichess's, {label} ({len(values)}): "
                f"mean {statistics.fmean(values):+.0f}, "
                f"mean absolute {statistics.fmean(map(abs, values)):.0f}, "
                f"RMS {math.sqrt(statistics.fmean(value**2 for value in values)):.0f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("puzzles", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--count", type=int, default=500, help="solve the file's first COUNT positions")
    parser.add_argument("--nodes", type=int, default=DEFAULT_NODES)
    parser.add_argument("--recheck", type=int, default=0, help=f"search this many puzzles {LONGER}× longer")
    parser.add_argument("--model", help="rate both lines of each puzzle with this model")
    args = parser.parse_args()

    rows = pyarrow.parquet.read_table(args.puzzles).slice(0, args.count).to_pylist()
    lichess = {row["PuzzleId"]: Puzzle.parse(row["FEN"], row["Moves"]) for row in rows}
    with Stockfish(nodes=args.nodes) as engine:
        print(f"{engine.name}, {engine.nodes:,} nodes")
        folder = args.results / f"{engine.name}-{engine.nodes}".replace(" ", "-")
        folder.mkdir(parents=True, exist_ok=True)
        lines = resumed(folder / "lines.jsonl", lichess, lambda puzzle: own_line(puzzle, engine))
        ours = {id_: Puzzle.parse(lichess[id_].fen, line) for id_, line in lines.items() if line}
        both = [(steps(ours[id_]) if id_ in ours else [], steps(puzzle)) for id_, puzzle in lichess.items()]
        report_share("a puzzle", [bool(own) for own, _ in both])
        report_share("Lichess's first move", [own[:1] == theirs[:1] for own, theirs in both])
        report_share("Lichess's whole line", [own == theirs for own, theirs in both])
        if sample := dict(list(ours.items())[: args.recheck]):
            held = resumed(folder / "rechecks.jsonl", sample, lambda puzzle: holds(puzzle, engine))
            report_share(f"fail a search {LONGER} times as long", [not ok for ok in held.values()])
    if args.model and ours:
        report_distance(args.model, [(puzzle, lichess[id_]) for id_, puzzle in ours.items()])


if __name__ == "__main__":
    main()
