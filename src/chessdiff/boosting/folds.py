"""The paper's residual feed-forward net, trained once without each fold of the puzzles."""

import logging
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.lr_scheduler import LinearLR, ReduceLROnPlateau

from chessdiff.boosting.settings import NetSettings
from chessdiff.encoding.position_code import NO_SQUARE, PLIES_SHOWN
from chessdiff.errors import SettingError
from chessdiff.rating.boosting import LAYOUT, fold_ratings
from chessdiff.rating.neural import Graph
from chessdiff.training.export import traced

log = logging.getLogger(__name__)

_Labelled = tuple[NDArray[np.uint8], NDArray[np.floating[Any]]]  # layouts, and their ratings

_PLIES = 5
_INPUTS = 64 * 12 + _PLIES * 2 * 64


class ResidualNet(nn.Module):
    """From `layout/1` to rating points: the board and five plies, one-hot, through normalised SELU layers."""

    def __init__(self, width: int, blocks: int, mean: float, spread: float) -> None:
        super().__init__()
        self.mean, self.spread = mean, spread
        # The large eps keeps an input that training hardly saw from being scaled up without bound.
        # A learnt scale would add nothing to the linear layer's, and its gradient is a third of the work.
        normalise = nn.BatchNorm1d(_INPUTS, eps=0.1).requires_grad_(False)
        self.first = nn.Sequential(normalise, nn.Linear(_INPUTS, width), nn.SELU())
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, width), nn.SELU()) for _ in range(blocks)
        )
        self.last = nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, 1))

    def forward(self, layout: Tensor) -> Tensor:
        pieces, squares = layout[:, :64].long(), layout[:, 64 : 64 + 2 * _PLIES].long()
        places = torch.cat(
            [
                12 * torch.arange(64) + (pieces - 1).clamp(min=0),
                64 * torch.arange(12, 12 + 2 * _PLIES) + squares.clamp(max=63),
            ],
            dim=1,
        )
        present = torch.cat([pieces > 0, squares < NO_SQUARE], dim=1).float()
        hot = torch.zeros(layout.shape[0], _INPUTS).scatter_(1, places, present)
        hidden = self.first(hot)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        points: Tensor = self.mean + self.spread * self.last(hidden)[:, 0].float()
        return points


def fit_folds(
    layouts: NDArray[np.uint8],
    ratings: NDArray[np.float32],
    settings: NetSettings,
    seed: int,
    bf16: bool = False,
    validation: _Labelled | None = None,
) -> tuple[list[bytes], NDArray[np.float32]]:
    """Train the nets. Returns them as ONNX, and each puzzle's rating by the one net that never saw it.

    Puzzles that share a board share a fold. A plateau is looked for on `validation`, or without it on the
    fold that was left out. Raises `SettingError`.
    """
    boards = np.unique(np.ascontiguousarray(layouts[:, :64]).view("V64")[:, 0], return_inverse=True)[1]
    if boards.max() + 1 < 2 * settings.folds:
        raise SettingError(f"{boards.max() + 1} training positions are too few for {settings.folds} folds")
    fold_of = np.random.default_rng(seed).permutation(boards.max() + 1)[boards] % settings.folds
    graphs, out_of_fold = [], np.empty_like(ratings)
    for fold in range(settings.folds):
        torch.manual_seed(seed * settings.folds + fold)
        held = fold_of == fold
        watched = validation or (layouts[held], ratings[held])
        graphs.append(_to_onnx(_fit((layouts[~held], ratings[~held]), watched, settings, bf16)))
        out_of_fold[held] = fold_ratings([Graph(graphs[-1], torch.get_num_threads())], layouts[held])
        mse = np.mean((out_of_fold[held] - ratings[held]) ** 2)
        if not np.isfinite(mse):
            raise SettingError("training diverged: lower boosting.net.lr")
        log.info("Fold %d of %d: MSE %.0f", fold + 1, settings.folds, mse)
    return graphs, out_of_fold


def _fit(train: _Labelled, validation: _Labelled, settings: NetSettings, bf16: bool) -> ResidualNet:
    inputs, targets = map(torch.from_numpy, train)
    net = ResidualNet(settings.width, settings.blocks, float(train[1].mean()), float(train[1].std()) or 1.0)
    batches, plateau = -(-len(inputs) // settings.batch_size), settings.plateau
    optimizer = torch.optim.AdamW(
        net.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
    )
    falling = LinearLR(optimizer, 1.0, 0.0, batches * settings.epochs)
    halving = plateau and ReduceLROnPlateau(optimizer, factor=0.5, patience=plateau.patience - 1, threshold=0)
    order = (
        batch for _ in range(settings.epochs) for batch in torch.randperm(len(inputs)).tensor_split(batches)
    )
    for step, batch in enumerate(order, 1):
        with torch.autocast("cpu", enabled=bf16):
            loss = ((net(inputs[batch]) - targets[batch]) / net.spread).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if not (plateau and halving):
            falling.step()
        elif step % plateau.every == 0:
            halving.step(_mse(net, validation))
            if optimizer.param_groups[0]["lr"] < min(plateau.min_lr / 2, settings.lr):
                break  # it stalled at a rate that was already below min_lr
    return net.eval()


@torch.no_grad()
def _mse(net: ResidualNet, puzzles: _Labelled) -> float:
    layouts, ratings = map(torch.from_numpy, puzzles)
    predicted = torch.cat([net.eval()(chunk) for chunk in layouts.split(4096)])
    net.train()
    return float((predicted - ratings).square().mean())


def _to_onnx(net: ResidualNet) -> bytes:
    example = {LAYOUT: torch.zeros(2, 64 + 2 * PLIES_SHOWN, dtype=torch.uint8)}
    return traced(net, example, ["rating"], {LAYOUT: {0: "puzzles"}, "rating": {0: "puzzles"}})
