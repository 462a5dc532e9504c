"""The embedding paper's way of rating, to time against: three trunks, ten boards a puzzle, fp32 PyTorch.

The layers after the trunks are untrained, which changes their answers and not their speed.
"""

from itertools import islice

import torch
from torch import nn

from chessdiff.engines.lc0.nets import find_net
from chessdiff.features.inputs import BOARDS, Featurizer, Recipe, View
from chessdiff.model.lc0 import Lc0Net
from chessdiff.rating.result import Rating

NETS = ("maia-1100", "maia-1500", "maia-1700")
PADDED_BOARDS, WIDTH, HIDDEN = 10, 1024, 2048
# Puzzles, and boards in one pass of a trunk. These sizes and the memory layout are the fastest that we found.
BATCH, TRUNK_BATCH = 64, 160


class Baseline(nn.Module):
    """Has the two methods of `Rater` that a stream of records needs."""

    def __init__(self):
        super().__init__()
        torch.set_num_threads(1)
        view = View(final_position=True, max_boards=PADDED_BOARDS)
        self.featurizer = Featurizer(Recipe(inputs=("planes/1",), view=view))
        self.trunks = nn.ModuleList(Lc0Net.from_file(find_net(name)) for name in NETS)
        self.projections = nn.ModuleList(nn.Linear(64 * net.channels, WIDTH) for net in self.trunks)
        self.rnn = nn.RNN(WIDTH, HIDDEN, batch_first=True)
        self.head = nn.Sequential(
            nn.Linear(HIDDEN, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1)
        )
        self.to(memory_format=torch.channels_last)

    def refusal(self, puzzle):
        return None

    @torch.inference_mode()
    def rate(self, puzzles):
        results, remaining = [], iter(puzzles)
        while batch := list(islice(remaining, BATCH)):
            [inputs] = self.featurizer(batch)
            planes = torch.from_numpy(inputs["planes/1"]).split(inputs[BOARDS].tolist())
            padded = torch.zeros(len(batch), PADDED_BOARDS, *planes[0].shape[1:], dtype=torch.uint8)
            for row, own in zip(padded, planes, strict=True):
                row[: len(own)] = own
            ratings = (1500 + 500 * self(padded)).tolist()
            results += [Rating(r, r, r, puzzle, "baseline") for r, puzzle in zip(ratings, batch, strict=True)]
        return results

    def forward(self, padded):
        trunks = self.run_trunks(padded.flatten(0, 1))
        boards = sum(project(trunk) for project, trunk in zip(self.projections, trunks, strict=True))
        _, state = self.rnn(boards.unflatten(0, padded.shape[:2]) / len(NETS))
        return self.head(state[0])[:, 0]

    def run_trunks(self, planes):
        parts = planes.to(torch.float32, memory_format=torch.channels_last).split(TRUNK_BATCH)
        return [torch.cat([net.trunk(part).flatten(1) for part in parts]) for net in self.trunks]
