"""D3PM: diffusion over discrete tokens, after Austin and others (2021)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from chessdiff.errors import SettingError

_TINY = 1e-20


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
