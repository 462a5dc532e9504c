"""The generator of positions: D3PM (Austin and others, 2021), and the transformer that undoes its noise."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, one_hot, silu

from chessdiff.encoding.position_code import LENGTH, VALUES
from chessdiff.errors import SettingError

_TINY = 1e-20

_OFFSETS = 15 * 15
_WAVES = 8


class D3PM(nn.Module):
    """A process that turns tokens into noise in `steps` steps, and the arithmetic of undoing it.

    Each step replaces some tokens by draws from `noise`, so that after step t a share t / steps is gone. With
    ``uniform`` transitions that is any value; with ``absorbing`` ones it is the mask, one more state.

    `clean` and `noisy` are [batch, length] tokens, `step` is [batch] from 1 to `steps`, and `logits` are a
    network's guess of the clean tokens, [batch, length, values].
    """

    noise: Tensor

    def __init__(self, values: int, steps: int, transition: str = "absorbing") -> None:
        super().__init__()
        if transition not in ("absorbing", "uniform"):
            raise SettingError(f"transition must be absorbing or uniform, not {transition!r}")
        if not (isinstance(steps, int) and steps > 0):
            raise SettingError(f"steps must be a whole number above 0, not {steps!r}")
        self.values, self.steps, self.transition = values, steps, transition
        absorbing = transition == "absorbing"
        self.states = values + absorbing
        noise = torch.eye(self.states)[-1] if absorbing else torch.full([values], 1 / values)
        self.register_buffer("noise", noise, persistent=False)

    def corrupt(self, clean: Tensor, step: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """A draw from q(x_t | x_0). `generator` is one for the CPU."""
        gone = torch.rand(clean.shape, generator=generator).to(clean.device) < step[:, None] / self.steps
        drawn = torch.multinomial(self.noise.cpu(), clean.numel(), replacement=True, generator=generator)
        return torch.where(gone, drawn.view_as(clean).to(clean.device), clean)

    def posterior(self, belief: Tensor, noisy: Tensor, step: Tensor) -> Tensor:
        """[batch, length, states] q(x_t-1 | x_t, x_0), for a belief about x_0, [batch, length, values]."""
        left = (self.steps - step + 1)[:, None, None].to(belief.dtype)  # this step replaces 1 in `left`
        here = one_hot(noisy, self.states).to(belief.dtype)
        onwards = (1 - 1 / left) * here + (here * self.noise).sum(2, keepdim=True) / left
        if self.states > self.values:
            belief = torch.cat([belief, torch.zeros_like(belief[:, :, :1])], dim=2)
        so_far = left / self.steps * belief + (1 - left / self.steps) * self.noise
        joint = onwards * so_far
        return joint / joint.sum(2, keepdim=True)

    def reverse(self, logits: Tensor, noisy: Tensor, step: Tensor) -> Tensor:
        """[batch, length, states] p(x_t-1 | x_t), the network's step back."""
        return self.posterior(logits.softmax(2) + _TINY, noisy, step)

    def bound(self, logits: Tensor, clean: Tensor, noisy: Tensor, step: Tensor) -> Tensor:
        """[batch] In nats. Its mean over steps and noise is the variational bound on −log p(x_0).

        This is the step's KL divergence times `steps`. At step 1 that is the log-loss of x_0, and the last
        state is pure noise, so no other term is left.
        """
        true = self.posterior(one_hot(clean, self.values).to(logits.dtype), noisy, step)
        guessed = self.reverse(logits, noisy, step)
        return self.steps * (true * ((true + _TINY).log() - (guessed + _TINY).log())).sum((1, 2))

    def cross_entropy(self, logits: Tensor, clean: Tensor, noisy: Tensor) -> Tensor:
        """[batch] The auxiliary loss: the log-loss of the clean tokens, but for those known to be intact."""
        losses = -logits.log_softmax(2).gather(2, clean[:, :, None])[:, :, 0]
        return (losses * (self.noise[noisy] > 0)).sum(1)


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
