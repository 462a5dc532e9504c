"""Inputs as named columns for trees, one row a puzzle.

Stored trees find their columns by name. So a released column never changes its meaning.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, get_args

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.features.by_ply import FACTS, by_ply, facts_by_ply
from chessdiff.features.inputs import PLIES, Inputs
from chessdiff.features.motifs import MOTIFS
from chessdiff.features.placement import NO_SQUARE, PLIES_SHOWN
from chessdiff.features.readout import OPINION
from chessdiff.features.recipe import STOCKFISH, View
from chessdiff.features.search import MOVES, SEARCH

Columns = dict[str, NDArray[Any]]
_Named = Iterator[tuple[str, NDArray[Any]]]

Group = Literal["engine", "hand_made", "net"]
ENGINE, HAND_MADE, NET = GROUPS = get_args(Group)
LAYOUT, THEMES = "layout/1", "motifs/1"

_PLY_NAMES = [f"{'reply' if ply % 2 else 'move'}{ply // 2 + 1}" for ply in range(PLIES_SHOWN)]
_BRIEF_FACTS = ("check", "quiet", "exchange", "in_check", "takes_last_mover", "rival_moves", "lead")
_CATEGORIES = ("square_", "piece_")


def group_inputs(group: str, nets: Sequence[str]) -> list[str]:
    """The inputs that one of the `GROUPS` is made from."""
    engine = [STOCKFISH, *(f"{kind}/1:{net}" for net in nets for kind in ("opinion", "success"))]
    return {ENGINE: engine, HAND_MADE: [LAYOUT, THEMES, FACTS], NET: [LAYOUT]}[group]


def group_columns(group: str, inputs: Inputs, view: View, nets: Sequence[str]) -> Columns:
    """The columns of one of the `GROUPS`. The net's is the layout, which the fold nets have yet to rate."""
    if group == ENGINE:
        return engine_columns(inputs, view, nets)
    return hand_made_columns(inputs, view) if group == HAND_MADE else {LAYOUT: inputs[LAYOUT]}


def is_categorical(column: str) -> bool:
    """Whether a column's numbers name kinds, and so have no order."""
    return column.startswith(_CATEGORIES)


def matrix(columns: Mapping[str, NDArray[Any]], names: Sequence[str]) -> NDArray[np.float32]:
    """[puzzles, names] Some columns, side by side."""
    return np.array([columns[name] for name in names], np.float32).T


def engine_columns(inputs: Inputs, view: View, nets: Sequence[str]) -> Columns:
    """What each net, the nets on average, and Stockfish make of the moves. A net is named by its place."""
    return dict([*_opinions(inputs, view, nets), *_searches(inputs[STOCKFISH].astype(np.float32))])


def hand_made_columns(inputs: Inputs, view: View) -> Columns:
    """What needs no engine: the length, the themes, the board, and facts of the moves."""
    themes = zip((f"theme_{name}" for name in MOTIFS), inputs[THEMES].T, strict=True)
    facts = facts_by_ply(inputs, view)
    return dict([("moves", (inputs[PLIES] + 1) // 2), *themes, *_board(inputs[LAYOUT]), *_facts(facts)])


def _opinions(inputs: Inputs, view: View, nets: Sequence[str]) -> _Named:
    if not nets:
        return
    opinions = np.stack([by_ply(inputs, f"opinion/1:{net}", view) for net in nets])
    successes = np.log([inputs[f"success/1:{net}"][:, 0] + 1e-30 for net in nets])
    names = [f"net{n + 1}" for n in range(len(nets))]
    mean = opinions.mean(axis=0)
    for net, opinion, success in zip(
        [*names, "nets"], [*opinions, mean], [*successes, successes.mean(0)], strict=True
    ):
        chances = np.nan_to_num(opinion[:, OPINION.index("chance")], nan=1)  # no move to miss
        yield from ((f"{net}_chance_{ply}", chance) for ply, chance in zip(_PLY_NAMES, chances, strict=True))
        yield f"{net}_chance_least", chances[::2].min(axis=0)
        yield f"{net}_chance_replies", chances[1::2].prod(axis=0)
        yield f"{net}_log_success", success
        yield f"{net}_value", opinion[0, OPINION.index("value")]
    yield from ((f"{net}_lead", own - successes.mean(0)) for net, own in zip(names, successes, strict=True))
    for name in "log_rank", "entropy", "rival_chance", "value", *OPINION[OPINION.index("chance_of_checks") :]:
        values = mean[:, OPINION.index(name)]
        yield from ((f"nets_{name}_{_PLY_NAMES[ply]}", values[ply]) for ply in (0, 1, 2, 4))
        yield f"nets_{name}_total", np.nansum(values[::2], axis=0)


def _searches(searches: NDArray[np.float32]) -> _Named:
    for name, values in zip(SEARCH, searches.T, strict=True):
        yield from ((f"stockfish_{name}_move{n + 1}", values[n]) for n in range(MOVES))
        yield f"stockfish_{name}_total", np.nansum(values, axis=0)
    shallow, deep = (searches.T[SEARCH.index(name)] for name in ("score_1", "score_6"))
    yield "stockfish_surprise", deep[0] - shallow[0]


def _board(layout: NDArray[np.uint8]) -> _Named:
    yield from ((f"square_{name}", layout[:, square]) for square, name in enumerate(chess.SQUARE_NAMES))
    moves = layout[:, 64:].T.reshape(PLIES_SHOWN, 2, -1).astype(np.float32)
    moves[moves == NO_SQUARE] = np.nan
    for ply, ends in zip(_PLY_NAMES[::2], moves[::2], strict=True):
        for end, square in zip(("origin", "target"), ends, strict=True):
            yield f"{end}_row_{ply}", square // 8
            yield f"{end}_column_{ply}", square % 8


def _facts(fact: Columns) -> _Named:
    """All facts of the first two moves, a few of every ply, and the totals over the solver's moves."""
    kinds = {kind: chess.piece_name(kind) for kind in chess.PIECE_TYPES}
    moved = sum(kind * fact.pop(f"moves_{name}") for kind, name in kinds.items())
    taken = sum(kind * fact.pop(f"takes_{name}", 0) for kind, name in kinds.items())
    for n, ply in enumerate(_PLY_NAMES):
        yield f"piece_{ply}", np.asarray(moved)[n]
        yield f"takes_{ply}", np.asarray(taken)[n]
        yield from ((f"{name}_{ply}", fact[name][n]) for name in (fact if n in (0, 2) else _BRIEF_FACTS))
    yield from ((f"{name}_total", np.nansum(values[::2], axis=0)) for name, values in fact.items())
