"""How often `solve` finds Lichess's own solution, and what its lines do to the ratings.

    python benchmarks/solving.py PUZZLES.parquet RESULTS_FOLDER [--count 500] [--recheck N] [--model lite]

The file has Lichess's columns with the solver to move. Each result is appended to the folder as it
arrives, so a second run reports at once, or goes on where the first stopped.
"""

import argparse
import json
import math
import statistics
from collections.abc import Callable, Collection
from pathlib import Path

import pyarrow.parquet

from chessdiff.compose.solving.ranking import Ranking, is_unique, rank_ideas
from chessdiff.compose.solving.solver import NoPuzzleError, solve_fully
from chessdiff.engines.stockfish import DEFAULT_NODES, Choice, Stockfish, winning_chance
from chessdiff.puzzle import Puzzle

LONGER = 20
SLIP = 0.15


def resumed(path: Path, tasks: dict, work: Callable) -> dict:
    """`work` of each task by id, computing only what the file lacks."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    lines = [line for line in lines if line.endswith("\n")]
    done = dict(map(json.loads, lines))
    with path.open("a", buffering=1) as file:
        file.truncate(len("".join(lines)))
        for id_, task in tasks.items():
            if id_ not in done:
                done[id_] = work(task)
                print(json.dumps([id_, done[id_]]), file=file)
    return {id_: done[id_] for id_ in tasks}


def own_line(puzzle: Puzzle, engine: Stockfish) -> dict | None:
    try:
        solution = solve_fully(puzzle.fen, engine)
    except NoPuzzleError:
        return None
    return {"moves": solution.puzzle.uci, "warnings": solution.warnings}


def steps(puzzle: Puzzle) -> list[str]:
    """The moves, with any final mate written alike."""
    moves = puzzle.uci.split()
    return [*moves[:-1], "#"] if puzzle.san.endswith("#") else moves


def first_fault(
    puzzle: Puzzle, warnings: Collection[str], engine: Stockfish, first: Ranking | None = None
) -> str | None:
    """What a longer search has against the solver's moves, if anything. `first` is its ranking at the start.

    The first move must be the one answer, as `solve` asks. A later one must not trail the best by `SLIP`.
    """
    board = puzzle.board()
    for ply, step in enumerate(steps(puzzle)):
        move = puzzle.moves[ply]
        if ply % 2 == 0 and step != "#" and board.legal_moves.count() > 1:
            ranking = (first or rank_ideas(board, engine, LONGER)) if ply == 0 else None
            best = ranking.best if ranking else engine.search(board, effort=LONGER)[0]
            own = best if best.move == move else engine.score_move(board, move, effort=LONGER)
            if winning_chance(best.score) - winning_chance(own.score) >= SLIP:
                return f"{board.san(best.move)} is better than {board.san(move)}"
            if ranking and not stands_out(puzzle, own, ranking, warnings):
                return f"{board.san(move)} is not clearly the best"
        board.push(move)
    return None


def stands_out(puzzle: Puzzle, own: Choice, ranking: Ranking, warnings: Collection[str]) -> bool:
    if own.score.is_mate() and "several_mates" in warnings:
        return own.score >= ranking.best.score
    is_same_idea = ranking.has_twin and ranking.best.move.to_square == own.move.to_square
    if is_same_idea and "solution_not_unique" not in warnings:
        return False
    return (is_same_idea or ranking.best.move == own.move) and is_unique(puzzle.board(), ranking)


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
        lines = resumed(folder / "solutions.jsonl", lichess, lambda puzzle: own_line(puzzle, engine))
        ours = {id_: Puzzle.parse(lichess[id_].fen, line["moves"]) for id_, line in lines.items() if line}
        both = [(steps(ours[id_]) if id_ in ours else [], steps(puzzle)) for id_, puzzle in lichess.items()]
        report_share("a puzzle", [bool(own) for own, _ in both])
        report_share("Lichess's first move", [own[:1] == theirs[:1] for own, theirs in both])
        report_share("Lichess's whole line", [own == theirs for own, theirs in both])
        report_share(
            "Lichess's whole line, and on", [own[: len(theirs)] == theirs != own for own, theirs in both]
        )
        report_share(
            "the start of Lichess's line", [[] != own == theirs[: len(own)] != theirs for own, theirs in both]
        )
        if sample := {id_: (ours[id_], lines[id_]["warnings"]) for id_ in list(ours)[: args.recheck]}:
            faults = resumed(folder / "faults.jsonl", sample, lambda line: first_fault(*line, engine))
            report_share(f"fail a search {LONGER} times as long", [bool(fault) for fault in faults.values()])
    if args.model and ours:
        report_distance(args.model, [(puzzle, lichess[id_]) for id_, puzzle in ours.items()])


if __name__ == "__main__":
    main()
