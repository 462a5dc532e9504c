import json

import chess
import numpy as np

from chessdiff.encoding.bitboards import unpack
from chessdiff.encoding.lines import Lines, Packed
from chessdiff.encoding.planes import lc0_planes
from tests.support import shared


def test_planes_equal_lc0s_in_every_reference_case():
    cases = json.loads(shared("nets/lc0-reference.json").read_text())["cases"]
    played = [(case["fen"], [chess.Move.from_uci(m) for m in case["moves"]]) for case in cases]
    lines = Lines(Packed.from_lines(played))
    planes = lc0_planes(lines, np.flatnonzero(lines.plies_left == 0))
    assert len(planes) == 48
    for case, ours in zip(cases, planes, strict=True):
        expected = unpack(np.array([int(mask, 16) for mask in case["plane_masks_hex"]], np.uint64))
        expected[109] = case["plane_109_value"]
        np.testing.assert_array_equal(ours.reshape(112, 64), expected, err_msg=case["name"])
