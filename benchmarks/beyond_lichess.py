"""Score a model on whole lines, on their key moves alone, and on mates without their idle defenders.

    python benchmarks/beyond_lichess.py test.parquet --model best

Every rating comes from `chessdiff rate`. Thinning is done here with python-chess, apart from the trainer's.
"""

import argparse
import csv
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import chess
import numpy as np

from chessdiff import Puzzle, PuzzleError
from chessdiff.data.labels import SETTLED_PLAYS, read_labelled
from chessdiff.encoding.material import takes_free_piece
from chessdiff.formats.reading import check_entry


def settled_puzzles(path: str, limit: int | None) -> tuple[list[Puzzle], np.ndarray]:
    """A file's settled puzzles, and their ratings."""
    records = read_labelled(path, min_plays=SETTLED_PLAYS, limit=limit)
    cases = [(puzzle, one.rating) for one in records if (puzzle := check_entry(one.entry).puzzle)]
    return [puzzle for puzzle, _ in cases], np.array([rating for _, rating in cases])


def rated_rows(puzzles: list[Puzzle], model: str) -> list[dict[str, str]]:
    """What `chessdiff rate` writes for their positions and moves."""
    with TemporaryDirectory() as folder:
        given, rated = Path(folder, "given.csv"), Path(folder, "rated.csv")
        given.write_text("FEN,Moves\n" + "".join(f"{puzzle.fen},{puzzle.uci}\n" for puzzle in puzzles))
        command = [sys.executable, "-m", "chessdiff", "rate", given, "--model", model, "-o", rated]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        return list(csv.DictReader(rated.read_text(encoding="utf-8-sig").splitlines()))


def rate(puzzles: list[Puzzle], model: str) -> np.ndarray:
    """[3, puzzles] The ratings, and the two ends of their ranges."""
    rows = rated_rows(puzzles, model)
    return np.array([[float(row[name]) for row in rows] for name in ("rating", "low", "high")])


def without_idle_defenders(mate: Puzzle) -> Puzzle:
    """Each defending piece goes, pawns aside, if the line is still legal and still mates."""
    for square, piece in mate.board().piece_map().items():
        if piece.color != mate.board().turn and piece.piece_type not in (chess.PAWN, chess.KING):
            board = mate.board()
            board.remove_piece_at(square)
            board.castling_rights = board.clean_castling_rights()
            touched = any(square in (move.from_square, move.to_square) for move in mate.moves)
            with suppress(PuzzleError):
                if not touched and (thinner := Puzzle(board, mate.moves)).ending == "mate":
                    mate = thinner
    return mate


def report(name: str, rated: np.ndarray, actual: np.ndarray) -> None:
    rating, low, high = rated
    mse, covered = np.mean((rating - actual) ** 2), np.mean((low <= actual) & (actual <= high))
    print(f"{name}: {len(actual):,} puzzles, MSE {mse:,.0f}, {covered:.1%} in the 80% range")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("puzzles")
    parser.add_argument("--model", default="lite")
    parser.add_argument("--limit", type=int, help="use only the first so many settled puzzles")
    options = parser.parse_args()
    puzzles, actual = settled_puzzles(options.puzzles, options.limit)

    whole = rate(puzzles, options.model)
    report("Whole lines", whole, actual)
    longer = [n for n, puzzle in enumerate(puzzles) if len(puzzle.moves) > 1]
    longer = [n for n in longer if not takes_free_piece(puzzles[n].board(), puzzles[n].moves[0])]
    key_moves = [Puzzle(puzzles[n].board(), puzzles[n].moves[:1]) for n in longer]
    report("Key moves that are no plain captures", rate(key_moves, options.model), actual[longer])

    mates = [n for n, puzzle in enumerate(puzzles) if puzzle.ending == "mate" and len(puzzle.moves) in (3, 5)]
    thinned = {n: thin for n in mates if (thin := without_idle_defenders(puzzles[n])) != puzzles[n]}
    rise = rate(list(thinned.values()), options.model)[0] - whole[0, list(thinned)]
    print(
        f"Mates in two or three without idle defenders: {len(rise):,} puzzles, "
        f"{np.mean(rise > 100):.1%} over 100 points harder, {rise.mean():+.0f} on average"
    )


if __name__ == "__main__":
    main()
