"""Fix the scales with which a net is run and its activations become bytes.

They come from seeded random games and not from the training data, so all models trained on a net can share
its cache and its pass.
"""

import random
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.lines import Lines, Packed
from chessdiff.encoding.planes import lc0_planes
from chessdiff.engines.lc0.int8 import calibrate
from chessdiff.engines.lc0.nets import find_net
from chessdiff.engines.lc0.runtime import EngineNet
from chessdiff.engines.stockfish.shallow import ShallowSearcher
from chessdiff.features.inputs import STOCKFISH, Recipe, View, check_names, nets_of
from chessdiff.features.names import NetSpec

_GAMES, _PLIES, _LINE = 12, 140, 3
_MARGIN = 0.15  # real boards reach a little further than these


def make_recipe(
    inputs: Iterable[str],
    *,
    view: View | None = None,
    int8: bool = True,
    nets: str | Path | None = None,
    known: Mapping[str, NetSpec] | None = None,
) -> Recipe:
    """The recipe for some inputs, with each net that they name found and calibrated unless it is `known`."""
    names = tuple(dict.fromkeys(inputs))
    check_names(names)
    engine = ShallowSearcher().name if STOCKFISH in names else None
    specs = {net: (known or {}).get(net) or _calibrate(net, int8, nets) for net in nets_of(names)}
    return Recipe(inputs=names, view=view or View(), nets=specs, engine=engine)


def _calibrate(net: str, int8: bool, folder: str | Path | None) -> NetSpec:
    source, _, output = net.partition("#")
    file = find_net(source, folder=folder)
    scales = calibrate(file, _planes()) if int8 and not output else None
    trunk = EngineNet(file, output=output or None, int8=scales).run(_planes()).trunk
    return NetSpec(
        source=str(Path(source).resolve()) if Path(source).is_file() else source,
        sha256=file.sha256,
        output=output or None,
        int8=scales,
        square_range=_extremes(trunk.reshape(-1, trunk.shape[-1])),
        mean_range=_extremes(trunk.mean(axis=1)),
    )


def _extremes(values: NDArray[np.float32]) -> list[list[float]]:
    """Each column's lowest and highest value, widened, and rounded so that machines agree."""
    low, high = values.min(axis=0), values.max(axis=0)
    margin = _MARGIN * (high - low) + 0.01 * (np.abs(values).max() or 1)
    low = np.where(low >= 0, np.maximum(low - margin, 0), low - margin)
    return [[float(f"{value:.3g}") for value in ends] for ends in (low, high + margin)]


@cache
def _planes() -> NDArray[np.uint8]:
    """Short lines from all phases of games whose players like to capture."""
    rng = random.Random(0)
    played = []
    for _ in range(_GAMES):
        game = chess.Board()
        while game.ply() < _PLIES and (moves := sorted(game.legal_moves, key=chess.Move.uci)):
            game.push(rng.choices(moves, [4 if game.is_capture(move) else 1 for move in moves])[0])
        while game.ply() > 12:
            line = [game.pop() for _ in range(11)][::-1][:_LINE]
            root = game.copy(stack=False)
            root.halfmove_clock = 0
            played.append((root.fen(en_passant="fen"), line))
    lines = Lines(Packed.from_lines(played))
    return lc0_planes(lines, np.arange(len(lines)))
