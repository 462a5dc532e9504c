"""From the boards of each puzzle to one vector."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from chessdiff.errors import SettingError
from chessdiff.model.config import configurable

_CELLS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


def _padded_rows(counts: Tensor) -> tuple[Tensor, Tensor]:
    """[puzzles, longest]: the row of each puzzle's each board, the last one repeated, and which are real."""
    step = torch.arange(counts.max(), device=counts.device)[None]  # type: ignore[call-overload]
    first = (counts.cumsum(0) - counts)[:, None]
    return first + torch.minimum(step, counts[:, None] - 1), step < counts[:, None]


@configurable
class Recurrent(nn.Module):
    """A packed RNN's last state. `cell` is ``rnn``, ``gru`` or ``lstm``."""

    def __init__(self, width: int, hidden: int, *, cell: str = "gru", layers: int = 1) -> None:
        super().__init__()
        if cell not in _CELLS:
            raise SettingError(f"cell must be one of {', '.join(_CELLS)}, not {cell!r}")
        self.rnn = _CELLS[cell](width, hidden, layers)

    def forward(self, boards: Tensor, counts: Tensor) -> Tensor:
        """[boards, width] and [puzzles] to [puzzles, hidden]."""
        rows, _ = _padded_rows(counts)
        if torch.onnx.is_in_onnx_export():
            # ONNX has no packed sequences: run padded, and take each puzzle's state at its last board.
            states: Tensor = self.rnn(boards[rows.t()])[0]
            last = (counts - 1)[None, :, None].expand(1, -1, states.shape[2])
            return states.gather(0, last)[0]
        order = pack_padded_sequence(rows, counts.cpu(), batch_first=True, enforce_sorted=False)
        packed = PackedSequence(boards.index_select(0, order.data), *order[1:])
        if self.training and boards.is_cpu:
            return self._stepwise(packed)
        _, state = self.rnn(packed)
        hidden: Tensor = state[0] if isinstance(state, tuple) else state
        return hidden[-1]

    def _stepwise(self, packed: PackedSequence) -> Tensor:
        """The same, a step at a time. On a CPU, torch's own makes a gradient of all boards for each step."""
        sizes, state, ended = packed.batch_sizes.tolist(), None, []
        for step, going_on in zip(packed.data.split(sizes), [*sizes[1:], 0], strict=True):
            output, state = self.rnn(step[None], state)
            ended.append(output[0, going_on:])
            state = tuple(one[:, :going_on] for one in state) if type(state) is tuple else state[:, :going_on]
        return torch.cat(ended[::-1])[packed.unsorted_indices]


@configurable
class Transformer(nn.Module):
    """The paper's alternative to the RNN: self-attention between a puzzle's boards, then their mean."""

    _PLACES = 32

    def __init__(self, width: int, hidden: int, *, layers: int = 2, heads: int = 4) -> None:
        super().__init__()
        self.place = nn.Embedding(self._PLACES, width)
        nn.init.normal_(self.place.weight, std=0.1)
        self.layers = nn.ModuleList(_Layer(width, hidden, heads) for _ in range(layers))

    def forward(self, boards: Tensor, counts: Tensor) -> Tensor:
        """[boards, width] and [puzzles] to [puzzles, width]."""
        rows, real = _padded_rows(counts)
        states = boards[rows] + self.place((rows - rows[:, :1]).clamp(max=self._PLACES - 1))
        for layer in self.layers:
            states = layer(states, real)
        mean: Tensor = (states * real[:, :, None]).sum(1) / counts[:, None]
        return mean


class _Layer(nn.Module):
    """Torch's own encoder layer exports to ONNX with a fixed number of boards, and this one does not."""

    def __init__(self, width: int, hidden: int, heads: int) -> None:
        super().__init__()
        self.split = (3, heads, width // heads)
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width)
        )

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        projected = self.project(states)
        query, key, value = projected.reshape(*states.shape[:2], *self.split).permute(2, 0, 3, 1, 4).unbind(0)
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, real[:, None, None])
        states = states + self.merge(mixed.transpose(1, 2).flatten(2))
        updated: Tensor = states + self.feed(states)
        return updated
