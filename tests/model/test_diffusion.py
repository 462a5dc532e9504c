from itertools import product

import pytest
import torch
from torch.nn.functional import one_hot

from chessdiff.errors import SettingError
from chessdiff.model import D3PM

VALUES, STEPS = 3, 4


@pytest.fixture(params=["uniform", "absorbing"])
def process(request):
    return D3PM(VALUES, STEPS, request.param).double()


def matrices(process):
    """Austin's transition matrices, written out, with beta = 1 / (T − t + 1)."""
    states = process.states
    noise = torch.full((states, states), 1 / states) if states == VALUES else one_hot(torch.tensor([3] * 4))
    betas = [1 / (STEPS - step + 1) for step in range(1, STEPS + 1)]
    return [(1 - beta) * torch.eye(states).double() + beta * noise.double() for beta in betas]


def paths(process, clean):
    """Every way that one token can go, x_0 to x_T, with its probability."""
    steps = matrices(process)
    for rest in product(range(process.states), repeat=STEPS):
        path = (clean, *rest)
        chance = torch.stack([steps[t][path[t], path[t + 1]] for t in range(STEPS)]).prod().item()
        if chance:
            yield path, chance


def counted(process, belief, noisy, step):
    """The distribution of x_t-1 given x_t, by counting paths from x_0 drawn from a belief."""
    totals = torch.zeros(process.states).double()
    for clean, weight in enumerate(belief):
        for path, chance in paths(process, clean):
            totals[path[step - 1]] += weight * chance * (path[step] == noisy)
    return totals / totals.sum()


def one(value):
    return torch.tensor([[value]])


def test_the_posterior_and_the_reverse_step_are_those_of_brute_force(process):
    logits, compared = torch.tensor([0.3, -1.0, 0.9]).double(), 0
    for noisy, step in product(range(process.states), range(1, STEPS + 1)):
        for belief in [*torch.eye(VALUES).double(), logits.softmax(0)]:
            expected = counted(process, belief, noisy, step)
            if expected.isfinite().all():
                actual = process.posterior(belief[None, None], one(noisy), one(step)[0])[0, 0]
                torch.testing.assert_close(actual, expected)
                compared += 1
        if expected.isfinite().all():
            reverse = process.reverse(logits[None, None], one(noisy), one(step)[0])[0, 0]
            torch.testing.assert_close(reverse, expected)
    assert compared >= 34


@pytest.mark.parametrize("clean", range(VALUES))
def test_the_loss_is_the_variational_bound(process, clean):
    """Its mean equals E[log q(path | x_0) − log p(path)] over whole paths, and is above −log p(x_0)."""
    table = torch.randn(
        STEPS + 1, process.states, VALUES, generator=torch.Generator().manual_seed(0)
    ).double()
    back = {
        (step, noisy): process.reverse(table[step, noisy][None, None], one(noisy), one(step)[0])[0, 0]
        for step, noisy in product(range(1, STEPS + 1), range(process.states))
    }
    bound = loss = likelihood = 0
    for path, chance in paths(process, clean):
        modelled = process.noise[path[-1]].clone()
        for step in range(1, STEPS + 1):
            modelled *= back[step, path[step]][path[step - 1]]
            logits = table[step, path[step]][None, None]
            loss += chance / STEPS * process.bound(logits, one(clean), one(path[step]), one(step)[0])[0]
        bound += chance * (chance / modelled).log()
        likelihood += modelled
    torch.testing.assert_close(loss, bound)
    assert loss > -likelihood.log() > 0


def test_corruption_follows_the_matrices(process):
    generator, so_far = torch.Generator().manual_seed(0), torch.eye(process.states).double()
    for step, matrix in enumerate(matrices(process), 1):
        so_far = so_far @ matrix
        noisy = process.corrupt(torch.ones(1, 20_000).long(), torch.tensor([step]), generator)
        shares = noisy[0].bincount(minlength=process.states).double() / 20_000
        torch.testing.assert_close(shares, so_far[1], atol=0.015, rtol=0)


def test_the_auxiliary_loss_skips_tokens_that_cannot_have_changed(process):
    noisy = torch.tensor([[0, process.states - 1]])
    loss = process.cross_entropy(torch.zeros(1, 2, VALUES), torch.tensor([[0, 1]]), noisy)
    assert loss.exp().item() == pytest.approx(3 if process.transition == "absorbing" else 9)


@pytest.mark.parametrize(("steps", "transition"), [(0, "uniform"), (4, "gaussian")])
def test_bad_settings_are_named(steps, transition):
    with pytest.raises(SettingError, match="must be"):
        D3PM(3, steps, transition)
