"""The bodies of the project's own trunk, which turn a board's tokens into its vector."""

import torch
from torch import Tensor, nn

from chessdiff.encoding.pieces import FILES, RANKS, RELATIONS, THEIR_KING, TOKENS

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
        relations = nn.functional.embedding(relations.int(), self.bits.to(tokens.dtype))
        for block in self.blocks:
            board = tokens
            tokens = block(tokens, relations)
        for block in self.readers:
            tokens = block(torch.cat([tokens, board[:, _READ:]], dim=1), relations)
        return (self.project(torch.cat([tokens.flatten(1), board.mean(1)], dim=1)), board)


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
    """Attention and a feed-forward layer. Only the first `queries` tokens are updated and returned.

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

    def forward(self, tokens: Tensor, relations: Tensor) -> Tensor:
        """[boards, 20, channels] and [boards, 20, 20, 8] to [boards, queries, channels]."""
        normed, asked = self.norm(tokens), self.queries * self.heads
        query = self.query(normed[:, : self.queries].flatten(0, 1)).view(-1, asked, self.channels)
        bias = relations[:, :, : self.queries].flatten(2) @ self._relation_weights()  # [boards, 20, asked]
        scores = torch.baddbmm(bias, normed, query.transpose(1, 2), alpha=self.channels**-0.5)
        mixed = (scores.softmax(1).transpose(1, 2) @ normed).view(-1, self.heads * self.channels)
        rows = tokens[:, : self.queries].flatten(0, 1) + self.merge(mixed)
        updated: Tensor = rows + self.feed(self.norm(rows))
        return updated.view(-1, self.queries, self.channels)

    def _relation_weights(self) -> Tensor:
        """A copy of `relation` for each query, along a diagonal: one wide product beats many narrow ones."""
        diagonal = torch.eye(self.queries, device=self.relation.device)[:, None, :, None]
        # Scaled up, because these few weights must grow to several units at the others' learning rate.
        return (diagonal * 5 * self.relation[:, None]).reshape(self.queries * RELATIONS, -1)
