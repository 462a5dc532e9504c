"""A head that says, with no engine net, which of the solver's moves tempt people."""

import torch
from torch import Tensor, nn

from chessdiff.encoding.choices import CHOICE_COLUMNS, KINDS, STEPS
from chessdiff.features.names import TOP_MOVE_COLUMNS
from chessdiff.model.layers import placed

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
        tokens, moves = tokens.index_select(0, own), choices.index_select(0, own).long()
        _, _, _, right, mover, victim, square, step, kind = moves.unbind(2)

        # An empty target is token 0, the solution's own target, which would tell of nothing here.
        ends = (self.ends(tokens) * (torch.arange(tokens.shape[1], device=own.device) > 0)[:, None]).reshape(
            -1, self.hidden
        )
        first = 2 * tokens.shape[1] * torch.arange(tokens.shape[0], device=own.device)[:, None]
        hidden = nn.functional.embedding(first + 2 * mover, ends) + nn.functional.embedding(
            first + 2 * victim + 1, ends
        )
        hidden = (hidden + self.square(square) + self.step(step) + self.kind(2 * kind + right)).relu()
        logs = self.logit(hidden)[:, :, 0].float().masked_fill(kind == 0, -1e4).log_softmax(1)

        chances = logs.exp().detach()  # so that only the net's probabilities teach them
        found = (chances * right).sum(1, keepdim=True)
        tempting = ((chances * (1 - right))[:, None] @ hidden)[:, 0]
        vectors = self.project(torch.cat([tempting, found, (found + 1e-3).log() / 2], dim=1))
        return placed(vectors, own, choices) * has_choices[:, None], placed(logs, own, choices)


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
