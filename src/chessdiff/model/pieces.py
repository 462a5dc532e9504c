"""The project's own trunk: a mixer that all boards share, then one body or four routed experts."""

from typing import cast

import torch
from torch import Tensor, nn

from chessdiff.encoding.facts import FACT_NAMES, MOVE_FACTS
from chessdiff.encoding.pieces import TOKEN_FEATURES
from chessdiff.encoding.routes import EXPERTS
from chessdiff.errors import SettingError
from chessdiff.features.recipe import CHOICES
from chessdiff.model.bodies import Attention, Convolutions
from chessdiff.model.choices import ChoiceHead
from chessdiff.model.config import configurable
from chessdiff.model.embedders import Batch, Reading
from chessdiff.model.layers import Standardise, placed

_FACTS, _ROUTES = "move_facts/1", "routes/1"
_SOLVER = FACT_NAMES.index("solver")
_FEW = 256


@configurable
class PieceTrunk(nn.Module):
    """An embedder that needs no engine net.

    The mixer maps each token on its own, as a 1×1 convolution does. `global_features` adds the move's facts
    to every token. `body` is ``attention`` or ``convolutions``. With `experts` there are four bodies, and
    the first takes every board until `route` is called. `choices` is the size of a head that scores the
    solver's moves, and adds what it makes of the wrong ones to the board's vector. With `solver_only`, the
    defender's boards get zeros, which saves a third of the time. `readers` is a number of further attention
    layers that update only the three tokens at which a board is read, and so cost little.
    """

    cacheable = True
    routed: Tensor
    """How many experts run for each board, or 0 before they are routed."""

    def __init__(
        self,
        width: int,
        *,
        channels: int = 64,
        layers: int = 3,
        heads: int = 2,
        body: str = "attention",
        global_features: bool = False,
        experts: bool = False,
        choices: int | None = None,
        solver_only: bool = False,
        readers: int = 0,
    ) -> None:
        super().__init__()
        if body not in ("attention", "convolutions"):
            raise SettingError(f"body must be attention or convolutions, not {body!r}")
        self.width, self.solver_only = width, solver_only
        self._pieces, self._relations = (
            "solver_" * solver_only + name for name in ("pieces/1", "relations/1")
        )
        self.inputs = [self._pieces, self._relations] + [_FACTS] * (global_features or solver_only)
        self.inputs += [_ROUTES] * experts + [CHOICES] * bool(choices)
        self.mixer = nn.Sequential(Standardise(0.3), nn.Linear(TOKEN_FEATURES, channels))
        self.global_features = (
            nn.Sequential(Standardise(0.2), nn.Linear(MOVE_FACTS, channels)) if global_features else None
        )
        self.bodies = nn.ModuleList(
            Attention(channels, width, layers=layers, heads=heads, readers=readers)
            if body == "attention"
            else Convolutions(channels, width, layers=layers)
            for _ in range(len(EXPERTS) if experts else 1)
        )
        self.choices = ChoiceHead(channels, choices, width) if choices else None
        self.register_buffer("routed", torch.tensor(0))

    def route(self, count: int) -> None:
        """Send each board to its best `count` experts. The first call makes them all copies of the first."""
        if not self.routed:
            for body in self.bodies[1:]:
                body.load_state_dict(self.bodies[0].state_dict())
        self.routed.fill_(count)

    def forward(self, batch: Batch) -> Tensor:
        return self.read(batch).vectors

    def read(self, batch: Batch) -> Reading:
        """The boards' vectors, and their tokens too."""
        if not self.solver_only:
            return self._read(batch)
        solver = batch[_FACTS][:, _SOLVER].float()
        own = solver.nonzero()[:, 0]
        reading = self._read({name: batch[name].index_select(0, own) for name in self.inputs})
        vectors, tokens, choices = (part if part is None else placed(part, own, solver) for part in reading)
        return Reading(cast(Tensor, vectors), tokens, choices)

    def _read(self, batch: Batch) -> Reading:
        vectors, tokens = self._read_bodies(batch)
        if self.choices is None:
            return Reading(vectors, tokens)
        tempting, choices = self.choices(tokens, batch[CHOICES])
        return Reading(vectors + tempting, tokens, choices)

    def _read_bodies(self, batch: Batch) -> tuple[Tensor, Tensor]:
        tokens = self.mixer(batch[self._pieces])
        if self.global_features is not None:
            tokens = tokens + self.global_features(batch[_FACTS])[:, None]
        given = tokens, batch[self._pieces], batch[self._relations]
        if not self.routed:
            return _read_all(self.bodies[0], given)

        shares = self._shares(batch[_ROUTES])
        rows = [share.nonzero()[:, 0] for share in shares]
        readings = [_read_rows(body, given, own) for body, own in zip(self.bodies, rows, strict=True)]
        # Sorted by board, the experts' rows come in runs of `routed`.
        order = torch.cat(rows).argsort()
        weights = torch.cat([share[own] for share, own in zip(shares, rows, strict=True)])[order]
        vectors, tokens = (torch.cat(parts).index_select(0, order) for parts in zip(*readings, strict=True))
        count = int(self.routed)
        return (
            (vectors * weights[:, None]).view(-1, count, self.width).sum(1),
            (tokens * weights[:, None, None]).view(-1, count, *tokens.shape[1:]).sum(1),
        )

    def _shares(self, routes: Tensor) -> tuple[Tensor, ...]:
        """[boards] for each expert: its share of the board, which is 0 unless it is among the best."""
        scores = routes.float() + 1e-6 * torch.arange(1, len(EXPERTS) + 1, device=routes.device)  # no ties
        best, chosen = scores.topk(int(self.routed), dim=1)
        return torch.zeros_like(scores).scatter(1, chosen, best / best.sum(1, keepdim=True)).unbind(1)


def _read_all(body: nn.Module, given: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
    """A processor trains much faster on a few boards at a time, whose tokens stay in its cache."""
    if not (body.training and given[0].is_cpu):
        return cast(tuple[Tensor, Tensor], body(*given))
    readings = [body(*few) for few in zip(*(tensor.split(_FEW) for tensor in given), strict=True)]
    vectors, tokens = (torch.cat(parts) for parts in zip(*readings, strict=True))
    return vectors, tokens


def _read_rows(body: nn.Module, given: tuple[Tensor, ...], rows: Tensor) -> tuple[Tensor, Tensor]:
    """ONNX cannot reshape an empty batch, so an expert with no rows reads the first board, to no effect."""
    count = torch.ones_like(rows).sum()
    padded = torch.cat([rows, rows.new_zeros(1)])[: count.clamp(min=1)]
    vectors, tokens = body(*(tensor.index_select(0, padded) for tensor in given))
    return vectors[:count], tokens[:count]
