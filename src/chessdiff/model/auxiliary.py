"""Heads that are used only in training, to learn from engine nets what they make of every board."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from chessdiff.encoding.pieces import FILES, QUEENSIDE, RANKS
from chessdiff.features.names import OPINION
from chessdiff.features.recipe import auxiliary_inputs
from chessdiff.model.embedders import Batch
from chessdiff.model.layers import Standardise

_HIDDEN = 48


class AuxiliaryHeads(nn.Module):
    """Predicts each net's opinion, its value included, and its probabilities of its eight likeliest moves."""

    def __init__(self, nets: Sequence[str]) -> None:
        super().__init__()
        self.opinions, self.moves = auxiliary_inputs(nets)
        self.scale = Standardise(0.05)
        self.opinion = nn.LazyLinear(len(nets) * len(OPINION))
        self.origin, self.target = nn.LazyLinear(_HIDDEN), nn.LazyLinear(_HIDDEN, bias=False)
        self.square, self.offset = nn.Embedding(64, _HIDDEN), nn.Embedding(15 * 15, _HIDDEN)
        self.promotion = nn.Embedding(6, _HIDDEN)
        self.logit = nn.Parameter(torch.randn(len(nets), 1, _HIDDEN) * 0.1)
        for table in self.square, self.offset, self.promotion:
            nn.init.normal_(table.weight, std=0.3)

    def forward(self, batch: Batch, boards: Tensor, tokens: Tensor | None) -> tuple[Tensor, Tensor]:
        """The opinions' squared error and the moves' KL divergence, over the boards that the nets have seen.

        The moves are read from the `tokens` of a `PieceTrunk`, so without those their loss is 0.
        """
        moves = torch.stack([batch[name] for name in self.moves], dim=1).float()  # [boards, nets, 8, 5]
        known = moves[:, 0, 0, 3] > 0
        count = known.sum().clamp(min=1)
        opinions = self.scale(torch.cat([batch[name] for name in self.opinions], dim=1))
        opinion_loss = ((self.opinion(boards) - opinions).square().mean(1) * known).sum() / count
        if tokens is None:
            return opinion_loss, torch.zeros_like(opinion_loss)
        chances = moves[..., 3] / moves[..., 3].sum(2, keepdim=True).clamp(min=1e-9)
        pieces = batch["pieces/1" if "pieces/1" in batch else "solver_pieces/1"]
        logits = self._logits(moves.long(), pieces, tokens).masked_fill(chances == 0, -1e4)
        divergence = nn.functional.kl_div(logits.log_softmax(2), chances, reduction="sum")
        return opinion_loss, divergence / count / len(self.moves)

    def _logits(self, moves: Tensor, pieces: Tensor, tokens: Tensor) -> Tensor:
        """[boards, nets, 8] From the piece that moves, what stands on its target, and the way there."""
        # Tokens count files towards the enemy king's wing. The first is left out: it is no piece, and its
        # square would give the solution away.
        flip = 7 * pieces[:, :1, QUEENSIDE].long()
        origin, target = (moves[..., end].flatten(1) ^ flip for end in (0, 1))
        line = torch.arange(8, device=pieces.device)
        files, ranks = pieces[:, 1:, FILES], pieces[:, 1:, RANKS]
        squares = (files * line).sum(2) + 8 * (ranks * line).sum(2) + 64 * (1 - files.sum(2))
        at_origin, at_target = ((end[:, :, None] == squares[:, None]).float() for end in (origin, target))
        offset = (target // 8 - origin // 8 + 7) * 15 + target % 8 - origin % 8 + 7
        hidden = self.origin(at_origin @ tokens[:, 1:]) + self.target(at_target @ tokens[:, 1:])
        hidden = hidden + self.square(target) + self.offset(offset) + self.promotion(moves[..., 2].flatten(1))
        logits: Tensor = (hidden.relu().view(*moves.shape[:3], _HIDDEN) * self.logit).sum(3)
        return logits.float()


Lessons = AuxiliaryHeads
"""The released name."""
