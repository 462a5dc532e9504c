"""The project's own trunk: a mixer that all boards share, then one body or four routed experts."""

from typing import cast

import torch
from torch import Tensor, nn

from chessdiff.encoding.facts import EXPERTS, MOVE_FACTS
from chessdiff.encoding.pieces import FILES, RANKS, RELATIONS, THEIR_KING, TOKEN_FEATURES, TOKENS
from chessdiff.errors import SettingError
from chessdiff.features.inputs import CHOICES, FACTS
from chessdiff.model.config import configurable
from chessdiff.model.embedders import Batch, Reading, is_solvers
from chessdiff.model.heads import ChoiceHead
from chessdiff.model.layers import Standardise, placed

_ROUTES = "routes/1"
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
        self.inputs = [self._pieces, self._relations] + [FACTS] * (global_features or solver_only)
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
        solver = is_solvers(batch)
        own = solver.nonzero()[:, 0]
        reading = self._read({name: batch[name].index_select(0, own) for name in self.inputs})
        vectors, tokens, choices = (part if part is None else placed(part, own, solver) for part in reading)
        return Reading(cast(Tensor, vectors), tokens, choices)

    def _read(self, batch: Batch) -> Reading:
        vectors, tokens = self._read_bodies(batch)
        if self.choices is None:
            return Reading(vectors, tokens)
        read = self.choices.read_solvers if self.solver_only else self.choices
        tempting, choices = read(tokens, batch[CHOICES])
        return Reading(vectors + tempting, tokens, choices)

    def _read_bodies(self, batch: Batch) -> tuple[Tensor, Tensor]:
        tokens = self.mixer(batch[self._pieces])
        if self.global_features is not None:
            tokens = tokens + self.global_features(batch[FACTS])[:, None]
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


_READ = THEIR_KING + 1  # the board is read at its first tokens: the target square, the mover and their king


_Read = tuple[Tensor, Tensor]
"""The boards' vectors [boards, width], and the last state of all their tokens [boards, 20, channels]."""


class Attention(nn.Module):
    """A small transformer over the pieces that knows what attacks what."""

    bits: Tensor

    def __init__(
        self, channels: int, width: int, *, layers: int = 3, heads: int = 4, readers: int = 0
    ) -> None:
        super().__init__()
        self.channels = channels
        self.blocks = nn.ModuleList(
            _Block(channels, heads, queries=TOKENS if layer < layers - 1 else _READ)
            for layer in range(layers)
        )
        self.readers = nn.ModuleList(_Block(channels, heads, _READ, widening=4) for _ in range(readers))
        self.project = nn.Linear((_READ + 1) * channels, width)
        bits = (torch.arange(256)[:, None] >> torch.arange(RELATIONS)) & 1
        self.register_buffer("bits", bits.float(), persistent=False)

    def forward(self, tokens: Tensor, pieces: Tensor, relations: Tensor) -> _Read:
        """`tokens` is [boards, 20, channels], and the others are the inputs of those names."""
        relations, bits = relations.int(), self.bits.to(tokens.dtype)
        if self.training:
            relations = nn.functional.embedding(relations, bits)
        *whole, last = self.blocks
        rows = tokens.reshape(-1, self.channels)
        for block in whole:
            rows = block(rows, None, relations, bits)
        board = rows.view(-1, TOKENS, self.channels)
        rows, relations = board[:, :_READ].reshape(-1, self.channels), relations[:, :, :_READ]
        others = nn.functional.layer_norm(board[:, _READ:], [self.channels])
        for block in last, *self.readers:
            rows = block(rows, others, relations, bits)
        return self.project(torch.cat([rows.view(-1, _READ * self.channels), board.mean(1)], dim=1)), board


class Convolutions(nn.Module):
    """Residual 3×3 convolutions over the board, with each token laid on its square."""

    def __init__(self, channels: int, width: int, *, layers: int = 3) -> None:
        super().__init__()
        self.squares = nn.Parameter(torch.randn(64, channels) * 0.1)
        self.norm = nn.LayerNorm(channels, elementwise_affine=False)
        self.layers = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(layers))
        self.project = nn.Linear((_READ + 1) * channels, width)

    def forward(self, tokens: Tensor, pieces: Tensor, relations: Tensor) -> _Read:
        places = (pieces[:, :, RANKS, None].float() * pieces[:, :, None, FILES].float()).flatten(2)
        board = places.transpose(1, 2) @ tokens + self.squares  # [boards, 64, channels]
        for layer in self.layers:
            grid = self.norm(board).view(-1, 8, 8, self.squares.shape[1]).permute(0, 3, 1, 2)
            board = board + layer(grid).relu_().permute(0, 2, 3, 1).flatten(1, 2)
        tokens = places @ board
        return (self.project(torch.cat([tokens[:, :_READ].flatten(1), board.mean(1)], dim=1)), tokens)


class _Block(nn.Module):
    """Attention and a feed-forward layer. It updates the first `queries` tokens of each board.

    The tokens themselves serve as every head's keys and values. That loses nothing, as `query` and `merge`
    can absorb those projections, and it saves reordering memory, which is what takes a CPU's time here.
    """

    def __init__(self, channels: int, heads: int, queries: int, widening: int = 2) -> None:
        super().__init__()
        self.channels, self.heads, self.queries = channels, heads, queries
        self.norm = nn.LayerNorm(channels, elementwise_affine=False)
        self.query = nn.Linear(channels, heads * channels)
        self.merge = nn.Linear(heads * channels, channels)
        self.relation = nn.Parameter(torch.randn(RELATIONS, heads) * 0.3 + 0.2)
        self.feed = nn.Sequential(
            nn.Linear(channels, widening * channels),
            nn.ReLU(inplace=True),
            nn.Linear(widening * channels, channels),
        )

    def forward(self, rows: Tensor, others: Tensor | None, relations: Tensor, bits: Tensor) -> Tensor:
        """Update `rows`, which are [boards × queries, channels].

        `others` are each board's remaining tokens, already normalised. `bits` spells out a relation's byte.
        """
        normed = self.norm(rows)
        query = self.query(normed).view(-1, self.queries * self.heads, self.channels)
        keys = normed.view(-1, self.queries, self.channels)
        keys = keys if others is None else torch.cat([keys, others], dim=1)
        bias = self._bias(relations, bits)
        scores = torch.baddbmm(bias, keys, query.transpose(1, 2), alpha=self.channels**-0.5)
        mixed = (scores.softmax(1).transpose(1, 2) @ keys).view(-1, self.heads * self.channels)
        rows = rows + self.merge(mixed)
        updated: Tensor = rows + self.feed(self.norm(rows))
        return updated

    def _bias(self, relations: Tensor, bits: Tensor) -> Tensor:
        """[boards, 20, queries × heads] What the relations add to the attention's scores."""
        # Scaled up, because these few weights must grow to several units at the others' learning rate.
        weights = 5 * self.relation
        if not self.training:
            return nn.functional.embedding(relations, bits @ weights).view(
                -1, TOKENS, self.queries * self.heads
            )
        # A table's gradient is slow. So in training the bytes come as bits, for one wide product with a copy
        # of the weights for each query.
        diagonal = torch.eye(self.queries, device=weights.device)[:, None, :, None]
        return relations.flatten(2) @ (diagonal * weights[:, None]).reshape(self.queries * RELATIONS, -1)
