"""A generator's bundle that knows a few positions by heart, and draws them in no time."""

import chess
import numpy as np
import onnx

from chessdiff.bundle import Bundle
from chessdiff.compose.generator.sampling import GRAPH, KIND
from chessdiff.encoding.position_code import VALUES, encode_position

# Each position's chance is its weight, while it agrees with every token that has been revealed.
_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
scripted (int64[N, 72] tokens, int64[N] step, float[N] rating) => (float[N, 72, 14] earlier) {
    second = Constant <value = int64[1] {1}> ()
    shape = Constant <value = int64[3] {-1, 72, 14}> ()
    mask = Constant <value = int64 {13}> ()
    zero = Constant <value = float {0}> ()
    seen = Unsqueeze(tokens, second)
    same = Equal(seen, codes)
    hidden = Equal(seen, mask)
    agrees = Or(same, hidden)
    ones = Cast <to = 1> (agrees)
    fits = ReduceMin <axes = [2], keepdims = 0> (ones)
    asked = Unsqueeze(rating, second)
    is_rated = Greater(asked, zero)
    weights = Where(is_rated, rated, unrated)
    chances = Mul(fits, weights)
    flat = MatMul(chances, table)
    earlier = Reshape(flat, shape)
}
"""


def scripted_generator(folder, fens, rated=None):
    """Write a bundle whose samples are drawn from `fens`, or from `rated` when a rating is asked for."""
    known = [*fens, *(rated or fens)]
    codes = np.array([encode_position(chess.Board(fen)) for fen in known], np.int64)
    is_rated = np.float32(np.arange(len(known)) >= len(fens))
    table = np.eye(VALUES + 1, dtype=np.float32)[codes].reshape(len(known), -1)
    model = onnx.parser.parse_model(_GRAPH)
    for name, array in {"codes": codes, "table": table, "rated": is_rated, "unrated": 1 - is_rated}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    settings = {"transition": "absorbing", "steps": 72, "rated": True}
    files = {GRAPH: model.SerializeToString()}
    return Bundle.write(
        folder, files, kind=KIND, name="scripted", model=settings, training={}, scores={}
    ).folder
