"""How fast engine nets run on one core, and how far int8 is from fp32, on the boards of real puzzles.

python benchmarks/nets.py PUZZLES NET...
"""

import argparse
import time
from itertools import islice

import numpy as np

from chessdiff.encoding.lines import Lines, Packed
from chessdiff.encoding.planes import lc0_planes
from chessdiff.encoding.policy import POLICY_SIZE, policy_index
from chessdiff.engines.lc0.nets import find_net
from chessdiff.engines.lc0.runtime import EngineNet
from chessdiff.features.calibration import make_recipe
from chessdiff.formats.reading import read_puzzles

BATCH = 128


def legal_moves(puzzles):
    """A mask over the policy for the board before each move."""
    for puzzle in puzzles:
        board = puzzle.board()
        for played in puzzle.moves:
            flip = 0 if board.turn else 56
            moves = [
                (move.from_square ^ flip, move.to_square ^ flip, move.promotion or 0, board.is_castling(move))
                for move in board.legal_moves
            ]
            yield np.isin(np.arange(POLICY_SIZE), policy_index(*zip(*moves, strict=True)))
            board.push(played)


def measure(name, planes, legal):
    """One row of the table. The two precisions take turns, so that a busy machine slows both alike."""
    file, scales = find_net(name), make_recipe([f"opinion/1:{name}"]).nets[name].int8
    nets = EngineNet(file), EngineNet(file, int8=scales)
    seconds, outputs = np.zeros(2), ([], [])
    for start in range(0, len(planes), BATCH):
        for which, net in enumerate(nets):
            began = time.process_time()
            outputs[which].append(net.run(planes[start : start + BATCH]))
            seconds[which] += time.process_time() - began
    trunk, policy, value = (
        np.array([np.concatenate([getattr(part, field) for part in parts]) for parts in outputs])
        for field in ("trunk", "policy", "value")
    )
    odds = np.exp(np.where(legal, policy, -np.inf).astype(np.float64))
    exact, rounded = odds / odds.sum(axis=2, keepdims=True)
    top = exact.argmax(axis=1)
    return (
        name,
        *(f"{rate:,.0f}" for rate in len(planes) / seconds),
        f"{(rounded.argmax(axis=1) == top).mean():.1%}",
        f"{np.abs(rounded - exact)[np.arange(len(top)), top].mean():.3f}",
        f"{np.abs(value[1] - value[0]).mean():.3f}",
        f"{np.sqrt(np.square(trunk[1] - trunk[0]).sum() / np.square(trunk[0]).sum()):.1%}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("puzzles")
    parser.add_argument("nets", nargs="+")
    parser.add_argument("--count", type=int, default=400, help="how many puzzles to read")
    arguments = parser.parse_args()
    puzzles = list(islice(read_puzzles(arguments.puzzles), arguments.count))
    lines = Lines(Packed.from_puzzles(puzzles))
    planes, legal = lc0_planes(lines, lines.at), np.array(list(legal_moves(puzzles)))
    print(f"{len(planes):,} boards")
    print("Net | fp32 boards/s | int8 boards/s | Same top move | Its probability | Value | Trunk")
    for name in arguments.nets:
        print(" | ".join(measure(name, planes, legal)))


if __name__ == "__main__":
    main()
