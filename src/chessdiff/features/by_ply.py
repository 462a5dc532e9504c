"""Inputs that have a row for each board, rearranged by the ply of the solution."""

import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.facts import FACT_NAMES
from chessdiff.encoding.packed import starts_of
from chessdiff.features.inputs import BOARDS, PLIES, Inputs
from chessdiff.features.placement import PLIES_SHOWN
from chessdiff.features.recipe import View

FACTS = "move_facts/1"


def by_ply(inputs: Inputs, name: str, view: View, missing: float = np.nan) -> NDArray[np.float32]:
    """[9, width, puzzles] An input with a row for each board, at the solution's first plies."""
    ply = np.arange(PLIES_SHOWN)[:, None]
    board = ply + view.use_setup_move
    exists = (ply < inputs[PLIES]) & (board < inputs[BOARDS])
    rows = inputs[name][np.where(exists, starts_of(inputs[BOARDS]) + board, 0)].astype(np.float32)
    rows[~exists] = missing
    return rows.transpose(0, 2, 1)


def facts_by_ply(inputs: Inputs, view: View, missing: float = np.nan) -> dict[str, NDArray[np.float32]]:
    """Each of the move facts by its name, as [9, puzzles]."""
    return dict(zip(FACT_NAMES, by_ply(inputs, FACTS, view, missing).transpose(1, 0, 2), strict=True))
