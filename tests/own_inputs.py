"""A user's module: it registers an input of each scope, and has embedders of several kinds."""

import numpy as np
import torch
from torch import nn

from chessdiff.features import Input, register
from chessdiff.model import configurable


def pieces_left(context):
    return [[len(board.piece_map())] for board in context.boards]


def mobility(context):
    return [[board.legal_moves.count()] for board in context.starts]


register(Input(name="pieces_left/1", scope="board", dtype=np.uint8, columns=["count"], compute=pieces_left))
register(Input(name="mobility/1", scope="puzzle", dtype=np.int16, columns=["moves"], compute=mobility))


class Unmarked(nn.Module):
    inputs, cacheable = ("pieces/1",), False

    def __init__(self, width, flaw=None):
        super().__init__()
        self.width, self.flaw, self.project = width, flaw, nn.LazyLinear(width)
        self.layer = nn.TransformerEncoderLayer(64, 2, 16, batch_first=True) if flaw == "encoder" else None

    def forward(self, batch):
        tokens = batch["pieces/1"].float()
        if self.flaw == "encoder":
            tokens = self.layer(tokens)
        if self.flaw == "number":
            tokens = tokens * int(tokens.shape[0])
        return self.project(
            tokens.reshape(len(tokens), -1) if self.flaw == "len" else torch.flatten(tokens, 1)
        )


@configurable
class Marked(Unmarked):
    def __init__(self, width):
        super().__init__(width)
