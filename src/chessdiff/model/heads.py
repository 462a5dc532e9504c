"""Heads that learn from engine nets: which moves tempt a solver and, in training only, the nets' opinions."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from chessdiff.encoding.pieces import CHOICE_COLUMNS, FILES, KINDS, QUEENSIDE, RANKS, STEPS, TOKENS
from chessdiff.features.inputs import auxiliary_inputs
from chessdiff.features.names import OPINION, TOP_MOVE_COLUMNS
from chessdiff.model.embedders import Batch
from chessdiff.model.layers import Standardise, placed

_KIND = CHOICE_COLUMNS.index("kind")


class ChoiceHead(nn.Module):
    """Scores each move from its piece's token, its victim's and its kind, and sums up the wrong ones."""

    def __init__(self, channels: int, hidden: int, width: int) -> None:
        super().__init__()
        self.hidden = hidden
        self.ends = nn.Linear(channels, 2 * hidden)
        self.square, self.step = nn.Embedding(64, hidden), nn.Embedding(STEPS, hidden)
        self.kind = nn.Embedding(2 * KINDS, hidden)
        for table in self.square, self.step, self.kind:
            nn.init.normal_(table.weight, std=0.3)
        self.logit = nn.Linear(hidden, 1)
        self.project = nn.Linear(hidden + 2, width)

    def forward(self, tokens: Tensor, choices: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors [boards, width], and the moves' log-probabilities [boards, 40]. Others get zeros."""
        # Only the solver's boards have choices. The first is always read: ONNX cannot reshape an empty batch.
        has_choices = (choices[:, 0, _KIND] > 0).float()
        own = torch.cat([has_choices.new_ones(1), has_choices[1:]]).nonzero()[:, 0]
        vectors, logs = self.read_solvers(tokens.index_select(0, own), choices.index_select(0, own))
        return placed(vectors, own, choices) * has_choices[:, None], placed(logs, own, choices)

    def read_solvers(self, tokens: Tensor, choices: Tensor) -> tuple[Tensor, Tensor]:
        """The same, where every board is the solver's."""
        _, _, _, right, mover, victim, square, step, kind = choices.long().unbind(2)

        # An empty target is token 0, the solution's own target, which would tell of nothing here.
        is_piece = torch.arange(TOKENS, device=tokens.device) > 0
        ends = (self.ends(tokens) * is_piece[:, None]).reshape(-1, self.hidden)
        first = 2 * TOKENS * torch.arange(tokens.shape[0], device=tokens.device)[:, None]
        hidden = nn.functional.embedding(first + 2 * mover, ends)
        hidden = hidden + nn.functional.embedding(first + 2 * victim + 1, ends)
        hidden = (hidden + self.square(square) + self.step(step) + self.kind(2 * kind + right)).relu()
        logs = self.logit(hidden)[:, :, 0].float().masked_fill(kind == 0, -1e4).log_softmax(1)

        chances = logs.exp().detach()  # so that only the net's probabilities teach them
        found = (chances * right).sum(1, keepdim=True)
        tempting = ((chances * (1 - right))[:, None] @ hidden)[:, 0]
        return self.project(torch.cat([tempting, found, (found + 1e-3).log() / 2], dim=1)), logs


def choice_loss(logs: Tensor, choices: Tensor, top_moves: Tensor) -> Tensor:
    """The KL divergence from a net's likeliest moves and the rest as one, on the boards that it has seen."""
    chance = TOP_MOVE_COLUMNS.index("chance")
    known = (choices[:, 0, _KIND] > 0) & (top_moves[:, 0, chance] > 0)
    logs, choices, top_moves = logs[known], choices[known], top_moves[known].float()
    place = torch.tensor([512.0, 8, 1], device=logs.device)  # of the origin, the target and the promotion
    same = (top_moves[:, :, :3] * place).sum(2)[:, :, None] == (choices[:, :, :3] * place).sum(2)[:, None]
    same &= choices[:, None, :, _KIND] > 0
    given, predicted = top_moves[:, :, chance] * same.any(2), (same * logs.exp()[:, None]).sum(2)
    given, predicted = (
        torch.cat([p, (1 - p.sum(1, keepdim=True)).clamp(min=0)], 1) for p in (given, predicted)
    )
    return nn.functional.kl_div((predicted + 1e-5).log(), given, reduction="sum") / known.sum().clamp(min=1)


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
