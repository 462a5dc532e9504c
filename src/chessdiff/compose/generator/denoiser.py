"""The transformer that guesses a position from its noisy code, and the generator made of it and a D3PM."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, one_hot, silu

from chessdiff.compose.generator.diffusion import D3PM
from chessdiff.encoding.position_code import LENGTH, VALUES
from chessdiff.errors import SettingError

_OFFSETS = 15 * 15
_WAVES = 8


class Denoiser(nn.Module):
    """A diffusion transformer. It knows no rule of chess.

    With `token_counts`, each layer is told how many tokens of each kind there are. With `square_biases`,
    attention learns a bias for each way that two squares can lie to each other.
    """

    offsets: Tensor

    def __init__(
        self,
        *,
        channels: int,
        layers: int,
        heads: int,
        hidden: int,
        token_counts: bool = True,
        square_biases: bool = True,
    ) -> None:
        super().__init__()
        if channels % heads:
            raise SettingError(f"channels must be a multiple of heads, not {channels} for {heads}")
        self.value = nn.Embedding(VALUES + 1, channels)
        self.place = nn.Parameter(torch.randn(LENGTH, channels) * 0.5)
        self.token_counts = token_counts
        self.context = nn.Sequential(
            nn.Linear((VALUES + 1) * token_counts + 2 * _WAVES, channels),
            nn.SiLU(),
            nn.Linear(channels, channels),
            nn.SiLU(),
        )
        self.blocks = nn.ModuleList(_Block(channels, heads, hidden, square_biases) for _ in range(layers))
        self.adapt = _zeroed(nn.Linear(channels, 2 * channels))
        self.output = _zeroed(nn.Linear(channels, VALUES))
        self.prior = nn.Parameter(torch.zeros(LENGTH, VALUES))
        self.register_buffer("offsets", _offsets(), persistent=False)

    def forward(self, noisy: Tensor, time: Tensor, rating: Tensor) -> Tensor:
        """[batch, 72] tokens to [batch, 72, 13] logits. `time` is 0 to 1, and a `rating` of 0 is none."""
        counts = [one_hot(noisy, VALUES + 1).sum(1).float().log1p()] if self.token_counts else []
        level = _waves(rating / 3200) * (rating > 0)[:, None]
        context = self.context(torch.cat([*counts, _waves(time), level], dim=1))[:, None]
        tokens = self.value(noisy) + self.place
        for block in self.blocks:
            tokens = block(tokens, context, self.offsets)
        logits: Tensor = self.output(_adapted(tokens, *self.adapt(context).chunk(2, dim=2)))
        return logits.float() + 5 * self.prior


class _Block(nn.Module):
    """Attention and a gated feed-forward layer, each shifted, scaled and gated by the context."""

    def __init__(self, channels: int, heads: int, hidden: int, square_biases: bool) -> None:
        super().__init__()
        self.split = (LENGTH, 3, heads, channels // heads)
        self.adapt = _zeroed(nn.Linear(channels, 6 * channels))
        self.project = nn.Linear(channels, 3 * channels, bias=False)
        self.merge = nn.Linear(channels, channels, bias=False)
        self.nearness = nn.Parameter(torch.zeros(heads, _OFFSETS + 1)) if square_biases else None
        self.gate, self.up = (nn.Linear(channels, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, channels, bias=False)

    def forward(self, tokens: Tensor, context: Tensor, offsets: Tensor) -> Tensor:
        shift, scale, gain, feed_shift, feed_scale, feed_gain = self.adapt(context).chunk(6, dim=2)
        projected = self.project(_adapted(tokens, shift, scale)).view(-1, *self.split)
        query, key, value = (part.transpose(1, 2) for part in projected.unbind(2))
        scores = query * self.split[-1] ** -0.5 @ key.transpose(2, 3)
        if self.nearness is not None:
            # Scaled up, because these few weights must grow to several units at the others' learning rate.
            scores.add_(10 * self.nearness[:, offsets])
        weights = scores.softmax(3)
        tokens = torch.addcmul(tokens, 1 + gain, self.merge((weights @ value).transpose(1, 2).flatten(2)))
        normed = _adapted(tokens, feed_shift, feed_scale)
        return torch.addcmul(tokens, 1 + feed_gain, self.down(silu(self.gate(normed)) * self.up(normed)))


class PositionModel(nn.Module):
    """A `Denoiser` and its `D3PM`. With `rated`, it learns which positions go with a rating."""

    def __init__(self, denoiser: Denoiser, *, steps: int, transition: str, rated: bool) -> None:
        super().__init__()
        self.denoiser, self.process, self.rated = denoiser, D3PM(VALUES, steps, transition), rated

    def guess(self, noisy: Tensor, step: Tensor, rating: Tensor) -> Tensor:
        """[batch, 72, 13] Logits of the clean tokens."""
        logits: Tensor = self.denoiser(noisy, step / self.process.steps, rating * float(self.rated))
        return logits

    def forward(self, noisy: Tensor, step: Tensor, rating: Tensor) -> Tensor:
        """[batch, 72, states] The probabilities of the tokens one step earlier."""
        return self.process.reverse(self.guess(noisy, step, rating), noisy, step)


def _adapted(tokens: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, layer_norm(tokens, (int(tokens.shape[2]),)), 1 + scale)


def _waves(share: Tensor) -> Tensor:
    return (torch.pi * share[:, None] * torch.arange(_WAVES, device=share.device)).cos()


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _offsets() -> Tensor:
    """[72, 72] A number for each step from one square to another, and one for all other pairs."""
    file, rank = torch.arange(64) % 8, torch.arange(64) // 8
    offsets = torch.full((LENGTH, LENGTH), _OFFSETS)
    offsets[:64, :64] = (rank - rank[:, None] + 7) * 15 + file - file[:, None] + 7
    return offsets
