"""Embedders turn each board of a puzzle into a vector.

Layers take their input size from the first batch, so no embedder has to be told its net's width.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from chessdiff.encoding.facts import FACT_NAMES
from chessdiff.engines.lc0.nets import find_net
from chessdiff.errors import SettingError
from chessdiff.features.inputs import FACTS
from chessdiff.features.names import BRANCH_FACTS, SQUARES
from chessdiff.model.config import configurable
from chessdiff.model.layers import Dropout, Standardise, placed
from chessdiff.model.lc0 import Lc0Net

Batch = Mapping[str, Tensor]
"""Inputs by name, as `Featurizer` gives them."""

BYTE_FLOOR = 4.0


class Reading(NamedTuple):
    """What an embedder makes of some boards."""

    vectors: Tensor
    """[boards, width]"""
    tokens: Tensor | None = None
    """[boards, tokens, channels] For auxiliary heads."""
    choices: Tensor | None = None
    """[boards, 40] The log-probabilities of the moves in `choices/1`."""


class Embedder(Protocol):
    """What a torch module needs in order to be an embedder.

    It may also have a method `read`, which gives a batch's whole `Reading`, and `pretrained_layers`, which
    lists from input to output the modules that learn at `pretrained.lr`.
    """

    inputs: Sequence[str]
    """The inputs that it reads from a batch."""
    width: int
    """The length of its vectors, which is the same for all embedders of a model."""
    cacheable: bool
    """Whether training stores its inputs on disk. If not, they are computed anew for each batch."""

    def __call__(self, batch: Batch) -> Tensor:
        """[boards, width]"""


def reading_of(embedder: Embedder, batch: Batch) -> Reading:
    """All that an embedder makes of a batch."""
    return embedder.read(batch) if hasattr(embedder, "read") else Reading(embedder(batch))


def is_solvers(batch: Batch) -> Tensor:
    """[boards] 1 where the solver is to move, and otherwise 0. It reads `move_facts/1`."""
    return batch[FACTS][:, FACT_NAMES.index("solver")].float()


class _Flatten(nn.Sequential):
    """[boards, squares, channels] to [boards, width], through `squeeze` channels a square if that is set."""

    def __init__(self, width: int, squeeze: int | None, dropout: float) -> None:
        narrow = [nn.LazyLinear(squeeze), nn.ReLU(inplace=True)] if squeeze else []
        super().__init__(*narrow, nn.Flatten(), Dropout(dropout), nn.LazyLinear(width))


@configurable
class FlatTrunk(nn.Module):
    """A frozen engine net's last block, flattened and projected, as in the paper.

    `output` names the tensor to read in an ONNX net that is not one of lc0's convolutional ones.
    """

    cacheable = True

    def __init__(
        self,
        net: str,
        width: int,
        *,
        output: str | None = None,
        squeeze: int | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.inputs = [f"trunk_flat/1:{net}#{output}" if output else f"trunk_flat/1:{net}"]
        self.width = width
        self.project = nn.Sequential(Standardise(BYTE_FLOOR), _Flatten(width, squeeze, dropout))

    def forward(self, batch: Batch) -> Tensor:
        vectors: Tensor = self.project(batch[self.inputs[0]])
        return vectors


@configurable
class SquaresTrunk(nn.Module):
    """A frozen engine net read at the squares that matter, with its opinion of the move.

    With `solver_only`, the defender's boards get zeros, which saves a third of the net's time.
    """

    cacheable = True

    def __init__(
        self,
        net: str,
        width: int,
        *,
        squares: Sequence[str] = SQUARES,
        dropout: float = 0.0,
        solver_only: bool = False,
    ) -> None:
        super().__init__()
        if not squares or not set(squares) <= set(SQUARES):
            raise SettingError(f"squares must be some of {', '.join(SQUARES)}, not {list(squares)}")
        self._read = ["solver_" * solver_only + f"{name}:{net}" for name in ("trunk_squares/1", "opinion/1")]
        self.inputs = self._read + [FACTS] * solver_only
        self.width, self.solver_only = width, solver_only
        self.rows = [SQUARES.index(square) for square in squares]
        self.trunk = nn.Sequential(
            nn.Flatten(), Standardise(BYTE_FLOOR), Dropout(dropout), nn.LazyLinear(width)
        )
        self.opinion = nn.Sequential(Standardise(0.05), nn.LazyLinear(width))

    def forward(self, batch: Batch) -> Tensor:
        if not self.solver_only:
            return self._vectors(*(batch[name] for name in self._read))
        solver = is_solvers(batch)
        own = solver.nonzero()[:, 0]
        return placed(self._vectors(*(batch[name].index_select(0, own) for name in self._read)), own, solver)

    def _vectors(self, squares: Tensor, opinion: Tensor) -> Tensor:
        vectors: Tensor = self.trunk(squares[:, self.rows]) + self.opinion(opinion)
        return vectors


@configurable
class TrainedTrunk(nn.Module):
    """An engine net that is trained with the rest. Its weights become part of the bundle."""

    cacheable = False
    inputs: Sequence[str] = ("planes/1",)
    _CHUNK = 512

    def __init__(
        self,
        net: str,
        width: int,
        *,
        nets: str | Path | None = None,
        squeeze: int | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.width = width
        self.net = Lc0Net.from_file(find_net(net, folder=nets))
        self.pretrained_layers = [self.net.stem, *self.net.blocks]
        vars(self)["arguments"]["nets"] = None  # a folder of this machine's
        self.project = nn.Sequential(Standardise(0.1), _Flatten(width, squeeze, dropout))

    def forward(self, batch: Batch) -> Tensor:
        planes = batch["planes/1"].float()
        if self.training and len(planes) > self._CHUNK:
            # Recomputing in the backward pass costs a third more time, and saves tens of gigabytes.
            chunks = planes.split(self._CHUNK)
            trunk = torch.cat([checkpoint(self.net.trunk, chunk, use_reentrant=False) for chunk in chunks])
        else:
            trunk = self.net.trunk(planes)
        vectors: Tensor = self.project(trunk)
        return vectors


@configurable
class MoveFacts(nn.Module):
    """The facts of each move, and any other per-board `columns`, through one hidden layer."""

    cacheable = True
    inputs: Sequence[str] = (FACTS,)

    def __init__(self, width: int, *, columns: Sequence[str] = ()) -> None:
        super().__init__()
        self.width, self.inputs = width, (*self.inputs, *columns)
        self.project = nn.Sequential(
            Standardise(0.2), nn.LazyLinear(width), nn.ReLU(), nn.Linear(width, width)
        )

    def forward(self, batch: Batch) -> Tensor:
        columns = [batch[name].reshape(batch[name].shape[0], -1).float() for name in self.inputs]
        vectors: Tensor = self.project(torch.cat(columns, dim=1))
        return vectors


_CHANCE = BRANCH_FACTS.index("chance")


@configurable
class BranchTrunk(nn.Module):
    """A frozen net's view of the boards after tempting wrong moves, summed plainly and by probability.

    `main_only` leaves out the less likely moves, which are a third of them.
    """

    cacheable = True

    def __init__(
        self, net: str, width: int, *, hidden: int = 128, dropout: float = 0.0, main_only: bool = False
    ) -> None:
        super().__init__()
        self.inputs = [
            "main_" * main_only + f"{name}:{net}" for name in ("branch_squares/1", "branch_facts/1")
        ]
        self.width = width
        self.trunk = nn.Sequential(
            nn.Flatten(), Standardise(BYTE_FLOOR), Dropout(dropout), nn.LazyLinear(hidden)
        )
        self.facts = nn.Sequential(Standardise(0.05), nn.LazyLinear(hidden))
        self.branch = nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        self.project = nn.Linear(2 * hidden, width)

    def forward(self, batch: Batch) -> Tensor:
        squares, facts = (batch[name] for name in self.inputs)
        chances = facts[:, :, _CHANCE].float()
        # Most places hold no branch. The first is always read, as ONNX cannot reshape an empty batch.
        present = torch.cat([chances.new_ones(1), chances.flatten()[1:]]).nonzero()[:, 0]
        squares, facts = (tensor.flatten(0, 1).index_select(0, present) for tensor in (squares, facts))
        read = self.branch(self.trunk(squares) + self.facts(facts))
        branches = placed(read, present, chances.flatten()).view(chances.shape[0], chances.shape[1], -1)
        weights = torch.stack([3 * chances, (chances > 0).float()], dim=1)
        vectors: Tensor = self.project((weights @ branches).flatten(1))
        return vectors


@configurable
class Maia2Trunk(nn.Module):
    """The output of Maia-2's attention between board and ratings, averaged over some players' `strengths`.

    The net is frozen, and its weights become part of the bundle. `sizes` stands for the `checkpoint` there.
    It needs its makers' package to train, and nothing to rate.
    """

    cacheable = False
    inputs: Sequence[str] = ("maia2_planes/1",)
    buckets: Tensor

    def __init__(
        self,
        checkpoint: str | None,
        width: int,
        *,
        strengths: Sequence[int] = (1550,),
        sizes: Mapping[str, int] | None = None,
    ) -> None:
        from chessdiff.engines import maia2

        super().__init__()
        if not strengths or not (checkpoint or sizes):
            raise SettingError("a Maia-2 embedder needs a checkpoint, and at least one strength")
        self.width = width
        self.net = maia2.read_checkpoint(Path(checkpoint)) if checkpoint else maia2.random_model(sizes or {})
        vars(self)["arguments"] |= {"checkpoint": None, "sizes": vars(self.net.cfg)}
        self.net.requires_grad_(False).eval()
        self.net.fc_1, self.net.fc_2 = nn.Identity(), nn.Identity()  # so the first output is the embedding
        self.register_buffer("buckets", torch.tensor(maia2.buckets_of(strengths)), persistent=False)
        self.project = nn.Sequential(Standardise(0.05), nn.LazyLinear(width))

    def forward(self, batch: Batch) -> Tensor:
        planes = batch[self.inputs[0]].float()
        players = [bucket.expand(planes.shape[0]) for bucket in self.buckets.unbind()]
        embeddings = [self.net.eval()(planes, both, both)[0] for both in players]
        vectors: Tensor = self.project(torch.stack(embeddings).mean(0))
        return vectors
