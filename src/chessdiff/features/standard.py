"""The package's own inputs. A released name never changes its meaning."""

from dataclasses import replace

import chess
import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding import choices, facts, pieces, planes, position_code, routes
from chessdiff.features import motifs, names, placement
from chessdiff.features.context import Context
from chessdiff.features.declaration import Input
from chessdiff.puzzle import SUCCESS_COLUMNS


def _key_move(context: Context) -> NDArray[np.bool_]:
    lines = context.lines
    guessed = lines.packed.guessed[lines.line]
    return np.column_stack([guessed > 0, (guessed > 0) & (lines.plies_left <= guessed)])[context.positions]


_PIECES = Input(
    name="pieces/1",
    scope="board",
    dtype=np.int8,
    axes=(pieces.TOKENS,),
    columns=pieces.TOKEN_COLUMNS,
    compute=lambda context: context.tokens.features()[context.positions],
)
_RELATIONS = Input(
    name="relations/1",
    scope="board",
    dtype=np.uint8,
    axes=(pieces.TOKENS, pieces.TOKENS),
    compute=lambda context: context.tokens.relations()[context.positions],
)
_DECLARED = [
    Input(
        name="planes/1",
        scope="board",
        dtype=np.uint8,
        axes=(planes.PLANES, 8, 8),
        compute=lambda context: context.planes,
    ),
    Input(
        name="maia2_planes/1",
        scope="board",
        dtype=np.uint8,
        axes=(planes.MAIA2_PLANES, 8, 8),
        compute=lambda context: planes.maia2_planes(context.lines.boards[context.positions]),
    ),
    Input(
        name="move_facts/1",
        scope="board",
        dtype=np.int8,
        columns=facts.FACT_NAMES,
        compute=lambda context: facts.move_facts(context.lines)[context.positions],
    ),
    Input(
        name="key_move/1",
        scope="board",
        dtype=np.int8,
        columns=("line_is_played_on", "ply_is_guessed"),
        compute=_key_move,
    ),
    _PIECES,
    _RELATIONS,
    replace(
        _PIECES,
        name="solver_pieces/1",
        compute=lambda context: context.solver_tokens.features()[context.positions],
    ),
    replace(
        _RELATIONS,
        name="solver_relations/1",
        compute=lambda context: context.solver_tokens.relations()[context.positions],
    ),
    Input(
        name="choices/1",
        scope="board",
        dtype=np.uint8,
        axes=(choices.CHOICES,),
        columns=choices.CHOICE_COLUMNS,
        compute=lambda context: choices.choices(context.solver_tokens)[context.positions],
    ),
    Input(
        name="routes/1",
        scope="board",
        dtype=np.float16,
        columns=routes.EXPERTS,
        compute=lambda context: routes.routes(context.lines)[context.positions],
    ),
    Input(
        name="trunk_flat/1",
        argument="net",
        scope="board",
        dtype=np.uint8,
        axes=(None, None),
        compute=lambda context, net: context.readout(net).flat(),
    ),
    Input(
        name="trunk_squares/1",
        argument="net",
        scope="board",
        dtype=np.uint8,
        axes=(len(names.SQUARES), None),
        compute=lambda context, net: context.readout(net).squares(),
    ),
    Input(
        name="opinion/1",
        argument="net",
        scope="board",
        dtype=np.float16,
        columns=names.OPINION,
        compute=lambda context, net: context.readout(net).opinion(),
    ),
    Input(
        name="top_moves/1",
        argument="net",
        scope="board",
        dtype=np.float16,
        axes=(names.TOP_MOVES,),
        columns=names.TOP_MOVE_COLUMNS,
        compute=lambda context, net: context.readout(net).top_moves(),
    ),
    Input(
        name="branch_squares/1",
        argument="net",
        scope="board",
        dtype=np.uint8,
        axes=(names.BRANCHES, len(names.BRANCH_SQUARES), None),
        compute=lambda context, net: context.branches(net).squares(),
    ),
    Input(
        name="branch_facts/1",
        argument="net",
        scope="board",
        dtype=np.float16,
        axes=(names.BRANCHES,),
        columns=names.BRANCH_FACTS,
        compute=lambda context, net: context.branches(net).facts(),
    ),
    Input(
        name="success/1",
        argument="net",
        scope="puzzle",
        dtype=np.float32,
        columns=("chance_of_every_move",),
        compute=lambda context, net: context.readout(net).success(),
    ),
    Input(
        name="maia2/1",
        scope="puzzle",
        dtype=np.float32,
        columns=SUCCESS_COLUMNS,
        compute=lambda context: context.lines.packed.success,
    ),
    Input(
        name="column/1",
        argument="column",
        scope="puzzle",
        dtype=np.float32,
        columns=("value",),
        compute=lambda context, column: np.reshape(context.columns[column], (-1, 1)),
    ),
    Input(
        name="stockfish/1",
        scope="puzzle",
        dtype=np.float16,
        axes=(names.SEARCHED_MOVES,),
        columns=names.SEARCH,
        compute=lambda context: context.searches,
    ),
    Input(
        name="position_code/1",
        scope="puzzle",
        dtype=np.uint8,
        axes=(position_code.LENGTH,),
        compute=lambda context: position_code.encode_boards(context.lines.boards[context.solver_starts]),
    ),
    Input(
        name="layout/1",
        scope="puzzle",
        dtype=np.uint8,
        columns=(
            *chess.SQUARE_NAMES,
            *(f"{end}_{ply + 1}" for ply in range(placement.PLIES_SHOWN) for end in ("origin", "target")),
        ),
        compute=lambda context: placement.layout(context.lines),
    ),
    Input(
        name="motifs/1",
        scope="puzzle",
        dtype=np.bool_,
        columns=motifs.MOTIFS,
        compute=lambda context: motifs.motifs(context.lines),
    ),
]
STANDARD = {declaration.name: declaration for declaration in _DECLARED}
