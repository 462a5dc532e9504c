"""How often a model warns `line_doubtful`: on true lines, on their key moves, and on spoilt lines.

    python benchmarks/wrong_lines.py test.parquet --model lite

Every warning comes from `chessdiff rate`. The lines are spoilt here with python-chess, not as in training,
and the tempting moves are Maia-1500's own. A spoilt line that mates is left out.
"""

import argparse
import random
from collections.abc import Iterator

import chess
import numpy as np
from beyond_lichess import rated_rows, settled_puzzles

from chessdiff import Puzzle, Rater, Rating


def spoilt_lines(rated: Rating, rng: random.Random) -> Iterator[tuple[str, list[chess.Move]]]:
    *start, last = rated.puzzle.moves
    board = rated.puzzle.board()
    while len(board.move_stack) <= len(start) and (moves := list(board.legal_moves)):
        board.push(rng.choice(moves))
    if len(board.move_stack) > len(start) and board.move_stack != [*start, last]:
        yield "Random legal moves", board.move_stack

    board = rated.puzzle.board()
    for move in start:
        board.push(move)
    if tempting := rated.temptations[-1]:
        yield "The tempting move in place of the last", [*start, tempting.move]
    forcing = [move for move in board.legal_moves if board.is_capture(move) or board.gives_check(move)]
    if others := [move for move in forcing if move != last]:
        yield "Another check or capture in place of the last", [*start, rng.choice(others)]
    of_the_piece = board.generate_legal_moves(chess.BB_SQUARES[last.from_square])
    if near := [move for move in of_the_piece if chess.square_distance(move.to_square, last.to_square) == 1]:
        yield "The last move to a neighbouring square", [*start, rng.choice(near)]
    if start and (tempting := rated.temptations[0]):
        yield "The tempting first move alone", [tempting.move]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("puzzles")
    parser.add_argument("--model", default="lite")
    parser.add_argument("--limit", type=int, help="use only the first so many settled puzzles")
    parser.add_argument("--spoil", type=int, default=2000, help="how many of those to spoil (default: 2000)")
    options = parser.parse_args()
    puzzles, _ = settled_puzzles(options.puzzles, options.limit)
    kinds = {
        "True lines": puzzles,
        "Their key moves": [Puzzle(one.board(), one.moves[:1]) for one in puzzles if len(one.moves) > 1],
    }
    rng = random.Random(0)
    for rated in Rater.load("best").rate(puzzles[: options.spoil]):
        for kind, moves in spoilt_lines(rated, rng):
            if (puzzle := Puzzle(rated.puzzle.board(), moves)).ending != "mate":
                kinds.setdefault(kind, []).append(puzzle)
    print("| Lines | Count | Doubted |\n|---|---|---|")
    for kind, lines in kinds.items():
        doubted = ["line_doubtful" in row["warnings"] for row in rated_rows(lines, options.model)]
        print(f"| {kind} | {len(lines):,} | {np.mean(doubted):.2%} |", flush=True)


if __name__ == "__main__":
    main()
