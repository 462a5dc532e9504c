"""Make generated.csv: puzzles that Stockfish finds in a very weak player's games against itself.

    python examples/make_generated.py examples/generated.csv [--count 300] [--model lite]

Puzzles already in the file are kept, and games are played only if it has fewer than --count. Every puzzle
then gets the model's rating. These are model-labelled: no person has tried the puzzles. They are for trying
training offline, and say nothing of a model's accuracy.
"""

import argparse
import csv
import random
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import chess

from chessdiff import Puzzle, Rater, atomic_path
from chessdiff.cautions import cautions_for
from chessdiff.compose import NoPuzzleError, gives_mate, solve_fully
from chessdiff.engines import Stockfish

NODES = 3_000
MOST_TRIES = 150
VALUES = {
    None: 0,
    chess.PAWN: 1,
    chess.KNIGHT: 3,
    chess.BISHOP: 3,
    chess.ROOK: 5,
    chess.QUEEN: 9,
    chess.KING: 0,
}
OFF_CENTRE = [abs(square % 8 - 3.5) + abs(square // 8 - 3.5) for square in chess.SQUARES]


def gain(board: chess.Board, capture: chess.Move) -> int:
    """The material that a capture wins, allowing for one recapture."""
    won = VALUES[board.piece_type_at(capture.to_square)]
    defended = board.is_attacked_by(not board.turn, capture.to_square)
    return won - defended * VALUES[board.piece_type_at(capture.from_square)]


def best_gain(board: chess.Board) -> int:
    return max([0, *(gain(board, capture) for capture in board.generate_legal_captures())])


def weak_move(board: chess.Board, rng: random.Random) -> chess.Move:
    """A random move that leaves nothing hanging, if there is one. It likes captures and the centre."""
    king = board.king(board.turn)

    def appeal(move: chess.Move) -> float:
        if board.piece_type_at(move.to_square):
            return gain(board, move) + 2 * rng.random()
        if move.from_square == king:
            return board.is_castling(move) + 0.9 * rng.random()
        return (OFF_CENTRE[move.from_square] - OFF_CENTRE[move.to_square]) / 10 + rng.random()

    moves = sorted(board.generate_legal_moves(), key=appeal, reverse=True)
    for move in moves:
        won = VALUES[board.piece_type_at(move.to_square)]
        board.push(move)
        safe = best_gain(board) <= won
        board.pop()
        if safe:
            return move
    return moves[0]


def checks(board: chess.Board) -> list[chess.Move]:
    """The checks of the four kinds of piece, found by standing each on the king's square."""
    probe, king, moves = board.copy(stack=False), board.king(not board.turn), []
    for kind in chess.KNIGHT, chess.BISHOP, chess.ROOK, chess.QUEEN:
        if pieces := board.pieces_mask(kind, board.turn):
            probe.set_piece_at(king, chess.Piece(kind, board.turn))
            moves += board.generate_legal_moves(pieces, probe.attacks_mask(king))
    return moves


def wins(board: chess.Board, check: chess.Move) -> bool:
    """Whether a check seems to win a piece or to mate, whatever the reply. It spares most engine searches."""
    won = VALUES[board.piece_type_at(check.to_square)]
    board.push(check)
    hopeless = all(loses(board, reply, won) for reply in list(board.generate_legal_moves()))
    board.pop()
    return hopeless


def loses(board: chess.Board, reply: chess.Move, lost: int) -> bool:
    lost -= VALUES[board.piece_type_at(reply.to_square)]
    board.push(reply)
    hopeless = lost + best_gain(board) >= 3 or any(gives_mate(board, check) for check in checks(board))
    board.pop()
    return hopeless


def lead(board: chess.Board) -> int:
    """The material lead of the side to move."""
    return sum(
        VALUES[kind] * (len(board.pieces(kind, board.turn)) - len(board.pieces(kind, not board.turn)))
        for kind in chess.PIECE_TYPES
    )


def candidates(rng: random.Random) -> Iterator[chess.Board]:
    """Play one game, and yield the positions that may hold a puzzle, each with a different first move."""
    board, seen = chess.Board(), set()
    for _ in range(MOST_TRIES):
        board.push(weak_move(board, rng))
        ahead = lead(board)
        if abs(ahead) > 6 or not any(board.legal_moves) or board.occupied == board.kings | board.pawns:
            return
        if ahead > 0 or best_gain(board) > 0:
            continue
        if winners := {check for check in checks(board) if wins(board, check)}:
            if seen.isdisjoint(winners):
                yield board.copy(stack=False)
            seen |= winners
            board.pop()  # the blunder is taken back, so that the game can have more


def generate(seed: int) -> Iterator[Puzzle]:
    """An endless stream of puzzles."""
    rng = random.Random(seed)
    with Stockfish(nodes=NODES) as engine:
        while True:
            for board in candidates(rng):
                with suppress(NoPuzzleError):
                    solution = solve_fully(board, engine)
                    if not (solution.warnings or cautions_for(solution.puzzle)):
                        yield solution.puzzle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--model", default="lite", help="the model whose ratings are the labels")
    args = parser.parse_args()

    old = csv.DictReader(args.file.read_text().splitlines()) if args.file.exists() else []
    puzzles = [Puzzle.parse(row["FEN"], row["Moves"]) for row in old]
    positions = {puzzle.board().epd() for puzzle in puzzles}
    fresh = generate(args.seed)
    while len(puzzles) < args.count:
        puzzle = next(fresh)
        if puzzle.board().epd() not in positions:
            positions.add(puzzle.board().epd())
            puzzles.append(puzzle)

    ratings = Rater.load(args.model).rate(puzzles)
    with atomic_path(args.file) as scratch, scratch.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["Id", "FEN", "Moves", "Rating", "LabelledBy"])
        for number, (puzzle, rating) in enumerate(zip(puzzles, ratings, strict=True), 1):
            writer.writerow([f"g{number:03}", puzzle.fen, puzzle.uci, round(rating.rating), rating.model])


if __name__ == "__main__":
    main()
